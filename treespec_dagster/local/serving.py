"""Dagster's web server and daemon, as children that end with this process."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from treespec_core import Store, TreespecError
from treespec_dagster.automation.watch import offer_partitions
from treespec_dagster.local import location
from treespec_dagster.local.instance import check_home, local_instance
from treespec_dagster.settings import Settings

HOST = "127.0.0.1"
_GRACE_SECONDS = 10


def serve(arguments: Mapping[str, Any], port: int, on_ready: Callable[[str, Path], None]) -> None:
    """Returns on SIGINT, SIGTERM or SIGHUP. `on_ready` gets the UI's address and Dagster's log."""
    text = json.dumps(arguments)
    check_home(Store(arguments["out"]))
    location.definitions_of(text)
    _check_free(port)
    store = Store(arguments["out"]).create()
    log = store.dagster_home / "ui.log"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        instance = running.enter_context(local_instance(store))
        dagster = running.enter_context(_dagster(log, port, text))
        # The first page is drawn before any sensor has had a tick.
        offer_partitions(_settings_of(arguments), instance)
        while dagster.poll() is None and not _is_listening(port):
            time.sleep(0.2)
        if dagster.poll() is None:
            on_ready(f"http://{HOST}:{port}", log)
        dagster.wait()
        raise OSError(f"Dagster has stopped, and {log} says why")


def _settings_of(arguments: Mapping[str, Any]) -> Settings:
    spec, source = Path(arguments["spec"]), arguments["source"] or None
    automate, fetch = arguments["automate"], arguments["fetch"]
    return Settings(spec, arguments["out"], source, automate=automate, fetch=fetch)


@contextmanager
def _dagster(log: Path, port: int, arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    home = log.parent
    code = {"module_name": location.__name__, "location_name": "treespec"}
    (home / "workspace.yaml").write_text(yaml.safe_dump({"load_from": [{"python_module": code}]}))
    command = [sys.executable, "-m", "dagster", "dev", "--host", HOST, "--port", str(port)]
    variables = {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        location.ARGUMENTS_VARIABLE: arguments,
    }
    with log.open("wb") as output:
        dagster = subprocess.Popen(
            command,
            cwd=home,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield dagster
    finally:
        _end_group(dagster)


def _end_group(leader: subprocess.Popen[bytes]) -> None:
    """Ends the whole process group, since code servers and runs outlive `dagster dev`."""
    try:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader.pid, signal.SIGTERM)
            deadline = time.monotonic() + _GRACE_SECONDS
            while time.monotonic() < deadline:
                leader.poll()
                os.killpg(leader.pid, 0)
                time.sleep(0.1)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader.pid, signal.SIGKILL)
        leader.wait()


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise TreespecError(f"cannot use port {port} ({reason}); give another --port") from None


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
