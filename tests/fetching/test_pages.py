"""Following pages: what is asked for, what is kept, and in which order."""

import gzip
import json
import random
import shutil

import pytest

from tests.fetching.feeds import archived, page, shifting
from tests.fetching.web import Answer, redirect
from tests.workbench import files_in
from treespec_core import SpecError, TreeSpec, fetch
from treespec_core.fetching import chains


def test_a_feed_is_kept_from_oldest_to_newest_and_costs_only_what_is_new(site, web):
    web.files = archived(3)
    report = site.fetch(follow="next")
    assert (site.ids(), report.files, report.requests) == ([1, 2, 3], site.names(), 3)
    assert report.bytes == sum(map(len, web.files.values()))
    before = {name: (site.into / name).read_bytes() for name in site.names()}

    assert (site.fetch(follow="next").files, web.statuses) == ([], [304])
    web.files = archived(6)
    site.fetch(follow="next")
    assert web.asked() == ["/head.atom", "/5.atom", "/4.atom", "/3.atom"]
    assert site.ids() == [1, 2, 3, 4, 5, 6]
    assert before.items() <= files_in(site.into).items()


def test_with_no_validators_a_feed_still_costs_one_request(site, web):
    web.files = {path: Answer(body, headers={"ETag": None}) for path, body in archived(3).items()}
    site.fetch(follow="next")
    assert (site.fetch(follow="next").files, web.asked()) == ([], ["/head.atom"])


@pytest.mark.parametrize(("modified", "is_used"), [("1994", True), ("2994", False)])
def test_a_time_is_a_condition_only_once_it_has_passed(site, web, modified, is_used):
    headers = {"ETag": None, "Last-Modified": f"Sun, 06 Nov {modified} 08:49:37 GMT"}
    web.files["/head.atom"] = Answer(page(1), headers=headers)
    site.fetch()
    site.fetch()
    assert ("If-Modified-Since" in web.requests[0].headers) == is_used


@pytest.mark.parametrize("follow", [None, "next"])
def test_content_that_changes_back_is_a_new_file(site, web, follow):
    for number in (1, 2, 2, 1):
        web.files["/head.atom"] = page(number)
        site.fetch(follow=follow)
    assert site.ids() == [1, 2, 1]


@pytest.mark.parametrize("feed", [archived, shifting])
@pytest.mark.parametrize("seed", range(2))
def test_no_entry_is_lost_however_fetches_are_cut_off(site, web, feed, seed):
    chance, count, state = random.Random(seed), 3, site.into / ".treespec-fetch"
    for _ in range(14):
        web.files = feed(count := count + chance.choice([0, 0, 1, 2, 2, 2, 6]))
        broken = chance.choice(list(web.files)[:5])
        saved = files_in(state)
        if is_cut := chance.random() < 0.6:
            web.files[broken] = Answer(status=403)
        report = site.fetch(follow="next")
        if not is_cut:
            assert (report.ok, set(site.ids())) == (True, set(range(1, count + 1)))
        if chance.random() < 0.2:  # As if it had been killed before it could save its state.
            for path in state.glob("*.json"):
                path.write_bytes(saved[path.name]) if path.name in saved else path.unlink()


def test_a_gap_is_closed_after_what_is_new_and_sorts_before_it(site, web):
    web.files = archived(5)
    report = site.fetch(follow="next", config={"max_pages": 2})
    assert [each.url for each in report.failed] == [f"{web.url}/3.atom"]
    assert "max_pages" in report.failed[0].cause
    web.files = archived(6)
    assert site.fetch(follow="next").ok
    assert web.asked() == ["/head.atom", "/5.atom", "/3.atom", "/2.atom", "/1.atom"]
    assert site.ids() == [1, 2, 3, 4, 5, 6]


def test_a_dead_link_is_given_up_after_a_week(site, web, monkeypatch):
    web.files = archived(2) | {"/1.atom": Answer(status=404)}
    assert [site.fetch(follow="next").ok for _ in range(2)] == [False, False]
    monkeypatch.setattr(chains, "days_since", lambda time: 8)
    assert [site.fetch(follow="next").ok for _ in range(2)] == [False, True]


def test_removed_files_come_back_and_a_lost_state_repeats_none(site, web):
    web.files = archived(4)
    names = site.fetch(follow="next").files
    (site.into / names[1]).unlink()
    assert site.fetch(follow="next").files == [names[1]]
    assert web.asked() == ["/head.atom", "/2.atom"]
    [state] = site.into.glob(".treespec-fetch/*.json")
    state.write_text("{")
    assert site.fetch(follow="next").files == []
    shutil.rmtree(state.parent)
    assert (site.fetch(follow="next").files, site.names()) == ([], names)


def test_a_loop_of_links_ends(site, web):
    web.files = {"/head.atom": page(1, next="b.atom"), "/b.atom": page(2, next="head.atom#top")}
    assert (site.fetch(follow="next").ok, site.ids()) == (True, [2, 1])
    web.files = {f"/p?n={n}": page(3, next=f"?n={n + 1}") for n in range(9)}
    assert site.fetch("/p?n=0", follow="next").requests == 2


def as_json(**members):
    return json.dumps(members)


