"""Choosing rows by a long list of values."""

import polars as pl


def among(rows: pl.LazyFrame, values: pl.Series) -> pl.LazyFrame:
    """Keeps the rows that have one of the values in the column of their name.

    It is a join because Polars rebuilds the list of an `is_in` for each file and row group.
    """
    return rows.join(values.to_frame().lazy(), on=values.name, how="semi", maintain_order="left")
