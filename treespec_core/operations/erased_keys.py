"""Reads a key under today's spec as it was read when its record was erased."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import polars as pl

from treespec_core.errors import SpecError
from treespec_core.spec.formulas import dtype_of, with_names_replaced
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import is_typed, value_type
from treespec_core.store.state import ErasedRecords, KeyColumn, KeyReading


def key_column(schema: Schema, table: Table, name: str) -> KeyColumn:
    field = schema.field_behind(table, name)
    return KeyColumn(name, field.path, _reading(schema, table, field, schema.known_columns(table)))


def _reading(schema: Schema, table: Table, field: FieldSpec, usable: list[str]) -> KeyReading:
    """A formula is described together with the readings of the `usable` columns that it names."""

    def described(name: str) -> str:
        used, others = schema.field_behind(table, name), [each for each in usable if each != name]
        return f"{used.first_name(name)} {astuple(_reading(schema, table, used, others))}"

    return KeyReading(
        field.type,
        tuple([field.format] if isinstance(field.format, str) else field.format or ()),
        field.scale,
        None if is_typed(field) else field.trim,
        schema.spec.meta.timezone if field.type == "datetime" else "UTC",
        field.compute and with_names_replaced(field.compute, usable, described),
    )


def current_key(schema: Schema, table: Table, erased: ErasedRecords) -> list[str]:
    """Returns the columns that now hold the key. Raises if they might miss an erased record."""
    rule = schema.dedup_rules.get(table.name)
    names = []
    for old in erased.key:
        name = _current_name(schema, table, old, rule.key if rule else ())
        if name is None:
            raise cannot_keep_out(erased)
        if not _finds_the_same(old.reading, key_column(schema, table, name).reading):
            raise SpecError(
                f"records were erased from this store by {old.name} of {erased.table}, and "
                f"reading it in another way would bring them back; {_advice(old.reading)}"
            )
        names.append(name)
    return names


def _current_name(schema: Schema, table: Table, old: KeyColumn, key: Sequence[str]) -> str | None:
    if old.name in (known := schema.known_columns(table)):
        return old.name
    for name in dict.fromkeys([*key, *known]):
        field = schema.field_behind(table, name)
        if old.name in field.was or (old.path and old.path == field.path):
            return name
    return old.name if schema.has_unknown_columns(table) else None


def _finds_the_same(old: KeyReading, new: KeyReading) -> bool:
    """Whether every text that gave some key still gives it, or is kept to be read as before."""
    if old.type not in ("string", "xml") and new.type == "string":
        return old.formula is None and new.formula is None
    return old == replace(new, formats=new.formats[: len(old.formats) or None])


def _advice(old: KeyReading) -> str:
    if old.formula:
        return "keep its expression, and the types of the columns in it, as they were"
    if old.type in ("string", "xml"):
        return f"keep it a {old.type}, trimmed as it was, and `compute` any other type from it"
    options = {"format": " or ".join(old.formats), "scale": old.scale}
    options["meta.timezone"] = old.timezone if old.type == "datetime" else None
    kept = "".join(f", {key} {value}" for key, value in options.items() if value not in (None, ""))
    return f"keep the type {old.type}{kept}, or make it a string"


def as_when_erased(rows: pl.LazyFrame, key: Sequence[str], erased: ErasedRecords) -> pl.LazyFrame:
    """Parses the columns of the key that were typed then, and are text now."""
    dtypes = rows.collect_schema()
    for name, column in zip(key, erased.key, strict=True):
        old = column.reading
        field = FieldSpec(type=old.type, format=list(old.formats) or None, scale=old.scale)
        if is_typed(field) and dtypes[name] == pl.String:
            value = value_type(field, old.timezone).parse(pl.col(name).str.strip_chars())
            rows = rows.with_columns(value.cast(dtype_of(field)).alias(name))
    return rows


def cannot_keep_out(erased: ErasedRecords) -> SpecError:
    key = ", ".join(column.name for column in erased.key)
    return SpecError(
        f"records were erased from this store by {key} of {erased.table}, and without that "
        "this spec would bring them back; keep it, or rename it with `was`"
    )
