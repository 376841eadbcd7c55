"""Choosing the root elements that a spec is for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from treespec_core.inference.shapes import Shape, shapes_of
from treespec_core.inference.summary import Summary
from treespec_core.inference.words import vocabulary, words_of

ANY_JSON = "(JSON)"
"""The name that stands for JSON documents in a list of root elements."""

_USUAL_SHARE = 0.2
_LARGEST_ERROR = 20
_ERROR_WORDS = vocabulary("error errors err fault exception")


@dataclass(eq=False)
class _Root:
    """The documents with one root element, in any namespace, or all JSON documents."""

    label: str
    shapes: list[Shape] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)

    @cached_property
    def _below(self) -> list[Shape]:
        return [each for shape in self.shapes for each in shape.descendants()]

    @cached_property
    def names(self) -> set[str]:
        return {each.name for each in self._below}

    @property
    def weight(self) -> tuple[int, int]:
        return len(self.keys), sum(each.facts.count for each in self._below)

    @cached_property
    def is_error(self) -> bool:
        """Whether it looks like what a server sends in place of a document."""
        is_small = len(self.names) <= _LARGEST_ERROR
        return self.label == "<html>" or (is_small and all(map(_is_xml_error, self.shapes)))

    def resembles(self, other: "_Root") -> bool:
        return self is other or 2 * len(self.names & other.names) > len(self.names)

    def is_one_of(self, elements: Sequence[str]) -> bool:
        shape = self.shapes[0]
        return ANY_JSON in elements if shape.is_json else shape.is_one_of(elements)


def choose_roots(
    summary: Summary, declared: Sequence[Shape] = (), known: Sequence[str] = ()
) -> tuple[list[Shape], dict[str, str]]:
    """Returns the chosen roots, and the reason why each file with another root is left out.

    A schema's roots decide, if there are any. `known` roots are always taken.
    """
    if not (roots := _roots_of(summary)):
        return list(declared), {}

    kept = [root for root in roots if root.is_one_of(known)]
    if declared:
        taken = [root for root in roots if root.is_one_of([each.name for each in declared])]
        expected = "which the schema does not declare"
    else:
        taken = _usual([root for root in roots if not root.is_error] or roots, kept)
        expected = f"and the spec is for {max(taken, key=lambda root: root.weight).label}"
    others = [root for root in roots if root not in taken + kept]
    odd = {key: f"its root is {root.label}, {expected}" for root in others for key in root.keys}
    return [*declared, *(each for root in roots if root not in others for each in root.shapes)], odd


def error_roots(summary: Summary) -> set[str]:
    """Returns the root elements whose documents look like error responses."""
    return {root.shapes[0].name for root in _roots_of(summary) if root.is_error}


def _is_xml_error(shape: Shape) -> bool:
    """Whether XML is like `<Error>` or `<Envelope><Body><Fault>`."""
    if _ERROR_WORDS.intersection(words_of(shape.name)):
        return not any(each.facts.repeats and each.elements for each in shape.elements)
    parts = [each for each in shape.elements if each.name != "Header"]
    return len(parts) == 1 and not parts[0].facts.repeats and _is_xml_error(parts[0])


def _roots_of(summary: Summary) -> list[_Root]:
    by_label: dict[str, _Root] = {}
    for (format, tag), shape in shapes_of(summary.paths).items():
        label = "JSON" if shape.is_json else f"<{shape.name}>"
        root = by_label.setdefault(label, _Root(label))
        root.shapes.append(shape)
        root.keys += summary.files[format, tag]
    return list(by_label.values())


def _usual(roots: list[_Root], kept: list[_Root]) -> list[_Root]:
    """Returns the commonest root, with any that resemble it or that a fair share of files have."""
    main = max(roots, key=lambda root: root.weight)
    enough = min(len(main.keys), max(2, _USUAL_SHARE * sum(len(root.keys) for root in roots)))
    usual = [root for root in roots if root.resembles(main) or len(root.keys) >= enough]
    if any(root in kept and root not in usual for root in roots):
        # Many documents of another kind must not displace the spec's own roots.
        return [root for root in roots if any(map(root.resembles, kept))]
    return usual
