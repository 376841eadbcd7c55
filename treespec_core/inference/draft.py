"""Turning table outlines into nodes with names, paths and types."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from treespec_core.inference.defaults import with_default
from treespec_core.inference.facts import Facts
from treespec_core.inference.names import NameRequest, choose_lasting_names
from treespec_core.inference.published import NAME_PATH, Published, saved_path
from treespec_core.inference.shapes import BUILT_IN_PREFIXES, Shape, ShapeGroup, Steps
from treespec_core.inference.stated_rules import Setting, stated_description, stated_rules
from treespec_core.inference.table_choice import Outline
from treespec_core.inference.type_choice import TypeChooser
from treespec_core.inference.words import is_code, words_of
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import OWN_NAME, SELF, WILDCARD

JSON_ROOT = "record"
_ENTRY = "entry"


@dataclass
class DraftField:
    name: str
    spec: FieldSpec
    steps: Steps
    facts: Facts
    filled: int
    doubt: str = ""
    """Why it was left as text, if its user can do better."""
    rules: dict[str, Setting] = field(default_factory=dict)
    """Those that a schema states."""
    shapes: Sequence[Shape] = ()


@dataclass
class DraftChild:
    member: str
    node: "DraftNode"
    path: str
    facts: Facts
    is_group: bool = False


@dataclass(eq=False)
class DraftNode:
    name: str
    table: str
    anchor: str
    """The last step to its element, which outlasts a renaming. It is empty for the root."""
    rows: int
    elements: list[str] = field(default_factory=list)
    fields: list[DraftField] = field(default_factory=list)
    children: list[DraftChild] = field(default_factory=list)
    description: str | None = None


class Prefixes:
    """Writes paths, and binds a prefix to each namespace that they have to name."""

    def __init__(self, declared: Iterable[tuple[str, str]], bound: Mapping[str, str]) -> None:
        self._declared = {uri: prefix for prefix, uri in sorted(declared, reverse=True)}
        self._prefixes = BUILT_IN_PREFIXES | {uri: prefix for prefix, uri in bound.items()}
        self._used = {*BUILT_IN_PREFIXES.values(), *bound}
        self.added: dict[str, str] = {}

    def path(self, steps: Steps) -> str:
        return "/".join(map(self._step, steps)) or "."

    def label(self, group: ShapeGroup) -> str:
        """Returns the step as it appears in a column's or table's name."""
        prefix = f"{self._prefix(uri)} " if (uri := group.uri_to_name) else ""
        return "@" * group.is_attribute + prefix + group.label.lstrip("@")

    def labels(self, steps: Steps) -> tuple[str, ...]:
        """Returns the steps' labels. A wildcard or a group is named after its parent instead."""
        return tuple(self.label(s) for s in steps if not (s.is_wildcard or s.selection.is_group))

    def _step(self, group: ShapeGroup) -> str:
        uri = None if group.is_wildcard else group.uri_to_name
        return group.step("" if uri is None else f"{self._prefix(uri)}:")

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


@dataclass
class NamesInUse:
    """The nodes and names that the spec being updated has, and those that earlier specs had."""

    nodes: dict[Outline, DraftNode] = field(default_factory=dict)
    table_names: set[str] = field(default_factory=set)
    """The names of its tables and of its nodes."""
    columns: dict[Outline, set[str]] = field(default_factory=dict)
    source_columns: set[str] = field(default_factory=set)
    published: Published = field(default_factory=Published)
    """The store's published names. The new ones are added to them."""
    kept_names: dict[Outline, str] = field(default_factory=dict)
    """The published name of each outline that continues a published table."""
    was_used: Callable[[str, str], bool] = lambda table, name: False
    """Tells whether a table has had a column or child of this name. Table "" has the tables."""


def draft_nodes(
    tops: Sequence[Outline], prefixes: Prefixes, taken: NamesInUse, types: TypeChooser
) -> list[DraftNode]:
    """Returns a node for each outline, with parents before their children."""
    ways: dict[Outline, list[tuple[str, ...]]] = {top: [(_root_name(top.group),)] for top in tops}
    queue = list(ways)
    for outline in queue:
        for steps, child in outline.links:
            if child not in ways:
                queue.append(child)
            above = ways[outline][0]
            way = (*above, *(prefixes.labels(steps) or [f"{above[-1]} {_ENTRY}"]))
            ways.setdefault(child, []).append(way)

    new = [outline for outline in ways if outline not in taken.nodes]
    tables = _table_names({outline: ways[outline] for outline in new}, taken)
    nodes, used = dict(taken.nodes), set(taken.table_names)
    for outline, table in zip(new, tables, strict=True):
        name = "".join(word.capitalize() for word in table.split("_"))
        name = table if name in used else name
        used.add(name)
        group = outline.group
        elements = sorted({shape.name for shape in group.shapes if not shape.is_json})
        step = (SELF if group.selection.is_self else group.name) + group.selection.selector
        anchor = "" if outline is tops[0] else WILDCARD if outline.is_keyed else step
        elements = [] if anchor == WILDCARD else elements
        nodes[outline] = DraftNode(name, table, anchor, group.facts.count, elements)
        nodes[outline].description = stated_description(group)
    uses = Counter(child for each in ways for _, child in each.links if child is not each)
    for outline, node in nodes.items():
        taken.published.table(node.table).is_shared |= uses[outline] > 1
    for outline in ways:
        _fill(outline, nodes, prefixes, taken, types)
    return _depth_first([nodes[top] for top in tops])


