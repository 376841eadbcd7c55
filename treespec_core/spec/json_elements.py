"""How JSON is represented as elements, so that one plan and one walker serve both formats.

A member is an element. An array is its member's element repeated, after an `<?array name?>`
that survives when the array has one item or none. Items with no member name are `<item>`.
A member that its object has had before, with another value, comes after an `<?again name?>`.
"""

import re
from decimal import Decimal
from functools import lru_cache

from treespec_core.errors import ExcerptError, SourceError

ROOTS, ITEM = "roots", "item"
ARRAY_TARGET, REPEAT_TARGET = "array", "again"
KIND = "kind"
LINE = "line"
STRING, NUMBER, BOOLEAN, OBJECT, ARRAY = "s", "n", "b", "o", "a"
NULL_MEMBER, NULL_ITEM = "z", "y"
WITHOUT_TEXT = (NULL_MEMBER, NULL_ITEM, OBJECT, ARRAY)
NOT_FINITE = ("NaN", "Infinity", "-Infinity")
"""Not in the standard, but Python writes them."""
_PLAIN_EXPONENTS = range(-40, 40)

ESCAPE = "\uf8fe"
_NOT_IN_XML = [*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF, ord(ESCAPE)]
ESCAPED = {chr(code): f"{ESCAPE}{code:04x}" for code in _NOT_IN_XML}
"""Characters that JSON can hold and XML cannot, and what stands in for them in elements."""

_NEEDS_ESCAPE = re.compile(f"[{''.join(ESCAPED)}]")
_STAND_IN = re.compile(f"{ESCAPE}([0-9a-f]{{4}})")
_NOT_IN_NAME = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9_.\-]|_(?=x)")
_NAME_STAND_IN = re.compile(r"_x([0-9a-f]*)_")


def number_text(written: str, line: int) -> str:
    """Returns a number's exact value, with no exponent unless it is very large or small."""
    if written in NOT_FINITE:
        return written
    if written[-1].isalpha():
        raise ExcerptError(f"not valid JSON: {written} is no number; put quotes around it", line)
    try:
        if written.lstrip("-").isdigit():
            return str(int(written))
        value = Decimal(written)
    except (ValueError, ArithmeticError):
        cause = "a number has too many digits or too large an exponent; put quotes around it"
        raise SourceError(cause, line) from None
    return format(value, "f") if value.adjusted() in _PLAIN_EXPONENTS else str(value)


def escape_text(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: ESCAPED[match[0]], text)


def unescape_text(text: str) -> str:
    return _STAND_IN.sub(lambda match: chr(int(match[1], 16)), text)


@lru_cache(maxsize=4096)
def element_name(member: str) -> str:
    return _NOT_IN_NAME.sub(lambda match: f"_x{ord(match[0]):x}_", member) or "_x_"


@lru_cache(maxsize=4096)
def member_name(element: str) -> str:
    return _NAME_STAND_IN.sub(lambda match: match[1] and chr(int(match[1], 16)), element)


def name_as_text(element: str) -> str:
    """Returns the member's name, escaped as an element's text would be."""
    return escape_text(member_name(element))
