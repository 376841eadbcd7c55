"""Finding the first difference between a source file and its rebuilt document, as both stream.

XML may differ in encoding, prefixes, attribute order, CDATA marks, the DOCTYPE and indentation.
JSON may differ in member order and in how a number is spelled.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import zip_longest
from operator import attrgetter

from treespec_core.flatten.compiled.native import TapeNode
from treespec_core.flatten.cursor import Cursor
from treespec_core.flatten.streaming import Document
from treespec_core.spec import json_elements
from treespec_core.spec.layout import BLANK
from treespec_core.spec.routes import XSI, split_tag

_XSI_TYPE = f"{{{XSI}}}type"
_NOTHING = "nothing"
_LONGEST_SHOWN = 200

Scope = dict[str | None, str]
"""The URI of each prefix."""
Pair = tuple[TapeNode | None, TapeNode | None]


@dataclass(frozen=True)
class Difference:
    path: str
    line: int | None
    in_source: str
    in_rebuilt: str


def first_difference(source: Document, rebuilt: Document) -> Difference | None:
    kind = _XmlComparison if source.shape == "xml" else _JsonComparison
    return kind(Cursor(source), Cursor(rebuilt)).documents()


def _differing(
    path: str, line: int | None, ours: Iterable[str], theirs: Iterable[str]
) -> Difference | None:
    for one, other in zip_longest(ours, theirs, fillvalue=_NOTHING):
        if one != other:
            return Difference(path or "/", line, one[:_LONGEST_SHOWN], other[:_LONGEST_SHOWN])
    return None


@dataclass
class _Comparison:
    source: Cursor
    rebuilt: Cursor

    def _are_identical(self, one: TapeNode, other: TapeNode) -> bool:
        are_whole = self.source.is_whole(one) and self.rebuilt.is_whole(other)
        return are_whole and one.is_identical(other)

    def _children(self, one: TapeNode, other: TapeNode) -> Iterator[Pair]:
        return zip_longest(self.source.children(one), self.rebuilt.children(other))


class _XmlComparison(_Comparison):
    def documents(self) -> Difference | None:
        tapes = self.source.tape, self.rebuilt.tape
        for one, other in zip_longest(self.source.roots(), self.rebuilt.roots()):
            line = one.line if one else None
            if found := (
                _differing("", line, *(map(bytes.decode, tape.prolog) for tape in tapes))
                or self._nodes(one, other, "", line, {}, {})
                or _differing("", line, *(map(bytes.decode, tape.epilog) for tape in tapes))
            ):
                return found
        return None

    def _nodes(
        self,
        one: TapeNode | None,
        other: TapeNode | None,
        path: str,
        line: int | None,
        ours: Scope,
        theirs: Scope,
    ) -> Difference | None:
        """`path`, `line` and the scopes are those of the parents."""
        if one and other and ours == theirs and self._are_identical(one, other):
            return None
        if one and other:
            ours, theirs = ours | one.declared, theirs | other.declared
        if one and one.is_element:
            path = f"{path}/{split_tag(one.tag)[1]}"
        line = one.line if one else line
        found = _differing(path, line, _start_tag(one, ours), _start_tag(other, theirs))
        if found or not (one and other and one.is_element):
            return found
        return self._content(one, other, path, ours, theirs)

    def _content(
        self, one: TapeNode, other: TapeNode, path: str, ours: Scope, theirs: Scope
    ) -> Difference | None:
        # Only the element's end shows whether a difference in blanks was one of indentation.
        blanks: Difference | None = None
        has_text = not one.first

        def texts(*both: str) -> Difference | None:
            nonlocal blanks, has_text
            are_words = any(text.strip(BLANK) for text in both)
            has_text |= are_words
            found = _differing(path, one.line, _text(both[0], ours), _text(both[1], theirs))
            if found and (are_words or any(text and "\n" not in text for text in both)):
                return found
            blanks = blanks or found
            return blanks if has_text else None

        if found := texts(one.text, other.text):
            return found
        for child, counterpart in self._children(one, other):
            if found := self._nodes(child, counterpart, path, one.line, ours, theirs):
                return found
            assert child
            assert counterpart
            if found := texts(child.tail, counterpart.tail):
                return found
        return None


def _start_tag(node: TapeNode | None, scope: Scope) -> Iterator[str]:
    if not node:
        return
    yield f"<{node.tag}>" if node.is_element else node.text
    for tag, text in sorted(node.attributes.items()):
        if tag == _XSI_TYPE:
            prefix, _, name = text.rpartition(":")
            yield f"xsi:type {name!r} in {scope.get(prefix or None) or None}"
        else:
            yield f"@{tag}={_with_binding(text, scope)}"


def _text(text: str, scope: Scope) -> list[str]:
    return [_with_binding(text, scope)] if text else []


def _with_binding(text: str, scope: Scope) -> str:
    """Shows a text with the URI of any prefix that it starts with, as that affects its meaning."""
    prefix, colon, _ = text.strip().partition(":")
    uri = colon and scope.get(prefix)
    return f"{text!r} where {prefix} is {uri}" if uri else repr(text)


class _JsonComparison(_Comparison):
    def documents(self) -> Difference | None:
        tops = next(self.source.roots()), next(self.rebuilt.roots())
        found = self._items(*tops, "")
        shapes = self.source.document.shape, self.rebuilt.document.shape
        if found and shapes == ("json", "json"):
            return replace(found, path=found.path.removeprefix("/0") or "/")
        kinds = (["an array" if shape == "json-array" else "no array"] for shape in shapes)
        return _differing("", None, *kinds) or found

    def _values(self, one: TapeNode | None, other: TapeNode | None, path: str) -> Difference | None:
        if one and other and self._are_identical(one, other):
            return None
        if one and other and one.kind == other.kind:
            if one.kind == json_elements.OBJECT:
                return self._members(one, other, path)
            if one.kind == json_elements.ARRAY:
                return self._items(one, other, path)
            if one.kind == json_elements.NUMBER and Decimal(one.text) == Decimal(other.text):
                return None
        return _differing(path, one.line if one else None, _shown(one), _shown(other))

    def _items(self, one: TapeNode, other: TapeNode, path: str) -> Difference | None:
        for index, pair in enumerate(self._children(one, other)):
            if found := self._values(*pair, f"{path}/{index}"):
                return found
        return None

    def _members(self, one: TapeNode, other: TapeNode, path: str) -> Difference | None:
        lengths: dict[str, int] = {}
        for pair in self._by_name(one, other):
            node = pair[0] or pair[1]
            assert node
            here = f"{path}/{json_elements.member_name(node.tag)}"
            if _starts_array(node):
                lengths[node.tag] = 0
            elif not node.is_element:
                lengths.pop(node.tag, None)
            elif node.tag in lengths:
                here += f"/{lengths[node.tag]}"
                lengths[node.tag] += 1
            if found := self._values(*pair, here):
                return found
        return None

    def _by_name(self, one: TapeNode, other: TapeNode) -> Iterator[Pair]:
        """Pairs two objects' nodes. From where their orders part, the rest is held and sorted."""
        for child, counterpart in self._children(one, other):
            if child and counterpart and child.tag != counterpart.tag:
                self.source.finish(one)
                self.rebuilt.finish(other)
                yield from _sorted_pairs(child, counterpart)
                return
            yield child, counterpart


def _sorted_pairs(*firsts: TapeNode) -> Iterator[Pair]:
    ours, theirs = (sorted(_from(first), key=attrgetter("tag")) for first in firsts)
    for one, other in zip_longest(ours, theirs):
        if one and other and one.tag != other.tag:
            yield (one, None) if one.tag < other.tag else (None, other)
        yield one, other


def _from(node: TapeNode | None) -> Iterator[TapeNode]:
    while node:
        yield node
        node = node.next


def _starts_array(node: TapeNode) -> bool:
    return not node.is_element and node.text.startswith(f"<?{json_elements.ARRAY_TARGET} ")


def _shown(node: TapeNode | None) -> list[str]:
    if not node:
        return []
    if _starts_array(node) or node.kind == json_elements.ARRAY:
        return ["[...]"]
    if not node.is_element:
        return ["the member again"]
    if node.kind == json_elements.STRING:
        return [json.dumps(json_elements.unescape_text(node.text), ensure_ascii=False)]
    return ["{...}" if node.kind == json_elements.OBJECT else node.text or "null"]
