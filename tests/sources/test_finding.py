import bz2
import gzip
import io
import lzma
import shutil
import zipfile

import pytest

from tests.workbench import files_in, records_spec
from treespec_core import SourceColumn, TreespecError, extract_source_columns, run

SPEC = records_spec({"t": "."})


def document(text):
    return f"<r><o>{text}</o></r>".encode()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_compressed_files_and_zip_members_are_sources_in_sorted_order(bench):
    clutter = {"__MACOSX/._m.xml": b"\0", ".DS_Store": b"\0", "sub/": b"", "README.txt": b"hello"}
    members = {"sub/n.xml.gz": gzip.compress(document("n")), "m.xml": document("m"), **clutter}
    report = bench.run(
        SPEC,
        {
            "d.ZIP": zipped(members),
            "c.xml.xz": lzma.compress(document("c")),
            "b.xml.bz2": bz2.compress(document("b")),
            "a.XML.GZ": gzip.compress(document("a")),
        },
    )
    assert (report.failed, report.skipped) == ([], ["d.ZIP/README.txt"])
    assert bench.column("o", "t") == ["a", "b", "c", "m", "n"]
    assert list(bench.rebuilt()) == ["a.XML", "b.xml", "c.xml", "d.ZIP/m.xml", "d.ZIP/sub/n.xml"]


def test_awkward_names_are_distinct_files_and_stay_inside_the_output(bench):
    names = ["a/x.xml", "b/x.xml", "d.1.xml", "north, east.xml", "r[1].xml", "a*.xml", "año.xml"]
    members = ["../x.xml", "/x.xml", "%2E%2E/x.xml", "x.xml"]
    files = {name: document(name) for name in names}
    files["año.xml.gz"] = gzip.compress(document("packed"))
    files["z.zip"] = zipped({name: document(name) for name in members})
    assert bench.run(SPEC, files, trees=True).ok

    trees = files_in(bench.out / "trees")
    assert len(set(trees.values())) == len(names) + len(members) + 1
    assert all(name.encode() in trees[name] for name in names)


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("in [1]", ["a.xml", "sub/b.xml"]),
        ("in [1]/*.xml", ["a.xml"]),
        ("in [1]/**/*.xml", ["a.xml", "sub/b.xml"]),
        ("in*/s?b/*", ["in [1]/sub/b.xml"]),
        ("in [1]/sub/b.xml", ["b.xml"]),
        ("**/in [1]/*.xml", ["in [1]/a.xml"]),
        ("in [[]1]/[a-c].xml", ["in [1]/a.xml"]),
        (["in [1]/sub", "in [1]/*.xml", "in [1]/a.xml"], ["a.xml", "b.xml"]),
    ],
)
def test_a_key_is_the_path_below_the_fixed_folder(bench, monkeypatch, source, keys):
    bench.write(
        {"in [1]/a.xml": document(1), "in [1]/sub/b.xml": document(2), "in [1]/notes.md": "x"}
    )
    monkeypatch.chdir(bench.inbox)
    assert run(SPEC, bench.out, source=source).ok
    assert bench.column("o", "_file") == keys


def test_a_folder_with_brackets_that_has_gone_is_missing_and_not_pruned(bench):
    bench.write({"in [1]/a.xml": document(1)})
    run(SPEC, bench.out, source=bench.inbox / "in [1]/*.xml")
    (bench.inbox / "in [1]").rename(bench.inbox / "away")
    with pytest.raises(TreespecError, match="is not there, so nothing is pruned"):
        run(SPEC, bench.out, source=bench.inbox / "in [1]/*.xml", prune=True)


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_globs_suffix_matches_in_any_letter_case(bench, scheme):
    bench.write({name: document(name) for name in ("a.xml", "b.XML", "c.Xml", "d.xmlx")})
    run(SPEC, bench.out, source=f"{scheme}{bench.inbox}/*.xml")
    assert bench.column("o", "t") == ["a.xml", "b.XML", "c.Xml"]


def test_two_files_with_one_key_are_refused(bench):
    bench.write({"a/x.xml": document(1), "b/x.xml": document(2)})
    with pytest.raises(TreespecError, match=r"a/x\.xml and .*b/x\.xml would both have the key"):
        run(SPEC, bench.out, source=[bench.inbox / "a", bench.inbox / "b"])
    assert not bench.out.exists()


def test_moving_the_folder_changes_nothing(bench):
    bench.run(SPEC, document(1))
    moved = shutil.copytree(bench.inbox, bench.folder / "elsewhere")
    report = run(SPEC, bench.out, source=moved)
    assert (report.flattened, report.combined, report.vanished) == (0, False, [])


def test_a_store_inside_the_source_folder_is_not_read(bench):
    bench.write(document(1))
    for _ in range(2):
        report = run(SPEC, bench.inbox / "out", source=bench.inbox, trees=True)
    assert report.files == {"ok": 1, "failed": 0, "vanished": 0}


def test_a_store_may_hold_the_source_folder_but_not_be_it(bench):
    bench.write(document(1))
    assert run(SPEC, bench.folder, source=bench.inbox).flattened == 1
    with pytest.raises(TreespecError, match="give the store its own folder"):
        run(SPEC, bench.inbox, source=bench.inbox)
    with pytest.raises(TreespecError, match="is a file"):
        run(SPEC, bench.inbox / "a.xml", source=bench.inbox)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_with_one_name_twice_fails_alone(bench):
    with zipfile.ZipFile(bench.inbox / "z.zip", "w") as archive:
        archive.writestr("m.xml", document(1))
        archive.writestr("m.xml", document(2))
    (failed,) = bench.run(SPEC, document(3)).failed
    assert (failed.file, failed.cause) == ("z.zip", "the zip has m.xml twice; unpack it first")
    assert bench.rows("o") == [("3",)]


def test_a_member_with_the_name_of_a_folder_is_rebuilt(bench):
    bench.run(SPEC, {"z.zip": zipped({"a": document(1), "a/b.xml": document(2)})})
    assert set(bench.rebuilt()) == {"z.zip/a.xml", "z.zip/a/b.xml"}


COLUMNS = {
    "stem": {"from": "filename_stem"},
    "name": {"from": "filename"},
    "where": {"from": "path"},
    "size": {"from": "file_stat", "path": "size"},
    "mtime": {"from": "file_stat", "path": "mtime"},
    "batch": {"from": "attribute", "path": "head.batch"},
}


@pytest.mark.parametrize(
    ("inject_into", "tables"), [("all", "ro"), ("root_only", "r"), (["o"], "o")]
)
def test_source_columns(bench, inject_into, tables):
    spec = records_spec({}, batching={"source_columns": COLUMNS, "inject_into": inject_into})
    text = "<r><head><batch>B7</batch></head><o/></r>"
    bench.run(spec, {"d.1.xml": text})
    path = bench.inbox / "d.1.xml"
    expected = ("d.1", "d.1.xml", str(path), len(text), path.stat().st_mtime, "B7")
    for table in "ro":
        assert bench.rows(table) == ([expected] if table in tables else [])

    specs = {name: SourceColumn(**column) for name, column in COLUMNS.items()}
    values = extract_source_columns(path, specs, {"head": {"batch": "B7"}})
    assert values == dict(zip(COLUMNS, expected, strict=True))
