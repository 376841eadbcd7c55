"""The text that each cell is written as."""

from collections.abc import Sequence

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.flatten.python_values import as_text
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import SPELLINGS
from treespec_core.spec.hooks import HookRegistry, run_hooks
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.schema import Table
from treespec_core.spec.value_types import (
    DECIMAL_DIGITS,
    Digits,
    ValueType,
    is_typed,
    value_type,
)


def cell_texts(
    rows: pl.DataFrame, table: Table, columns: Sequence[ColumnInfo], timezone: str
) -> pl.DataFrame:
    """A cell is written as it was spelled, for as long as that spelling means its value."""
    kinds = {
        column.name: value_type(column.field_in(table), timezone)
        for column in columns
        if rows.schema[column.name] != pl.String
    }
    spellings = pl.DataFrame()
    if kinds and rows[SPELLINGS].null_count() < rows.height:
        spellings = (
            rows[SPELLINGS]
            .str.json_decode(pl.Struct(dict.fromkeys(kinds, pl.String)))
            .struct.unnest()
        )
    texts = []
    for name in (column.name for column in columns):
        text = pl.col(name)
        if name in kinds:
            text = kinds[name].show(text) if rows[name].count() else pl.lit(None, pl.String)
        if name in spellings.columns and spellings[name].count():
            spelling = pl.lit(spellings[name])
            meaning = kinds[name].parse(spelling).cast(rows.schema[name], strict=False)
            holds = spelling.is_not_null() & meaning.eq_missing(pl.col(name))
            text = pl.when(holds).then(spelling).otherwise(text)
        texts.append(text.alias(name))
    return rows.with_columns(texts).select(column.name for column in columns)


def conformed(values: pl.Series, column: ColumnInfo, field: FieldSpec, timezone: str) -> pl.Series:
    """A user's values in the column's own type. Raises rather than lose anything."""
    kind = value_type(field.model_copy(update={"format": None}), timezone)
    stored = kind.staged_dtype if column.scale is None else pl.Decimal(DECIMAL_DIGITS, column.scale)
    if values.dtype == stored:
        return values
    texts = pl.Series(values.name, map(as_text, values), pl.String)
    if not is_typed(field):
        return texts
    result = _parsed(texts, kind, column.scale)
    if lost := texts.filter(result.is_null() & texts.is_not_null()).head(1).to_list():
        raise TreespecError(f"{lost[0]!r} in {column.name} does not fit the type {field.type}")
    return result


def _parsed(texts: pl.Series, kind: ValueType, scale: int | None) -> pl.Series:
    text = pl.first().str.replace(r"\.0+$", "") if kind.field.type == "int" else pl.first()
    values = texts.to_frame().select(kind.parse(text).alias(texts.name))
    if scale is not None:
        if kind.field.scale is None:
            most = values.select(Digits.of(pl.first())).max().fill_null(0)
            scale = max(scale, Digits(*most.row(0)).scale)
        values = values.cast(pl.Decimal(DECIMAL_DIGITS, scale), strict=False)
    return values.to_series()


def after_hooks(
    rows: pl.DataFrame,
    table: Table,
    columns: Sequence[ColumnInfo],
    hooks: HookRegistry,
    timezone: str,
) -> pl.DataFrame:
    own = rows.select(column.name for column in columns).iter_rows(named=True)
    results = [run_hooks(hooks, table.node, "on_build", row) for row in own]
    for column in columns:
        texts = pl.Series(
            column.name, [as_text(row.get(column.name)) for row in results], pl.String
        )
        try:
            rows = rows.with_columns(conformed(texts, column, column.field_in(table), timezone))
        except TreespecError:
            # The hook has turned the values back into the document's own words.
            rows = rows.with_columns(texts)
    return rows