def _root_name(group: ShapeGroup) -> str:
    def weight(root: Shape) -> tuple[int, int]:
        return root.facts.count, sum(each.facts.count for each in root.descendants())

    commonest = max(group.shapes, key=weight)
    return JSON_ROOT if commonest.is_json else commonest.name


def _table_names(ways: Mapping[Outline, list[tuple[str, ...]]], taken: NamesInUse) -> list[str]:
    """Names each table after its element, with the parent added for `item` or a bare id or code."""
    requests = []
    for outline, (way, *others) in ways.items():
        has_one_parent = all(other[-2:] == way[-2:] for other in others)
        is_bare = not outline.group.elements and len(words := words_of(way[-1])) == 1
        is_item = outline.group.shapes[0].is_nested_item
        stem = 2 if is_item or (has_one_parent and is_bare and is_code(words)) else 1
        requests.append(NameRequest(way, "/".join(way), "rows", stem))
    kept = {at: name for at, each in enumerate(ways) if (name := taken.kept_names.get(each))}
    published = {name.lower() for name in taken.published.tables}
    return choose_lasting_names(
        requests,
        taken.table_names,
        kept,
        lambda name: name in published or taken.was_used("", name),
    )


def _fill(
    outline: Outline,
    nodes: Mapping[Outline, DraftNode],
    prefixes: Prefixes,
    taken: NamesInUse,
    types: TypeChooser,
) -> None:
    def request(steps: Steps, kind: str) -> NameRequest:
        labels = prefixes.labels(steps) or (_ENTRY if steps else own_text,)
        return NameRequest(labels, prefixes.path(steps), kind)

    def names(requests: list[NameRequest], first: int) -> list[str]:
        """Chooses names. `first` is the index in `paths` of the first request."""
        own = {at: kept[first + at] for at in range(len(requests)) if first + at in kept}
        chosen = choose_lasting_names(requests, used, own, is_retired)
        used.update(chosen)
        return chosen

    def is_retired(name: str) -> bool:
        return name in retired or taken.was_used(node.table, name)

    node, used = nodes[outline], taken.source_columns | taken.columns.get(outline, set())
    published = taken.published.table(node.table)
    retired = {name.lower() for name in published.paths}
    paths = [NAME_PATH] * outline.is_keyed
    paths += map(saved_path, [*outline.columns, *(steps for steps, _ in outline.links)])
    kept = {at: name for at, name in published.names_for(paths).items() if name not in used}

    if outline.is_keyed:
        (name,) = names([NameRequest(("name",), OWN_NAME, "key")], 0)
        node.fields.append(DraftField(name, FieldSpec(path=OWN_NAME), (), Facts(), node.rows))
    subject = node.table if node.anchor == WILDCARD else outline.group.label
    has_value = any(len(s) == 1 and words_of(s[0].name) == ("value",) for s in outline.columns)
    own_text = "text" if has_value else "value"
    requests = [
        request(s, "attribute" if s and s[-1].is_attribute else "") for s in outline.columns
    ]
    for name, steps in zip(names(requests, len(node.fields)), outline.columns, strict=True):
        last = steps[-1] if steps else outline.group
        labels = [subject, *(step.label for step in steps)]
        spec, doubt = types.choose(last, labels, published.readings.get(name))
        spec, facts = with_default(spec, last, prefixes.path(steps)), last.facts
        if header := published.note_header(name, last.shapes[0].header):
            spec, doubt = FieldSpec(path=prefixes.path(steps), header=header), ""
        filled = facts.filled + facts.branches * last.holds_mixed_content
        if steps and (description := stated_description(last)):
            spec = spec.model_copy(update={"description": description})
        rules = dict(stated_rules(outline.group, steps, spec))
        node.fields.append(DraftField(name, spec, steps, facts, filled, doubt, rules, last.shapes))
    members = names([request(steps, "rows") for steps, _ in outline.links], len(node.fields))
    for name, (steps, child) in zip(members, outline.links, strict=True):
        facts, is_group = steps[-1].facts, steps[-1].selection.is_group
        node.children.append(DraftChild(name, nodes[child], prefixes.path(steps), facts, is_group))

    for each, path in zip(node.fields, paths, strict=False):
        published.note(each.name, path)
    for link, path in zip(node.children, paths[len(node.fields) :], strict=True):
        published.note(link.member, path, link.node.table)


def _depth_first(tops: list[DraftNode]) -> list[DraftNode]:
    ordered: dict[DraftNode, None] = {}
    stack = tops[::-1]
    while stack:
        if (node := stack.pop()) not in ordered:
            ordered[node] = None
            stack += [child.node for child in reversed(node.children)]
    return list(ordered)
