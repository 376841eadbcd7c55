import shutil

import pytest

from tests.store.records import SPEC, contents, exported, record
from tests.workbench import files_in, treespec
from treespec_core import DamageError, check, open_store, run, verify

HARMS = {
    "deleted": lambda path: path.unlink(),
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:30]),
    "one bit": lambda path: path.write_bytes(
        (data := path.read_bytes())[:20] + bytes([data[20] ^ 1]) + data[21:]
    ),
}


@pytest.fixture
def stored(bench):
    spec = bench.spec_file(SPEC)
    bench.write({"a.xml": record("a", 1), "b.xml": record("b", 1), "c.xml": record("a", 2)})
    run(spec, bench.out)
    bench.spec, bench.before = spec, contents(bench.out)
    return bench


def segments(out):
    return sorted((out / "data/segments").iterdir())


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.usefixtures("piecewise")
def test_any_one_file_is_found_and_mended(stored, harm):
    names = [name for name in files_in(stored.out) if not name.endswith(("lock", "record.json"))]
    found = []
    for number, name in enumerate(names):
        out = shutil.copytree(stored.out, stored.folder / str(number), symlinks=True)
        HARMS[harm](out / name)
        report = check(out, repair=True)
        assert (name, report.damaged, report.lost) == (name, {}, {})
        assert (name, contents(out), exported(out)) == (name, stored.before, stored.before)
        found += [name] * bool(report.mended)
    assert {name for name in names if name.endswith(".parquet")} <= set(found)


@pytest.mark.parametrize("pattern", ["tables/n.parquet", "data/tables/*", "log/*[0-9].json"])
@pytest.mark.parametrize("harm", ["deleted", "cut off"])
def test_a_run_mends_what_it_can_derive(stored, pattern, harm):
    for path in stored.out.glob(pattern):
        HARMS[harm](path)
    assert run(stored.spec, stored.out).ok
    assert contents(stored.out) == exported(stored.out) == stored.before


@pytest.mark.parametrize("harm", HARMS)
def test_nothing_is_built_on_a_damaged_segment(stored, harm):
    for path in segments(stored.out):
        HARMS[harm](path)
    stored.write({"d.xml": record("d", 1)})
    process = treespec("run", stored.spec, "--out", stored.out)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "data/segments/" in process.stderr
    assert "--repair" in process.stderr
    assert contents(stored.out) == stored.before
    assert check(stored.out, repair=True).ok
    assert run(stored.spec, stored.out).ok
    assert stored.rows("o") == [("b", "1"), ("a", "2"), ("d", "1")]
    assert verify(stored.out).ok


def test_a_table_that_has_changed_on_disk_is_not_read(stored):
    for path in stored.out.glob("data/tables/*.parquet"):
        HARMS["one bit"](path)
    with pytest.raises(DamageError, match="does not match its checksum"):
        open_store(stored.out).table("o").collect()


def test_rows_whose_source_is_gone_are_taken_from_the_tables_and_the_loss_is_named(stored):
    for path in (*segments(stored.out), stored.inbox / "a.xml", stored.inbox / "b.xml"):
        path.unlink()
    report = check(stored.out, repair=True)
    assert (sorted(report.lost), report.damaged, report.ok) == (["a.xml", "b.xml"], {}, False)
    assert stored.rows("o") == [("b", "1"), ("a", "2")]
    assert run(stored.spec, stored.out).ok


def test_what_cannot_be_mended_costs_no_other_file_its_rows(stored):
    (stored.inbox / "b.xml").unlink()
    for path in (*segments(stored.out), *stored.out.glob("data/tables/*.parquet")):
        path.unlink()
    process = treespec("check", stored.out, "--repair")
    assert process.returncode == 1
    assert "lost: b.xml: its source cannot be read, so its rows are gone" in process.stdout
    assert (stored.rows("o"), check(stored.out).ok) == ([("a", "2")], True)


@pytest.mark.parametrize("folder", ["data/notes", "log"])
def test_a_store_that_has_lost_its_receipts_stops_and_deletes_nothing(stored, folder):
    shutil.move(stored.out / folder, backup := stored.folder / "backup")
    before = files_in(stored.out)
    with pytest.raises(DamageError, match="is missing"):
        run(stored.spec, stored.out, prune=True)
    assert files_in(stored.out) == before
    shutil.move(backup, stored.out / folder)
    assert run(stored.spec, stored.out).tables["o"].rows == 2


def test_lost_receipts_are_made_again_from_the_sources(stored):
    shutil.rmtree(stored.out / "data/notes")
    assert check(stored.out, repair=True).ok
    assert run(stored.spec, stored.out).ok
    assert contents(stored.out) == stored.before
