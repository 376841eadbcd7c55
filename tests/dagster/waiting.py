import os
import time
from pathlib import Path

PATIENCE_SECONDS = 300
HURRIED = str(Path(__file__).with_name("hurried"))
"""For the PYTHONPATH of a daemon."""


def hurried_environment():
    paths = filter(None, [HURRIED, os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def wait_until(condition, log):
    """Gives the condition's first true value, or fails with the end of the log."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, log.read_text()[-5000:]
        time.sleep(0.5)
    return result
