"""The last release, taken from git, for tests of the stores that it wrote."""

import atexit
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.workbench import treespec

RELEASE = "3819e08"


@cache
def _checkout():
    command = ["git", "archive", RELEASE, "treespec_core", "treespec_dagster"]
    archive = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this is not a git clone with the commit {RELEASE}")
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as members:
        members.extractall(folder, filter="data")
    return folder


def released_treespec(*arguments, cwd=None):
    """Runs the release's command line, with its Python walker."""
    environment = {**os.environ, "PYTHONPATH": str(_checkout()), "PYTHONSAFEPATH": "1"}
    return treespec(*arguments, cwd=cwd, env=environment)
