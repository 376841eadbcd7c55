"""The folder where step results are published. What is there is taken to be current."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.files import write_table
from treespec_core.pipeline.fingerprints import rows_fingerprint
from treespec_core.store.disk import write_whole


@dataclass(frozen=True)
class DerivedTables:
    folder: Path

    @property
    def cache_folder(self) -> Path:
        return self.folder.with_name("step_cache")

    def claim(self, steps: Iterable[str]) -> None:
        """Note which files are step results, and remove those of steps that are gone.

        Other files are left alone, since users' own assets are stored here too.
        """
        listing = self.folder / ".steps.json"
        old = json.loads(listing.read_text()) if listing.exists() else []
        new = sorted(steps)
        if new != old:
            for gone in set(old).difference(new):
                self.discard(gone)
                StepCache(self.cache_folder).discard(gone)
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(listing, json.dumps(new).encode())

    def discard(self, step: str) -> None:
        self._path(step).unlink(missing_ok=True)

    def discard_unless_from(self, step: str, origin: str) -> None:
        if self._notes(step).get("origin") != origin:
            self.discard(step)

    def publish(self, step: str, output: pl.DataFrame, origin: str) -> None:
        """Write a result, unless it is there already."""
        # Polars may give the rows of one query in another order each time.
        notes = {"origin": origin, "rows": rows_fingerprint(output, ordered=False)}
        if not notes.items() <= self._notes(step).items():
            write_table(output, self._path(step), notes)

    def _notes(self, step: str) -> Mapping[str, str]:
        try:
            with self._path(step).open("rb") as file:
                return pl.read_parquet_metadata(file)
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return {}

    def _path(self, step: str) -> Path:
        return self.folder / f"{step}.parquet"
