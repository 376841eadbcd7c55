"""A layout split at its marks, so that many rows can be written with it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from treespec_core.spec import layout

ADDED_SLOT = -2
"""The slot of added or moved rows, which the original layout has no mark for."""


class OpenRow(NamedTuple):
    """A row that is written before its children are read."""

    pieces: list[str]
    """The markup before, between and after its runs."""
    runs: list[Iterator["Markup"]]
    """The rows of each run, to be taken in order."""


Markup = str | OpenRow


class Template:
    def __init__(self, text: str, indexes: Mapping[str, int]) -> None:
        """`indexes` maps each staged column name to the index of its cell in a row."""
        self.pieces = text.split(layout.MARK)
        self.cells: list[tuple[int, int, str]] = []
        """For each cell's mark: its index in `pieces`, the cell's index, and its kind."""
        self.runs: list[tuple[int, tuple[str, int]]] = []
        """For each run of child rows: its index in `pieces`, and its member and slot."""
        self.digests: list[tuple[int, str, str]] = []
        """For each mark that has a digest of its cell: the cell's index, the digest, the kind."""
        for at in range(1, len(self.pieces), 2):
            kind, detail = self.pieces[at][0], self.pieces[at][1:]
            self.pieces[at] = ""
            if kind == layout.RUN:
                slot, _, member = detail.partition(":")
                self.runs.append((at, (member, int(slot))))
            elif kind in (layout.INLINE, layout.OVERLAP, layout.DEFAULT):
                digest, name = detail[: layout.DIGEST_LENGTH], detail[layout.DIGEST_LENGTH :]
                if name in indexes:
                    self.digests.append((indexes[name], digest, kind))
            elif detail in indexes:
                self.cells.append((at, indexes[detail], kind))
        self.marked = frozenset(
            [*(index for _, index, _ in self.cells), *(index for index, _, _ in self.digests)]
        )
        self.places = frozenset(place for _, place in self.runs)
