"""Fetching as the first stage of a run."""

import bz2
import gzip
import json
import re
import zipfile

import pytest
import yaml
from typer.testing import CliRunner

from tests.fetching.feeds import NODES, archived, page
from tests.fetching.web import Answer
from tests.workbench import files_in, spec_of
from treespec_core import TreeSpec, TreespecError, open_store, run
from treespec_core.cli import app

TENDERS = """
meta: {name: tenders, root_element: feed, unmapped: drop}
nodes:
  feed:
    table: feeds
    fields: {}
    children:
      entries: {node: entry, path: entry, cardinality: many}
      deletions: {node: deletion, path: deleted-entry, cardinality: many}
  entry: {table: tenders, fields: {id: id, updated: {path: updated, type: datetime}}}
  deletion: {table: deletions, fields: {ref: "@ref", when: {path: "@when", type: datetime}}}
batching:
  dedup:
    table: tenders
    key: id
    strategy: last_wins
    order_by: updated
    deletes: {table: deletions, key: ref, order_by: when}
"""


def ids(out):
    return [int(each) for each in open_store(out).table("entries").collect()["id"]]


def tender_feed(pages):
    """Links the real pages into one feed, whose newest page is its head."""
    names = [*(f"{n}.atom" for n in range(len(pages) - 1)), "head.atom"]
    files = {}
    for name, older, text in zip(names, [None, *names], pages, strict=False):
        links = f'<link href="{name}" rel="self"/>'
        links += f'<link href="{older}" rel="next"/>' if older else ""
        files[f"/{name}"] = re.sub(rb'(<link [^>]*rel="\w+"/>\s*)+', links.encode(), text, count=1)
    return files


def test_the_tender_feed_from_an_empty_folder_and_then_day_by_day(site, web, corpus):
    pages = {path.name: path.read_bytes() for path in corpus.glob("placsp/*.atom")}
    for archive in map(zipfile.ZipFile, corpus.glob("placsp/*.zip")):
        pages |= {name: archive.read(name) for name in archive.namelist()}
    pages = [pages[name] for name in sorted(pages)]
    data = yaml.safe_load(TENDERS) | {"fetch": site.data(follow="next")["fetch"]}
    spec = TreeSpec.from_dict(data, site.folder)

    web.files = tender_feed(pages[:-1])
    web.faults = {
        "/7.atom": [Answer(status=503), Answer("<html><h1>Maintenance</h1></html>")],
        "/3.atom": [Answer(web.files["/3.atom"], breaks_at=10**5)],
    }
    report = run(spec, site.out)
    assert (report.ok, report.flattened, report.fetched.requests) == (True, 10, 13)

    web.files = tender_feed(pages)
    web.asked()
    report = run(spec, site.out)
    assert (web.asked(), report.flattened) == (["/head.atom", "/9.atom"], 1)
    assert report.tables["tenders"].rows == 4326

    report = run(spec, site.out)
    assert (web.statuses, report.flattened, report.combined) == ([304], 0, False)


def test_the_commands_fetch_first_and_exit_with_1_for_a_url_that_fails(site, web):
    def treespec(*words):
        return CliRunner().invoke(app, [*map(str, words)])

    spec = site.spec_file(follow="next")
    nothing = treespec("run", spec, "--out", site.out)
    assert (nothing.exit_code, site.out.exists()) == (1, False)
    assert f"failed: {web.url}/head.atom: the server answers 404" in nothing.stderr

    web.files = archived(3) | {"/1.atom": Answer(status=403)}
    some = treespec("run", spec, "--out", site.out)
    assert (some.exit_code, ids(site.out)) == (1, [2, 3])
    assert some.stdout.startswith("Fetched: 2 new files (0.0 MB), 1 failed, with 3 requests")

    web.files = archived(3)
    web.asked()
    assert treespec("run", spec, "--out", site.out, "--no-fetch").exit_code == 0
    assert web.asked() == []
    report = json.loads(treespec("fetch", spec, "--json").stdout)
    assert (report["ok"], len(report["files"]), ids(site.out)) == (True, 1, [2, 3])


