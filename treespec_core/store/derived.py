"""The results of pipeline steps, each with notes on what it was made from."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import polars as pl

from treespec_core.store.disk import write_table, write_whole


@dataclass
class Inputs:
    """By name, the version of everything that a step read."""

    tables: dict[str, str] = field(default_factory=dict)
    steps: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SavedResult:
    """The rows and the notes of one file, even if that file is replaced later."""

    rows: pl.LazyFrame
    notes: Mapping[str, str]
    written_ns: int

    @property
    def version(self) -> str:
        return self.notes.get("rows", "")

    @property
    def inputs(self) -> Inputs | None:
        """None for a user's own table, and for a result that version 0.1.0 wrote."""
        return Inputs(**json.loads(self.notes["inputs"])) if "inputs" in self.notes else None


class DerivedTables:
    """The folder of results. Users' own Dagster assets are stored there too."""

    def __init__(self, store: Path) -> None:
        self.folder, self.cache_folder = store / "derived", store / "step_cache"
        self._listing = self.folder / ".steps.json"

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[!.]*.parquet"))

    def steps(self) -> list[str]:
        return list(json.loads(self._listing.read_bytes())) if self._listing.exists() else []

    def due_steps(self) -> set[str]:
        return {step for step in self.steps() if self._due_mark(step).exists()}

    def read(self, name: str) -> SavedResult:
        with self.path(name).open("rb") as file:
            notes = pl.read_parquet_metadata(file)
            file.seek(0)
            return SavedResult(pl.scan_parquet(file), notes, self.path(name).stat().st_mtime_ns)

    def claim(self, steps: Iterable[str]) -> None:
        """Records which files are step results, and removes those of steps that are gone."""
        old, new = self.steps(), sorted(steps)
        if new != old:
            for gone in set(old).difference(new):
                self.discard(gone)
                (self.cache_folder / self.path(gone).name).unlink(missing_ok=True)
            self.folder.mkdir(parents=True, exist_ok=True)
            write_whole(self._listing, json.dumps(new).encode())

    def discard(self, step: str) -> None:
        """Removes the result of a step that failed or will not run."""
        self.path(step).unlink(missing_ok=True)
        self._due_mark(step).unlink(missing_ok=True)

    def expire(self, step: str, unless_from: str | None = None) -> None:
        """Removes a result that is to be made again. Nothing is loaded until then."""
        if unless_from is None or self._notes(step).get("origin") != unless_from:
            self._due_mark(step).touch()
            self.path(step).unlink(missing_ok=True)

    def publish(
        self, step: str, rows: pl.DataFrame, version: str, inputs: Inputs, origin: str
    ) -> None:
        """Writes a result, unless the same one is there already."""
        notes = {"origin": origin, "rows": version}
        notes["inputs"] = json.dumps(asdict(inputs), sort_keys=True)
        if not notes.items() <= self._notes(step).items():
            write_table(rows, self.path(step), notes)
        self._due_mark(step).unlink(missing_ok=True)

    def save(self, path: Path, rows: pl.LazyFrame) -> None:
        """Writes a table of the user's own, below the folder."""
        write_table(rows, path, {})

    def _notes(self, step: str) -> Mapping[str, str]:
        try:
            return self.read(step).notes
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return {}

    def _due_mark(self, step: str) -> Path:
        return self.folder / f".{step}.due"


class StepResults:
    """The derived tables at one moment, and whether they agree with one snapshot."""

    def __init__(self, derived: DerivedTables, snapshot_id: str) -> None:
        self._snapshot_id, self.steps = snapshot_id, derived.steps()
        self.saved: dict[str, SavedResult] = {}
        # Before and after, since a run may remove or write a result in between.
        self._due = derived.due_steps()
        for name in derived.names():
            try:
                self.saved[name] = derived.read(name)
            except FileNotFoundError:
                self._due.add(name)
        self._due |= derived.due_steps()

    def behind(self) -> list[str]:
        """Returns the steps that have yet to run on the snapshot's tables, or on their results."""
        behind = set(self._due)
        inputs = {name: each.inputs or Inputs() for name, each in self.saved.items()}
        while (
            more := {
                name
                for name, read in inputs.items()
                if {*read.tables.values()} - {self._snapshot_id} or behind & read.steps.keys()
            }
            - behind
        ):
            behind |= more
        return [name for name in self.steps if name in behind]

    def conflict(self) -> str | None:
        """Says why these results cannot be delivered with the snapshot's tables, if they cannot."""
        return next(self._conflicts(), None)

    def _conflicts(self) -> Iterator[str]:
        for name in self.behind():
            yield f"the step {name!r} has yet to run on the current tables"
        inputs = {name: self.saved[name].inputs for name in self.steps if name in self.saved}
        first_use: dict[str, tuple[str, str]] = {}
        for name, read in inputs.items():
            if read is None:
                if any(inputs.values()):
                    yield f"the result of the step {name!r} is older than the others"
                continue
            for step, version in read.steps.items():
                if step not in self.saved or self.saved[step].version != version:
                    yield f"the step {name!r} ran on another result of the step {step!r}"
            for parameter, version in read.parameters.items():
                other, its_version = first_use.setdefault(parameter, (name, version))
                if version != its_version:
                    yield (
                        f"the steps {other!r} and {name!r} ran with different values of "
                        f"parameter {parameter!r}"
                    )
