"""The elements that are arranged together: those of one name under parents of one name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from treespec_core.inference.facts import Facts, total
from treespec_core.inference.precedents import ROOT, Place, Precedents
from treespec_core.inference.shapes import Selection, Shape, Variant
from treespec_core.spec.paths import SELF


class Subset(NamedTuple):
    """Some variants of an element, which one path takes."""

    variants: list[Variant]
    selection: Selection


@dataclass
class Pool:
    place: Place
    selectors: set[str]
    """The selectors that an existing spec has for it."""
    shapes: list[Shape] = field(default_factory=list)
    parents: list[Shape] = field(default_factory=list)
    """The parent of each shape, unless they are roots."""

    @property
    def is_root(self) -> bool:
        return self.place == (ROOT, SELF)

    @property
    def name(self) -> str:
        """The name by which its children know their parent."""
        return ROOT if self.is_root else self.place[1]

    @cached_property
    def facts(self) -> Facts:
        return total(shape.facts for shape in self.shapes)

    @cached_property
    def variants(self) -> list[Variant]:
        return sorted({variant for shape in self.shapes for variant in shape.variants})

    def only(self, *variants: Variant) -> list[Shape]:
        return [part for shape in self.shapes if (part := shape.only(variants))]


def pools_of(roots: Sequence[Shape], precedents: Precedents) -> dict[Place, Pool]:
    pools = {(ROOT, SELF): Pool((ROOT, SELF), precedents.selectors(ROOT, SELF), list(roots))}
    for name, parent in named_parents(roots):
        for child in parent.elements:
            if (place := (name, child.name)) not in pools:
                pools[place] = Pool(place, precedents.selectors(*place))
            pools[place].shapes.append(child)
            pools[place].parents.append(parent)
    return pools


def named_parents(roots: Sequence[Shape]) -> Iterator[tuple[str, Shape]]:
    for root in roots:
        yield ROOT, root
        yield from ((shape.name, shape) for shape in root.descendants() if shape.elements)
