"""Which shapes are the same element at different paths."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from treespec_core.inference.shapes import Shape
from treespec_core.inference.words import is_vague

TEXT = "."


class Kinds:
    """Sets of shapes that would share a node. To start with: those alike in name and content."""

    def __init__(self, shapes: Iterable[Shape], groups: Mapping[Shape, Hashable]) -> None:
        """Shapes of different `groups` start apart."""
        self._leaders: dict[Shape, Shape] = {}
        by_name: dict[tuple[str, Hashable], dict[frozenset[str], Shape]] = {}
        for shape in shapes:
            if shape.same_as not in (None, shape):
                self.join([shape, shape.same_as])
                continue
            variants = by_name.setdefault((shape.name, groups.get(shape)), {})
            parts = parts_of(shape)
            if parts in variants:
                self.join([variants[parts], shape])
            else:
                alike = (one for its, one in variants.items() if _alike(shape.name, parts, its))
                self.join([shape, *alike])
                variants[parts] = shape

    def of(self, shape: Shape) -> Shape:
        leader = shape
        while leader in self._leaders:
            leader = self._leaders[leader]
        if leader is not shape:
            self._leaders[shape] = leader
        return leader

    def join(self, shapes: Iterable[Shape]) -> bool:
        """Whether they were of several kinds."""
        first, *others = dict.fromkeys(map(self.of, shapes))
        self._leaders |= dict.fromkeys(others, first)
        return bool(others)


def recurring(shape: Shape, above: tuple[Shape, ...] = ()) -> Iterator[tuple[Shape, Shape]]:
    """Each element that lies within one like it, with that one."""
    for outer in above:
        if outer.name == shape.name and _recurs(outer, shape):
            yield outer, shape
            break
    for child in shape.elements:
        yield from recurring(child, (shape, *above))


def _recurs(outer: Shape, inner: Shape) -> bool:
    """`Id/Other/Id` and `Date/Date` only reuse a name."""
    if inner.is_nested_item and outer.children == [inner]:
        return True
    shared = (parts_of(outer) & parts_of(inner)) - {TEXT}
    is_telling = inner in outer.children or any(not part.startswith("@") for part in shared)
    return bool(shared) and is_telling and _alike(inner.name, parts_of(outer), parts_of(inner))


def parts_of(shape: Shape) -> frozenset[str]:
    """The names of its children and attributes, and TEXT if it has a value."""
    children = (child for child in shape.children if not child.is_plumbing)
    names = {"@" * child.is_attribute + child.name for child in children}
    return frozenset(names | {TEXT} if shape.facts.fits is not None or not names else names)


def _alike(name: str, one: frozenset[str], other: frozenset[str]) -> bool:
    """Half of the smaller one is shared. Under a name such as `item`, that is not quite enough."""
    return 2 * len(one & other) >= min(len(one), len(other)) + is_vague(name)
