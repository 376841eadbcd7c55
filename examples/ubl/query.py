"""Tax by month and rate, with credit notes taken off: python query.py STORE."""

import sys

import polars as pl

from treespec_core import open_store


def tax_by_month(tables: dict[str, pl.LazyFrame]) -> pl.DataFrame:
    invoices = tables["invoices"].select(
        _parent_id="_id",
        month=pl.col("issue_date").dt.to_string("%Y-%m"),
        sign=pl.when(pl.col("credit_note_type_code").is_null()).then(1).otherwise(-1),
    )
    groups = ["month", "currency", "category", "percent"]
    return (
        tables["taxes"]
        .join(invoices, on="_parent_id")
        .group_by(groups)
        .agg((pl.col("taxable_amount", "tax_amount") * pl.col("sign")).sum())
        .sort(groups)
        .collect()
    )


if __name__ == "__main__":
    print(tax_by_month(open_store(sys.argv[1]).tables()))
