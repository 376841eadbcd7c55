"""Changing a store with no lock: write blobs, then commit, and start again if overtaken."""

import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import deepcopy
from itertools import count
from typing import TypeVar

from treespec_core.errors import DamageError, ExpiredVersionError
from treespec_core.store.blobs import Blob, Blobs, BlobWriter
from treespec_core.store.commit_log import CommitLog
from treespec_core.store.manifest import Manifest
from treespec_core.store.state import StoreState

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 2.0


class OvertakenError(Exception):
    """Another process has made the work useless, and it must be done again."""


class Transaction(BlobWriter):
    def __init__(self, blobs: Blobs, log: CommitLog, state: StoreState) -> None:
        super().__init__(blobs, state.number)
        self._log, self.state = log, state

    def commit(self, change: Callable[[StoreState], Iterable[Blob] | None]) -> StoreState:
        """Applies `change` to a copy of the latest state, again each time that it loses a race.

        It returns the segments' blobs that it drops, if any, and may raise OvertakenError.
        """
        prepared = self._made_durable()
        for attempt in count():
            before = self._log.latest() or self.state
            try:
                after = self._changed(before, change)
            except DamageError:
                # With a short `keep`, what the state names can be gone before it is read.
                if self._log.latest() is not before:
                    continue
                self.take_back(prepared)
                raise
            except BaseException:
                self.take_back(prepared)
                raise
            # If the outcome is not known, the blobs may be in use, so none is deleted.
            own = self._made_durable()
            if after is None or (has_won := self._log.append(after)):
                self.take_back(prepared + own if after is None else [])
                self.state = after or before
                break
            if has_won is None:
                raise OvertakenError
            self.take_back(own)
            self.discard(own)
            time.sleep(random.uniform(0, min(0.005 * 2**attempt, _LONGEST_PAUSE_SECONDS)))
        return self.state

    def _made_durable(self) -> list[Blob]:
        """Hands over the blobs so far, once they would survive a crash."""
        self.blobs.medium.make_durable([name for blob in self._written for name in blob.names])
        return self.hand_over()

    def _changed(
        self, before: StoreState, change: Callable[[StoreState], Iterable[Blob] | None]
    ) -> StoreState | None:
        """Returns None if there is nothing to commit."""
        if self.begun < before.fence:
            raise OvertakenError
        after = deepcopy(before)
        dropped = set(change(after) or ())
        if after == before and before.number:
            return None
        dropped |= set(before.blobs()) - set(after.blobs())
        old, new = ({each.manifest for each in state.versions()} for state in (before, after))
        if old - new:
            dropped |= self._named_by(old - new) - self._named_by(new)
        after.retired = sorted(name for blob in dropped for name in blob.names)
        return after

    def _named_by(self, manifests: Iterable[Blob]) -> set[Blob]:
        found: set[Blob] = set()
        for manifest in manifests:
            with suppress(DamageError):
                found.update(self.blobs.notes(manifest, Manifest).blobs())
        return found


def until_done(log: CommitLog, work: Callable[[], T]) -> T:
    """Repeats work that was overtaken, or that lost a file to what another process committed."""
    while True:
        before = log.last
        try:
            return work()
        except OvertakenError:
            continue
        except (DamageError, ExpiredVersionError, FileNotFoundError):
            if log.latest() is before:
                raise
