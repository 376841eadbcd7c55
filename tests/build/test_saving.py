"""Rebuilt documents replace only what Treespec wrote, and one that fails does so alone."""

import os
import shutil

import pytest

from tests.sources.test_finding import SPEC, document, zipped
from tests.workbench import files_in, treespec
from treespec_core import TreespecError, rebuild, verify
from treespec_core.build.document_writer import DocumentWriter

FILES = {"a.xml": document("a"), "b.xml": document("b"), "c.xml": document("c")}


def test_rebuilding_again_replaces_its_own_documents(bench):
    for text in ("first", "second", "first"):
        bench.run(SPEC, document(text))
        rebuild(bench.out, bench.folder / "to")
        ((name, content),) = files_in(bench.folder / "to").items()
        assert (name, document(text) in content) == ("a.xml", True)
    copy = shutil.copytree(bench.folder / "to", bench.folder / "copy")
    assert rebuild(bench.out, copy).built == 1


@pytest.mark.parametrize("was_rebuilt", [False, True])
def test_a_users_file_is_replaced_only_by_force(bench, was_rebuilt):
    bench.run(SPEC, FILES)
    (to := bench.folder / "to").mkdir()
    if was_rebuilt:
        rebuild(bench.out, to)
    (to / "b.xml").write_text("mine")
    before = files_in(to)
    with pytest.raises(TreespecError, match=r"to/b\.xml, which was edited .* --force"):
        rebuild(bench.out, to)
    assert files_in(to) == before
    rebuild(bench.out, to, force=True)
    assert document("b") in (to / "b.xml").read_bytes()


def test_force_never_reaches_a_source(bench):
    bench.run(SPEC, FILES)
    with pytest.raises(TreespecError, match="the source file"):
        rebuild(bench.out, bench.inbox, force=True)
    linked = shutil.copytree(bench.inbox, bench.folder / "linked", copy_function=os.link)
    assert treespec("rebuild", bench.out, "--to", linked, "--force").returncode == 0
    assert files_in(bench.inbox) == FILES


def test_an_edited_tree_is_neither_replaced_nor_removed(bench):
    bench.run(SPEC, FILES, trees=True)
    trees = bench.out / "trees"
    for name in ("a.xml", "b.xml", "new.xml"):
        (trees / name).write_text("mine")
    os.utime(trees / "c.xml", (0, 0))
    (bench.inbox / "b.xml").unlink()
    report = bench.run(SPEC, {"c.xml": document("C"), "new.xml": document(1)}, prune=True)
    assert [each.file for each in report.failed] == ["a.xml", "new.xml"]
    found = files_in(trees)
    assert document("C") in found.pop("c.xml")
    assert found == dict.fromkeys(["a.xml", "b.xml", "new.xml"], b"mine")


def test_a_tree_may_take_over_the_path_of_another(bench):
    bench.run(SPEC, {"z.zip": zipped({"a": document(1)})}, trees=True)
    assert bench.run(SPEC, {"z.zip": zipped({"a": document(1), "a/b.xml": document(2)})}).ok
    assert list(files_in(bench.out / "trees")) == ["z.zip/a/b.xml", "z.zip/a.xml"]


def test_long_names_are_shortened_and_a_path_that_cannot_be_made_fails_alone(bench):
    names = [f"{'é' * 300}{end}.xml" for end in "12"]
    too_deep = "/".join(["d" * 200] * 30) + ".xml"
    members = {name: document(name[-5]) for name in (*names, too_deep)}
    report = bench.run(SPEC, {"z.zip": zipped(members)}, trees=True)
    assert (report.trees_built, len(report.failed)) == (2, 1)
    to = bench.folder / "to"
    for _ in range(2):
        assert list(rebuild(bench.out, to).failed) == [f"z.zip/{too_deep}"]
    assert [name[-4:] for name in files_in(to)] == [".xml"] * 2


def test_any_error_in_one_document_leaves_the_others(bench, monkeypatch):
    bench.run(SPEC, FILES)
    write = DocumentWriter.document

    def write_or_fail(self, key, shape):
        if key == "b.xml":
            raise RecursionError("too deep")
        return write(self, key, shape)

    monkeypatch.setattr(DocumentWriter, "document", write_or_fail)
    assert list(bench.rebuilt()) == ["a.xml", "c.xml"]
    assert bench.build_failures == {"b.xml": "RecursionError: too deep"}
    report = verify(bench.out)
    assert (report.same, list(report.unchecked)) == (2, ["b.xml"])


def test_verifying_nothing_is_no_success(bench):
    bench.run(SPEC, document(1))
    (bench.inbox / "a.xml").unlink()
    bench.run(SPEC, prune=True)
    assert not verify(bench.out).ok
