"""Rows of text as a walker builds them, and the frames that they are handed over in."""

from dataclasses import dataclass, field
from typing import Protocol

import polars as pl
from xxhash import xxh3_64_intdigest

from treespec_core.errors import SourceError
from treespec_core.flatten.streaming import Visitor
from treespec_core.spec import columns, layout
from treespec_core.spec.plan import Column, Opening, Plan

LINK = "_link"
"""The index in `Schema.links` of the link that a row hangs on; -1 for a root."""
CELL_LINE = "_line:"
"""Prefixes the column that has the line of each cell of a typed column."""

RAW_SCHEMA = {
    LINK: pl.Int32(),
    **{
        name: columns.DTYPES[name]
        for name in (
            *(columns.ID, columns.PARENT_ID, columns.FILE, columns.LINE),
            *(columns.SLOT, columns.SCOPE, columns.LAYOUT),
        )
    },
}

Unmapped = dict[str, tuple[int | None, int]]
"""Path to the first line that it was met on, and how often it was."""


class Walker(Visitor, Protocol):
    unmapped: Unmapped

    def start_file(self, key: str) -> None:
        """Forgets the elements left open by a file that failed. Its finished rows stay."""

    def drain(self) -> dict[str, pl.DataFrame]:
        """The rows finished since the last call, in the order in which they ended.

        Each table that has any gets RAW_SCHEMA, then a text column for each column that has a
        value, with a CELL_LINE column beside each typed one.
        """


def first_id(key: str) -> int:
    """A row's `_id` is this plus its place in the file, so ids also order the rows of a file."""
    return xxh3_64_intdigest(key.encode()) >> 2


def unmapped_error(path: str, line: int | None) -> SourceError:
    return SourceError(
        f"no field or child takes {path}; map it, or set meta.unmapped to keep or drop", line
    )


@dataclass(slots=True)
class OpenRow:
    opening: Opening | None
    """None for what surrounds the roots, which is not stored."""
    id: int | None = None
    parent_id: int | None = None
    line: int | None = None
    slot: int | None = None
    scope: str = ""
    layout: list[str] = field(default_factory=list)
    cells: dict[Column, tuple[str, int | None]] = field(default_factory=dict)
    unwritten: list[tuple[str, Column]] = field(default_factory=list)
    """The cells that have no place in the markup, each after its kind of mark."""
    found: set[Column] = field(default_factory=set)
    """The columns whose path has led to an element, even if that gave them no value."""
    opened: set[Opening] = field(default_factory=set)
    runs: int = 0
    last_run: tuple[Opening, int] | None = None

    def place_child(self, opening: Opening) -> int:
        """The slot of a child that comes next in the layout."""
        if self.last_run != (opening, len(self.layout)):
            member = opening.link.member if opening.link else ""
            self.layout.append(layout.mark(layout.RUN, f"{self.runs}:{member}"))
            self.last_run = (opening, len(self.layout))
            self.runs += 1
        return self.runs - 1


class RowBuffer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._rows: dict[str, list[tuple[object, ...]]] = {}
        self._cells: dict[str, list[dict[Column, tuple[str, int | None]]]] = {}

    def add(self, row: OpenRow, opening: Opening, file: str) -> None:
        for kind, column in row.unwritten:
            detail = layout.digest(row.cells[column][0]) + column.name
            row.layout.append(layout.mark(kind, detail))
        table = opening.table.table.name
        place = (opening.index, row.id, row.parent_id, file, row.line, row.slot)
        self._rows.setdefault(table, []).append((*place, row.scope, "".join(row.layout)))
        self._cells.setdefault(table, []).append(row.cells)

    def drain(self) -> dict[str, pl.DataFrame]:
        frames = {
            table: pl.DataFrame(rows, RAW_SCHEMA, orient="row").hstack(self._columns(table))
            for table, rows in self._rows.items()
        }
        self._rows, self._cells = {}, {}
        return frames

    def _columns(self, table: str) -> list[pl.Series]:
        rows = self._cells[table]
        filled = {column for cells in rows for column in cells}
        series = []
        for column in self._plan.tables[table].columns:
            if column in filled:
                texts, lines = zip(
                    *(cells.get(column, (None, None)) for cells in rows), strict=True
                )
                series.append(pl.Series(column.name, texts, pl.String))
                if column.is_typed:
                    series.append(pl.Series(CELL_LINE + column.name, lines, pl.Int64))
        return series
