"""The folder where step results are published, each with notes on what it was made from."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.fingerprints import fingerprint, rows_fingerprint
from treespec_core.pipeline.noted_parquet import write_table
from treespec_core.pipeline.steps import StepDefinition
from treespec_core.store.disk import write_whole
from treespec_core.store.step_results import (
    DUE_SUFFIX,
    STEPS_FILE,
    Inputs,
    SavedResult,
    listed_steps,
)


def parameter_versions(step: StepDefinition, values: Mapping[str, Any]) -> dict[str, str]:
    return {f"parameter {each.name!r}": fingerprint(values[each.name]) for each in step.params}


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
        old, new = listed_steps(self.folder), sorted(steps)
        if new != old:
            for gone in set(old).difference(new):
                self.discard(gone)
                StepCache(self.cache_folder).discard(gone)
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(self.folder / STEPS_FILE, json.dumps(new).encode())

    def discard(self, step: str) -> None:
        """Removes the result of a step that failed or will not run."""
        self._path(step).unlink(missing_ok=True)
        self._due_mark(step).unlink(missing_ok=True)

    def expire(self, step: str) -> None:
        """Removes a result that is to be made again. Nothing is loaded until then."""
        self._due_mark(step).touch()
        self._path(step).unlink(missing_ok=True)

    def expire_unless_from(self, step: str, origin: str) -> None:
        if self._notes(step).get("origin") != origin:
            self.expire(step)

    def publish(self, step: str, output: pl.DataFrame, origin: str, inputs: Inputs) -> str:
        """Writes a result, unless it is there already, and returns its version."""
        # Polars may give the rows of one query in another order each time.
        version = rows_fingerprint(output, ordered=False)
        notes = {"origin": origin, "rows": version, "inputs": json.dumps(inputs, sort_keys=True)}
        if not notes.items() <= self._notes(step).items():
            write_table(output, self._path(step), notes)
        self._due_mark(step).unlink(missing_ok=True)
        return version

    def read(self, step: str) -> SavedResult:
        return SavedResult.open(self._path(step))

    def _notes(self, step: str) -> Mapping[str, str]:
        try:
            return self.read(step).notes
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return {}

    def _path(self, step: str) -> Path:
        return self.folder / f"{step}.parquet"

    def _due_mark(self, step: str) -> Path:
        return self.folder / f".{step}{DUE_SUFFIX}"
