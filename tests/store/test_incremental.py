import os
import zipfile

import pytest

from tests.workbench import canonical, files_in, many, records_spec, spec_of
from treespec_core import HookRegistry, TreespecError, open_store, rebuild, run, status

RULE = {"table": "o", "key": "id", "strategy": "last_wins", "cascade": True}
SPEC = records_spec({"id": "@id", "v": "@v"}, batching={"dedup": RULE})


def record(id, v=1, extra=""):
    return f'<r><o id="{id}" v="{v}"{extra}/></r>'


def stamps(folder):
    return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def test_only_new_and_changed_files_are_flattened(bench):
    bench.run(SPEC, {"a.xml": record("a"), "b.xml": record("b"), "c.xml": record("c")})
    before = (bench.inbox / "b.xml").stat()
    bench.write({"a.xml": record("a"), "b.xml": record("b", 2), "d.xml": record("d")})
    os.utime(bench.inbox / "b.xml", ns=(before.st_atime_ns, before.st_mtime_ns))
    report = bench.run(SPEC)
    assert (report.flattened, report.unchanged) == (2, 2)
    assert bench.rows("o") == [("a", "1"), ("b", "2"), ("c", "1"), ("d", "1")]


def test_a_run_with_nothing_to_do_writes_nothing(bench):
    bench.run(SPEC, {"a.xml": record("a"), "bad.xml": "<r>", "gone.xml": record("g")}, trees=True)
    (bench.inbox / "gone.xml").unlink()
    bench.run(SPEC)
    before = stamps(bench.out)
    report = bench.run(SPEC)
    assert stamps(bench.out) == before
    assert (report.combined, len(report.failed), report.vanished) == (False, 1, ["gone.xml"])


def test_changed_rules_recombine_and_changed_nodes_flatten_again(bench):
    bench.run(SPEC, {"a.xml": record("a", 1, ' w="x"'), "b.xml": record("a", 2)})
    first_wins = {"dedup": RULE | {"strategy": "first_wins"}}
    report = bench.run(records_spec({"id": "@id", "v": "@v"}, batching=first_wins))
    assert (report.flattened, bench.rows("o")) == (0, [("a", "1")])
    report = bench.run(records_spec({"id": "@id", "w": "@w"}, batching=first_wins))
    assert (report.flattened, bench.rows("o")) == (2, [("a", "x")])


def test_only_trees_whose_rows_changed_are_rebuilt(bench):
    bench.run(SPEC, {"a.xml": record("a"), "b.xml": record("b")}, trees=True)
    untouched = (bench.out / "trees/b.xml").stat().st_mtime_ns
    assert bench.run(SPEC, {"c.xml": record("a", 2)}).trees_built == 2
    assert canonical((bench.out / "trees/a.xml").read_bytes()) == "<r></r>"
    assert (bench.out / "trees/b.xml").stat().st_mtime_ns == untouched

    (bench.out / "trees/b.xml").unlink()
    assert bench.run(SPEC).trees_built == 1


def test_a_tree_with_no_rows_left_is_removed(bench):
    rule = {"key": "id", "strategy": "last_wins"}
    spec = spec_of({"o": {"table": "o"}}, batching={"dedup": rule})
    bench.run(spec, {"jan/a.xml": '<o id="1"/>'}, trees=True)
    assert bench.run(spec, {"later.xml": '<o id="1"/>'}).trees_removed == 1
    assert [path.name for path in (bench.out / "trees").iterdir()] == ["later.xml"]


def test_a_file_that_breaks_keeps_its_rows_until_it_is_mended(bench):
    bench.run(SPEC, record("a"))
    (failed,) = bench.run(SPEC, "<r><o").failed
    assert (failed.keeps_rows, bench.rows("o")) == (True, [("a", "1")])
    report = bench.run(SPEC, record("a"))
    assert (report.ok, report.flattened) == (True, 0)


def test_a_files_rows_leave_when_it_is_pruned_and_return_with_it(bench):
    bench.run(SPEC, {"a.xml": record("a"), "b.xml": record("b")})
    (bench.inbox / "b.xml").unlink()
    assert (bench.run(SPEC).vanished, bench.column("o", "id")) == (["b.xml"], ["a", "b"])
    assert (bench.run(SPEC, prune=True).pruned, bench.column("o", "id")) == (["b.xml"], ["a"])
    bench.run(SPEC, {"b.xml": "<broken"})
    assert bench.column("o", "id") == ["a"]
    bench.run(SPEC, {"b.xml": record("b")})
    assert bench.column("o", "id") == ["a", "b"]


def test_nothing_is_pruned_for_a_missing_folder_or_a_damaged_zip(bench):
    with zipfile.ZipFile(bench.inbox / "z.zip", "w") as archive:
        archive.writestr("a.xml", record("a"))
    bench.run(SPEC)
    with pytest.raises(TreespecError, match="nothing is pruned"):
        run(SPEC, bench.out, source=bench.folder / "unmounted/*", prune=True)
    assert bench.run(SPEC, {"z.zip": b"half"}, prune=True).pruned == []
    assert bench.column("o", "id") == ["a"]


