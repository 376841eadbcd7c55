"""Cutting JSON Lines between records, so that several processes can walk one file."""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from io import BytesIO
from typing import NamedTuple

from treespec_core.flatten.compiled.native import Tape, Walker
from treespec_core.flatten.recognition import Recognized, Recognizer
from treespec_core.flatten.rows import Unmapped
from treespec_core.flatten.streaming import Document
from treespec_core.sources.opening import Content
from treespec_core.spec.plan import Plan
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec

PIECE_BYTES = 8 * 2**20

_BETWEEN_RECORDS = re.compile(rb"\}[ \t\r]*\n\s*(?=\{)")
"""No string holds a line feed, and within a value a comma would stand here."""
_FIRST_RECORD = re.compile(rb"(\xef\xbb\xbf)?\s*\{[^\0]")
_STEP_BYTES = 2**16


class Piece(NamedTuple):
    key: str
    data: bytes
    first_line: int


class WalkedPiece(NamedTuple):
    rows: dict[str, bytes]
    """By table, as compressed Arrow. The ids are those for the start of the file."""
    row_count: int
    unmapped: Unmapped
    matched: int
    recognized: Recognized


WalkPieces = Callable[[Iterable[Piece]], Iterator[WalkedPiece]]
"""Yields in order what a PieceWalker gives for each."""


def can_be_cut(content: Content) -> bool:
    head = content.read(PIECE_BYTES)
    return bool(_FIRST_RECORD.match(head) and _BETWEEN_RECORDS.search(head))


def pieces_of(key: str, content: Content) -> Iterator[Piece]:
    line, rest = 1, b""
    while parts := list(filter(None, [rest, content.read(PIECE_BYTES)])):
        while (rest := content.read(_STEP_BYTES)) and not (cut := _BETWEEN_RECORDS.search(rest)):
            parts.append(rest)
        end = cut.end() if rest and cut else 0
        data, rest = b"".join([*parts, rest[:end]]), rest[end:]
        yield Piece(key, data, line)
        line += data.count(b"\n")
        if b"\r" in data:
            line += data.count(b"\r") - data.count(b"\r\n")


class PieceWalker:
    def __init__(self, spec: TreeSpec) -> None:
        self._plan = Plan(Schema(spec), "json")
        self._walker, self._tape = Walker(self._plan), Tape()

    def __call__(self, piece: Piece) -> WalkedPiece:
        walker, recognizer = self._walker, Recognizer(self._plan, self._walker)
        walker.start_file(piece.key)
        content = Content(BytesIO(piece.data), len(piece.data))
        try:
            for _ in Document("jsonl", content, first_line=piece.first_line).stream(
                recognizer, self._tape
            ):
                pass
        finally:
            frames = walker.drain()
        rows = {n: raw.write_ipc(None, compression="lz4").getvalue() for n, raw in frames.items()}
        return WalkedPiece(
            rows, walker.row_count, walker.unmapped, walker.matched, recognizer.recognized
        )


def walk_piece(pickled_spec: bytes, piece: Piece) -> WalkedPiece:
    """Runs in a worker, which compiles the spec once and imports nothing of the store."""
    return _walker(pickled_spec)(piece)


@cache
def _walker(pickled_spec: bytes) -> PieceWalker:
    return PieceWalker(pickle.loads(pickled_spec))
