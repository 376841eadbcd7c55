"""The note that a load leaves with each table or index, for the next load."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from treespec_core.load.identifiers import digest

_NOTE = re.compile(r" ?\[treespec((?: [a-z]+=[0-9a-f,]*)+)\]")
_DESCRIPTION = re.compile(r" «.*»(?= \[treespec )", re.DOTALL)


def column_mark(name: str) -> str:
    return digest(name, 6)


@dataclass(frozen=True)
class Stamp:
    """Says which version of a store a table holds."""

    version: int
    snapshot: str
    """A digest of the store's id and the snapshot's, since a version's number can recur."""
    shape: str
    """A digest of all that decides the table's rows, other than the store's own rows."""
    rows: int
    tables: int
    """How many tables the load left, so that a missing one is noticed."""


@dataclass(frozen=True)
class Note:
    stamp: Stamp | None = None
    """None if the rows are of no known version, as after a load that stopped half-way."""
    columns: Sequence[str] = ()
    """A mark for each column that loads fill. The others are the user's."""
    source: Sequence[str] = ()
    """The marks of the store's provenance. One table of each load has them."""
    described: Sequence[str] = ()
    """For each column that a load gave a comment: its mark, followed by one of the text."""

    @classmethod
    def find(cls, text: str | None) -> Self | None:
        if not (found := _NOTE.search(text or "")):
            return None
        parts = dict(part.split("=") for part in found[1].split())
        lists = (re.findall(r"\w+", parts.get(n, "")) for n in ("columns", "source", "described"))
        try:
            version, rows, tables = (int(parts[n]) for n in ("version", "rows", "tables"))
            stamp = Stamp(version, parts["snapshot"], parts["shape"], rows, tables)
        except (KeyError, ValueError):
            stamp = None
        return cls(stamp, *lists)

    def __str__(self) -> str:
        parts = asdict(self.stamp) if self.stamp else {}
        parts |= {"columns": ",".join(self.columns), "source": ",".join(self.source)}
        parts |= {"described": ",".join(self.described)} if self.described else {}
        return f"[treespec {' '.join(f'{name}={value}' for name, value in parts.items())}]"

    def with_renamed(self, columns: Mapping[str, str]) -> Self:
        marks = {column_mark(old): column_mark(new) for old, new in columns.items()}
        return replace(self, stamp=None, columns=[marks.get(mark, mark) for mark in self.columns])

    def added_to(self, comment: str, description: str | None = None) -> str:
        """Replaces the note and the spec's description, and keeps the user's own words."""
        text = _NOTE.sub("", _DESCRIPTION.sub("", comment))
        if description:
            text += f" «{description.replace('[treespec', '[Treespec')}»"
        return f"{text} {self}"
