"""Feeding a document to a visitor piece by piece, and freeing each piece afterwards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from treespec_core.flatten.compiled.native import Tape, TapeNode
from treespec_core.flatten.json_reader import JsonReader
from treespec_core.flatten.xml_reader import XmlReader
from treespec_core.sources.opening import Content
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec.models import FileFormat

CHUNK_SIZE = 2**16


class Visitor(Protocol):
    """Receives each element once: either whole, or as `open`, batches of children and `close`."""

    def visit_root(self, root: TapeNode) -> None:
        """Receives a whole document at once."""

    def open(self, element: TapeNode) -> bool:
        """Receives an unfinished element: the root, or the next child of the open element.

        It has its attributes, its leading text and a child. Return False to get it whole instead.
        """

    def visit_children(self, parent: TapeNode, count: int) -> None:
        """Receives the first `count` children of the open element, complete with their tails."""

    def close(self, element: TapeNode) -> None:
        """Ends the open element. It has no more children, and its tail is complete."""


class Document:
    def __init__(
        self,
        format: FileFormat,
        content: Content,
        dtd: Path | None = None,
        chunk_size: int = CHUNK_SIZE,
        *,
        marks_defaults: bool = False,
        first_line: int = 1,
    ) -> None:
        """`marks_defaults` puts `layout.DTD_DEFAULTS` before the attributes that a DTD supplies.

        `first_line` is for a piece of JSON Lines.
        """
        self._reader: JsonReader | XmlReader
        if format != "xml":
            self._reader = JsonReader(content, chunk_size, format == "jsonl", first_line)
        else:
            self._reader = XmlReader(content, chunk_size, dtd, marks_defaults)

    @property
    def shape(self) -> DocumentShape:
        """The document's shape, as far as it has been read."""
        return self._reader.shape

    def fill(self, tape: Tape) -> Iterator[bool]:
        """Parses a chunk at a time, and yields whether a root has ended."""
        return self._reader.fill(tape)

    def stream(self, visitor: Visitor, tape: Tape) -> Iterator[None]:
        """Feeds the visitor, and yields after each chunk so that the caller can flush rows.

        Names are interned by the tape, so a visitor that outlives a file should keep one tape.
        """
        open_elements = _OpenElements(visitor, tape)
        for has_ended in self.fill(tape):
            if root := tape.root:
                (open_elements.finish if has_ended else open_elements.advance)(root)
            yield

    def roots(self) -> Iterator[TapeNode]:
        """Yields each outermost element, with its whole document on the tape below it."""
        tape = Tape()
        for has_ended in self.fill(tape):
            if has_ended and (root := tape.root):
                yield root


class _OpenElements:
    """The open elements: the root, its last child if that is large, and so on down."""

    def __init__(self, visitor: Visitor, tape: Tape) -> None:
        self._visitor, self._tape = visitor, tape
        self._open: list[TapeNode] = []

    def advance(self, root: TapeNode) -> None:
        if not self._open and not self._try_to_open(root):
            return
        ended = (depth for depth, each in enumerate(self._open) if each.next)
        closed_any = self._close_down_to(next(ended, len(self._open)))
        # A last child that has outlasted a whole chunk is too large to wait for.
        while not self._release(len(self._open[-1]) - 1) and not closed_any:
            if not self._try_to_open(self._open[-1].first):
                return

    def finish(self, root: TapeNode) -> None:
        if not self._close_down_to(0):
            self._visitor.visit_root(root)

    def _try_to_open(self, element: TapeNode | None) -> bool:
        if not (element and element.first and self._visitor.open(element)):
            return False
        self._open.append(element)
        return True

    def _release(self, count: int) -> bool:
        if count > 0:
            self._visitor.visit_children(self._open[-1], count)
            self._tape.release(self._open[-1], count)
        return count > 0

    def _close_down_to(self, depth: int) -> bool:
        closes_any = len(self._open) > depth
        while len(self._open) > depth:
            self._release(len(self._open[-1]))
            self._visitor.close(self._open.pop())
            if self._open:
                self._tape.release(self._open[-1], 1)
        return closes_any
