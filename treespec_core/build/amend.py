"""Changing a row's layout when its cells or children have been added, cleared or rewritten."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from lxml import etree

from treespec_core.build.editable_layout import (
    EditableLayout,
    attribute_tag,
    parent_of,
    remove,
    set_text_before,
    text_before,
)
from treespec_core.build.template import ADDED_SLOT
from treespec_core.errors import TreespecError
from treespec_core.flatten.elements import Element, is_element, selected
from treespec_core.spec import json_elements, layout
from treespec_core.spec.models import TypeName
from treespec_core.spec.plan import XSI_NIL
from treespec_core.spec.routes import Match, Route, split_tag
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
    """The changes that one layout needs. Cells are given by their staged names."""

    cleared: frozenset[str]
    rewritten: frozenset[str]
    """The cells whose text was edited, so that their inline markup is out of date."""
    added_cells: tuple[str, ...]
    added_members: tuple[str, ...]


@dataclass(frozen=True)
class NewSlot:
    """The surroundings in which an added or moved row is written."""

    scope: str
    namespaces: Mapping[str | None, str]
    empty_layout: str
    is_unnamed: bool = False
    """Whether the child's path ends in a wildcard, so that each row must name its element."""


@dataclass(frozen=True)
class TableRoutes:
    """The routes to a table's cells and children, each in spec order."""

    cells: Mapping[str, tuple[Route, TypeName]]
    members: Mapping[str, tuple[Route, Link]]
    several: Mapping[str, list[Route]]
    """All the routes of each field that has several paths."""

    def counts(self, tag: str) -> bool:
        """Whether a step chooses among elements of this name by their place."""
        ways = (route for route, _ in (*self.cells.values(), *self.members.values()))
        steps = (step for route in ways for step in route.elements if not step.is_wildcard)
        return any((step.place or step.wants_last) and step.fits(tag) for step in steps)


def amend(
    draft: EditableLayout, change: Amendment, ways: TableRoutes, is_json: bool
) -> tuple[str, dict[str, NewSlot]]:
    amender = _Amender(draft, ways, is_json)
    amender.take_out(change)
    for name in change.added_cells:
        amender.add_cell(name)
    namespaces = {member: amender.add_run(member) for member in change.added_members}
    places = {}

    def cut_out(found: re.Match[str]) -> str:
        member, bindings = found[1], namespaces[found[1]]
        scope = "".join(sorted(layout.declaration(*binding) for binding in bindings.items()))
        places[member] = NewSlot(scope, bindings, found[2], ways.members[member][1].is_wildcard)
        return layout.mark(layout.RUN, f"{ADDED_SLOT}:{member}")

    return _NEW_ROW_MARKUP.sub(cut_out, draft.text()), places


@dataclass(frozen=True)
class _Order:
    """The routes that the spec lists before and after a new cell or child, from one element."""

    earlier: list[Route]
    later: list[Route]
    later_members: list[str]

    def inside(self, step: Match) -> "_Order":
        earlier, later = (
            [Route(route.elements[1:]) for route in routes if route.elements[:1] == (step,)]
            for routes in (self.earlier, self.later)
        )
        return _Order(earlier, later, self.later_members)


