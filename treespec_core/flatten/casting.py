"""Casting a walker's text columns to their types, keeping spellings and rejects."""

from collections.abc import Iterable

import polars as pl

from treespec_core.flatten.rows import CELL_LINE, LINK
from treespec_core.spec import columns, json_elements
from treespec_core.spec.columns import FILE, ID, MEMBER, PARENT_TABLE, SPELLINGS
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import is_typed, value_type

_TEXT = "_text:"


def unescape_json(raw: pl.DataFrame) -> pl.DataFrame:
    cells = pl.col(pl.String).exclude(FILE, columns.SCOPE, columns.LAYOUT)
    stand_ins = {stand_in: character for character, stand_in in json_elements.ESCAPED.items()}
    marked = raw.select(cells.str.contains(json_elements.ESCAPE, literal=True).any())
    names = [column.name for column in marked if column.item()]
    return raw.with_columns(pl.col(name).str.replace_many(stand_ins) for name in names)


def cast(raw: pl.DataFrame, table: Table, schema: Schema) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the typed rows, and their rows for the `_rejects` table."""
    types = {
        name: value_type(field, schema.spec.meta.timezone)
        for name, field in table.fields.items()
        if is_typed(field) and name in raw.columns
    }
    # Only a lazy query computes a shared subexpression once.
    frame = (
        raw.lazy()
        .with_columns(
            *(pl.col(name).alias(_TEXT + name) for name in types),
            *(kind.parse(pl.col(name)).alias(name) for name, kind in types.items()),
            *_link_columns(table, schema),
        )
        .collect(engine="in-memory")
    )
    spelled = frame.select(
        pl.when(kind.needs_spelling(pl.col(_TEXT + name), pl.col(name)))
        .then(pl.col(_TEXT + name))
        .alias(name)
        for name, kind in types.items()
    )
    names = [column.name for column in spelled if column.null_count() < len(column)]
    if names:
        frame = frame.with_columns(spelled.select(_spellings(names)))
    suspects = [name for name in names if frame[name].null_count() > raw[name].null_count()]
    rejects = [
        frame.filter(pl.col(name).is_null(), pl.col(_TEXT + name) != "").select(
            reject_columns(table, name, pl.col(_TEXT + name), pl.col(CELL_LINE + name))
        )
        for name in suspects
    ]
    scratch = [LINK, *(prefix + name for name in types for prefix in (_TEXT, CELL_LINE))]
    empty = pl.DataFrame(schema=columns.REPORT_SCHEMAS[columns.REJECTS])
    return frame.drop(scratch), pl.concat([empty, *rejects])


def _link_columns(table: Table, schema: Schema) -> list[pl.Expr]:
    values = {
        PARENT_TABLE: [link.parent for link in schema.links],
        MEMBER: [link.member for link in schema.links],
    }
    return [
        pl.col(LINK).replace_strict(dict(enumerate(names)), default=None).alias(column)
        for column, names in values.items()
        if column in table.bookkeeping
    ]


def _spellings(names: Iterable[str]) -> pl.Expr:
    """Returns a JSON object of the named text columns that are not null, or null if all are."""
    objects = [
        pl.when(pl.col(n).is_not_null()).then(pl.struct(n).struct.json_encode()) for n in names
    ]
    members = [each.str.head(-1).str.slice(1) for each in objects]
    joined = pl.concat_str(members, separator=",", ignore_nulls=True)
    return pl.when(joined != "").then(pl.lit("{") + joined + pl.lit("}")).alias(SPELLINGS)


def reject_columns(table: Table, name: str, text: pl.Expr, line: pl.Expr) -> list[pl.Expr]:
    return [
        pl.col(FILE).alias("file"),
        line.alias("line"),
        pl.lit(table.path_of(name) if name in table.fields else name).alias("path"),
        text.alias("text"),
        pl.lit(table.name).alias("table"),
        pl.lit(name).alias("column"),
        pl.col(ID),
    ]
