"""Whole documents as lxml trees, for the code that needs to move about in them."""

from pathlib import Path
from typing import Any

from lxml import etree

from treespec_core.flatten.compiled.native import TapeNode
from treespec_core.flatten.elements import Element
from treespec_core.flatten.streaming import CHUNK_SIZE, Document
from treespec_core.flatten.xml_reader import XmlReader
from treespec_core.sources.opening import Content
from treespec_core.spec import json_elements
from treespec_core.spec.layout import DTD_DEFAULTS
from treespec_core.spec.routes import XML

_OPTIONS: dict[str, Any] = {
    "huge_tree": True,
    "resolve_entities": "internal",
    "attribute_defaults": True,
    "no_network": True,
    "collect_ids": False,
}


def whole_document(
    content: Content, dtd: Path | None = None, marks_defaults: bool = False
) -> Element:
    """Parses a whole XML document into memory, and returns its root."""
    reader = XmlReader(content, CHUNK_SIZE, dtd, marks_defaults)
    parser = etree.XMLParser(load_dtd=bool(dtd), **_OPTIONS)
    # Needed with no DTD too, since libxml2 asks for one despite load_dtd=False.
    parser.resolvers.add(_OwnDtd(reader.declarations))
    try:
        for chunk, _ in reader.chunks():
            parser.feed(chunk)
        root: Element = parser.close()
    except etree.XMLSyntaxError as error:
        raise reader.explain(error) from None
    return root


def whole_json(document: Document) -> Element:
    """Returns the outermost element of a JSON document, which lists its roots."""
    (top,) = map(_copy, document.roots())
    return top


def xml_copy(node: TapeNode) -> Element:
    """Returns an element of the tape as a tree, without its comments and instructions."""
    marker = f"{{{XML}}}{DTD_DEFAULTS}"
    attributes = {name: text for name, text in node.attributes.items() if name != marker}
    element = etree.Element(
        node.tag, attributes, {p: uri for p, uri in node.declared.items() if uri}
    )
    element.text, last = node.text, None
    for child in node:
        if child.is_element:
            element.append(last := xml_copy(child))
        if last is None:
            element.text += child.tail
        else:
            last.tail = (last.tail or "") + child.tail
    return element


def _copy(node: TapeNode) -> Element:
    if not node.is_element:
        return etree.PI(*node.text.strip("<?>").split())
    facts = {json_elements.KIND: node.kind, json_elements.LINE: str(node.line)}
    element = etree.Element(node.tag, facts)
    element.text = node.text or None
    element.extend(map(_copy, node))
    return element


class _OwnDtd(etree.Resolver):
    """Answers every request for an external DTD with the declarations of the spec's own."""

    def __init__(self, declarations: str) -> None:
        self._declarations = declarations

    def resolve(self, system_url: str | None, public_id: str | None, context: Any) -> Any:
        return self.resolve_string(self._declarations, context)
