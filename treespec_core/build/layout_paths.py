"""The paths that some rows' elements have, whether the spec maps them or not."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lxml import etree

from treespec_core.flatten.elements import Element
from treespec_core.spec import layout
from treespec_core.spec.json_elements import KIND, member_name
from treespec_core.spec.moves import Names
from treespec_core.spec.plan import PLUMBING
from treespec_core.spec.routes import split_tag

_CELL = "\ue000"
_CELL_KINDS = layout.TEXT + layout.ATTRIBUTE + layout.MARKUP + layout.INLINE
_MARK = re.compile(f"{layout.MARK}(.)[^{layout.MARK}]*{layout.MARK}")


class Found(NamedTuple):
    namespace: str
    has_value: bool
    is_cell: bool


def paths_in(
    rows: Iterable[tuple[str | None, str | None]], is_json: bool, is_wrapper: bool
) -> dict[Names, Found]:
    """Takes each row's scope and layout."""
    parser, found = etree.XMLParser(huge_tree=True, recover=True), dict[Names, Found]()
    for scope, text in rows:
        markup = _MARK.sub(lambda mark: _CELL * (mark[1] in _CELL_KINDS), text or "")
        outer = etree.fromstring(f"<outer{scope or ''}>{markup}</outer>", parser)
        for top in [outer] if is_wrapper else outer.iterchildren("*"):
            for names, each in _below(top, (), is_json):
                found[names] = max(each, found.get(names, each), key=lambda one: one[1:])
    return found


def _below(element: Element, above: Names, is_json: bool) -> Iterator[tuple[Names, Found]]:
    for tag, text in element.attrib.items():
        if tag not in PLUMBING and not (is_json and tag == KIND):
            uri, name = split_tag(str(tag))
            yield (*above, f"@{name}"), Found(uri, True, _CELL in text)
    for child in element.iterchildren("*"):
        uri, name = split_tag(str(child.tag))
        names, own = (*above, member_name(name) if is_json else name), child.text or ""
        yield names, Found(uri, bool(own.strip()), _CELL in own)
        yield from _below(child, names, is_json)
