"""What one load delivers, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from treespec_core.errors import ExpiredVersionError
from treespec_core.load.address import LoadError
from treespec_core.load.identifiers import digest
from treespec_core.load.notes import Stamp
from treespec_core.load.provenance import Provenance
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.state import Version
from treespec_core.stream import Context
from treespec_core.stream.chain import Task

SECONDS_TO_LOOK = 5
"""How long a destination may take over a request when it is only asked what it holds."""

Changes = Mapping[str, pl.LazyFrame]


@dataclass(frozen=True, kw_only=True)
class Delivery(Context):
    snapshot: Snapshot
    replace: bool = False
    """Whether to overwrite what another store or the user put in the destination."""
    full: bool = False
    """Whether to compare every row, whatever version the destination claims to hold."""
    only_looking: bool = False
    """Whether the destination is only asked what it holds. That must be quick and write nothing."""
    task: Task | None = None
    batch_size: int | None = None
    _changes: dict[int, Changes | None] = field(default_factory=dict, init=False)

    def refuse_if_incomplete(self) -> None:
        if reason := self.snapshot.why_incomplete():
            raise LoadError(f"{reason}; load again when all the steps have run")

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.of(self.snapshot)

    def stamp(self, shape: object, rows: int, tables: int) -> Stamp:
        entry = self.snapshot.entry
        return Stamp(entry.number, self._mark(entry), digest(ascii(shape)), rows, tables)

    def is_of(self, stamp: Stamp) -> bool:
        """Tells whether a stamp was made for this very snapshot."""
        entry = self.snapshot.entry
        return (stamp.version, stamp.snapshot) == (entry.number, self._mark(entry))

    def held_version(self, held: Stamp | None, wanted: Stamp) -> int | None:
        """Returns the version of this store that a stamp stands for, if changes can build on it."""
        if self.full or not held or held.shape != wanted.shape or held.version > wanted.version:
            return None
        is_ours = held.snapshot == self._mark(self.snapshot.entry_at(held.version))
        return held.version if is_ours else None

    def changes(self, since: int | None, *, read_old: bool = True) -> Changes | None:
        """Returns the changes of the combined tables, or None if all rows must be compared."""
        if since is None:
            return None
        if since not in self._changes:
            try:
                self._changes[since] = self.snapshot.changes(since, read_old=read_old)
            except ExpiredVersionError:
                self._changes[since] = None
        return self._changes[since]

    def _mark(self, entry: Version) -> str:
        results = sorted((name, each.fingerprint) for name, each in entry.results.items())
        return digest(ascii((self.snapshot.store_id, entry.tables_id, results)), 16)
