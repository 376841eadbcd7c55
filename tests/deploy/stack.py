"""The services of docker-compose.yml as plain processes, on loopback and in one folder."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path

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
        self.ports = {
            "5432": postgres_port,
            **{port: free_port() for port in ("6379", "4000", "3000")},
        }
        shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=shutil.ignore_patterns("__*"))
        for name in ("home", "logs", "store"):
            (folder / name).mkdir()

    def moved(self, text):
        """With each host, port and folder of the containers replaced by one of the test's."""
        hosts = "|".join(self.services)
        text = re.sub(rf"(?<=@)({hosts})(?=:)|^({hosts}|0\.0\.0\.0)$", "127.0.0.1", text)
        text = re.sub(r"\b\d{4}\b", lambda port: str(self.ports.get(port[0], port[0])), text)
        return (f"{self.folder}{text}" if text.startswith("/") else text).replace("$$", "$")

    def environment(self, service):
        return {k: self.moved(v) for k, v in self.services[service]["environment"].items()}

    def up(self):
        needs = {name: each.get("depends_on", {}) for name, each in self.services.items()}
        for service in TopologicalSorter(needs).static_order():
            # PostgreSQL's command is its image's, and the test's own server stands in for it.
            for name in self._containers(service) if service != "postgres" else ():
                self.start(name)
            if any(service in each for each in needs.values()):
                self.await_health(service)

    def start(self, name):
        command = map(self.moved, self.services[_service_of(name)]["command"])
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(command), stdout=log, stderr=log, start_new_session=True, **self._place(name)
            )

    def kill(self, name):
        """With all its children and no warning, as when a machine is lost."""
        process = self.processes.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def is_healthy(self, name):
        kind, *test = map(self.moved, self.services[_service_of(name)]["healthcheck"]["test"])
        command = ["sh", "-c", *test] if kind == "CMD-SHELL" else test
        return subprocess.run(command, capture_output=True, **self._place(name)).returncode == 0

    def await_health(self, service):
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
        home = self.folder / "home"
        env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(home),
            "HOSTNAME": name,
            "AWS_EC2_METADATA_DISABLED": "true",
            **self.environment(_service_of(name)),
        }
        return {"env": env, "cwd": home, "stdin": subprocess.DEVNULL}


def _service_of(container):
    return container.rpartition("-")[0]


@contextmanager
def running_stack(folder, **variables):
    """`folder / "project"` holds the spec. `variables` are those that a user would set."""
    for name in ("docker-compose", "redis-server", "redis-cli", "pg_isready"):
        program(name)
    with postgres_server() as postgres:
        stack = Stack(folder, postgres.port, variables)
        try:
            stack.up()
            yield stack
        finally:
            for name in reversed(list(stack.processes)):
                stack.kill(name)
