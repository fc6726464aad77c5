"""`make deploy`, against a fake Hub."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(not (shutil.which("make") and shutil.which("git")), reason="needs make and git")


@pytest.fixture
def deploy(tmp_path):
    """`deploy(*variables, reply=...)` runs `make deploy` in a new repository, and returns its output and the Space."""
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1", "HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": environment, "text": True, "capture_output": True}
    for name in ("app.py", "docs/guide.md", "answers.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    for arguments in ("init", "add app.py docs", "-c user.name=Test -c user.email=test@example.org commit -m First"):
        subprocess.run(["git", *arguments.split()], check=True, **options)
    (tmp_path / ".ci").symlink_to(ROOT / ".ci")
    (tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tests/hub_stand_in.py" "$@"\n')
    (tmp_path / "python").chmod(0o700)

    def run_deploy(*variables, reply=""):
        command = ["make", "-sf", ROOT / "Makefile", "-o", "install", "deploy", "BIN=.", "SPACE=some/space", *variables]
        process = subprocess.run(command, input=reply, **options)
        return process.stdout + process.stderr, json.loads((tmp_path / "space.json").read_text())

    return run_deploy


def test_new_space_is_published_only_after_confirmation(deploy):
    output, space = deploy()
    assert "Create the PUBLIC Space some/space:\n  add app.py, docs/ (1)\n" in output
    assert space == {} and "Deployment failed" not in output
    _, space = deploy(reply="y\n")
    assert space == {"hardware": "zero-a10g", "private": False, "files": [".gitattributes", "app.py", "docs/guide.md"]}
    assert "some/space is public" in deploy("PRIVATE=yes", "CONFIRM=yes")[0]


def test_remote_files_are_deleted_only_after_confirmation(deploy, tmp_path):
    _, created = deploy("PRIVATE=yes", "CONFIRM=yes")
    assert created["private"]
    edited = created | {"files": [*created["files"], "data/notes.txt"]}
    (tmp_path / "space.json").write_text(json.dumps(edited))
    output, space = deploy("HARDWARE=cpu-basic", reply="n\n")
    assert "Update the private Space" in output and "  delete data/notes.txt\n" in output
    assert space == edited
    expected = created | {"hardware": "cpu-basic"}
    assert deploy("HARDWARE=cpu-basic", reply="y\n")[1] == expected
    assert deploy("CONFIRM=yes")[1] == expected
