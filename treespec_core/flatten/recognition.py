"""Telling a document that has no records from one that is of another kind, such as an error."""

import re
from collections import Counter

from treespec_core.errors import NoMatchError
from treespec_core.flatten.elements import is_element
from treespec_core.flatten.rows import Unmapped
from treespec_core.flatten.streaming import Element, Visitor
from treespec_core.spec import json_elements
from treespec_core.spec.plan import Move, Plan, State

_SAYS_ERROR = re.compile(r"error|(?<!de)fault|exception|failure|^message$", re.IGNORECASE)
_REPEATS_IN_FEED_HEADERS = {"link", "category", "author", "contributor"}


class Recognizer:
    """Wraps a visitor, and inspects the document until some path of the spec matches."""

    def __init__(self, plan: Plan, visitor: Visitor) -> None:
        self._plan, self._visitor = plan, visitor
        root = plan.schema.root
        self._matches = root.is_open or not plan.tables[root.name].starts
        self._has_list = False
        """Whether an XML element was found that would wrap a child's rows."""

    def visit_root(self, root: Element) -> None:
        self._visitor.visit_root(root)
        self._matches = self._matches or (self._plan.is_json and not len(root)) or self._look(root)

    def open(self, element: Element) -> bool:
        return self._visitor.open(element)

    def close(self, element: Element) -> None:
        self._visitor.close(element)

    def visit_children(self, parent: Element, count: int) -> None:
        self._visitor.visit_children(parent, count)
        self._matches = self._matches or self._look(parent.getroottree().getroot())

    def check(self, unmapped: Unmapped) -> None:
        """Raises if the document, once read, is of another kind than the spec describes."""
        if not self._matches:
            root = self._plan.schema.root
            only_lists = not root.fields and any(link.many for link in root.down)
            check_is_empty(unmapped, self._plan.is_json, self._has_list or only_lists)

    def _look(self, top: Element) -> bool:
        state = self._plan.root(str(top.tag)).state
        if not self._plan.is_json:
            return self._holds_match(state, top)
        move = _move(state, json_elements.ITEM)
        assert move
        return any(self._holds_match(move.state, root) for root in top)

    def _holds_match(self, state: State, element: Element) -> bool:
        if self._plan.is_json:
            kind = element.get(json_elements.KIND)
            if state.takes_any_name and kind in (json_elements.OBJECT, json_elements.NULL_MEMBER):
                return True
            if state.texts and kind != json_elements.OBJECT:
                return True
        elif state.texts or any(map(state.attribute, element.attrib)):
            return True
        for child in element:
            if not is_element(child) and not self._plan.is_json:
                continue
            # In JSON, any other node starts an array and has its name.
            move = _move(state, str(child.tag) if is_element(child) else child.text or "")
            if move and (move.opening or self._holds_match(move.state, child)):
                return True
            self._has_list |= move is not None and move.state.leads_to_rows
        return False


def _move(state: State, tag: str) -> Move | None:
    """Returns the move with all conditions true, since names alone show the kind of document."""
    choice = state.choice(tag)
    return choice.move((True,) * len(choice.conditions))


def check_is_empty(unmapped: Unmapped, is_json: bool, may_have_header: bool) -> None:
    """Raises unless a document in which nothing matched is simply empty.

    JSON has to show its empty list. XML cannot, so the right root is enough, also with an unmapped
    header, but not with an error message or with records of another kind.
    """
    names = Counter[str]()
    for path, (_, count) in unmapped.items():
        names[path.rpartition("/")[2]] += count
    elements = {name: count for name, count in names.items() if not name.startswith("@")}
    is_other_list = any(
        count > max(1, sum(elements.values()) / 2) and name not in _REPEATS_IN_FEED_HEADERS
        for name, count in elements.items()
    )
    says_error = "text()" in names or any(map(_SAYS_ERROR.search, names))
    if is_json or says_error or is_other_list or (elements and not may_have_header):
        path, (line, _) = next(iter(unmapped.items()), ("", (None, 0)))
        holds = f", which has {path}" if path else ""
        raise NoMatchError(
            f"nothing of the spec matches this document{holds}; if it is an error response, "
            "fetch it again; otherwise map it, or leave it out of the source",
            line,
        )
