"""Checking a user's edited tables and merging them with the stored ones."""

import logging
from collections.abc import Mapping

import polars as pl

from treespec_core.build.cells import check_writable, conformed, marked_as_read
from treespec_core.build.edit_counts import Changes
from treespec_core.combine.descend import hand_down, is_outermost
from treespec_core.errors import TreespecError, suggest
from treespec_core.spec.catalog import Catalog, TableInfo
from treespec_core.spec.columns import DTYPES, FILE, ID, KEY, MEMBER, PARENT_ID, TREE
from treespec_core.spec.schema import Schema, Table

_IS_PLACED_ANEW = "_is_placed_anew"
"""A column that is true for a row that was added, or given another parent."""


def with_edits(
    schema: Schema,
    catalog: Catalog,
    stored: Mapping[str, pl.LazyFrame],
    edited: Mapping[str, pl.DataFrame],
) -> tuple[dict[str, pl.DataFrame], Changes]:
    """Returns every table's rows that are in a tree, sorted by tree, and a count of the edits."""
    before = {
        name: marked_as_read(stored[name], catalog[name].columns).drop(TREE, strict=False).collect()
        for name in schema.tables
    }
    frames, spare_id = {}, 0
    for name, table in schema.tables.items():
        frame = before[name]
        if name in edited:
            try:
                frame = _merged(edited[name], frame, table, catalog[name], schema, spare_id)
            except TreespecError as error:
                raise TreespecError(f"{name}.parquet: {error}") from None
            spare_id -= frame.height
        frames[name] = frame
    for name in edited:
        if schema.tables[name].up:
            frames[name] = _with_parents(frames, schema.tables[name])
    before, frames, changes = _in_trees(schema, before), _in_trees(schema, frames), Changes()
    for name, frame in frames.items():
        cells = [each.name for each in catalog[name].columns if each.staged and name in edited]
        changes.note(before[name], frame, cells)
    return frames, changes


def _in_trees(schema: Schema, frames: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    roots = frames[schema.root.name].filter(is_outermost(schema.root))
    roots = roots.select(ID, pl.col(FILE).alias(TREE))
    if roots[TREE].has_nulls():
        raise TreespecError(
            f"{schema.root.name}.parquet: give each added row the {FILE} it goes to"
        )
    lazy = {name: frame.lazy() for name, frame in frames.items()}
    trees = pl.concat([roots, *hand_down(schema, lazy, {schema.root.name: roots}).values()])
    return {
        name: frame.join(trees, on=ID, maintain_order="left")
        .with_columns(pl.coalesce(FILE, TREE))
        .sort(TREE, maintain_order=True)
        for name, frame in frames.items()
    }


def _merged(
    edited: pl.DataFrame,
    stored: pl.DataFrame,
    table: Table,
    info: TableInfo,
    schema: Schema,
    spare_id: int,
) -> pl.DataFrame:
    """Returns the edited rows, with the stored values of any columns that the user left out."""
    if ID not in edited.columns:
        raise TreespecError(f"keep the column {KEY} or {ID}, which says which row is which")
    for name in edited.columns:
        if name not in stored.columns and name != TREE:
            raise TreespecError(
                f"no field takes the column {name!r}{suggest(name, stored.columns)}"
            )
    for name in (name for name in (ID, PARENT_ID) if name in edited.columns):
        if edited.schema[name].is_float():
            raise TreespecError(f"{name} has become a float and lost digits; keep it an Int64")
    for name in DTYPES.keys() & edited.columns:
        if edited[name].cast(DTYPES[name], strict=False).null_count() > edited[name].null_count():
            raise TreespecError(f"{name} has values that are not {DTYPES[name]}; restore them")
    _warn_of_edited_copies(edited, stored, table, info)
    timezone = schema.spec.meta.timezone
    edited = edited.with_columns(
        *(
            conformed(edited[column.name], column, column.field_in(table), timezone)
            for column in info.columns
            if column.staged and column.name in edited.columns
        ),
        *(pl.col(name).cast(DTYPES[name]) for name in DTYPES if name in edited.columns),
    ).drop(TREE, strict=False)
    rest = stored.select(ID, *(name for name in stored.columns if name not in edited.columns))
    frame = edited.join(rest, on=ID, how="left", maintain_order="left")
    check_writable(frame, table, info.columns, timezone)
    needs_id = pl.col(ID).is_null() | ~pl.col(ID).is_first_distinct()
    place = [name for name in (ID, PARENT_ID) if name in stored.columns]
    is_in_place = pl.struct(place).is_in(stored.select(pl.struct(place)).to_series().implode())
    return frame.with_columns(
        (needs_id | ~is_in_place).alias(_IS_PLACED_ANEW),
        pl.when(needs_id).then(spare_id - 1 - pl.int_range(pl.len())).otherwise(ID).alias(ID),
    )


def _warn_of_edited_copies(
    edited: pl.DataFrame, stored: pl.DataFrame, table: Table, info: TableInfo
) -> None:
    copies = [each.name for each in info.columns if not each.staged and each.name in edited]
    kept = edited.filter(pl.col(ID).is_first_distinct()).select(pl.col(ID).cast(pl.Int64), *copies)
    both = kept.join(stored.select(ID, *copies), on=ID, suffix=" stored")
    for name in copies:
        if not both[name].equals(both[f"{name} stored"]):
            logging.getLogger(__name__).warning(
                "%s.%s is %s and is not written; edit the column that it comes from, "
                "or %s to move a row",
                *(table.name, name, "computed" if name in table.computed else "a copy", PARENT_ID),
            )


def _with_parents(frames: Mapping[str, pl.DataFrame], table: Table) -> pl.DataFrame:
    """Fills in `_parent_id` from the join key where it is missing, and refuses orphans."""
    frame = frames[table.name]
    for link in (link for link in table.up if link.join_key):
        key = list(link.join_key)
        parents = frames[link.parent].select(pl.col(ID).alias("_found"), **link.join_key)
        parents = parents.unique(key, keep="none").cast({name: frame.schema[name] for name in key})
        found = pl.when(_IS_PLACED_ANEW).then("_found")
        frame = frame.join(parents, on=key, how="left", maintain_order="left")
        frame = frame.with_columns(pl.coalesce(PARENT_ID, found)).drop("_found")
    parent_ids = pl.concat(frames[name][ID] for name in table.parents)
    has_parent = pl.col(PARENT_ID).is_in(parent_ids.implode()).fill_null(table.is_root)
    if frame.filter(_IS_PLACED_ANEW, ~has_parent).height:
        raise TreespecError(
            f"{table.name}.parquet: an added or moved row has no parent; "
            f"set its {PARENT_ID} to the {ID} of a row of {' or '.join(table.parents)}"
        )
    members = [link.member for link in table.up]
    if MEMBER in frame.columns and frame.filter(~pl.col(MEMBER).is_in(members)).height:
        raise TreespecError(f"{table.name}.parquet: {MEMBER} must be one of {', '.join(members)}")
    return frame
