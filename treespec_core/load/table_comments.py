"""The note that a load leaves at the end of a table's comment, for the next load."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from treespec_core.load.identifiers import digest

_NOTE = re.compile(r" ?\[treespec columns=([0-9a-f,]*) source=([0-9a-f,]*)\]")


def column_mark(name: str) -> str:
    return digest(name.lower(), 6)


@dataclass(frozen=True)
class Note:
    columns: Sequence[str]
    """A mark for each column that was filled."""
    source: Sequence[str] = ()
    """The marks of the store's provenance. One table of each load has them."""

    @classmethod
    def find(cls, comment: str | None) -> Self | None:
        if not (found := _NOTE.search(comment or "")):
            return None
        return cls(*(re.findall(r"\w+", marks) for marks in found.groups()))

    def added_to(self, comment: str) -> str:
        note = f"[treespec columns={','.join(self.columns)} source={','.join(self.source)}]"
        return f"{_NOTE.sub('', comment)} {note}"
