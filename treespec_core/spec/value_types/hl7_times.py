"""HL7's times, such as 20250309233000-0500, which may stop after any part from the year on."""

import polars as pl

from treespec_core.spec.value_types.base import matching

HL7 = "hl7"
HL7_PRINTED = {"date": "%Y%m%d", "time": "%H%M%S%.f", "datetime": "%Y%m%d%H%M%S%.f+0000"}

_CLOCK = r"(?:[01][0-9]|2[0-3])(?:[0-5][0-9](?:[0-5][0-9](?:\.[0-9]+)?)?)?"
_OFFSET = r"(?:Z|[+-](?:[01][0-9]|2[0-3])(?:[0-5][0-9])?)?"
HL7_INSTANT = rf"[0-9]{{4}}(?:[0-9]{{2}}(?:[0-9]{{2}}(?:{_CLOCK})?)?)?{_OFFSET}"


def hl7_as_iso(text: pl.Expr, type: str) -> pl.Expr:
    """Respells a time as XML Schema does. A part that is left out is the first of its kind."""
    if type == "time":
        text = pl.lit("20000101") + matching(text, _CLOCK + _OFFSET)
    text = matching(text, HL7_INSTANT)
    rest = text.str.strip_chars_start("0123456789")
    digits = text.str.strip_suffix(rest)
    # In 2025-05 the ending is a month, and no offset.
    digits = pl.when((digits.str.len_bytes() >= 8) | (rest.str.len_bytes() != 3)).then(digits)
    whole = digits + pl.lit("00000101000000").str.slice(digits.str.len_bytes())
    day = whole.str.replace("(....)(..)(..).*", "$1-$2-$3")
    clock = whole.str.replace(".{8}(..)(..)(..)", "$1:$2:$3")
    if type == "date":
        return day
    return clock + rest.str.extract(r"^([.0-9]*)") if type == "time" else day + "T" + clock + rest
