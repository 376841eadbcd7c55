"""Real servers for tests and benchmarks, each on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

# PostgreSQL and OpenSearch refuse to run as root.
UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def program(name):
    return Path(shutil.which(name) or pytest.skip(f"{name} is not on PATH"))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def server_folder():
    """A temporary folder that belongs to the user whom servers run as."""
    with tempfile.TemporaryDirectory(prefix="treespec-server-") as folder:
        if UNPRIVILEGED:
            os.chown(folder, UNPRIVILEGED["user"], UNPRIVILEGED["group"])
        yield Path(folder)


@contextmanager
def serving(command, folder, is_ready, *, env=None, stop=signal.SIGTERM, patience=180):
    """Runs a server from the moment that `is_ready()` to the end of the block."""
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            **UNPRIVILEGED,
        )
    try:
        deadline = time.monotonic() + patience
        while not is_ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.1)
        yield server
    finally:
        server.send_signal(stop)
        server.wait()
