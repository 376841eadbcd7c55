"""Summaries of the `_unmapped` and `_rejects` tables."""

from collections.abc import Container

import polars as pl

from treespec_core.spec.catalog import RejectedColumn, UnmappedPath


def unmapped_paths(unmapped: pl.LazyFrame, known: Container[str]) -> list[UnmappedPath]:
    paths = unmapped.group_by("path").agg(pl.col("count").sum(), pl.col("file", "line").first())
    rows = paths.sort("count", "path", descending=[True, False]).collect().to_dicts()
    return [UnmappedPath(**row, is_new=row["path"] not in known) for row in rows]


def rejected_columns(rejects: pl.LazyFrame) -> list[RejectedColumn]:
    example = pl.col("file", "line").first(), pl.col("text").first().str.head(80)
    columns = rejects.group_by("table", "column").agg(pl.len().alias("count"), *example)
    return [RejectedColumn(**row) for row in columns.sort("table", "column").collect().to_dicts()]
