"""Folders that cannot be listed, links, and names that are not text."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.sources.test_finding import SPEC, document, zipped
from tests.workbench import treespec
from treespec_core import PreparedJob, Survey, TreespecError, run, verify
from treespec_core.operations.flatten_files import flatten_files
from treespec_core.sources.finding import find_sources
from treespec_core.sources.storage import local_file

FILES = {name: document(name) for name in ("2025/a.xml", "2025/b.xml", "c.xml")}


def keys(*patterns):
    return [file.key for file in find_sources(map(str, patterns), patterns[0]).files]


def run_without_privileges(bench, *options):
    prefix = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root can list any folder, and setpriv is not there to stop it")
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    arguments = ["run", bench.spec_file(SPEC), "--out", bench.out, *options]
    command = [*prefix, sys.executable, "-m", "treespec_core", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("mode", "status", "words"),
    [(0o000, 2, "inbox/2025: Permission denied"), (0o400, 1, "2025/a.xml: cannot read the file")],
)
def test_nothing_is_pruned_below_a_folder_that_cannot_be_read(bench, mode, status, words):
    bench.run(SPEC, FILES)
    for name in (".hidden", "lost+found"):
        (bench.inbox / name).mkdir(mode=0)
    (bench.inbox / "2025").chmod(mode)
    result = run_without_privileges(bench, "--prune")
    (bench.inbox / "2025").chmod(0o700)
    assert (result.returncode, words in result.stderr) == (status, True), result.stderr
    assert bench.column("o", "t") == list(FILES)


def test_nothing_is_pruned_when_a_whole_folder_is_missing_but_a_named_file_is(bench):
    bench.run(SPEC, FILES)
    shutil.move(bench.inbox, bench.folder / "away")
    with pytest.raises(TreespecError, match="inbox is not there"):
        run(SPEC, bench.out, source=bench.inbox, prune=True)
    bench.write(FILES)
    (bench.inbox / "c.xml").unlink()
    source = [bench.inbox / "c.xml", bench.inbox / "*/*.xml"]
    assert run(SPEC, bench.out, source=source, prune=True).pruned == ["c.xml"]


def test_nothing_is_pruned_below_a_link_that_leads_nowhere(bench):
    bench.write(FILES)
    mounted = shutil.move(bench.inbox / "2025", bench.folder / "mounted")
    (bench.inbox / "2025").symlink_to(mounted)
    bench.run(SPEC)
    shutil.rmtree(mounted)
    report = bench.run(SPEC, prune=True)
    assert ([each.file for each in report.failed], report.pruned) == (["2025"], [])
    assert bench.column("o", "t") == list(FILES)


@pytest.mark.parametrize("pattern", ["", "**", "**/*.xml"])
@pytest.mark.parametrize(
    "links",
    [
        {"latest": "2025", "0first": "2025"},
        {"latest": ".", "again": ".", "2025/up": ".."},
        {"0.xml": "c.xml", "2025/c.xml": "../c.xml"},
    ],
)
def test_a_file_is_listed_once_under_its_own_name(bench, pattern, links):
    bench.write(FILES)
    for name, target in links.items():
        (bench.inbox / name).symlink_to(target)
    assert keys(bench.inbox / pattern) == list(FILES)


def test_a_link_is_followed_where_the_pattern_has_no_other_way(bench):
    bench.write({**FILES, "blob.txt": document("blob")})
    (bench.inbox / "latest").symlink_to("2025")
    (bench.inbox / "blob.xml").symlink_to("blob.txt")
    assert keys(bench.inbox / "l*/a.xml") == ["latest/a.xml"]
    assert keys(bench.inbox / "2025", bench.inbox / "latest") == ["a.xml", "b.xml"]
    assert "blob.xml" in keys(bench.inbox)


def test_a_later_link_does_not_change_the_keys_of_a_linked_folder(bench):
    bench.write(FILES)
    mounted = shutil.move(bench.inbox / "2025", bench.folder / "mounted")
    (bench.inbox / "year").symlink_to(mounted)
    (bench.inbox / "latest").symlink_to("year")
    bench.run(SPEC)
    (bench.inbox / "current").symlink_to(mounted)
    assert not bench.run(SPEC).combined
    assert bench.column("o", "_file") == ["c.xml", "year/a.xml", "year/b.xml"]


def test_a_link_does_not_lead_into_the_store(bench):
    bench.run(SPEC, FILES, trees=True)
    (bench.inbox / "results").symlink_to(bench.out / "trees")
    assert bench.run(SPEC).files == {"ok": 3, "failed": 0, "vanished": 0}


def test_rows_stored_under_a_second_name_or_from_a_hidden_member_go(bench):
    bench.write({**FILES, "z.zip": zipped({".git/h.xml": document("hidden")})})
    (bench.inbox / "latest").symlink_to("2025")
    bench.run(SPEC)
    archive = vars(local_file(bench.inbox / "z.zip", "z.zip/.git/h.xml"))
    second = local_file(bench.inbox / "latest/a.xml", "latest/a.xml")
    hidden = type(second)(**archive | {"member": ".git/h.xml"})
    receipts = flatten_files(Survey(PreparedJob.of(SPEC, bench.out)), [second, hidden])
    assert [each.event for each in receipts] == ["flattened"] * 2
    assert bench.run(SPEC).pruned == ["latest/a.xml", "z.zip/.git/h.xml"]
    assert bench.column("o", "t") == list(FILES)


def test_a_wider_source_does_not_double_the_rows(bench):
    bench.write(FILES)
    run(SPEC, bench.out, source=bench.inbox / "2025")
    bench.run(SPEC)
    assert bench.column("o", "_file") == list(FILES)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system refuses such a name")
def test_a_name_that_is_not_utf8_fails_alone(bench):
    name = os.fsdecode(b"caf\xe9")
    report = bench.run(SPEC, {f"{name}.xml": document(1), f"{name}/z.zip": zipped({}), **FILES})
    assert [each.file for each in report.failed] == [r"caf\xe9.xml", r"caf\xe9/z.zip"]
    assert "rename it" in report.failed[0].cause
    assert verify(bench.out).same == 3
    with pytest.raises(TreespecError, match=r"caf\\xe9: its name is not UTF-8"):
        run(SPEC, bench.out, source=bench.inbox / name)
    with pytest.raises(TreespecError, match="its name is not UTF-8"):
        run(SPEC, bench.folder / name, source=bench.inbox)


def test_an_ascii_locale_gives_the_same_keys(bench):
    bench.write({"año.xml": document("ñ"), "é.xml": "<r"})
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = treespec("run", bench.spec_file(SPEC), "--out", bench.out, "--json", env=ascii_only)
    assert [each["file"] for each in json.loads(result.stdout)["failed"]] == ["é.xml"]
    assert bench.rows("o", "_file", "t") == [("año.xml", "ñ")]
