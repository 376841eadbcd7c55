"""Each patient's latest result of each test: python query.py STORE."""

import sys

import polars as pl

from treespec_core import open_store


def latest_results(tables: dict[str, pl.LazyFrame]) -> pl.DataFrame:
    patients = tables["patients"].select("family_name", "given_name", "patient_id")
    return (
        tables["results"]
        .drop_nulls("value")
        .sort("time")
        .unique(["patient_id", "code"], keep="last")
        .join(patients, on="patient_id")
        .select("family_name", "given_name", "name", "time", "value", "unit")
        .sort("family_name", "given_name", "name")
        .collect()
    )


if __name__ == "__main__":
    print(latest_results(open_store(sys.argv[1]).tables()))
