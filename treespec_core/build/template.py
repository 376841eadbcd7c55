"""A layout, taken apart once so that any number of rows can be written with it."""

from collections.abc import Mapping

from treespec_core.spec import layout

ADDED_SLOT = -2
"""The slot of the run that amending a layout adds for rows that have no place in it."""


class Template:
    def __init__(self, text: str, indexes: Mapping[str, int]) -> None:
        """`indexes` says where in a row the cell of each staged name is."""
        self.pieces = text.split(layout.MARK)
        self.cells: list[tuple[int, int, str]] = []
        """The piece that it replaces, the cell's index, and the kind of mark."""
        self.runs: list[tuple[int, tuple[str, int]]] = []
        """The piece that it replaces, and the member and slot of its rows."""
        self.digests: list[tuple[int, str, str]] = []
        """For cells that are not written as they stand: the index, digest and kind of mark."""
        for at in range(1, len(self.pieces), 2):
            kind, detail = self.pieces[at][0], self.pieces[at][1:]
            self.pieces[at] = ""
            if kind == layout.RUN:
                slot, _, member = detail.partition(":")
                self.runs.append((at, (member, int(slot))))
            elif kind in (layout.INLINE, layout.ECHO, layout.DEFAULT):
                digest, name = detail[: layout.DIGEST_LENGTH], detail[layout.DIGEST_LENGTH :]
                if name in indexes:
                    self.digests.append((indexes[name], digest, kind))
            elif detail in indexes:
                self.cells.append((at, indexes[detail], kind))
        self.marked = frozenset(
            [*(index for _, index, _ in self.cells), *(index for index, _, _ in self.digests)]
        )
        self.places = frozenset(place for _, place in self.runs)
