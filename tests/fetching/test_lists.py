"""Fetching the files of an index page, and those of a range of dates."""

import gzip
import threading
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.fetching.feeds import page
from tests.fetching.web import Answer
from tests.sources.test_finding import zipped
from treespec_core import SpecError

TODAY = max(date.today(), datetime.now(UTC).date())


def index(*links, beside=""):
    return "<html><pre>" + "".join(f'<a href="{each}">x</a> {beside}\n' for each in links)


def test_matching_links_are_fetched_under_their_own_names(site, web):
    links = ["../", "?C=N;O=D", "mailto:a@b.xml", "a.xml", "./a.xml", "a.xml.md5", "d.xml/"]
    links += ["B%20b.XML", "2025/a.xml", "/elsewhere/c.xml?v=2"]
    web.files = {"/d/": index(*links), "/d/a.xml": page(1), "/d/B%20b.XML": page(2)}
    web.files |= {"/d/2025/a.xml": page(3), "/elsewhere/c.xml?v=2": page(4)}
    report = site.fetch("/d/", links="*.xml")
    assert (report.failed, report.requests) == ([], 5)
    assert site.names() == ["2025_a.xml", "B_b.XML", "a.xml", "c.xml"]
    assert "no link on this page matches *.zip" in site.fetch("/d/", links="*.zip").failed[0].cause


def test_a_changed_file_is_a_new_one_that_sorts_before_the_next_name(site, web):
    web.files = {"/": index("n1.xml", "n2.xml"), "/n1.xml": page(1), "/n2.xml": page(9)}
    site.fetch("/", links="*")
    assert (site.fetch("/", links="*").unchanged, web.statuses) == (2, [200, 304, 304])
    for number in (2, 1):
        web.files["/n1.xml"] = page(number)
        site.fetch("/", links="*")
    for state in site.into.glob(".treespec-fetch/*.json"):
        state.unlink()
    site.fetch("/", links="*")
    assert site.ids() == [1, 2, 1, 9]


def test_a_listing_with_times_costs_one_request_until_a_time_changes(site, web):
    web.files = {"/": index("a.xml", beside="2025-01-10 14:05  19M"), "/a.xml": page(1)}
    site.fetch("/", links="*")
    assert site.fetch("/", links="*").requests == 1
    assert site.fetch("/", links="*", recheck=True).requests == 2
    web.files = {"/": index("a.xml", beside="2025-01-11 09:00  19M"), "/a.xml": page(2)}
    assert (site.fetch("/", links="*").ok, site.ids()) == (True, [1, 2])


@pytest.mark.parametrize(
    ("listing", "requests"),
    [
        ("<tr><td><a href=a.xml>a</a><td>{}<tr><td><a href=b.xml>b</a><td>08:00", 2),
        ("<pre>{} <a href=a.xml>a</a>\n08:00 <a href=b.xml>b</a></pre>", 3),
        ("<tr><td>Open from 08:00. " + "Welcome. " * 30 + "<a href=a.xml>a</a> {}", 2),
        ("<tr><td><a href=b.xml>b</a> 08:00<td><a href=a.xml>a</a>", 2),
    ],
    ids=["table", "time first", "long row", "shared row"],
)
def test_only_a_files_own_time_spares_the_request_for_it(site, web, listing, requests):
    for number in (1, 2):
        web.files = {"/": "<table>" + listing.format(f"0{number}:30"), "/b.xml": page(9)}
        web.files["/a.xml"] = page(number)
        report = site.fetch("/", links="*")
    assert (site.ids()[:2], report.requests) == ([1, 2], requests)


def test_files_of_one_name_are_all_kept_and_a_users_file_is_left_alone(site, web):
    site.into.mkdir()
    (site.into / "a.xml").write_text(page(0))
    web.files = {f"/{n}/a.xml": page(n) for n in (1, 2, 3)}
    web.files["/d/"] = index(*web.files)
    for _ in range(2):
        assert site.fetch("/d/", links="*").ok
    assert (site.ids()[0], sorted(site.ids())) == (0, [0, 1, 2, 3])


def test_one_failure_holds_nothing_back_and_a_limit_is_made_up_for(site, web):
    web.files = {f"/{n}.xml": page(n) for n in range(5)}
    web.files |= {"/": index(*web.files), "/0.xml": Answer(status=500)}
    report = site.fetch("/", links="*", config={"max_pages": 3})
    assert [each.url[-5:] for each in report.failed] == ["0.xml", "3.xml"]
    web.files["/0.xml"] = page(0)
    assert (site.fetch("/", links="*", config={"max_pages": 3}).ok, site.ids()) == (
        True,
        [0, 1, 2, 3, 4],
    )