def test_secrets_reach_neither_the_store_nor_its_versions(site, web, monkeypatch):
    web.files, headers = archived(2), {"X-Key": "${KEY}", "X-Other": "secret-in-the-spec"}
    for key in ("secret-of-today", "secret-of-tomorrow"):
        monkeypatch.setenv("KEY", key)
        report = run(site.spec(follow="next", headers=headers), site.out)
    assert (report.fetched.requests, report.combined) == (1, False)
    assert not [name for name, data in files_in(site.folder).items() if b"secret-" in data]
    assert not run(site.spec(follow="next"), site.out).combined


def test_a_source_that_misses_the_fetched_files_is_pointed_out(site, web, caplog):
    web.files = archived(1)
    (site.folder / "own.xml").write_text(page(7))
    run(site.spec(), site.out, source=site.folder / "*.xml")
    assert "was fetched, but the source does not match it" in caplog.text


@pytest.mark.parametrize("spec", [spec_of(NODES), None], ids=["own spec", "inferred"])
def test_a_source_that_is_a_feeds_head_keeps_each_days_rows(site, web, spec):
    source, table = f"{web.url}/head.atom", "entries" if spec else "entry"
    for day in (page(1, 2), page(3, 4), page(3, 4)):
        web.files["/head.atom"] = day
        report = run(spec, site.out, source=source, prune=True)
    assert (report.ok, report.flattened, report.vanished) == (True, 0, [])

    web.files["/head.atom"] = "<html>Try again later</html>"
    report = run(spec, site.out, source=source, prune=True)
    assert [each.file for each in report.failed] == ["head.atom"]
    assert [int(each) for each in open_store(site.out).table(table).collect()["id"]] == [1, 2, 3, 4]


def test_a_feed_is_known_though_it_comes_in_small_chunks(site, web):
    headers = {"Content-Length": None, "Transfer-Encoding": "chunked"}
    for day in (1, 2):
        chunks = ['<?xml version="1.0"?>', page(day), ""]
        body = "".join(f"{len(each):x}\r\n{each}\r\n" for each in chunks)
        web.files["/head.atom"] = Answer(body, headers=headers)
        run(spec_of(NODES), site.out, source=f"{web.url}/head.atom")
    assert open_store(site.out).table("entries").collect()["id"].to_list() == ["1", "2"]


@pytest.mark.parametrize("fault", [Answer(status=503), Answer(status=404), "<html>Busy</html>"])
def test_a_url_is_not_read_while_it_may_be_a_feed(site, web, fault):
    source, web.files["/head.atom"] = f"{web.url}/head.atom", page(1)
    web.faults["/head.atom"] = [fault]
    (failed,) = run(spec_of(NODES), site.out, source=source).failed
    assert "cannot tell if it is a feed" in failed.cause
    for day in (1, 2):
        web.files["/head.atom"] = page(day)
        report = run(spec_of(NODES), site.out, source=source)
    assert (report.ok, report.vanished) == (True, [])
    assert open_store(site.out).table("entries").collect()["id"].to_list() == ["1", "2"]


def test_an_ordinary_file_keeps_its_rows_while_it_may_be_a_feed(site, web):
    spec, web.files["/a.xml"] = spec_of({"r": {"table": "r", "fields": {"n": "."}}}), "<r>1</r>"
    for faults in ([], [Answer(status=503)], []):
        web.faults["/a.xml"], is_ok = faults, not faults
        assert run(spec, site.out, source=f"{web.url}/a.xml", prune=True).ok == is_ok
        assert open_store(site.out).table("r").collect()["n"].to_list() == ["1"]


@pytest.mark.parametrize(
    ("name", "pack", "headers"),
    [
        ("head.atom.gz", gzip.compress, {}),
        ("head.atom.bz2", bz2.compress, {}),
        ("head.atom", gzip.compress, {"Content-Encoding": "gzip"}),
    ],
)
def test_a_compressed_feed_keeps_each_days_rows(site, web, name, pack, headers):
    for day in (1, 2):
        web.files[f"/{name}"] = Answer(pack(page(day).encode()), headers=headers)
        run(spec_of(NODES), site.out, source=f"{web.url}/{name}")
    assert open_store(site.out).table("entries").collect()["id"].to_list() == ["1", "2"]


def test_a_feeds_pages_are_not_kept_in_a_store_that_redacts(site, web):
    web.files["/head.atom"] = page(1, 2)
    spec = spec_of({"feed": {"table": "feeds"}}, redact=["entry/id"])
    with pytest.raises(TreespecError, match="whose pages would be kept"):
        run(spec, site.out, source=f"{web.url}/head.atom")
    assert not site.out.exists()
