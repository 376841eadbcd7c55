"""Finds the records that a set of changed rows belongs to."""

from collections.abc import Mapping

import polars as pl

from treespec_core.load.change_frames import count_rows, has_unknown_parents
from treespec_core.load.delivery import Changes
from treespec_core.spec.columns import CHANGE, KEY, PARENT_KEY
from treespec_core.spec.schema import Schema, Table


def changed_records(
    schema: Schema, top: Table, tables: Mapping[str, pl.LazyFrame], changes: Changes
) -> pl.Series | None:
    """Returns the `_key` of each record that changed or went, or None if that cannot be told."""
    below = schema.below[top.name]
    rules = schema.spec.batching.rules
    # Such a row keeps its key under another parent, and the changes do not name the old one.
    for name in {name for rule in rules for name in [schema.table_of(rule).name, *rule.tables]}:
        stays = pl.col(CHANGE).is_in(["update", "move"])
        if name in below and name in changes and count_rows(changes[name].filter(stays)):
            return None
    if any(has_unknown_parents(changes[name]) for name in below if name in changes):
        return None
    found = [_values([changes[top.name]] if top.name in changes else [], KEY)]
    parents = _values([changes[name] for name in below if name in changes], PARENT_KEY)
    while len(parents):
        is_parent = pl.col(KEY).is_in(parents.implode())
        found.append(_values([tables[top.name].filter(is_parent)], KEY))
        between = (name for name in below if schema.tables[name].down)
        parents = _values([tables[name].filter(is_parent) for name in between], PARENT_KEY)
    return pl.concat(found).unique()


def _values(frames: list[pl.LazyFrame], column: str) -> pl.Series:
    parts = [pl.LazyFrame(schema={column: pl.String}), *(each.select(column) for each in frames)]
    return pl.concat(parts).drop_nulls().unique().collect(engine="streaming").to_series().alias(KEY)
