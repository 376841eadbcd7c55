"""Testing whether the records that share an identifier look like copies of one record."""

from collections import Counter
from itertools import combinations
from statistics import fmean

from treespec_core.inference.record_samples import LEVELS, CopiesByRank, cells_of, counts_from_one

_LEAST_LIKENESS = 1 / 3
_MOST_UNLIKE = 0.1

_Cells = dict[int, int]


def identifies(copies: CopiesByRank, level: int, kind: int | None = None) -> bool:
    """Whether the identifier is a key. It is `level` elements below its record.

    `kind` is the cell, if any, that makes a key together with the identifier.
    """
    if level >= LEVELS:
        return False
    records: dict[tuple[int, int | None], list[_Cells]] = {}
    for rank, each in copies.items():
        for copy in each:
            if level < len(copy.sketches):
                cells = cells_of(copy.sketches[level])
                its_kind = None if kind is None else cells.pop(kind, None)
                records.setdefault((rank, its_kind), []).append(cells)
            elif len(each) > 1:
                return False
    chances = _chances([first for first, *_ in records.values()])
    pairs = (pair for each in records.values() for pair in combinations(each, 2))
    scores = [_likeness(one, other, chances) for one, other in pairs]
    if not scores:
        files = {copy.file for each in copies.values() for copy in each}
        return len(files) > 1 or not counts_from_one(copies)
    # First items of lists tend to be alike, so a number needs more evidence.
    is_doubtful = counts_from_one(copies) and fmean(scores) <= 0.5
    return not is_doubtful and fmean(s < _LEAST_LIKENESS for s in scores) <= _MOST_UNLIKE


def _chances(records: list[_Cells]) -> dict[int, float]:
    """Returns for each cell how likely two different records are to agree in it."""
    having = Counter(key for cells in records for key in cells)
    agreeing: Counter[int] = Counter()
    for (key, _), count in Counter(cell for cells in records for cell in cells.items()).items():
        agreeing[key] += count * (count - 1)
    return {key: agreeing[key] / (n * (n - 1)) for key, n in having.items() if n > 1}


def _likeness(one: _Cells, other: _Cells, chances: dict[int, float]) -> float:
    """Returns Cohen's kappa: 1 if every cell agrees, 0 if no more agree than by chance."""
    shared = one.keys() & other.keys()
    if not shared or 2 * len(shared) < min(len(one), len(other)):
        return 0
    agreed = sum(one[key] == other[key] for key in shared)
    expected = sum(chances.get(key, 0) for key in shared)
    if expected == len(shared):
        return float(one == other)
    return (agreed - expected) / (len(shared) - expected)
