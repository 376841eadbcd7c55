"""Matching shapes to published tables, so that each table keeps its name and its content."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from treespec_core.inference.published import Published, SavedPath, SavedStep
from treespec_core.inference.roots import ANY_JSON
from treespec_core.inference.shapes import Shape, ShapeGroup
from treespec_core.inference.table_choice import Mapped, Outline, outline_tables, tables_below
from treespec_core.spec.paths import WILDCARD

_MOST_ROUNDS = 3


class _PublishedPosition(NamedTuple):
    """Where a shape lies among the published tables."""

    table: str | None = None
    ahead: frozenset[tuple[SavedPath, str]] = frozenset()
    """For each table below it, the rest of the path to that table."""


_NEW = _PublishedPosition()


def outline_published(
    roots: list[Shape], published: Published, apart: Mapping[Shape, Hashable]
) -> tuple[Outline, dict[Outline, str]]:
    """Returns the root's outline, and the published name of each outline that has one.

    The tables are those that a first run would choose, with the buckets of `apart` kept separate,
    unless that would put a new path into a published table.
    """
    (top,) = outline_tables([ShapeGroup(roots)], Mapped(), apart)
    if not published.tables:
        return top, {}
    free, tables = (
        {shape: each for each in tables_below(top) for shape in each.group.shapes},
        tables_below(top),
    )
    positions = _Locator(published, free, tables).locate(roots)
    # The tables decide which names are data, and that decides which published paths match.
    for _ in range(_MOST_ROUNDS):
        if _agree(tables, positions):
            break
        buckets = {shape: _bucket(each) for shape, each in positions.items()}
        (top,) = outline_tables([ShapeGroup(roots)], Mapped(), buckets)
        tables = tables_below(top)
        positions = _Locator(published, free, tables).locate(roots)
    held = {each: {positions[shape].table for shape in each.group.shapes} for each in tables}
    names = {each: name for each, (name, *others) in held.items() if name and not others}
    claims = Counter(names.values())
    return top, {each: name for each, name in names.items() if claims[name] == 1}


def _bucket(position: _PublishedPosition) -> Hashable:
    return position.table or position.ahead


def _agree(tables: Sequence[Outline], positions: Mapping[Shape, _PublishedPosition]) -> bool:
    buckets = [{_bucket(positions[shape]) for shape in each.group.shapes} for each in tables]
    names = [name for each in buckets for name in each if isinstance(name, str)]
    return all(len(each) == 1 for each in buckets) and len(names) == len(set(names))


class _Locator:
    def __init__(
        self, published: Published, free: Mapping[Shape, Outline], tables: Sequence[Outline]
    ) -> None:
        """`free` has the table that each shape would get in a first run."""
        self._published, self._free = published.tables, free
        self._age = {name: index for index, name in enumerate(published.tables)}
        keys = (steps[-1] for each in tables for steps, _ in each.links if steps[-1].is_wildcard)
        self._keys = {shape for group in keys for shape in group.shapes}
        self._shared: dict[Outline, _PublishedPosition] = {}
        self._positions: dict[Shape, _PublishedPosition] = {}

    def locate(self, roots: list[Shape]) -> dict[Shape, _PublishedPosition]:
        elements = {ANY_JSON if root.is_json else root.name for root in roots}
        tops = [name for name, each in self._published.items() if elements & {*each.roots}]
        start = self._in(tops[-1]) if tops else _NEW
        for root in roots:
            self._walk(root, start, {})
        for shape, (table, _) in self._positions.items():
            if table and self._published[table].is_shared and shape in self._free:
                self._shared.setdefault(self._free[shape], self._in(table))
        for root in roots if self._shared else ():
            self._walk(root, start, {})
        return self._positions

    def _in(self, name: str) -> _PublishedPosition:
        table = self._published[name]
        ways = ((table.paths[member], child) for member, child in table.links)
        return _PublishedPosition(name, frozenset(way for way in ways if way[0]))

    def _walk(
        self, shape: Shape, position: _PublishedPosition, above: dict[Outline, _PublishedPosition]
    ) -> None:
        """Locates a subtree. A new path joins a published table only if nested in it, or shared."""
        if outline := self._free.get(shape):
            if position == _NEW:
                position = above.get(outline) or self._shared.get(outline, _NEW)
            above = above | {outline: position}
        self._positions[shape] = position
        for group in ShapeGroup([shape]).elements:
            for child in group.shapes:
                step = SavedStep(WILDCARD) if child in self._keys else SavedStep.of(group)
                self._walk(child, self._after(position, step), above)

    def _after(self, position: _PublishedPosition, step: SavedStep) -> _PublishedPosition:
        ways = {(path[1:], table) for path, table in position.ahead if path[0].means(step)}
        ahead = frozenset(way for way in ways if way[0])
        if reached := [table for _, table in ways - ahead]:
            entered = self._in(max(reached, key=self._age.__getitem__))
            return entered._replace(ahead=entered.ahead | ahead)
        return _PublishedPosition(None, ahead)
