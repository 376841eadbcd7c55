"""Telling names that are data, such as dates and ids, from the fields of a record.

In doubt they are fields, since a column is the easier to query.
"""

import re
from collections import Counter
from collections.abc import Sequence

from treespec_core.inference.kinds import TEXT, parts_of
from treespec_core.inference.parts import MAX_COLUMNS
from treespec_core.inference.shapes import ShapeGroup

_FEW, _MANY, _VERY_MANY = 5, 20, 50
_NEARLY_ALL = 0.8
_RARE = 0.1
_DATE_OR_UUID = re.compile(
    r"\d{4}[-/]\d\d(?:[-/]\d\d\b.*|[-/]\d\dT.*)?|(?i:[\da-f]{8}-[\da-f-]{27})"
)
_NUMBER_OR_DIGEST = re.compile(r"-?\d[\d.:/-]*|[\da-f]{16,}")
_PATH_OR_ADDRESS = re.compile(r"\S*/\S+|\S+@\S+")
_WORDS = re.compile(r"[^\W\d]+")


def keys_among(children: Sequence[ShapeGroup], parent: ShapeGroup) -> list[ShapeGroup]:
    """Returns the children of `parent` whose names are data."""
    if parent.has_countless_names:
        return list(children)
    met = [child for child in children if all(shape.facts.count for shape in child.shapes)]
    if _are_paths(met) or _are_scattered(met, parent):
        return met
    keys = {*_spelled_as_data(met), *_alike_records(met, parent), *_alike_facts(met)}
    return [child for child in met if child in keys or (len(keys) >= _MANY and _is_blank(child))]


def are_more_of(keys: ShapeGroup, children: Sequence[ShapeGroup]) -> bool:
    """Whether the children, however few, have the same content as `keys` found elsewhere."""
    usual = _usual([parts_of(shape) for shape in keys.shapes])
    return bool(children) and all(_is_like(_parts(child), usual) for child in children)


def _spelled_as_data(children: list[ShapeGroup]) -> list[ShapeGroup]:
    numbers = [child for child in children if _NUMBER_OR_DIGEST.fullmatch(child.name)]
    dates = [child for child in children if _DATE_OR_UUID.fullmatch(child.name)]
    return dates + (numbers if len(numbers) >= _FEW else [])


def _are_paths(children: list[ShapeGroup]) -> bool:
    paths = sum(bool(_PATH_OR_ADDRESS.fullmatch(child.name)) for child in children)
    return paths >= max(_MANY, _NEARLY_ALL * len(children))


def _are_scattered(children: list[ShapeGroup], parent: ShapeGroup) -> bool:
    """Whether these are plain values whose names few objects share, like package dependencies."""
    if len(children) < _VERY_MANY or any(c.elements or not c.shapes[0].is_json for c in children):
        return False
    shares = [child.facts.count / parent.facts.branches for child in children]
    return max(shares) < 0.5 and sum(shares) < _RARE * len(shares)


def _alike_records(children: list[ShapeGroup], parent: ShapeGroup) -> list[ShapeGroup]:
    """Returns the keys of a map of records, such as `{"a1": {"age": 30}, "b2": {"age": 41}}`."""
    records, usual = _alike([child for child in children if child.elements])
    if len(records) < _MANY:
        return []
    met = sum(child.facts.count for child in records) / len(records)
    are_fields = (
        (met >= max(_FEW, _NEARLY_ALL * parent.facts.branches) or usual == {"value"})
        and len(records) * len(usual) <= MAX_COLUMNS
        and all(_WORDS.fullmatch(child.name) and not child.facts.repeats for child in records)
    )
    return [] if are_fields else records


def _alike_facts(children: list[ShapeGroup]) -> list[ShapeGroup]:
    """Returns values with the same attributes, if they would make too many tables or columns."""
    facts, usual = _alike([child for child in children if child.attributes and not child.elements])
    tables = sum(child.facts.repeats for child in facts)
    is_too_wide = len(usual - {TEXT}) > 1 and len(facts) * len(usual) > MAX_COLUMNS
    return facts if tables >= _MANY or (is_too_wide and len(facts) >= _VERY_MANY) else []


def _alike(children: list[ShapeGroup]) -> tuple[list[ShapeGroup], set[str]]:
    """Returns the children that have the usual parts, and those parts."""
    parts = {child: _parts(child) for child in children}
    usual = _usual(list(parts.values()))
    return [child for child in children if _is_like(parts[child], usual)], usual


def _usual(parts: list[frozenset[str]]) -> set[str]:
    counts = Counter(part for each in parts for part in each)
    return {part for part, count in counts.items() if 2 * count > len(parts)}


def _is_like(parts: frozenset[str], usual: set[str]) -> bool:
    shared = parts & usual
    return bool(shared - {TEXT}) and 2 * len(shared) >= min(len(parts), len(usual))


def _parts(group: ShapeGroup) -> frozenset[str]:
    return frozenset().union(*map(parts_of, group.shapes))


def _is_blank(group: ShapeGroup) -> bool:
    """Whether it has no value, elements or attributes, like a JSON null."""
    return not (group.facts.filled or group.elements or group.attributes)
