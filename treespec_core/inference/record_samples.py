"""Sampling the records that have an identifier, to tell later whether it identifies them."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from treespec_core.flatten.compiled.native import (
    CountingState,
    RankFilter,
    TapeNode,
    nearest_values,
)
from treespec_core.inference.words import is_about_change, kind_rank, words_of
from treespec_core.spec.layout import BLANK
from treespec_core.spec.routes import split_tag

LEVELS = 3
_MOST_VALUES, _MOST_COPIES, _MOST_IN_ONE_FILE = 64, 4, 2
_MOST_CELLS, _MOST_ELEMENTS = 24, 48
_CELL_VALUES = 2**16
_FIRST_NUMBER = re.compile(r"\D*0*1")
_FIRST_NUMBERS = 2**32

Sketch = tuple[int, ...]
"""A sample of the values nearest to an element. Each number packs a path's and a value's hash."""


class Copy(NamedTuple):
    file: int
    """A hash of the source file's key."""
    place: int
    """Its position among the copies in that file."""
    sketches: tuple[Sketch, ...]
    """A sketch of the identifier's element, then of each ancestor that could be the record."""


CopiesByRank = dict[int, list[Copy]]
"""The copies of each identifier, by its hash. The lowest are kept, so order does not matter."""


def merge_copies(some: CopiesByRank, others: CopiesByRank) -> CopiesByRank:
    return {
        rank: sorted({*some.get(rank, ()), *others.get(rank, ())})[:_MOST_COPIES]
        for rank in sorted({*some, *others})[:_MOST_VALUES]
    }


def counts_from_one(copies: CopiesByRank) -> bool:
    """Whether the sample has a first number, such as `1` or `F01`."""
    return any(rank < _FIRST_NUMBERS for rank in copies)


def cells_of(sketch: Sketch) -> dict[int, int]:
    return dict(divmod(cell, _CELL_VALUES) for cell in sketch)


def cell_key(steps: Iterable[str]) -> int:
    """Returns the hash of a path. `steps` are tags, with an @ before an attribute's."""
    key = 0
    for step in steps:
        key = _key_below(key, step)
    return key


class WalkState(CountingState):
    """The state of a walk that all of its samplers share."""

    def __init__(self) -> None:
        self.file, self.kind_ranking = 0, kind_rank
        self.open_depth = 0
        """The elements down to this depth are read in parts, and cannot be sketched."""

    def start(self, key: str) -> None:
        self.file = xxh3_64_intdigest(key.encode(errors="surrogateescape")) >> 16
        self.open_depth = 0


class Sampler(RankFilter):
    """Samples the identifiers at one path. It reads a record only if that enters the sample."""

    def __init__(self, walk_state: WalkState, depth: int) -> None:
        self.copies: CopiesByRank = {}
        self._walk_state, self._depth = walk_state, depth
        self.highest, self.most_in_one_file = 2**64 - 1, _MOST_IN_ONE_FILE

    def note(self, text: str, element: TapeNode) -> None:
        if not (value := text.strip(BLANK)):
            return
        rank = xxh3_64_intdigest(value.encode())
        if value[-1] == "1" and _FIRST_NUMBER.fullmatch(value):
            # Numbering that starts again in each file is sure to show at its first number.
            rank //= _FIRST_NUMBERS
        if rank > self.highest:
            return
        file, copies = self._walk_state.file, self.copies.setdefault(rank, [])
        if len(copies) == _MOST_COPIES and file >= copies[-1].file:
            return
        if (place := sum(copy.file == file for copy in copies)) < _MOST_IN_ONE_FILE:
            copy = Copy(file, place, tuple(self._sketches(element, value)))
            copies[:] = sorted([*copies, copy])[:_MOST_COPIES]
        if len(self.copies) > _MOST_VALUES:
            del self.copies[max(self.copies)]
            self.highest = max(self.copies)

    def _sketches(self, element: TapeNode, identifier: str) -> Iterator[Sketch]:
        for _ in range(min(LEVELS, self._depth - self._walk_state.open_depth)):
            yield _sketch(element, identifier)
            neighbours = (one for one in (element.previous, element.next) if one and one.is_element)
            if not element.parent or any(one.tag == element.tag for one in neighbours):
                return
            element = element.parent


def _sketch(record: TapeNode, identifier: str) -> Sketch:
    """Samples a record's values, except its identifier and those that differ between versions."""
    cells = nearest_values(record, identifier, _key_below, _MOST_CELLS, _MOST_ELEMENTS)
    return tuple([key * _CELL_VALUES + value % _CELL_VALUES for key, value in cells.items()])


@lru_cache(maxsize=2**14)
def _key_below(key: int, step: str) -> int:
    """Returns the hash of a path with one more step, or -1 if that step is a version or a time."""
    name = split_tag(step.removeprefix("@"))[1]
    if is_about_change(words := words_of(name)) or "version" in words:
        return -1
    return xxh3_64_intdigest(f"{key} {step[0] == '@'} {name}".encode()) % _CELL_VALUES
