"""Synchronizes a study with the Hugging Face Storage Bucket that a Space mounts. Answers are never uploaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from huggingface_hub import BucketFile, HfApi

from vtg.common.files import write_atomically
from vtg.common.hub import HUB_ERRORS
from vtg.errors import DataError, StorageError, summarize_error
from vtg.study.design import BUILD_DIRECTORY, LATEST_FILE, get_design_path, list_media_files, load_design
from vtg.study.settings import SETTINGS_FILE, read_settings
from vtg.study.store import ANSWERS_DIRECTORY, KEY_FILE, read_answers, read_key
from vtg.study.validation import check_unchanged


def push_study(directory: Path) -> str:
    """Upload the files that a server needs, creating a private bucket if there is none. Return the bucket's name."""
    bucket, settings, root = _get_bucket_name(directory), read_settings(directory), directory.resolve()
    if not (directory / settings.items).resolve().is_relative_to(root):
        raise DataError(f"{Path(settings.items).name} must be uploaded too; move it into the study's directory")
    with open_hub(bucket) as api:
        api.create_bucket(bucket, private=True, exist_ok=True)
        if not api.bucket_info(bucket).private:
            raise StorageError(f"the bucket {bucket} is public, which would expose the answers; make it private")
        # The bucket's answers fix the design, and an incompatible edit would stop the Space at its next start.
        pull_answers(directory)
        answered_id = read_answers(directory).design_id
        design = load_design(directory, answered_id)
        check_unchanged(directory, settings, design, has_answers=bool(answered_id))
        sizes = {file.path: file.size for file in list_files(bucket)}
        immutable = [*list_media_files(directory, design).values(), get_design_path(directory, design.id)]
        paths = [path for path in immutable if sizes.get(f"{BUILD_DIRECTORY}/{path.name}") != path.stat().st_size]
        paths += [directory / name for name in (KEY_FILE, settings.items, SETTINGS_FILE)]
        names = [(path.parent.resolve() / path.name).relative_to(root).as_posix() for path in paths]
        api.batch_bucket_files(bucket, add=[*zip(paths, names, strict=True), (design.id.encode(), LATEST_FILE)])
    return bucket


def pull_answers(directory: Path) -> int:
    """Download the answer files that are new or have grown, and return their count."""
    bucket, downloads = _get_bucket_name(directory), []
    with open_hub(bucket) as api, TemporaryDirectory(dir=directory, prefix=".") as temporary_name:
        staging = Path(temporary_name)
        for file in list_files(bucket):
            remote, local = PurePosixPath(file.path), directory / file.path
            is_answers = str(remote.parent) == ANSWERS_DIRECTORY and remote.suffix == ".jsonl"
            if file.path == KEY_FILE or (is_answers and file.size > (local.stat().st_size if local.exists() else 0)):
                downloads.append((file, staging / remote.name))
        api.download_bucket_files(bucket, list(downloads))
        if (staging / KEY_FILE).exists() and read_key(staging) != read_key(directory):
            raise DataError(f"the bucket {bucket} holds another study; name another in {SETTINGS_FILE}")
        paths = list(staging.glob("*.jsonl"))
        for path in paths:
            with write_atomically(directory / ANSWERS_DIRECTORY / path.name) as temporary_path:
                path.replace(temporary_path)
    return len(paths)


def list_files(bucket: str) -> list[BucketFile]:
    with open_hub(bucket) as api:
        return [file for file in api.list_bucket_tree(bucket, recursive=True) if isinstance(file, BucketFile)]


@contextmanager
def open_hub(bucket: str) -> Iterator[HfApi]:
    """Yield a Hub client, and convert its errors to a `StorageError` that names `bucket`."""
    try:
        yield HfApi()
    except HUB_ERRORS as error:
        raise StorageError(
            f"the bucket {bucket} cannot be used ({summarize_error(error)}). "
            "Check its name and the network, and run `hf auth login`"
        ) from error


def _get_bucket_name(directory: Path) -> str:
    if not (bucket := read_settings(directory).bucket):
        raise DataError(f'{SETTINGS_FILE} names no bucket; add bucket = "USER/{directory.resolve().name}" at its top')
    return bucket
