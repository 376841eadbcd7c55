"""The MeSH headings that the most citations have: python query.py STORE."""

import sys

import polars as pl

from treespec_core import open_store


def commonest_headings(tables: dict[str, pl.LazyFrame]) -> pl.DataFrame:
    years = tables["citations"].select(
        _parent_id="_id",
        year=pl.coalesce("year", pl.col("medline_date").str.extract(r"(\d{4})").cast(pl.Int64)),
    )
    return (
        tables["mesh_headings"]
        .join(years, on="_parent_id")
        .group_by("descriptor")
        .agg(citations=pl.len(), first_year=pl.min("year"), last_year=pl.max("year"))
        .sort("citations", "descriptor", descending=[True, False])
        .collect()
    )


if __name__ == "__main__":
    print(commonest_headings(open_store(sys.argv[1]).tables()).head(10))
