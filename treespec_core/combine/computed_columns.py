"""Adding the columns of `compute`. It is done when combining, so a new formula parses nothing."""

import logging

import polars as pl

from treespec_core.errors import CombineError
from treespec_core.spec.columns import FILE, ID, LINE
from treespec_core.spec.formulas import FormulaError, evaluated, names_in
from treespec_core.spec.schema import Schema, Table


def with_computed_columns(frame: pl.LazyFrame, table: Table, schema: Schema) -> pl.LazyFrame:
    if not table.computed:
        return frame
    frame = frame.drop(table.computed, strict=False)
    named = {word for field in table.computed.values() for word in names_in(field.compute or "")}
    inputs = [name for name in frame.collect_schema() if name in named and name[0] != "_"]
    rows = frame.select(ID, FILE, LINE, *inputs).collect()
    for name in table.computed:
        rows = rows.with_columns(_column(rows, table, name, schema).alias(name))
    return frame.join(rows.lazy().select(ID, *table.computed), on=ID, maintain_order="left")


def _column(rows: pl.DataFrame, table: Table, name: str, schema: Schema) -> pl.Series:
    field, meta = table.computed[name], schema.spec.meta

    def attempt(some: pl.DataFrame) -> tuple[pl.Series, pl.Series] | FormulaError:
        try:
            # A frame with no columns would lose its rows.
            cells = some.select(pl.exclude(ID, FILE, LINE), _any=pl.col(ID).is_null())
            return evaluated(cells, field, meta.timezone)
        except FormulaError as error:
            return error

    if isinstance(outcome := attempt(rows), FormulaError):
        if isinstance(attempt(rows.clear()), FormulaError):
            if rows.is_empty() and schema.has_unknown_columns(table):
                return pl.Series(dtype=pl.String)
            raise CombineError(f"cannot compute {table.name}.{name}: {outcome}")
        while (half := rows.height // 2) > 0:
            fails_early = isinstance(attempt(rows.head(half)), FormulaError)
            rows = rows.head(half) if fails_early else rows.slice(half)
        raise CombineError(
            f"cannot compute {table.name}.{name} for {_first_place(rows)}: {attempt(rows)}; "
            "mend the file, or allow for the value with TRY_CAST, NULLIF or CASE"
        )
    values, misfits = outcome
    if count := misfits.count():
        text, place = misfits.drop_nulls()[0], _first_place(rows.filter(misfits.is_not_null()))
        cause = f"{table.name}.{name}: {text[:80]!r} ({place}) does not fit the type {field.type}"
        if meta.bad_values == "error":
            raise CombineError(f"{cause}; mend the file or the expression")
        logging.getLogger(__name__).warning("%s; %d computed value(s) are null", cause, count)
    return values


def _first_place(rows: pl.DataFrame) -> str:
    file, line = rows.select(FILE, LINE).row(0)
    return f"{file}, line {line}" if line else str(file)
