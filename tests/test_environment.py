"""vtg works with the installed Python and libraries. `make test-space` runs this file in a Space's environment."""

import pkgutil
import re
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.version import Version

import vtg
from vtg.video.example import MOMENTS, example_video

ROOT = Path(__file__).parents[1]
# Python code that makes the interpreter report an unsupported version.
FAKE_OLD_VERSION = "import sys; sys.version_info = (3, 11, 7, 'final', 0)"


@pytest.mark.slow
def test_every_module_imports():
    names = [module.name for module in pkgutil.walk_packages(vtg.__path__, "vtg.") if module.name != "vtg.__main__"]
    assert "vtg.study.server" in names
    for name in names:
        import_module(name)


def test_query_finds_known_moment(grounder):
    moment = MOMENTS[2]
    result = grounder.find_moments(example_video(), moment.query)
    assert result.found
    assert (result.segments[0].start, result.segments[0].end) == pytest.approx((moment.start, moment.end), abs=1)


def test_deprecation_warning_from_vtg_is_an_error():
    code = "import warnings; warnings.warn_explicit('old', DeprecationWarning, 'x.py', 1, module='vtg.video.x')"
    with pytest.raises(DeprecationWarning):
        exec(code)
    if sys.version_info >= (3, 15):
        assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 1


def test_app_refuses_old_python_in_one_line():
    command = [sys.executable, "-c", f"{FAKE_OLD_VERSION}; import runpy; runpy.run_path('app.py', run_name='__main__')"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    [line] = process.stderr.splitlines()
    assert process.returncode and "needs Python 3.12 or later" in line


def test_gradio_matches_space_sdk_version():
    [sdk_version] = re.findall(r"^sdk_version: (.+)$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert Version(version("gradio")).release[:2] == Version(sdk_version).release[:2]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_run_refuses_old_python_in_one_line(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{FAKE_OLD_VERSION}; $2"\n')
    python.chmod(0o700)
    command = ["make", "--no-print-directory", "run", f"PYTHON={python}", f"VENV={tmp_path / 'venv'}"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    [line] = (process.stdout + process.stderr).splitlines()
    assert process.returncode and "needs Python 3.12 or later" in line
