from copy import deepcopy

import dagster as dg
import duckdb
import pytest

from tests.dagster.shop import ORDERS, SPEC, TABLES, orders
from tests.dagster.test_materialize import report_of
from tests.store.records import holding

STEPS = """
from treespec_core.pipeline import PipelineBuilder

def count(context):
    return context.inputs["orders"].select("id").count()

steps = PipelineBuilder("p", tables=["orders"]).step("count", count, depends_on=["orders"]).build()
"""
CHECKS = {"no_high_version": "SELECT * FROM orders WHERE version > 9"}


def nodes_with(**fields):
    nodes = deepcopy(SPEC["nodes"])
    nodes["Order"]["fields"] |= fields
    return nodes


def failing(shop):
    keys = [key for key in shop.repository.asset_graph.asset_check_keys if key.asset_key in TABLES]
    records = map(shop.instance.get_latest_asset_check_evaluation_record, keys)
    results = (record.evaluation for record in records)
    return {each.check_name: each.metadata["found"].value for each in results if not each.passed}


def with_steps(shop, **parts):
    (shop.folder / "count_steps.py").write_text(STEPS)
    shop.edit(pipeline="count_steps:steps", **parts)


@pytest.mark.parametrize("mode", ["fail", "quarantine"])
def test_each_rule_and_reference_is_a_check_and_descriptions_are_shown(shop, mode):
    version = {"path": "@version", "type": "int", "min": 1, "max": 9, "description": "From 1"}
    nodes = nodes_with(version=version, next={"compute": "id", "references": "notes.text"})
    nodes["Order"]["description"] = "One order"
    nodes["Orders"]["children"]["notes"] = {"node": "Note", "cardinality": "many"}
    nodes["Note"] = {"table": "notes", "fields": {"text": {"path": ".", "references": "orders.id"}}}
    shop.edit(nodes=nodes, meta=SPEC["meta"] | {"broken_rules": mode})
    shop.load().combine({"a.xml": orders(1), "b.xml": orders(2, version=10)})
    failed = {"no_failed_files": 1} if mode == "fail" else {}
    assert failing(shop).items() >= ({"version_max": 1, "next_references": 1} | failed).items()
    assert "version_min" not in failing(shop)
    asset = shop.repository.asset_graph.get(ORDERS)
    assert asset.description == "One order"
    assert dg.AssetKey(["shop", "combined", "notes"]) in asset.parent_keys
    columns = shop.metadata(ORDERS)["dagster/column_schema"].columns
    assert {each.name: each.description for each in columns}["version"] == "From 1"


def test_a_failed_check_holds_back_trees_steps_and_loads(shop):
    with_steps(shop, checks=CHECKS, destinations={"duck": "duckdb:///shop.duckdb"})

    def delivered():
        with duckdb.connect(shop.folder / "shop.duckdb") as database:
            return database.sql('SELECT id FROM "count"').fetchall()

    shop.load().catch_up({"a.xml": orders(1)})
    runs = shop.catch_up({"b.xml": orders(2, version=10)})
    assert ([job for job, _ in runs][1:], failing(shop)) == (["combine"], {"no_high_version": 1})
    assert "the check 'no_high_version' fails" in shop.skip_message
    assert (shop.metadata(ORDERS)["version"], delivered(), len(shop.trees())) == (1, [(1,)], 1)
    assert not shop.materialize(dg.AssetKey(["shop", "derived", "count"])).success
    shop.catch_up({"b.xml": orders(2)})
    assert (shop.metadata(ORDERS)["version"], delivered(), len(shop.trees())) == (2, [(2,)], 2)


def test_materialize_exits_1_on_a_first_version_that_fails(shop):
    with_steps(shop, checks=CHECKS)
    shop.write(orders(1, version=10))
    code, report = report_of("materialize", shop.spec, shop.out)
    assert (code, [each["name"] for each in report["failed_checks"]]) == (1, ["no_high_version"])


def test_the_sensors_remove_what_a_new_redact_names(shop):
    with_steps(shop)
    shop.load().catch_up({"a.xml": orders("PRIVATE")})
    nodes = nodes_with(id={"path": "@id", "redact": "hash"})
    with_steps(shop, nodes=nodes, meta=SPEC["meta"] | {"redact_key": "k", "redact": "order/line"})
    shop.load().catch_up()
    assert holding("PRIVATE", shop.out) == []
    assert shop.metadata(ORDERS)["version"] == 2
