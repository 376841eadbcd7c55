"""Elements that do not repeat, and are still better off with a table of their own."""

from collections import Counter
from collections.abc import Collection, Sequence

from treespec_core.inference.kinds import Kinds
from treespec_core.inference.shapes import Shape, ShapeGroup, Steps

MAX_COLUMNS = 150
_SMALLEST_PART = 12
_SMALLEST_SHARED_PART = 30


def large_parts(
    tables: Sequence[list[Steps]], kinds: Kinds, folded: Collection[Shape]
) -> list[Shape]:
    """The next to take out of the tables, which are given by their columns."""
    sizes = [
        Counter(
            place
            for steps in columns
            for place in steps[:-1]
            if not any(shape in folded for shape in place.shapes)
        )
        for columns in tables
    ]
    places = _shared(sizes, kinds) or [
        place
        for columns, parts in zip(tables, sizes, strict=True)
        if len(columns) > MAX_COLUMNS
        for place in _bulk(parts, len(columns))
    ]
    return [shape for place in places for shape in place.shapes]


def _shared(sizes: list[Counter[ShapeGroup]], kinds: Kinds) -> list[ShapeGroup]:
    """The largest element that spreads its many columns over several tables."""
    found: dict[Shape, list[tuple[int, int, ShapeGroup]]] = {}
    for table, parts in enumerate(sizes):
        for place, size in parts.items():
            found.setdefault(kinds.of(place.shapes[0]), []).append((table, size, place))
    shared = [
        uses
        for uses in found.values()
        if len({table for table, size, _ in uses if size >= _SMALLEST_SHARED_PART}) > 1
    ]
    largest = max(shared, key=lambda uses: max(size for _, size, _ in uses), default=[])
    return [place for _, _, place in largest]


def _bulk(sizes: Counter[ShapeGroup], width: int) -> list[ShapeGroup]:
    """The element whose name accounts for most of a wide table, short of nearly all of it."""
    parts = [place for place, size in sizes.items() if _SMALLEST_PART <= size <= width * 2 / 3]
    by_name: Counter[str] = Counter()
    for place in parts:
        by_name[place.name] += sizes[place]
    largest = max(by_name, key=by_name.__getitem__, default=None)
    return [place for place in parts if place.name == largest]
