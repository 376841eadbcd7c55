"""Fetching many files side by side: those of an index page, or of a URL with a date in it."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from itertools import groupby
from urllib.parse import unquote, urlsplit

from lxml import etree
from xxhash import xxh3_64_hexdigest

from treespec_core.fetching.access import absolute
from treespec_core.fetching.bodies import checked_name
from treespec_core.fetching.client import Download
from treespec_core.fetching.errand import Errand
from treespec_core.fetching.fetch_state import Fetched
from treespec_core.fetching.file_names import (
    VersionName,
    name_of,
    split_name,
    time_after,
    with_offered_suffixes,
)
from treespec_core.fetching.outcome import FetchError, NotFoundError
from treespec_core.fetching.pages import parsed
from treespec_core.spec.fetch_config import DATE

LARGEST_INDEX_MEGABYTES = 64
DAYS_UNTIL_SETTLED = 31
DAYS_BETWEEN_ASKING_FOR_SETTLED = 7
RECENT_DATES = 2
"""The server may not have the URLs of this many of the latest dates yet."""


@dataclass(frozen=True)
class _Wanted:
    url: str
    name: str
    listed_as: str = ""
    is_settled: bool = False
    """Whether its date is so long ago that it is unlikely to change."""
    is_recent: bool = False


def fetch_index(errand: Errand) -> None:
    url, globs = absolute("", errand.access.url), errand.origin.links
    try:
        with errand.client.get(url, {}, lambda _: None, LARGEST_INDEX_MEGABYTES) as answer:
            wanted = list(_linked(errand, answer[0])) if answer else []
    except FetchError as error:
        errand.fail(url, error)
        return
    if not wanted:
        errand.fail(url, f"no link on this page matches {' or '.join(globs)}")
    _fetch_all(errand, wanted)


def fetch_dated(errand: Errand, since: date) -> None:
    template, today = errand.access.url, max(date.today(), datetime.now(UTC).date())

    def url_on(day: date) -> str:
        return absolute("", DATE.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), template))

    days = (since + timedelta(days=n) for n in range((today - since).days + 1))
    periods = [(url, list(alike)) for url, alike in groupby(days, url_on)]
    wanted = []
    for count, (url, period) in enumerate(periods):
        name = name_of(errand.access.shown(url))
        wanted.append(
            _Wanted(
                url,
                name if _names_sort_by_date(template) else f"{period[0]}_{name}",
                is_settled=(today - period[-1]).days > DAYS_UNTIL_SETTLED,
                is_recent=count >= len(periods) - RECENT_DATES,
            )
        )
    _fetch_all(errand, wanted)


def _names_sort_by_date(template: str) -> bool:
    name = DATE.sub(lambda found: found[1] or "%F", template).partition("?")[0].rpartition("/")[2]
    codes = "".join(re.findall(r"%(.)", "".join(each or "%F" for each in DATE.findall(template))))
    in_name = "".join(re.findall(r"%([A-Za-z])", name))
    return in_name in ("F", "Ymd", "Yj") or (in_name in ("Y", "Ym") and set(codes) <= set(in_name))


def _linked(errand: Errand, index: Download) -> Iterator[_Wanted]:
    is_utf8 = "utf-8" in index.response.headers.get("Content-Type", "").lower()
    parser = etree.HTMLParser(encoding="utf-8" if is_utf8 else None, huge_tree=True)
    if (page := parsed(index.path.read_bytes(), parser)) is None:
        return
    base = absolute(
        index.url, next((str(e.get("href")) for e in page.iterfind("*/base[@href]")), "")
    )
    folder = urlsplit(base).path.rpartition("/")[0] + "/"
    for anchor in page.iterfind(".//a[@href]"):
        try:
            url = absolute(base, str(anchor.get("href")))
        except FetchError:
            continue
        parts = urlsplit(url)
        if parts.path.endswith("/") or url == index.url:
            continue
        names = [parts.path.rpartition("/")[2], parts.path.removeprefix(folder)]
        names += [f"{name}?{parts.query}" for name in names if parts.query]
        globs = errand.origin.links
        if any(fnmatchcase(unquote(n).lower(), glob.lower()) for n in names for glob in globs):
            name = name_of(errand.access.shown(url), folder, with_query=True)
            yield _Wanted(url, name, _beside(anchor))


def _beside(anchor: etree._Element) -> str:
    """Returns a digest of the rest of a link's line or row, if that has a time of day."""
    row = next(anchor.iterancestors("tr"), None)
    if row is not None and len({each.get("href") for each in row.iterfind(".//a[@href]")}) == 1:
        text = " ".join(map(str, row.itertext()))
    else:
        text = (anchor.tail or "").partition("\n")[0]
    words = " ".join(text.split()).encode()
    return xxh3_64_hexdigest(words) if re.search(r"\d:\d\d", text) else ""


