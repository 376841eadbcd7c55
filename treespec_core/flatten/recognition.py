"""Telling a document that has no records from one that is of another kind, such as an error."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from treespec_core.errors import NoMatchError, SourceError
from treespec_core.flatten.compiled.native import TapeNode, Walker
from treespec_core.flatten.error_bodies import (
    ERROR_BODY,
    NAMES_ERROR,
    VALUES_OF_A_RECORD,
    are_of_a_record,
    error_members,
)
from treespec_core.flatten.results import StoredVersion
from treespec_core.flatten.rows import Unmapped
from treespec_core.flatten.xml_reader import html_page
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec import json_elements
from treespec_core.spec.plan import Plan, State
from treespec_core.spec.routes import Match, split_tag

_XSD_ROOT = "{http://www.w3.org/2001/XMLSchema}schema"
_REPEATS_IN_FEED_HEADERS = {"link", "category", "author", "contributor"}


class Recognizer:
    """Wraps a walker, and inspects the document until some path of the spec matches."""

    def __init__(self, plan: Plan, walker: Walker) -> None:
        self._plan, self._walker = plan, walker
        root = plan.schema.root
        self._matches = self._takes_all = root.is_open or not plan.tables[root.name].starts
        self._has_list = False
        """Whether an XML element was found that would wrap a child's rows."""
        self._whole: TapeNode | None = None
        """The document, if it is small enough to come in one piece, as an error does."""
        self._top: TapeNode | None = None
        self._depth = 0
        self._odd_line: int | None = None

    def visit_root(self, root: TapeNode) -> None:
        check_root(root.tag, root.line, self._plan)
        self._walker.visit_root(root)
        self._whole = root
        self._look(root, [len(root)])

    def open(self, element: TapeNode) -> bool:
        if not element.parent:
            check_root(element.tag, element.line, self._plan)
            self._top = element
        self._depth += (is_open := self._walker.open(element))
        return is_open

    def close(self, element: TapeNode) -> None:
        self._walker.close(element)
        self._depth -= 1

    def visit_children(self, parent: TapeNode, count: int) -> None:
        self._walker.visit_children(parent, count)
        self._look(self._top or parent, [1] * (self._depth - 1) + [count])

    def check(self) -> None:
        """Raises if the document, once read, is of another kind than the spec describes."""
        root, is_json = self._plan.schema.root, self._plan.is_json
        if not self._matches:
            only_lists = not root.fields and any(link.many for link in root.down)
            check_is_empty(self._walker.unmapped, is_json, self._has_list or only_lists)

    def check_new(self, stored: StoredVersion | None, shape: DocumentShape, is_lines: bool) -> None:
        """Raises if new content looks like an error. A guess must not take stored rows away."""
        root, is_json = self._plan.schema.root, self._plan.is_json
        if shape == "xml-joined":
            return
        if stored and stored.has_records:
            self._check_keeps_records(stored.unmapped)
        if self._odd_line and (is_lines or shape == "json-lines"):
            cause = "nothing of the spec matches this record; remove it, or map what it has"
            raise SourceError(cause, self._odd_line)
        if self._whole is None or self._takes_all:
            return
        if members := error_members(self._whole, is_json):
            state = self._root_state(self._whole)
            moves = {tag: state.choice(tag).move_by_name for tag in members}
            named = {t for t, m in moves.items() if m and not (m.opening and m.opening.is_wildcard)}
            if not are_of_a_record(members, named, len(root.fields) + len(root.down)):
                raise SourceError(ERROR_BODY)

    def _check_keeps_records(self, unmapped_before: frozenset[str]) -> None:
        """Raises if the document has no records, unless it is the same kind with an empty list."""
        if self._whole is None or (found := Counter(self._matches_in(self._whole)))["row"]:
            return
        new = self._walker.unmapped.keys() - unmapped_before
        if found["value"] >= VALUES_OF_A_RECORD and not any(map(NAMES_ERROR.search, new)):
            return
        if new or (self._plan.is_json and not found["list"]):
            sign = f"has {min(new)} instead" if new else "does not show an empty list"
            raise NoMatchError(
                f"it had records, and now has none and {sign}; if it is an error response, fetch "
                "it again; otherwise move it away, prune, and put it back"
            )

    def _look(self, top: TapeNode, walked: Sequence[int]) -> None:
        """`walked` counts the children to look at in each open element. Others await redaction."""
        self._matches = self._matches or any(self._matches_in(top, walked))
        if self._plan.is_json and not (self._takes_all or self._odd_line) and self._walker.unmapped:
            state, finished = self._root_state(top), 0 if walked[1:] else walked[0]
            odd = (each for each in islice(top, finished) if not any(self._below(state, each)))
            self._odd_line = next((each.line for each in odd if each.first), None)

    def _root_state(self, top: TapeNode) -> State:
        start = self._plan.root(top.tag)
        move = start.state.choice(json_elements.ITEM).move_by_name if self._plan.is_json else start
        assert move
        if self._plan.schema.root.is_wrapper:
            return move.state.choice(top.tag).state_by_name
        return move.state

    def _matches_in(self, top: TapeNode, walked: Sequence[int] = ()) -> Iterator[str]:
        if not self._plan.is_json:
            yield from self._below(self._root_state(top), top, walked)
            return
        if not top.first:
            yield "list"
        for root in _children(top, walked):
            yield from self._below(self._root_state(top), root, walked[1:])

    def _below(self, state: State, element: TapeNode, walked: Sequence[int] = ()) -> Iterator[str]:
        """Yields each match: a field's "value", a JSON "list", or a child's "row"."""
        is_json = self._plan.is_json
        if is_json:
            kind = element.kind
            if kind in (json_elements.OBJECT, json_elements.NULL_MEMBER) and state.takes_any_name:
                yield "list"
            if state.texts and kind != json_elements.OBJECT:
                yield "value"
        else:
            yield from (
                "value" for each in (state.texts, *map(state.attribute, element.attributes)) if each
            )
        for child in _children(element, walked):
            if not child.is_element and not is_json:
                continue
            # In JSON, any other node is a marker, with its member's name.
            move = state.choice(child.tag).move_by_name
            if move and move.opening:
                is_null = is_json and child.kind == json_elements.NULL_MEMBER
                yield "row" if child.is_element and not is_null else "list"
            elif move:
                self._has_list |= move.state.leads_to_rows
                yield from self._below(move.state, child, walked[1:])


def _children(element: TapeNode, walked: Sequence[int]) -> Iterator[TapeNode]:
    return islice(element, walked[0] if walked else None)


def check_root(tag: str, line: int | None, plan: Plan) -> None:
    expected = plan.schema.root.elements
    if plan.is_json or Match(tuple(expected), any_case=True).fits(tag):
        return
    name = split_tag(tag)[1]
    if name.lower() == "html":
        raise html_page()
    if tag == _XSD_ROOT:
        raise SourceError("this is a schema; leave it out of the source", line)
    raise SourceError(
        f"the root element is <{name}>, but the spec expects <{'> or <'.join(expected)}>; "
        f"leave the file out of the source, or add {name} to the root node's `element`",
        line,
    )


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
    says_error = any(n.lower() in ("text()", "message") or NAMES_ERROR.search(n) for n in names)
    if is_json or says_error or is_other_list or (elements and not may_have_header):
        path, (line, _) = next(iter(unmapped.items()), ("", (None, 0)))
        holds = f", which has {path}" if path else ""
        raise NoMatchError(
            f"nothing of the spec matches this document{holds}; if it is an error response, "
            "fetch it again; otherwise map it, or leave it out of the source",
            line,
        )