def test_no_more_requests_run_at_a_time_than_connections_allows(site, web):
    together, running, most = threading.Barrier(3, timeout=30), [], []

    def slowly(request):
        running.append(request)
        together.wait()
        most.append(len(running))
        time.sleep(0.01)
        running.pop()
        return page(1)

    web.files = {f"/{folder}/{folder}{n}.xml": slowly for folder in "ab" for n in range(3)}
    web.files["/"] = index(*web.files)
    origins = [{"url": web.url, "links": f"{folder}*"} for folder in "ab"]
    assert len(site.fetch(config={"connections": 3, "from": origins}).files) == 6
    assert max(most) == 3


@pytest.mark.parametrize(
    ("link", "answer", "name"),
    [
        ("get?id=5", Answer(zipped({"a.xml": "<a/>"})), "get_id=5.zip"),
        ("get.php?id=5", Answer("{}"), "get_php_id=5.json"),
        ("rows", Answer("{}\n{}", headers={"Content-Type": "application/x-ndjson"}), "rows.jsonl"),
        (
            "get",
            Answer("{}", headers={"Content-Disposition": 'attachment; filename="../../x.geojson"'}),
            "get.geojson",
        ),
        ("a.xml", Answer(gzip.compress(b"<a/>"), headers={"Content-Encoding": "gzip"}), "a.xml"),
        (
            "a.xml.gz",
            Answer(gzip.compress(b"<a/>"), headers={"Content-Encoding": "gzip"}),
            "a.xml.gz",
        ),
        ("a.gz", Answer(gzip.compress(b"[]")), "a.json.gz"),
        ("a.csv", Answer("a,b"), "a.csv"),
        ("report.xhtml", Answer("<html><p/></html>"), "report.xhtml"),
        ("..%2F..%2F.up.xml", Answer("<a/>"), "up.xml"),
        ("%00%1B%5B*.xml", Answer("<a/>"), "index.xml"),
        ("é" * 200 + ".xml", Answer("<a/>"), "é" * 75 + ".xml"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_name_is_safe_and_shows_the_format(site, web, link, answer, name):
    web.answer = lambda request: (
        Answer(index(link), headers={"Content-Type": "text/html; charset=utf-8"})
        if request.path == "/"
        else answer
    )
    assert (site.fetch("/", links="*").failed, site.names()) == ([], [name])
    assert [path.name for path in site.folder.iterdir()] == ["data"]


def days_ago(count):
    return TODAY - timedelta(days=count)


def test_each_month_is_fetched_once_and_old_ones_are_left_alone(site, web):
    months = sorted({f"{days_ago(n):%Y%m}" for n in range(200)})
    web.files = {f"/t_{month}.xml": page(month) for month in months}
    entry = {"url": "/t_{date:%Y%m}.xml", "since": days_ago(199)}
    assert (site.fetch(**entry).ok, sorted(web.asked())) == (True, list(web.files))
    assert site.names() == [path[1:] for path in web.files]
    web.files[f"/t_{months[-1]}.xml"] = page(1)
    site.fetch(**entry)
    assert (site.ids()[-1], set(web.asked()) <= set(list(web.files)[-3:])) == (1, True)


@pytest.mark.parametrize("url", ["/{date:%d%m%Y}.xml", "/{date:%Y/%m/%d}.xml", "/x?day={date}"])
def test_names_sort_by_date_whatever_the_url(site, web, url):
    web.files = {url.format(date=days_ago(n)): page(40 - n) for n in range(33)}
    assert site.fetch(url, since=days_ago(32)).ok
    assert site.ids() == list(range(8, 41))


def test_a_date_with_no_file_fails_once_and_the_latest_never(site, web):
    entry = {"url": "/{date}.xml", "since": days_ago(3)}
    assert [len(site.fetch(**entry).failed) for _ in range(2)] == [2, 2]
    web.files = {f"/{days_ago(3)}.xml": page(1)}
    report = site.fetch(**entry)
    assert (report.ok, len(report.missing)) == (True, 3)
    assert len(site.fetch(**entry | {"since": days_ago(4)}).failed) == 1
    web.files[f"/{days_ago(2)}.xml"] = page(2)
    assert (site.fetch(**entry).ok, site.ids()) == (True, [1, 2])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"url": "ftp://host/a.xml"}, "starts with http"),
        ({"url": "/{date:%Y}.xml"}, "add the other"),
        ({"url": "/{date%Y}.xml", "since": "2024-01-01"}, "write a date as"),
        ({"url": "/{date:%Y%m%d%H}.xml", "since": "2024-01-01"}, "%H is a time of day"),
        ({"url": "/{date:%Y%-M}.xml", "since": "2024-01-01"}, "%-M is a time of day"),
        ({"follow": "next", "links": "*"}, "choose one"),
        ({"cursor": "at"}, "token's path"),
        ({"folow": "next"}, "did you mean 'follow'"),
        ({"config": {"into": "s3://key:secret@bucket/x"}}, "no credentials"),
    ],
)
def test_a_wrong_entry_is_refused_with_the_spec(site, entry, words):
    with pytest.raises(SpecError, match=words):
        site.spec(**entry)
