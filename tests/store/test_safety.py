"""What a store must never publish, lose or get out of order."""

import polars as pl
import pytest

from tests.releases import released_treespec
from tests.workbench import Workbench, canonical, files_in, records_spec, spec_of, treespec
from treespec_core import TreeSpec, TreespecError, open_store
from treespec_core.operations import next_version
from treespec_core.operations.new_segments import commit_segment
from treespec_core.store.medium import LocalFolder

SPEC = records_spec({"id": "@id"})
SECRET = '<r><o id="1"><ssn>078-05-1120</ssn></o></r>'
OPEN = spec_of({"r": {"table": "r"}}, batching={"dedup": {"key": "id", "strategy": "last_wins"}})


def published(bench):
    return {path.name: pl.read_parquet(path) for path in (bench.out / "tables").iterdir()}


def run_release(bench, spec, files):
    bench.write(files)
    assert released_treespec("run", bench.spec_file(spec), "--out", bench.out).returncode == 0


def test_published_tables_hold_only_what_the_spec_maps(bench):
    bench.run(SPEC, SECRET)
    tables = [*published(bench).values(), *bench.tables().values()]
    assert "078-05-1120" not in str([table.rows() for table in tables])
    added = {"_id", "_parent_id", "_file", "_line", "_key", "_parent_key", "_position"}
    assert set(published(bench)["o.parquet"].columns) == {"id", *added}
    assert canonical(bench.rebuilt()["a.xml"]) == canonical(SECRET)


def test_a_released_store_opens_whole_and_its_next_run_publishes_no_layout(bench):
    run_release(bench, SPEC, SECRET)
    (bench.inbox / "a.xml").unlink()
    assert "_layout" in pl.read_parquet(bench.out / "tables/o.parquet")
    assert "_layout" not in bench.table("o")
    assert canonical(bench.rebuilt()["a.xml"]) == canonical(SECRET)
    assert bench.run(SPEC).ok
    assert "078-05-1120" not in str([table.rows() for table in published(bench).values()])
    assert canonical(bench.rebuilt()["a.xml"]) == canonical(SECRET)


@pytest.mark.parametrize("name", ["observations.json", "log", "tables"])
def test_a_new_store_overwrites_no_file_of_the_users(bench, name):
    bench.out.mkdir()
    (bench.out / name).write_text("[]")
    with pytest.raises(TreespecError, match=f"would overwrite .*{name}"):
        bench.run(None, SECRET)
    assert files_in(bench.out) == {name: b"[]"}


def before_the_next_commit(monkeypatch, action):
    def commit(*arguments):
        monkeypatch.undo()
        action()
        commit_segment(*arguments)

    monkeypatch.setattr("treespec_core.operations.flatten_files.commit_segment", commit)


def test_of_two_runs_the_one_that_read_the_newer_content_wins(tmp_path, monkeypatch):
    # Segments have random names, which must decide nothing.
    for attempt in range(6):
        bench = Workbench(tmp_path / str(attempt))

        def overtake(bench=bench):
            bench.run(SPEC, '<r><o id="newer"/></r>')
            (bench.inbox / "a.xml").unlink()

        before_the_next_commit(monkeypatch, overtake)
        bench.run(SPEC, '<r><o id="old"/></r>')
        assert bench.column("o", "id") == ["newer"]


def test_a_file_that_changes_back_while_another_run_reads_it_is_read_again(bench, monkeypatch):
    first = '<r><o id="1"/></r>'
    bench.run(SPEC, first)

    def overtake():
        bench.write(first)
        bench.run(SPEC)

    before_the_next_commit(monkeypatch, overtake)
    bench.run(SPEC, '<r><o id="2"/></r>')
    bench.run(SPEC)
    assert bench.column("o", "id") == ["1"]


def test_a_code_list_edited_during_a_run_is_taken_by_the_next(bench, monkeypatch):
    lists = {"codes": {"source": "codes.csv", "key": "code", "columns": "o.id"}}
    spec = TreeSpec.from_dict(SPEC.to_dict() | {"code_lists": lists}, bench.folder)
    (codes := bench.folder / "codes.csv").write_text("code,name\n1,old\n")
    add = next_version.add_code_list

    def add_then_edit(*arguments):
        add(*arguments)
        codes.write_text("code,name\n1,newer\n")
        monkeypatch.undo()

    monkeypatch.setattr(next_version, "add_code_list", add_then_edit)
    bench.run(spec, SECRET)
    bench.run(spec)
    assert bench.column("codes", "name") == ["newer"]


@pytest.mark.parametrize("is_released", [False, True])
def test_an_open_nodes_published_name_keeps_its_path(bench, is_released):
    files = {"1.xml": '<r id="A"><v>1</v></r>', "2.xml": '<r id="A"><v>2</v></r>'}
    run_release(bench, OPEN, files) if is_released else bench.run(OPEN, files)
    bench.run(OPEN, {"3.xml": '<r id="B"><id>x</id><v>3</v></r>'})
    assert bench.rows("r", "id", "v") == [("A", "2"), ("B", "3")]
    (newcomer,) = (c for c in open_store(bench.out).catalog["r"].columns if c.path == "/r/id")
    assert bench.column("r", newcomer.name) == [None, "x"]


def test_a_name_is_not_given_away_after_its_column_is_pruned(bench):
    bench.run(OPEN, {"1.xml": '<r id="A" city="Alby"/>', "2.xml": '<r id="B"/>'})
    (bench.inbox / "1.xml").unlink()
    bench.run(OPEN, prune=True)
    bench.run(OPEN, {"3.xml": '<r id="C"><city>Depot</city></r>'})
    assert "city" not in bench.table("r")
    bench.run(OPEN, {"4.xml": '<r id="D" city="Brook"/>'})
    assert bench.column("r", "city") == [None, None, "Brook"]


def test_the_report_says_how_many_rows_a_changed_file_took_away(bench):
    bench.run(SPEC, {"a.xml": '<r><o id="1"/><o id="2"/><o id="3"/></r>', "b.xml": SECRET})
    bench.write({"a.xml": '<r><o id="1"/></r>', "b.xml": '<r><o id="4"/><o id="5"/></r>'})
    printed = treespec("run", bench.spec_file(SPEC), "--out", bench.out).stdout
    assert printed.endswith("took rows away:\n  a.xml: 2 rows\n")
    assert bench.run(SPEC).rows_removed == {}


def test_every_file_is_synced_before_an_entry_of_the_log_names_it(bench, monkeypatch):
    synced, unsynced, create = set(), [], LocalFolder.create

    def checked(medium, name, data):
        files = list(bench.out.glob("data/*/*"))
        unsynced.extend({*files, *(path.parent for path in files)} - synced)
        return create(medium, name, data)

    monkeypatch.setattr("treespec_core.store.medium.sync", synced.add)
    monkeypatch.setattr(LocalFolder, "create", checked)
    monkeypatch.setattr("treespec_core.operations.next_version.WHOLE_BYTES", 0)
    bench.run(records_spec({"n": "n"}), "<r><o><n>1</n></o></r>")
    assert bench.out / "data" / "tables" in synced
    assert not unsynced
