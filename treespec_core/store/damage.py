"""Finding the files of a store that are missing, or are not as they were written."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from treespec_core.errors import DamageError
from treespec_core.store.blobs import CHANGED, MISSING, SPARE, Blob, is_derived
from treespec_core.store.commit_log import decoded, encoded, entry_name
from treespec_core.store.manifest import Manifest
from treespec_core.store.medium import Listed
from treespec_core.store.state import HISTORY, StoreState, Version
from treespec_core.store.store import Store


class Fault(NamedTuple):
    name: str
    state: str
    blob: Blob | None = None


def refuse_damage(
    store: Store, state: StoreState, listed: Mapping[str, Listed], *, with_derived: bool
) -> None:
    """Goes by names and sizes alone. A copy of some notes is written again from the other."""
    for blob in current_blobs(store, state):
        for name in blob.names if with_derived or not is_derived(blob.name) else ():
            if (found := listed.get(name)) and found.size == blob.size:
                continue
            if len(blob.names) == 1:
                raise DamageError(store.url, name, CHANGED if found else MISSING)
            store.blobs.mend(blob, name)


def current_blobs(store: Store, state: StoreState) -> Iterator[Blob]:
    """Yields what the store now consists of, as far as its notes can be read."""
    with suppress(DamageError):
        yield from (blob for segment in store.ledger(state).segments for blob in segment.blobs())
    yield from state.blobs(newest_only=True)
    if state.newest:
        yield from _parts_of(store, state.newest)


def earlier_blobs(store: Store, state: StoreState) -> dict[int, list[Blob]]:
    """Returns the blobs of each earlier version that is still kept."""
    versions: list[Version] = []
    with suppress(DamageError):
        versions = HISTORY.read(store.blobs, state.history).versions
    return {
        version.number: [*version.blobs(with_changes=False), *_parts_of(store, version)]
        for version in versions
        if version != state.newest and any(map(store.medium.stat, version.manifest.names))
    }


def _parts_of(store: Store, version: Version) -> list[Blob]:
    with suppress(DamageError):
        return store.blobs.notes(version.manifest, Manifest).blobs()
    return []


def blob_faults(store: Store, blob: Blob) -> list[Fault]:
    states = ((name, store.blobs.fault(blob, name)) for name in blob.names)
    return [Fault(name, state, blob) for name, state in states if state]


def log_faults(store: Store, state: StoreState) -> list[Fault]:
    """Checks both copies of the latest entry."""
    copies = (entry_name(state.number) + suffix for suffix in ("", SPARE))
    found = {name: store.medium.read_if_there(name) for name in copies if state.number}
    return [
        Fault(name, MISSING if data is None else CHANGED)
        for name, data in found.items()
        # A kill can come between an entry and its spare.
        if not (decoded(data) if data is not None else name.endswith(SPARE))
    ]


def mend_log(store: Store, state: StoreState, fault: Fault) -> None:
    store.medium.write(fault.name, encoded(state))
