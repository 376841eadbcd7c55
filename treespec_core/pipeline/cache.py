"""The latest result of each step that has a `cache_ttl`."""

import shutil
import weakref
from datetime import timedelta
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from treespec_core.store.disk import write_table


class StepCache:
    """With no folder, results are kept in a temporary one for as long as this object lives."""

    def __init__(self, folder: str | Path | None = None) -> None:
        if folder is None:
            folder = mkdtemp(prefix="treespec-steps-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._folder = Path(folder)

    def get(self, step: str, key: str, ttl: timedelta, now: float) -> pl.DataFrame | None:
        try:
            # Opened once, so that the notes and the rows are of one file even if it is replaced.
            with self._path(step).open("rb") as file:
                notes = pl.read_parquet_metadata(file)
                if notes.get("key") != key:
                    return None
                fresh = 0 <= now - float(notes["made"]) < ttl.total_seconds()
                file.seek(0)
                return pl.read_parquet(file) if fresh else None
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return None

    def put(self, step: str, key: str, output: pl.DataFrame, now: float) -> None:
        write_table(output, self._path(step), {"key": key, "made": repr(now)})

    def discard(self, step: str) -> None:
        self._path(step).unlink(missing_ok=True)

    def _path(self, step: str) -> Path:
        return self._folder / f"{step}.parquet"
