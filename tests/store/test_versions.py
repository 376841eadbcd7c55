import json
import time
import uuid

import polars as pl
import pytest

from tests.store.records import RULE, SPEC, applied, contents, record, with_sections
from tests.workbench import files_in, records_spec, treespec
from treespec_core import ExpiredVersionError, StoreError, check, log, open_store, status
from treespec_core.pipeline import PipelineBuilder
from treespec_core.store.blobs import Blobs
from treespec_core.store.store import Store

DAY = 24 * 3600


def kinds(out, since, table, column):
    rows = open_store(out).changes(since)[table].collect()
    return sorted(rows.select("_change", column).rows(), key=str)


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: now() + days * DAY)


@pytest.mark.usefixtures("either_way")
def test_each_kind_of_change_is_told_apart(bench):
    bench.run(SPEC, {f"{id}.xml": record(id, 1) for id in "abcd"})
    first = contents(bench.out)
    bench.run(SPEC, {"x.xml": record("a", 2), "y.xml": record("b", 1), "c.xml": record("new", 1)})
    assert kinds(bench.out, 1, "o", "id") == [
        ("delete", "c"),
        ("insert", "new"),
        ("move", "b"),
        ("update", "a"),
    ]
    assert (open_store(bench.out).version, contents(bench.out, 1)) == (2, first)
    assert open_store(bench.out).changes(2) == {}


def test_changes_are_net(bench):
    bench.run(SPEC, {"a.xml": record("a", 1), "b.xml": record("b", 1)})
    bench.run(SPEC, {"a.xml": record("a", 2), "b.xml": record("brief", 1)})
    bench.run(SPEC, {"a.xml": record("a", 1), "b.xml": record("b", 3)})
    assert kinds(bench.out, 1, "o", "id") == [("update", "b")]
    assert applied({}, open_store(bench.out).changes(0)) == applied(bench.tables(), {})


def test_the_commands_show_versions_and_write_changes(bench):
    bench.run(SPEC, record("a", 1))
    bench.run(SPEC, {"b.xml": record("a", 2)})
    latest, first = json.loads(treespec("log", bench.out, "--json").stdout)["versions"]
    assert (latest["version"], latest["files"], first["files"]) == (2, ["b.xml"], ["a.xml"])
    assert latest["tables"]["o"] == {"inserted": 0, "updated": 1, "deleted": 0, "moved": 0}
    printed = treespec("changes", bench.out, "--since", 1, "--to", bench.folder / "new").stdout
    assert printed.startswith("From version 1 to 2:")
    rows = pl.read_parquet(bench.folder / "new/o.parquet")
    assert rows.select("id", "v", "_change").rows() == [("a", "2", "update")]


def test_a_version_that_never_was_is_refused(bench):
    bench.run(SPEC, record("a", 1))
    for call in (lambda: open_store(bench.out, 2), lambda: open_store(bench.out).changes(2)):
        with pytest.raises(StoreError, match="no version 2; the latest is 1"):
            call()


def test_a_version_is_kept_for_a_time_and_then_its_files_go(bench, later):
    for v in range(3):
        bench.run(SPEC, record("a", v))
    later(6)
    bench.run(SPEC)
    assert open_store(bench.out, 1).table("o").collect()["v"].to_list() == ["0"]
    before = len(files_in(bench.out))
    later(8)
    bench.run(SPEC)
    with pytest.raises(ExpiredVersionError, match="version 1 is no longer kept"):
        open_store(bench.out, 1)
    assert len(files_in(bench.out)) < before / 2
    assert ([each.version for each in log(bench.out).versions], check(bench.out).ok) == (
        [3, 2, 1],
        True,
    )


def test_a_frame_outlives_its_version(bench):
    spec = with_sections(store={"keep": 0})
    bench.run(spec, record("a", 1))
    frame = open_store(bench.out).table("o")
    bench.run(spec, record("a", 2))
    assert frame.collect()["v"].to_list() == ["1"]


def test_what_a_killed_run_left_goes_but_not_what_a_slow_one_is_writing(bench, later):
    bench.run(SPEC, record("a", 0))
    store = Store(bench.out)
    orphan = bench.out / store.transaction(store.state()).frame("segments", bench.table("o")).name
    there = []
    for days in (0, 2, 4):
        later(days)
        bench.run(SPEC, record("a", days + 1))
        there.append(orphan.exists())
    assert there == [True, True, False]


def test_the_export_can_be_switched_off_and_on(bench):
    bench.run(SPEC, record("a", 1))
    bench.run(with_sections(store={"export": False}), record("a", 2))
    assert not (bench.out / "tables").exists()
    bench.run(SPEC)
    assert pl.read_parquet(bench.out / "tables/o.parquet")["v"].to_list() == ["2"]


SEEN_BY_STEP = []


def total(context):
    for out in SEEN_BY_STEP[:1]:
        snapshot = open_store(out)
        rows = snapshot.table("o").collect().height
        SEEN_BY_STEP.append((rows, snapshot.derived_tables()["total"].collect().item()))
    return context.inputs["o"].select(pl.len())


PIPELINE = PipelineBuilder("p", "1", tables=["o"]).step("total", total, depends_on=["o"]).build()


def test_a_version_is_published_with_the_results_of_its_steps(bench):
    spec = with_sections(pipeline=f"{__name__}:PIPELINE")
    bench.run(spec, record("a", 1))
    held = open_store(bench.out)
    SEEN_BY_STEP.append(bench.out)
    bench.run(spec, {"b.xml": record("b", 1)})
    during, SEEN_BY_STEP[:] = SEEN_BY_STEP[1:], []
    totals = [s.derived_tables()["total"].collect().item() for s in (held, open_store(bench.out))]
    assert (during, totals, status(bench.out).version) == ([(1, 1)], [1, 2], 2)


@pytest.mark.usefixtures("piecewise")
def test_one_more_file_reads_few_parts_even_if_names_interleave(bench, monkeypatch):
    spec = records_spec({"id": "@id", "v": "@v"}, batching={"dedup": RULE})
    names = [f"{uuid.uuid5(uuid.NAMESPACE_OID, str(n))}.xml" for n in range(1000)]
    for day in range(20):
        bench.run(spec, {name: f'<r><o id="{name}"/></r>' for name in names[day::20]})
    read, path = set(), Blobs.path
    monkeypatch.setattr(Blobs, "path", lambda self, blob: read.add(blob) or path(self, blob))
    bench.run(spec, {"8.xml": '<r><o id="8.xml"/></r>'})
    assert len(read) < 30
    assert bench.column("o", "id") == sorted([*names, "8.xml"])
