"""Summaries of the tables that report what did not fit."""

from collections.abc import Container

import polars as pl

from treespec_core.spec.catalog import BrokenRule, RejectedColumn, UnmappedPath


def unmapped_paths(unmapped: pl.LazyFrame, known: Container[str]) -> list[UnmappedPath]:
    paths = unmapped.group_by("path").agg(pl.col("count").sum(), pl.col("file", "line").first())
    rows = paths.sort("count", "path", descending=[True, False]).collect().to_dicts()
    return [UnmappedPath(**row, is_new=row["path"] not in known) for row in rows]


def broken_rules(breaches: pl.LazyFrame) -> list[BrokenRule]:
    """A schema is one rule, whatever tables its errors are in."""
    rule = pl.when(pl.col("column").is_not_null()).then("table").alias("table"), "column", "rule"
    example = pl.col("file", "line", "path", "cause").first()
    rules = breaches.group_by(rule).agg(pl.len().alias("count"), example)
    return [BrokenRule(**row) for row in rules.sort("table", "column", "rule").collect().to_dicts()]


def rejected_columns(rejects: pl.LazyFrame) -> list[RejectedColumn]:
    example = pl.col("file", "line").first(), pl.col("text").first().str.head(80)
    columns = rejects.group_by("table", "column").agg(pl.len().alias("count"), *example)
    return [RejectedColumn(**row) for row in columns.sort("table", "column").collect().to_dicts()]
