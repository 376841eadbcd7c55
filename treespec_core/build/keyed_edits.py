"""Edited tables that name their rows by `_key`."""

from collections.abc import Callable, Iterable

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.spec.columns import ID, KEY, PARENT_ID, PARENT_KEY
from treespec_core.spec.schema import Table


def with_ids(
    edited: pl.DataFrame, table: Table, stored: Callable[[str], pl.LazyFrame]
) -> pl.DataFrame:
    """Works out `_id` where it was left out, and `_parent_id` where `_parent_key` was set."""
    own = stored(table.name)
    if ID not in edited and KEY in edited:
        edited = edited.with_columns(_ids_of(edited[KEY], [own]).alias(ID))
    if not (table.up and PARENT_KEY in edited and edited.schema.get(ID, pl.Null).is_integer()):
        return edited
    was = own.select(ID, PARENT_ID, PARENT_KEY).collect()
    was = edited.select(pl.col(ID).cast(pl.Int64)).join(was, ID, "left", maintain_order="left")
    keys = edited[PARENT_KEY].cast(pl.String)
    moved_to = _ids_of(keys.set(keys.eq_missing(was[PARENT_KEY]), None), map(stored, table.parents))
    if not moved_to.count():
        return edited
    ids = edited[PARENT_ID] if PARENT_ID in edited else was[PARENT_ID]
    return edited.with_columns(pl.coalesce(moved_to, ids).alias(PARENT_ID))


def _ids_of(keys: pl.Series, tables: Iterable[pl.LazyFrame]) -> pl.Series:
    known = pl.concat(rows.select(KEY, ID) for rows in tables).collect()
    ids = keys.cast(pl.String).replace_strict(known[KEY], known[ID], default=None)
    for key in keys.filter(ids.is_null()).drop_nulls().head(1):
        raise TreespecError(
            f"the store has no row for the {keys.name} {key!r}; read the table again, and leave "
            f"the {KEY} of an added row empty"
        )
    return ids
