"""Maps columns to the fields of a search index, and compares mappings."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

Field = Mapping[str, Any]

_MARK = {"mapped_by": "treespec"}
_TEXT: Field = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}}
_FIELDS: dict[type[pl.DataType], Field] = {
    pl.Boolean: {"type": "boolean"},
    pl.Int64: {"type": "long"},
    # An index takes only finite numbers. The others stay in the document, but cannot be searched.
    pl.Float64: {"type": "double", "ignore_malformed": True},
    pl.Decimal: {"type": "double"},
    pl.Date: {"type": "date"},
    pl.Datetime: {"type": "date"},
    pl.Time: {"type": "keyword"},
}


def field_for(dtype: pl.DataType) -> Field:
    return {**_FIELDS.get(type(dtype), _TEXT), "meta": _MARK}


def missing_fields(wanted: Field, present: Field) -> dict[str, Field]:
    """Returns the fields that the index lacks."""
    missing: dict[str, Field] = {}
    for name, field, found in _pairs(wanted, present):
        if found is None:
            missing[name] = field
        elif _kind(found) in ("object", "nested") and (below := missing_fields(field, found)):
            missing[name] = {"type": _kind(found), "properties": below}
    return missing


def outdated_fields(wanted: Field, present: Field) -> Iterator[tuple[str, str, str]]:
    """Yields the path, old type and new type of each field whose type changed since its load."""
    for name, field, found in _pairs(wanted, present):
        if found is not None:
            if _kind(found) != _kind(field) and _is_marked(found):
                yield name, _kind(found), _kind(field)
            for path, old, new in outdated_fields(field, found):
                yield f"{name}.{path}", old, new


def nested_count(document: Mapping[str, Any], mapping: Field) -> int:
    """Returns how many objects of a document the index holds as nested documents."""
    count = 0
    for name, field in mapping.get("properties", {}).items():
        if "properties" in field or _kind(field) == "nested":
            value = document.get(name)
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, dict):
                    count += (_kind(field) == "nested") + nested_count(child, field)
    return count


def _pairs(wanted: Field, present: Field) -> Iterator[tuple[str, Field, Field | None]]:
    for name, field in wanted.get("properties", {}).items():
        yield name, field, present.get("properties", {}).get(name)


def _kind(field: Field) -> str:
    return str(field.get("type", "object"))


def _is_marked(field: Field) -> bool:
    """Tells whether a load mapped the field. An object has no `meta`, so its fields decide."""
    return field.get("meta") == _MARK or any(map(_is_marked, field.get("properties", {}).values()))
