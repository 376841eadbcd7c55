"""Frames of changed rows: a table's columns and `_change`, as a snapshot gives them."""

from collections.abc import Generator, Iterator, Sequence

import polars as pl

from treespec_core.spec.columns import CHANGE, PARENT_KEY
from treespec_core.stream import BatchProcessor, BatchResults, Context

BATCH_SIZE = 50_000

Pieces = Sequence[pl.LazyFrame]
"""Rows, as one or more frames that are each small enough to collect."""

IS_DELETED = pl.col(CHANGE) == "delete"
IS_INSERTED = pl.col(CHANGE) == "insert"


def count_rows(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect(engine="streaming").item())


def has_unknown_parents(changes: pl.LazyFrame) -> bool:
    """Tells whether a deleted row lacks its `_parent_key`, as it does once its version is gone."""
    return bool(count_rows(changes.filter(IS_DELETED, pl.col(PARENT_KEY).is_null())))


def batches_of(pieces: Pieces, size: int) -> Iterator[pl.DataFrame]:
    for piece in pieces:
        yield from piece.collect().iter_slices(size)


class FrameReader(BatchProcessor):
    """The first link of a load's chain."""

    def __init__(self, context: Context, pieces: Pieces) -> None:
        super().__init__(context)
        self._pieces = pieces

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        for rows in batches_of(self._pieces, max_batch_size):
            yield BatchResults(rows, {"rows_read": len(rows)}, len(rows))
