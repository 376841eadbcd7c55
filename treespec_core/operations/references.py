"""Finds the values of columns that `references` another table and that lead nowhere."""

from collections import Counter

import polars as pl

from treespec_core.combine.code_lists import with_unknown
from treespec_core.combine.key_texts import as_text
from treespec_core.errors import CombineError, suggest
from treespec_core.spec.catalog import Reference
from treespec_core.spec.schema import Schema
from treespec_core.store.manifest import Manifest
from treespec_core.store.stored_tables import StoredTables


def add_references(
    schema: Schema, manifest: Manifest, stored: StoredTables, before: Manifest | None
) -> None:
    """Puts them in the catalog. Two columns are read again only if one of their tables changed."""
    for (table, column), target in schema.references.items():
        if target[0] in schema.spec.code_lists:
            continue
        known = None
        if before and all(before.stamps.get(n) == manifest.stamps[n] for n in (table, target[0])):
            known = before.catalog[table].references.get(column)
        if not known or (known.table, known.column) != target:
            known = _checked(stored, table, column, Reference(*target))
        if known:
            manifest.catalog[table].references[column] = known


def _checked(stored: StoredTables, table: str, column: str, to: Reference) -> Reference | None:
    ours, theirs = stored.columns(table), stored.columns(to.table)
    if to.column not in theirs:
        if not stored.files.rows(to.table):
            return None
        choices = (name for name in theirs if not name.startswith("_"))
        raise CombineError(
            f"{table}.{column} references {to.table}.{to.column}, "
            f"but no file has that column{suggest(to.column, choices)}"
        )
    values = stored.unordered(table).select(value=_text(column, ours[column])).drop_nulls()
    known = stored.unordered(to.table).select(value=_text(to.column, theirs[to.column]))
    unknown = values.join(known, on="value", how="anti").group_by("value").len()
    return with_unknown(to, Counter(dict(unknown.collect().rows())))


def _text(name: str, dtype: pl.DataType) -> pl.Expr:
    return as_text(name, dtype) if dtype.is_decimal() else pl.col(name).cast(pl.String)
