import os
import subprocess
import sys
from functools import partial

import polars as pl
import pytest

from treespec_core.pipeline import ParamSpec, PipelineBuilder, SimplePipelineRunner, step


def scaled(context, factor=1):
    return context.inputs["people"].select(pl.col("age") * factor + context.params["offset"])


@pytest.fixture
def run(tmp_path, clock, people):
    def run(fn=scaled, version="1", table=people, params=None, **settings):
        defaults = {"depends_on": ["people"], "params": [ParamSpec("offset", int, 0)]}
        builder = PipelineBuilder("p", version, tables=["people"])
        pipeline = builder.step("s", fn, **{"cache_ttl": 60} | defaults | settings).build()
        runner = SimplePipelineRunner(tmp_path / "[cache]*", clock=clock)
        return runner.run(pipeline, params, tables={"people": table})["s"]

    return run


def test_a_result_is_kept_until_its_time_is_up(run, clock):
    assert not run().cached
    clock.sleep(59)
    kept = run()
    assert (kept.cached, kept.output["age"].to_list()) == (True, [17, 18, 40])
    clock.sleep(1)
    assert not run().cached


def test_a_result_from_the_future_is_not_served(run, clock):
    run()
    clock.now -= 1
    assert not run().cached


def test_nothing_is_kept_without_a_ttl(run, tmp_path):
    assert [run(cache_ttl=None).cached for _ in range(2)] == [False, False]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda people: {"version": "2"},
        lambda people: {"params": {"offset": 1}},
        lambda people: {"fn": partial(scaled, factor=2)},
        lambda people: {"table": people.with_columns(age=pl.Series([17, 18, 41]))},
        lambda people: {"table": people.with_columns(pl.col("age").reverse())},
        lambda people: {"table": people.reverse()},
        lambda people: {"table": people.cast({"age": pl.Int16})},
    ],
)
def test_a_change_is_never_served_the_old_result(run, people, change):
    run()
    assert [run(**change(people)).cached for _ in range(2)] == [False, True]


def test_a_step_with_working_state_is_cached_and_not_called(run):
    calls, count = [], 0

    def counted(context, factor):
        nonlocal count
        count += 1
        calls.append(factor)
        return scaled(context, factor)

    for factor in [2, 2, 3, 3]:
        run(partial(counted, factor=factor))
    assert (calls, count) == ([2, 3], 2)


def test_a_value_that_someone_else_changes_counts_as_code(run):
    calls, settings = [], {"factor": 1}

    @step
    def configured(context):
        calls.append(1)
        return scaled(context, settings["factor"])

    assert [run(configured).cached for _ in range(2)] == [False, True]
    settings["factor"] = 2
    assert run(configured).output["age"].to_list() == [34, 36, 80]


def test_working_state_that_someone_else_changes_counts_as_code(run):
    state = {"calls": 0, "factor": 1}

    def configured(context):
        state["calls"] += 1
        return scaled(context, state["factor"])

    assert [run(configured).cached for _ in range(2)] == [False, True]
    state["factor"] = 2
    assert run(configured).output["age"].to_list() == [34, 36, 80]
    assert run(configured).cached


def test_steps_can_share_working_state_but_one_that_only_reads_it_sees_it_change(people):
    calls = []

    def noted(name):
        return lambda: calls.append(name) or people

    pipeline = (
        PipelineBuilder("p")
        .step("always", noted("always"))
        .step("once", noted("once"), cache_ttl=60)
        .step("count", lambda: pl.DataFrame({"n": [len(calls)]}), cache_ttl=60)
        .build()
    )
    runner = SimplePipelineRunner()
    assert [runner.run(pipeline)["count"].output.item() for _ in range(2)] == [2, 3]
    assert calls == ["always", "once", "always"]


def test_the_empty_policy_applies_to_a_kept_result(run, people):
    run(table=people.clear(), empty_policy="allow")
    assert run(table=people.clear(), empty_policy="fail").status == "failed"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[: len(data) // 2]])
def test_a_damaged_file_is_made_again(run, tmp_path, damage):
    run()
    [kept] = tmp_path.glob("*/*.parquet")
    kept.write_bytes(damage(kept.read_bytes()))
    assert [(r.status, r.cached) for r in (run(), run())] == [("success", False), ("success", True)]


def test_a_runner_with_no_folder_keeps_its_own_results(people):
    pipeline = PipelineBuilder("p").step("s", lambda: people, cache_ttl=60).build()
    runner = SimplePipelineRunner()
    assert [runner.run(pipeline)["s"].cached for _ in range(2)] == [False, True]
    assert not SimplePipelineRunner().run(pipeline)["s"].cached


def test_a_step_with_no_source_file_is_run_every_time(run, caplog):
    cell = {"pl": pl}
    for n in [1, 1, 2]:
        exec(f"def s(): return pl.select(n={n})", cell)
        result = run(cell["s"])
        assert (result.cached, result.output.item()) == (False, n)
    assert "'s' is not cached" in caplog.text


SCRIPT = """
import logging, re, threading
from dataclasses import dataclass
from enum import Enum
import polars as pl
from treespec_core.pipeline import *

TOWNS = {"Vigo", "Lugo", "Ourense"}
WANTED = pl.col("town").str.len_chars() > 1
log, lock, pattern, memo = logging.getLogger("x"), threading.Lock(), re.compile("o$"), {}
Size = Enum("Size", "SMALL LARGE")

@dataclass
class Rate:
    size: Size

@source(cache_ttl=600)
def towns():
    with lock:
        memo["rate"] = Rate(Size.SMALL)
    log.debug("%s", pattern)
    return relation(pl.DataFrame({"town": sorted(TOWNS)})).filter(WANTED)

pipeline = PipelineBuilder("p").step("towns", towns)
pipeline = pipeline.step("again", lambda c: c.inputs["towns"], depends_on=["towns"], cache_ttl=600)
print([result.cached for result in SimplePipelineRunner("cache").run(pipeline.build()).values()])
"""


def test_results_are_kept_between_processes(tmp_path):
    def run(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        command = [sys.executable, "script.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    (tmp_path / "script.py").write_text(SCRIPT)
    assert [run("1"), run("2")] == ["[False, False]", "[True, True]"]
