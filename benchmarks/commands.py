"""Running a command, and what it cost."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parent.parent
TREESPEC = (sys.executable, "-m", "treespec_core")
ONE_THREAD = dict.fromkeys(
    ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


class BenchmarkError(Exception):
    """A command failed, or gave the wrong rows."""


class Cost(NamedTuple):
    cpu: float
    """Seconds of user and system time, with those of its workers."""
    wall: float
    megabytes: float
    """The peak resident memory of its largest process."""


def cost_of(*command: object, is_on_one_thread: bool = True) -> Cost:
    limits = ONE_THREAD if is_on_one_thread else {}
    # An installed package has its bytecode, so no run should pay for compiling it again.
    environment = {**os.environ, **limits, "PYTHONDONTWRITEBYTECODE": ""}
    arguments = list(map(str, command))
    timed = [sys.executable, "-m", "benchmarks.stopwatch", *arguments]
    done = subprocess.run(timed, capture_output=True, text=True, cwd=PROJECT, env=environment)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(arguments)} failed:\n{done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchmarkError(f"{what}: found {found}, but the files have {wanted}")
