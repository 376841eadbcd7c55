"""Finding the records that breaches hold back, with all their rows."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from treespec_core.spec.columns import (
    FILE,
    HELD_SCHEMA,
    ID,
    MEMBER,
    PARENT_ID,
    PARENT_TABLE,
    QUARANTINE,
    REPORT_SCHEMAS,
    held_rows_of,
)
from treespec_core.spec.schema import Schema, Table

_TABLE = "_table"


class _Ancestor(NamedTuple):
    table: str
    parent: int | None
    is_part_of_parent: bool
    cells: str


class Quarantine:
    """Of all rows it keeps the ids, and of those above a breach the cells."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._rules = schema.dedup_rules
        self._wanted: set[int] = set()
        self._ancestors: dict[int, _Ancestor] = {}
        self._lineage: list[tuple[str, pl.DataFrame]] = []

    def want(self, ids: Iterable[int]) -> None:
        """Notes rows that break a rule, before `see` gets them."""
        self._wanted.update(ids)

    def see(self, staged: Mapping[str, pl.DataFrame]) -> None:
        """Takes the next rows. A parent ends after its children, so it comes with them or later."""
        for name, rows in staged.items():
            self._lineage.append((name, rows[[each for each in HELD_SCHEMA if each in rows]]))
        sought = self._wanted - self._ancestors.keys()
        while sought:
            is_sought = pl.col(ID).is_in(pl.Series(list(sought), dtype=pl.Int64).implode())
            found: dict[int, _Ancestor] = {}
            for name, rows in staged.items():
                found |= _described(self._schema.tables[name], rows.filter(is_sought))
            self._ancestors |= found
            sought = {p for each in found.values() if (p := each.parent) is not None} - self._wanted
            self._wanted |= sought

    def tables(self, breaches: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Returns `_quarantine`, and for each table the list of its rows that are held back."""
        heads = [self._record_of(id) for id in breaches[ID]]
        records = [self._ancestors[head] for head in heads]
        texts = {cells: _without_nulls(cells) for cells in {each.cells for each in records}}
        report = breaches.with_columns(
            record_table=pl.Series([each.table for each in records]),
            record=pl.Series([texts[each.cells] for each in records]),
        )
        held = self._with_descendants(pl.Series(heads).unique(), breaches["file"].unique())
        parts = held.sort(FILE, ID).partition_by(_TABLE, as_dict=True, include_key=False)
        lists = {held_rows_of(table): rows for (table,), rows in parts.items()}
        return {QUARANTINE: report.cast(REPORT_SCHEMAS[QUARANTINE]), **lists}

    def _record_of(self, id: int) -> int:
        """Returns the record that a row is in, or else the nearest row that stands by itself."""
        chain = [id]
        while (parent := self._ancestors[chain[-1]].parent) is not None:
            chain.append(parent)
        if records := [each for each in chain if self._ancestors[each].table in self._rules]:
            return records[-1 if self._rules[self._ancestors[records[0]].table].cascade else 0]
        return next(each for each in chain if not self._ancestors[each].is_part_of_parent)

    def _with_descendants(self, heads: pl.Series, files: pl.Series) -> pl.DataFrame:
        named = (rows.with_columns(pl.lit(name).alias(_TABLE)) for name, rows in self._lineage)
        rows = pl.concat([HELD_SCHEMA.to_frame(), *named], how="diagonal")
        rows = rows.filter(pl.col(FILE).is_in(files.implode()))
        levels = [rows.filter(pl.col(ID).is_in(heads.implode()))]
        while levels[-1].height:
            levels.append(rows.filter(pl.col(PARENT_ID).is_in(levels[-1][ID].implode())))
        return pl.concat(levels).unique(ID)


def _without_nulls(cells: str) -> str:
    """Which columns a batch has depends on its other files."""
    filled = {name: value for name, value in json.loads(cells).items() if value is not None}
    return json.dumps(filled, ensure_ascii=False)


def _described(table: Table, rows: pl.DataFrame) -> dict[int, _Ancestor]:
    if rows.is_empty():
        return {}
    others = sorted(name for name in rows.columns if name[0] != "_" and name not in table.fields)
    own = [*(name for name in table.fields if name in rows), *others]
    texts = rows.select(pl.struct(own).struct.json_encode())[:, 0] if own else ["{}"] * rows.height
    places = rows[[name for name in (ID, PARENT_ID, PARENT_TABLE, MEMBER) if name in rows]]
    found = {}
    for place, cells in zip(places.iter_rows(named=True), texts, strict=True):
        is_part = place.get(PARENT_ID) is not None and any(
            not link.many
            and place.get(PARENT_TABLE, link.parent) == link.parent
            and place.get(MEMBER, link.member) == link.member
            for link in table.up
        )
        found[place[ID]] = _Ancestor(table.name, place.get(PARENT_ID), is_part, cells)
    return found
