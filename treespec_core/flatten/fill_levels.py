"""How full each field is in each file, as one digit: 0 for no row, 9 for all, 1 to 8 between."""

from collections.abc import Mapping, Sequence
from operator import add

import polars as pl

from treespec_core.flatten.compiled.native import count_filled
from treespec_core.flatten.results import Flattened
from treespec_core.spec.schema import Table

EMPTY, FULL = "0", "9"
_STEPS = 8


def share_of(level: str) -> float:
    return {EMPTY: 0.0, FULL: 1.0}.get(level, (int(level) - 0.5) / _STEPS)


class FillCounts:
    """Counts the values of each file's fields, in however many lots its rows come."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, str], Sequence[int]] = {}

    def add(self, table: Table, rows: pl.DataFrame, runs: Sequence[tuple[str, int]]) -> None:
        """`runs` has the key of each file in turn, with its number of rows."""
        cells, lengths, none = rows.to_dict(), [length for _, length in runs], [0] * len(runs)
        by_field = (count_filled(cells[n], lengths) if n in cells else none for n in table.fields)
        for (key, _), counts in zip(runs, zip(*by_field, strict=True), strict=False):
            self._add((key, table.name), counts)

    def extend(self, other: "FillCounts") -> None:
        for place, counts in other._counts.items():
            self._add(place, counts)

    def _add(self, place: tuple[str, str], counts: Sequence[int]) -> None:
        earlier = self._counts.get(place)
        self._counts[place] = list(map(add, earlier, counts)) if earlier else counts

    def note_in(self, results: Mapping[str, Flattened]) -> None:
        for (key, table), counts in self._counts.items():
            rows = results[key].rows[table]
            levels = {count: str(count * _STEPS // rows + 1) for count in set(counts)} | {0: EMPTY}
            results[key].filled[table] = "".join(map(levels.__getitem__, counts))
