"""Run the script named by the first argument against a fake Hub, whose only Space is stored in space.json."""

import json
import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock, patch

from huggingface_hub import CommitOperationDelete, HfApi, SpaceInfo
from huggingface_hub.errors import RepositoryNotFoundError

STATE_PATH = Path("space.json")
space = json.loads(STATE_PATH.read_text()) if STATE_PATH.exists() else {}


def space_info(_, repo_id):
    if not space:
        raise RepositoryNotFoundError("404", response=MagicMock())
    siblings = [{"rfilename": name} for name in space["files"]]
    return SpaceInfo(id=repo_id, sha="0" * 40, private=space["private"], siblings=siblings)


def create_repo(_, repo_id, *, space_hardware, private, **__):
    assert not space
    space.update(hardware=space_hardware, private=private, files=[".gitattributes"])


def request_space_hardware(_, repo_id, hardware):
    space["hardware"] = hardware


def create_commit(_, repo_id, *, operations, **__):
    deleted = {operation.path_in_repo for operation in operations if isinstance(operation, CommitOperationDelete)}
    space["files"] = sorted({*space["files"], *(operation.path_in_repo for operation in operations)} - deleted)


del sys.argv[0]
for method in (space_info, create_repo, request_space_hardware, create_commit):
    patch.object(HfApi, method.__name__, autospec=True, side_effect=method).start()  # checks the real signature
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    STATE_PATH.write_text(json.dumps(space))
