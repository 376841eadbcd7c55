"""A path's readings: the types, each with its format, that hold all its values without loss."""

import re
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from functools import cache

import polars as pl

from treespec_core.inference.facts import Facts
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.value_types import DECIMAL_DIGITS, DECIMAL_PLACES, WHOLE_DIGITS, value_type
from treespec_core.spec.value_types.hl7_times import HL7_INSTANT

TYPES = ("int", "decimal", "float", "bool", "date", "time", "datetime")
JSON_LITERALS = frozenset({"int", "decimal", "float", "bool"})
# A reading with a format is its type, a space and that format.
COMPACT_DATE, HL7_TIME = "date %Y%m%d", "datetime hl7"
TICKED, YES_OR_NO = "bool X/", "bool Y/N"
# These are no types, but evidence for choosing one.
DIGITS, ROUND = "digits", "round"

_WHOLE = r"(?:0|[1-9][0-9]*)"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MINUTE = r"(?:[01][0-9]|2[0-3]):[0-9]{2}"
_SECONDS = r":[0-9]{2}(?:\.[0-9]{1,6}0*)?"
_ZONE = r"(?:Z| ?UTC| ?GMT| ?[+-][0-9]{2}(?::?[0-9]{2})?)(?: UTC|\[[\w/+-]+\])?"
_DOUBLE = re.compile(rf"-?{_WHOLE}(?:\.[0-9]+(?:[eE][+-]?[0-9]{{1,3}})?|[eE][+-][0-9]{{1,3}})?")
_SURE_DIGITS = 15


def _is_double(text: str) -> bool:
    """Whether a double holds the number, as it does any that a program printed from one."""
    if not _DOUBLE.fullmatch(text):
        return text in ("NaN", "INF", "-INF", "Infinity", "-Infinity")
    if len(text) <= _SURE_DIGITS or text == repr(value := float(text)):
        return True
    is_whole = text.lstrip("-").isdigit()
    return not is_whole and Decimal(text) in (Decimal(repr(value)), Decimal(f"{value:.17g}"))


def _is_json_double(text: str) -> bool:
    """A JSON number is read with no exponent, so `5.97e+24` comes as a whole number."""
    return _is_double(text) or (
        bool(_DOUBLE.fullmatch(text)) and Decimal(text) == Decimal(repr(float(text)))
    )


# Narrower than what the engine reads: no leading zero, plus sign, offset of a date or time, or
# fraction of a microsecond, since the cell would not have them.
_SPELLINGS = {
    "int": rf"-?{_WHOLE}",
    "decimal": rf"-?(?:{_WHOLE}\.[0-9]+|0|[1-9][0-9]{{0,18}})",
    "bool": "true|false|0|1",
    "date": _DAY,
    "time": _MINUTE + _SECONDS,
    "datetime": rf"{_DAY}[T ]{_MINUTE}(?:{_SECONDS})?(?:{_ZONE})?",
    COMPACT_DATE: "(?:19|20)[0-9]{6}",
    HL7_TIME: rf"(?=19|20)(?!.*\.[0-9]{{7}}){HL7_INSTANT}",
    TICKED: "X",
    YES_OR_NO: "Y|N",
    DIGITS: "[0-9]+",
    ROUND: "[0-9]+00",
}
_MATCHERS: dict[str, Callable[[str], object]] = {
    name: re.compile(pattern).fullmatch for name, pattern in _SPELLINGS.items()
} | {"float": _is_double}

_DATES = [
    *(mark.join(order) for mark in "/.-" for order in (["%d", "%m", "%Y"], ["%m", "%d", "%Y"])),
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y"),
]
_CLOCKS = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S %z", "%H:%M:%S GMT"]
FORMATTED = (
    *(f"date {day}" for day in _DATES),
    *(f"datetime {day} {clock}" for day in _DATES for clock in _CLOCKS),
    "datetime %a %b %d %H:%M:%S %z %Y",
)
"""The readings of other dates. Only those that a path's first value suggests are tried."""
_CODE_SPELLINGS = {
    **dict.fromkeys(["%d", "%m", "%H", "%I"], "[0-9]{1,2}"),
    **dict.fromkeys(["%M", "%S"], "[0-9]{2}"),
    **dict.fromkeys(["%a", "%b"], "[A-Za-z]{3,9}"),
    "%Y": "[12][0-9]{3}",
    "%p": "[AaPp][Mm]",
    "%z": "[+-][0-9]{2}:?[0-9]{2}",
    "%.f": r"(?:\.[0-9]{1,6})?",
    ".": r"\.",
}
ALL_READINGS = frozenset([*_MATCHERS, *FORMATTED])
_MAY_BE_DATE = re.compile(r"(?=.*[12][0-9]{3})\w{1,9}[-/., ]+\w{1,9}[-/., ]+\w").match