RSS = '<rss xmlns:a="http://www.w3.org/2005/Atom"><channel>{}<item>{}</item></channel></rss>'
FHIR = '<Bundle xmlns="u"><link><relation value="{}"/><url value="{}"/></link></Bundle>'
WAYS = {
    "rss": ({}, RSS.format('<a:link rel="next" href="b"/>', 1), RSS.format("", 2), ".xml"),
    "base": ({}, '<feed xml:base="/x/y"><link rel="next" href="../b"/></feed>', page(), ".xml"),
    "stray character": ({}, page("\x0b", next="b"), page(), ".xml"),
    "header": (
        {},
        Answer("[1]", headers={"Link": '</z>; rel="last", </b>; rel="next"'}),
        "[]",
        ".json",
    ),
    "member": ({}, as_json(next="/b"), as_json(next=None), ".json"),
    "fhir": (
        {"follow": "link[relation='next']/url"},
        as_json(link=[{"relation": "self", "url": "a"}, {"relation": "next", "url": "b"}]),
        as_json(link=[{"relation": "previous", "url": "a"}]),
        ".json",
    ),
    "last page with no links": (
        {"follow": "links/next"},
        as_json(links={"next": "b"}, releases=[1]),
        as_json(releases=[2, 3]),
        ".json",
    ),
    "fhir xml": (
        {"follow": "link[relation/@value='next']/url/@value"},
        FHIR.format("next", "b"),
        FHIR.format("self", "b"),
        ".xml",
    ),
    "xml with no links": (
        {"follow": "more"},
        "<r><more>b</more></r>",
        "<r><o>1</o><o>2</o></r>",
        ".xml",
    ),
    "compressed": (
        {"follow": "links/next"},
        gzip.compress(as_json(links={"next": "b"}).encode()),
        gzip.compress(as_json(links={}).encode()),
        ".json.gz",
    ),
}


@pytest.mark.parametrize(("entry", "first", "second", "suffix"), WAYS.values(), ids=WAYS)
def test_the_next_page_is_found(site, web, entry, first, second, suffix):
    web.files = {"/a": first, "/b": second}
    report = site.fetch("/a", **{"follow": "next"} | entry)
    assert (report.failed, web.asked()) == ([], ["/a", "/b"])
    assert [name.endswith(suffix) for name in report.files] == [True, True]


def test_a_path_takes_the_prefixes_of_the_spec(site, web):
    web.files = archived(2)
    data = site.data(follow="a:link[@rel='next']/@href")
    with pytest.raises(SpecError, match="follow: unknown prefix 'a'"):
        fetch(TreeSpec.from_dict(data, site.folder))
    data["meta"]["namespaces"] = {"a": "http://www.w3.org/2005/Atom"}
    assert (fetch(TreeSpec.from_dict(data, site.folder)).ok, site.ids()) == (True, [1, 2])


def test_a_token_goes_into_the_first_url_and_pages_sort_as_linked(site, web):
    web.files = {"/a?n=5": as_json(token="x+y="), "/a?n=5&at=x%2By%3D": as_json(token=None)}
    assert site.fetch("/a?n=5", follow="token", cursor="at").ok
    assert site.texts() == list(web.files.values())


def test_entries_that_differ_only_in_a_header_have_a_state_each(site, web):
    web.files = {
        "/head.atom": page(9, next="b"),
        "/b": lambda to: page(to.headers["Authorization"]),
    }
    for tenant in "12":
        site.fetch(follow="next", headers={"Authorization": tenant})
    assert sorted(site.ids()) == [1, 2, 9]


def test_links_start_where_the_redirect_ended(site, web):
    web.files = {"/a": redirect("/\xe9/a"), "/%E9/a": page(2, next="b"), "/%E9/b": page(1)}
    assert (site.fetch("/a", follow="next").ok, site.ids()) == (True, [1, 2])


def test_recheck_finds_what_is_added_to_the_last_page(site, web):
    web.files = {"/a": as_json(next="b"), "/b": as_json(next=None, rows=[1])}
    site.fetch("/a", follow="next", recheck=True)
    web.files["/b"] = as_json(next=None, rows=[1, 2])
    site.fetch("/a", follow="next", recheck=True)
    assert (web.statuses, site.texts()[2:]) == ([304, 200], [web.files["/b"]])


def test_an_error_in_place_of_a_page_does_not_end_the_walk(site, web):
    web.files = {"/a": as_json(next="b"), "/b": as_json(error="slow down")}
    assert "may be an error" in site.fetch("/a", follow="next").failed[0].cause
    web.files["/b"] = as_json(next=None)
    assert site.fetch("/a", follow="next").ok
    assert site.texts() == list(web.files.values())


def test_an_interruption_leaves_whole_files_and_the_next_fetch_goes_on(site, web):
    def interrupt(stage, done, total):
        if (done, total) == (2, 3):
            raise KeyboardInterrupt

    web.files = archived(4)
    with pytest.raises(KeyboardInterrupt):
        fetch(site.spec(follow="next"), progress=interrupt)
    assert site.ids() == [3, 4]
    site.fetch(follow="next")
    assert (web.asked(), site.ids()) == (["/head.atom", "/2.atom", "/1.atom"], [1, 2, 3, 4])


@pytest.mark.parametrize("follow", ["next", "link/next", "links/next"])
def test_a_first_page_that_leads_nowhere_is_warned_of(site, web, caplog, follow):
    web.files = {"/a": json.dumps({"links": {"next": {"href": "b"}}}), "/b": '{"links": {}}'}
    assert site.fetch("/a", follow=follow).ok
    assert f"names no next page by `follow: {follow}`" in caplog.text
    caplog.clear()
    assert site.fetch("/a", follow=follow).ok
    assert (site.fetch("/a", follow="links/next/href").requests, caplog.text) == (2, "")
