"""Finds what is behind, by comparing the source files, the receipts and the tables."""

import os
from collections.abc import Collection, Mapping
from functools import cached_property, partial
from typing import Any

from treespec_core.errors import ExpiredVersionError
from treespec_core.flatten.results import Flattened
from treespec_core.operations.code_list_files import code_list_versions
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.kept_feeds import list_with_feeds_kept
from treespec_core.operations.moved_folders import refuse_taken_keys
from treespec_core.sources.finding import Listing, find_sources, is_hidden
from treespec_core.sources.source_columns import source_values
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.storage import local_path, real_location
from treespec_core.spec.redactions import redactions
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Event, Receipt, hash_of
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.state import StoreState
from treespec_core.store.tree_folder import TreeFolder, TreeInfo


class Survey:
    """One look at a job's store and source files. Each part is read when it is first used."""

    def __init__(self, job: PreparedJob) -> None:
        self.job = job

    @cached_property
    def _look(self) -> tuple[StoreState, Ledger]:
        store = self.job.store
        return store.until_done(lambda: (state := store.state(), store.ledger(state)))

    @property
    def state(self) -> StoreState:
        return self._look[0]

    @property
    def ledger(self) -> Ledger:
        return self._look[1]

    @cached_property
    def snapshot(self) -> Snapshot | None:
        """The newest tables, even if their steps have yet to run."""
        try:
            return self.job.store.snapshot_of(self.state.newest)
        except ExpiredVersionError:
            return self.job.store.snapshot()

    @cached_property
    def released(self) -> Snapshot | None:
        """The newest tables that have passed their checks."""
        if not self.state.is_held_back:
            return self.snapshot
        return self.job.store.snapshot_of(self.state.released)

    @cached_property
    def listing(self) -> Listing:
        """The source files. No document is read, and no store is made where there is none."""
        store = self.job.store
        # The ledger comes first, so that a file which another run has just added is not absent.
        states = self.ledger.states
        listing = list_sources(self.job, self.state, [each.key for each in self.ledger.good()])
        refuse_taken_keys(listing.files, states)
        seen = [each.last_seen.result.file for each in states.values() if each.last_seen]
        listing.missing_folders += [
            path
            for path in listing.missing_paths
            if any(file.location.startswith(f"{path}/") for file in seen)
        ]
        if store.exists():
            store.save_archive_index(listing.archives, self.state)
        return listing

    def files_named(self, keys: Collection[str]) -> list[SourceFile]:
        """Returns the source files that have these keys, as a rule without a look at the others."""
        states, known = self.ledger.states, [each.key for each in self.ledger.good()]
        files = list_sources(self.job, self.state, known, keys).files
        seen = ((f, state.last_seen) for f in files if (state := states.get(f.key)))
        # Only the whole listing tells a folder that was moved from another one.
        if any(last and last.result.file.location != file.location for file, last in seen):
            files = self.listing.files
        return [file for file in files if file.key in keys]

    @property
    def tables_id(self) -> str | None:
        return self.state.newest.tables_id if self.state.newest else None

    @property
    def trees(self) -> dict[str, TreeInfo]:
        return released.trees if (released := self.released) else {}

    @cached_property
    def spec_hash(self) -> str:
        """A hash of all that combining depends on, apart from the source files."""
        spec = self.job.spec
        return hash_of(self.job.plan_hash, _for_combining(spec), code_list_versions(spec))

    @cached_property
    def wanted_id(self) -> str:
        """The id of the snapshot that combining would give: a hash of all that it depends on."""
        spec, ledger = self.job.spec, self.ledger
        columns = spec.batching.source_columns
        files = ledger.results(ledger.good()) if columns else []
        values = [source_values(each.file, columns, {}) for each in files]
        return hash_of(self.spec_hash, ledger.files_hash, values, *filter(None, [spec.checks]))

    @property
    def tables_are_behind(self) -> bool:
        return self.tables_id != self.wanted_id

    @property
    def tables_have_older_spec(self) -> bool:
        """Whether the tables are behind because the spec changed, and not only the files."""
        if not (snapshot := self.snapshot):
            return False
        is_same_plan = snapshot.manifest.plan_hash == self.job.plan_hash
        is_same = is_same_plan and _for_combining(snapshot.spec) == _for_combining(self.job.spec)
        return not is_same and self.tables_are_behind

    @property
    def has_nothing_to_combine(self) -> bool:
        """Whether the store has never had a file. One whose files were pruned has empty tables."""
        return not self.tables_id and all(s.name == "pruned" for s in self.ledger.states.values())

    def trees_behind(self) -> list[str]:
        return TreeFolder(self.job.store.medium).behind(self.trees) if self.released else []

    def under_older_spec(self) -> set[str]:
        """Returns the keys of the files that are to be read again because the spec has changed."""
        return {
            key
            for key, state in self.ledger.states.items()
            if (receipt := {"ok": state.good, "failed": state.latest}.get(state.name))
            and receipt.plan_hash != self.job.plan_hash
        }

    def unsettled(
        self, among: list[SourceFile] | None = None, *, retry_failed: bool
    ) -> list[SourceFile]:
        """Returns the files that are new, may have changed, or were read under another plan."""
        states = self.ledger.states
        return [
            file
            for file in (self.listing.files if among is None else among)
            if not (state := states.get(file.key))
            or not state.is_settled(file, self.job.plan_hash)
            or (retry_failed and state.failure)
        ]

    def note_absent(self, *, prune: bool) -> list[str]:
        """Records that files have vanished, or prunes their rows. Returns the pruned keys."""
        absent, events = self.absent(), {}
        unwanted = self._not_sources(absent)
        for key in absent:
            state = self.ledger.states[key]
            event: Event = "pruned" if prune or not state.good or key in unwanted else "vanished"
            if event != state.name:
                events[state.latest.result.file] = event
        self.record(events, must_purge=prune and "pruned" in events.values())
        return [file.key for file, event in events.items() if event == "pruned"]

    def record(self, events: Mapping[SourceFile, Event], *, must_purge: bool = False) -> None:
        """Stores events that bring no rows. The store is read again afterwards."""
        if events:
            generation = self.ledger.next_generation
            self.job.store.record(
                [
                    Receipt(event, Flattened(f), "", generation(f.key))
                    for f, event in events.items()
                ],
                must_purge=must_purge,
            )
            for part in ("_look", "snapshot", "released", "wanted_id"):
                vars(self).pop(part, None)

    def absent(self) -> list[str]:
        """Returns the keys that are gone, apart from those behind a broken link or zip."""
        present = {file.key for file in self.listing.files}
        closed = tuple(f"{file.key}/" for file in self.listing.files if file.problem)
        return [
            key
            for key, state in self.ledger.states.items()
            if key not in present and state.name != "pruned" and not key.startswith(closed)
        ]

    def _not_sources(self, absent: list[str]) -> set[str]:
        """Returns the absent keys whose rows should not be kept.

        Those are a zip's hidden members, and other keys of files that are listed.
        """
        states = self.ledger.states
        seen = [last.result.file for key in absent if (last := states[key].last_seen)]
        keys = {file.key for file in seen if file.member and is_hidden(file.member)}
        if not (seen := [file for file in seen if _may_be_there(file)]):
            return keys
        listed = {(real_location(file.location), file.member): file for file in self.listing.files}
        for file in seen:
            if twin := listed.get((real_location(file.location), file.member)):
                # A file that has changed may fail, so the old rows wait until it has its own.
                state = states.get(twin.key)
                if twin.stamp == file.stamp or (state and state.good):
                    keys.add(file.key)
        return keys


def list_sources(
    job: PreparedJob,
    state: StoreState,
    known_keys: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Listing:
    """Lists a job's source files without reading the receipts, which cost more."""
    find = partial(
        find_sources,
        folder=job.spec.folder,
        outside=job.store.folder,
        archives=job.store.archive_index(state),
        known_keys=known_keys,
        only=only,
    )
    return list_with_feeds_kept(job.patterns, find, job.store.url, not redactions(job.schema))


def _for_combining(spec: TreeSpec) -> dict[str, Any]:
    elsewhere: Any = dict.fromkeys(["pipeline", "destinations", "fetch", "store", "checks"], True)
    elsewhere["meta"] = {"redact_key"}
    elsewhere["batching"] = {"source", "schedule"}
    return spec.model_dump(mode="json", exclude=elsewhere, exclude_defaults=True)


def _may_be_there(file: SourceFile) -> bool:
    return not (path := local_path(file.location)) or os.path.exists(path)  # noqa: PTH110
