"""Turning the elements that represent JSON back into JSON text."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from lxml import etree

from treespec_core.build.element_names import with_members_renamed
from treespec_core.flatten.elements import Element, is_element
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec import json_elements as elements

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|NaN|-?Infinity")
_STEP = "  "


def json_document(roots: Sequence[str], shape: DocumentShape, is_one_line: bool) -> str:
    """Returns the JSON text. `is_one_line` is for an array in a file named as JSON Lines."""
    parser = etree.XMLParser(huge_tree=True)
    trees = (with_members_renamed(etree.fromstring(root, parser)) for root in roots)
    if shape == "json-lines":
        return "".join(f"{_value(tree, '')}\n" for tree in trees)
    if is_one_line:
        return _array(trees, "") + "\n"
    if shape == "json" and len(roots) == 1:
        return _value(next(trees), "\n") + "\n"
    return _array(trees, "\n") + "\n"


def _value(element: Element, indent: str) -> str:
    """Returns an element as JSON. Lines start with `indent`; an empty one gives a single line."""
    kind, text, deeper = element.get(elements.KIND), element.text or "", indent and indent + _STEP
    if kind == elements.ARRAY:
        return _array(filter(is_element, element), indent)
    if kind in (elements.NULL_MEMBER, elements.NULL_ITEM):
        return "null"
    if kind != elements.OBJECT:
        is_number = kind == elements.NUMBER and _NUMBER.fullmatch(text)
        is_boolean = kind == elements.BOOLEAN and text in ("true", "false")
        return text if is_number or is_boolean else _string(elements.unescape_text(text))
    members = []
    for name, items, is_array in _members(element):
        value = _array(items, deeper) if is_array or len(items) > 1 else _value(items[0], deeper)
        members.append(f"{_string(elements.member_name(name))}: {value}")
    return _enclosed("{}", members, indent)


def _array(items: Iterable[Element], indent: str) -> str:
    return _enclosed("[]", [_value(item, indent and indent + _STEP) for item in items], indent)


def _members(element: Element) -> Iterator[tuple[str, list[Element], bool]]:
    """Yields each member's name and items, and whether it was an array."""
    found: dict[tuple[str, int], list[Element]] = {}
    arrays, repeats = set(), Counter[str]()
    for node in element:
        name = str(node.tag if is_element(node) else node.text)
        target = getattr(node, "target", None)
        repeats[name] += target == elements.REPEAT_TARGET
        items = found.setdefault(member := (name, repeats[name]), [])
        if target == elements.ARRAY_TARGET:
            arrays.add(member)
        elif not target:
            items.append(node)
    for member, items in found.items():
        if items or member in arrays:
            yield member[0], items, member in arrays


def _enclosed(brackets: str, parts: list[str], indent: str) -> str:
    if not parts or not indent:
        return brackets[0] + ", ".join(parts) + brackets[1]
    inner = indent + _STEP
    return brackets[0] + inner + f",{inner}".join(parts) + indent + brackets[1]


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
