import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from tests.workbench import Workbench, files_in, many, records_spec, treespec
from treespec_core import HookRegistry, open_store, run

RULE = {"table": "o", "key": "id", "strategy": "last_wins", "cascade": True}
LINES = {"children": {"n": many("n")}, "nodes": {"n": {"table": "n", "fields": {"text": "."}}}}
SPEC = records_spec({"id": "@id", "v": "@v"}, batching={"dedup": RULE}, **LINES)


def record(id, v):
    return f'<r><o id="{id}" v="{v}"><n>{id}{v}</n></o></r>'


def contents(out):
    """What `open_store` sees, having checked that a reader of DIR/tables sees the same."""
    tables = {name: frame.collect().rows() for name, frame in open_store(out).tables().items()}
    assert tables == {
        name: pl.read_parquet(out / f"tables/{name}.parquet").rows() for name in tables
    }
    return tables


@pytest.fixture
def halfway(bench):
    """A store with one run behind it, and an inbox that has moved on in every way."""
    bench.run(SPEC, {f"{name}.xml": record(name, 1) for name in "abc"}, trees=True)
    bench.old = contents(bench.out)
    (bench.inbox / "c.xml").unlink()
    bench.write({"b.xml": record("b", 2), "d.xml": record("a", 3)})
    clean = Workbench(bench.folder / "clean")
    clean.run(SPEC, files_in(bench.inbox), trees=True)
    bench.new, bench.new_trees = contents(clean.out), files_in(clean.out / "trees")
    return bench


def assert_recovers(bench, out):
    assert run(SPEC, out, source=bench.inbox, prune=True, trees=True).ok
    assert contents(out) == bench.new
    assert files_in(out / "trees") == bench.new_trees
    assert (len(list((out / "snapshots").iterdir())), files_in(out / "scratch")) == (1, {})


@pytest.mark.parametrize("is_first_run", [False, True])
def test_a_run_killed_at_any_point_leaves_whole_tables_and_the_next_finishes(halfway, is_first_run):
    spec = halfway.spec_file(SPEC)

    def killed_at(change):
        out = halfway.folder / f"killed_{change}"
        if not is_first_run:
            shutil.copytree(halfway.out, out, symlinks=True)
        arguments = [change, out, "run", spec, "--out", out, "--prune", "--trees", "--workers", 1]
        command = [sys.executable, "-m", "tests.store.dying", *map(str, arguments)]
        return out, subprocess.run(command, capture_output=True, text=True)

    changes = int(killed_at(0)[1].stderr.split()[-1])
    seen = []
    with ThreadPoolExecutor(2) as pool:
        points = range(1, changes + 1, 3 if is_first_run else 2)
        for out, process in pool.map(killed_at, points):
            assert process.returncode == -signal.SIGKILL
            seen.append(contents(out) if (out / "tables").exists() else None)
            assert_recovers(halfway, out)
    before = None if is_first_run else halfway.old
    assert seen == [before] * seen.count(before) + [halfway.new] * seen.count(halfway.new)
    assert min(seen.count(before), seen.count(halfway.new)) >= 3


@pytest.mark.parametrize("limit", [100, 1500, 3000])
def test_a_disk_that_takes_no_more_leaves_the_tables_as_they_were(halfway, limit):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    arguments = ("run", halfway.spec_file(SPEC), "--out", halfway.out, "--prune")
    process = treespec(*arguments, preexec_fn=limit_file_size)
    assert process.returncode == 1
    assert "Traceback" not in process.stderr
    assert "too large" in process.stderr
    assert contents(halfway.out) == halfway.old
    assert_recovers(halfway, halfway.out)


def test_two_runs_at_once_cooperate(halfway):
    arguments = ("run", halfway.spec_file(SPEC), "--out", halfway.out, "--prune", "--trees")
    with ThreadPoolExecutor(3) as pool:
        processes = list(pool.map(lambda _: treespec(*arguments), range(3)))
    assert [(process.returncode, process.stderr) for process in processes] == [(0, "")] * 3
    assert contents(halfway.out) == halfway.new
    assert_recovers(halfway, halfway.out)


def misbehave(row):
    if row["v"] == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
    if row["v"].startswith("/"):
        with open(row["v"], "w") as pipe:  # noqa: PTH123
            print(os.getpid(), file=pipe, flush=True)
            time.sleep(600)


HOOKS = HookRegistry()
HOOKS.register("o", on_flatten=misbehave)
HOOKED = records_spec({"id": "@id", "v": "@v"}, hooks=f"{__name__}:HOOKS")


def test_a_file_that_kills_its_worker_does_not_take_its_batch_along(bench):
    files = {f"{n}.xml": record(n, "fatal" if n == 2 else "fine") for n in range(7)}
    (failed,) = bench.run(HOOKED, files, workers=2).failed
    assert (failed.file, failed.cause[:21]) == ("2.xml", "it killed the process")
    assert bench.column("o", "id") == list("013456")


def test_workers_do_not_outlive_a_killed_run(bench):
    os.mkfifo(fifo := bench.folder / "fifo")
    bench.write(record(1, fifo))
    arguments = ["run", bench.spec_file(HOOKED), "--out", bench.out, "--workers", "2"]
    with (
        subprocess.Popen([sys.executable, "-m", "treespec_core", *arguments]) as process,
        fifo.open() as pipe,
    ):
        assert int(pipe.readline()) != process.pid
        process.kill()
        # The pipe ends only when the worker that holds it has.
        assert pipe.read() == ""
