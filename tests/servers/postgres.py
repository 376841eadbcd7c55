"""A throw-away PostgreSQL server.

with postgres_server() as server:
    url = server.new_database()
"""

import signal
import subprocess
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from tests.servers import UNPRIVILEGED, free_port, program, server_folder, serving

USER = "treespec"
PASSWORD = "made-up-password"


@dataclass(frozen=True)
class PostgresServer:
    port: int

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def is_ready(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def postgres_server(durable=False):
    """Skips the test where PostgreSQL is missing. Only a `durable` server waits for the disk."""
    initdb, postgres = program("initdb"), program("postgres")
    with server_folder() as folder:
        (folder / "password").write_text(PASSWORD)
        options = "--pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync"
        subprocess.run(
            [initdb, "--pgdata=data", f"--username={USER}", *options.split()],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **UNPRIVILEGED,
        )
        server = PostgresServer(free_port())
        command = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(server.port), "-k", ""]
        command.append(f"--fsync={durable}")
        with serving(command, folder, server.is_ready, stop=signal.SIGINT):
            yield server
