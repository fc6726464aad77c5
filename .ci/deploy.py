"""`make deploy`: replace the files of a Hugging Face Space with those of the last commit."""

import subprocess
import sys
import tarfile
from collections import Counter
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware
from huggingface_hub.errors import RepositoryNotFoundError

from vtg.common.hub import HUB_ERRORS
from vtg.errors import summarize_error

HUB_MANAGED_FILES = {".gitattributes"}


def export_commit(directory: Path) -> set[str]:
    """Extract HEAD into `directory` and return its file names. Uncommitted files, such as answers, are left out."""
    archive = subprocess.run(["git", "archive", "HEAD"], stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(directory, filter="data")
        return {member.name for member in files if member.isfile()}


def summarize_files(names: set[str]) -> str:
    """List top-level files by name, and directories with their file counts."""
    counts = Counter("".join(name.partition("/")[:2]) for name in sorted(names))
    return ", ".join(f"{name} ({count})" if name.endswith("/") else name for name, count in counts.items())


def deploy_space(
    space: str,
    hardware: SpaceHardware | None = None,
    private: Annotated[bool, typer.Option("--private", help="Create the Space as private.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Print every change to SPACE, and apply them once confirmed. A new Space gets ZeroGPU by default."""
    api = HfApi()
    try:
        existing = api.space_info(space)
    except RepositoryNotFoundError:
        existing = None
    if existing and private and not existing.private:
        sys.exit(f"{space} is public. Make it private in its settings, or omit PRIVATE.")
    visibility = "private" if (existing.private if existing else private) else "PUBLIC"
    remote_names = {file.rfilename for file in existing.siblings or ()} if existing else set()

    with TemporaryDirectory() as directory:
        names = export_commit(Path(directory))
        if "app.py" not in names:
            sys.exit("The last commit has no app.py. Run `make deploy` in the root of vtg's repository.")
        deleted_names = sorted(remote_names - names - HUB_MANAGED_FILES)
        print(f"{'Update' if existing else 'Create'} the {visibility} Space {space}:")
        for verb, group in (("add", names - remote_names), ("replace", names & remote_names)):
            if group:
                print(f"  {verb} {summarize_files(group)}")
        for name in deleted_names:
            print(f"  delete {name}")
        if hardware:
            print(f"  set the hardware to {hardware.value}")
        if not yes:
            typer.confirm("Continue?", abort=True)

        if not existing:
            initial_hardware = hardware or SpaceHardware.ZERO_A10G
            api.create_repo(
                space, repo_type="space", space_sdk="gradio", space_hardware=initial_hardware, private=private
            )
        elif hardware:
            api.request_space_hardware(space, hardware)
        additions = [CommitOperationAdd(name, Path(directory, name)) for name in sorted(names)]
        api.create_commit(
            space,
            operations=[*additions, *map(CommitOperationDelete, deleted_names)],
            commit_message="Deploy vtg",
            repo_type="space",
            parent_commit=existing.sha if existing else None,  # fails if the Space changed after it was listed
        )
    print(f"Deployed to https://huggingface.co/spaces/{space}")


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(deploy_space)
    try:
        app()
    except HUB_ERRORS as error:
        sys.exit(f"Deployment failed ({summarize_error(error)}). Check SPACE and the network, and run `hf auth login`.")