@cache
def _matcher(reading: str, is_json: bool) -> Callable[[str], object]:
    if reading == "float" and is_json:
        return _is_json_double
    if reading in _MATCHERS:
        return _MATCHERS[reading]
    format = reading.partition(" ")[2]
    return re.compile(re.sub(r"%\.?.|\.", lambda code: _CODE_SPELLINGS[code[0]], format)).fullmatch


def field_for(reading: str) -> FieldSpec:
    type, _, format = reading.partition(" ")
    return FieldSpec.model_validate({"type": type, "format": format or None})


def reading_of(field: FieldSpec) -> str:
    return f"{field.type} {field.format}" if field.format else field.type


def is_inferable(field: FieldSpec) -> bool:
    return reading_of(field) in ALL_READINGS and field.trim is None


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
    if reading not in ("int", "decimal"):
        return FieldSpec()
    if "decimal" not in fits:
        return FieldSpec(type="float") if "float" in fits else FieldSpec()
    if field.scale is None:
        return field_holding("decimal", facts)
    scale = max(field.scale, facts.scale)
    holds_all = facts.whole_digits + scale <= DECIMAL_DIGITS
    return FieldSpec(type="decimal", scale=scale) if holds_all else FieldSpec()


def narrow_readings(batch: Sequence[tuple[Facts, Collection[str]]], is_json: bool) -> None:
    """Removes from each path's `fits` the readings that do not suit its values."""
    for facts, values in batch:
        if (open_readings := facts.fits) is None:
            is_like_date = _MAY_BE_DATE(next(iter(values)))
            open_readings = ALL_READINGS if is_like_date else frozenset(_MATCHERS)
        facts.fits = frozenset(
            name for name in open_readings if all(map(_matcher(name, is_json), values))
        )
        facts.shortest, facts.longest = min(map(len, values)), max(map(len, values))
        if "decimal" in facts.fits:
            parts = [value.lstrip("-0").partition(".") for value in values]
            facts.whole_digits = max(len(whole) for whole, _, _ in parts)
            facts.scale = max(len(fraction) for _, _, fraction in parts)
    # What a decimal holds depends on its scale, so its digits are counted instead.
    in_question = {reading for facts, _ in batch for reading in facts.fits or ()}
    for reading in in_question - {"decimal", "bool", TICKED, YES_OR_NO, DIGITS, ROUND}:
        candidates = [(facts, values) for facts, values in batch if reading in (facts.fits or ())]
        for index in _refused(reading, [values for _, values in candidates]):
            facts = candidates[index][0]
            facts.fits = (facts.fits or frozenset()) - {reading}


def _refused(reading: str, groups: list[Collection[str]]) -> list[int]:
    """Returns the indexes of the groups that have a value which flattening would reject."""
    texts = pl.LazyFrame({"text": [list(group) for group in groups]}).with_row_index("group")
    value = value_type(field_for(reading)).parse(pl.col("text"))
    rejects = texts.explode("text").filter(value.is_null()).select(pl.col("group").unique())
    return rejects.collect().to_series().to_list()


def readings_of(facts: Facts) -> frozenset[str]:
    # A JSON string that was always empty has ruled no date out.
    if facts.loose_texts or facts.fits is None or (not facts.filled and COMPACT_DATE in facts.fits):
        return frozenset()
    is_too_long = facts.whole_digits + facts.scale > DECIMAL_DIGITS
    return facts.fits - {"decimal"} if is_too_long else facts.fits
