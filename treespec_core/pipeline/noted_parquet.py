"""Parquet files that appear whole, with notes on how they were made."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from treespec_core.store.disk import replacing, writing


def write_table(frame: pl.DataFrame, path: Path, notes: Mapping[str, str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, writing(path):
        frame.write_parquet(draft, metadata=dict(notes))