def _fetch_all(errand: Errand, wanted: list[_Wanted]) -> None:
    state, limit = errand.state_file.state, errand.config.max_pages
    by_key = {errand.access.masked(each.url): each for each in reversed(wanted)}
    known = {key: each for key in by_key if (each := state.urls.get(key)) and errand.has(each)}
    new = [key for key in reversed(by_key) if key not in known]
    # Those that were missing go last, or they would take up the limit on every fetch.
    was_missing = set(state.missing)
    new.sort(key=lambda key: key in was_missing)
    if len(new) > limit and new[limit] not in was_missing:
        cause = f"this fetch has reached max_pages, {limit:,}; the next goes on from here"
        errand.fail(new[limit], cause)
    due = new[:limit] + [key for key in known if _may_have_changed(errand, by_key[key], known[key])]
    errand.advance(0, len(due))
    absent: dict[str, FetchError] = {}
    pool = ThreadPoolExecutor(errand.config.connections)
    try:
        keys = {pool.submit(_fetch_one, errand, by_key[k], state.urls.get(k)): k for k in due}
        for future in as_completed(keys):
            key = keys[future]
            try:
                state.urls[key], is_new = future.result()
                errand.report.unchanged += not is_new
                errand.state_file.save_if_due()
            except FetchError as error:
                if errand.origin.since and isinstance(error, NotFoundError):
                    absent[key] = error
                else:
                    errand.fail(key, error)
            errand.advance(1, 0)
    finally:
        pool.shutdown(cancel_futures=True)
    # A date may have no file for good, so it fails only once, unless no date has one.
    for key, error_ in absent.items():
        if key in known or by_key[key].is_recent or (key in was_missing and state.urls):
            errand.report.missing.append(errand.access.shown(key))
        else:
            errand.fail(key, error_)
    state.missing = sorted((was_missing | absent.keys()) - state.urls.keys())


def _may_have_changed(errand: Errand, wanted: _Wanted, known: Fetched) -> bool:
    is_listed_alike = wanted.listed_as and wanted.listed_as == known.listed_as
    was_asked_lately = time.time() - known.asked_at < DAYS_BETWEEN_ASKING_FOR_SETTLED * 86_400
    return errand.origin.recheck or not (
        is_listed_alike or (wanted.is_settled and was_asked_lately)
    )


def _fetch_one(errand: Errand, wanted: _Wanted, before: Fetched | None) -> tuple[Fetched, bool]:
    """Returns what is now known of the URL, and whether it gave a new file."""

    def check(download: Download) -> str:
        return checked_name(with_offered_suffixes(wanted.name, download), download)

    errand.access.check_link(wanted.url)
    with errand.client.get(wanted.url, errand.conditions(before), check) as answer:
        if answer:
            download, name = answer
            name, is_new = _keep(errand, name, download, before)
            now = Fetched(name, download.digest, download.conditions)
        elif before:
            now, is_new = before, False
        else:
            raise NotFoundError("the server answers 204 No Content")
    return replace(now, listed_as=wanted.listed_as, asked_at=time.time()), is_new


def _keep(
    errand: Errand, name: str, download: Download, before: Fetched | None
) -> tuple[str, bool]:
    """Adds the file unless it equals the latest of its name. Returns its name and if it is new."""
    if before and before.digest == download.digest:
        return before.file, errand.add(before.file, download)
    stem, suffixes = split_name(name)
    versions = [each for each in errand.folder.versions(stem) if each.suffixes == suffixes]
    if not (before or versions) and errand.add(name, download):
        return name, True
    if versions and versions[-1].digest == download.digest:
        return str(versions[-1]), False
    if not (before or versions) and errand.folder.digest(name) == download.digest:
        return name, False
    when = time_after(versions[-1].time if versions else "")
    name = str(VersionName(stem, when, None, download.digest, suffixes))
    return name, errand.add(name, download)
