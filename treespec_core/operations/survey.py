"""Comparing the source files that are there with those that the store knows."""

import os
from dataclasses import dataclass

from treespec_core.flatten.results import Flattened
from treespec_core.operations.job import patterns_of
from treespec_core.operations.moved_folders import refuse_taken_keys
from treespec_core.sources.finding import Listing, find_sources, is_hidden
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.storage import local_path, real_location
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.receipts import Event, Receipt
from treespec_core.store.store import Ledger, Store


@dataclass
class Survey:
    listing: Listing
    ledger: Ledger

    def unsettled(self, plan_hash: str, *, retry_failed: bool) -> list[SourceFile]:
        """The files that are new, may have changed, or were flattened under another plan."""
        states = self.ledger.states
        return [
            file
            for file in self.listing.files
            if not (state := states.get(file.key))
            or not state.is_settled(file, plan_hash)
            or (retry_failed and state.failure)
        ]

    def absent(self) -> list[str]:
        """What is below a broken link or in a zip that cannot be opened may still be there."""
        present = {file.key for file in self.listing.files}
        closed = tuple(f"{file.key}/" for file in self.listing.files if file.problem)
        return [
            key
            for key, state in self.ledger.states.items()
            if key not in present and state.name != "pruned" and not key.startswith(closed)
        ]

    def not_sources(self) -> set[str]:
        """Returns the absent keys whose rows should not be kept.

        Those are a zip's hidden members, and other keys of files that are listed.
        """
        states = self.ledger.states
        seen = [last.result.file for key in self.absent() if (last := states[key].sighting)]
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


def _sightings(ledger: Ledger) -> list[Receipt]:
    return [state.sighting for state in ledger.states.values() if state.sighting]


def _may_be_there(file: SourceFile) -> bool:
    return not (path := local_path(file.location)) or os.path.exists(path)  # noqa: PTH110


def survey(spec: TreeSpec, store: Store) -> Survey:
    """Reads no document, and makes no store where there is none."""
    # The ledger comes first, so that a file which another run has just added is not seen as absent.
    ledger, archives = store.ledger(), store.archive_index()
    listing = find_sources(
        patterns_of(spec),
        spec.folder,
        outside=store.folder,
        archives=archives,
        known_keys=[receipt.key for receipt in ledger.good()],
    )
    refuse_taken_keys(listing.files, ledger.states)
    listing.missing_folders += [
        path
        for path in listing.missing_paths
        if any(each.result.file.location.startswith(f"{path}/") for each in _sightings(ledger))
    ]
    if store.exists():
        store.save_archive_index(listing.archives)
    return Survey(listing, ledger)


def note_absent(store: Store, found: Survey, *, prune: bool) -> list[str]:
    """An absent file keeps its rows unless it is pruned. Returns the keys that were."""
    receipts, unwanted = [], found.not_sources()
    for key in found.absent():
        state = found.ledger.states[key]
        event: Event = "pruned" if prune or state.good is None or key in unwanted else "vanished"
        if event != state.name:
            result = Flattened(state.latest.result.file)
            receipts.append(Receipt(event, result, "", found.ledger.next_generation(key)))
    if receipts:
        with store.new_segment() as segment:
            segment.commit(receipts)
    return [receipt.key for receipt in receipts if receipt.event == "pruned"]
