"""Turning the elements that represent JSON back into JSON text."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, groupby
from json.encoder import encode_basestring
from typing import NamedTuple

from lxml import etree

from treespec_core.build.element_names import with_members_renamed
from treespec_core.build.template import Markup
from treespec_core.flatten.elements import Element, is_element
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec import json_elements as elements

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|NaN|-?Infinity")
_STEP = "  "
_PARSER = etree.XMLParser(huge_tree=True)
_RUN = "run"
"""The target of an instruction that stands for a run of an open row."""
_HAS_RUN = etree.XPath(f"boolean(.//processing-instruction('{_RUN}'))")

Member = tuple[str, int]
"""A name, and how often its object has had it before."""
Runs = Iterator[Iterator[Markup]]


class _Node(NamedTuple):
    element: Element
    runs: Runs | None
    """Those that its row still has to give, if it holds any."""


def json_document(
    roots: Iterable[Markup], shape: DocumentShape, is_one_line: bool
) -> Iterator[str]:
    """Yields the JSON text. `is_one_line` is for an array in a file named as JSON Lines."""
    nodes = (node for root in roots for node in _nodes_of(root))
    if shape == "json-lines" or (shape == "json" and not is_one_line):
        for node in nodes:
            yield from _streamed(node, "" if shape == "json-lines" else "\n")
            yield "\n"
    else:
        yield from _streamed_array(nodes, "" if is_one_line else "\n")
        yield "\n"


def _nodes_of(row: Markup) -> Iterator[_Node]:
    """Yields a row's element, or those of a group."""
    text, runs = (
        (row, None) if isinstance(row, str) else (f"<?{_RUN} ?>".join(row.pieces), iter(row.runs))
    )
    holder = etree.fromstring(f"<row>{text}</row>", _PARSER)
    return _children(_Node(with_members_renamed(holder), runs))


def _children(parent: _Node) -> Iterator[_Node]:
    for child in parent.element:
        if parent.runs and getattr(child, "target", None) == _RUN:
            for row in next(parent.runs):
                yield from _nodes_of(row)
        else:
            has_runs = parent.runs and is_element(child) and _HAS_RUN(child)
            yield _Node(child, parent.runs if has_runs else None)


def _streamed(node: _Node, indent: str) -> Iterator[str]:
    if not node.runs:
        yield _value(node.element, indent)
    elif node.element.get(elements.KIND) == elements.ARRAY:
        yield from _streamed_array(_children(node), indent)
    else:
        members = _streamed_members(node, indent and indent + _STEP)
        yield from _streamed_within("{}", members, indent)


def _streamed_array(nodes: Iterable[_Node], indent: str) -> Iterator[str]:
    items = (_streamed(n, indent and indent + _STEP) for n in nodes if is_element(n.element))
    return _streamed_within("[]", items, indent)


def _streamed_members(parent: _Node, indent: str) -> Iterator[Iterator[str]]:
    """An open row is as it was read, so each member's nodes are together, markers first."""
    repeats = 0

    def member_of(node: _Node) -> Member:
        nonlocal repeats
        repeats += getattr(node.element, "target", None) == elements.REPEAT_TARGET
        return _name_of(node.element), repeats

    for (name, _), nodes in groupby(_children(parent), member_of):
        for node in nodes:
            label = [_label(name)]
            if is_element(node.element):
                yield chain(label, _streamed(node, indent))
            elif getattr(node.element, "target", None) == elements.ARRAY_TARGET:
                yield chain(label, _streamed_array(nodes, indent))  # noqa: B031


def _streamed_within(brackets: str, parts: Iterable[Iterator[str]], indent: str) -> Iterator[str]:
    inner, is_empty = indent and indent + _STEP, True
    for part in parts:
        yield brackets[0] + inner if is_empty else f",{inner or ' '}"
        yield from part
        is_empty = False
    yield brackets if is_empty else indent + brackets[1]


def _value(element: Element, indent: str) -> str:
    """Returns an element as JSON. Lines start with `indent`; an empty one gives a single line."""
    kind, text = element.get(elements.KIND), element.text or ""
    if kind == elements.OBJECT:
        return _object(element, indent)
    if kind == elements.ARRAY:
        return _array(filter(is_element, element), indent)
    if kind in (elements.NULL_MEMBER, elements.NULL_ITEM):
        return "null"
    is_number = kind == elements.NUMBER and _NUMBER.fullmatch(text)
    if is_number or (kind == elements.BOOLEAN and text in ("true", "false")):
        return text
    return encode_basestring(elements.unescape_text(text) if elements.ESCAPE in text else text)


def _object(element: Element, indent: str) -> str:
    members, deeper = [], indent and indent + _STEP
    found, arrays = _members(element)
    for member, items in found.items():
        if len(items) > 1 or member in arrays:
            members.append(_label(member[0]) + _array(items, deeper))
        elif items:
            members.append(_label(member[0]) + _value(items[0], deeper))
    return _enclosed("{}", members, indent)


def _array(items: Iterable[Element], indent: str) -> str:
    return _enclosed("[]", [_value(item, indent and indent + _STEP) for item in items], indent)


def _members(element: Element) -> tuple[dict[Member, list[Element]], set[Member]]:
    """Returns the items of each member, and the members that were arrays."""
    found: dict[Member, list[Element]] = {}
    repeats: dict[str, int] = {}
    arrays = set()
    for node in element:
        if isinstance(name := node.tag, str):
            found.setdefault((name, repeats.get(name, 0)), []).append(node)
            continue
        name, is_repeat = _name_of(node), getattr(node, "target", None) == elements.REPEAT_TARGET
        repeats[name] = repeats.get(name, 0) + is_repeat
        found.setdefault(member := (name, repeats[name]), [])
        if not is_repeat:
            arrays.add(member)
    return found, arrays


def _name_of(node: Element) -> str:
    return str(node.tag if is_element(node) else node.text)


def _enclosed(brackets: str, parts: list[str], indent: str) -> str:
    if not parts or not indent:
        return brackets[0] + ", ".join(parts) + brackets[1]
    inner = indent + _STEP
    return brackets[0] + inner + f",{inner}".join(parts) + indent + brackets[1]


@lru_cache(maxsize=4096)
def _label(tag: str) -> str:
    return f"{encode_basestring(elements.member_name(tag))}: "
