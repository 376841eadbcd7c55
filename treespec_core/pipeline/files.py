"""Parquet files that appear whole, with notes on how they were made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from treespec_core.store.disk import fresh_name, sync, writing


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{fresh_name()}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_table(frame: pl.DataFrame, path: Path, notes: Mapping[str, str]) -> None:
    with replacing(path) as draft, writing(path):
        frame.write_parquet(draft, metadata=dict(notes))
