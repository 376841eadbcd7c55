import json
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

import dagster as dg
import pytest
from hypothesis import given, strategies as st
from markdown_it import MarkdownIt

from tests.dagster.shop import BROKEN, FLATTENED, ORDERS, SPEC, TREES, numbered, orders
from treespec_core import open_store
from treespec_core.sources import local_files, opening
from treespec_core.spec.schema import Schema
from treespec_core.store.segments import SegmentWriter
from treespec_core.store.store import Store
from treespec_dagster.assets.checks import no_orphans
from treespec_dagster.partitions import key_of, partition_of

COMBINED = [dg.AssetKey(["shop", "combined", name]) for name in ("batches", "orders", "lines")]


def failed_checks(shop, files):
    shop.write(files)
    for request in shop.tick("files"):
        shop.execute(request)
    evaluations = shop.materialize(*COMBINED).get_asset_check_evaluations()
    assert len(evaluations) >= 6
    return {
        (each.asset_key.path[-1], each.check_name): each.metadata["found"].value
        for each in evaluations
        if not each.passed
    }


@given(st.text(st.sampled_from('a%2E5C.|,[]"* é/\n')))
def test_a_partition_gives_its_key_back_and_has_nothing_that_dagster_parses(key):
    partition = partition_of(key)
    assert key_of(partition) == key
    assert not any(each in partition for each in ("|", ",", "[", "]", "...", "\n"))


def test_plain_keys_stay_readable():
    assert partition_of("2025/año 100%.zip/a b.xml") == "2025/año 100%.zip/a b.xml"


def test_odd_names_are_files_like_any_other(shop):
    names = ["a*.xml", "ab.xml", "[1,2]|3...xml", "%41.xml", "A.xml", "d/e.xml"]
    with zipfile.ZipFile(shop.inbox / "z.zip", "w") as archive:
        archive.writestr("../../up.xml", orders("up"))
    shop.load().catch_up({name: orders(place) for place, name in enumerate(names)})
    assert list(shop.shown(TREES).values()) == ["MATERIALIZED"] * 7
    trees = shop.trees()
    assert len(trees) == 7
    assert all(f"item {place}" in trees[name] for place, name in enumerate(names))


def test_a_backfill_flattens_unchanged_files_again(shop):
    shop.load().write(numbered(2))
    shop.execute(*shop.tick("files"))
    result = shop.materialize(FLATTENED, *COMBINED, TREES, partition_key="001.xml")
    assert {e.asset_key for e in result.get_asset_materialization_events()} == {
        FLATTENED,
        *COMBINED,
        TREES,
    }
    assert [each.generation for each in Store(shop.out).ledger().good()] == [1, 2]
    assert shop.metadata(TREES, "001.xml")["bytes"] == len(shop.trees()["001.xml"])


def test_a_run_does_not_read_all_partitions_for_each_of_its_files(shop, monkeypatch):
    shop.load().write(numbered(20))
    [request] = shop.tick("files")
    spy = Mock(wraps=shop.instance.get_dynamic_partitions)
    monkeypatch.setattr(shop.instance, "get_dynamic_partitions", spy)
    assert shop.execute(request).success
    assert 0 < spy.call_count < 20


def test_a_run_looks_only_at_its_own_files_unless_one_is_linked(shop, monkeypatch):
    shop.load(files_per_run=2).write(numbered(4))
    first, _ = shop.tick("files")
    monkeypatch.setattr(local_files, "local_info", spy := Mock(wraps=local_files.local_info))
    assert shop.execute(first).success
    assert {Path(call.args[0]).name for call in spy.call_args_list} == {"000.xml", "001.xml"}

    (shop.inbox / "link.xml").symlink_to("003.xml")
    shop.instance.add_dynamic_partitions("shop_files", ["link.xml"])
    assert not shop.materialize(FLATTENED, partition_key="link.xml").success
    assert shop.metadata(FLATTENED, "link.xml")["cause"] == "there is no such source file"


def test_a_touched_file_is_not_flattened_again_by_the_sensor(shop):
    shop.load().catch_up(numbered(1))
    assert shop.catch_up(numbered(1)) == [("flatten", ["000.xml"])]
    assert [each.generation for each in Store(shop.out).ledger().good()] == [1]


@pytest.mark.parametrize(("owner", "method"), [(opening, "open_bytes"), (SegmentWriter, "finish")])
def test_a_passing_fault_of_storage_is_retried_in_the_run(shop, monkeypatch, owner, method):
    def fail_once(*_):
        monkeypatch.undo()
        raise OSError("stale file handle")

    monkeypatch.setattr(owner, method, fail_once)
    shop.load().write(numbered(1))
    with patch.object(dg.RetryPolicy, "calculate_delay", return_value=0):
        result = shop.execute(*shop.tick("files"))
    assert result.success
    assert sum(event.is_step_up_for_retry for event in result.all_events) == 1


