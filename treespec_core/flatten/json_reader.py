"""Reading JSON and JSON Lines onto a tape, and turning its errors into clear messages."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from tempfile import SpooledTemporaryFile

from treespec_core.errors import ExcerptError, NoMatchError, SourceError
from treespec_core.flatten.compiled.native import (
    JsonParser,
    JsonSyntaxError,
    Tape,
    end_of_first_value,
)
from treespec_core.sources.opening import Content
from treespec_core.sources.source_file import DocumentShape

_HEAD_BYTES = 2**16
_HELD_IN_MEMORY = 2**24
_CUT_OFF = "end of data"
_SPACE = b" \t\r\n"
_HALF_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]\w\w")
_COMMENT = re.compile(r"//|/\*|#")


class JsonReader:
    """Fills a tape with one outermost element, whose children are the JSON's roots."""

    def __init__(self, content: Content, chunk_size: int, is_lines: bool, first_line: int) -> None:
        self._first_line = first_line
        self._content, self._chunk_size, self._is_lines = content, chunk_size, is_lines
        self.shape: DocumentShape = "json-lines" if is_lines else "json"

    def fill(self, tape: Tape) -> Iterator[bool]:
        """Parses a chunk at a time, and yields whether the document has ended."""
        chunks, head = self._as_utf_8(), b""
        for chunk in chunks:
            head += chunk
            if len(head) >= _HEAD_BYTES and chunk.strip(_SPACE):
                break
        end = end_of_first_value(head) if (is_array := head.lstrip(_SPACE)[:1] == b"[") else None
        if end and head[end:].strip(_SPACE):
            is_array = False
        if not (is_array and self._is_lines):
            yield from self._parse(tape, chain([head], chunks), is_array)
            return
        # Only what follows the array shows whether it is a record or the list of them.
        with SpooledTemporaryFile(_HELD_IN_MEMORY) as held:
            is_array = not _first_fault(filter(held.write, chain([head], chunks)), True)
            held.seek(0)
            again = iter(partial(held.read, _HEAD_BYTES), b"")
            yield from self._parse(tape, chain(again, chunks), is_array)

    def _as_utf_8(self) -> Iterator[bytes]:
        head = self._content.read(_HEAD_BYTES)
        encoding = json.detect_encoding(head)
        rest = iter(partial(self._content.read, _HEAD_BYTES), b"")
        if encoding.startswith("utf-8"):
            yield from chain([head.removeprefix(codecs.BOM_UTF8)], rest)
            return
        try:
            yield from map(str.encode, codecs.iterdecode(chain([head], rest), encoding))
        except UnicodeDecodeError as error:
            raise SourceError(f"the text is not {error.encoding}; save it as UTF-8") from None

    def _parse(self, tape: Tape, chunks: Iterable[bytes], is_array: bool) -> Iterator[bool]:
        size = self._chunk_size
        parser = JsonParser(tape, size, is_array, self._first_line)
        pieces = (chunk[at : at + size] for chunk in chunks for at in range(0, len(chunk), size))
        try:
            for piece, following in pairwise(chain(pieces, [b""])):
                parser.feed(piece, not following)
                if is_array or parser.count > 1:
                    self.shape = "json-array" if is_array else "json-lines"
                if following or parser.count:
                    yield not following
        except JsonSyntaxError as error:
            raise _explain(*error.args, is_first=not parser.count) from None
        if not parser.count:
            kind = NoMatchError if self._is_lines else SourceError
            raise kind("the file is empty; fetch it again", parser.line)


def is_cut_off(chunks: Iterable[bytes]) -> bool:
    """Whether UTF-8 JSON is sound as far as it goes, but ends within a value."""
    try:
        return _CUT_OFF in _first_fault(chunks, False)
    except SourceError:
        return False


def _first_fault(chunks: Iterable[bytes], is_one_array: bool) -> str:
    """Parses the text without keeping it, and returns what is wrong with it, if anything."""
    tape = Tape()
    parser = JsonParser(tape, _HEAD_BYTES, is_one_array, 1)
    try:
        for chunk in chunks:
            parser.feed(chunk, False)
            element = tape.root
            while element:
                if (complete := len(element) - 1) > 0:
                    tape.release(element, complete)
                element = element.first
        parser.feed(b"", True)
    except JsonSyntaxError as error:
        return str(error.args[0])
    return ""


def _explain(cause: str, line: int, passed: bytes, ahead: bytes, *, is_first: bool) -> SourceError:
    before, after = (each.decode(errors="replace") for each in (passed, ahead))
    near = repr(before.rpartition("\n")[2].lstrip() + after.partition("\n")[0].rstrip())
    if _CUT_OFF in cause:
        return SourceError("the file is cut off; fetch it again", line)
    if "UTF-8" in cause:
        return SourceError("the text is not utf-8; save it as UTF-8", line)
    if "surrogate" in cause and (halves := _HALF_CHARACTER.findall(before[-6:] + after[:6])):
        return ExcerptError(f"{halves[0]} is half of a character; mend or remove it", line)
    if "trailing comma" in cause:
        return ExcerptError(f"JSON allows no trailing comma, as in {near}; remove it", line)
    if "string" not in cause.removesuffix("a string for object key") and _COMMENT.match(after):
        return ExcerptError(f"JSON allows no comments, as in {near}; remove them", line)
    if is_first and not before.strip():
        return SourceError("this is not JSON; it may be an HTML error page", line)
    if "more after the array" in cause:
        cause += "; if each line is a record, name the file .jsonl"
    return ExcerptError(f"not valid JSON near {near}: {cause}", line)
