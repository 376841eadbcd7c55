"""A layout as an lxml tree, so that elements can be added and removed with their indentation."""

import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace

from lxml import etree

from treespec_core.flatten.elements import Element, has_own_text, is_element, selected
from treespec_core.spec import json_elements, layout
from treespec_core.spec.routes import Match, Route, split_tag

PrefixFinder = Callable[[str], str | None]
"""Returns the document's prefix for a local name: empty if it has none, None if it is not used."""

_TOKEN = f"mark-{secrets.token_hex(8)}"
_WRITTEN_TOKEN = re.compile(rf"<\?{_TOKEN} (\d+)\?>|{_TOKEN}-(\d+);")
_STEP = "  "


class EditableLayout:
    """A parsed layout. Marks become processing instructions, or tokens inside an attribute."""

    def __init__(
        self, text: str, scope: str, is_json: bool, prefix_of: PrefixFinder, is_wrapper: bool
    ) -> None:
        self._is_json, self._prefix_of = is_json, prefix_of
        self._marks: list[str] = []
        pieces = text.split(layout.MARK)
        pieces[1::2] = [
            self.token(mark) if mark[0] == layout.ATTRIBUTE else str(self.node(mark))
            for mark in pieces[1::2]
        ]
        parser = etree.XMLParser(huge_tree=True, collect_ids=False)
        self._outside = etree.fromstring(f"<scope{scope}>{''.join(pieces)}</scope>", parser)
        self.own = next(self._outside.iterchildren(etree.Element), None)
        """The row's own element. A wrapper that gave it to a child has none."""
        self.element = self._outside if is_wrapper or self.own is None else self.own
        """Where the row's routes start."""

    def text(self) -> str:
        markup = etree.tostring(self._outside, encoding="unicode")
        inner = markup[markup.index(">") + 1 : -len("</scope>")]
        return _WRITTEN_TOKEN.sub(
            lambda found: layout.mark(self._marks[int(found[1] or found[2])]), inner
        )

    def token(self, mark: str) -> str:
        self._marks.append(mark)
        return f"{_TOKEN}-{len(self._marks) - 1};"

    def node(self, mark: str) -> Element:
        self._marks.append(mark)
        return etree.ProcessingInstruction(_TOKEN, str(len(self._marks) - 1))

    def mark_of(self, node: Element) -> str:
        """Returns the mark that the node stands for, or an empty string if it is no mark."""
        is_mark = getattr(node, "target", None) == _TOKEN
        return self._marks[int(node.text or "")] if is_mark else ""

    def mark_nodes(self) -> list[tuple[Element, str]]:
        nodes = self.element.iter(etree.ProcessingInstruction)
        return [(node, mark) for node in nodes if (mark := self.mark_of(node))]

    def mark_attributes(self) -> Iterator[tuple[Element, str, str]]:
        for element in self.element.iter(etree.Element):
            for tag, text in element.items():
                if found := _WRITTEN_TOKEN.search(text):
                    yield element, tag, self._marks[int(found[2])]

    def is_marked(self, element: Element, route: Route) -> bool:
        """Whether a cell or a row stands where the route ends, at this element."""
        if attribute := route.attribute:
            return any(attribute.fits(tag) and _TOKEN in text for tag, text in element.items())
        marks = map(self.mark_of, element.iter(etree.ProcessingInstruction))
        return any(mark[:1] in (layout.TEXT, layout.MARKUP, layout.RUN) for mark in marks)

    def find(self, parent: Element, match: Match) -> Element | None:
        return next(iter(selected(parent, match, self._is_json)), None)

    def create(self, parent: Element, match: Match, index: int, is_leaf: bool) -> Element:
        """Inserts and returns an element that fits the match, including its conditions."""
        if match.place or match.wants_last:
            index = self._fill_places_before(parent, match, index, is_leaf)
        indent = self._child_indent(parent)
        uri = self._uri_for(parent, match, is_leaf)
        tag = f"{{{uri}}}{match.names[0]}" if uri else match.names[0]
        leaves_default = not uri and parent.nsmap.get(None)
        element = etree.SubElement(parent, tag, nsmap={None: ""} if leaves_default else None)
        if self._is_json:
            element.set(json_elements.KIND, json_elements.OBJECT)
            if parent.get(json_elements.KIND) != json_elements.ARRAY:
                parent.set(json_elements.KIND, json_elements.OBJECT)
        self._put(parent, element, index, indent)
        for test in match.conditions:
            self._fill(element, test.route, test.value)
        return element

    def _fill_places_before(self, parent: Element, match: Match, index: int, is_leaf: bool) -> int:
        """Adds empty elements until a new one would be in its place, and returns its index."""
        excluded = tuple(test for test in match.excluded if not test.is_of_later_siblings)
        anywhere = replace(match, place=0, excluded=excluded)
        if self._is_json and not self._starts_array(parent, match.names[0]):
            index += 1
            parent.insert(index - 1, etree.PI(json_elements.ARRAY_TARGET, match.names[0]))
        before = selected(parent, anywhere, self._is_json)
        index = parent.index(before[-1]) + 1 if before else index
        for _ in range(len(before) + 1, 0 if match.is_onward else match.place):
            padding = self.create(parent, anywhere, index, is_leaf)
            if self._is_json and not len(padding):
                padding.set(json_elements.KIND, json_elements.NULL_ITEM)
            index += 1
        return index

    @staticmethod
    def _starts_array(parent: Element, name: str) -> bool:
        """Whether new elements of the name will be items. An empty parent becomes their array."""
        if name == json_elements.ITEM and not len(parent):
            parent.set(json_elements.KIND, json_elements.ARRAY)
        is_marked = any(each.text == name for each in parent.iterchildren(etree.PI))
        return is_marked or parent.get(json_elements.KIND) == json_elements.ARRAY

    def _fill(self, element: Element, route: Route, value: str | None) -> None:
        for step in route.elements:
            found = self.find(element, step)
            is_leaf = step is route.elements[-1]
            element = self.create(element, step, len(element), is_leaf) if found is None else found
        if route.attribute:
            element.set(attribute_tag(route.attribute), value or "")
        elif value is not None:
            element.text = value
            if self._is_json:
                element.set(json_elements.KIND, json_elements.STRING)

    def _uri_for(self, parent: Element, match: Match, is_leaf: bool) -> str | None:
        """Returns a new element's namespace. For a step with no prefix, it is the likeliest one."""
        if match.uri is not None or self._is_json:
            return match.uri
        if match.is_wildcard:
            return parent.nsmap.get(None)
        prefix = self._prefix_of(match.names[0])
        if prefix is not None and (not prefix or prefix in parent.nsmap):
            return parent.nsmap.get(prefix or None)
        siblings = parent.iterchildren(etree.Element)
        alike = (each for each in siblings if any(map(self._is_or_marks_element, each)) != is_leaf)
        uris = {split_tag(str(each.tag))[0] for each in alike}
        return uris.pop() if len(uris) == 1 else split_tag(str(parent.tag))[0]

    def _is_or_marks_element(self, node: Element) -> bool:
        return is_element(node) or self.mark_of(node).startswith(layout.RUN)

    def _child_indent(self, parent: Element) -> str:
        holds_text = any(self.mark_of(each)[:1] in (layout.TEXT, layout.INLINE) for each in parent)
        if self._is_json or holds_text or has_own_text(parent):
            return ""
        if (sibling := next(parent.iterchildren(etree.Element), None)) is not None:
            return _indent(sibling)
        own = _indent(parent)
        return own and own + _STEP

    def _put(self, parent: Element, element: Element, index: int, indent: str) -> None:
        """Moves the element from the end to `index`, and indents it."""
        if index < len(parent) - 1:
            parent.insert(index, element)
        if indent:
            closing = indent.removesuffix(_STEP) if len(parent) == 1 else ""
            element.tail = text_before(element) or closing
            set_text_before(element, indent)


def attribute_tag(match: Match) -> str:
    return f"{{{match.uri}}}{match.names[0]}" if match.uri else match.names[0]


def parent_of(node: Element) -> Element:
    parent = node.getparent()
    assert parent is not None
    return parent


def text_before(node: Element) -> str:
    previous = node.getprevious()
    return (parent_of(node).text if previous is None else previous.tail) or ""


def set_text_before(node: Element, text: str) -> None:
    if (previous := node.getprevious()) is None:
        parent_of(node).text = text
    else:
        previous.tail = text


def remove(node: Element) -> None:
    """Removes a node and its indentation, and keeps any other text around it."""
    before = text_before(node)
    set_text_before(node, (before if before.strip(layout.BLANK) else "") + (node.tail or ""))
    parent_of(node).remove(node)


def _indent(element: Element) -> str:
    before = text_before(element)
    return before[before.rindex("\n") :] if "\n" in before and before.isspace() else ""
