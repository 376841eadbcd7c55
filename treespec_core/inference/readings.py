"""Choosing a field's type from its readings: the types that hold all its values without loss."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from treespec_core.inference import words
from treespec_core.inference.facts import Facts
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.value_types import DECIMAL_DIGITS, DECIMAL_PLACES, WHOLE_DIGITS, value_type

COMPACT_DATE = "compact date"
COMPACT_TIME = "compact time"
JSON_LITERALS = frozenset({"int", "decimal", "float", "bool"})

_WHOLE = r"(?:0|[1-9][0-9]*)"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_COMPACT_DAY = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]"
_MINUTE = r"(?:[01][0-9]|2[0-3]):[0-9]{2}"
_SECONDS = r":[0-9]{2}(?:\.[0-9]{1,6}0*)?"

# Narrower than what the engine reads: no leading zero, plus sign, offset of a date or time, or
# fraction of a microsecond, since the cell would not have them.
_SPELLINGS = {
    "int": rf"-?{_WHOLE}",
    "decimal": rf"-?(?:{_WHOLE}\.[0-9]+|0|[1-9][0-9]{{0,18}})",
    "float": r"-?(?=[0-9.]{1,16}(?:$|[eE]))(?![0-9]{16})(?:0|[1-9][0-9]*)"
    r"(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE][+-][0-9]{1,2})?",
    "bool": "true|false|0|1",
    "date": _DAY,
    "time": _MINUTE + _SECONDS,
    "datetime": rf"{_DAY}T{_MINUTE}(?:{_SECONDS})?(?:Z|[+-][0-9]{{2}}:[0-9]{{2}})?",
    COMPACT_DATE: _COMPACT_DAY,
    COMPACT_TIME: rf"{_COMPACT_DAY}(?:[0-9]{{2}}){{0,3}}(?:\.[0-9]+)?",
}
_MATCHERS = {name: re.compile(pattern).fullmatch for name, pattern in _SPELLINGS.items()}
ALL_READINGS = frozenset(_SPELLINGS)
_TYPES = ("int", "decimal", "float", "bool", "date", "time", "datetime")


def field_for(reading: str) -> FieldSpec:
    if reading == COMPACT_DATE:
        return FieldSpec(type="date", format="%Y%m%d")
    return FieldSpec.model_validate({"type": reading} if reading in _TYPES else {})


def field_holding(reading: str, facts: Facts) -> FieldSpec:
    """Returns a field for the reading. A decimal gets a scale only if its values need one."""
    is_long = facts.whole_digits > WHOLE_DIGITS or facts.scale > DECIMAL_PLACES
    if reading == "decimal" and is_long:
        return FieldSpec(type="decimal", scale=facts.scale)
    return field_for(reading)


def widened(field: FieldSpec, reading: str, fits: Collection[str], facts: Facts) -> FieldSpec:
    """Returns the field if its type holds the values, or else the narrowest field that does."""
    if reading != "decimal" and reading in fits:
        return field
    if reading not in ("int", "decimal") or "decimal" not in fits:
        return FieldSpec()
    if field.scale is None:
        return field_holding("decimal", facts)
    scale = max(field.scale, facts.scale)
    holds_all = facts.whole_digits + scale <= DECIMAL_DIGITS
    return FieldSpec(type="decimal", scale=scale) if holds_all else FieldSpec()


def narrow_readings(batch: Sequence[tuple[Facts, Collection[str]]]) -> None:
    """Removes from each path's `fits` the readings that do not suit its values."""
    for facts, values in batch:
        open_readings = ALL_READINGS if facts.fits is None else facts.fits
        facts.fits = frozenset(name for name in open_readings if all(map(_MATCHERS[name], values)))
        if "decimal" in facts.fits:
            parts = [value.lstrip("-0").partition(".") for value in values]
            facts.whole_digits = max(len(whole) for whole, _, _ in parts)
            facts.scale = max(len(fraction) for _, _, fraction in parts)
    # What a decimal holds depends on its scale, so its digits are counted instead.
    for reading in ALL_READINGS - {"decimal"}:
        candidates = [(facts, values) for facts, values in batch if reading in (facts.fits or ())]
        for index in _refused(reading, [values for _, values in candidates]):
            facts = candidates[index][0]
            facts.fits = (facts.fits or frozenset()) - {reading}


def _refused(reading: str, groups: list[Collection[str]]) -> list[int]:
    """Returns the indexes of the groups that have a value which flattening would reject."""
    if not groups:
        return []
    texts = pl.LazyFrame({"text": [list(group) for group in groups]}).with_row_index("group")
    value = value_type(field_for(reading)).parse(pl.col("text"))
    rejects = texts.explode("text").filter(value.is_null()).select(pl.col("group").unique())
    return rejects.collect().to_series().to_list()


def readings_of(facts: Facts) -> frozenset[str]:
    if facts.loose_texts or facts.fits is None:
        return frozenset()
    is_too_long = facts.whole_digits + facts.scale > DECIMAL_DIGITS
    return facts.fits - {"decimal"} if is_too_long else facts.fits


def choose_reading(facts: Facts, names: Sequence[str]) -> str:
    """Returns the best reading. `names` are the node's element and each step down to the value."""
    fits, subject = readings_of(facts), words.subject_of(names)
    if words.is_code(subject):
        fits -= {"int", "decimal", "float"} | ({"bool"} if "int" in fits else set())
    elif words.MONEY.intersection(subject[-1:]):
        fits -= {"int", "bool"} if "decimal" in fits else set()
    elif COMPACT_TIME in fits:
        is_about_time = any(words.TIMES.intersection(words.words_of(name)) for name in names)
        return COMPACT_DATE if is_about_time and COMPACT_DATE in fits else "string"
    return next((name for name in _TYPES if name in fits), "string")
