"""The rows that the oracle builds, and the frames in which it returns them."""

from dataclasses import dataclass, field

import polars as pl

from treespec_core.flatten.rows import CELL_LINE, RAW_SCHEMA
from treespec_core.spec import layout
from treespec_core.spec.plan import Column, Opening, Plan


@dataclass(slots=True)
class OpenRow:
    opening: Opening | None
    """None for the dummy row above the roots, which is not stored."""
    id: int | None = None
    parent_id: int | None = None
    line: int | None = None
    slot: int | None = None
    scope: str = ""
    layout: list[str] = field(default_factory=list)
    cells: dict[Column, tuple[str, int | None]] = field(default_factory=dict)
    unwritten: list[tuple[str, Column]] = field(default_factory=list)
    """The cells that are not written in the markup, each with the kind of mark that it gets."""
    found: set[Column] = field(default_factory=set)
    """The columns whose path has led to an element, even if that gave them no value."""
    opened: set[Opening] = field(default_factory=set)
    runs: int = 0
    last_run: tuple[Opening, int] | None = None

    def place_child(self, opening: Opening) -> int:
        """Returns the slot of the next child row, and starts a new run if one is needed."""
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
