"""Reading a page of a feed or an API: which page is next, and what tells it from other pages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import urljoin

import polars as pl
from lxml import etree
from requests import Response
from xxhash import xxh3_64_hexdigest

from treespec_core.errors import SpecError
from treespec_core.fetching.client import Download
from treespec_core.fetching.outcome import FetchError
from treespec_core.flatten.flattener import Flattener
from treespec_core.sources.source_file import (
    SourceFile,
    format_of,
    is_json_lines,
    suffix_of,
    without_compression,
)
from treespec_core.sources.storage import local_file
from treespec_core.sources.unpacking import COMPRESSIONS
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.routes import split_tag
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec

LARGEST_PAGE_MEGABYTES = 256


@dataclass(frozen=True)
class Page:
    name: str
    digest: str
    next_link: str | None = None
    outline: tuple[str, ...] = ()
    """The name of the root element, or of the members at the top."""
    is_newest_first: bool = False


def read_page(name: str, download: Download, follow: str, namespaces: Mapping[str, str]) -> Page:
    limit, page = LARGEST_PAGE_MEGABYTES * 10**6, Page(name, download.digest)
    with download.path.open("rb") as file:
        unpacking = COMPRESSIONS.get(suffix_of(name))
        data = unpacking(file).read(limit + 1) if unpacking else file.read()
    if len(data) > limit:
        raise FetchError(f"it unpacks to over the limit of {LARGEST_PAGE_MEGABYTES} MB")
    if format_of(name) == "xml":
        page = _xml_page(page, data, download.url)
    elif not is_json_lines(name):
        page = _json_page(page, data)
    if follow == "next":
        return replace(page, next_link=link_header(download.response) or page.next_link)
    with NamedTemporaryFile(dir=download.path.parent) as plain:
        (path := Path(plain.name)).write_bytes(data)
        source = local_file(path, without_compression(name))
        return replace(page, next_link=_value_at(follow, source, page, namespaces))


def parsed(data: bytes, parser: etree.XMLParser | etree.HTMLParser) -> etree._Element | None:
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError:
        return None


def is_feed(root: etree._Element) -> bool:
    name = split_tag(str(root.tag))[1]
    return name in ("feed", "rss") or (name == "RDF" and root.find("{*}channel") is not None)


def link_header(response: Response) -> str | None:
    links = (link for link in response.links.values() if _says_next(link.get("rel")))
    return next((link["url"] for link in links), None)


def _says_next(relations: str | None) -> bool:
    return "next" in (relations or "").lower().split()


def _xml_page(page: Page, data: bytes, url: str) -> Page:
    # A page with a stray character must not cut off the pages after it.
    parser = etree.XMLParser(recover=True, resolve_entities=False, huge_tree=True)
    if (root := parsed(data.lstrip(), parser)) is None:
        return page
    page = replace(page, outline=(split_tag(str(root.tag))[1],))
    holders = [root, *root.iterfind("{*}channel")]
    links = [link for holder in holders for link in holder.iterfind("{*}link[@rel]")]
    for link in links:
        if _says_next(link.get("rel")) and (href := link.get("href")):
            page = replace(page, next_link=href if link.base is None else _based(url, link, href))
    if not is_feed(root):
        return page
    if not parser.error_log:
        # A feed's head comes back under a lasting address, with the same entries and other links.
        for holder in holders:
            holder[:] = [each for each in holder if each not in links]
        page = replace(page, digest=xxh3_64_hexdigest(etree.tostring(root)))
    return replace(page, is_newest_first=True)


def _based(url: str, link: etree._Element, href: str) -> str:
    try:
        return urljoin(urljoin(url, link.base), href)
    except ValueError:
        return href


def _json_page(page: Page, data: bytes) -> Page:
    try:
        top = json.loads(data, parse_int=str, strict=False)
    except (ValueError, RecursionError) as error:
        raise FetchError(f"the page is not valid JSON: {error}") from None
    if not isinstance(top, dict):
        return replace(page, outline=("[]",))
    link = top.get("next")
    return replace(page, outline=tuple(top), next_link=link if isinstance(link, str) else None)


def _value_at(path: str, file: SourceFile, page: Page, namespaces: Mapping[str, str]) -> str | None:
    """Returns the value of a path, by flattening the page under a spec that has only that field."""
    meta = {"name": "page", "root_element": "page", "namespaces": namespaces, "unmapped": "drop"}
    # Without the wildcard, a last page that has no link would count as another kind of document.
    others = {"others": {"node": "other", "path": "*", "cardinality": "many"}}
    root = {"table": "page", "fields": {"next": path}, "children": others}
    root["element"] = page.outline[:1] if format_of(page.name) == "xml" else []
    try:
        nodes = {"page": root, "other": {"table": "other", "fields": {}}}
        spec = TreeSpec.from_dict({"meta": meta, "nodes": nodes})
    except SpecError as error:
        raise SpecError(f"fetch: follow: {str(error).partition(': ')[2]}") from None
    values: list[str | None] = []

    def keep(table: str, rows: pl.DataFrame) -> None:
        values.extend(rows["next"] if table == "page" and "next" in rows.columns else ())

    [result] = Flattener(Schema(spec), Extensions.of(spec), keep).flatten([file])
    if result.failure:
        raise FetchError(f"cannot look for the next page: {result.failure.error_in('')}")
    return next(filter(None, reversed(values)), None)
