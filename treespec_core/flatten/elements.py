"""Reading lines, text and values from lxml elements, for edits and for dataclasses."""

from collections.abc import Iterable, Iterator

from lxml import etree

from treespec_core.spec import json_elements
from treespec_core.spec.layout import BLANK
from treespec_core.spec.plan import XSI_NIL
from treespec_core.spec.routes import XML, Match, RouteTest

Element = etree._Element

_LAST_SHORT_LINE = 65535
_XML_SPACE = f"{{{XML}}}space"


def is_element(node: Element) -> bool:
    return isinstance(node.tag, str)


def line_of(element: Element, is_json: bool) -> int | None:
    if is_json:
        return int(element.get(json_elements.LINE, 1))
    line = element.sourceline
    if line is None or line < _LAST_SHORT_LINE:
        return line
    # For later lines, libxml2 knows only the line on which the nearest text ends.
    while not element.text and len(element):
        element = element[0]
    text, line = element.text or element.tail, element.sourceline
    return line - text.count("\n") if text and line and is_element(element) else None


def all_text(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def is_preserved(element: Element) -> bool:
    """Whether the nearest xml:space on or above the element says to preserve whitespace."""
    spaces = (_space_of(each) for each in (element, *element.iterancestors()))
    return next((space for space in spaces if space is not None), False)


def _space_of(element: Element) -> bool | None:
    return {"preserve": True, "default": False}.get(element.get(_XML_SPACE, "").strip(BLANK))


def plain_text(element: Element, is_json: bool) -> str:
    """Returns all its text, without the whitespace at either end that XML does not preserve."""
    if is_json:
        return all_text(element)
    runs = list(_runs_of_text(element, is_preserved(element)))
    for order, strip in ((range(len(runs)), str.lstrip), (range(len(runs))[::-1], str.rstrip)):
        for at in order:
            text, is_kept = runs[at]
            runs[at] = (text if is_kept else strip(text, BLANK), is_kept)
            if runs[at][0]:
                break
    return "".join(text for text, _ in runs)


def typed_text(element: Element, is_json: bool) -> str:
    """Returns the text to read a number, a date or a bool from.

    Several texts, or a JSON object or array, give one that fits no type and so is rejected.
    """
    if is_json and len(element):
        return "[...]" if element.get(json_elements.KIND) == json_elements.ARRAY else "{...}"
    texts = (text.strip(BLANK) for text, _ in _runs_of_text(element, False))
    return " | ".join(filter(None, texts))


def _runs_of_text(element: Element, preserves: bool) -> Iterator[tuple[str, bool]]:
    """Yields the text between each tag and the next, and whether xml:space preserves it."""
    text = element.text or ""
    for child in element:
        if is_element(child):
            yield text, preserves
            space = _space_of(child)
            yield from _runs_of_text(child, preserves if space is None else space)
            text = ""
        text += child.tail or ""
    yield text, preserves


def has_own_value(element: Element, is_json: bool) -> bool:
    """Whether it has text of its own, counting blanks that are data."""
    if is_json:
        return not has_no_value(element, is_json)
    is_leaf = bool(element.text) and not len(element)
    return has_own_text(element) or (is_leaf and is_preserved(element))


def has_own_text(element: Element) -> bool:
    texts = (element.text, *(child.tail for child in element))
    return any(text and text.strip(BLANK) for text in texts)


def has_no_value(element: Element, is_json: bool) -> bool:
    if is_json:
        return element.get(json_elements.KIND) in json_elements.WITHOUT_TEXT
    is_nil = element.get(XSI_NIL, "").strip() in ("true", "1")
    return is_nil and not all_text(element).strip(BLANK)


def holds(element: Element, test: RouteTest, is_json: bool) -> bool:
    route, found = test.route, [element]
    for step in route.elements:
        groups = (each.itersiblings() if test.is_of_later_siblings else each for each in found)
        found = [each for nodes in groups for each in selected(nodes, step, is_json)]
    if attribute := route.attribute:
        pairs = (pair for each in found for pair in each.items())
        values = [text.strip(BLANK) for tag, text in pairs if attribute.fits(tag)]
    else:
        values = [plain_text(each, is_json) for each in found]
    return bool(values) if test.value is None else test.value in values


def selected(siblings: Iterable[Element], step: Match, is_json: bool) -> list[Element]:
    meeting = (
        each
        for each in siblings
        if is_element(each)
        and step.fits(str(each.tag))
        and all(holds(each, test, is_json) for test in step.conditions)
        and not any(holds(each, test, is_json) for test in step.excluded)
    )
    return [each for place, each in enumerate(meeting, 1) if step.takes_place(place)]
