"""Choosing rows by a long list of values, given as a Series with the name of their column.

These are joins because Polars rebuilds the list of an `is_in` for each file and row group.
"""

import polars as pl


def among(rows: pl.LazyFrame, values: pl.Series) -> pl.LazyFrame:
    return rows.join(values.to_frame().lazy(), on=values.name, how="semi", maintain_order="left")


def not_among(rows: pl.LazyFrame, values: pl.Series) -> pl.LazyFrame:
    return rows.join(values.to_frame().lazy(), on=values.name, how="anti", maintain_order="left")
