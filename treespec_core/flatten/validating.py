"""Validating a source file against `meta.validate`, and finding the rows that its errors are in."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from io import BytesIO
from typing import Any

import polars as pl

from treespec_core.errors import SourceError
from treespec_core.flatten.compiled.native import TapeNode, Walker
from treespec_core.flatten.elements import Element
from treespec_core.flatten.lxml_trees import whole_document, xml_copy
from treespec_core.flatten.streaming import Document, Visitor
from treespec_core.sources.opening import Content
from treespec_core.spec.columns import BREACH_SCHEMA, ID, LINE
from treespec_core.spec.document_schemas import JsonSchema, XmlSchema, load_document_schema
from treespec_core.spec.json_elements import ARRAY, ITEM, element_name
from treespec_core.spec.models import FileFormat
from treespec_core.spec.redactions import redactions
from treespec_core.spec.routes import split_tag
from treespec_core.spec.rules import VALIDATE
from treespec_core.spec.schema import Schema

_UNFIT = "the rule validate is broken: "
_LONGEST_CAUSE = 400
_FIRST_MARK = 2**40
_NAMESPACE = re.compile(r"\{[^{}' ]*[:/][^{}' ]*\}(?=[\w*])")
_SUBJECT = re.compile(r"Element '[^']*'(?:, attribute '([^']*)')?: ")
_XPATH_STEP = re.compile(r"/([^/\[]+)(?:\[(\d+)\])?")
_QUOTES_NO_VALUE = re.compile(r"SCHEMAV_(ELEMENT_CONTENT|CVC_COMPLEX_TYPE_[234].*|CVC_ELT_1)")
_NEXT_VALUE = re.compile(r"[^ \t\r\n]")

Steps = tuple[int | str, ...]
"""The way to an error: which of a file's roots, then places among elements, or JSON's own steps."""


@dataclass
class Finding:
    cause: str
    steps: Steps
    path: str = ""
    line: int | None = None
    table: str | None = None
    id: int | None = None
    """That of the nearest row which holds it."""
    marks: list[int] = field(default_factory=list)


class Validation:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._hides_values = schema, bool(redactions(schema))
        loaded = [
            load_document_schema(path, self._hides_values) for path in schema.spec.schema_paths
        ]
        self._for_xml = [each for each in loaded if isinstance(each, XmlSchema)]
        self._for_json = [each for each in loaded if isinstance(each, JsonSchema)]

    def breaches(
        self,
        key: str,
        data: bytes,
        format: FileFormat,
        walking: Callable[[], tuple[Visitor, Walker]] | None,
    ) -> pl.DataFrame:
        """Returns a file's errors. With `walking`, which starts a walk, each also gets its row."""

        def document() -> Document:
            return Document(format, _content(data), self._schema.spec.dtd_path, marks_defaults=True)

        check = self._xml_errors if format == "xml" else self._json_errors
        if found := list(check(data, document)):
            self._place(found, document(), format != "xml", walking() if walking else None)
        rows = [
            (key, f.line, f.path, VALIDATE, f"{_UNFIT}{f.cause}", None, f.table, None, f.id)
            for f in found
        ]
        return pl.DataFrame(rows, BREACH_SCHEMA, orient="row")

    def _xml_errors(self, data: bytes, document: Callable[[], Document]) -> Iterator[Finding]:
        try:
            roots = iter([whole_document(_content(data), self._schema.spec.dtd_path)])
        except SourceError:
            # The file has several documents, or else the tape's parser says what is wrong.
            roots = map(xml_copy, document().roots())
        for index, root in enumerate(roots):
            uri = split_tag(str(root.tag))[0]
            if not (chosen := [each for each in self._for_xml if each.namespace == uri]):
                yield Finding(f"no XSD of meta.validate is for the namespace {uri!r}", (index,))
            elif not any(each.validator.validate(root) for each in chosen):
                places = cache(_places_by_name)
                for error in chosen[0].validator.error_log:
                    steps = (index, *_steps_to(root, error.path or "", places))
                    yield self._xml_finding(error, steps)

    def _xml_finding(self, error: Any, steps: Steps) -> Finding:
        cause = _NAMESPACE.sub("", error.message)
        subject = _SUBJECT.match(cause)
        cause = cause[subject.end() :] if subject else cause
        if self._hides_values and not _QUOTES_NO_VALUE.fullmatch(error.type_name):
            kind = re.sub(r"^SCHEMAV_(CVC_)?|_VALID.*", "", error.type_name).lower()
            cause = f"the value does not fit the schema ({kind})"
        attribute = f"/@{subject[1]}" if subject and subject[1] else ""
        return Finding(cause.rstrip(".")[:_LONGEST_CAUSE], steps, attribute)

    def _json_errors(self, data: bytes, document: Callable[[], Document]) -> Iterator[Finding]:
        try:
            values = _json_values(data)
            if len(first := list(itertools.islice(values, 2))) == 1 and isinstance(first[0], list):
                yield from self._array_errors(first[0])
                return
            for index, value in enumerate(itertools.chain(first, values)):
                yield from self._value_errors(value, (index,), self._for_json)
        except ValueError as error:
            # The tape's parser says what is wrong in the usual words.
            list(document().roots())
            raise SourceError("it cannot be read for validation as JSON") from error

    def _array_errors(self, items: list[Any]) -> Iterator[Finding]:
        """Each item is a root, and is validated by itself unless the schema is of the array."""
        if of_arrays := [each for each in self._for_json if each.describes_array]:
            yield from self._value_errors(items, (), of_arrays)
            return
        for index, item in enumerate(items):
            yield from self._value_errors(item, (index,), self._for_json)

    @staticmethod
    def _value_errors(value: Any, start: Steps, schemas: Sequence[JsonSchema]) -> Iterator[Finding]:
        if not schemas:
            yield Finding("meta.validate has no JSON Schema", start)
        elif not any(each.validator.is_valid(value) for each in schemas):
            for error in schemas[0].validator.iter_errors(value):
                yield Finding(_shortened(error.message), (*start, *error.instance_path))

    def _place(
        self,
        findings: list[Finding],
        document: Document,
        is_json: bool,
        walking: tuple[Visitor, Walker] | None,
    ) -> None:
        """To find rows, the elements get marks in place of their lines, and are then walked."""
        by_root: dict[object, list[Finding]] = {}
        for each in findings:
            by_root.setdefault(0 if is_json else each.steps[0], []).append(each)
        lines: list[int] = []
        rows: dict[int, tuple[str, int]] = {}
        for index, root in enumerate(document.roots()):
            nodes = _JsonNodes(root, self._schema.root.path) if is_json else _XmlNodes(root)
            for each in by_root.get(index, ()):
                chain, path = nodes.along(each.steps)
                for node in (node for node in chain if node.line < _FIRST_MARK):
                    lines.append(node.line)
                    node.line = _FIRST_MARK + len(lines) - 1
                each.marks, each.path = [node.line for node in reversed(chain)], path + each.path
                each.line = lines[each.marks[0] - _FIRST_MARK] if chain else None
            if walking:
                rows |= _marked_rows(root, *walking)
        for each in findings:
            each.table, each.id = next((rows[m] for m in each.marks if m in rows), (None, None))


