"""The ledger: every file's receipts, and the segments that hold the rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from treespec_core.flatten.results import Flattened
from treespec_core.store.blobs import Blob, Blobs
from treespec_core.store.journal import Journal
from treespec_core.store.receipts import FileState, Receipt, file_states, hash_of
from treespec_core.store.segments import Segment, SegmentRows


@dataclass
class LedgerPage:
    receipts: list[Receipt] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """The ids of earlier segments that are gone."""

    @staticmethod
    def joined(pages: Sequence["LedgerPage"], is_whole: bool) -> "LedgerPage":
        dropped = {name for page in pages for name in page.dropped}
        segments = {each.id: each for page in pages for each in page.segments}
        receipts = [receipt for page in pages for receipt in page.receipts]
        kept = [each for name, each in segments.items() if name not in dropped]
        if not is_whole:
            return LedgerPage(receipts, kept, sorted(dropped))
        states = file_states(receipts).values()
        return LedgerPage([receipt for state in states for receipt in state.receipts()], kept)


LEDGER = Journal(LedgerPage, LedgerPage.joined)


class Ledger:
    """All the receipts of a store, as they were at one moment."""

    def __init__(self, blobs: Blobs, page: LedgerPage) -> None:
        self._blobs, self.segments = blobs, page.segments
        self.states: dict[str, FileState] = file_states(page.receipts)

    @cached_property
    def _by_name(self) -> dict[str, Segment]:
        return {name: segment for segment in self.segments for name in segment.names}

    def next_generation(self, key: str) -> int:
        return self.states[key].latest.generation + 1 if key in self.states else 1

    def good(self) -> list[Receipt]:
        return [state.good for state in self.states.values() if state.good]

    @cached_property
    def files_hash(self) -> str:
        """A hash that changes whenever some file's rows do."""
        return hash_of([(receipt.key, receipt.segment) for receipt in self.good()])

    def holdings(self) -> list[tuple[Segment, list[Receipt]]]:
        """Returns each segment with the receipts whose rows it must keep."""
        held: dict[int, list[Receipt]] = {id(segment): [] for segment in self.segments}
        for state in self.states.values():
            for receipt in state.with_rows():
                held[id(self._by_name[receipt.segment])].append(receipt)
        return [(segment, held[id(segment)]) for segment in self.segments]

    def origins(self, receipts: Iterable[Receipt]) -> list[Receipt]:
        """Returns the receipts, each restored one replaced by the last reading of its source."""
        return [self.states[each.key].from_source or each for each in receipts]

    def results(self, receipts: Iterable[Receipt]) -> list[Flattened]:
        """Returns the receipts' results, each with its file's latest location and times."""
        seen = ((each.result, self.states[each.key].last_seen or each) for each in receipts)
        return [
            result if last.result is result else replace(result, file=last.result.file)
            for result, last in seen
        ]

    def lacks(self, receipt: Receipt, lost: Collection[Blob]) -> bool:
        """Whether some of a receipt's rows are in a lost blob, or in no segment that is known."""
        if not (segment := self._by_name.get(receipt.segment)):
            return True
        parts = (part for table in receipt.result.rows for part in segment.parts.get(table, ()))
        return any(p.blob in lost and p.first_key <= receipt.key <= p.last_key for p in parts)

    def rows(self, receipts: Sequence[Receipt]) -> SegmentRows:
        return SegmentRows(self._blobs, self._by_name, receipts)
