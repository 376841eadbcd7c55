"""Casting a walker's text columns to their types, keeping spellings and rejects."""

import json

import polars as pl

from treespec_core.flatten.compiled.native import may_contain
from treespec_core.flatten.rows import CELL_LINE, LINK, RAW_SCHEMA
from treespec_core.flatten.stacking import grouped, labels, stacked, unstacked
from treespec_core.spec import columns, json_elements
from treespec_core.spec.columns import FILE, ID, MEMBER, PARENT_TABLE, SPELLINGS
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import ValueType, is_typed, value_type


def unescape_json(raw: pl.DataFrame) -> pl.DataFrame:
    cells = (each for each in raw if each.name not in RAW_SCHEMA)
    if not (names := [each.name for each in cells if may_contain(each, json_elements.ESCAPE)]):
        return raw
    stand_ins = {stand_in: character for character, stand_in in json_elements.ESCAPED.items()}
    return raw.with_columns(pl.col(name).str.replace_many(stand_ins) for name in names)


def cast(raw: pl.DataFrame, table: Table, schema: Schema) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the typed rows, and their rows for the `_rejects` table."""
    cells = raw.to_dict()
    types = {
        name: value_type(field, schema.spec.meta.timezone)
        for name, field in table.fields.items()
        if is_typed(field) and name in cells
    }
    lines = {name: cells.pop(CELL_LINE + name) for name in types}
    spellings: dict[str, pl.Series] = {}
    rejects = [pl.DataFrame(schema=columns.REPORT_SCHEMAS[columns.REJECTS])]
    for names in grouped(types, lambda name: types[name].rules):
        texts = stacked(cells[name] for name in names)
        values, spelled = _parsed(texts, types[names[0]])
        cells |= unstacked(values, names)
        if spelled.count():
            spellings |= unstacked(spelled, names)
        if values.count() < texts.count():
            lost = (values.is_null() & (texts != "")).arg_true()
            rows, of = raw.select(FILE, ID)[lost % raw.height], pl.Series(names)[lost // raw.height]
            line = stacked(lines[name] for name in names)[lost]
            rejects.append(
                rows.select(reject_columns(table, of, pl.lit(texts[lost]), pl.lit(line)))
            )
    if kept := [spellings[name] for name in types if name in spellings and spellings[name].count()]:
        cells[SPELLINGS] = _as_objects(kept)
    links = _link_columns(cells.pop(LINK), table, schema)
    return pl.DataFrame([*cells.values(), *links]), pl.concat(rejects)


def _parsed(texts: pl.Series, kind: ValueType) -> tuple[pl.Series, pl.Series]:
    """Returns the values, and the texts that printing them would not give back."""
    text, value = pl.col("text"), pl.col("value")
    # Only a lazy query computes a shared subexpression once.
    both = (
        texts.to_frame("text")
        .lazy()
        .with_columns(value=kind.parse(text))
        .collect(engine="in-memory")
    )
    spelled = both.select(pl.when(kind.needs_spelling(text, value)).then(text))
    return both["value"], spelled.to_series()


def _link_columns(links: pl.Series, table: Table, schema: Schema) -> list[pl.Series]:
    values = {
        PARENT_TABLE: [link.parent for link in schema.links],
        MEMBER: [link.member for link in schema.links],
    }
    return [
        links.replace_strict(dict(enumerate(names)), default=None).alias(column)
        for column, names in values.items()
        if column in table.bookkeeping
    ]


def _as_objects(spellings: list[pl.Series]) -> pl.Series:
    """Returns for each row a JSON object of the texts that are not null, or null if all are."""
    names, text = [each.name for each in spellings], pl.col("t")
    keys = labels([json.dumps(name, ensure_ascii=False) for name in names], len(spellings[0]))
    encoded = pl.when(text.is_not_null()).then(pl.struct(text).struct.json_encode())
    member = pl.lit(keys) + encoded.str.head(-1).str.slice(len('{"t"'))
    members = unstacked(stacked(spellings).to_frame("t").select(member).to_series(), names)
    joined = pl.concat_str(pl.all(), separator=",", ignore_nulls=True)
    text_of_members = pl.DataFrame(list(members.values())).select(t=joined)
    enclosed = pl.when(text != "").then(pl.lit("{") + text + pl.lit("}"))
    return text_of_members.select(enclosed.alias(SPELLINGS)).to_series()


def reject_columns(table: Table, names: pl.Series, text: pl.Expr, line: pl.Expr) -> list[pl.Expr]:
    """`names` has the column of each rejected cell."""
    paths = {name: table.path_of(name) for name in names.unique() if name in table.fields}
    return [
        pl.col(FILE).alias("file"),
        line.alias("line"),
        pl.lit(names.replace(paths)).alias("path"),
        text.alias("text"),
        pl.lit(table.name).alias("table"),
        pl.lit(names).alias("column"),
        pl.col(ID),
    ]
