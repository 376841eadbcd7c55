"""Comparing the source files that are there with those that the store knows."""

from dataclasses import dataclass

from treespec_core.batch.preparing import patterns_of
from treespec_core.flatten.results import Flattened
from treespec_core.sources.files import SourceFile
from treespec_core.sources.finding import Listing, find_sources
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
        """The members of a zip that cannot be opened are not known to be absent."""
        present = {file.key for file in self.listing.files}
        closed = tuple(f"{file.key}/" for file in self.listing.files if file.problem)
        return [
            key
            for key, state in self.ledger.states.items()
            if key not in present and state.name != "pruned" and not key.startswith(closed)
        ]


def survey(spec: TreeSpec, store: Store) -> Survey:
    """Reads no document, and makes no store where there is none."""
    # The ledger comes first, so that a file which another run has just added is not seen as absent.
    ledger, archives = store.ledger(), store.archive_index()
    listing = find_sources(patterns_of(spec), spec.folder, outside=store.folder, archives=archives)
    if store.exists():
        store.save_archive_index(listing.archives)
    return Survey(listing, ledger)


def note_absent(store: Store, found: Survey, *, prune: bool) -> list[str]:
    """An absent file keeps its rows unless it is pruned. Returns the keys that were."""
    receipts = []
    for key in found.absent():
        state = found.ledger.states[key]
        event: Event = "pruned" if prune or state.good is None else "vanished"
        if event != state.name:
            result = Flattened(state.latest.result.file)
            receipts.append(Receipt(event, result, "", found.ledger.next_generation(key)))
    if receipts:
        with store.new_segment() as segment:
            segment.commit(receipts)
    return [receipt.key for receipt in receipts if receipt.event == "pruned"]
