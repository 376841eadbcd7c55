"""Questions that walkers ask about an lxml element."""

from collections.abc import Iterator

from lxml import etree

from treespec_core.errors import SourceError
from treespec_core.flatten.streaming import Element
from treespec_core.flatten.xml_reader import html_page
from treespec_core.spec import json_elements
from treespec_core.spec.layout import BLANK
from treespec_core.spec.plan import XSI_NIL, Plan
from treespec_core.spec.routes import Match, Route, split_tag

_LAST_SHORT_LINE = 65535
_XSD_ROOT = "{http://www.w3.org/2001/XMLSchema}schema"


def is_element(node: Element) -> bool:
    return isinstance(node.tag, str)


def line_of(element: Element, is_json: bool) -> int | None:
    if is_json:
        return int(element.get(json_elements.LINE, 1))
    line = element.sourceline
    if line is None or line < _LAST_SHORT_LINE:
        return line
    # Past that, libxml2 knows only the line on which the nearest text ends.
    while not element.text and len(element):
        element = element[0]
    text, line = element.text or element.tail, element.sourceline
    return line - text.count("\n") if text and line and is_element(element) else None


def all_text(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def has_own_text(element: Element) -> bool:
    texts = (element.text, *(child.tail for child in element))
    return any(text and text.strip(BLANK) for text in texts)


def has_no_value(element: Element, is_json: bool) -> bool:
    if is_json:
        return element.get(json_elements.KIND) in json_elements.WITHOUT_TEXT
    is_nil = element.get(XSI_NIL, "").strip() in ("true", "1")
    return is_nil and not all_text(element).strip(BLANK)


def holds(element: Element, route: Route, value: str) -> bool:
    """Whether some value at the end of the route equals `value`."""
    return any(text.strip(BLANK) == value for text in _values(element, route.elements, route))


def _values(element: Element, steps: tuple[Match, ...], route: Route) -> Iterator[str]:
    if steps:
        for child in element.iterchildren(etree.Element):
            if steps[0].fits(str(child.tag)):
                yield from _values(child, steps[1:], route)
    elif route.attribute:
        yield from (text for tag, text in element.items() if route.attribute.fits(tag))
    else:
        yield all_text(element)


def check_root(root: Element, plan: Plan) -> None:
    expected = plan.schema.root.elements
    if plan.is_json or Match(tuple(expected), any_case=True).fits(str(root.tag)):
        return
    name = split_tag(str(root.tag))[1]
    if name.lower() == "html":
        raise html_page()
    if root.tag == _XSD_ROOT:
        raise SourceError("this is a schema; leave it out of the source", root.sourceline)
    raise SourceError(
        f"the root element is <{name}>, but the spec expects <{'> or <'.join(expected)}>; "
        f"leave the file out of the source, or add {name} to the root node's `element`",
        root.sourceline,
    )


def comment_markup(node: Element) -> str:
    """A comment or a processing instruction."""
    return etree.tostring(node, encoding="unicode", with_tail=False)


def prolog(root: Element) -> str:
    before = reversed(list(root.itersiblings(preceding=True)))
    return "".join(f"{comment_markup(node)}\n" for node in before)


def epilog(root: Element) -> str:
    return "".join(f"\n{comment_markup(node)}" for node in root.itersiblings())
