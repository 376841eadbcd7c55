"""What the UI says of each asset, as Dagster's own code works it out."""

import os
import time
from types import SimpleNamespace

import dagster as dg
import polars as pl

from tests.dagster.shop import (
    BROKEN,
    FLATTENED,
    ORDERS,
    SOURCE,
    SPEC,
    TABLES,
    TREE_INDEX,
    TREES,
    numbered,
    orders,
)
from tests.dagster.test_delivery import DB, ECHO, KEPT, stepped  # noqa: F401
from treespec_core import run
from treespec_dagster.assets import source_files
from treespec_dagster.assets.lineage import TracedInputs
from treespec_dagster.automation import watch

LINES = TABLES[2]


def lineage(metadata):
    found = metadata["dagster/column_lineage"].deps_by_column.items()
    return {name: {(d.asset_key.path[-1], d.column_name) for d in deps} for name, deps in found}


def test_unsynced_marks_what_is_behind_and_nothing_else(shop):
    shop.load().catch_up(numbered(3) | {"bad.xml": BROKEN})
    assert shop.unsynced() == set()
    shop.catch_up({"000.xml": orders(0)})
    assert shop.unsynced() == set()
    assert shop.materialize(FLATTENED, partition_key="001.xml").success
    assert shop.unsynced() == set()

    shop.write({"002.xml": orders(1, version=2)})
    shop.execute(*shop.tick("files"))
    assert shop.unsynced() == {"batches", "trees 002.xml"}
    assert shop.materialize(ORDERS).success
    assert shop.unsynced() == {"tree_index", "trees 002.xml"}
    assert shop.materialize(TREE_INDEX).success
    assert shop.unsynced() == set()
    assert [key for key, tree in shop.trees().items() if "item 1" in tree] == ["002.xml"]


def test_the_tables_are_marked_where_dagster_passes_over_the_partitions(shop):
    shop.load().combine(numbered(1))
    shop.instance.add_dynamic_partitions("shop_files", list(map(str, range(100))))
    shop.write({"000.xml": orders(5)})
    assert shop.materialize(FLATTENED, partition_key="000.xml").success
    assert shop.unsynced(TABLES) == {"batches"}


def test_a_changed_file_that_still_has_no_tree_is_not_left_marked(shop):
    nodes = {name: SPEC["nodes"][name] for name in ("Order", "Line")}
    nodes["Order"] = nodes["Order"] | {"element": "order"}
    shop.edit(meta={"name": "shop", "root_element": "Order"}, nodes=nodes)
    order = '<order id="1" version="{}"/>'.format
    shop.load().catch_up({"old.xml": order(1), "new.xml": order(9)})
    shop.catch_up({"old.xml": order(2)})
    assert list(shop.trees()) == ["new.xml"]
    assert shop.unsynced() == set()


def test_a_store_of_the_command_line_comes_into_sync_in_any_order(shop):
    shop.write(numbered(2))
    run(shop.spec, shop.out, trees=True)
    [late] = shop.load().tick("files")
    shop.execute(*shop.tick("follow"))
    assert shop.tick("follow") == []
    shop.execute(late)
    shop.catch_up()
    assert shop.unsynced() == set()
    assert set(shop.shown(TREES).values()) == {"MATERIALIZED"}


def test_trees_of_a_history_with_no_data_versions_come_into_sync(shop):
    shop.write(numbered(1))
    run(shop.spec, shop.out, trees=True)
    shop.instance.add_dynamic_partitions("shop_files", ["000.xml"])
    for key in (FLATTENED, TREES):
        shop.instance.report_runless_asset_event(dg.AssetMaterialization(key, partition="000.xml"))
    assert shop.load().catch_up() == [("combine", [])]
    assert shop.unsynced() == set()


def test_a_step_is_marked_below_one_that_gave_other_rows(stepped):  # noqa: F811
    shop = stepped.load()
    shop.catch_up(numbered(3))
    assert shop.materialize(KEPT, ECHO).success
    assert shop.unsynced() == set()
    config = {"resources": {"shop_derived_params": {"config": {"most": 1}}}}
    assert shop.materialize(KEPT, config=config).success
    assert shop.unsynced() == {"total", "db"}

    assert lineage(shop.metadata(ORDERS))["version"] == {("source_files", "/orders/order/@version")}
    assert lineage(shop.metadata(LINES))["order_id"] == {("orders", "id")}
    assert lineage(shop.metadata(KEPT)) == {"id": {("orders", "id")}}
    delivered = lineage(shop.metadata(DB))
    assert delivered["lines.item"] == {("lines", "item")}
    assert delivered["kept.id"] == {("kept", "id")}


