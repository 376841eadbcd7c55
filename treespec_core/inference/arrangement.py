"""Splitting shapes by kind and by place, and joining siblings, before tables are chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from treespec_core.inference.array_rows import hold_header, parts_by_header, parts_by_place
from treespec_core.inference.facts import Facts
from treespec_core.inference.pools import Pool, Subset, named_parents, pools_of
from treespec_core.inference.precedents import GROUP, ROOT, Place, Precedents, group_name
from treespec_core.inference.record_kinds import parts_by_kind
from treespec_core.inference.shapes import Selection, Shape, ShapeGroup
from treespec_core.inference.siblings import Group, Siblings
from treespec_core.inference.table_choice import Mapped, outline_tables, tables_below
from treespec_core.spec.json_elements import ITEM
from treespec_core.spec.paths import SELF, WILDCARD

_ALTERNATIVE = Selection(WILDCARD, is_alternative=True)


def arranged(roots: list[Shape], precedents: Precedents) -> list[Shape]:
    """Returns the roots of a tree in which each shape is what one step of a spec will take.

    What the `precedents` take in some way stays so.
    """
    arrangement = _Arrangement(roots, precedents)
    while arrangement.has_any:
        tree = arrangement.applied_to(roots)
        if not arrangement.withdraw(set(_clashing(tree))):
            return tree
    return roots


class _Arrangement:
    def __init__(self, roots: Sequence[Shape], precedents: Precedents) -> None:
        self._parts: dict[Place, list[Subset]] = {}
        self._groups: dict[Place, Group] = {}
        self._alternatives: dict[str, list[str]] = {}
        self._headers: dict[str, list[str]] = {}
        """The names of the columns, by the name of the arrays that are rows."""
        self._copies: dict[Shape, Shape] = {}
        self._places: dict[Shape, Place] = {}
        self._choose_parts(pools_of(roots, precedents))
        parents: dict[str, list[Shape]] = {}
        for name, parent in named_parents(roots):
            parents.setdefault(name, []).append(parent)
        for name, shapes in parents.items():
            self._choose_among(name, Siblings(name, shapes, precedents))

    @property
    def has_any(self) -> bool:
        return bool(self._parts or self._groups or self._alternatives)

    def _choose_parts(self, pools: dict[Place, Pool]) -> None:
        rows: dict[str, list[Pool]] = {}
        with_header = set()
        for place, pool in pools.items():
            rows.setdefault(pool.name, []).append(pool)
            if header := parts_by_header(pool):
                with_header.add(pool.name)
            if parts := header or parts_by_kind(pool):
                self._parts[place] = parts
        for name, arrays in rows.items():
            if items := pools.get((name, ITEM)):
                parts, self._headers[name] = parts_by_place(items, arrays, name in with_header)
                self._parts |= {(name, ITEM): parts} if parts else {}

    def _choose_among(self, name: str, siblings: Siblings) -> None:
        groups = siblings.groups()
        self._groups |= {(name, next(iter(group))): group for group in groups}
        if not groups and (names := siblings.alternatives()):
            self._alternatives[name] = names

    def withdraw(self, shapes: set[Shape]) -> bool:
        """Takes back what made these shapes, and returns whether that was anything."""
        places = {self._places[shape] for shape in shapes if shape in self._places}
        for place in places:
            self._parts.pop(place, None)
            self._groups.pop(place, None)
            if place[1] == WILDCARD:
                del self._alternatives[place[0]]
        return bool(places)

    def applied_to(self, roots: Sequence[Shape]) -> list[Shape]:
        self._copies, self._places = {}, {}
        tree = [self._root(root) for root in roots]
        for copy in self._copies.values():
            copy.same_as = copy.same_as and self._copies[copy.same_as]
        for _, parent in list(named_parents(tree)) if self._headers else ():
            for rows in parent.elements:
                name = ROOT if rows.selection.is_self else rows.name
                if self._headers.get(name) and (name, ITEM) in self._parts:
                    held = hold_header(parent, rows, self._headers[name])
                    self._places |= dict.fromkeys(held, (name, ITEM))
        return tree

    def _root(self, root: Shape) -> Shape:
        if (ROOT, SELF) not in self._parts:
            return self._copy(root, ROOT)
        outer = replace(root, facts=Facts(root.facts.count), selection=Selection(label=ROOT))
        outer.children = list(self._split(root, (ROOT, SELF)))
        return outer

    def _copy(self, shape: Shape, name: str) -> Shape:
        copy = self._copies[shape] = replace(shape)
        copy.children = [child for child in shape.children if child.is_attribute]
        left = dict.fromkeys(shape.elements)
        for start in shape.elements:
            if group := self._groups.get((name, start.name)):
                members = [start, *(c for c in left if c.name in group and c is not start)]
                copy.children.append(self._group(members, group, name))
                left = {child: None for child in left if child not in members}
        for child in left:
            if child.name in self._alternatives.get(name, ()):
                copy.children.append(each := self._copy(child, child.name))
                each.selection, self._places[each] = _ALTERNATIVE, (name, WILDCARD)
            elif (name, child.name) in self._parts:
                copy.children += self._split(child, (name, child.name))
            else:
                copy.children.append(self._copy(child, child.name))
        return copy

    def _split(self, shape: Shape, place: Place) -> Iterator[Shape]:
        for variants, selection in self._parts[place]:
            if part := shape.only(variants):
                copy = self._copy(part, ROOT if selection.is_self else shape.name)
                copy.selection, self._places[copy] = selection, place
                if selection.place or selection.is_self:
                    copy.facts = replace(copy.facts, repeats=False)
                yield copy

    def _group(self, members: list[Shape], repeats: Group, parent: str) -> Shape:
        start = members[0]
        facts = Facts(start.facts.count, True, start.facts.follows, branches=start.facts.count)
        label = group_name(parent, start.name)
        group = Shape(start.tag, facts, selection=Selection(GROUP, label=label, is_group=True))
        for member in members:
            group.children.append(copy := self._copy(member, member.name))
            follows = {""} if member is start else member.facts.follows
            copy.facts = replace(member.facts, repeats=repeats[member.name], follows=follows)
        self._places[group] = parent, start.name
        return group


def _clashing(roots: list[Shape]) -> Iterator[Shape]:
    """Yields the shapes that their table would also take in another way, or below any name.

    A header clashes too if its column would have other values.
    """
    (top,) = outline_tables([ShapeGroup(roots)], Mapped())
    for table in tables_below(top):
        for steps in table.columns:
            shapes = (steps[-1] if steps else table.group).shapes
            if len({shape.header for shape in shapes}) > 1:
                yield from (shape for shape in shapes if shape.header)
        paths = [*table.columns, *(steps for steps, _ in table.links)]
        for parent in {table.group, *(group for steps in paths for group in steps[:-1])}:
            by_name: dict[str, list[Shape]] = {}
            for child in (child for shape in parent.shapes for child in shape.elements):
                for each in child.children if child.selection.is_group else [child]:
                    by_name.setdefault(SELF if each.selection.is_self else each.name, []).append(
                        child
                    )
            for shapes in by_name.values():
                is_unnamed = table.is_keyed and parent is table.group
                if is_unnamed or len({shape.selection.rule for shape in shapes}) > 1:
                    yield from shapes
