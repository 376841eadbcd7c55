"""Choosing the elements that get a table. All others become columns of the row above them."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from treespec_core.inference.data_names import are_more_of, keys_among
from treespec_core.inference.kinds import Kinds, recurring
from treespec_core.inference.mixed_content import is_mixed_content
from treespec_core.inference.parts import large_parts
from treespec_core.inference.shapes import Shape, ShapeGroup, Steps, in_document_order
from treespec_core.spec.routes import XML

_LARGEST_TEXT_HOLDER = 10_000
_ENOUGH_PARENTS = 20
_SPACE = f"{{{XML}}}space"


@dataclass(eq=False)
class Outline:
    """One table, before anything in it has a name."""

    group: ShapeGroup
    columns: list[Steps] = field(default_factory=list)
    links: list[tuple[Steps, "Outline"]] = field(default_factory=list)
    is_keyed: bool = False
    """Whether a wildcard leads to it, so that its elements' names need a column."""


@dataclass
class Mapped:
    """The shapes that the spec being updated already maps."""

    closed: set[Shape] = field(default_factory=set)
    """Shapes to leave out, with all their descendants."""
    folded: set[Shape] = field(default_factory=set)
    """Shapes on the path to a field or child. They make rows only if they repeat."""
    values: set[Shape] = field(default_factory=set)
    """Shapes whose whole text a field takes."""


def tables_below(top: Outline) -> list[Outline]:
    queue = [top]
    for outline in queue:
        queue += dict.fromkeys(child for _, child in outline.links if child not in queue)
    return queue


def outline_tables(
    roots: Sequence[ShapeGroup], mapped: Mapped, buckets: Mapping[Shape, Hashable] | None = None
) -> list[Outline]:
    """Returns the outline of each root's table, whose links lead to all the other tables.

    To update a spec, pass a root for each of its nodes. Shapes in different `buckets` get different
    tables wherever a spec can tell them apart. Those in a bucket that is a table's name share one.
    """
    return _Outliner(roots, mapped, buckets or {}).settle()


