"""Reading a document into dataclasses, by their annotations."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lxml import etree

from treespec_core.errors import SourceError, TreespecError
from treespec_core.flatten.elements import (
    Element,
    has_no_value,
    has_own_text,
    has_own_value,
    is_element,
    line_of,
    plain_text,
    typed_text,
)
from treespec_core.flatten.limits import MAX_DEPTH, too_deep
from treespec_core.flatten.lxml_trees import whole_document
from treespec_core.flatten.xml_reader import html_page
from treespec_core.objects.class_values import from_text
from treespec_core.sources.opening import Opener
from treespec_core.sources.storage import local_file
from treespec_core.spec.classes import ClassField, class_fields, instantiate, type_name
from treespec_core.spec.json_elements import KIND, NULL_MEMBER, OBJECT, member_name, unescape_text
from treespec_core.spec.layout import BLANK
from treespec_core.spec.plan import PLUMBING
from treespec_core.spec.routes import folded, split_tag

T = TypeVar("T")

OWN_TEXT = "text()"


def parse_xml(path: str | PathLike[str], root_class: type[T]) -> T:
    """Reads a file into a dataclass. A field takes the element or attribute of its name."""
    reader = ClassReader()
    try:
        with Opener() as opener, opener.open(local_file(Path(path))) as content:
            root = whole_document(content)
        name, expected = split_tag(str(root.tag))[1], root_class.__name__
        tree: T = reader.instance(root, root_class)
        if name.lower() == "html" != expected.lower():
            raise html_page()
        if folded(name) != folded(expected) and reader.taken == {XmlPlace(root)}:
            cause = f"the root element is <{name}>, and nothing in it is a field of {expected}"
            raise SourceError(f"{cause}; is it the right file?", root.sourceline)
    except SourceError as error:
        raise type(error)(error.cause, error.line, str(path)) from None
    return tree


class XmlPlace(NamedTuple):
    """An element, one of its attributes, or its own text."""

    element: Element
    part: str | None = None
    """An attribute's tag or OWN_TEXT. None for the whole element."""

    @property
    def tag(self) -> str:
        return self.part or str(self.element.tag)


Trail = tuple[tuple[Element, ClassField], ...]
"""The elements that are being read, from the root down, each with its current field."""


class Misfit(NamedTuple):
    """A text that does not fit its field's type."""

    text: str
    place: XmlPlace
    trail: Trail


