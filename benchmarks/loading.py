"""What loads cost: the first, one with no change, and one with 1% of the records changed.

    python -m benchmarks.loading [--rows N] [--rounds N] [--only NAME ...] [--peers PYTHON]

It needs Linux and the servers of `make test-servers`, and for `daily` the corpus and the peers.
Targets go by CPU seconds, with those of the PostgreSQL server, since they hold on a busy machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, fields
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from statistics import median

import psycopg

from benchmarks.commands import PROJECT, TREESPEC, cost_of, expect
from benchmarks.orders import make_store
from benchmarks.tenders import Tenders
from tests.servers.opensearch import opensearch_server
from tests.servers.postgres import PostgresServer, postgres_server

MODULES = {
    "postgresql": "databases.postgres",
    "duckdb": "databases.duckdb",
    "delta": "lakes.delta",
    "iceberg": "lakes.iceberg",
    "opensearch": "search.opensearch",
}
PARTS = [*MODULES, "memory", "daily"]
_LOADS = [("first", 1), ("no change", 1), ("1%", 2)]
_TENDER_BYTES_A_ROW = 600
_RUN_AND_LOAD = """
import sys, treespec_core
spec, source, store, url = sys.argv[1:]
assert treespec_core.run(spec, store, source=source, workers=1).ok
assert treespec_core.load(store, url).ok
"""


@dataclass
class Spent:
    wall: float = 0
    cpu: float = 0
    megabytes: float = 0
    written: float = 0
    wal: float = 0

    def __str__(self) -> str:
        wal = f", {self.wal / 1e6:.1f} MB of WAL" * bool(self.wal)
        rows = f", {self.written:,.0f} written" * bool(self.written)
        return f"{self.cpu:.2f} s CPU, {self.wall:.2f} s, peak {self.megabytes:.0f} MB{rows}{wal}"


def medians(runs: list[Spent]) -> Spent:
    return Spent(*(median(getattr(run, each.name) for run in runs) for each in fields(Spent)))


class Bench:
    def __init__(self, options: argparse.Namespace, resources: ExitStack) -> None:
        self.options, self._resources = options, resources
        self.scratch = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        self.store = cache(lambda rows: make_store(self.scratch / str(rows), rows))
        self.misses = 0
        os.environ["PYICEBERG_CATALOG__BENCH__URI"] = f"sqlite:///{self.scratch}/catalog.db"
        os.environ["PYICEBERG_CATALOG__BENCH__WAREHOUSE"] = self.scratch.as_uri()

    @cached_property
    def postgres(self) -> PostgresServer:
        server = self._resources.enter_context(postgres_server(durable=True))
        # Its work would count for whichever load came next.
        _settle(server.url(), "ALTER SYSTEM SET autovacuum = off", "SELECT pg_reload_conf()")
        return server

    @cached_property
    def opensearch(self) -> str:
        return str(self._resources.enter_context(opensearch_server()))

    def new_url(self, kind: str) -> str:
        name = f"n{uuid.uuid4().hex}"
        if kind == "postgresql":
            return str(self.postgres.new_database())
        if kind == "opensearch":
            return f"opensearch+http://{self.opensearch}/{name}"
        return (
            f"iceberg://bench/{name}" if kind == "iceberg" else f"{kind}:///{self.scratch}/{name}"
        )

    def judge(self, what: str, ratio: float, most: float) -> None:
        self.misses += ratio > most
        print(f"  {what}: {ratio:.3f} (target {most}){' MISSED' * (ratio > most)}", flush=True)

    @contextmanager
    def with_server(self, url: str) -> Iterator[Spent]:
        """Adds what PostgreSQL spends on the connections that end within the block."""
        spent = Spent()
        if not url.startswith("postgresql"):
            yield spent
            return
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            server = _stat(connection.info.backend_pid)[1]
            logged = "SELECT pg_current_wal_insert_lsn() - '0/0'"

            def read() -> tuple[float, float]:
                time.sleep(0.3)
                ticks = sum(_stat(server)[13:15])
                return ticks / os.sysconf("SC_CLK_TCK"), float(_values(connection, logged)[0])

            cpu, wal = read()
            yield spent
            cpu_after, wal_after = read()
            spent.cpu, spent.wal = spent.cpu + cpu_after - cpu, wal_after - wal

    def load(self, rows: int, version: int, kind: str, url: str) -> Spent:
        command = [sys.executable, "-m", "benchmarks.timed_load", self.store(rows)]
        with self.with_server(url) as spent:
            printed = subprocess.check_output(
                [*command, str(version), url, MODULES[kind]], cwd=PROJECT
            )
            vars(spent).update(json.loads(printed))
        return spent

    def commands(self, url: str, *commands: tuple[object, ...]) -> Spent:
        with self.with_server(url) as spent:
            for cost in [cost_of(*command) for command in commands]:
                spent.wall, spent.cpu = spent.wall + cost.wall, spent.cpu + cost.cpu
                spent.megabytes = max(spent.megabytes, cost.megabytes)
        return spent

    def in_rounds(self, one_round: Callable[[], dict[str, Spent]]) -> dict[str, Spent]:
        rounds = [one_round() for _ in range(self.options.rounds)]
        found = {name: medians([each[name] for each in rounds]) for name in rounds[0]}
        for name, spent in found.items():
            print(f"  {name}: {spent}")
        return found

    def destination(self, kind: str) -> None:
        rows = self.options.rows

        def one_round() -> dict[str, Spent]:
            url = self.new_url(kind)
            if kind != "postgresql":
                return {name: self.load(rows, version, kind, url) for name, version in _LOADS}
            found = {}
            _settle(url, "CHECKPOINT")
            for name, version in _LOADS:
                found[name] = self.load(rows, version, kind, url)
                _settle(url, "VACUUM")
            found["bare COPY"] = self._bare_copy(url)
            return found | {"1% after a checkpoint": self._after_a_checkpoint()}

        found = self.in_rounds(one_round)
        first = found["first"]
        expect("rows written with no change", found["no change"].written, 0)
        self.judge("no change against the first load", found["no change"].cpu / first.cpu, 0.05)
        if kind == "postgresql":
            self.judge("first load against COPY", first.cpu / found["bare COPY"].cpu, 1.5)
            self.judge("1%, time", found["1%"].cpu / first.cpu, 0.1)
            self.judge("1%, WAL", found["1%"].wal / first.wal, 0.1)

    def _bare_copy(self, url: str) -> Spent:
        """Times psql on a dump: the same tables from ready text, then the same keys and indexes."""
        dump, other = self.scratch / "dump.sql", self.new_url("postgresql")
        cost_of("pg_dump", "--file", dump, url)
        options = ("--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1")
        return self.commands(other, ("psql", *options, "--file", dump, other))

    def _after_a_checkpoint(self) -> Spent:
        url = self.new_url("postgresql")
        self.load(self.options.rows, 1, "postgresql", url)
        _settle(url, "VACUUM", "CHECKPOINT")
        return self.load(self.options.rows, 2, "postgresql", url)

    def memory(self) -> None:
        """Loads version 2 at once, so that the store has removed rows to leave out."""
        for kind in [kind for kind in MODULES if kind in self.options.only]:
            sizes = self.options.rows, self.options.rows * 10
            small, large = (self.load(n, 2, kind, self.new_url(kind)).megabytes for n in sizes)
            self.judge(f"{kind}, {small:.0f} MB and {large:.0f} MB", large / small, 1.5)

    def daily(self) -> None:
        tenders = Tenders(Path(os.environ["TREESPEC_CORPUS"]), self.scratch)
        size = self.options.rows * _TENDER_BYTES_A_ROW
        pages, day = tenders.in_pages("pages", size).folder, self.scratch / "day"
        ours, theirs = self.new_url("postgresql"), self.new_url("postgresql")
        os.environ["BENCHMARK_DATABASE"] = theirs
        store, spec = self.scratch / "tenders", self.scratch / "daily.yaml"
        spec.write_text(tenders.spec.read_text() + "store: {export: false}\n")
        run = (*TREESPEC, "run", spec, "--source", pages, "--out", store, "--workers", 1)
        load = (*TREESPEC, "load", store, ours)
        script = (sys.executable, "-c", _RUN_AND_LOAD, spec, pages, store, ours)

        def dlt(folder: Path) -> tuple[object, ...]:
            peer = (self.options.peers, "-m", "benchmarks.peers.dlt_merge")
            return *peer, folder, self.scratch / "dlt", tenders.outline

        self.commands(ours, run, load, dlt(pages))
        for url in (ours, theirs):
            _settle(url, "VACUUM ANALYZE")
        day.mkdir()
        days = count(1)

        def one_round() -> dict[str, Spent]:
            found = {}
            for name, commands in {"two commands": (run, load), "one script": (script,)}.items():
                page = tenders.later_page(number := next(days))
                (day / "page.atom").write_bytes(page)
                (pages / f"later-{number}.atom").write_bytes(page)
                found[name] = self.commands(ours, *commands)
                found["dlt"] = self.commands(theirs, dlt(day))
            return found

        found = self.in_rounds(one_round)
        with psycopg.connect(ours) as one, psycopg.connect(theirs) as other:
            records = "SELECT (id, updated::timestamptz, title)::text FROM {}"
            held = set(_values(one, records.format("tenders")))
            differing = held ^ set(_values(other, records.format("tenders.tenders")))
        expect("records that differ from dlt's", sorted(differing)[:3], [])
        print(f"  both hold the same {len(held):,} tenders")
        for name in ("two commands", "one script"):
            self.judge(f"{name} against dlt", found[name].cpu / found["dlt"].cpu, 1)


def _stat(process: int) -> list[int]:
    """Returns the fields of a process's `stat` that follow its name, with 0 for its state."""
    return [0, *map(int, Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1:])]


def _values(connection: psycopg.Connection, query: str) -> list[str]:
    return [value for (value,) in connection.execute(query)]


def _settle(url: str, *statements: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", default=".venv-peers/bin/python")
    options = parser.parse_args()
    with ExitStack() as resources:
        bench = Bench(options, resources)
        for part in options.only:
            print(part, flush=True)
            bench.destination(part) if part in MODULES else getattr(bench, part)()
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
