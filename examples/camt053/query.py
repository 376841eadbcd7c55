"""Whether each statement's entries explain its closing balance: python query.py STORE."""

import sys

import polars as pl

from treespec_core import open_store

SIGNED = pl.when(pl.col("direction") == "DBIT").then(-pl.col("amount")).otherwise("amount")


def reconciliation(tables: dict[str, pl.LazyFrame]) -> pl.DataFrame:
    def balance(code: str) -> pl.Expr:
        return SIGNED.filter(pl.col("type") == code).first()

    balances = (
        tables["balances"]
        .group_by(_id="_parent_id")
        .agg(opening=pl.coalesce(balance("OPBD"), balance("PRCD")), closing=balance("CLBD"))
    )
    booked = (
        tables["entries"]
        .filter(pl.col("status") == "BOOK")
        .group_by(_id="_parent_id")
        .agg(booked=SIGNED.sum())
    )
    return (
        tables["statements"]
        .join(balances, on="_id", how="left")
        .join(booked, on="_id", how="left")
        .sort("_file", "_id")
        .select("_file", "statement_id", "opening", pl.col("booked").fill_null(0), "closing")
        .with_columns(unexplained=pl.col("closing") - pl.col("opening") - pl.col("booked"))
        .collect()
    )


if __name__ == "__main__":
    with pl.Config(tbl_rows=-1, fmt_str_lengths=100, tbl_width_chars=200):
        print(reconciliation(open_store(sys.argv[1]).tables()))
