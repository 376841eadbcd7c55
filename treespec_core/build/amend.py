"""Changing a layout for a row that no longer fits it, or that never had one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lxml import etree

from treespec_core.build.draft import (
    Draft,
    attribute_tag,
    parent_of,
    remove,
    set_text_before,
    text_before,
)
from treespec_core.build.template import ADDED_SLOT
from treespec_core.flatten.elements import is_element
from treespec_core.flatten.streaming import Element
from treespec_core.spec import json_elements, layout
from treespec_core.spec.models import TypeName
from treespec_core.spec.plan import XSI_NIL
from treespec_core.spec.routes import Match, Route
from treespec_core.spec.schema import Link

_NEW_ROW, _NEW_ROW_END = "N", "O"
_NEW_ROW_MARKUP = re.compile(
    layout.mark(_NEW_ROW, f"([^{layout.MARK}]*)") + "(.*?)" + layout.mark(_NEW_ROW_END), re.DOTALL
)
_JSON_KINDS = {
    "int": json_elements.NUMBER,
    "float": json_elements.NUMBER,
    "decimal": json_elements.NUMBER,
    "bool": json_elements.BOOLEAN,
}


@dataclass(frozen=True)
class Amendment:
    """Cells are given by their staged names."""

    cleared: frozenset[str]
    rewritten: frozenset[str]
    """Cells whose inline markup no longer spells their text."""
    added_cells: tuple[str, ...]
    added_members: tuple[str, ...]


@dataclass(frozen=True)
class Place:
    """Where the rows of a member go that had no slot."""

    scope: str
    namespaces: Mapping[str | None, str]
    empty_layout: str


@dataclass(frozen=True)
class Ways:
    """How to reach a table's cells and children, each in spec order."""

    cells: Mapping[str, tuple[Route, TypeName]]
    members: Mapping[str, tuple[Route, Link]]


def amend(
    draft: Draft, change: Amendment, ways: Ways, is_json: bool
) -> tuple[str, dict[str, Place]]:
    amender = _Amender(draft, ways, is_json)
    amender.take_out(change)
    for name in change.added_cells:
        amender.add_cell(name)
    namespaces = {member: amender.add_run(member) for member in change.added_members}
    places = {}

    def cut_out(found: re.Match[str]) -> str:
        member, bindings = found[1], namespaces[found[1]]
        scope = "".join(sorted(layout.declaration(*binding) for binding in bindings.items()))
        places[member] = Place(scope, bindings, found[2])
        return layout.mark(layout.RUN, f"{ADDED_SLOT}:{member}")

    return _NEW_ROW_MARKUP.sub(cut_out, draft.text()), places


class _Amender:
    def __init__(self, draft: Draft, ways: Ways, is_json: bool) -> None:
        self._draft, self._ways, self._is_json = draft, ways, is_json

    def take_out(self, change: Amendment) -> None:
        for element, tag, mark in list(self._draft.mark_attributes()):
            if mark[1:] in change.cleared:
                del element.attrib[tag]
        for node, mark in self._draft.mark_nodes():
            name = mark[1 + layout.DIGEST_LENGTH :] if mark[0] == layout.INLINE else mark[1:]
            holds_cell = mark[0] in (layout.TEXT, layout.MARKUP, layout.INLINE)
            if holds_cell and name in change.cleared | change.rewritten:
                element = parent_of(node)
                element.text, element[:] = None, []
                if name in change.cleared:
                    self._clear(element)
                else:
                    element.append(self._draft.node(layout.TEXT + name))

    def _clear(self, element: Element) -> None:
        if self._is_json:
            element.set(json_elements.KIND, json_elements.NULL_MEMBER)
        elif element is not self._draft.element and not element.attrib:
            remove(element)

    def add_cell(self, name: str) -> None:
        route, kind = self._ways.cells[name]
        names = list(self._ways.cells)
        later = [self._ways.cells[other][0] for other in names[names.index(name) + 1 :]]
        element = self._reach(route.elements, later, list(self._ways.members), ends_in_leaf=True)
        if route.attribute:
            token = self._draft.token(layout.ATTRIBUTE + name)
            element.set(attribute_tag(route.attribute), token)
            return
        element.attrib.pop(XSI_NIL, "")
        if self._is_json:
            element.set(json_elements.KIND, _JSON_KINDS.get(kind, json_elements.STRING))
        is_markup = kind == "xml" and not self._is_json
        if not len(element):
            element.text = None
        element.insert(0, self._draft.node((layout.MARKUP if is_markup else layout.TEXT) + name))

    def add_run(self, member: str) -> dict[str | None, str]:
        """Puts an empty row between two marks. Returns the namespaces in scope there."""
        route, link = self._ways.members[member]
        *wrappers, match = route.elements
        if runs := [node for node, mark in self._draft.mark_nodes() if _run_of(mark) == member]:
            parent = parent_of(runs[-1])
            index = parent.index(runs[-1]) + 1
        else:
            members = list(self._ways.members)
            later = members[members.index(member) + 1 :]
            routes = [self._ways.members[other][0] for other in later]
            parent = self._reach(wrappers, routes, later, ends_in_leaf=False)
            if self._is_json:
                self._prepare_member(parent, match, link.many)
            index = self._index_before(parent, [], later)
        element = self._draft.create(parent, match, index, is_leaf=False)
        start, end = self._draft.node(_NEW_ROW + member), self._draft.node(_NEW_ROW_END)
        before = text_before(element)
        element.addprevious(start)
        if before.isspace():
            set_text_before(start, "")
            start.tail = before
        end.tail, element.tail = element.tail, None
        element.addnext(end)
        return dict(parent.nsmap)

    @staticmethod
    def _prepare_member(parent: Element, match: Match, many: bool) -> None:
        """In JSON, rows take the place of a null, and a member of many is an array."""
        for sibling in list(parent.iterchildren(etree.Element)):
            is_null = sibling.get(json_elements.KIND) == json_elements.NULL_MEMBER
            if is_null and match.fits(str(sibling.tag)):
                remove(sibling)
        if many and parent.get(json_elements.KIND) != json_elements.ARRAY:
            parent.append(etree.ProcessingInstruction(json_elements.ARRAY_TARGET, match.names[0]))

    def _reach(
        self,
        steps: Sequence[Match],
        later: list[Route],
        later_members: list[str],
        ends_in_leaf: bool,
    ) -> Element:
        """The element at the end of the steps. A new one goes before later fields."""
        element = self._draft.element
        for depth, step in enumerate(steps):
            later = [route for route in later if len(route.elements) > depth]
            found = self._draft.find(element, step)
            if found is None:
                matches = [route.elements[depth] for route in later]
                index = self._index_before(element, matches, later_members)
                is_leaf = ends_in_leaf and depth == len(steps) - 1
                found = self._draft.create(element, step, index, is_leaf)
            element, later = found, [route for route in later if route.elements[depth] == step]
        return element

    def _index_before(self, parent: Element, matches: list[Match], members: list[str]) -> int:
        fields = (route.elements for route, _ in self._ways.cells.values())
        known = [step for steps in fields for step in steps if step not in matches]
        index = len(parent)
        for at, node in reversed(list(enumerate(parent))):
            if not is_element(node):
                index = at if _run_of(self._draft.mark_of(node)) in members else index
            elif any(match.fits(str(node.tag)) for match in matches):
                index = at
            elif any(step.fits(str(node.tag)) for step in known):
                break
        return index


def _run_of(mark: str) -> str | None:
    return mark.partition(":")[2] if mark.startswith(layout.RUN) else None
