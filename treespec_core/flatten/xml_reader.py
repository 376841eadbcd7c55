"""Setting up lxml for a source file, and turning its errors into clear messages."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lxml import etree

from treespec_core.errors import SourceError
from treespec_core.flatten.dtd import external_subset
from treespec_core.flatten.prolog import with_plain_doctype
from treespec_core.sources.opening import Content

MAX_DEPTH = 256

_HEAD_BYTES = 2**16
_DECLARATION = re.compile(rb"(\xef\xbb\xbf)?(\s*)(<\?xml\s[^>]*>)?")
_SAYS_UTF_16 = re.compile(rb"<\?xml[^>]*encoding=.utf-16", re.IGNORECASE)
_HTML = re.compile(rb"<!doctype\s+html|<html[\s>]", re.IGNORECASE)
_START_TAG = re.compile(rb"<[A-Za-z][^\0]")
_OPTIONS: dict[str, Any] = {
    "huge_tree": True,
    "resolve_entities": "internal",
    "attribute_defaults": True,
    "no_network": True,
    "collect_ids": False,
}


class XmlReader:
    """Yields a document's bytes in chunks, with its prolog prepared for lxml."""

    def __init__(
        self, content: Content, chunk_size: int, has_dtd: bool, marks_defaults: bool
    ) -> None:
        self._content = content
        self._chunk_size = chunk_size
        self._head = head = content.read(_HEAD_BYTES)
        start = _DECLARATION.match(head)
        assert start
        bom, blanks, declaration = start.groups(b"")
        rest = head[start.end() :]
        # Blank lines move behind the declaration, where they are allowed and are still counted.
        self._start = bom + declaration + blanks + rest
        if has_dtd or not _START_TAG.match(rest.lstrip()):
            self._start = with_plain_doctype(self._start, content.read, has_dtd, marks_defaults)

    def __iter__(self) -> Iterator[bytes]:
        for offset in range(0, len(self._start), self._chunk_size):
            yield self._start[offset : offset + self._chunk_size]
        while chunk := self._content.read(self._chunk_size):
            yield chunk

    def explain(self, error: etree.XMLSyntaxError) -> SourceError:
        start = self._head.removeprefix(b"\xef\xbb\xbf").lstrip()
        if not start:
            return SourceError("the file is empty; fetch it again")
        if _HTML.search(start[:512]):
            return html_page()
        if _SAYS_UTF_16.match(start):
            return SourceError("it declares UTF-16 but is not; make that the real encoding", 1)
        if start[:1] in b"{[":
            return SourceError("this looks like JSON; give it the suffix .json or .jsonl", 1)
        return explain(error)


def html_page() -> SourceError:
    return SourceError("this is an HTML page, perhaps an error page; fetch the file again", 1)


def too_deep(line: int | None) -> SourceError:
    return SourceError(f"elements are nested more than {MAX_DEPTH} deep, which is the limit", line)


def explain(error: etree.XMLSyntaxError) -> SourceError:
    line, column = error.position
    cause = re.sub(r",? line \d+, column \d+$", "", error.msg or "").strip()
    if entity := re.match(r"Entity '(.*)' not defined", cause):
        return SourceError(
            f"the entity &{entity[1]}; is not defined in the document, and external ones are "
            "never read; name a local DTD that defines it in meta.dtd",
            line,
        )
    if "amplification" in cause or "entity nesting" in cause or "entity reference loop" in cause:
        return SourceError("its entities expand past the limit; expand them first", line)
    if "Excessive depth" in cause:
        return too_deep(line)
    if "XML_PARSE_HUGE" in cause:
        return SourceError(
            "one value is over 1 GB, which is the limit; split it or remove it", line
        )
    if "Premature end" in cause or error.code == etree.ErrorTypes.ERR_TAG_NOT_FINISHED:
        return SourceError(f"the file is cut off at column {column}; fetch it again", line)
    if "Start tag expected" in cause:
        return SourceError("this is not an XML document: it does not start with a tag", line)
    if "encoding" in cause.lower():
        cause += "; make the declared encoding the one that the file is saved in"
    return SourceError(f"not well-formed XML at column {column}: {cause}", line)


def new_parser(
    dtd: Path | None, marks_defaults: bool, events: Sequence[Any] = ()
) -> "etree.XMLPullParser[etree._Element]":
    parser = etree.XMLPullParser(events, load_dtd=bool(dtd), **_OPTIONS)
    # Needed with no DTD too, since libxml2 asks for one despite load_dtd=False.
    parser.resolvers.add(_OwnDtd(" " + (external_subset(dtd, marks_defaults) if dtd else "")))
    return parser


class _OwnDtd(etree.Resolver):
    """Answers every request for an external DTD with the declarations of the spec's own."""

    def __init__(self, declarations: str) -> None:
        self._declarations = declarations

    def resolve(self, system_url: str | None, public_id: str | None, context: Any) -> Any:
        return self.resolve_string(self._declarations, context)
