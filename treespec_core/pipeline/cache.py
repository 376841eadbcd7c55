"""The latest result of each step that has a `cache_ttl`."""

import shutil
import weakref
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from treespec_core.store.medium import medium_at


class StepCache:
    """With no folder, results are kept in a temporary one for as long as this object lives."""

    def __init__(self, folder: str | Path | None = None) -> None:
        if folder is None:
            folder = mkdtemp(prefix="treespec-steps-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._medium = medium_at(folder)

    def get(self, step: str, key: str, ttl: timedelta, now: float) -> pl.DataFrame | None:
        with suppress(FileNotFoundError, pl.exceptions.PolarsError):
            notes = pl.read_parquet_metadata(data := self._medium.read(f"{step}.parquet"))
            if notes.get("key") == key and 0 <= now - float(notes["made"]) < ttl.total_seconds():
                return pl.read_parquet(data)
        return None

    def put(self, step: str, key: str, output: pl.DataFrame, now: float) -> None:
        with self._medium.writing(f"{step}.parquet") as draft:
            output.write_parquet(draft, metadata={"key": key, "made": repr(now)})

    def discard(self, step: str) -> None:
        self._medium.delete([f"{step}.parquet"])
