"""Feeding a document to a visitor piece by piece, and freeing each piece afterwards."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

from lxml import etree

from treespec_core.errors import SourceError
from treespec_core.flatten.growing_tree import GrowingTree
from treespec_core.flatten.json_reader import JsonReader
from treespec_core.flatten.xml_reader import XmlReader, explain, new_parser
from treespec_core.sources.opening import Content
from treespec_core.sources.source_file import DocumentShape, format_of, is_json_lines

Element = etree._Element

CHUNK_SIZE = 2**16


class Visitor(Protocol):
    """Receives each element once: either whole, or as `open`, batches of children and `close`."""

    def visit_root(self, root: Element) -> None:
        """Receives the whole document at once."""

    def open(self, element: Element) -> bool:
        """Receives an unfinished element: the root, or the next child of the open element.

        It has its attributes, its leading text and a child. Return False to get it whole instead.
        """

    def visit_children(self, parent: Element, count: int) -> None:
        """Receives the first `count` children of the open element, complete with their tails."""

    def close(self, element: Element) -> None:
        """Ends the open element. It has no more children, and its tail is complete."""


class Document:
    def __init__(
        self,
        key: str,
        content: Content,
        dtd: Path | None = None,
        chunk_size: int = CHUNK_SIZE,
        *,
        marks_defaults: bool = False,
    ) -> None:
        """`marks_defaults` puts `layout.DTD_DEFAULTS` before the attributes that a DTD supplies."""
        self._reader: JsonReader | XmlReader
        if format_of(key) == "json":
            self._reader, dtd = JsonReader(content, is_json_lines(key)), None
        else:
            self._reader = XmlReader(content, chunk_size, dtd is not None, marks_defaults)
        self._new_parser = partial(new_parser, dtd, marks_defaults)

    @property
    def shape(self) -> DocumentShape:
        """The document's shape, which is known only once it has been read."""
        return self._reader.shape if isinstance(self._reader, JsonReader) else "xml"

    def stream(self, visitor: Visitor) -> Iterator[None]:
        """Feeds the visitor, and yields after each chunk so that the caller can flush rows."""
        chunks = iter(self._reader)
        head = list(islice(chunks, 2))
        if len(head) < 2:
            visitor.visit_root(self._parse(head))
            return
        try:
            with GrowingTree(head[0], self._new_parser) as tree:
                open_elements = _OpenElements(visitor)
                for chunk in chain([tree.start, head[1]], chunks):
                    if (root := tree.feed(chunk)) is not None:
                        open_elements.advance(root)
                    yield
                open_elements.finish(tree.close())
        except etree.XMLSyntaxError as error:
            raise self._explain(error) from None

    def whole(self) -> Element:
        """Returns the root element, with the whole document in memory below it."""
        return self._parse(self._reader)

    def _parse(self, chunks: Iterable[bytes]) -> Element:
        parser = self._new_parser()
        try:
            for chunk in chunks:
                parser.feed(chunk)
            return parser.close()
        except etree.XMLSyntaxError as error:
            raise self._explain(error) from None

    def _explain(self, error: etree.XMLSyntaxError) -> SourceError:
        return (self._reader.explain if isinstance(self._reader, XmlReader) else explain)(error)


class _OpenElements:
    """The open elements: the root, its last child if that is large, and so on down."""

    def __init__(self, visitor: Visitor) -> None:
        self._visitor = visitor
        self._open: list[Element] = []

    def advance(self, root: Element) -> None:
        if not self._open and not self._try_to_open(root):
            return
        ended = (d for d in range(1, len(self._open)) if self._open[d].getnext() is not None)
        closed_any = self._close_down_to(next(ended, len(self._open)))
        # A last child that has outlasted a whole chunk is too large to wait for.
        while not self._release(len(self._open[-1]) - 1) and not closed_any:
            if not self._try_to_open(self._open[-1][0]):
                return

    def finish(self, root: Element) -> None:
        if not self._close_down_to(0):
            self._visitor.visit_root(root)

    def _try_to_open(self, element: Element) -> bool:
        if opened := len(element) > 0 and self._visitor.open(element):
            self._open.append(element)
        return opened

    def _release(self, count: int) -> bool:
        if count > 0:
            self._visitor.visit_children(self._open[-1], count)
            del self._open[-1][:count]
        return count > 0

    def _close_down_to(self, depth: int) -> bool:
        closes_any = len(self._open) > depth
        while len(self._open) > depth:
            self._release(len(self._open[-1]))
            element = self._open.pop()
            self._visitor.close(element)
            if self._open:
                self._open[-1].remove(element)
        return closes_any


def whole_document(content: Content, dtd: Path | None = None) -> Element:
    """Parses a whole XML document into memory, and returns its root."""
    return Document("document.xml", content, dtd).whole()
