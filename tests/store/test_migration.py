"""Stores of format 1, as the release wrote them."""

import shutil

import polars as pl
import pytest

from tests.releases import released_treespec
from tests.store.crashes import crash_copies
from tests.store.records import LINES, RULE, applied, contents, record, with_sections
from tests.workbench import Workbench, canonical, files_in, records_spec
from treespec_core import StoreError, check, open_store, run

STEPS = """
import polars as pl
from treespec_core.pipeline import PipelineBuilder
def total(context): return context.inputs["o"].select(pl.len())
pipeline = PipelineBuilder("p", "1", tables=["o"]).step("total", total, depends_on=["o"]).build()
"""
FIELDS = {"id": "@id", "v": {"path": "@v", "type": "int"}}
FIRST = {"a.xml": record("a", 1), "gone.xml": '<r><o id="g" v="bad" more="kept"/></r>'}
SECOND = {"b.xml": record("a", 2), "c.json": '{"o": [{"id": "c", "v": 3}]}', "broken.xml": "<r"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("released"))
    (bench.folder / "released_steps.py").write_text(STEPS)
    spec = records_spec(FIELDS, batching={"dedup": RULE | {"history": True}}, **LINES)
    bench.spec = bench.spec_file(with_sections(spec, pipeline="released_steps:pipeline"))
    for files in (FIRST, SECOND):
        bench.write(files)
        released_treespec("run", bench.spec, "--out", bench.out, "--trees")
        (bench.inbox / "gone.xml").unlink(missing_ok=True)
    bench.old = {path.stem: pl.read_parquet(path) for path in bench.out.glob("tables/*.parquet")}
    return bench


@pytest.fixture
def out(released, tmp_path):
    return shutil.copytree(released.out, tmp_path / "out", symlinks=True)


def assert_whole(out, released):
    snapshot = open_store(out)
    assert snapshot.catalog.keys() == released.old.keys()
    for name, old in released.old.items():
        new = snapshot.table(name).collect()
        shared = old.drop("_layout", "_slot", "_scope", "_spellings", "_tree", strict=False)
        assert new.select(shared.columns).equals(shared)
        assert new["_key"].n_unique() == new.height
    assert snapshot.derived_tables()["total"].collect().item() == 3


def test_it_opens_whole_with_the_keys_of_a_new_store_and_carries_on(released, out, tmp_path):
    assert_whole(out, released)
    assert (check(out).ok, (out / "segments").exists()) == (True, False)
    before = {name: rows.collect() for name, rows in open_store(out).tables().items()}
    report = run(released.spec, out)
    assert (report.vanished, [f.file for f in report.failed]) == (["gone.xml"], ["broken.xml"])

    clean = Workbench(tmp_path / "clean")
    clean.run(released.spec, FIRST | SECOND)
    assert contents(out) == contents(clean.out)
    assert before["n"]["_key"].to_list() == clean.column("n", "_key")
    assert applied(before, open_store(out).changes(1)) == applied(clean.tables(), {})
    assert canonical((out / "trees/gone.xml").read_bytes()) == canonical(FIRST["gone.xml"])


def test_the_migration_survives_a_kill_at_any_point(released, out):
    with crash_copies(out) as copies:
        open_store(out)
    assert len(copies) > 20
    for copy in copies:
        assert_whole(copy, released)
        assert check(copy).ok
    assert run(released.spec, copies[len(copies) // 2]).tables["o"].rows == 3


def test_a_damaged_store_is_not_migrated_and_loses_nothing(out):
    for path in out.glob("segments/*/receipts.json"):
        path.write_text("{")
    before = files_in(out)
    with pytest.raises(StoreError, match=r"damaged: .*receipts\.json"):
        open_store(out)
    assert before.items() <= files_in(out).items()
