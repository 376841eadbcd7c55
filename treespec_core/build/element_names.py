"""Renaming a row's element to the value of its `name()` column."""

import re
from collections import Counter
from collections.abc import Iterator

from lxml import etree

from treespec_core.errors import TreespecError
from treespec_core.flatten.elements import Element, is_element
from treespec_core.spec import json_elements

_NEW_NAME = "name"
"""An attribute that holds a JSON member's new name until its siblings can be checked."""
_TAG = re.compile(
    r"<!--.*?-->|<\?.*?\?>|<(?P<is_end>/)?(?P<name>[^\s/>]+)(?P<attributes>[^>]*)>", re.DOTALL
)
_TO_RENAME = etree.XPath(f"descendant-or-self::*[@{_NEW_NAME}]")


def outermost_tags(markup: str) -> Iterator[re.Match[str]]:
    """Yields the start and end tags of the elements that lie in no other. A group has several."""
    depth = 0
    for tag in (each for each in _TAG.finditer(markup) if each["name"]):
        depth -= bool(tag["is_end"])
        if not depth:
            yield tag
        depth += not (tag["is_end"] or tag["attributes"].endswith("/"))


def named(markup: str, names: list[str | None], scope: str, is_json: bool, is_unnamed: bool) -> str:
    """Renames the markup's element to its `names` cells. If `is_unnamed`, it has no name yet."""
    start = next(tags := outermost_tags(markup))
    old = json_elements.member_name(start["name"]) if is_json else start["name"]
    wanted = {name for name in names if is_unnamed or name != old}
    if not wanted and not is_unnamed:
        return markup
    if len(wanted) != 1 or (name := wanted.pop()) is None:
        raise TreespecError("its element needs one name, from a field with the path name()")
    if is_json:
        new_name = f' {_NEW_NAME}="{json_elements.element_name(name)}"'
        return markup[: start.end("name")] + new_name + markup[start.end("name") :]
    _check_xml_name(name, scope + start["attributes"])
    for tag in [start] if start["attributes"].endswith("/") else [next(tags), start]:
        markup = markup[: tag.start("name")] + name + markup[tag.end("name") :]
    return markup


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
