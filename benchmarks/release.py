"""The last release, with its compiled walker, to measure against."""

import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

from benchmarks.commands import PROJECT, TREESPEC

RELEASE = "3819e08"


def released_treespec(folder: Path) -> tuple[str, ...]:
    """Builds it in a folder, and returns its command."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
    with tarfile.open(fileobj=BytesIO(archive)) as members:
        members.extractall(folder, filter="data")
    for step in (
        ("setup.py", "build_ext", "--inplace"),
        ("-c", "import treespec_core.flatten.compiled.walker"),
    ):
        subprocess.run([sys.executable, *step], cwd=folder, check=True, capture_output=True)
    return ("env", f"PYTHONPATH={folder}", "PYTHONSAFEPATH=1", *TREESPEC)
