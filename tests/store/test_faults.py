import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.store.crashes import crash_copies
from tests.store.records import SPEC, contents, exported, record
from tests.workbench import Workbench, files_in, records_spec, treespec
from treespec_core import HookRegistry, StoreError, check, run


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
    assert contents(out) == exported(out) == bench.new
    assert files_in(out / "trees") == bench.new_trees
    assert check(out).ok


def readable(read, out):
    try:
        return read(out)
    except (StoreError, FileNotFoundError) as error:
        assert "damaged" not in str(error)  # noqa: PT017
        return None


@pytest.mark.parametrize("is_first_run", [False, True])
def test_a_run_killed_at_any_point_leaves_whole_tables_and_the_next_finishes(halfway, is_first_run):
    if is_first_run:
        shutil.rmtree(halfway.out)
    with crash_copies(halfway.out) as copies:
        halfway.run(SPEC, prune=True, trees=True)
    before = None if is_first_run else halfway.old
    for read in (contents, exported):
        seen = [readable(read, out) for out in copies]
        assert seen == [before] * seen.count(before) + [halfway.new] * seen.count(halfway.new)
        assert min(seen.count(before), seen.count(halfway.new)) >= 3
    for out in copies:
        assert_recovers(halfway, out)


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
