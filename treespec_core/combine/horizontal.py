"""Horizontal concatenation: each source file adds columns to the same entities."""

from collections.abc import Mapping, Sequence

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.copies import INTO, describe_key, describe_place, has_key
from treespec_core.errors import CombineError
from treespec_core.spec.columns import FILE, ID, PARENT_ID
from treespec_core.spec.schema import Schema, Table


def join_files(
    schema: Schema, frames: Frames, own: Mapping[str, Sequence[str]], files: Sequence[str]
) -> Frames:
    """Joins rows on their primary keys. Tables without one are stacked below the joined rows."""
    successors = pl.DataFrame(schema={ID: pl.Int64, INTO: pl.Int64})

    def reparented(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        new_parent = pl.col(PARENT_ID).replace(successors[ID], successors[INTO])
        return rows.with_columns(new_parent) if table.up and successors.height else rows

    joined: dict[Table, pl.DataFrame] = {}
    for table in (table for level in schema.levels for table in level):
        rows = reparented(table, frames[table.name].collect())
        if table.primary_key:
            is_nested = any(schema.tables[name].primary_key for name in table.parents)
            entity = [*([PARENT_ID] if is_nested else []), *table.primary_key]
            keyed = rows.filter(has_key(table.primary_key))
            # A file may leave out a whole table of children, but not some of its rows.
            _check_presence(
                keyed, table, entity, keyed[FILE].unique().to_list() if is_nested else files
            )
            cells = [name for name in own[table.name] if name not in entity]
            _check_agreement(keyed, table, entity, cells)
            merged = keyed.with_columns(
                pl.col(ID).first().over(entity).alias(INTO),
                *(pl.col(name).drop_nulls().first().over(entity) for name in cells),
            )
            successors = pl.concat([successors, merged.select(ID, INTO)])
            first_copies = merged.filter(pl.col(ID) == pl.col(INTO)).drop(INTO)
            rows = pl.concat([first_copies, rows.filter(~has_key(table.primary_key))])
        joined[table] = rows
    return {table.name: reparented(table, rows).lazy() for table, rows in joined.items()}


def _check_presence(
    rows: pl.DataFrame, table: Table, entity: list[str], files: Sequence[str]
) -> None:
    incomplete = rows.filter(pl.col(FILE).n_unique().over(entity) < len(files))
    if incomplete.is_empty():
        return
    same = incomplete.join(incomplete.head(1), on=entity, how="semi", nulls_equal=True)
    row = incomplete.row(0, named=True)
    raise CombineError(
        f"horizontal concat: {describe_key(row, table.primary_key)} of {table.name} is in "
        f"{describe_place(row)} but is missing from {min(set(files) - set(same[FILE]))}; "
        "add it there, or use concat: vertical"
    )


def _check_agreement(rows: pl.DataFrame, table: Table, entity: list[str], cells: list[str]) -> None:
    for name in cells:
        filled = rows.drop_nulls(name)
        differing = filled.filter(pl.col(name) != pl.col(name).first().over(entity))
        if differing.height:
            same = filled.join(
                differing.head(1), on=entity, how="semi", nulls_equal=True, maintain_order="left"
            )
            first, second = same.row(0, named=True), differing.row(0, named=True)
            raise CombineError(
                f"horizontal concat: files disagree on {name} for "
                f"{describe_key(first, table.primary_key)} of {table.name}: "
                f"{first[name]!r} in {describe_place(first)}, "
                f"{second[name]!r} in {describe_place(second)}; make them agree"
            )
