"""What one load delivers, fixed when it starts."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from treespec_core.load.address import LoadError
from treespec_core.load.provenance import Provenance
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.derived import StepResults
from treespec_core.store.snapshots import Snapshot
from treespec_core.stream import Context


@dataclass(frozen=True)
class Delivery:
    """A snapshot, with step results that were made from it and that no later run disturbs."""

    snapshot: Snapshot

    @property
    def spec(self) -> TreeSpec:
        return self.snapshot.spec

    def tables(self) -> dict[str, pl.LazyFrame]:
        return self.snapshot.tables()

    def derived_tables(self) -> dict[str, pl.LazyFrame]:
        return {name: result.rows for name, result in self._results.saved.items()}

    def steps_without_result(self) -> list[str]:
        return [name for name in self._results.steps if name not in self._results.saved]

    @cached_property
    def _results(self) -> StepResults:
        results = self.snapshot.step_results()
        if conflict := results.conflict():
            raise LoadError(f"{conflict}; load again when all the steps have run")
        return results


@dataclass(frozen=True, kw_only=True)
class LoadContext(Context):
    provenance: Provenance
    replace: bool
    """Whether to overwrite what another store or the user put in the destination."""
