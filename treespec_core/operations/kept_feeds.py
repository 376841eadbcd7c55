"""Lists the sources, with the versions that are kept of a feed's page in place of its URL."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from treespec_core.sources.finding import Listing
from treespec_core.sources.source_file import is_archive

KEPT_FOLDER = "fetched"
_ONE_WEB_FILE = re.compile(r"https?://[^/]+/[^*?\[]*[^*?\[/]")


def list_with_feeds_kept(
    patterns: Iterable[str], find: Callable[[list[str]], Listing], store: str, may_keep: bool
) -> Listing:
    """Lists with `find`. A feed that cannot be fetched, or recognised, is a file with a problem."""
    listed, failed, doubts = [], [], {}
    for pattern in patterns:
        if _ONE_WEB_FILE.fullmatch(pattern) and not is_archive(pattern):
            # These are slow to import.
            from treespec_core.fetching.feed_sources import keep_if_feed
            from treespec_core.fetching.outcome import FetchError

            try:
                pattern, problems = keep_if_feed(pattern, f"{store}/{KEPT_FOLDER}", may_keep)
                failed += problems
            except FetchError as error:
                doubts[pattern] = f"cannot tell if it is a feed: {error}; the next run asks again"
        listed.append(pattern)
    listing = find(listed)
    for at, file in enumerate(listing.files if doubts else ()):
        if doubt := doubts.get(file.location):
            listing.files[at] = replace(file, stamp="", problem=doubt)
    listing.files += failed
    return listing
