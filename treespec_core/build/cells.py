"""Turning typed cells back into text."""

from collections.abc import Sequence

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.flatten.python_values import as_text
from treespec_core.flatten.stacking import grouped, stacked, unstacked
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import LAYOUT, SPELLINGS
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

_AS_READ = "_as_read:"


def marked_as_read(rows: pl.LazyFrame, columns: Sequence[ColumnInfo]) -> pl.LazyFrame:
    """Returns the rows with a hidden copy of each typed cell, to tell later if it was edited.

    A cell that still has that value is written as the text that was read, even if the text would
    now be read otherwise, as after a change to a zone's rules.
    """
    typed = (each.name for each in columns if each.staged and is_typed(FieldSpec(type=each.type)))
    return rows.with_columns(pl.col(name).alias(_AS_READ + name) for name in typed)


def unmarked(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.drop(pl.selectors.starts_with(_AS_READ))


def check_writable(
    rows: pl.DataFrame, table: Table, columns: Sequence[ColumnInfo], timezone: str
) -> None:
    """Refuses a changed cell that its format would write as another value, as %y does 1950."""
    for column in columns:
        name, field = column.name, column.field_in(table)
        if not (field.format and field.type in ("date", "time", "datetime")):
            continue
        changed = rows.filter(pl.col(name).ne_missing(pl.col(_AS_READ + name))).drop_nulls(name)
        texts = cell_texts(changed, table, [column], timezone)
        read = texts.select(value_type(field, timezone).parse(pl.first())).to_series()
        if lost := changed[name].filter(changed[name].ne_missing(read)).head(1).to_list():
            raise TreespecError(
                f"{as_text(lost[0])} in {name} cannot be written in the format {field.format!r}; "
                "change the value or the format"
            )


def cell_texts(
    rows: pl.DataFrame, table: Table, columns: Sequence[ColumnInfo], timezone: str
) -> pl.DataFrame:
    """Returns each cell as text: its original spelling, unless an edit changed the value."""
    kinds = {
        column.name: value_type(column.field_in(table), timezone)
        for column in columns
        if is_typed(column.field_in(table))
    }
    cells, spellings = rows.to_dict(), {}
    if kinds and rows[SPELLINGS].count():
        members = pl.Struct(dict.fromkeys(kinds, pl.String))
        spellings = rows[SPELLINGS].str.json_decode(members).struct.unnest().to_dict()
    nothing = pl.Series(dtype=pl.String).clear(rows.height)

    def treatment(name: str) -> object:
        read = cells.get(_AS_READ + name)
        return kinds[name].rules, cells[name].dtype, None if read is None else read.dtype

    for names in grouped(kinds, treatment):
        values = stacked(cells[name] for name in names)
        spelled = stacked(spellings.get(name, nothing) for name in names)
        texts = _texts(values, spelled, _is_as_read(cells, names, values), kinds[names[0]])
        cells |= unstacked(texts, names)
    return pl.DataFrame([cells[column.name] for column in columns])


def _is_as_read(cells: dict[str, pl.Series], names: list[str], values: pl.Series) -> pl.Series:
    """Tells which stacked values are unedited. A row with no layout was never read from text."""
    first = cells.get(_AS_READ + names[0])
    if first is None or (first.dtype == pl.String) != (values.dtype == pl.String):
        return pl.repeat(False, len(values), eager=True)
    has_layout = stacked([cells[LAYOUT].is_not_null()] * len(names))
    return values.eq_missing(stacked(cells[_AS_READ + name] for name in names)) & has_layout


def _texts(
    values: pl.Series, spellings: pl.Series, is_as_read: pl.Series, kind: ValueType
) -> pl.Series:
    cells = pl.DataFrame({"value": values, "spelling": spellings, "is_as_read": is_as_read})
    value, spelling, as_read = map(pl.col, cells.columns)
    ways: list[pl.Expr] = [pl.when(as_read).then(spelling)]
    if (is_as_read & spellings.is_null() & values.is_not_null()).any():
        ways.append(kind.show_as_read(pl.when(as_read, spelling.is_null()).then(value)))
    if values.dtype == pl.String:
        # A hook has turned the values back into the document's own words.
        ways.append(value)
    elif not is_as_read.all():
        if spellings.count():
            meaning = kind.parse(spelling).cast(values.dtype, strict=False)
            ways.append(pl.when(meaning.eq_missing(value)).then(spelling))
        if values.count():
            ways.append(kind.show(value))
    return cells.select(pl.coalesce(ways).alias(values.name)).to_series()


def conformed(values: pl.Series, column: ColumnInfo, field: FieldSpec, timezone: str) -> pl.Series:
    """Converts a user's values to the column's type. Raises if one does not fit."""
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
