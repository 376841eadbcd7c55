"""Deciding what a download is, and refusing one that is cut short or is an error page."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from lxml import etree

from treespec_core.fetching.client import Download
from treespec_core.fetching.outcome import TransientError
from treespec_core.flatten.json_reader import is_cut_off
from treespec_core.sources.source_file import format_of, suffix_of, without_compression
from treespec_core.sources.unpacking import COMPRESSIONS, DAMAGE, unpacking_limit
from treespec_core.spec.routes import split_tag

CHUNK_BYTES = 2**16
_SIGNATURES = {
    b"PK": ".zip",
    b"\x1f\x8b": ".gz",
    b"BZh": ".bz2",
    b"\xfd7zXZ": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
}
_XML_SUFFIXES = (".xml", ".atom", ".rss")
_WEB_PAGE_SUFFIXES = (".html", ".htm", ".xhtml")
_LINES_TYPE = re.compile(r"nd-?json|jsonl|json-?lines")
_HTML_TAGS = {"html", "head", "body", "title", "script", "meta", "h1", "h2", "p", "div", "br", "b"}
_LEADING = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"
_CUT_SHORT = "the body is cut short or damaged"


def checked_name(name: str, download: Download) -> str:
    """Returns the name with the suffixes by which the body can be read. Raises for a bad body."""
    with download.path.open("rb") as file:
        start = file.read(8)
    if (packing := packing_of(start, name)) == ".zip":
        if not zipfile.is_zipfile(download.path):
            raise TransientError(_CUT_SHORT)
        return name if suffix_of(name) else f"{name}.zip"
    try:
        chunks = _chunks(download.path, packing, download.size)
        plain = _plain_name(name, download, chunks)
        for _ in chunks if packing else ():
            pass
    except DAMAGE:
        raise TransientError(_CUT_SHORT) from None
    if not packing and without_compression(name) != name:
        raise TransientError(f"the body is not compressed, as the name {name} says")
    return name if plain == without_compression(name) != name else plain + packing


def packing_of(start: bytes, name: str) -> str:
    """Returns the suffix of the compression or zip that these first bytes show, if any."""
    # A compression that has no signature at its start is known by the name.
    if suffix_of(name) == ".zst" and start[1:4] == b"\x2a\x4d\x18":
        return ".zst"
    return next((each for sign, each in _SIGNATURES.items() if start.startswith(sign)), "")


def root_of(start: bytes) -> etree._Element | None:
    """Returns the root element of an XML document, as far as these first bytes have it."""
    parser = etree.XMLPullParser(["start"], recover=True, resolve_entities=False)
    with suppress(etree.XMLSyntaxError):
        parser.feed(start.lstrip() + b" " * 8)
    return next((element for _, element in parser.read_events()), None)


def refuse_web_page(name: str, start: bytes, content_type: str) -> None:
    is_expected = suffix_of(without_compression(name)) in _WEB_PAGE_SUFFIXES
    if start.lstrip(_LEADING)[:1] == b"<" and not is_expected and _is_html(start, content_type):
        raise TransientError("the server sent a web page, which may be an error or a login")


def _chunks(path: Path, packing: str, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        plain = COMPRESSIONS[packing](file) if packing else file
        chunks = iter(lambda: plain.read(CHUNK_BYTES), b"")
        yield from islice(chunks, unpacking_limit(size) // CHUNK_BYTES)


def _plain_name(name: str, download: Download, chunks: Iterator[bytes]) -> str:
    """Checks the unpacked body, and returns the name that it would have unpacked."""
    name, start = without_compression(name), next(chunks, b"")
    suffix, first = suffix_of(name), start.lstrip(_LEADING)[:1]
    content_type = download.response.headers.get("Content-Type", "").lower()
    if start[257:262] == b"ustar":
        return name if suffix == ".tar" else f"{name}.tar"
    if start.startswith(b"PK") and suffix == ".zip":
        return name
    refuse_web_page(name, start, content_type)
    is_json_name = format_of(name) == "json"
    if first == b"<" and not is_json_name and suffix not in (".zip", ".tar"):
        if suffix not in _WEB_PAGE_SUFFIXES:
            _check_xml_ends(start, chunks)
        return name if suffix else f"{name}.xml"
    if first in (b"{", b"[") and suffix not in (*_XML_SUFFIXES, ".zip", ".tar"):
        # Any other fault is the publisher's, and flattening will say where it is.
        if is_cut_off(chain([start.removeprefix(b"\xef\xbb\xbf")], chunks)):
            raise TransientError(_CUT_SHORT)
        lines = "l" if _LINES_TYPE.search(content_type) else ""
        return name if is_json_name else f"{name}.json{lines}"
    if not start and suffix in (".jsonl", ".ndjson"):
        return name
    if is_json_name or suffix in ("", *_XML_SUFFIXES, ".zip", ".tar") or not start:
        expected = f"a {suffix} file" if suffix else "XML, JSON or an archive"
        raise TransientError(f"the body is not {expected}" if start else "the body is empty")
    return name


def _is_html(start: bytes, content_type: str) -> bool:
    if start.lstrip(_LEADING)[:14].lower() == b"<!doctype html":
        return True
    name = "" if (root := root_of(start)) is None else split_tag(str(root.tag))[1].lower()
    return name == "html" or (name in _HTML_TAGS and content_type.startswith("text/html"))


def _check_xml_ends(start: bytes, chunks: Iterator[bytes]) -> None:
    """Raises unless the root's end tag comes last. Other faults are left to flattening."""
    end = start
    for chunk in chunks:
        end = end[-CHUNK_BYTES:] + chunk
    if (root := root_of(start)) is None:
        if len(start) < CHUNK_BYTES:
            raise TransientError(_CUT_SHORT)
        return
    name = re.split("[}:]", str(root.tag))[-1]
    closing = rf"</([^<>]*:)?{re.escape(name)}\s*>" if name.isascii() else r"</[^<>]*>"
    closing += "" if len(root) else "|/>"
    if not re.search(rf"({closing})\s*($|<!--|<\?(?!xml\s))".encode(), end.replace(b"\0", b"")):
        raise TransientError(_CUT_SHORT)
