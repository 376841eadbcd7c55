"""Counting a user's edits, so that one which hit too few rows or too many is noticed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from treespec_core.spec.columns import ID, PARENT_ID, TREE


@dataclass
class Changes:
    changed_cells: int = 0
    added_rows: int = 0
    removed_rows: int = 0
    """This includes the descendants of the rows that the user removed."""
    documents: list[str] = field(default_factory=list)

    def note(self, before: pl.DataFrame, after: pl.DataFrame, cells: Iterable[str]) -> None:
        """Adds the differences in one table. Both frames hold only rows that are in a tree."""
        names = [*cells, *([PARENT_ID] if PARENT_ID in before else [])]
        added, removed = after.join(before, ID, how="anti"), before.join(after, ID, how="anti")
        both = after.join(before, ID, suffix=" before")
        differ = (pl.col(name).ne_missing(pl.col(f"{name} before")) for name in names)
        counts = both.select(pl.sum_horizontal(pl.repeat(0, pl.len()), *differ)).to_series()
        changed = both.filter(counts > 0)
        self.changed_cells += int(counts.sum())
        self.added_rows += added.height
        self.removed_rows += removed.height
        trees = pl.concat([added[TREE], removed[TREE], changed[TREE], changed[f"{TREE} before"]])
        self.documents = sorted({*self.documents, *trees.unique()})
