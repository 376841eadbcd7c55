"""Reading an XML file into dataclasses, by their annotations alone."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from lxml import etree

from treespec_core.errors import SourceError
from treespec_core.flatten.elements import all_text, has_no_value, line_of
from treespec_core.flatten.streaming import Element, whole_document
from treespec_core.flatten.xml_reader import MAX_DEPTH, html_page, too_deep
from treespec_core.sources.opening import Opener
from treespec_core.sources.storage import local_file
from treespec_core.spec.classes import ClassField, class_fields, instantiate
from treespec_core.spec.routes import Match

T = TypeVar("T")

_READERS: dict[type, Callable[[str], Any]] = {
    bool: {"true": True, "1": True, "false": False, "0": False}.__getitem__,
    Decimal: Decimal,
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
}


def parse_xml(path: str | PathLike[str], root_class: type[T]) -> T:
    """A field takes the attribute or element of its name, in any letter case.

    A nested class is also found under its own name, and a list's items may be in a wrapper that is
    named as the field. A field called `value` or `text` otherwise takes the element's own text.
    """
    try:
        file = local_file(Path(path))
        with Opener() as opener, opener.open(file) as content:
            root = whole_document(content)
        if _is_named(root, "html") and root_class.__name__.lower() != "html":
            raise html_page()
        tree: T = _instance(root, root_class, 1)
    except SourceError as error:
        raise type(error)(error.cause, error.line, str(path)) from None
    return tree


def _instance(element: Element, cls: type, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise too_deep(line_of(element, False))
    values: dict[str, Any] = {}
    for name, field in class_fields(cls).items():
        items = []
        for child in _elements_of(element, field):
            items.append(
                _instance(child, field.kind, depth + 1) if field.is_nested else _of(child, field)
            )
        if not items and not field.is_nested:
            match = Match((name,), any_case=True)
            items = [
                _scalar(text, field, element) for tag, text in element.items() if match.fits(tag)
            ]
            if not items and name in ("value", "text") and (element.text or "").strip():
                items = [_of(element, field)]
        if field.container:
            values[name] = field.container(items)
        elif len(items) > 1:
            cause = f"{cls.__name__}.{name} is there {len(items)} times; annotate it as a list"
            raise SourceError(cause, line_of(element, False))
        elif items:
            values[name] = items[0]
    return instantiate(cls, values)


def _is_named(element: Element, *names: str) -> bool:
    return Match(names, any_case=True).fits(str(element.tag))


def _elements_of(parent: Element, field: ClassField) -> list[Element]:
    children = list(parent.iterchildren(etree.Element))
    named = [child for child in children if _is_named(child, field.name)]
    item_names = [field.name.removesuffix("s")] if field.container else []
    item_names += [field.kind.__name__] if field.is_nested else []
    if not named:
        return [child for child in children if _is_named(child, *item_names)]
    return [item for element in named for item in _unwrapped(element, field, item_names)]


def _unwrapped(element: Element, field: ClassField, item_names: list[str]) -> list[Element]:
    inner = list(element.iterchildren(etree.Element))
    if field.is_nested and not _is_named(element, field.kind.__name__):
        own = class_fields(field.kind)
        if items := [each for each in inner if _is_named(each, *item_names)]:
            return [element] if any(_is_named(each, *own) for each in items) else items
        has_fields = any(_is_named(each, *own) for each in inner) or (element.attrib and not inner)
        return [element] if has_fields or not field.container else inner
    if field.container and not field.is_nested and not (element.text or "").strip():
        return inner
    return [element]


def _of(element: Element, field: ClassField) -> Any:
    return None if has_no_value(element, False) else _scalar(all_text(element), field, element)


def _scalar(text: str, field: ClassField, element: Element) -> Any:
    text, kind = text.strip(), field.kind
    if kind is str:
        return text
    if not text:
        return None
    try:
        if issubclass(kind, Enum):
            return {str(member.value): member for member in kind}[text]
        return _READERS.get(kind, kind)(text)
    except (ValueError, LookupError, ArithmeticError, TypeError):
        cause = f"{text[:80]!r} does not fit {field.name}: {kind.__name__}; mend it or the class"
        raise SourceError(cause, line_of(element, False)) from None
