"""Which shapes are the same element at different paths."""

from collections import Counter
from collections.abc import Iterable, Iterator

from treespec_core.infer.shapes import Shape
from treespec_core.infer.words import is_vague

_TEXT = "."
FEWEST_KEYS = 20


class Kinds:
    """Sets of shapes that would share a node. To start with: those alike in name and content."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._leaders: dict[Shape, Shape] = {}
        by_name: dict[str, dict[frozenset[str], Shape]] = {}
        for shape in shapes:
            if shape.same_as not in (None, shape):
                self.join([shape, shape.same_as])
                continue
            variants, parts = by_name.setdefault(shape.name, {}), _parts(shape)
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


def keyed_records(siblings: Iterable[Shape]) -> list[Shape]:
    """The many siblings that differ in name and are alike inside, as under `{"a1": {...}, ...}`."""
    parts = {shape: _parts(shape) for shape in siblings if shape.elements}
    counts = Counter(part for each in parts.values() for part in each)
    usual = {part for part, count in counts.items() if 2 * count > len(parts)}
    records = [shape for shape, each in parts.items() if 2 * len(each & usual) > len(usual)]
    return records if len({shape.name for shape in records}) >= FEWEST_KEYS else []


def _recurs(outer: Shape, inner: Shape) -> bool:
    """`Id/Other/Id` and `Date/Date` only reuse a name."""
    shared = (_parts(outer) & _parts(inner)) - {_TEXT}
    is_telling = inner in outer.children or any(not part.startswith("@") for part in shared)
    return bool(shared) and is_telling and _alike(inner.name, _parts(outer), _parts(inner))


def _parts(shape: Shape) -> frozenset[str]:
    children = (child for child in shape.children if not child.is_plumbing)
    names = {"@" * child.is_attribute + child.name for child in children}
    return frozenset(names | {_TEXT} if shape.facts.fits is not None or not names else names)


def _alike(name: str, one: frozenset[str], other: frozenset[str]) -> bool:
    """Half of the smaller one is shared. Under a name such as `item`, that is not quite enough."""
    return 2 * len(one & other) >= min(len(one), len(other)) + is_vague(name)
