"""Receipts, and the state of a source file that follows from all of its receipts."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from xxhash import xxh3_64_hexdigest

from treespec_core.flatten.results import Failure, Flattened
from treespec_core.sources.source_file import SourceFile

Event = Literal["flattened", "restored", "unchanged", "failed", "vanished", "pruned"]
"""Only the first two have rows. A restored file was flattened from its own rebuilt original."""


@dataclass
class Receipt:
    event: Event
    result: Flattened
    plan_hash: str
    generation: int
    """Orders the events of one file. Clocks decide nothing."""
    revision: int = 0
    """Counts the later attempts on the same content: restorings, and retries after a failure."""
    segment: str = ""
    rows_removed: int = 0
    """How many rows fewer than the file's version before it has, counted table by table."""
    rows_erased: int = 0
    """How many of its rows were left out or taken out because their record is erased."""
    is_origin: bool = False
    """Whether a restored version stands in for the source's own, whose rows are gone."""

    @property
    def key(self) -> str:
        return self.result.key

    @property
    def is_erased(self) -> bool:
        """Whether all that the file has is of erased records."""
        return self.rows_erased > 0 and not self.result.rows

    @property
    def rank(self) -> tuple[int, int, bool, str]:
        """Orders a file's receipts. In a tie, a run that found it outranks one that did not."""
        was_found = self.event not in ("vanished", "pruned")
        return self.generation, self.revision, was_found, self.segment


@dataclass
class FileState:
    latest: Receipt
    good: Receipt | None = None
    """Says where the rows of the last good version are."""
    from_source: Receipt | None = None
    """The same version as flattened from the source itself, which no new spec has thinned."""
    last_seen: Receipt | None = None
    """The latest receipt for that same content."""

    def receipts(self) -> list[Receipt]:
        """Returns the receipts from which the same state follows."""
        needed = (self.from_source, self.good, self.last_seen, self.latest)
        return list({id(each): each for each in needed if each}.values())

    def with_rows(self) -> list[Receipt]:
        stored = {id(each): each for each in (self.from_source, self.good) if each}
        return [each for each in stored.values() if each.result.rows]

    @property
    def failure(self) -> Failure | None:
        return self.latest.result.failure

    @property
    def name(self) -> Literal["ok", "failed", "vanished", "pruned"]:
        event = self.latest.event
        return event if event in ("failed", "vanished", "pruned") else "ok"

    def has_rows_for(self, plan_hash: str) -> bool:
        """Whether its rows were flattened from the source itself, under this plan."""
        good = self.good
        return good is not None and good.plan_hash == plan_hash and good.event == "flattened"

    def is_settled(self, file: SourceFile, plan_hash: str) -> bool:
        """Whether reading this version of the file again would give the same rows or failure."""
        if self.latest.result.file != file:
            return False
        if self.failure:
            return self.latest.plan_hash == plan_hash and not self.failure.is_passing
        return self.latest is self.last_seen and self.has_rows_for(plan_hash)


def hash_of(*values: object) -> str:
    return xxh3_64_hexdigest(json.dumps(values).encode())


def file_states(receipts: Iterable[Receipt]) -> dict[str, FileState]:
    """Returns each file's state, in the order of their keys."""
    states: dict[str, FileState] = {}
    for receipt in sorted(receipts, key=lambda receipt: (receipt.key, receipt.rank)):
        state = states.setdefault(receipt.key, FileState(receipt))
        state.latest = receipt
        if receipt.event in ("flattened", "restored"):
            state.good = state.last_seen = receipt
            if receipt.event == "flattened" or receipt.is_origin:
                state.from_source = receipt
        elif receipt.event == "pruned":
            states[receipt.key] = FileState(receipt)
        elif state.good and receipt.result.content_hash == state.good.result.content_hash:
            state.last_seen = receipt
    return states