class ClassReader:
    """Reads one document into dataclasses, and records in `taken` the places that it has read.

    A strict reader raises for a text that does not fit, and for a second value of a single field.
    Any other adds the first to `misfits`, and leaves the second untaken.
    """

    def __init__(
        self,
        fields_of: Callable[[type], Mapping[str, ClassField]] = class_fields,
        *,
        is_json: bool = False,
        timezone: str | None = None,
        is_strict: bool = True,
    ) -> None:
        self._fields_of, self.is_json = fields_of, is_json
        self._timezone, self._is_strict = timezone, is_strict
        self.taken: set[XmlPlace] = set()
        self.instances: dict[Element, Any] = {}
        self.misfits: list[Misfit] = []

    def instance(self, element: Element, cls: type, trail: Trail = ()) -> Any:
        self.taken.add(XmlPlace(element))
        values: dict[str, Any] = {}
        for name, field in self._fields_of(cls).items():
            places, misfits = self._places(element, field, cls), len(self.misfits)
            if len(places) > 1 and not field.is_many and self._is_strict:
                cause = f"{cls.__name__}.{name} is there {len(places)} times; annotate it as a list"
                raise SourceError(cause, self.line(places[1]))
            value = self._value(places, field, (*trail, (element, field)))
            is_blank = not places or (value is None and misfits == len(self.misfits))
            may_be_blank = field.is_optional and (places or field.is_many)
            if not (is_blank and field.has_default) or may_be_blank:
                values[name] = value
        try:
            self.instances[element] = instantiate(cls, values)
        except Exception as error:
            cause = f"{cls.__name__} raised {type(error).__name__}: {error}"
            raise SourceError(cause, self.line(XmlPlace(element))) from error
        return self.instances[element]

    def untaken(self, element: Element) -> Iterator[XmlPlace]:
        """Yields the outermost places in an element that no field has read."""
        has_inline_markup = XmlPlace(element, OWN_TEXT) in self.taken
        for place in self._parts(element):
            if place.part is None and place in self.taken:
                yield from self.untaken(place.element)
            elif place not in self.taken and (place.part or not has_inline_markup):
                yield place
        if has_own_text(element) and not has_inline_markup:
            yield XmlPlace(element, OWN_TEXT)

    def recognizes(self, element: Element, cls: type) -> bool:
        """Whether the element, now read, had any field of the class, even an empty one."""
        fields = self._fields_of(cls)
        parts = [*self._parts(element), XmlPlace(element, OWN_TEXT)]
        if not fields or not self.taken.isdisjoint(parts):
            return True
        # In JSON, a null is no part, and an empty array is only a node with its name.
        tags = (str(node.tag) if is_element(node) else node.text or "" for node in element)
        names = {
            folded(name) for each in fields.values() for name in (each.name, *_item_names(each))
        }
        return self.is_json and not names.isdisjoint(map(_folded_tag, tags))

    def name(self, place: XmlPlace) -> str:
        name = split_tag(place.tag)[1]
        return member_name(name) if self.is_json else name

    def line(self, place: XmlPlace) -> int | None:
        return line_of(place.element, self.is_json)

    def _parts(self, element: Element) -> list[XmlPlace]:
        """Returns the element's children, then its attributes."""
        children = map(XmlPlace, element.iterchildren(etree.Element))
        if self.is_json:
            return [child for child in children if child.element.get(KIND) != NULL_MEMBER]
        attributes = (XmlPlace(element, tag) for tag in element.attrib if tag not in PLUMBING)
        return [*children, *attributes]

    def _named(self, places: Iterable[XmlPlace], names: Iterable[str]) -> list[XmlPlace]:
        wanted = set(map(folded, names))
        return [place for place in places if _folded_tag(place.tag) in wanted]

    def _places(self, parent: Element, field: ClassField, cls: type) -> list[XmlPlace]:
        """Returns the place of the field's value, or of each of its items."""
        if not field.is_readable:
            raise TreespecError(
                f"the annotation of {cls.__name__}.{field.name} does not say what to make of an "
                "element; give it one type, or a collection of one type"
            )
        parts = self._parts(parent)
        children = [part for part in parts if not part.part]
        named = self._named(children, [field.name])
        bare = set(self._named(children, _item_names(field)) if field.is_many or not named else ())
        bare -= set(self._named(bare, self._fields_of(cls)))
        if found := {*named, *bare}:
            opened = {each: self._items(each, field) for each in named}
            self.taken |= {each for each, items in opened.items() if items != [each]}
            return [item for each in children if each in found for item in opened.get(each, [each])]
        if field.is_nested or field.container is dict:
            return []
        own_names = ("value", "text", folded(self.name(XmlPlace(parent))))
        takes_text = folded(field.name) in own_names and has_own_value(parent, self.is_json)
        return self._named(parts, [field.name]) or (
            [XmlPlace(parent, OWN_TEXT)] if takes_text else []
        )

    def _items(self, named: XmlPlace, field: ClassField) -> list[XmlPlace]:
        """Returns the items of an element named as the field: itself, or those that it wraps."""
        names = _item_names(field)
        if self.is_json or has_own_text(named.element) or self._named([named], names):
            return [named]
        parts = self._parts(named.element)
        inner = [part for part in parts if not part.part]
        if not field.is_nested:
            return inner if field.is_many else [named]
        items, own = self._named(inner, names), set(self._named(parts, self._fields_of(field.kind)))
        if items and (own.isdisjoint(items) or own.issubset(items)):
            return items
        return inner if field.is_many and not own else [named]

    def _value(self, places: list[XmlPlace], field: ClassField, trail: Trail) -> Any:
        if field.container is dict:
            return self._mapping(places[0].element, field, trail) if places else {}
        if field.container:
            return field.container([self._item(place, field, trail) for place in places])
        return self._item(places[0], field, trail) if places else None

    def _mapping(self, element: Element, field: ClassField, trail: Trail) -> dict[str, Any]:
        self.taken.add(XmlPlace(element))
        members: dict[str, list[Any]] = {}
        for part in self._parts(element):
            value = self._item(part, field, (*trail, trail[-1]))
            members.setdefault(self.name(part), []).append(value)
        return {name: each[0] if len(each) == 1 else each for name, each in members.items()}

    def _item(self, place: XmlPlace, field: ClassField, trail: Trail) -> Any:
        element, part = place
        if len(trail) >= MAX_DEPTH:
            raise too_deep(self.line(place))
        self.taken.add(place)
        if part and part != OWN_TEXT:
            return self._scalar(element.get(part, "").strip(BLANK), place, field, trail)
        is_null = has_no_value(element, self.is_json) and element.get(KIND) != OBJECT
        is_typed = type_name(field.kind) != "string"
        is_misfit = self.is_json and is_typed and len(element) > 0
        if is_null and not is_misfit and not (field.is_nested and self._parts(element)):
            return None
        if field.is_nested:
            return self.instance(element, field.kind, trail)
        is_open = (
            field.kind is object
            and self._parts(element)
            and not has_own_value(element, self.is_json)
        )
        if is_open or issubclass(field.kind, Mapping):
            return self._mapping(element, replace(field, kind=object), trail)
        if has_no_value(element, self.is_json) and not is_misfit:
            return None
        self.taken.add(XmlPlace(element, OWN_TEXT))
        text = (typed_text if is_typed else plain_text)(element, self.is_json)
        return self._scalar(unescape_text(text) if self.is_json else text, place, field, trail)

    def _scalar(self, text: str, place: XmlPlace, field: ClassField, trail: Trail) -> Any:
        is_text = field.kind is object or issubclass(field.kind, str)
        if not is_text or (field.choices and text not in field.choices):
            text = text.strip(BLANK)
        try:
            return from_text(text, field, self._timezone)
        except ValueError:
            if text and self._is_strict:
                cause = f"{text[:80]!r} does not fit {field.name}: {field.kind.__name__}"
                raise SourceError(f"{cause}; mend it or the class", self.line(place)) from None
            if text:
                self.misfits.append(Misfit(text, place, trail))
            return None


@lru_cache(maxsize=4096)
def _folded_tag(tag: str) -> str:
    return folded(member_name(split_tag(tag)[1]).removeprefix("@"))


def _item_names(field: ClassField) -> list[str]:
    """Returns the names that an item's element may have, besides that of the field."""
    names = [*field.aliases, field.kind.__name__] if field.is_nested else [*field.aliases]
    if field.is_many:
        endings = (("s", ""), ("es", ""), ("es", "is"), ("ies", "y"))
        singulars = (re.sub(f"{plural}$", one, field.name) for plural, one in endings)
        names += [name for name in singulars if name != field.name]
    return names