class _Outliner:
    """Chooses tables in repeated passes, since sharing a node can bring more shapes together."""

    def __init__(
        self, roots: Sequence[ShapeGroup], mapped: Mapped, buckets: Mapping[Shape, Hashable]
    ) -> None:
        self._buckets = buckets
        self._roots, self._closed, self._folded = roots, mapped.closed, mapped.folded
        self._values, self._mixed = mapped.values, set(mapped.values)
        self._entered: set[Shape] = set()
        self._first_keys: dict[str, ShapeGroup] = {}
        """The first group of names that are data, by the name of their parent."""
        self._tops = {shape for root in roots for shape in root.shapes}
        for root in roots:
            self._find_mixed_content(root)
        shapes = self._shapes()
        self._kinds = Kinds((shape for shape in shapes if shape not in self._tops), buckets)
        firsts: dict[str, Shape] = {}
        for shape in shapes:
            if isinstance(table := buckets.get(shape), str):
                self._kinds.join([firsts.setdefault(table, shape), shape])
        self._rows = {s for s in shapes if s.facts.repeats or s.same_as or s.selection.makes_rows}
        self._rows -= self._tops
        self._share(shapes)

    def _find_mixed_content(self, group: ShapeGroup) -> None:
        if not self._is_one_value(group):
            for child in self._elements(group):
                self._find_mixed_content(child)

    def _share(self, shapes: list[Shape]) -> None:
        """Makes rows of each use of an element that is recursive, or has parts and repeats."""
        live = set(shapes) - self._tops
        shared = [shape for shape in self._rows if shape.has_parts and shape not in self._mixed]
        for root in self._roots:
            self._kinds.join(root.shapes)
            for outer, inner in (pair for top in root.shapes for pair in recurring(top)):
                if outer in self._tops and inner.is_nested_item:
                    continue  # A line that is an array is not one of its own items.
                if inner in live and inner not in self._folded and self._go_together(outer, inner):
                    self._kinds.join([outer, inner])
                    shared.append(inner)
        kinds = set(map(self._kinds.of, shared))
        staying = self._folded.union(*map(_proven_fields, shapes))
        self._rows.update(
            shape for shape in live - staying if shape.has_parts and self._kinds.of(shape) in kinds
        )

    def _go_together(self, one: Shape, other: Shape) -> bool:
        return self._buckets.get(one) == self._buckets.get(other)

    def _shapes(self) -> list[Shape]:
        shapes = [shape for root in self._roots for shape in root.shapes]
        for shape in shapes:
            if shape not in self._mixed or shape in self._entered:
                shapes += [child for child in shape.elements if child not in self._closed]
        return shapes

    def settle(self) -> list[Outline]:
        while True:
            before, self._has_joined = self._sizes(), False
            tops, tables = self._pass()
            if not self._has_joined and before == self._sizes():
                parts = large_parts([each.columns for each in tables], self._kinds, self._folded)
                if not parts:
                    return tops
                self._rows.update(parts)

    def _sizes(self) -> tuple[int, int, int]:
        return len(self._rows), len(self._mixed), len(self._entered)

    def _pass(self) -> tuple[list[Outline], list[Outline]]:
        rows: dict[Shape, list[Shape]] = {}
        for shape in self._shapes():
            if shape in self._rows or shape in self._tops:
                rows.setdefault(self._kinds.of(shape), []).append(shape)
        tables = {kind: Outline(ShapeGroup(shapes)) for kind, shapes in rows.items()}
        by_shape = {shape: table for table in tables.values() for shape in table.group.shapes}
        for table in tables.values():
            for steps, is_link in self._content(table.group, ()):
                if not is_link:
                    table.columns.append(steps)
                elif child := by_shape.get(steps[-1].shapes[0]):
                    table.links.append((steps, child))
                    child.is_keyed |= steps[-1].is_wildcard
        return [by_shape[root.shapes[0]] for root in self._roots], list(tables.values())

    def _content(self, group: ShapeGroup, steps: Steps) -> Iterator[tuple[Steps, bool]]:
        """Yields the path to each column and child table, and whether it is a child table."""
        is_one_value = self._is_one_value(group)
        is_flag = bool(steps) and not group.attributes and not group.elements
        if is_one_value or is_flag or _has_text(group):
            yield steps, False
        for attribute in group.attributes:
            yield (*steps, attribute), False
        for child in [] if is_one_value else self._elements(group):
            if self._makes_rows(child):
                self._rows.update(child.shapes)
                like = self._keys_like([child], group) if child.is_wildcard else []
                like = [each for each in like if self._go_together(each, child.shapes[0])]
                self._has_joined |= self._kinds.join([*child.shapes, *like])
                yield (*steps, child), True
            else:
                yield from self._content(child, (*steps, child))

    def _elements(self, group: ShapeGroup) -> list[ShapeGroup]:
        """Returns the child elements in order. Those whose names are data become one wildcard."""
        children = list(self._not_closed(group))
        free = [child for child in children if self._folded.isdisjoint(child.shapes)]
        alternatives = [child for child in free if child.selection.is_alternative]
        free = [
            child for child in free if not (child.selection.place or child.selection.makes_rows)
        ]
        keys = free if self._keys_like(free, group) else keys_among(free, group)
        if unnamed := dict.fromkeys([*keys, *alternatives]):
            wildcard = ShapeGroup((s for each in unnamed for s in each.shapes), is_wildcard=True)
            children = [*(child for child in children if child not in unnamed), wildcard]
            if keys and not group.is_wildcard:
                self._first_keys.setdefault(group.name, wildcard)
        return in_document_order(children)

    def _keys_like(self, children: list[ShapeGroup], parent: ShapeGroup) -> list[Shape]:
        """Returns the earlier keys that these repeat, as in `dependencies/*/dependencies/*`."""
        first = self._first_keys.get(parent.name)
        return first.shapes if first and are_more_of(first, children) else []

    def _not_closed(self, group: ShapeGroup) -> Iterator[ShapeGroup]:
        for child in group.elements:
            if free := [shape for shape in child.shapes if shape not in self._closed]:
                yield child if len(free) == len(child.shapes) else ShapeGroup(free, child.uri)

    def _makes_rows(self, group: ShapeGroup) -> bool:
        return group.is_wildcard or not self._rows.isdisjoint(group.shapes)

    def _is_one_value(self, group: ShapeGroup) -> bool:
        """Whether one field takes all its text. It does not if a spec's paths lead into it."""
        shapes = group.shapes
        is_entered = any(
            each in self._entered or not self._folded.isdisjoint(each.elements) for each in shapes
        )
        if is_entered and self._values.isdisjoint(shapes) and not group.holds_anything:
            self._entered.update(shapes)
        elif (
            group.holds_anything
            or self._mixed.intersection(shapes)
            or is_mixed_content(group, self._is_top(group))
        ):
            self._mixed.update(shapes)
            group.holds_mixed_content = True
        return group.holds_mixed_content

    def _is_top(self, group: ShapeGroup) -> bool:
        return group.shapes[0] in self._tops


def _proven_fields(parent: Shape) -> Iterator[Shape]:
    """Yields the childless elements of which each of many parents has exactly one."""
    if (count := parent.facts.count) >= _ENOUGH_PARENTS:
        yield from (
            each for each in parent.elements if each.facts.count == count and not each.elements
        )


def _has_text(group: ShapeGroup) -> bool:
    """Whether it needs a text column. Stray text among very many records gets none."""
    facts = group.facts
    children = sum(child.facts.count for shape in group.shapes for child in shape.elements)
    is_bulk = children > _LARGEST_TEXT_HOLDER * facts.count
    keeps_blanks = not children and any(each.shapes[0].tag == _SPACE for each in group.attributes)
    return facts.fits is not None or keeps_blanks or (facts.loose_texts > 0 and not is_bulk)