def test_vanished_and_broken_files_are_carried_over_to_changed_nodes(bench):
    bench.run(
        SPEC, {"a.xml": record("a", extra=' w="x"'), "b.json": '{"o": [{"id": "b", "w": "y"}]}'}
    )
    (bench.inbox / "a.xml").unlink()
    report = bench.run(records_spec({"w": "@w"}), {"b.json": "{"})
    assert bench.column("o", "w") == ["x", "y"]
    assert (report.vanished, [each.file for each in report.failed]) == (["a.xml"], ["b.json"])


def test_stored_rows_that_do_not_fit_a_new_spec_are_reported_and_not_lost(bench):
    bench.run(SPEC, record("a"))
    (bench.inbox / "a.xml").unlink()
    (failed,) = bench.run(spec_of({"other": {"table": "other"}})).failed
    assert "left out" in failed.cause
    bench.run(SPEC)
    assert bench.column("o", "id") == ["a"]


HOOKS = HookRegistry()
GROWING = []
HOOKS.register(
    "o", on_flatten=lambda row: GROWING.pop().write_text(record("new")) and row if GROWING else row
)


def test_a_file_that_changes_while_it_is_read_is_not_done(bench, monkeypatch):
    monkeypatch.setattr("treespec_core.flatten.flattener.FLUSH_BYTES", 1)
    spec = records_spec({"id": "@id"}, hooks=f"{__name__}:HOOKS")
    GROWING.append(bench.inbox / "a.xml")
    (failed,) = bench.run(spec, "<r>" + '<o id="old"/>' * 12_000 + "</r>").failed
    assert bench.rows("o") == []
    assert failed.cause.startswith("the file changed while it was read")
    assert bench.run(spec).ok
    assert bench.rows("o") == [("new",)]


def test_a_store_of_a_newer_format_is_refused_by_name(bench):
    bench.run(SPEC, record("a"))
    (bench.out / "store.json").write_text('{"format": 3}')
    for call in (lambda: bench.run(SPEC), lambda: open_store(bench.out), lambda: status(bench.out)):
        with pytest.raises(TreespecError, match=r"store of format 3, .* reads formats 1 and 2"):
            call()


def test_a_folder_of_the_users_is_not_taken_for_a_stores_own(bench):
    (bench.out / "data/holiday").mkdir(parents=True)
    with pytest.raises(TreespecError, match="would overwrite"):
        bench.run(SPEC, record("a"))


@pytest.mark.parametrize(
    ("later", "column", "values"),
    [
        ('<r><o n="3" late="x"/></r>', "late", [None, None, "x"]),
        ('<r><o n="n/a"/></r>', "n", ["1", "2", "n/a"]),
        ('<r><o n="007"/></r>', "n", ["1", "2", "007"]),
    ],
)
def test_an_unedited_inferred_spec_follows_later_files(bench, later, column, values):
    bench.run(None, '<r><o n="1"/><o n="2"/></r>')
    (bench.inbox / "a.xml").unlink()
    report = bench.run(None, {"b.xml": later})
    assert (bool(report.spec_changes), report.unmapped, report.rejects) == (True, [], [])
    (table,) = (name for name, counts in report.tables.items() if counts.rows == 3)
    assert bench.column(table, column) == values


def test_an_edited_inferred_spec_is_left_as_it_is(bench):
    bench.run(None, '<r><o n="1"/><o n="2"/></r>')
    path = bench.out / "spec.yaml"
    path.write_text(edited := path.read_text().replace("name: out", "name: mine"))
    report = bench.run(None, {"b.xml": '<r><o late="x"/></r>'})
    assert (path.read_text(), report.new_unmapped) == (edited, ["/r/o/@late"])


def test_a_store_made_with_a_spec_does_not_fall_back_on_inference(bench):
    bench.run(records_spec({}, children={"o": many("o")}), record("a"))
    with pytest.raises(TreespecError, match="name that spec"):
        bench.run(None)


def test_a_spec_that_drops_content_does_not_cost_a_vanished_file_its_only_copy(bench):
    bench.run(SPEC, {"a.xml": record("a", 7), "b.xml": record("b", 8)})
    (bench.inbox / "a.xml").unlink()
    bench.run(records_spec({"id": "@id"}, unmapped="drop"))
    assert not status(bench.out).tables_are_behind
    bench.run(SPEC)
    assert bench.rows("o") == [("a", "7"), ("b", "8")]


def test_a_new_field_that_a_vanished_file_had_dropped_is_warned_of(bench, caplog):
    bench.run(records_spec({"id": "@id"}, unmapped="drop"), record("a", 7))
    (bench.inbox / "a.xml").unlink()
    bench.run(SPEC)
    assert bench.rows("o") == [("a", None)]
    assert "such as a.xml, cannot be read again" in caplog.text


def test_rebuilding_replaces_no_source_but_brings_a_deleted_one_back(bench):
    bench.run(SPEC, record("a"))
    with pytest.raises(TreespecError, match="would replace the source file"):
        rebuild(bench.out, bench.inbox)
    (bench.inbox / "a.xml").unlink()
    assert rebuild(bench.out, bench.inbox, original=True).built == 1
    assert list(files_in(bench.inbox)) == ["a.xml"]
