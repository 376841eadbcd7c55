"""Renaming a row's element to the value of its `name()` column."""

import re
from collections import Counter

from lxml import etree

from treespec_core.errors import TreespecError
from treespec_core.flatten.elements import Element, is_element
from treespec_core.spec import json_elements

_NEW_NAME = "name"
"""An attribute that holds a JSON member's new name until its siblings can be checked."""
_START_TAG = re.compile(r"(?:[^<]|<!--.*?-->|<\?.*?\?>)*<([^\s/>]+)([^>]*)>", re.DOTALL)
_TO_RENAME = etree.XPath(f"descendant-or-self::*[@{_NEW_NAME}]")


def named(markup: str, names: list[str | None], scope: str, is_json: bool, is_unnamed: bool) -> str:
    """Renames the markup's element to its `names` cells. If `is_unnamed`, it has no name yet."""
    start = _START_TAG.match(markup)
    assert start
    old = json_elements.member_name(start[1]) if is_json else start[1]
    wanted = {name for name in names if is_unnamed or name != old}
    if not wanted and not is_unnamed:
        return markup
    if len(wanted) != 1 or (name := wanted.pop()) is None:
        raise TreespecError("its element needs one name, from a field with the path name()")
    before, after = markup[: start.start(1)], markup[start.end(1) :]
    if is_json:
        return f'{before}{start[1]} {_NEW_NAME}="{json_elements.element_name(name)}"{after}'
    _check_xml_name(name, scope + start[2])
    if not start[2].endswith("/"):
        after = f"</{name}>".join(after.rsplit(f"</{old}>", 1))
    return before + name + after


def _check_xml_name(name: str, declarations: str) -> None:
    prefix, colon, local = name.rpartition(":")
    try:
        etree.QName("any", local)
    except ValueError:
        raise TreespecError(f"{name!r} cannot be the name of an XML element") from None
    if colon and f' xmlns:{prefix}="' not in declarations:
        raise TreespecError(f"the prefix of {name!r} is not declared at that place")


def with_members_renamed(root: Element) -> Element:
    by_parent: dict[Element | None, list[Element]] = {}
    for element in _TO_RENAME(root):
        by_parent.setdefault(element.getparent(), []).append(element)
    for parent, renamed in by_parent.items():
        if parent is not None and parent.get(json_elements.KIND) == json_elements.OBJECT:
            _rename_members(parent, renamed)
        elif any(element.get(_NEW_NAME) != json_elements.ITEM for element in renamed):
            raise TreespecError("a root or an item of a nested array has no name to change")
    return root


def _rename_members(parent: Element, renamed: list[Element]) -> None:
    """Renames members of one object. Items stay items, and an array that loses all is removed."""
    arrays = {node.text or "": node for node in parent if not is_element(node)}
    members = list(parent.iterchildren(etree.Element))
    items = {each for each in members if each.tag in arrays}
    staying = {each.tag for each in members if _NEW_NAME not in each.attrib}
    for element in renamed:
        if element.tag in arrays and element.tag not in staying:
            parent.remove(arrays.pop(str(element.tag)))
        element.tag = element.attrib[_NEW_NAME]
    array_names = {*arrays, *(str(each.tag) for each in items)}
    counts = Counter(each.tag for each in members)
    new_names = {each.tag for each in renamed}
    for element in (each for each in members if each.tag in new_names and each not in items):
        joins_array = element.tag in array_names and _NEW_NAME in element.attrib
        if counts[element.tag] > 1 and not joins_array:
            name = json_elements.member_name(str(element.tag))
            raise TreespecError(f"an object would have two members named {name!r}; rename one")
    for name in sorted(array_names - arrays.keys()):
        parent.append(etree.ProcessingInstruction(json_elements.ARRAY_TARGET, name))
