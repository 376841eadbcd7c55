"""Lists the sources, with the versions that are kept of a feed's page in place of its URL."""

import re
from collections.abc import Iterable

from treespec_core.sources.source_file import SourceFile, is_archive

KEPT_FOLDER = "fetched"
_ONE_WEB_FILE = re.compile(r"https?://[^/]+/[^*?\[]*[^*?\[/]")


def with_feeds_kept(
    patterns: Iterable[str], store: str, may_keep: bool
) -> tuple[list[str], list[SourceFile]]:
    """Returns the patterns to list, and an entry for each feed that could not be fetched."""
    listed, failed = [], []
    for pattern in patterns:
        if _ONE_WEB_FILE.fullmatch(pattern) and not is_archive(pattern):
            from treespec_core.fetching.feed_sources import keep_if_feed  # It is slow to import.

            pattern, problems = keep_if_feed(pattern, f"{store}/{KEPT_FOLDER}", may_keep)
            failed += problems
        listed.append(pattern)
    return listed, failed
