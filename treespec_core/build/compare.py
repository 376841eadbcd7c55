"""Finding the first difference between a source file and its rebuilt document.

XML may differ in encoding, prefixes, attribute order, CDATA marks, the DOCTYPE and indentation.
JSON may differ in member order and in how a number is spelled.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from treespec_core.flatten.elements import Element, has_own_text, is_element, line_of
from treespec_core.spec.routes import XSI, split_tag

_XSI_TYPE = f"{{{XSI}}}type"


@dataclass(frozen=True)
class Difference:
    path: str
    line: int | None
    in_source: str
    in_rebuilt: str


def xml_difference(source: Element, rebuilt: Element) -> Difference | None:
    def top_level(root: Element) -> list[Element]:
        return [*reversed(list(root.itersiblings(preceding=True))), root, *root.itersiblings()]

    return _compare_content(top_level(source), top_level(rebuilt), "", source, rebuilt)


def _content(element: Element) -> list[Any]:
    is_indented = len(element) > 0 and not has_own_text(element)
    items = [element.text, *(item for child in element for item in (child, child.tail))]
    texts_kept = (i for i in items if not (isinstance(i, str) and is_indented and "\n" in i))
    return [item for item in texts_kept if item is not None and item != ""]


def _compare_content(
    ours: list[Any], theirs: list[Any], path: str, parent: Element, other_parent: Element
) -> Difference | None:
    for one, other in zip_longest(ours, theirs):
        is_node = one is not None and not isinstance(one, str)
        here = f"{path}/{split_tag(one.tag)[1]}" if is_node and is_element(one) else path or "/"
        pairs = zip_longest(_facts(one, parent), _facts(other, other_parent), fillvalue="nothing")
        if differing := next((pair for pair in pairs if pair[0] != pair[1]), None):
            line = line_of(one if is_node else parent, False)
            return Difference(here, line, *(fact[:200] for fact in differing))
        if not (is_node and is_element(one)):
            continue
        if found := _compare_content(_content(one), _content(other), here, one, other):
            return found
    return None


def _facts(item: Any, parent: Element) -> Iterator[str]:
    if isinstance(item, str):
        yield _with_binding(item, parent)
    elif item is not None and not is_element(item):
        yield str(item)
    elif item is not None:
        yield f"<{item.tag}>"
        for tag, text in sorted(item.items()):
            if tag == _XSI_TYPE:
                prefix, _, name = text.rpartition(":")
                yield f"xsi:type {name!r} in {item.nsmap.get(prefix or None)}"
            else:
                yield f"@{tag}={_with_binding(text, item)}"


def _with_binding(text: str, element: Element) -> str:
    """Shows a text with the URI of any prefix that it starts with, as that affects its meaning."""
    prefix, colon, _ = text.strip().partition(":")
    uri = colon and element.nsmap.get(prefix)
    return f"{text!r} where {prefix} is {uri}" if uri else repr(text)


def json_difference(source: bytes, rebuilt: bytes, is_lines: bool) -> Difference | None:
    def load(data: bytes) -> Any:
        text = data.decode(json.detect_encoding(data))
        decoder = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
        values, at = [], 0
        while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
        return values if is_lines or len(values) != 1 else values[0]

    return _compare_values(load(source), load(rebuilt), "")


def _compare_values(one: Any, other: Any, path: str) -> Difference | None:
    if type(one) is type(other) and isinstance(one, dict | list):
        ours, theirs = (
            each if isinstance(each, dict) else dict(enumerate(each)) for each in (one, other)
        )
        for name in {**ours, **theirs}:
            here = f"{path}/{name}"
            if found := _compare_values(ours.get(name, ...), theirs.get(name, ...), here):
                return found
        return None
    if type(one) is type(other) and one == other:
        return None
    return Difference(path or "/", None, _shown(one), _shown(other))


def _shown(value: Any) -> str:
    if isinstance(value, Decimal):
        return str(value)
    return "nothing" if value is ... else json.dumps(value, default=str, ensure_ascii=False)[:200]
