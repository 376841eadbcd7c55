"""An edit reaches its own record or is refused."""

import polars as pl
import pytest

from tests.workbench import records_spec
from treespec_core import TreespecError, rebuild

SPEC = records_spec({"k": "@k", "v": "v"})


def records(keys, between=""):
    return "<r>" + between.join(f'<o k="{key}"><v>{key.lower()}</v></o>' for key in keys) + "</r>"


def corrected(bench, *columns):
    return bench.table("o").with_columns(pl.col("v").replace("b", "right")).select(columns)


def test_an_edit_that_was_saved_before_a_run_is_refused(bench):
    bench.run(SPEC, records("AB"))
    bench.rebuilt({"o": corrected(bench, "_id", "v")})
    bench.run(SPEC, records("XY"))
    with pytest.raises(TreespecError, match="saved before the tables last changed"):
        rebuild(bench.out, bench.folder / "new", tables=bench.folder / "edits")
    assert not (bench.folder / "new").exists()


@pytest.mark.parametrize("columns", [("_id", "v"), ("*",)])
@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": records("XABC")},
        {"a.xml": records("ABCX")},
        {"a.xml": records("BC")},
        {"a.xml": records("AB")},
        {"a.xml": records("CBA")},
        {"a.xml": records("XAB")},
        {"new.xml": records("X")},
    ],
)
def test_so_is_one_that_was_read_before_a_run_and_saved_after(bench, columns, files):
    bench.run(SPEC, records("ABC"))
    edited = corrected(bench, *columns)
    bench.run(SPEC, files)
    with pytest.raises(TreespecError, match="older than the store's rows"):
        bench.rebuilt({"o": edited})


def test_lines_show_that_other_records_have_taken_the_places(bench):
    bench.run(SPEC, records("AB", "\n"))
    edited = corrected(bench, "_id", "_line", "v")
    bench.run(SPEC, records("XY", "\n\n"))
    with pytest.raises(TreespecError, match=r"line 2 of a\.xml is no longer there"):
        bench.rebuilt({"o": edited})


def test_an_edit_does_not_bring_back_the_rows_of_a_pruned_file(bench):
    bench.run(SPEC, {"a.xml": records("AB"), "b.xml": records("C")})
    roots = bench.table("r")
    (bench.inbox / "b.xml").unlink()
    bench.run(SPEC, prune=True)
    with pytest.raises(TreespecError, match="no longer has its row"):
        bench.rebuilt({"r": roots})


def test_a_fresh_edit_works_after_any_number_of_runs(bench):
    bench.run(SPEC, {"a.xml": records("AB"), "old.xml": records("C")})
    bench.run(SPEC, records("XAB"))
    edited = corrected(bench, "_id", "v").filter(~pl.col("v").is_in(["x", "c"]))
    documents = bench.rebuilt({"o": edited})
    assert records("AB").replace(">b<", ">right<") in documents["a.xml"]
    assert "<o" not in documents["old.xml"]


def test_the_newest_rows_can_be_removed_on_the_users_word(bench):
    bench.run(SPEC, records("A"))
    bench.run(SPEC, records("AB"))
    assert records("A") in bench.rebuilt({"o": bench.table("o")[:1]}, fresh=True)["a.xml"]