class _Amender:
    def __init__(self, draft: EditableLayout, ways: TableRoutes, is_json: bool) -> None:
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
                    self._set_kind(element, name)
                    element.append(self._draft.node(layout.TEXT + name))
        for name in change.cleared:
            for route in self._ways.several.get(name, ()):
                self._clear_unread(route)

    def _clear_unread(self, route: Route) -> None:
        """Clears a value that an earlier path hid, and that the field would otherwise now read."""
        found = [self._draft.element]
        for step in route.elements:
            found = [each for above in found for each in selected(above, step, self._is_json)]
        for element in (each for each in found[:1] if not self._draft.is_marked(each, route)):
            if not route.attribute:
                element.text, element[:] = None, []
                self._clear(element)
            for tag in filter(route.attribute.fits, element.keys()) if route.attribute else ():
                del element.attrib[tag]

    def _set_kind(self, element: Element, name: str) -> None:
        if self._is_json:
            kind = _JSON_KINDS.get(self._ways.cells[name][1], json_elements.STRING)
            element.set(json_elements.KIND, kind)

    def _clear(self, element: Element) -> None:
        if self._is_json:
            element.set(json_elements.KIND, json_elements.NULL_MEMBER)
        elif not (
            element is self._draft.own or element.attrib or self._ways.counts(str(element.tag))
        ):
            remove(element)

    def add_cell(self, name: str) -> None:
        route, kind = self._ways.cells[name]
        routes = [way for way, _ in self._ways.cells.values()]
        at = list(self._ways.cells).index(name)
        order = _Order(routes[:at], routes[at + 1 :], list(self._ways.members))
        element, _ = self._reach(route.elements, order, ends_in_leaf=True)
        if route.attribute:
            token = self._draft.token(layout.ATTRIBUTE + name)
            element.set(attribute_tag(route.attribute), token)
            return
        element.attrib.pop(XSI_NIL, "")
        self._set_kind(element, name)
        is_markup = kind == "xml" and not self._is_json
        if not len(element):
            element.text = None
        element.insert(0, self._draft.node((layout.MARKUP if is_markup else layout.TEXT) + name))

    def add_run(self, member: str) -> dict[str | None, str]:
        """Inserts an empty row between two marks, and returns the namespaces in scope there."""
        route, link = self._ways.members[member]
        *wrappers, match = route.elements
        if runs := [node for node, mark in self._draft.mark_nodes() if _run_of(mark) == member]:
            parent = parent_of(runs[-1])
            index = parent.index(runs[-1]) + 1
            if self._is_json and match.is_wildcard:
                match = _like_neighbours(match, runs[-1])
        elif link.is_to_self:
            parent, index = self._draft.element, 0
            match = self._give_up_own_element(match)
        else:
            members = list(self._ways.members)
            later = members[members.index(member) + 1 :]
            fields = [way for way, _ in self._ways.cells.values()]
            order = _Order(fields, [self._ways.members[other][0] for other in later], later)
            parent, order = self._reach(wrappers, order, ends_in_leaf=False)
            if self._is_json and not (match.is_wildcard or match.place):
                self._prepare_member(parent, match, link.many)
            index = self._index_in(parent, order)
        if self._has_rows_like(parent, match):
            match = replace(match, place=0)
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

    def _give_up_own_element(self, match: Match) -> Match:
        """Takes out a new row's empty element, and returns the match for a child's in its place."""
        if (own := self._draft.own) is None:
            return match
        if len(own) or own.text or (own.attrib and not self._is_json):
            raise TreespecError("a row under '.' needs a parent of its own; add one for it")
        remove(own)
        return replace(match, names=(split_tag(str(own.tag))[1],))

    def _has_rows_like(self, parent: Element, match: Match) -> bool:
        """Whether child rows stand there for elements of that name, which cannot be counted."""
        members = filter(None, (_run_of(self._draft.mark_of(node)) for node in parent))
        return any(self._ways.members[m][0].elements[-1].names == match.names for m in members)

    @staticmethod
    def _prepare_member(parent: Element, match: Match, many: bool) -> None:
        """Removes a JSON null that rows replace, and makes a repeating member an array."""
        for sibling in list(parent.iterchildren(etree.Element)):
            is_null = sibling.get(json_elements.KIND) == json_elements.NULL_MEMBER
            if is_null and match.fits(str(sibling.tag)):
                remove(sibling)
        if many and parent.get(json_elements.KIND) != json_elements.ARRAY:
            parent.append(etree.ProcessingInstruction(json_elements.ARRAY_TARGET, match.names[0]))

    def _reach(
        self, steps: Sequence[Match], order: _Order, ends_in_leaf: bool
    ) -> tuple[Element, _Order]:
        """Returns the element that the steps lead to, created if missing, and the order in it."""
        element = self._draft.element
        for depth, step in enumerate(steps, start=1):
            if (step.place or step.wants_last) and self._has_rows_like(element, step):
                raise TreespecError(
                    f"cannot add a value at {step.names[0]}{step.selector}, since rows of a child "
                    "stand among those elements; add a row instead"
                )
            found = self._draft.find(element, step)
            if found is None:
                is_leaf = ends_in_leaf and depth == len(steps)
                found = self._draft.create(element, step, self._index_in(element, order), is_leaf)
            element, order = found, order.inside(step)
        return element, order

    def _index_in(self, parent: Element, order: _Order) -> int:
        """Returns the index after the children that the spec lists earlier, before later ones."""
        index = len(parent)
        for at, node in reversed(list(enumerate(parent))):
            if _starts_any(order.earlier, node):
                break
            is_later_run = _run_of(self._draft.mark_of(node)) in order.later_members
            if is_later_run or _starts_any(order.later, node):
                index = at
        return index


def _like_neighbours(wildcard: Match, run: Element) -> Match:
    """Names a new row like the array before it, so that it is still an item once renamed."""
    before = run.getprevious()
    if before is None or getattr(before, "target", None) != json_elements.ARRAY_TARGET:
        return wildcard
    return replace(wildcard, names=(before.text or "",))


def _starts_any(routes: list[Route], node: Element) -> bool:
    firsts = (route.elements[0] for route in routes if route.elements)
    named = (match for match in firsts if not match.is_wildcard)
    return is_element(node) and any(match.fits(str(node.tag)) for match in named)


def _run_of(mark: str) -> str | None:
    return mark.partition(":")[2] if mark.startswith(layout.RUN) else None
