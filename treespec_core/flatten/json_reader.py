"""JSON and JSON Lines, streamed as the markup that `spec.json_elements` describes."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from io import BufferedReader, TextIOWrapper
from tempfile import SpooledTemporaryFile
from typing import Any

import ijson

from treespec_core.errors import NoMatchError, SourceError
from treespec_core.sources.opening import Content
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec import json_elements as elements
from treespec_core.spec.layout import escape_text

_USUAL_PIECE = 2**16
_HELD_IN_MEMORY = 2**24
_PLAIN_EXPONENTS = range(-40, 40)
_ESCAPES = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)|\\.?")
_LONGEST_ESCAPE = len(r"\ud83d\ude00")


class JsonReader:
    """Yields pieces of an XML document whose outermost element lists the JSON's roots."""

    def __init__(self, content: Content, is_lines: bool) -> None:
        self.shape: DocumentShape = "json-lines" if is_lines else "json"
        self._bytes = BufferedReader(content, 2**16)
        self._is_lines = is_lines
        self._pieces: list[str] = []
        self._open: list[tuple[str, str | None]] = []
        """For each open object or array: its end tag, and for an array its items' element."""
        self._members: list[set[str]] = []
        self._name = elements.ITEM
        self._line = 1
        self._is_empty = True
        self._unchecked = ""
        self._array_start = ""
        """The start tag for a leading array, used if it turns out to be one line of several."""

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._chunks()
        start, first = b"<roots>", next(chunks)
        if self._is_lines and self._array_start:
            # Only what follows the array shows whether it is a record or the list of them.
            with SpooledTemporaryFile(_HELD_IN_MEMORY) as held:
                held.write(first)
                while self.shape == "json-array" and (chunk := next(chunks, None)) is not None:
                    held.write(chunk)
                held.seek(0)
                yield start + (self._array_start.encode() if self.shape == "json-lines" else b"")
                yield from iter(lambda: held.read(_USUAL_PIECE), b"")
        else:
            yield start + first
        yield from chunks

    def _chunks(self) -> Iterator[bytes]:
        events: list[tuple[str, Any]] = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=self._is_lines)
        text = TextIOWrapper(self._bytes, json.detect_encoding(self._bytes.peek(4)[:4]))
        unfinished = 0
        try:
            # The parser rescans an unfinished value with each piece, so pieces grow with it.
            while piece := text.readline(size := max(_USUAL_PIECE, unfinished)):
                self._refuse_half_characters(piece, is_cut=len(piece) == size)
                self._send(parser, piece)
                unfinished = 0 if events else unfinished + len(piece)
                yield from self._convert(events)
                self._line += piece.endswith("\n")
            self._refuse_half_characters("", is_cut=False)
            self._send(parser, " ")  # ends a number that the file ends in
            parser.close()
            yield from self._convert(events)
        except ijson.JSONError as error:
            self._is_empty &= not events
            raise self._explain(error) from None
        except UnicodeDecodeError as error:
            raise SourceError(f"the text is not {error.encoding}; save it as UTF-8") from None
        yield "".join([*self._pieces, "</roots>"]).encode()

    def _send(self, parser: Any, piece: str) -> None:
        try:
            parser.send(piece.encode())
        except (ValueError, ArithmeticError, SystemError):
            # The last is how ijson's C code reports Python's limit on the digits of an int.
            cause = "a number has too many digits or too large an exponent; put quotes around it"
            raise SourceError(cause, self._line) from None

    def _convert(self, events: list[tuple[str, Any]]) -> Iterator[bytes]:
        for event, value in events:
            self._add(event, value)
        events.clear()
        if len(self._pieces) > 1000:
            yield "".join(self._pieces).encode()
            self._pieces.clear()

    def _add(self, event: str, value: Any) -> None:
        is_first, self._is_empty = self._is_empty, False
        if self.shape == "json-array" and not self._open:
            self.shape = "json-lines"
            self._pieces.append(f"</{elements.ITEM}>")
        if event == "map_key":
            if value in self._members[-1]:
                raise SourceError(f"the member {value!r} is given twice; remove one", self._line)
            self._members[-1].add(value)
            self._name = elements.element_name(value)
            return
        if event in ("end_map", "end_array"):
            self._pieces.append(self._open.pop()[0])
            self._members.pop()
            return
        item_name = self._open[-1][1] if self._open else elements.ITEM
        name = item_name or self._name
        if event == "start_map":
            self._start(name, elements.OBJECT, None)
        elif event != "start_array":
            kind, text = _scalar(value, is_item=item_name is not None)
            self._pieces.append(f"{self._start_tag(name, kind)}{text}</{name}>")
        elif is_first:
            self.shape, self._array_start = "json-array", self._start_tag(name, elements.ARRAY)
            self._push("", "", elements.ITEM)
        elif item_name:
            self._start(name, elements.ARRAY, elements.ITEM)
        else:
            self._push(f"<?{elements.ARRAY_TARGET} {name}?>", "", name)

    def _start(self, name: str, kind: str, item_name: str | None) -> None:
        self._push(self._start_tag(name, kind), f"</{name}>", item_name)

    def _push(self, start: str, end: str, item_name: str | None) -> None:
        self._pieces.append(start)
        self._open.append((end, item_name))
        self._members.append(set())

    def _start_tag(self, name: str, kind: str) -> str:
        return f'<{name} {elements.KIND}="{kind}" {elements.LINE}="{self._line}">'

    def _refuse_half_characters(self, piece: str, is_cut: bool) -> None:
        """Refuses unpaired surrogates, which the parser would replace with a question mark."""
        text, self._unchecked = self._unchecked + piece, ""
        for escape in _ESCAPES.finditer(text) if "\\" in text else ():
            if is_cut and escape.start() + _LONGEST_ESCAPE > len(text):
                self._unchecked = text[escape.start() :]
                return
            if half := escape[1]:
                raise SourceError(f"{half} is half of a character; mend or remove it", self._line)

    def _explain(self, error: Exception) -> SourceError:
        detail = error.args[0]
        cause = (detail.decode(errors="replace") if isinstance(detail, bytes) else detail).strip()
        cause, *context = cause.splitlines()
        cause = cause.rstrip(".").rpartition("error: ")[2]
        if "EOF" in cause:
            cause = "the file is empty" if self._is_empty else "the file is cut off"
            kind = NoMatchError if self._is_empty and self._is_lines else SourceError
            return kind(f"{cause}; fetch it again", self._line)
        if self._is_empty:
            return SourceError("this is not JSON; it may be an HTML error page", self._line)
        hint = "; if each line is a record, name the file .jsonl" if "trailing" in cause else ""
        near = f" near {context[0].strip()!r}" if context else ""
        return SourceError(f"not valid JSON{near}: {cause}{hint}", self._line)


def _scalar(value: Any, is_item: bool) -> tuple[str, str]:
    match value:
        case str():
            return elements.STRING, escape_text(elements.escape_text(value))
        case None:
            return elements.NULL_ITEM if is_item else elements.NULL_MEMBER, ""
        case bool():
            return elements.BOOLEAN, "true" if value else "false"
        case Decimal() if value.adjusted() in _PLAIN_EXPONENTS:
            return elements.NUMBER, format(value, "f")
    return elements.NUMBER, str(value)
