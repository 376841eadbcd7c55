import json
import sys

import duckdb
import pytest
from typer.testing import CliRunner

from tests.workbench import files_in
from treespec_core import (
    PreparedJob,
    Survey,
    TreeSpec,
    combine_tables,
    flatten_files,
    open_store,
    run,
)
from treespec_core.cli import app
from treespec_core.load import load
from treespec_core.pipeline import PipelineError

SPEC = """
meta: {name: census, root_element: Person}
nodes:
  Person: {table: people, fields: {age: {path: age, type: int}}}
batching: {source: "in/*.xml"}
"""

STEPS = """
import polars as pl
from treespec_core.pipeline import ParamSpec, PipelineBuilder

def adults(context):
    if context.params["min_age"] == 99:
        raise OSError("no route")
    if context.inputs["people"].collect()["age"].max() == 200:
        raise KeyboardInterrupt
    ages = context.inputs["people"].select("age").collect().sample(fraction=1, shuffle=True)
    return ages.filter(pl.col("age") >= context.params["min_age"])

def years(context):
    return context.inputs["adults"].sum()

builder = PipelineBuilder("p", tables=["people"]).step(
    "adults", adults, depends_on=["people"], params=[ParamSpec("min_age", int, 18)]
)
short = builder.build()
whole = builder.step("years", years, depends_on=["adults"]).build()
clashing = PipelineBuilder("p").step("people", years).build()
"""


@pytest.fixture
def census(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "census_steps.py").write_text(STEPS)
    (tmp_path / "in").mkdir()
    for age in [17, 18, 30, 40, 50]:
        (tmp_path / f"in/{age}.xml").write_text(f"<Person><age>{age}</age></Person>")

    def census(pipeline="whole", **params):
        spec = tmp_path / "spec.yaml"
        spec.write_text(SPEC + (f"pipeline: census_steps:{pipeline}" if pipeline else ""))
        return run(TreeSpec.from_yaml(spec), "store", workers=1, params=params)

    yield census
    sys.modules.pop("census_steps", None)


def derived():
    tables = open_store("store").derived_tables()
    return {name: sorted(table.collect()["age"]) for name, table in tables.items()}


def test_results_follow_the_parameters_and_the_files(census, tmp_path):
    census()
    assert derived() == {"adults": [18, 30, 40, 50], "years": [138]}
    census(min_age=45)
    assert derived() == {"adults": [50], "years": [50]}
    (tmp_path / "in/60.xml").write_text("<Person><age>60</age></Person>")
    census(min_age=45)
    assert derived() == {"adults": [50, 60], "years": [110]}


def test_a_run_with_nothing_to_do_writes_nothing(census, tmp_path):
    def stamps():
        folder = tmp_path / "store/derived"
        return {path.name: path.stat().st_mtime_ns for path in [folder, *folder.iterdir()]}

    census()
    before = stamps()
    census()
    assert stamps() == before


def test_results_of_removed_steps_go_and_other_files_stay(census, tmp_path):
    census()
    folder = tmp_path / "store/derived"
    (folder / "mine.parquet").write_bytes((folder / "years.parquet").read_bytes())
    census("short")
    assert list(derived()) == ["adults"]
    assert list(files_in(folder)) == ["adults.parquet", "mine.parquet"]
    census(None)
    assert (derived(), list(files_in(folder))) == ({}, ["mine.parquet"])


def test_a_run_that_is_cut_short_leaves_the_last_version_with_its_results(census, tmp_path):
    census()
    (tmp_path / "in/200.xml").write_text("<Person><age>200</age></Person>")
    with pytest.raises(KeyboardInterrupt):
        census()
    assert derived() == {"adults": [18, 30, 40, 50], "years": [138]}
    assert open_store("store").catalog["people"].rows == 5
    assert files_in(tmp_path / "store/derived") == {}


def test_a_failed_step_gives_status_1_and_leaves_no_old_results(census):
    census()
    command = ["run", "spec.yaml", "--out", "store", "--param", "min_age=99", "--json"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 1
    assert [step["status"] for step in json.loads(result.stdout)["steps"]] == ["failed", "skipped"]
    assert derived() == {}


@pytest.mark.parametrize(
    ("pipeline", "params", "message"),
    [
        ("whole", {"min_age": "x"}, "'min_age' must be int"),
        (None, {"min_age": 1}, "the spec has no pipeline"),
        ("builder", {}, r"end it with .build\(\)"),
        ("clashing", {}, "named like the table 'people'"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(
    census, tmp_path, pipeline, params, message
):
    with pytest.raises(PipelineError, match=message):
        census(pipeline, **params)
    assert not (tmp_path / "store").exists()


def test_the_last_version_is_loaded_until_the_steps_have_run_on_the_new_tables(census, tmp_path):
    def years():
        with duckdb.connect("census.duckdb") as database:
            return database.execute("SELECT age FROM years").fetchall()

    census()
    load("store", "duckdb:///census.duckdb")
    (tmp_path / "in/200.xml").write_text("<Person><age>200</age></Person>")
    # First as between combine and the steps, then as during a step.
    survey = Survey(PreparedJob.of("spec.yaml", "store"))
    flatten_files(survey, survey.listing.files)
    combine_tables(Survey(survey.job))
    for _ in range(2):
        load("store", "duckdb:///census.duckdb")
        assert years() == [(138,)]
        with pytest.raises(KeyboardInterrupt):
            census()
    (tmp_path / "in/200.xml").write_text("<Person><age>20</age></Person>")
    census()
    load("store", "duckdb:///census.duckdb")
    assert years() == [(158,)]


def test_a_run_during_a_load_does_not_change_what_it_delivers(census):
    census()
    load("store", "duckdb:///census.duckdb", task=lambda _: census(min_age=45))
    with duckdb.connect("census.duckdb") as database:
        assert database.execute("SELECT age FROM years").fetchall() == [(138,)]