def test_a_computed_column_comes_from_those_in_its_formula(shop):
    fields = {"item": ".", "loud": {"compute": "upper(item)"}}
    shop.edit(nodes=SPEC["nodes"] | {"Line": {"table": "lines", "fields": fields}})
    shop.write(numbered(1))
    run(shop.spec, shop.out)
    shop.load().materialize(LINES)
    assert lineage(shop.metadata(LINES))["loud"] == {("lines", "item")}


def test_a_steps_columns_are_traced_through_joins_and_sums():
    left = pl.LazyFrame({"id": [1], "price": [2], "unused": [0], "^odd$": [0]})
    traced = TracedInputs({"a": left, "b": pl.LazyFrame({"id": [1], "count": [3], "tax": [4]})})
    query = (
        traced.frames["a"]
        .join(traced.frames["b"], on="id")
        .select(total=pl.col("price") * pl.col("count"), due="tax")
    )
    assert query.collect().rows() == [(6, 4)]
    keys = {("a", "id"), ("b", "id")}
    assert lineage(traced.lineage(query, {name: dg.AssetKey(name) for name in "ab"})) == {
        "total": {("a", "price"), ("b", "count"), *keys},
        "due": {("b", "tax"), *keys},
    }


def test_each_combine_has_its_version_and_its_changes_as_numbers(shop):
    def plotted():
        names = "version", "rows inserted", "rows updated", "rows deleted"
        return [shop.metadata(ORDERS)[name] for name in names]

    shop.load().combine({"a.xml": orders(1, 2, 3)})
    assert plotted() == [1, 3, 0, 0]
    shop.write({"a.xml": orders(1)})
    run(shop.spec, shop.out)
    shop.combine({"b.xml": orders(1, 4, 5, 6, version=2)})
    assert plotted() == [3, 3, 1, 2]
    shop.materialize(*TABLES)
    assert plotted() == [3, 0, 0, 0]


def test_a_tick_says_what_each_file_waits_for(shop):
    shop.write(numbered(2) | {"bad.xml": BROKEN})
    shop.load(settle_seconds=3600).tick("files")
    assert shop.skip_message == "Some files are waiting: 000.xml and 2 more may still be growing."
    shop.tick("follow")
    assert shop.skip_message == "No file has been flattened yet."
    queued = shop.queue(*shop.load().tick("files"))
    shop.tick("files")
    assert "000.xml and 2 more will be done by a run that has not ended" in shop.skip_message
    shop.instance.delete_run(queued.run_id)
    shop.execute(*shop.tick("files"))
    shop.tick("files")
    assert shop.skip_message.startswith("No file is waiting, of the 3 that the source matches. 1 f")


def test_a_feed_that_has_gone_quiet_fails_its_check_until_a_good_file_comes(shop, monkeypatch):
    def verdicts():
        shop.tick("watch")
        return [event.passed for event in shop.asset_events]

    monkeypatch.setattr(watch, "time", SimpleNamespace(time=lambda: time.time() + 30))
    shop.load(fresh_hours=24)
    assert verdicts() == []
    shop.write(numbered(1))
    os.utime(shop.inbox / "000.xml", (0, 0))  # As a copy that keeps times does.
    shop.execute(*shop.tick("files"))
    assert (verdicts(), verdicts()) == ([True], [])
    arrival = shop.metadata(SOURCE)["last arrival"]
    with monkeypatch.context() as patch:
        patch.setattr(source_files, "time", SimpleNamespace(time=lambda: arrival + 90_000))
        assert (verdicts(), verdicts()) == ([False], [])
        shop.combine({"000.xml": orders(0), "bad.xml": BROKEN})
        assert verdicts() == []
        checks = dg.AssetSelection.checks_for_assets(SOURCE)
        assets = [*shop.definitions.asset_checks, dg.AssetSpec(SOURCE)]
        by_hand = dg.materialize(assets, instance=shop.instance, selection=checks)
        [result] = by_hand.get_asset_check_evaluations()
        assert not result.passed
    shop.write({"000.xml": orders(1)})
    shop.execute(*shop.tick("files"))
    assert verdicts() == [True]
    assert shop.metadata(SOURCE)["last arrival"] > arrival
