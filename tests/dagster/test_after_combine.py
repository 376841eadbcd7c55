"""Steps and destinations."""

import sys

import dagster as dg
import duckdb
import pytest

from tests.dagster.shop import numbered, orders
from tests.servers import free_port
from treespec_core import TreeSpec
from treespec_dagster.assets.destination import destination_url

PIPELINE = """
import polars as pl
from treespec_core.pipeline import ParamSpec, PipelineBuilder

def counted(context):
    rows = context.inputs["orders"].select(pl.len()).collect()
    assert rows.item() <= context.params["most"], "too many orders"
    return rows

pipeline = PipelineBuilder("counts", "1", tables=["orders"]).step(
    "counted", counted, depends_on=["orders"], params=[ParamSpec("most", int)]
).build()
"""


@pytest.fixture
def counting(shop):
    (shop.folder / "shop_counts.py").write_text(PIPELINE)
    shop.edit(pipeline="shop_counts:pipeline", destinations={"db": "duckdb:///shop.duckdb"})
    yield shop
    del sys.modules["shop_counts"]


def query(shop, sql):
    with duckdb.connect(shop.folder / "shop.duckdb") as database:
        return database.execute(sql).fetchall()


def jobs(runs):
    return [job for job, _ in runs]


def test_steps_and_then_destinations_follow_the_tables(counting):
    shop = counting.load(params={"most": 3})
    assert jobs(shop.catch_up(numbered(2))) == ["flatten", "combine", "trees", "steps", "load_db"]
    assert query(shop, "SELECT * EXCLUDE (_key) FROM counted") == [(2,)]

    assert jobs(shop.catch_up({"more.xml": orders(5, 6)}))[-2:] == ["steps", "load_db"]
    assert shop.instance.get_runs(dg.RunsFilter(job_name="shop_steps"))[0].is_failure
    assert not (shop.out / "derived/counted.parquet").exists()
    assert query(shop, "SELECT count(*) FROM orders") == [(4,)]


def test_a_destination_shows_its_changes_and_is_mended_when_restored_or_deleted(shop):
    def shown():
        key = dg.AssetKey(["shop", "destinations", "db"])
        metadata = shop.instance.get_latest_materialization_event(
            key
        ).asset_materialization.metadata
        names = ("version", "rows_inserted", "rows_updated", "rows_deleted")
        return [metadata[name].value for name in names]

    shop.edit(destinations={"db": "duckdb:///shop.duckdb"})
    shop.load().catch_up(numbered(1))
    database = shop.folder / "shop.duckdb"
    backup = database.read_bytes()
    shop.catch_up({"new.xml": orders(5)})
    assert shown() == [2, 3, 0, 0]
    assert shop.catch_up() == []
    database.write_bytes(backup)
    assert (jobs(shop.catch_up()), shown()) == (["load_db"], [2, 3, 0, 0])
    database.unlink()
    assert (jobs(shop.catch_up()), shown()) == (["load_db"], [2, 6, 0, 0])


def test_a_parameter_without_a_value_holds_up_only_the_steps(counting):
    assert jobs(counting.load().catch_up(numbered(1))) == ["flatten", "combine", "trees", "load_db"]


def test_a_destination_that_is_down_is_retried_and_its_password_is_nowhere(shop, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter/2")
    host = f"127.0.0.1:{free_port()}"
    shop.edit(
        destinations={
            "a": f"postgresql://me:${{SHOP_PASSWORD}}@{host}/shop",
            "b": f"postgresql://me:hunter3@{host}/shop",
            "c": "${SHOP_UNSET}",
        }
    )
    assert jobs(shop.load().catch_up(numbered(1)))[3:] == ["load_a", "load_b", "load_c"] * 2
    runs = shop.instance.get_runs()
    everything = repr([runs, [shop.instance.all_logs(run.run_id) for run in runs]])
    everything += repr(shop.definitions.resolve_all_asset_specs())
    assert f"cannot load postgresql://me:***@{host}/shop" in everything
    assert "set the environment variable SHOP_UNSET" in everything
    assert "hunter" not in everything


@pytest.mark.parametrize(
    ("written", "value", "url"),
    [
        ("postgresql://me:${X}@db/a", "p@ss/%", "postgresql://me:p%40ss%2F%25@db/a"),
        ("postgresql://${X}@db/a", "me:p@ss", "postgresql://me:p%40ss@db/a"),
        ("postgresql://db/a?password=${X}", "a&b", "postgresql://db/a?password=a%26b"),
        ("postgresql://me@${X}/a", "db:5433", "postgresql://me@db:5433/a"),
        ("${X}", "postgresql://me:p%40@db/a", "postgresql://me:p%40@db/a"),
        ("duckdb:///${X}?schema=s", "a.db", "duckdb:////specs%20%3F/a.db?schema=s"),
        ("duckdb:///${X}", "/data/a.db", "duckdb:////data/a.db"),
    ],
)
def test_urls_are_filled_in(monkeypatch, written, value, url):
    monkeypatch.setenv("X", value)
    spec = {"meta": {"name": "a", "root_element": "A"}, "nodes": {"A": {"table": "a"}}}
    spec = TreeSpec.from_dict(spec | {"destinations": {"d": written}}, "/specs ?")
    assert destination_url(spec, "d") == url
