"""Keeping each version of a source that is the URL of a feed's page.

Read as an ordinary file, today's page would replace the rows of yesterday's.
"""

from io import BufferedReader
from pathlib import Path

from requests import Response
from xxhash import xxh3_64_hexdigest

from treespec_core.errors import TreespecError
from treespec_core.fetching.access import Access, absolute
from treespec_core.fetching.bodies import CHUNK_BYTES, packing_of, refuse_web_page, root_of
from treespec_core.fetching.client import Client, check_status
from treespec_core.fetching.fetcher import fetch_origins
from treespec_core.fetching.file_names import name_of
from treespec_core.fetching.hosts import Hosts
from treespec_core.fetching.outcome import FetchError
from treespec_core.fetching.pages import is_feed, link_header
from treespec_core.progress import no_progress
from treespec_core.sources.finding import find_sources
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.unpacking import COMPRESSIONS, DAMAGE
from treespec_core.spec.fetch_config import FetchConfig, Origin


def keep_if_feed(url: str, kept: str, may_keep: bool) -> tuple[str, list[SourceFile]]:
    """Returns the source to list in the URL's place, and an entry for it if it cannot be fetched.

    The versions of a feed's page go into a folder below `kept`. Raises a FetchError if the
    server's answer does not show whether it is a feed.
    """
    into, url_only = f"{kept}/{xxh3_64_hexdigest(url.encode())}", Origin(url=absolute("", url))
    config = FetchConfig.model_validate({"into": ".", "from": [url_only]})
    if not (find_sources([f"{into}/"], Path()).files or _is_page_of_feed(config)):
        return url, []
    if not may_keep:
        raise TreespecError(
            f"a source is a feed, whose pages would be kept in {kept} with all that `redact` "
            "removes; fetch it with the spec's `fetch` into a folder outside the store, and move "
            "there any pages that are kept already"
        )
    failed = fetch_origins(config, into, {}, no_progress).failed
    return f"{into}/", [SourceFile(name_of(url), url, "", 0, problem=each.cause) for each in failed]


def _is_page_of_feed(config: FetchConfig) -> bool:
    access = Access(config.from_[0])
    with Client(access, config, Hosts(1), Path()) as client, client.open(access.url, {}) as page:
        check_status(page)
        start = _start_of(page)
    if (root := root_of(start)) is not None and is_feed(root):
        return True
    if root is None or not str(root.tag).startswith("{"):  # XHTML may well be a source.
        refuse_web_page(name_of(access.url), start, page.headers.get("Content-Type", "").lower())
    return bool(link_header(page)) or b"jsonfeed.org" in start[:200]


def _start_of(page: Response) -> bytes:
    """Returns the first bytes of the body, unpacked."""
    page.raw.decode_content, page.raw.auto_close = True, False
    body = BufferedReader(page.raw)
    unpack = COMPRESSIONS.get(packing_of(body.peek(), name_of(page.url)))
    try:
        return (unpack(body) if unpack else body).read(CHUNK_BYTES)
    except DAMAGE as error:
        raise FetchError(f"the compressed data is damaged ({error})") from None
