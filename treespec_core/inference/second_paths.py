"""Telling a path that has taken an old one's place from a path that is new."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treespec_core.combine.emptied_columns import (
    FEWEST_ROWS,
    USUAL_SHARE_OF_FILES,
    USUAL_SHARE_OF_ROWS,
    Levels,
)
from treespec_core.flatten.fill_levels import share_of
from treespec_core.flatten.results import Flattened
from treespec_core.spec.moves import Names, alike_paths, names_along, paths_beside
from treespec_core.spec.schema import Schema, Table


class SecondPath(NamedTuple):
    table: str
    name: str
    """The field or child."""
    path: str


def has_new_paths(old: Schema, new: Schema) -> bool:
    return any(_entries(new.tables[n]).keys() - _entries(t).keys() for n, t in old.tables.items())


def second_paths(old: Schema, new: Schema, files: Sequence[Flattened]) -> Iterator[SecondPath]:
    """`new` is the spec with an entry for each new path, and `files` were flattened with it."""
    for name, table in old.tables.items():
        if own := [file for file in files if file.rows.get(name)]:
            yield from _OldAndNew(old, table, new, own).second_paths()


def _entries(table: Table) -> dict[str, str]:
    fields = {name: field.path or "." for name, field in table.fields.items()}
    return fields | {link.member: link.path for link in table.down if link.path}


class _OldAndNew:
    def __init__(self, old: Schema, table: Table, new: Schema, files: list[Flattened]) -> None:
        self._was, self._now = table, new.tables[table.name]
        self._written = old.spec.nodes[table.node].fields or {}
        levels = Levels(new, self._now, files)
        digits = zip(*map(levels.of, files), strict=True)
        self._shares = {
            name: {at: share_of(level) for at, level in enumerate(its) if share_of(level)}
            for name, its in zip(levels.names, digits, strict=True)
        }
        """For each field and child, the share of rows that have it, in each file that does."""
        self._rows = [file.rows[table.name] for file in files]

    def second_paths(self) -> Iterator[SecondPath]:
        old, entries = _entries(self._was), _entries(self._now)
        new = {name: path for name, path in entries.items() if name not in old}
        for are_fields in (True, False):
            offered = {
                names: name
                for name, path in new.items()
                if (name in self._now.fields) == are_fields
                for names in names_along(path)[:1]
            }
            left = {
                name: names_along(path)
                for name, path in old.items()
                if (name in self._was.fields) == are_fields and self._can_take_one(name)
            }
            for name, names in self._paired(left, offered).items():
                yield SecondPath(self._was.name, name, new[offered[names]])

    def _can_take_one(self, name: str) -> bool:
        """Some file must lack it. A field with no path matches more spellings than a list."""
        if len(self._shares[name]) == len(self._rows):
            return False
        field = self._written.get(name)
        return field is None or (field.path is not None and not field.default_as)

    def _paired(self, left: dict[str, list[Names]], offered: dict[Names, str]) -> dict[str, Names]:
        def fits(name: str, names: Names) -> bool:
            return self._follows(name, offered[names])

        pairs = alike_paths(left, offered, self._was, fits)
        rest = offered.keys() - pairs.values()
        beside = {
            name: [
                each
                for each in paths_beside(paths, rest)
                if fits(name, each) and self._has_same_type(name, offered[each])
            ]
            for name, paths in left.items()
            if name not in pairs and self._rows_with(name) >= FEWEST_ROWS
        }
        claimed = [names for found in beside.values() for names in found]
        for name, found in beside.items():
            if len(found) == 1 and claimed.count(found[0]) == 1:
                pairs[name] = found[0]
        return pairs

    def _rows_with(self, name: str) -> float:
        return sum(self._rows[at] * share for at, share in self._shares[name].items())

    def _follows(self, old: str, new: str) -> bool:
        """Whether no file has both, and nearly every file has one of them in most rows."""
        was, now = self._shares[old], self._shares[new]
        usual = sum(share >= USUAL_SHARE_OF_ROWS for share in (*was.values(), *now.values()))
        return (
            bool(now)
            and was.keys().isdisjoint(now)
            and usual >= USUAL_SHARE_OF_FILES * len(self._rows)
        )

    def _has_same_type(self, old: str, new: str) -> bool:
        fields = self._now.fields
        return old not in fields or fields[old].type == fields[new].type
