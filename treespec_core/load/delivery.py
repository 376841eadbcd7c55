"""What one load delivers, fixed when it starts."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from treespec_core.combine.differences import changed_rows, differences
from treespec_core.combine.row_keys import keyed_by
from treespec_core.load.address import LoadError
from treespec_core.load.provenance import Provenance
from treespec_core.spec.columns import KEY
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.snapshots import Snapshot
from treespec_core.stream import Context


@dataclass(frozen=True)
class Delivery:
    """A complete version: its tables, and the results of its steps."""

    snapshot: Snapshot

    def __post_init__(self) -> None:
        if reason := self.snapshot.why_incomplete():
            raise LoadError(f"{reason}; load again when all the steps have run")

    @property
    def spec(self) -> TreeSpec:
        return self.snapshot.spec

    def tables(self) -> dict[str, pl.LazyFrame]:
        return self.snapshot.tables()

    def derived_tables(self) -> dict[str, pl.LazyFrame]:
        """Returns the results of the steps, each with a `_key`."""
        return self._results

    def steps_without_result(self) -> list[str]:
        return self.snapshot.steps_without_result()

    def changes(self, since: int) -> dict[str, pl.LazyFrame]:
        """Returns the snapshot's changes, with those of its steps' results."""
        found = self.snapshot.changes(since)
        was, now = (
            self.snapshot.entry_at(since).results if since else {},
            self.snapshot.entry.results,
        )
        for name in sorted(was.keys() | now.keys()):
            if name in was and name in now and was[name].fingerprint == now[name].fingerprint:
                continue
            old = _keyed(self.snapshot.earlier(since), name) if name in was else None
            new = self._results.get(name)
            none = pl.LazyFrame(schema={KEY: pl.String})
            keys = differences(none if old is None else old, none if new is None else new, ())
            if keys.height:
                found[name] = changed_rows(keys, old, new)
        return found

    @cached_property
    def _results(self) -> dict[str, pl.LazyFrame]:
        return {name: _keyed(self.snapshot, name) for name in sorted(self.snapshot.entry.results)}


def _keyed(snapshot: Snapshot, step: str) -> pl.LazyFrame:
    """Keeps a result's own `_key` if it is unique. Otherwise a row goes by its values."""
    rows = snapshot.result(step).collect()
    if rows.schema.get(KEY) == pl.String and rows[KEY].drop_nulls().n_unique() == rows.height:
        return rows.lazy()
    return keyed_by(rows, step, rows.columns).lazy()


@dataclass(frozen=True, kw_only=True)
class LoadContext(Context):
    provenance: Provenance
    replace: bool
    """Whether to overwrite what another store or the user put in the destination."""
