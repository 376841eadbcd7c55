"""What a person launches, with the sensors off."""

import dagster as dg

from tests.dagster.shop import BROKEN, FLATTENED, TABLES, TREE_INDEX, TREES, numbered, orders
from tests.workbench import files_in
from treespec_core import Store

EVERYTHING = [FLATTENED, *TABLES, TREE_INDEX, TREES]


def launch(shop, verb, op, **config):
    request = dg.RunRequest(
        job_name=f"shop_{verb}", run_config={"ops": {f"shop_{op}": {"config": config}}}
    )
    result = shop.execute(request)
    failure = result.failure_data_for_node(f"shop_{op}")
    return failure and failure.user_failure_data.description


def test_a_store_with_no_files_has_a_partition_that_takes_those_that_come(shop):
    shop.load(automate=False).tick("watch")
    assert shop.partitions() == ["(new files)"]
    shop.write(numbered(2) | {"bad.xml": BROKEN, "(new files)": orders(7)})
    assert shop.materialize(*EVERYTHING, partition_key="(new files)").success
    shop.tick("watch")
    green = dict.fromkeys(["%28new%20files%29", *numbered(2)], "MATERIALIZED")
    assert shop.shown(FLATTENED) == green | {"bad.xml": "FAILED"}
    assert shop.shown(TREES) == green | {"bad.xml": None}
    assert (len(shop.trees()), shop.unsynced()) == (3, set())


def test_everything_ends_current_whichever_partitions_there_were_to_choose(shop):
    shop.write(numbered(2))
    shop.load(automate=False).tick("watch")
    assert (shop.partitions(), shop.instance.get_runs()) == (["000.xml", "001.xml"], [])
    assert shop.materialize(*EVERYTHING, partition_key="000.xml").success
    assert shop.column("orders", "id") == ["0"]

    shop.write({"new.xml": orders(0, version=2)})
    assert shop.materialize(*TABLES).success
    assert shop.rows("orders") == [("0", 1)]
    assert shop.materialize(*EVERYTHING, partition_key="001.xml").success
    assert sorted(shop.rows("orders")) == [("0", 2), ("1", 1)]
    assert [key for key, tree in shop.trees().items() if "item 0" in tree] == ["new.xml"]
    assert list(shop.shown(TREES).values()) == ["MATERIALIZED"] * 3
    assert shop.unsynced() == set()


def test_pruning_names_the_files_and_needs_their_number(shop):
    shop.load().catch_up(numbered(2) | {"gone.xml": orders("private", 8)})
    assert launch(shop, "prune", "prune_files") is None
    (shop.inbox / "gone.xml").unlink()
    assert launch(shop, "prune", "prune_files") == (
        "Nothing was removed. This would remove for good 1 vanished file(s), with 5 row(s): "
        "gone.xml. To go ahead, launch again with confirm: 1"
    )
    shop.inbox.rename(away := shop.folder / "away")
    assert "is not there, so nothing is pruned" in launch(shop, "prune", "prune_files", confirm=3)
    away.rename(shop.inbox)
    (shop.inbox / "001.xml").unlink()
    assert "confirm: 2" in launch(shop, "prune", "prune_files", confirm=1)
    assert shop.table("orders").height == 4

    assert launch(shop, "prune", "prune_files", confirm=2) is None
    assert shop.partitions() == list(shop.trees()) == ["000.xml"]
    assert (shop.column("orders", "id"), shop.metadata(TABLES[1])["rows deleted"]) == (["0"], 3)
    assert not any(b"private" in data for data in files_in(shop.out).values())
    assert shop.unsynced() == set()


def test_erasing_counts_the_rows_first_and_logs_no_key(shop):
    shop.edit(destinations={"db": "duckdb:///shop.duckdb"})
    shop.load().catch_up({"a.xml": orders("private", 2), "b.xml": orders("private", version=2)})
    assert "no file has a record" in launch(shop, "erase", "erase_record", key=["mistyped"])
    asked = launch(shop, "erase", "erase_record", key=["private"])
    assert "4 row(s) of a record in orders, from 2 file(s): a.xml, b.xml" in asked
    assert shop.table("orders").height == 2

    assert launch(shop, "erase", "erase_record", key=["private"], confirm=4) is None
    assert (shop.column("orders", "id"), shop.unsynced()) == (["2"], {"db"})
    assert "private" not in "".join(shop.trees().values())
    runs = shop.instance.get_runs()
    assert "private" not in repr([shop.instance.all_logs(run.run_id) for run in runs])
    shop.catch_up()
    assert shop.unsynced() == set()


def test_a_check_names_the_damage_and_mends_it_when_told_to(shop):
    shop.load().combine(numbered(1))
    assert launch(shop, "check", "check_store") is None
    name = min(Store(shop.out).medium.list("data/segments"))
    (shop.out / name).write_bytes(b"damaged")
    assert launch(shop, "check", "check_store").startswith(name)
    assert launch(shop, "check", "check_store", repair=True) is None
    assert launch(shop, "check", "check_store") is None