def _marked_rows(root: TapeNode, visitor: Visitor, walker: Walker) -> dict[int, tuple[str, int]]:
    # The walk that counts will raise the same, with the true line.
    with suppress(SourceError):
        visitor.visit_root(root)
    found = [
        (id, mark, table)
        for table, rows in walker.drain().items()
        for id, mark in rows.filter(pl.col(LINE) >= _FIRST_MARK).select(ID, LINE).rows()
    ]
    return {mark: (table, id) for id, mark, table in sorted(found)}


def _content(data: bytes) -> Content:
    return Content(BytesIO(data), len(data))


def _shortened(message: str) -> str:
    """A message may start with a whole object, and says only at its end what is wrong."""
    half = _LONGEST_CAUSE // 2
    return message if len(message) <= 2 * half else f"{message[:half]} ... {message[-half:]}"


def _json_values(data: bytes) -> Iterator[Any]:
    text, decoder = data.decode(json.detect_encoding(data)), json.JSONDecoder(parse_float=Decimal)
    end = 0
    while start := _NEXT_VALUE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _places_by_name(parent: Element) -> dict[str, list[tuple[int, Element]]]:
    """Returns the child elements with their places, under the names that libxml2's paths use."""
    found: dict[str, list[tuple[int, Element]]] = {}
    for place, child in enumerate(parent.iterchildren("*")):
        uri, name = split_tag(str(child.tag))
        own = [f"{child.prefix}:{name}"] if child.prefix else [] if uri else [name]
        for each in ("*", *own):
            found.setdefault(each, []).append((place, child))
    return found


def _steps_to(
    element: Element, path: str, places: Callable[[Element], dict[str, list[tuple[int, Element]]]]
) -> Iterator[int]:
    for name, number in _XPATH_STEP.findall(path)[1:]:
        if not (found := places(element).get(name)):
            return
        place, element = found[int(number or 1) - 1]
        yield place


class _XmlNodes:
    def __init__(self, root: TapeNode) -> None:
        self._root = root
        self._children: dict[Steps, list[TapeNode]] = {}

    def along(self, steps: Steps) -> tuple[list[TapeNode], str]:
        """Returns the nodes from the root to the error, and its path."""
        chain = [self._root]
        for depth, step in enumerate(steps[1:], start=1):
            if steps[:depth] not in self._children:
                self._children[steps[:depth]] = [each for each in chain[-1] if each.is_element]
            chain.append(self._children[steps[:depth]][int(step)])
        return chain, "".join(f"/{split_tag(each.tag)[1]}" for each in chain)


class _JsonNodes:
    def __init__(self, top: TapeNode, root_path: str) -> None:
        self._roots, self._root_path = list(top), root_path
        self._members: dict[Steps, dict[str, list[TapeNode]]] = {}

    def along(self, steps: Steps) -> tuple[list[TapeNode], str]:
        """An array's marker stands for the array, and its member's elements are the items."""
        chain: list[TapeNode] = []
        path, items = self._root_path, self._roots
        for depth, step in enumerate(steps):
            if items and isinstance(step, int):
                chain += items[step : step + 1]
                is_array = chain[-1].kind == ARRAY
                items = self._named(steps[: depth + 1], chain[-1], ITEM) if is_array else []
            elif nodes := self._named(steps[:depth], chain[-1], element_name(str(step))):
                is_array = not nodes[0].is_element
                chain.append(nodes[0] if is_array else nodes[-1])
                path, items = f"{path}/{step}", nodes[1:] if is_array else []
        return chain, path

    def _named(self, steps: Steps, parent: TapeNode, tag: str) -> list[TapeNode]:
        if steps not in self._members:
            members = self._members[steps] = {}
            for child in parent:
                members.setdefault(child.tag, []).append(child)
        return self._members[steps].get(tag, [])
