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
            group
            for steps in columns
            for group in steps[:-1]
            if not any(shape in folded for shape in group.shapes)
        )
        for columns in tables
    ]
    groups = _shared(sizes, kinds) or [
        group
        for columns, parts in zip(tables, sizes, strict=True)
        if len(columns) > MAX_COLUMNS
        for group in _bulk(parts, len(columns))
    ]
    return [shape for group in groups for shape in group.shapes]


def _shared(sizes: list[Counter[ShapeGroup]], kinds: Kinds) -> list[ShapeGroup]:
    """Returns the largest element that adds many columns to each of several tables."""
    found: dict[Shape, list[tuple[int, int, ShapeGroup]]] = {}
    for table, parts in enumerate(sizes):
        for group, size in parts.items():
            found.setdefault(kinds.of(group.shapes[0]), []).append((table, size, group))
    shared = [
        uses
        for uses in found.values()
        if len({table for table, size, _ in uses if size >= _SMALLEST_SHARED_PART}) > 1
    ]
    largest = max(shared, key=lambda uses: max(size for _, size, _ in uses), default=[])
    return [group for _, _, group in largest]


def _bulk(sizes: Counter[ShapeGroup], width: int) -> list[ShapeGroup]:
    """Returns the elements of the name that makes up most of a wide table, up to two thirds."""
    parts = [group for group, size in sizes.items() if _SMALLEST_PART <= size <= width * 2 / 3]
    by_name: Counter[str] = Counter()
    for group in parts:
        by_name[group.label] += sizes[group]
    largest = max(by_name, key=by_name.__getitem__, default=None)
    return [group for group in parts if group.label == largest]
