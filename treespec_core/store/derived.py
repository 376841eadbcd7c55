"""The results of pipeline steps. They belong to a version, which they complete."""

from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace

import polars as pl

from treespec_core.errors import StoreError
from treespec_core.store.blobs import RESULTS
from treespec_core.store.state import Inputs, SavedResult, StoreState, Version
from treespec_core.store.store import STEP_CACHE, Store
from treespec_core.store.table_export import DERIVED, export_tables
from treespec_core.store.transaction import OvertakenError, Transaction
from treespec_core.store.versions import drafted, publish_if_complete


@dataclass(frozen=True)
class NewResult:
    rows: pl.DataFrame
    fingerprint: str
    inputs: Inputs | None = None
    """None for a table of the user's own."""


class DerivedTables:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.location = f"{store.url}/{DERIVED}"
        """Where the results are exported. Users' own Dagster assets are stored there too."""
        self.cache_location = f"{store.url}/{STEP_CACHE}"

    def read(self, step: str) -> tuple[pl.LazyFrame, str]:
        """Returns a step's latest result, with its fingerprint."""
        store = self._store
        snapshot = store.until_done(lambda: store.snapshot_of(store.state().released))
        if not snapshot or step not in snapshot.entry.results:
            raise StoreError(
                f"the step {step!r} has no result for the current tables; run it first"
            )
        return snapshot.result(step), snapshot.entry.results[step].fingerprint

    def read_own(self, name: str) -> pl.LazyFrame:
        """Returns a file that `save_own` wrote."""
        return pl.scan_parquet(self._store.medium.read(f"{DERIVED}/{name}"))

    def save_own(self, name: str, rows: pl.LazyFrame) -> None:
        """Writes a file of the user's own, below `location`."""
        with self._store.medium.writing(f"{DERIVED}/{name}") as draft:
            rows.sink_parquet(draft)

    def claim(self, steps: Collection[str], *, will_run: bool = True) -> None:
        """Notes which steps there are. New ones hold the next version back if they `will_run`."""
        if (newest := self._store.state().newest) and newest.steps != sorted(steps):
            self.update({} if will_run else dict.fromkeys({*steps} - {*newest.steps}), steps)

    def update(
        self,
        results: Mapping[str, NewResult | None],
        steps: Collection[str] | None = None,
        tables_id: str | None = None,
    ) -> None:
        """Stores results, with None for a step that failed. `steps` are all that there now are.

        Nothing is stored of results that were made from tables which have since been replaced.
        """
        self._store.change(lambda work: self._update(work, results, steps, tables_id))
        export_tables(self._store)

    def _update(
        self,
        work: Transaction,
        results: Mapping[str, NewResult | None],
        steps: Collection[str] | None,
        tables_id: str | None,
    ) -> None:
        if not (newest := work.state.newest):
            return
        saved = {n: new and _saved(work, new, newest.results.get(n)) for n, new in results.items()}
        inputs = (new.inputs for new in results.values() if new and new.inputs)
        read = {each for given in inputs for each in given.tables.values()}
        read |= {tables_id} if tables_id else set()

        def change(version: Version) -> None:
            if read - {version.tables_id}:
                return
            if steps is not None:
                _claim(version, sorted(steps))
            version.due = [step for step in version.due if step not in saved]
            kept = version.results | saved
            version.results = {name: each for name, each in kept.items() if each}

        work.commit(lambda state: _amend(work, state, newest, change))
        gone = (step for step in newest.steps if steps is not None and step not in steps)
        self._store.medium.delete(f"{STEP_CACHE}/{step}.parquet" for step in gone)


def _saved(work: Transaction, new: NewResult, old: SavedResult | None) -> SavedResult:
    if old and old.fingerprint == new.fingerprint:
        return replace(old, inputs=new.inputs)
    return SavedResult(work.frame(RESULTS, new.rows), new.fingerprint, new.inputs)


def _claim(version: Version, steps: list[str]) -> None:
    gone, added = set(version.steps) - set(steps), set(steps) - set(version.steps)
    version.results = {name: each for name, each in version.results.items() if name not in gone}
    version.steps, version.due = steps, sorted({*version.due, *added} - gone)


def _amend(
    work: Transaction, state: StoreState, seen: Version, change: Callable[[Version], None]
) -> None:
    """Changes the pending version, which is started only if the change alters something."""
    if state.newest and state.newest.results != seen.results:
        # A result that is reused must still be in the store.
        raise OvertakenError
    was_pending, draft = state.pending, drafted(state)
    before = deepcopy(draft)
    change(draft)
    if draft == before and not was_pending:
        state.pending = None
    publish_if_complete(work, state)
