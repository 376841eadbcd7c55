"""What the % codes of a format stand for: those of Python's `strptime`, and those Polars adds."""

import re
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
MONTHS, WEEKDAYS = _MONTHS.split(), _WEEKDAYS.split()


class Code(NamedTuple):
    part: str
    """The part of a date or time that the code reads, such as `year`."""
    pattern: str
    width: int = 0
    """The full width of a number that may be written without its leading zeros."""


def _number(part: str, width: int = 2) -> Code:
    return Code(part, f" ?[0-9]{{1,{width}}}", width)


def _names(part: str, names: list[str]) -> Code:
    return Code(part, "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names))


_MINUTES = r"(?::?[0-5][0-9](?::?[0-5][0-9](?:\.[0-9]{1,6})?)?)"
_HOURS = "[+\u2212-](?:[01][0-9]|2[0-3])"

CODES = {
    "%Y": Code("year", "[0-9]{4}"),
    "%y": Code("short_year", "[0-9]{2}"),
    "%C": Code("century", "[0-9]{2}"),
    "%G": Code("iso_year", "[0-9]{4}"),
    "%g": Code("short_iso_year", "[0-9]{2}"),
    "%q": Code("quarter", "[1-4]"),
    "%m": _number("month"),
    **dict.fromkeys(["%b", "%B", "%h"], _names("month_name", MONTHS)),
    **dict.fromkeys(["%d", "%e"], _number("day")),
    "%j": _number("day_of_year", 3),
    "%U": _number("sunday_week"),
    "%W": _number("monday_week"),
    "%V": _number("iso_week"),
    "%u": Code("weekday", "[1-7]"),
    "%w": Code("weekday", "[0-6]"),
    **dict.fromkeys(["%a", "%A"], _names("weekday_name", WEEKDAYS)),
    **dict.fromkeys(["%H", "%k"], _number("hour")),
    **dict.fromkeys(["%I", "%l"], _number("hour_of_12")),
    **dict.fromkeys(["%p", "%P"], Code("half", "[ap]m")),
    "%M": _number("minute"),
    "%S": _number("second"),
    "%s": Code("timestamp", "-?[0-9]{1,12}"),
    "%f": Code("fraction", "[0-9]{1,9}"),
    **dict.fromkeys([".%f", "%.f"], Code("fraction", r"(?:\.[0-9]+)?")),
    **{f"%{n}f": Code("fraction", f"[0-9]{{{n}}}") for n in (3, 6, 9)},
    **{f"%.{n}f": Code("fraction", rf"(?:\.[0-9]{{{n}}})?") for n in (3, 6, 9)},
    **dict.fromkeys(["%z", "%:z", "%::z"], Code("offset", f"(?-i:Z)|{_HOURS}{_MINUTES}")),
    **dict.fromkeys(["%#z", "%:::z"], Code("offset", f"Z|UTC|{_HOURS}{_MINUTES}?")),
}

READ_BY_POLARS = {
    **dict.fromkeys(["%m", "%d", "%H", "%M", "%S"], "[0-5][0-9]"),
    **dict.fromkeys(["%a", "%b"], "[A-Z][a-z]{2}"),
    "%Y": "[0-9]{4}",
    "%z": "[+-][01][0-9]:?[0-5][0-9]",
}
"""The spellings of codes on which Polars agrees with Python."""

_SHORTHANDS = {
    "%c": "%a %b %e %H:%M:%S %Y",
    "%x": "%m/%d/%y",
    "%D": "%m/%d/%y",
    "%F": "%Y-%m-%d",
    "%v": "%e-%b-%Y",
    "%X": "%H:%M:%S",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%r": "%I:%M:%S %p",
    "%+": "%Y-%m-%dT%H:%M:%S%.f%:z",
    "%n": "\n",
    "%t": "\t",
}


def tokens_of(format: str) -> list[str]:
    """Returns the format's codes, runs of whitespace and other characters, in order."""
    tokens = re.findall(r"\.%f|%(?:[-_0#]|:+|\.?[369]?)?.?|\s+|.", format, re.DOTALL)
    return [
        each
        for token in tokens
        for each in (tokens_of(_SHORTHANDS[token]) if token in _SHORTHANDS else [token])
    ]


def code_of(token: str) -> Code | None:
    """Returns None for plain text. Padding, as in %-d, matters only in printing."""
    if token == "%%" or "%" not in token:
        return None
    if token == "%Z":
        raise ValueError("a zone's name (%Z) is ambiguous; use %z, or write GMT in the format")
    if code := CODES.get(re.sub("^%[-_0](?=[YyCGmdejUWVuwHkIlMS])", "%", token)):
        is_unpadded = token in ("%-y", "%_y")
        return _number(code.part) if is_unpadded else code
    raise ValueError(f"{token!r} is not a code of a date or time; write %% for a percent sign")
