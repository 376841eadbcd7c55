"""The services of docker-compose.yml as plain processes, on loopback and each in its folder."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path

from tests.dagster.waiting import HURRIED
from tests.servers import free_port, program
from tests.servers.postgres import PASSWORD, postgres_server

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 240


def compose_config(folder, **variables):
    """From a copy of the file, so that nobody's .env takes part. It needs no Docker engine."""
    file = shutil.copy(ROOT / "docker-compose.yml", folder)
    command = [program("docker-compose"), "--file", file, "config", "--format", "json"]
    env = {"HOME": str(folder), "DOCKER_HOST": f"unix://{folder}/none", **variables}
    return subprocess.run(command, env=env, capture_output=True, text=True)


class Stack:
    def __init__(self, folder, postgres_port, variables):
        config = compose_config(folder, TREESPEC_PASSWORD=PASSWORD, **variables)
        self.folder, self.services = folder, json.loads(config.stdout)["services"]
        self.processes = {}
        ports = re.findall(r"\b[3-9]\d{3}\b", (ROOT / "docker-compose.yml").read_text())
        self.ports = {port: free_port() for port in ports} | {"5432": postgres_port}

    def moved(self, text, container):
        """With each host, port and folder of a container replaced by one of the test's."""
        hosts = "|".join(self.services)
        text = re.sub(rf"(?<=[@/])({hosts})(?=:\d)|^({hosts})$|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\b\d{4}\b", lambda port: str(self.ports.get(port[0], port[0])), text)
        return re.sub(r"(^|=)/", rf"\1{self.folder / container}/", text).replace("$$", "$")

    def environment(self, container):
        variables = self.services[_service_of(container)]["environment"].items()
        return {name: self.moved(value, container) for name, value in variables}

    def up(self, prepare):
        """Calls `prepare` once there is a bucket."""
        needs = {name: each.get("depends_on", {}) for name, each in self.services.items()}
        for service in TopologicalSorter(needs).static_order():
            # PostgreSQL's command is its image's, and the test's own server stands in for it.
            for name in self._containers(service) if service != "postgres" else ():
                self.start(name)
            if service == "bucket":
                assert self.processes.pop("bucket-1").wait() == 0, self.log("bucket-1")
                prepare(self)
            elif any(service in each for each in needs.values()):
                self.await_health(service)

    def start(self, name):
        for own in ("home", "data"):
            (self.folder / name / own).mkdir(parents=True)
        shutil.copytree(ROOT / "deploy", self.folder / name / "deploy")
        shutil.copytree(self.folder / "project", self.folder / name / "project")
        service = self.services[_service_of(name)]
        words = [*(service.get("entrypoint") or ()), *service["command"]]
        command = [self.moved(word, name) for word in words]
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, stdout=log, stderr=log, start_new_session=True, **self._place(name)
            )

    def kill(self, name):
        """With all its children and no warning, as when a machine is lost."""
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def is_healthy(self, name):
        words = self.services[_service_of(name)]["healthcheck"]["test"]
        kind, *test = (self.moved(word, name) for word in words)
        command = ["sh", "-c", *test] if kind == "CMD-SHELL" else test
        return subprocess.run(command, capture_output=True, **self._place(name)).returncode == 0

    def await_health(self, service):
        # A health check that imports Dagster costs seconds, so it is not tried too soon.
        for port in re.findall(r"--port (\d+)", " ".join(self.services[service]["command"] or ())):
            self.wait_until(lambda port=port: _is_listening(self.ports[port]), f"{service}'s port")
        for name in self._containers(service):
            self.wait_until(lambda name=name: self.is_healthy(name), f"{name} to be healthy")

    def wait_until(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            ended = [name for name, each in self.processes.items() if each.poll() is not None]
            if ended or time.monotonic() > deadline:
                logs = (f"--- {name}\n{self.log(name)[-3000:]}" for name in ended or self.processes)
                raise AssertionError("\n".join([f"gave up waiting for {what}", *logs]))
            time.sleep(0.5)
        return result

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _containers(self, service):
        scale = self.services[service].get("scale", 1)
        return [f"{service}-{number + 1}" for number in range(scale)]

    def _place(self, name):
        (home := self.folder / name / "home").mkdir(parents=True, exist_ok=True)
        env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(home),
            "HOSTNAME": name,
            "AWS_EC2_METADATA_DISABLED": "true",
            **self.environment(name),
        }
        # The code under test goes before any that is installed.
        env["PYTHONPATH"] = os.pathsep.join(
            filter(None, [env.get("PYTHONPATH"), HURRIED, str(ROOT)])
        )
        return {"env": env, "cwd": home, "stdin": subprocess.DEVNULL}


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _service_of(container):
    return container.rpartition("-")[0]


@contextmanager
def running_stack(folder, prepare, **variables):
    """`folder / "project"` holds the spec. `variables` are those that a user would set."""
    for name in ("docker-compose", "redis-server", "redis-cli", "pg_isready", "weed", "wget"):
        program(name)
    with postgres_server() as postgres:
        stack = Stack(folder, postgres.port, variables)
        try:
            stack.up(prepare)
            yield stack
        finally:
            for name in reversed(list(stack.processes)):
                stack.kill(name)
