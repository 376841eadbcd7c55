"""Reads step results with their notes, and tells whether they agree with one another."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

STEPS_FILE = ".steps.json"
DUE_SUFFIX = ".due"
"""Of the empty file that stands in for a result until its step has run again."""

Inputs = Mapping[str, str]
"""The version of each table, step and parameter that a step read, by kind and name."""


@dataclass(frozen=True)
class SavedResult:
    """The rows and the notes of one file, even if that file is replaced later."""

    rows: pl.LazyFrame
    notes: Mapping[str, str]

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("rb") as file:
            notes = pl.read_parquet_metadata(file)
            file.seek(0)
            return cls(pl.scan_parquet(file), notes)

    @property
    def version(self) -> str:
        return self.notes.get("rows", "")

    @property
    def inputs(self) -> Inputs | None:
        """None for a user's own table, and for a result that version 0.1.0 wrote."""
        return json.loads(self.notes["inputs"]) if "inputs" in self.notes else None


def listed_steps(folder: Path) -> list[str]:
    listing = folder / STEPS_FILE
    return list(json.loads(listing.read_bytes())) if listing.exists() else []


class StepResults:
    """A store's derived tables at one moment."""

    def __init__(self, folder: Path, snapshot_id: str) -> None:
        self._snapshot_id = snapshot_id
        self.steps = listed_steps(folder)
        self.saved: dict[str, SavedResult] = {}
        # Before and after, since a run may remove or write a result in between.
        self._due = _due_steps(folder)
        for path in sorted(folder.glob("[!.]*.parquet")):
            try:
                self.saved[path.stem] = SavedResult.open(path)
            except FileNotFoundError:
                self._due.add(path.stem)
        self._due |= _due_steps(folder)

    def behind(self) -> list[str]:
        """The steps that have yet to run on the snapshot's tables."""
        outdated = {
            name
            for name, result in self.saved.items()
            for read, version in (result.inputs or {}).items()
            if read.startswith("table ") and version != self._snapshot_id
        }
        return [name for name in self.steps if name in self._due | outdated]

    def conflict(self) -> str | None:
        """Says why these results cannot be delivered with the snapshot's tables, if they cannot."""
        return next(self._conflicts(), None)

    def _conflicts(self) -> Iterator[str]:
        for name in self.behind():
            yield f"the step {name!r} has yet to run on the current tables"
        inputs = {name: self.saved[name].inputs for name in self.steps if name in self.saved}
        versions = {f"step {name!r}": self.saved[name].version for name in inputs}
        first_use: dict[str, tuple[str, str]] = {}
        for name, its_inputs in inputs.items():
            if its_inputs is None and any(each is not None for each in inputs.values()):
                yield f"the result of the step {name!r} is older than the others"
            for read, version in (its_inputs or {}).items():
                other, its_version = first_use.setdefault(read, (name, version))
                if read.startswith("step ") and versions.get(read) != version:
                    yield f"the step {name!r} ran on another result of the {read}"
                elif version != its_version:
                    yield f"the steps {other!r} and {name!r} ran with different values of {read}"


def _due_steps(folder: Path) -> set[str]:
    return {path.stem.removeprefix(".") for path in folder.glob(f".*{DUE_SUFFIX}")}
