"""A long list of notes, kept in a few pages so that adding to it costs little."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from treespec_core.store.blobs import NOTES, Blob, Blobs, BlobWriter

Page = TypeVar("Page")

_MOST_PAGES = 3
_SMALL_BYTES = 4096


@dataclass(frozen=True)
class Journal(Generic[Page]):
    kind: type[Page]
    join: Callable[[Sequence[Page], bool], Page]
    """Makes one page of several, oldest first. It is told whether they are the whole journal."""
    folder: str = NOTES

    def read(self, blobs: Blobs, pages: Sequence[Blob]) -> Page:
        return self.join([blobs.notes(page, self.kind) for page in pages], True)

    def extended(self, writer: BlobWriter, pages: Sequence[Blob], page: Page) -> list[Blob]:
        """Returns the pages with one more, which takes in the last ones while they are small."""
        kept = list(pages)
        while kept and _is_due(kept, pages[len(kept) :]):
            kept.pop()
        taken = [writer.blobs.notes(each, self.kind) for each in pages[len(kept) :]]
        return [*kept, writer.notes(self.join([*taken, page], not kept), self.folder)]


def _is_due(kept: Sequence[Blob], taken: Sequence[Blob]) -> bool:
    """Whether the last of the kept pages is to be rewritten along with those that are taken."""
    size = sum(each.size for each in taken)
    if len(kept) >= _MOST_PAGES or kept[-1].size < _SMALL_BYTES:
        return True
    # Rewriting it costs no more, in the long run, than rewriting the newer ones again and again.
    return size * size > 2 * kept[-1].size * _SMALL_BYTES or size > kept[-1].size
