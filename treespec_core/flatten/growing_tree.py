"""Access to a document's root while the document is still being parsed.

lxml gives out nodes only as events, and watching for elements slows its parser by a seventh. So
where the encoding allows, an empty comment goes before the root, and only comments are watched.
"""

import re
from collections.abc import Callable
from typing import Any, Self

from lxml import etree

_HANDLE = b"<!---->"
_BEFORE_HANDLE = re.compile(rb"(\xef\xbb\xbf)?(<\?xml\s[^>]*>|(?=\s*<[^\0?]))")


class GrowingTree:
    def __init__(self, first_chunk: bytes, new_parser: Callable[..., Any]) -> None:
        found = _BEFORE_HANDLE.match(first_chunk)
        self.start = found[0] + _HANDLE + first_chunk[found.end() :] if found else first_chunk
        """The bytes to feed in place of the first chunk."""
        self._has_handle = bool(found)
        self._parser = new_parser(events=["comment" if found else "start"])
        self._first: etree._Element | None = None
        self._root: etree._Element | None = None

    def feed(self, chunk: bytes) -> etree._Element | None:
        """Parses a chunk, and returns the root once its start tag has been read."""
        self._parser.feed(chunk)
        return self._find_root()

    def close(self) -> etree._Element:
        root: etree._Element = self._parser.close()
        self._find_root()
        return root

    def _find_root(self) -> etree._Element | None:
        for _, node in self._parser.read_events():
            self._first = node if self._first is None else self._first
        if self._root is None and self._first is not None:
            self._root = self._first.getroottree().getroot()
            if self._root is not None and self._has_handle:
                etree.Element("elsewhere").append(self._first)
        return self._root

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, etree.XMLSyntaxError) and self._has_handle and error.lineno == 1:
            error.position = 1, error.position[1] - len(_HANDLE)
