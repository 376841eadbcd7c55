"""Finding the columns and children that files used to fill, and that the latest leave empty."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_

from treespec_core.flatten.fill_levels import EMPTY, FULL, share_of
from treespec_core.flatten.results import Flattened
from treespec_core.spec.schema import Schema, Table

_FILES_JUDGED_BY = 100
USUAL_SHARE_OF_ROWS, USUAL_SHARE_OF_FILES = 0.5, 0.8
_UNLIKELY = 0.01
FEWEST_ROWS = 3
_SOME = "5"
"""The level of an open node's column, of which only the presence is known."""


@dataclass(frozen=True)
class Emptied:
    table: Table
    name: str
    """A field, a child's member name, or the staged name of an open node's column."""
    usual_share: float
    files: list[Flattened]
    """Those in which it is empty, earliest first."""
    earlier: list[Flattened]
    is_unlikely: bool
    """Whether chance is no explanation, even if nothing has taken its place."""


class Levels:
    """The fill levels of a table's fields, of its children, and of its discovered columns."""

    def __init__(self, schema: Schema, table: Table, files: Sequence[Flattened]) -> None:
        self._table, self.members = table, [link.member for link in table.down]
        met = (name for file in files for name in file.extra_columns.get(table.name, ()))
        self._discovered = sorted(set(met)) if table.is_open else []
        self.names = [*table.fields, *self.members, *self._discovered]
        self._bits = [schema.path_bits[table.name, name] for name in (*table.fields, *self.members)]
        self._levels, self._mask = cache(self._with_matches), cache(_as_mask)

    def of(self, file: Flattened) -> str:
        levels = self._levels(file.filled.get(self._table.name, ""), file.matched)
        present = file.extra_columns.get(self._table.name, ())
        return levels + "".join(_SOME if name in present else EMPTY for name in self._discovered)

    def filled_in(self, file: Flattened) -> int:
        """Returns a bit for each of the `names` that has a value."""
        return self._mask(self.of(file))

    def _with_matches(self, filled: str, matched: str | None) -> str:
        """A column that holds nothing but its default is empty too."""
        bits, fields = -1 if matched is None else int(matched, 16), self._table.fields.values()
        own = zip(filled.ljust(len(fields), EMPTY), fields, self._bits, strict=False)
        levels = [EMPTY if f.default is not None and not bits & bit else at for at, f, bit in own]
        return "".join(
            levels + [FULL if bits & bit else EMPTY for bit in self._bits[len(fields) :]]
        )


def _as_mask(levels: str) -> int:
    return int("0" + "".join(each if each == EMPTY else "1" for each in reversed(levels)), 2)


def fuller_version(previous: Flattened, new: Flattened) -> Flattened | None:
    """Returns the counts of an overwritten version that filled something which the new does not."""
    for old in filter(None, (previous, previous.overwritten)):
        lost = int(old.matched or "0", 16) & ~int(new.matched or "0", 16)
        now = (_as_mask(new.filled.get(table, levels)) for table, levels in old.filled.items())
        emptied = (_as_mask(a) & ~b for a, b in zip(old.filled.values(), now, strict=True))
        if lost or any(emptied):
            return replace(old, content_hash="", attributes={}, digits={}, overwritten=None)
    return None


def emptied_columns(
    schema: Schema, old: Sequence[Flattened], latest: Sequence[Flattened]
) -> Iterator[Emptied]:
    """The files are in the order in which they came. The `latest` came together, and last."""
    for table in schema.tables.values():
        before, new = ([f for f in files if f.rows.get(table.name)] for files in (old, latest))
        if len(files := before + new) < 2:
            continue
        levels = Levels(schema, table, files)
        masks = list(map(levels.filled_in, files))
        # Other senders' files may lie between those of the one that has changed.
        first_new = len(before) if before and new else len(files) - 1
        ever = reduce(or_, set(masks))
        missing = reduce(or_, (ever & ~mask for mask in masks[first_new:]))
        for at in (at for at in range(len(levels.names)) if missing >> at & 1):
            start = next(n for n in range(first_new, len(files)) if not masks[n] >> at & 1)
            while start and not masks[start - 1] >> at & 1:
                start -= 1
            earlier, later = files[max(0, start - _FILES_JUDGED_BY) : start], files[start:]
            found = _judged(table, levels, at, earlier, later, has_history=bool(before))
            yield from filter(None, [found])


def _judged(
    table: Table,
    levels: Levels,
    at: int,
    earlier: list[Flattened],
    later: list[Flattened],
    has_history: bool,
) -> Emptied | None:
    def rows_in(files: list[Flattened], share: Callable[[Flattened], float] = lambda _: 1) -> float:
        return sum(file.rows[table.name] * share(file) for file in files)

    seen = [levels.of(file)[at] for file in earlier]
    if not seen or seen.count(EMPTY) > (1 - USUAL_SHARE_OF_FILES) * len(seen) + 1e-9:
        return None
    rows, filled = rows_in(earlier), rows_in(earlier, lambda file: share_of(levels.of(file)[at]))
    if filled < USUAL_SHARE_OF_ROWS * rows:
        return None
    empty = [file for file in later if not levels.filled_in(file) >> at & 1]
    is_always = set(seen) == {FULL} and rows >= FEWEST_ROWS
    # The rows of one file go together, so a file that lacked it makes the next less of a surprise.
    by_rows = ((rows - filled + 1) / (rows + 2)) ** rows_in(empty)
    by_files = (seen.count(EMPTY) / len(seen)) ** len(empty)
    is_unlikely = is_always or (len(empty) == len(later) and max(by_rows, by_files) < _UNLIKELY)
    # A day may have no records of some kind, and the order of a first run's files says little.
    is_unlikely &= has_history and levels.names[at] not in levels.members
    return Emptied(table, levels.names[at], filled / rows, empty, earlier, is_unlikely)
