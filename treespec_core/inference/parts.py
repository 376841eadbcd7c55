"""Finding the large elements that get a table of their own although they do not repeat."""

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
    """Returns the next shapes to split off from the tables, each of which is a list of columns."""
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
    """Returns the largest element that adds many columns to each of several tables."""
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
    """Returns the elements of the name that makes up most of a wide table, up to two thirds."""
    parts = [place for place, size in sizes.items() if _SMALLEST_PART <= size <= width * 2 / 3]
    by_name: Counter[str] = Counter()
    for place in parts:
        by_name[place.name] += sizes[place]
    largest = max(by_name, key=by_name.__getitem__, default=None)
    return [place for place in parts if place.name == largest]
