"""From outlines to nodes with names, paths and types."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from treespec_core.infer.facts import Facts
from treespec_core.infer.names import Wish, choose_names
from treespec_core.infer.readings import choose_reading, field_for
from treespec_core.infer.shapes import Place
from treespec_core.infer.tables import Outline, Steps
from treespec_core.infer.words import words_of
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import quote_step
from treespec_core.spec.routes import XML, XSI

JSON_ROOT = "record"
_BUILT_IN = {XML: "xml", XSI: "xsi"}


@dataclass
class DraftField:
    name: str
    spec: FieldSpec
    steps: Steps
    facts: Facts
    filled: int


@dataclass
class DraftChild:
    member: str
    node: "DraftNode"
    path: str
    facts: Facts


@dataclass(eq=False)
class DraftNode:
    name: str
    table: str
    elements: list[str]
    rows: int
    fields: list[DraftField] = field(default_factory=list)
    children: list[DraftChild] = field(default_factory=list)


class Prefixes:
    """Writes paths, and binds a prefix to each namespace that they have to name."""

    def __init__(self, declared: Iterable[tuple[str, str]], bound: Mapping[str, str]) -> None:
        self._declared = {uri: prefix for prefix, uri in sorted(declared, reverse=True)}
        self._prefixes = _BUILT_IN | {uri: prefix for prefix, uri in bound.items()}
        self._used = {*_BUILT_IN.values(), *bound}
        self.added: dict[str, str] = {}

    def path(self, steps: Steps) -> str:
        return "/".join(map(self._step, steps)) or "."

    def label(self, place: Place) -> str:
        """The step as a column's name shows it."""
        prefix = f"{self._prefix(place.uri)} " if place.uri else ""
        return "@" * place.is_attribute + prefix + place.name.lstrip("@")

    def _step(self, place: Place) -> str:
        uri, uris = place.uri, {shape.uri for shape in place.shapes}
        if len(uris) == 1 and uris <= _BUILT_IN.keys():
            (uri,) = uris
        prefix = "" if uri is None else f"{self._prefix(uri)}:"
        return "@" * place.is_attribute + prefix + quote_step(place.name)

    def _prefix(self, uri: str) -> str:
        if uri not in self._prefixes:
            last_word = ["plain", *re.findall(r"[a-z][a-z0-9]*", uri.lower())][-1]
            prefix = stem = self._declared.get(uri, last_word)
            number = 1
            while prefix in self._used:
                number += 1
                prefix = f"{stem}{number}"
            self._used.add(prefix)
            self._prefixes[uri], self.added[prefix] = prefix, uri
        return self._prefixes[uri]


def draft_nodes(
    tops: Sequence[Outline],
    prefixes: Prefixes,
    existing: Mapping[Outline, DraftNode] = {},
    taken: Collection[str] = (),
    taken_in: Mapping[Outline, Collection[str]] = {},
) -> list[DraftNode]:
    """Parents come before their children. `taken` names are those of nodes and tables."""
    ways: dict[Outline, list[tuple[str, ...]]] = {top: [(_root_name(top.place),)] for top in tops}
    queue = list(ways)
    for outline in queue:
        for steps, child in outline.links:
            if child not in ways:
                queue.append(child)
            way = (*ways[outline][0], *map(prefixes.label, steps))
            ways.setdefault(child, []).append(way)

    new = [outline for outline in ways if outline not in existing]
    tables = choose_names([_table_wish(ways[outline]) for outline in new], taken)
    nodes, used = dict(existing), set(taken)
    for outline, table in zip(new, tables, strict=True):
        name = "".join(word.capitalize() for word in table.split("_"))
        name = table if name in used else name
        used.add(name)
        shapes = outline.place.shapes
        elements = sorted({shape.name for shape in shapes if not shape.is_json})
        nodes[outline] = DraftNode(name, table, elements, outline.place.facts.count)
    for outline in ways:
        _fill(outline, nodes, prefixes, taken_in.get(outline, ()))
    return _depth_first([nodes[top] for top in tops])


def _root_name(place: Place) -> str:
    commonest = max(place.shapes, key=lambda shape: shape.facts.count)
    return JSON_ROOT if commonest.is_json else commonest.name


def _table_wish(ways: list[tuple[str, ...]]) -> Wish:
    """A table under several parents is not named after any one of them."""
    is_shared = len({way[-2:] for way in ways}) > 1
    return Wish(ways[0][-1:] if is_shared else ways[0], "/".join(ways[0]))


def _fill(
    outline: Outline, nodes: Mapping[Outline, DraftNode], prefixes: Prefixes, taken: Collection[str]
) -> None:
    node = nodes[outline]
    ways = [*outline.columns, *(steps for steps, _ in outline.links)]
    has_value = any(len(steps) == 1 and words_of(steps[0].name) == ("value",) for steps in ways)
    own_text = ("text" if has_value else "value",)
    wishes = [
        Wish(tuple(map(prefixes.label, steps)) or own_text, prefixes.path(steps)) for steps in ways
    ]
    names = iter(choose_names(wishes, taken))
    for steps in outline.columns:
        spec = _field_spec((outline.place, *steps))
        spec.path = prefixes.path(steps)
        last = steps[-1] if steps else outline.place
        filled = last.facts.filled + last.facts.branches * last.holds_prose
        node.fields.append(DraftField(next(names), spec, steps, last.facts, filled))
    for steps, child in outline.links:
        path = prefixes.path(steps)
        node.children.append(DraftChild(next(names), nodes[child], path, steps[-1].facts))


def _field_spec(places: Steps) -> FieldSpec:
    last = places[-1]
    if last.is_map:
        return FieldSpec(type="xml")
    if last.holds_prose:
        return FieldSpec()
    return field_for(choose_reading(last.facts, [place.name for place in places]))


def _depth_first(tops: list[DraftNode]) -> list[DraftNode]:
    ordered: dict[DraftNode, None] = {}
    stack = tops[::-1]
    while stack:
        if (node := stack.pop()) not in ordered:
            ordered[node] = None
            stack += [child.node for child in reversed(node.children)]
    return list(ordered)
