"""Passing values from rows to their descendants, one level at a time."""

from collections.abc import Callable, Mapping

import polars as pl

from treespec_core.spec.columns import ID, MEMBER, PARENT_ID, PARENT_TABLE
from treespec_core.spec.schema import Link, Schema, Table

RowsByTable = dict[str, pl.DataFrame]
"""Some rows of each table: their `_id`, and the columns that they pass to their children."""

Visit = Callable[[Table, RowsByTable], pl.DataFrame]
"""Takes a table and rows of its parents, and returns its rows that are directly below those."""


def descend(schema: Schema, seeds: RowsByTable, visit: Visit) -> RowsByTable:
    """Returns all descendants of the seeds. A recursive table is visited once for each depth."""
    found: dict[str, list[pl.DataFrame]] = {}
    above = {name: rows for name, rows in seeds.items() if rows.height}
    for level in schema.levels:
        frontier = above
        while frontier:
            visits = {
                table.name: visit(table, parents)
                for table in level
                if (parents := {name: frontier[name] for name in table.parents if name in frontier})
            }
            frontier = {name: rows for name, rows in visits.items() if rows.height}
            for name, rows in frontier.items():
                found.setdefault(name, []).append(rows)
        for name in (table.name for table in level if table.name in found):
            above[name] = stacked([above[name], *found[name]] if name in above else found[name])
    return {name: stacked(parts) for name, parts in found.items()}


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed")


def hand_down(
    schema: Schema, frames: Mapping[str, pl.LazyFrame], seeds: RowsByTable
) -> RowsByTable:
    """Returns all descendants of the seeds, each with its seed's other columns."""
    lineage: RowsByTable = {}

    def visit(table: Table, parents: RowsByTable) -> pl.DataFrame:
        if table.name not in lineage:
            lineage[table.name] = frames[table.name].select(ID, PARENT_ID).collect()
        passed = stacked(list(parents.values())).rename({ID: PARENT_ID})
        return lineage[table.name].join(passed, on=PARENT_ID).drop(PARENT_ID)

    return descend(schema, seeds, visit)


def is_outermost(root: Table) -> pl.Expr:
    """Tests for a document's root row, since a recursive root table also has nested rows."""
    return pl.col(PARENT_ID).is_null() if root.up else pl.lit(True)


def hangs_on(table: Table, link: Link) -> pl.Expr:
    """Tests whether a row of the table is a child through this link."""
    wanted = {PARENT_TABLE: link.parent, MEMBER: link.member}
    tests = [pl.col(name) == value for name, value in wanted.items() if name in table.bookkeeping]
    return pl.all_horizontal(pl.col(PARENT_ID).is_not_null(), *tests)
