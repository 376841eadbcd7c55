"""Frames of changed rows: a table's columns and `_change`, as a snapshot gives them."""

import tempfile
from collections.abc import Generator

import polars as pl

from treespec_core.spec.columns import CHANGE, PARENT_KEY
from treespec_core.stream import BatchProcessor, BatchResults, Context
from treespec_core.stream.table_reader import in_batches

IS_DELETED = pl.col(CHANGE) == "delete"
IS_INSERTED = pl.col(CHANGE) == "insert"


def count_rows(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect(engine="streaming").item())


def has_unknown_parents(changes: pl.LazyFrame) -> bool:
    """Tells whether a deleted row lacks its `_parent_key`, as it does once its version is gone."""
    return bool(count_rows(changes.filter(IS_DELETED, pl.col(PARENT_KEY).is_null())))


def computed_once(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Keeps a query's rows in a file that has no name, so that not even a kill leaves it behind."""
    with tempfile.TemporaryFile() as file:
        rows.sink_parquet(file, compression="lz4", row_group_size=50_000)
        file.seek(0)
        return pl.scan_parquet(file)


class FrameReader(BatchProcessor):
    """The first link of a load's chain."""

    def __init__(self, context: Context, rows: pl.LazyFrame) -> None:
        super().__init__(context)
        self._rows = rows

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        for rows in in_batches(self._rows, max_batch_size):
            yield BatchResults(rows, {"rows_read": len(rows)}, len(rows))
