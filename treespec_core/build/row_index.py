"""Rows with their cells as text, indexed by parent."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import polars as pl

from treespec_core.build.amend import TableRoutes
from treespec_core.build.cells import after_hooks, cell_texts
from treespec_core.spec import columns
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.discovered import path_for_name, route_of
from treespec_core.spec.hooks import HookRegistry, has_hooks
from treespec_core.spec.layout import OVERLAP_SLOT
from treespec_core.spec.plan import path_columns
from treespec_core.spec.routes import Format, Route, Routes
from treespec_core.spec.schema import Schema, Table

_NEEDS_CARE = r'[&<>"\x00-\x1f\x{f8fe}\x{fffe}\x{ffff}]'


class TableWriter:
    def __init__(self, schema: Schema, table: Table, own: Sequence[ColumnInfo]) -> None:
        self._schema, self.table = schema, table
        self.columns = [column for column in own if column.staged]
        self.names = [column.staged or "" for column in self.columns]
        self.indexes = {name: index for index, name in enumerate(self.names)}
        self.own_names = [
            i for i, each in enumerate(self.columns) if each.name in table.name_fields
        ]
        """The indexes of the cells that hold the name of the row's element."""
        unmarked = {*schema.copied_columns(table), *table.name_fields, *table.uri_fields}
        writable = {i: each for i, each in enumerate(self.columns) if each.name not in unmarked}
        self.required = frozenset(i for i, each in writable.items() if each.origin != "computed")
        """The indexes of the cells that must be added to a layout that has no mark for them."""
        self.in_new_rows = frozenset(writable) if table.is_open else self.required
        self.member_of = {link.table: link.member for link in reversed(table.down)}
        self.ways = cache(self._ways)

    def _ways(self, format: Format) -> TableRoutes:
        routes = Routes(self._schema, format)

        def route(column: ColumnInfo) -> Route:
            if column.origin == "field":
                return routes.to_field(self.table, column.name)[0]
            is_met = column.origin == "discovered"
            return route_of(column.staged or "" if is_met else path_for_name(column.name), format)

        of_element = {*self.table.name_fields, *self.table.uri_fields}
        values = [column for column in self.columns if column.name not in of_element]
        several = (n for n, each in self.table.fields.items() if len(path_columns(n, each)) > 1)
        return TableRoutes(
            {column.staged or "": (route(column), column.type) for column in values},
            {link.member: (routes.to_child(link)[0], link) for link in self.table.down},
            {name: routes.to_field(self.table, name) for name in several},
        )


class IndexedRow(NamedTuple):
    writer: TableWriter
    cells: tuple[Any, ...]
    id: int
    parent_id: int | None
    member: str | None
    slot: int | None
    file: str
    scope: str | None
    layout: str | None
    filled: int
    """How many of the writer's required cells are not null."""
    needs_escaping: bool


class RowIndex:
    """Root rows by the key of their source file, and all others by the `_id` of their parent."""

    def __init__(
        self, schema: Schema, own: Mapping[str, Sequence[ColumnInfo]], hooks: HookRegistry
    ) -> None:
        self._schema, self._hooks = schema, hooks
        self._writer = cache(lambda name: TableWriter(schema, schema.tables[name], own[name]))
        self._rows: dict[str | int, list[IndexedRow]] = {}
        self._moved: dict[str | int, list[IndexedRow]] = {}

    def add(self, frames: Mapping[str, pl.DataFrame], *, are_moved: bool = False) -> None:
        """The rows that `are_moved` are kept apart, and are never popped or cleared."""
        index = self._moved if are_moved else self._rows
        for name, frame in frames.items():
            if frame.is_empty():
                continue
            for row in _rows(self._writer(name), frame, self._schema, self._hooks):
                if row.parent_id is None:
                    index.setdefault(row.file, []).append(row)
                elif row.slot != OVERLAP_SLOT:
                    index.setdefault(row.parent_id, []).append(row)

    def below(self, parent: str | int) -> list[IndexedRow]:
        rows = self._rows.get(parent, [])
        return rows + self._moved[parent] if parent in self._moved else rows

    def has_moved_below(self, parent: int) -> bool:
        return parent in self._moved

    def pop(self, parent: str | int) -> list[IndexedRow]:
        return self._rows.pop(parent, [])

    def clear(self) -> None:
        self._rows.clear()


def _rows(
    writer: TableWriter, frame: pl.DataFrame, schema: Schema, hooks: HookRegistry
) -> list[IndexedRow]:
    table, timezone = writer.table, schema.spec.meta.timezone
    if has_hooks(hooks, table.node, "on_build"):
        frame = after_hooks(frame, table, writer.columns, hooks, timezone)
    nothing = [None] * frame.height
    cells, filled, needs_escaping = [()] * frame.height, [0] * frame.height, nothing
    if writer.columns:
        texts = cell_texts(frame, table, writer.columns, timezone)
        present = (pl.nth(index).is_not_null().cast(pl.Int32) for index in writer.required)
        facts = texts.select(
            filled=pl.sum_horizontal(pl.repeat(0, pl.len()), *present),
            special=pl.any_horizontal(pl.all().str.contains(_NEEDS_CARE)),
        )
        cells, (filled, needs_escaping) = texts.rows(), (each.to_list() for each in facts)
    names = (columns.ID, columns.PARENT_ID, columns.MEMBER, columns.SLOT)
    places = (frame[name].to_list() if name in frame.columns else nothing for name in names)
    shared = (_shared(frame[name]) for name in (columns.FILE, columns.SCOPE, columns.LAYOUT))
    parts = zip(
        [writer] * frame.height, cells, *places, *shared, filled, needs_escaping, strict=True
    )
    return list(map(IndexedRow._make, parts))


def _shared(texts: pl.Series) -> list[str | None]:
    """Returns the texts with equal ones as one Python object, to be stored and hashed once."""
    distinct = texts.unique()
    positions = texts.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return list(map(distinct.to_list().__getitem__, positions.to_list()))
