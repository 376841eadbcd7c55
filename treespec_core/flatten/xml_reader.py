"""Reading XML onto a tape, and turning its errors into clear messages."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from lxml import etree

from treespec_core.errors import ExcerptError, SourceError
from treespec_core.flatten.compiled.native import Tape, XmlParser
from treespec_core.flatten.dtd import external_subset
from treespec_core.flatten.limits import too_deep, too_long
from treespec_core.flatten.prolog import with_plain_doctype
from treespec_core.sources.opening import Content
from treespec_core.sources.source_file import DocumentShape

_HEAD_BYTES, _LOOKAHEAD_BYTES = 2**16, 9
_DECLARATION = re.compile(rb"(\xef\xbb\xbf)?(\s*)(<\?xml\s[^>]*>)?")
_NEXT_DOCUMENT = re.compile(rb"(\s*)(?:\xef\xbb\xbf)?(?=\s*<[^/\0])")
_NEXT_DECLARATION = re.compile(rb"(?:\xef\xbb\xbf|(?<!\xef\xbb\xbf))<\?xml\s")
_NOT_UTF_8 = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8)|.{0,3}\0""", re.IGNORECASE)
_SAYS_UTF_16 = re.compile(rb"<\?xml[^>]*encoding=.utf-16", re.IGNORECASE)
_HTML = re.compile(rb"<!doctype\s+html|<html[\s>]", re.IGNORECASE)
_START_TAG = re.compile(rb"<[A-Za-z][^\0]")


class XmlReader:
    """Fills a tape with each of a file's documents in turn. Most files have just one."""

    def __init__(
        self, content: Content, chunk_size: int, dtd: Path | None, marks_defaults: bool
    ) -> None:
        self._content, self._chunk_size = content, chunk_size
        self._has_dtd, self._marks_defaults = dtd is not None, marks_defaults
        self.declarations = " " + (external_subset(dtd, marks_defaults) if dtd else "")
        self.shape: DocumentShape = "xml"
        self._unread = self._head = b""
        self._first_line, self._is_recoded = 1, False

    def fill(self, tape: Tape) -> Iterator[bool]:
        """Parses a chunk at a time, and yields whether a document has ended."""
        while (yield from self._fill_with_one(tape)):
            self.shape = "xml-joined"
            yield True
        yield True

    def _fill_with_one(self, tape: Tape) -> Generator[bool, None, bool]:
        """Parses a document, and returns whether another follows it."""
        parser = XmlParser(tape, self.declarations.encode(), self._first_line)
        fed, recent = 0, list[bytes]()
        try:
            for chunk, is_last in self.chunks():
                if not parser.size:
                    del recent[:-1]
                recent.append(chunk)
                fed += len(chunk)
                parser.feed(chunk, is_last)
                if parser.size and _NEXT_DECLARATION.match(self._unread):
                    parser.feed(b"", True)
                    self._first_line = parser.last_line
                    return True
                if not is_last:
                    yield False
        except etree.XMLSyntaxError as error:
            # What follows a root is an error to libxml2, also if it is a document.
            passed = b"".join(recent)
            rest = passed[len(passed) - (fed - parser.size) :] + self._unread
            if self._is_recoded or not (parser.size and (start := _NEXT_DOCUMENT.match(rest))):
                raise self.explain(error) from None
            self._unread = rest[start.end() :]
            self._first_line = parser.last_line + start[1].count(b"\n")
            return True
        return False

    def chunks(self) -> Iterator[tuple[bytes, bool]]:
        """Yields the bytes from a document's start, and with each chunk whether it is the last."""
        self._unread = self._prepared(self._read(_HEAD_BYTES)) + self._unread
        self._is_recoded = bool(_NOT_UTF_8.match(self._unread))
        while True:
            chunk = self._read(self._size_of_next_chunk())
            self._unread = self._unread or self._content.read(_HEAD_BYTES)
            is_last = not self._unread
            yield chunk, is_last
            if is_last:
                return

    def _size_of_next_chunk(self) -> int:
        """Stops before a declaration, since libxml2 gives no offsets in bytes that it recodes."""
        if not self._is_recoded:
            return self._chunk_size
        ahead = self._read(self._chunk_size + _LOOKAHEAD_BYTES)
        self._unread = ahead + self._unread
        found = _NEXT_DECLARATION.search(ahead, 1)
        return found.start() if found else self._chunk_size

    def _read(self, size: int) -> bytes:
        if len(self._unread) < size:
            self._unread += self._content.read(size - len(self._unread))
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def _prepared(self, head: bytes) -> bytes:
        self._head = head
        start = _DECLARATION.match(head)
        assert start
        bom, blanks, declaration = start.groups(b"")
        if blanks and declaration:
            # Blank lines move behind the declaration, where they are allowed and still counted.
            head = bom + declaration + blanks + head[start.end() :]
        if self._has_dtd or not _START_TAG.match(head[start.end() : start.end() + 99].lstrip()):
            return with_plain_doctype(head, self._read, self._has_dtd, self._marks_defaults)
        return head

    def explain(self, error: etree.XMLSyntaxError) -> SourceError:
        start = self._head.removeprefix(b"\xef\xbb\xbf").lstrip()
        if not start:
            return SourceError("the file is empty; fetch it again")
        if _HTML.search(start[:512]):
            return html_page(self._first_line)
        if _SAYS_UTF_16.match(start):
            return SourceError("it declares UTF-16 but is not; make that the real encoding", 1)
        if start[:1] in b"{[":
            return SourceError(
                "this looks like JSON; give it the suffix .json or .jsonl, or set batching.format "
                "in the spec, as `infer --format json` does",
                1,
            )
        return _explain(error)


def first_root_line(start: bytes) -> int:
    """Returns the line of the root element of a document that starts so."""
    tape = Tape()
    with suppress(etree.XMLSyntaxError):
        XmlParser(tape, b" ", 1).feed(start, False)
    return tape.root.line if tape.root else 1


def html_page(line: int = 1) -> SourceError:
    return SourceError("this is an HTML page, perhaps an error page; fetch the file again", line)


def _explain(error: etree.XMLSyntaxError) -> SourceError:
    line, column = error.position
    cause = re.sub(r",? line \d+, column \d+$", "", error.msg or "").strip()
    if entity := re.match(r"Entity '(.*)' not defined", cause):
        return ExcerptError(
            f"the entity &{entity[1]}; is not defined in the document, and external ones are "
            "never read; name a local DTD that defines it in meta.dtd",
            line,
        )
    if "amplification" in cause or "entity nesting" in cause or "entity reference loop" in cause:
        return SourceError("its entities expand past the limit; expand them first", line)
    if "Excessive depth" in cause:
        return too_deep(line)
    if "XML_PARSE_HUGE" in cause:
        return too_long(line)
    if "Premature end" in cause or error.code == etree.ErrorTypes.ERR_TAG_NOT_FINISHED:
        return SourceError(f"the file is cut off at column {column}; fetch it again", line)
    if "Start tag expected" in cause:
        return SourceError("this is not an XML document: it does not start with a tag", line)
    if "encoding" in cause.lower():
        cause += "; make the declared encoding the one that the file is saved in"
    return ExcerptError(f"not well-formed XML at column {column}: {cause}", line)
