"""Deciding which shapes at different paths are the same element."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from treespec_core.inference.shapes import Shape
from treespec_core.inference.words import is_vague

TEXT = "."


class Kinds:
    """Disjoint sets of shapes that would share a node. It starts from equal names and content."""

    def __init__(self, shapes: Iterable[Shape], buckets: Mapping[Shape, Hashable]) -> None:
        """Shapes in different `buckets` start in different sets."""
        self._leaders: dict[Shape, Shape] = {}
        by_name: dict[tuple[str, Hashable], dict[frozenset[str], Shape]] = {}
        for shape in shapes:
            if shape.same_as not in (None, shape):
                self.join([shape, shape.same_as])
                continue
            variants = by_name.setdefault((shape.label, buckets.get(shape)), {})
            parts = parts_of(shape)
            if parts in variants:
                self.join([variants[parts], shape])
            else:
                alike = (one for its, one in variants.items() if _alike(shape.label, parts, its))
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
        """Merges the shapes' sets, and returns whether there were several."""
        first, *others = dict.fromkeys(map(self.of, shapes))
        self._leaders |= dict.fromkeys(others, first)
        return bool(others)


def recurring(shape: Shape, above: tuple[Shape, ...] = ()) -> Iterator[tuple[Shape, Shape]]:
    """Yields each element that is nested in one like it, as the pair (outer, inner)."""
    for outer in above:
        if outer.label == shape.label and _recurs(outer, shape):
            yield outer, shape
            break
    for child in shape.elements:
        yield from recurring(child, (shape, *above))


def _recurs(outer: Shape, inner: Shape) -> bool:
    """Whether `inner` repeats `outer`. `Id/Other/Id` and `Date/Date` only reuse a name."""
    if inner.is_nested_item and outer.children == [inner]:
        return True
    shared = (parts_of(outer) & parts_of(inner)) - {TEXT}
    is_telling = inner in outer.children or any(not part.startswith("@") for part in shared)
    return bool(shared) and is_telling and _alike(inner.label, parts_of(outer), parts_of(inner))


def parts_of(shape: Shape) -> frozenset[str]:
    """Returns the names of a shape's children and attributes, with TEXT if it has a value."""
    children = (child for child in shape.children if not child.is_plumbing)
    names = {"@" * child.is_attribute + child.label for child in children}
    return frozenset(names | {TEXT} if shape.facts.fits is not None or not names else names)


def _alike(name: str, one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether half of the smaller set is shared. A vague name such as `item` needs more."""
    return 2 * len(one & other) >= min(len(one), len(other)) + is_vague(name)
