"""Fetching a URL and the pages that follow it, as far as they are new.

Each page that the state has is followed by another that it has, by a gap, or by nothing. So a walk
may stop at a page that is known, as long as the gaps are walked too.
"""

import logging
from urllib.parse import parse_qsl, urlencode, urlsplit

from treespec_core.fetching.access import absolute
from treespec_core.fetching.bodies import checked_name
from treespec_core.fetching.client import Download
from treespec_core.fetching.errand import Errand
from treespec_core.fetching.fetch_folder import STATE_FOLDER
from treespec_core.fetching.fetch_state import Fetched, PagePlace
from treespec_core.fetching.file_names import (
    VersionName,
    days_since,
    name_of,
    split_name,
    time_after,
    with_offered_suffixes,
)
from treespec_core.fetching.outcome import FetchError, NotFoundError, TransientError
from treespec_core.fetching.pages import LARGEST_PAGE_MEGABYTES, Page, read_page

DAYS_OF_TRYING_A_DEAD_LINK = 7
_LAST_PLACE = 999_999


class Chain:
    def __init__(self, errand: Errand) -> None:
        self._errand, self._state = errand, errand.state_file.state
        self._head = errand.access.masked(absolute("", errand.access.url))
        self._name = name_of(self._head)
        self._stem = split_name(self._name)[0]
        self._visited: dict[str, str] = {}
        """The digest of each page that this fetch has seen."""

        known, versions = self._state.urls.values(), errand.folder.versions(self._stem)
        walks = {each.position.time for each in known if each.position}
        cut_off, last_walk = {gap.time for gap in self._state.gaps}, max(walks, default="")
        self._time = time_after(max([last_walk, *cut_off, *(each.time for each in versions)]))
        # A fetch that was killed may have left files that it had no time to note.
        unnoted = (each for each in versions if each.time > last_walk or each.time in cut_off)
        self._files = {each.digest: str(each) for each in unnoted}
        self._files |= {each.digest: each.file for each in known}
        self._finished = {
            each.digest for each in known if each.position and each.position.time not in cut_off
        }

    def fetch(self) -> None:
        state, errand = self._state, self._errand
        if self._walk(PagePlace(self._head, self._time)) and len(self._visited) > 1:
            # Every page was seen, so older links, which may have expired, are of no more use.
            state.urls = {url: each for url, each in state.urls.items() if url in self._visited}
            state.gaps = []
        removed = [each.position for each in state.urls.values() if not errand.has(each)]
        for gap in [*reversed(state.gaps), *filter(None, removed)]:
            if gap.time != self._time and gap.url not in (self._head, *self._visited):
                self._walk(gap)
        has_links = any(each.next_url for each in state.urls.values())
        if errand.origin.follow and errand.added and not has_links:
            logging.getLogger(__name__).warning(
                "%s names no next page by `follow: %s`; if it has more pages, correct that path",
                errand.access.shown(self._head),
                errand.origin.follow,
            )

    def _walk(self, position: PagePlace) -> bool:
        """Fetches pages from this one on. Returns whether it came to the last page."""
        errand = self._errand
        while True:
            before = self._state.urls.get(position.url)
            errand.advance(0, 1)
            try:
                fetched = self._visit(position, before)
            except FetchError as error:
                self._fail(position, error)
                return False
            finally:
                errand.advance(1, 0)
            self._close_gaps(position.url)
            if not fetched:
                return False
            is_repeat = fetched.digest in self._visited.values()
            self._state.urls[position.url], self._visited[position.url] = fetched, fetched.digest
            if not (url := fetched.next_url) or url in self._visited or is_repeat:
                return not url
            if not errand.origin.recheck and self._has_all_after(position, before, fetched, url):
                return False
            position = PagePlace(url, position.time, position.depth + 1, position.url)
            self._state.gaps.append(position)
            errand.state_file.save_if_due()

    def _has_all_after(
        self, position: PagePlace, before: Fetched | None, now: Fetched, next_url: str
    ) -> bool:
        if before and (before.digest, before.next_url) == (now.digest, next_url):
            return True
        known = self._state.urls.get(next_url)
        gaps = (gap for gap in self._state.gaps if gap.url == next_url)
        if not (following := known.position if known else next(gaps, None)):
            return False
        if now.digest in self._finished:
            return True
        # Pages that are numbered from the newest shift, and have to be asked for again. A page
        # that has been put in front of a known one shows that these keep their addresses.
        return following.referrer != position.url

    def _visit(self, position: PagePlace, before: Fetched | None) -> Fetched | None:
        """Asks for a page, and keeps it if it is new."""
        errand, url = self._errand, self._errand.access.unmasked(position.url)
        if len(self._visited) >= errand.config.max_pages:
            raise FetchError(
                f"this fetch has reached max_pages, {errand.config.max_pages:,}; "
                "the next goes on from here"
            )
        errand.access.check_link(url := absolute("", url))
        megabytes = LARGEST_PAGE_MEGABYTES if errand.origin.follow else None
        with errand.client.get(url, errand.conditions(before), self._read, megabytes) as answer:
            if not answer:
                errand.report.unchanged += 1
                return before
            download, page = answer
            name = self._files.setdefault(page.digest, self._new_name(page, position))
            errand.report.unchanged += not errand.add(name, download)
        if position.depth == 0 and page.outline:
            self._state.outline = list(page.outline)
        next_url = page.next_link and self._url_of(page.next_link, download.url)
        return Fetched(name, page.digest, download.conditions, position, next_url or None)

    def _read(self, download: Download) -> Page:
        errand, usual = self._errand, self._state.outline
        name = checked_name(with_offered_suffixes(self._name, download), download)
        if not errand.origin.follow:
            return Page(name, download.digest)
        page = read_page(name, download, errand.origin.follow, errand.namespaces)
        if usual and page.outline and not set(usual) & set(page.outline):
            raise TransientError(
                f"it has {page.outline[0]} where other pages have {usual[0]}, so it may be an "
                f"error; if the format has changed, remove {STATE_FOLDER}/{errand.state_file.name}"
            )
        return page

    def _new_name(self, page: Page, position: PagePlace) -> str:
        place = _LAST_PLACE - position.depth if page.is_newest_first else position.depth + 1
        digits = f"{place:06}" if self._errand.origin.follow else None
        suffixes = page.name.removeprefix(self._stem)
        return str(VersionName(self._stem, position.time, digits, page.digest, suffixes))

    def _url_of(self, link: str, base: str) -> str:
        access = self._errand.access
        if parameter := self._errand.origin.cursor:
            head = urlsplit(access.unmasked(self._head))
            kept = [pair for pair in parse_qsl(head.query, True) if pair[0] != parameter]
            link = head._replace(query=urlencode([*kept, (parameter, link)])).geturl()
        try:
            return access.masked(absolute(base, link))
        except FetchError:
            return access.masked(link)  # It fails when its turn comes, and this page is kept.

    def _fail(self, position: PagePlace, error: FetchError) -> None:
        is_dead = isinstance(error, NotFoundError) and position.depth > 0
        if is_dead and days_since(position.time) > DAYS_OF_TRYING_A_DEAD_LINK:
            self._errand.fail(position.url, f"{error}; it will not be asked for again")
            self._close_gaps(position.url)
            self._state.urls.pop(position.url, None)
        else:
            self._errand.fail(position.url, error)
        self._visited.setdefault(position.url, "")

    def _close_gaps(self, url: str) -> None:
        self._state.gaps = [gap for gap in self._state.gaps if gap.url != url]
