"""One set of columns and types for each table, whatever each file had."""

from collections.abc import Callable, Mapping, Sequence
from sys import float_info

import polars as pl

from treespec_core.flatten.results import Flattened, common_type
from treespec_core.spec import columns
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import REPORT_SCHEMAS
from treespec_core.spec.discovered import display_path, is_discovered, name_columns
from treespec_core.spec.models import TypeName
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import DECIMAL_DIGITS, Digits, value_type

Frames = dict[str, pl.LazyFrame]
Scan = Callable[[str, pl.Schema], pl.LazyFrame]
"""Gives a table's staged rows in file order, with nulls in the columns that a file lacks."""
Names = Mapping[str, Mapping[str, str]]
"""By table and staged name, the column names that a store has published."""


def no_rows(table: str, dtypes: pl.Schema) -> pl.LazyFrame:
    """A Scan that gives only columns."""
    return pl.LazyFrame(schema=dtypes)


class Aligned:
    """The columns that the documents of some files gave, and their rows with those columns."""

    def __init__(self, schema: Schema, files: Sequence[Flattened], names: Names) -> None:
        self._schema, self._names = schema, names
        self.columns = {n: self._own_columns(table, files) for n, table in schema.tables.items()}

    def reports(self, scan: Scan) -> Frames:
        return {name: scan(name, REPORT_SCHEMAS[name]) for name in self._schema.reports}

    def _own_columns(self, table: Table, files: Sequence[Flattened]) -> list[ColumnInfo]:
        met: dict[str, set[TypeName | None]] = {}
        for file in files:
            for name, kind in file.extra_columns.get(table.name, {}).items():
                met.setdefault(name, set()).add(kind)
        taken = [*table.declared, *self._schema.source_columns(table)]
        names = name_columns(met, taken, self._names.get(table.name))

        own = []
        for name, field in table.fields.items():
            is_open = field.type == "decimal" and field.scale is None
            scale = _scale(_digits(files, table, name)) if is_open else field.scale
            own.append(ColumnInfo(name, field.type, "field", table.path_of(name), name, scale))
        for staged in sorted(names, key=lambda each: (not is_discovered(each), names[each])):
            kind = common_type(met[staged]) or "string"
            scale = _scale(_digits(files, table, staged)) if kind == "decimal" else None
            would_round = kind == "float" and _digits(files, table, staged).whole > float_info.dig
            if would_round or (kind == "decimal" and scale is None):
                kind = "string"
            if is_discovered(staged):
                path = f"{table.path}/{display_path(staged)}".removesuffix("/.")
                own.append(ColumnInfo(names[staged], kind, "discovered", path, staged, scale))
            else:
                own.append(ColumnInfo(names[staged], kind, "computed", None, staged, scale))
        return own

    def read(self, name: str, scan: Scan) -> pl.LazyFrame:
        table, timezone = self._schema.tables[name], self._schema.spec.meta.timezone
        own = {column.staged or "": column for column in self.columns[table.name]}
        dtypes = {
            staged: value_type(table.fields[staged]).staged_dtype
            if staged in table.fields
            else pl.String()
            for staged in own
        }
        dtypes |= {name: columns.DTYPES[name] for name in table.bookkeeping}
        frame = scan(table.name, pl.Schema(dtypes))
        values = []
        for staged, column in own.items():
            value = pl.col(staged)
            if column.scale is not None:
                value = value.cast(pl.Decimal(DECIMAL_DIGITS, column.scale))
            elif column.origin != "field":
                value = value_type(column.field_in(table), timezone).parse(value)
            values.append(value.alias(column.name))
        return frame.select(*values, *table.bookkeeping)


def _digits(files: Sequence[Flattened], table: Table, staged: str) -> Digits:
    return Digits.most(filter(None, {f.digits.get(table.name, {}).get(staged) for f in files}))


def _scale(most: Digits) -> int | None:
    """Decimals that fit no one column have none, and stay text.

    Those are what a hook added, or a field's in a segment from before decimals had limits.
    """
    return most.scale if most.whole + most.scale <= DECIMAL_DIGITS else None