def test_partitions_and_tables_describe_themselves_without_showing_data(shop):
    shop.load().catch_up({"a.xml": orders("private", 2), "b.xml": orders(2, version=2)})
    file, table = shop.metadata(FLATTENED, "a.xml"), shop.metadata(ORDERS)
    assert file["rows by table"] == {"batches": 1, "orders": 2, "lines": 2}
    assert file["bytes"] == len(orders("private", 2))
    assert file["seconds"] >= 0
    assert file["content hash"] != shop.metadata(FLATTENED, "b.xml")["content hash"]
    assert (table["dagster/row_count"], table["duplicates dropped"]) == (2, 1)
    assert [(c.name, c.type, c.description) for c in table["dagster/column_schema"].columns] == [
        ("id", "string", "`/orders/order/@id`"),
        ("version", "int", "`/orders/order/@version`"),
    ]
    events = [shop.instance.all_logs(run.run_id) for run in shop.instance.get_runs()]
    assert "private" not in repr(events)

    shop.load(preview_rows=1).materialize(ORDERS)
    [row] = shop.metadata(ORDERS)["preview"].records
    assert row.data == {"id": "private", "version": "1"}


def test_a_documents_names_are_not_read_as_markdown(shop):
    names = ["![a](http://127.0.0.1/a.png)", "`\n\n# b `` *c*"]
    shop.edit(nodes={"Orders": {"table": "orders"}}, batching={"source": "inbox/**"})
    shop.load().combine({"a.json": json.dumps(dict.fromkeys(names, 1))})
    columns = shop.metadata(ORDERS)["dagster/column_schema"].columns
    assert len(columns) == 2
    for column in columns:
        [code] = MarkdownIt().parse(column.description)[1].children
        assert code.type == "code_inline"


def test_checks_pass_on_sound_files_and_find_each_kind_of_flaw(shop):
    shop.load(check_rebuild=True)
    assert failed_checks(shop, {"a.xml": orders(1, 2), "b.xml": orders(1, version=2)}) == {}
    flawed = {"c.xml": BROKEN, "d.xml": orders(3, version="x"), "e.xml": "<orders><new/></orders>"}
    assert failed_checks(shop, flawed) == {
        ("batches", "no_failed_files"): 1,
        ("batches", "no_rejects"): 1,
        ("batches", "no_new_unmapped_paths"): 1,
        ("batches", "no_drift"): 2,
    }


def test_checks_find_repeated_keys_and_orphans(shop):
    shop.edit(batching=SPEC["batching"] | {"dedup": None})
    assert failed_checks(shop.load(), {"a.xml": orders("", "", 1, 1)}) == {
        ("orders", "keys_unique"): 2
    }
    snapshot = open_store(shop.out)
    tables = snapshot.tables()
    damaged = SimpleNamespace(table=(tables | {"orders": tables["orders"].head(3)}).get)
    assert no_orphans(Schema(snapshot.spec).tables["lines"], damaged)[0] == 1


def test_the_rebuild_check_finds_what_a_spec_drops(shop):
    shop.edit(meta=SPEC["meta"] | {"unmapped": "drop"})
    found = failed_checks(shop.load(check_rebuild=True), {"a.xml": "<orders><lost/></orders>"})
    assert found["batches", "faithful_rebuild"] == 1


def test_recursive_shared_and_history_tables_with_any_names_load_and_run(shop):
    line = {"node": "Line", "path": "line", "cardinality": "many"}
    nodes = SPEC["nodes"] | {"Line": {"table": "línea 1", "children": {"parts": line}}}
    dedup = SPEC["batching"]["dedup"] | {"history": True}
    shop.edit(nodes=nodes, batching=SPEC["batching"] | {"dedup": dedup})
    shop.load().write('<orders><order id="1"><line><line a="1"/></line></order></orders>')
    shop.execute(*shop.tick("files"))
    result = shop.execute(*shop.tick("follow"))
    counts = [
        e.materialization.metadata["dagster/row_count"].value
        for e in result.get_asset_materialization_events()
        if "combined" in e.asset_key.path
    ]
    assert counts == [1, 1, 2, 1, 2]
    [failed] = [each for each in result.get_asset_check_evaluations() if not each.passed]
    assert failed.check_name == "no_unmatched_paths"  # No order has a version.
