"""Nothing reaches a destination that is empty by mistake, unchecked, mixed or out of date."""

import sys

import dagster as dg
import polars as pl
import pytest

from tests.dagster.shop import ORDERS, SPEC, Shop, numbered, orders
from tests.dagster.test_after_combine import jobs, query
from tests.dagster.test_materialize import report_of
from treespec_core import run
from treespec_core.load import load
from treespec_core.store.store import Store
from treespec_dagster.local.instance import local_instance

DESTINATIONS = {"db": "duckdb:///shop.duckdb"}
DB = dg.AssetKey(["shop", "destinations", "db"])
KEPT, TOTAL, ECHO = (dg.AssetKey(["shop", "derived", name]) for name in ("kept", "total", "echo"))
COUNT = "SELECT count(*) FROM orders"
PIPELINE = """
import polars as pl
from treespec_core.pipeline import ParamSpec, PipelineBuilder

def kept(context):
    return context.inputs["orders"].select("id").head(context.params["most"])

def total(context):
    return context.inputs["kept"].select(pl.len() * 1)

def echo(context):
    return pl.DataFrame({"most": [context.params["most"]]})

pipeline = (
    PipelineBuilder("p", tables=["orders"])
    .step("kept", kept, depends_on=["orders"], params=[ParamSpec("most", int, 9)])
    .step("total", total, depends_on=["kept"])
    .step("echo", echo, params=["most"])
    .build()
)
"""


@pytest.fixture
def stepped(shop):
    (shop.folder / "shop_kept.py").write_text(PIPELINE)
    shop.edit(pipeline="shop_kept:pipeline", destinations=DESTINATIONS)
    yield shop
    sys.modules.pop("shop_kept", None)


def at_most_one_order(asset=ORDERS, **options):
    @dg.asset_check(asset=asset, blocking=True)
    def few(rows: pl.DataFrame):
        return dg.AssetCheckResult(passed=len(rows) <= 1, **options)

    return dg.Definitions(asset_checks=[few])


def test_a_store_with_nothing_flattened_is_not_combined(shop):
    assert not shop.load().materialize(ORDERS).success
    assert not shop.out.exists()


def load_another_store(shop):
    (shop.folder / "other").mkdir()
    other = Shop(shop.folder / "other")
    other.write({"000.xml": orders(7)})
    run(other.spec, other.out)
    load(other.out, f"duckdb:///{shop.folder}/shop.duckdb")


def test_another_stores_tables_go_only_with_the_replace_setting(shop):
    load_another_store(shop)
    shop.edit(destinations=DESTINATIONS)
    shop.write(numbered(2))
    run(shop.spec, shop.out)
    assert not shop.load().materialize(DB).success
    assert query(shop, COUNT) == [(1,)]
    config = {"ops": {"shop_destination_db": {"config": {"replace": True}}}}
    assert shop.materialize(DB, config=config).success
    assert query(shop, COUNT) == [(2,)]


def test_nothing_runs_below_a_failed_blocking_check(stepped):
    shop = stepped.load(at_most_one_order())
    shop.combine(numbered(1))
    trees, steps = shop.tick("follow")
    assert shop.execute(steps).success
    queued = shop.tick("follow")[-1]
    assert queued.job_name == "shop_load_db"

    assert set(jobs(shop.catch_up({"new.xml": orders(5)}))) == {"flatten", "combine"}
    assert "the blocking check shop/combined/orders:few has not passed" in shop.skip_message
    assert not any(shop.execute(each).success for each in (trees, queued))
    assert not (shop.folder / "shop.duckdb").exists()

    shop.catch_up({"new.xml": orders(0, version=2)})
    assert query(shop, "SELECT id, version FROM orders") == [("0", 2)]
    assert len(shop.trees()) == 2


@pytest.mark.parametrize(
    ("checks", "is_loaded"),
    [
        (at_most_one_order(KEPT), False),
        (at_most_one_order(severity=dg.AssetCheckSeverity.WARN), True),
    ],
)
def test_a_check_on_a_step_blocks_and_a_warning_does_not(stepped, checks, is_loaded):
    assert ("load_db" in jobs(stepped.load(checks).catch_up(numbered(2)))) == is_loaded


def test_the_command_heeds_a_failure_that_its_instance_has_recorded(shop):
    shop.edit(destinations=DESTINATIONS)
    with local_instance(Store(shop.out).create()) as shop.instance:
        shop.load(at_most_one_order()).combine(numbered(2))
    code, report = report_of("materialize", shop.spec, shop.out)
    assert (code, report["trees_built"]) == (1, 0)
    assert not (shop.folder / "shop.duckdb").exists()

    load_another_store(shop)
    shop.write({"001.xml": orders(0, version=2)})
    assert report_of("materialize", shop.spec, shop.out, "--replace")[0] == 0
    assert query(shop, "SELECT id FROM orders") == [("0",)]


def test_results_that_disagree_are_not_loaded(stepped):
    shop, both = (
        stepped.load(),
        "SELECT (SELECT count(*) FROM kept), * EXCLUDE (_key) FROM total, echo",
    )
    config = {"resources": {"shop_derived_params": {"config": {"most": 1}}}}
    shop.catch_up(numbered(3))
    for step, conflict in [
        (KEPT, "'echo' and 'kept' ran with different values of parameter 'most'"),
        (ECHO, "'total' ran on another result of the step 'kept'"),
    ]:
        assert shop.materialize(step, config=config).success
        assert shop.catch_up() == []
        assert conflict in shop.skip_message
        load(shop.out, f"duckdb:///{shop.folder}/shop.duckdb")
        assert query(shop, both) == [(3, 3, 9)]
    shop.materialize(TOTAL)
    assert jobs(shop.catch_up()) == ["load_db"]
    assert query(shop, both) == [(1, 1, 1)]

    shop.combine({"new.xml": orders(5)})
    assert not shop.materialize(DB).success
    assert query(shop, both) == [(1, 1, 1)]


def test_steps_run_the_code_that_is_on_disk(stepped):
    shop = stepped.load()
    shop.catch_up(numbered(2))
    (shop.folder / "shop_kept.py").write_text(PIPELINE.replace("* 1", "* 5"))
    assert jobs(shop.catch_up()) == ["steps", "load_db"]
    assert query(shop, "SELECT * EXCLUDE (_key) FROM total") == [(10,)]
    (shop.folder / "shop_kept.py").write_text(PIPELINE.replace("int, 9", "int, 1"))
    assert shop.catch_up() == []
    assert "reload the definitions" in shop.skip_message
    shop.load().catch_up()
    assert query(shop, "SELECT * EXCLUDE (_key) FROM total") == [(1,)]


def test_a_change_of_spec_does_not_wait_for_the_schedule(shop):
    shop.edit(destinations=DESTINATIONS)
    shop.load().catch_up(numbered(1))
    line = {"table": "lines", "fields": {"article": "."}}
    shop.edit(destinations=DESTINATIONS, nodes=SPEC["nodes"] | {"Line": line})
    shop.write({"later.xml": orders(5)})
    assert shop.tick("follow") == []
    assert "the spec has changed, and 1 file(s) are to be read again" in shop.skip_message
    assert not shop.materialize(DB).success

    shop.load(schedule="0 2 * * *")
    for _ in range(4):
        for request in shop.tick("follow"):
            shop.execute(request)
    assert query(shop, "SELECT article FROM lines") == [("item 0",)]
    assert shop.skip_message == "Version 2 has every flattened file. Nothing is behind."
