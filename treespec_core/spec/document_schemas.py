"""Loading the XML Schemas and JSON Schemas of `meta.validate`, from local files only."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from lxml import etree

from treespec_core.errors import SpecError

_XS = "{http://www.w3.org/2001/XMLSchema}"
_LINKS = [_XS + name for name in ("import", "include", "redefine")]
_HIDDEN_VALUE = "the value"

Texts = dict[Path, bytes]
"""The content of a schema's file, and of those that it refers to."""


@dataclass(frozen=True)
class XmlSchema:
    texts: Texts
    validator: etree.XMLSchema
    namespace: str


@dataclass(frozen=True)
class JsonSchema:
    texts: Texts
    validator: Any
    describes_array: bool


_loaded: dict[tuple[Path, bool], XmlSchema | JsonSchema] = {}


def load_document_schema(path: Path, hides_values: bool) -> XmlSchema | JsonSchema:
    """Compiles a schema, unless its files are as they were at the last call."""
    known = _loaded.get((path, hides_values))
    if not known or any(_read(file) != text for file, text in known.texts.items()):
        is_json = _read(path).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{"
        known = _json_schema(path, hides_values) if is_json else _xml_schema(path)
        _loaded[path, hides_values] = known
    return known


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SpecError(f"cannot read the schema {path}: {error.strerror}") from None


def _not_local(path: Path, url: str) -> SpecError:
    return SpecError(f"{path} refers to {url}, and only local files are read; refer to a copy")


def _xml_schema(path: Path) -> XmlSchema:
    parser = etree.XMLParser(resolve_entities="internal", no_network=True)
    texts: Texts = {}
    roots, files = [], [path.resolve()]
    for file in files:
        texts[file] = _read(file)
        try:
            roots.append(etree.fromstring(texts[file], parser, base_url=str(file)))
        except etree.XMLSyntaxError as error:
            raise SpecError(f"{file} is neither an XSD nor a JSON Schema: {error.msg}") from None
        for link in roots[-1].iterchildren(*_LINKS):
            if urlsplit(place := link.get("schemaLocation", "")).scheme not in ("", "file"):
                raise _not_local(file, place)
            if place and (found := (file.parent / _path_in(place)).resolve()) not in files:
                files.append(found)
    try:
        return XmlSchema(texts, etree.XMLSchema(roots[0]), roots[0].get("targetNamespace", ""))
    except etree.XMLSchemaParseError as error:
        cause = re.sub(r"\{[^{}]*[:/][^{}]*\}", "", str(error))
        raise SpecError(f"{path} is not a valid XML Schema 1.0: {cause}") from None


def _path_in(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def _json_schema(path: Path, hides_values: bool) -> JsonSchema:
    import jsonschema_rs

    texts: Texts = {}

    def document(file: Path) -> Any:
        texts[file] = _read(file)
        try:
            return json.loads(texts[file], parse_float=Decimal)
        except ValueError as error:
            raise SpecError(f"{file} is not valid JSON: {error}") from None

    top = document(path)
    try:
        validator = jsonschema_rs.validator_for(
            top,
            validate_formats=True,
            retriever=_local_retriever(path, top.get("$id") or top.get("id"), document),
            base_uri=path.resolve().as_uri(),
            mask=_HIDDEN_VALUE if hides_values else None,
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise SpecError(f"{path} cannot be used as a JSON Schema: {cause}") from None
    refuses_objects = any(e.kind.name == "type" for e in validator.iter_errors({}))
    return JsonSchema(texts, validator, refuses_objects or "items" in top)


def _local_retriever(
    path: Path, own_url: object, document: Callable[[Path], Any]
) -> Callable[[str], Any]:
    """A URL beside the schema's own `$id` stands for the file beside the schema."""
    folder = urljoin(own_url, ".") if isinstance(own_url, str) else ""

    def retrieve(url: str) -> Any:
        if url.startswith("file:"):
            return document(_path_in(url))
        if "://" in folder and url.startswith(folder):
            return document(path.parent / _path_in(url.removeprefix(folder)))
        raise _not_local(path, url)

    return retrieve
