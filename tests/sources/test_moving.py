"""A key that turns up in another folder."""

import shutil

import pytest

from tests.sources.test_finding import SPEC, document, zipped
from treespec_core import TreespecError, run


@pytest.fixture
def months(bench):
    bench.write({"jan/data.xml": document("jan"), "feb/data.xml": document("feb")})
    run(SPEC, bench.out, source=bench.inbox / "jan")
    return bench


def assert_refused(bench, **options):
    with pytest.raises(TreespecError, match=r"jan/data\.xml and .*feb/data\.xml would both have"):
        run(SPEC, bench.out, source=bench.inbox / "feb", **options)
    assert bench.column("o", "t") == ["jan"]


@pytest.mark.parametrize("prune", [False, True])
def test_another_folders_file_cannot_take_a_key(months, prune):
    assert_refused(months, prune=prune)


def test_nor_can_it_take_the_key_of_a_vanished_file_until_that_is_pruned(months):
    (months.inbox / "jan/data.xml").unlink()
    assert_refused(months)
    run(SPEC, months.out, source=months.inbox / "jan")
    (months.inbox / "jan").rmdir()
    assert_refused(months)
    (months.inbox / "jan").mkdir()
    run(SPEC, months.out, source=months.inbox / "jan", prune=True)
    run(SPEC, months.out, source=months.inbox / "feb")
    assert months.column("o", "t") == ["feb"]


def test_the_members_of_two_zips_with_one_name_are_refused(bench):
    bench.write({f"{month}/z.zip": zipped({"m.xml": document(month)}) for month in ("jan", "feb")})
    run(SPEC, bench.out, source=bench.inbox / "jan")
    with pytest.raises(TreespecError, match=r"the key 'z\.zip/m\.xml'"):
        run(SPEC, bench.out, source=bench.inbox / "feb")


@pytest.mark.parametrize("old_folder", ["moved", "left empty", "linked", "mirrored"])
def test_a_file_may_change_while_its_folder_moves(bench, old_folder):
    bench.run(SPEC, {"a.xml": document("a"), "b.xml": document("b")})
    bench.write({"b.xml": document("B")})
    new = shutil.move(bench.inbox, bench.folder / "new")
    if old_folder == "left empty":
        bench.inbox.mkdir()
    elif old_folder == "linked":
        bench.inbox.symlink_to(new)
    elif old_folder == "mirrored":
        shutil.copytree(new, bench.inbox)
    report = run(SPEC, bench.out, source=new)
    assert (report.flattened, bench.column("o", "t")) == (1, ["a", "B"])
