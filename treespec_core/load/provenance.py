"""Tells whether what a destination holds came from this store, or from the same source files."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from treespec_core.load.identifiers import digest
from treespec_core.store.snapshots import Snapshot

OVERRIDE = "load once with --replace (in Python and in Dagster's launchpad, replace)"

_FILES_REMEMBERED = 8
_DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Provenance:
    """A file is known by its content and by its full path. Its key alone is too common."""

    store: str
    contents: frozenset[str]
    paths: frozenset[str]
    keys: frozenset[str]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        identity = snapshot.store_id
        if not snapshot.trees:
            return cls(identity, frozenset(), frozenset(), frozenset())
        ledger = snapshot.ledger()
        files = ledger.results(ledger.good())
        return cls(
            identity,
            _digests(each.content_hash for each in files),
            _digests(each.file.path for each in files),
            frozenset(ledger.states),
        )

    def marks(self) -> list[str]:
        """Returns what a destination remembers: the store's identity and a sample of its files."""
        samples = (sorted(each)[:_FILES_REMEMBERED] for each in (self.contents, self.paths))
        return [self.store, *(mark for sample in samples for mark in sample)]

    def continues(self, marks: Collection[str]) -> bool:
        """Whether the load that left these marks was of this store, or shared a file with it."""
        return any(m == self.store or m in self.contents or m in self.paths for m in marks)


def _digests(texts: Iterable[str]) -> frozenset[str]:
    # A path need not be valid Unicode.
    return frozenset(digest(ascii(text), _DIGEST_LENGTH) for text in texts)
