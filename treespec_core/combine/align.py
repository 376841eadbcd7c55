"""One set of columns and types for each table, whatever each file had."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from treespec_core.flatten.casting import reject_columns, spellings
from treespec_core.flatten.results import Flattened, common_type
from treespec_core.spec import columns
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import LINE, REJECTS, REPORT_SCHEMAS, SPELLINGS
from treespec_core.spec.discovered import display_path, is_discovered, name_columns
from treespec_core.spec.models import TypeName
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import DECIMAL_DIGITS, Digits, value_type, whole_digits

Frames = dict[str, pl.LazyFrame]
Scan = Callable[[str, pl.Schema], pl.LazyFrame]
"""Gives a table's staged rows in file order, with nulls in the columns that a file lacks."""
Names = Mapping[str, Mapping[str, str]]
"""By table and staged name, the column names that a store has published."""

_INT_DIGITS = 19


class Aligned:
    """The rows of some files, one file after another, with the columns that documents gave."""

    def __init__(
        self, schema: Schema, files: Sequence[Flattened], scan: Scan, names: Names
    ) -> None:
        self._schema, self._files, self._names = schema, files, names
        self.columns = {name: self._own_columns(table) for name, table in schema.tables.items()}
        self.reports: Frames = {name: scan(name, each) for name, each in REPORT_SCHEMAS.items()}
        self.frames: Frames = {name: self._read(each, scan) for name, each in schema.tables.items()}

    def _own_columns(self, table: Table) -> list[ColumnInfo]:
        met: dict[str, set[TypeName | None]] = {}
        for file in self._files:
            for name, kind in file.extra_columns.get(table.name, {}).items():
                met.setdefault(name, set()).add(kind)
        taken = [*table.fields, *self._schema.source_columns(table)]
        names = name_columns(met, taken, self._names.get(table.name))

        own = []
        for name, field in table.fields.items():
            scale = self._digits(table, name, field.type)[1] if field.scale is None else field.scale
            own.append(ColumnInfo(name, field.type, "field", table.path_of(name), name, scale))
        for staged in sorted(names, key=lambda each: (not is_discovered(each), names[each])):
            kind = common_type(met[staged]) or "string"
            scale = self._digits(table, staged, kind)[1]
            if is_discovered(staged):
                path = f"{table.path}/{display_path(staged)}".removesuffix("/.")
                own.append(ColumnInfo(names[staged], kind, "discovered", path, staged, scale))
            else:
                own.append(ColumnInfo(names[staged], kind, "computed", None, staged, scale))
        return own

    def _digits(self, table: Table, staged: str, kind: TypeName) -> tuple[int, int | None]:
        if kind != "decimal":
            return 0, None
        sizes = {file.digits.get(table.name, {}).get(staged) for file in self._files}
        most = Digits.most(filter(None, sizes))
        return max(most.whole, _INT_DIGITS), most.scale

    def _read(self, table: Table, scan: Scan) -> pl.LazyFrame:
        timezone = self._schema.spec.meta.timezone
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
            if column.origin != "field":
                value = value_type(column.field_in(table), timezone).parse(value)
            if column.scale is not None:
                if self._digits(table, staged, "decimal")[0] + column.scale > DECIMAL_DIGITS:
                    frame = self._reject_overflow(frame, table, staged, column.scale)
                value = value.cast(pl.Decimal(DECIMAL_DIGITS, column.scale))
            values.append(value.alias(column.name))
        return frame.select(*values, *table.bookkeeping)

    def _reject_overflow(
        self, frame: pl.LazyFrame, table: Table, name: str, scale: int
    ) -> pl.LazyFrame:
        """Another file's places can leave too few digits for a value that fitted by itself."""
        text = pl.col(name)
        too_long = whole_digits(text) + scale > DECIMAL_DIGITS
        rejects = frame.filter(too_long).select(reject_columns(table, name, text, pl.col(LINE)))
        self.reports[REJECTS] = pl.concat([self.reports[REJECTS], rejects])
        known = pl.col(SPELLINGS).str.json_decode(pl.Struct({name: pl.String})).struct[0]
        spelled = spellings([name], earlier=[pl.col(SPELLINGS)])
        return frame.with_columns(
            pl.when(too_long & known.is_null()).then(spelled).otherwise(SPELLINGS).alias(SPELLINGS),
            pl.when(~too_long).then(text).alias(name),
        )
