"""Deleting what no version, reader or writer can need any more."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from treespec_core.errors import DamageError
from treespec_core.store.blobs import CHANGES, DATA, SPARE, Blob, begun_at
from treespec_core.store.commit_log import LOG, entry_name, numbers_in
from treespec_core.store.manifest import Manifest
from treespec_core.store.medium import SCRATCH, Listed
from treespec_core.store.state import StoreState
from treespec_core.store.store import Store

_DAY = 24 * 3600


def blobs_in_use(store: Store, state: StoreState) -> Iterator[Blob]:
    yield from state.blobs()
    yield from (blob for segment in store.ledger(state).segments for blob in segment.blobs())
    for version in state.versions():
        yield from store.blobs.notes(version.manifest, Manifest).blobs()


def expire(store: Store, state: StoreState, listed: Mapping[str, Listed]) -> None:
    """Deletes the log's entries that are older than `keep`, and the blobs that they retired.

    `listed` is a listing of the blobs that was taken after `state`, if there is one.
    """
    listing = store.log.listing if store.log.is_listed_whole else store.medium.list(LOG)
    entries, now = numbers_in(listing), time.time()
    due = [
        number
        for number, written in entries.items()
        if number <= state.number
        and (now - written >= state.keep_seconds or not state.keep_seconds)
    ]
    retired = _retired_by(store, state, due)
    if retired := retired & listed.keys() if listed else retired:
        # An entry that a slow writer created again may call retired what is in use.
        store.medium.delete(_manifests_first(retired - _names(blobs_in_use(store, state))))
    old = (entry_name(number) for number in due if number != state.number)
    store.medium.delete(name + suffix for name in old for suffix in (SPARE, ""))


def sweep_daily(store: Store, state: StoreState) -> None:
    """Deletes what killed runs left, once a day. A writer that is slower than that starts again."""
    if (now := time.time()) - state.swept[1] < _DAY:
        return

    def fence(state: StoreState) -> None:
        if now - state.swept[1] >= _DAY:
            state.fence, state.swept = max(state.fence, state.swept[0]), (state.number + 1, now)

    state = store.commit(fence)
    retired = _retired_by(store, state, list(numbers_in(store.medium.list(LOG))))
    store.medium.delete(_unused(store, state) - retired)
    drafts = store.medium.list(SCRATCH).items()
    store.medium.delete(name for name, listed in drafts if now - listed.time >= _DAY)


def sweep_all(store: Store, state: StoreState) -> None:
    """Deletes all that `state` does not name and that is behind its fence, but lists of changes."""
    kept = f"{DATA}/{CHANGES}/"
    store.medium.delete(_manifests_first({n for n in _unused(store, state) if kept not in n}))
    store.medium.delete(store.medium.list(SCRATCH))


def _unused(store: Store, state: StoreState) -> set[str]:
    fenced = {name for name in store.medium.list(DATA) if begun_at(name) < state.fence}
    return fenced - _names(blobs_in_use(store, state))


def _retired_by(store: Store, state: StoreState, numbers: list[int]) -> set[str]:
    names: set[str] = set()
    for number in numbers:
        with suppress(DamageError):
            names.update((state if number == state.number else store.log.entry(number)).retired)
    return names


def _names(blobs: Iterator[Blob]) -> set[str]:
    return {name for blob in blobs for name in blob.names}


def _manifests_first(names: set[str]) -> list[str]:
    """A version that has begun to go then no longer opens."""
    return sorted(names, key=lambda name: name.endswith(".parquet"))
