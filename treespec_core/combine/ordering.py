"""Sorting copies from earliest to latest, by a rule's `order_by` columns."""

from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime

import polars as pl

from treespec_core.errors import CombineError
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.value_types import value_type

_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_VERSION = r"^[vV]?[0-9]+(?:\.[0-9]+)*$"
_CLOCK = r"^([0-9]{1,2}:[0-9]{2})"
_MAIL_DATE = r"^(?:[A-Za-z]{3}, *)?[0-9]{1,2} [A-Za-z]{3} [0-9]{2,4} [0-9]{1,2}:[0-9]{2}"
_YEAR_LAST = r"^([0-9]{1,2})[/.-]([0-9]{1,2})[/.-]([0-9]{4})\b"
_OFFSET = r"(?: ?(?<offset>Z|UTC|GMT|[+-][0-9]{2}(?::?[0-9]{2})?))?(?:\[.*\])?$"
_WITH_MARKS = (
    r"^(?<year>[0-9]{4})[-/](?<month>[0-9]{1,2})(?:[-/](?<day>[0-9]{1,2}))?"
    r"(?:[Tt ](?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?)?" + _OFFSET
)
_DIGITS_ONLY = (
    r"^(?<year>(?:19|20)[0-9]{2})(?<month>[0-9]{2})?(?<day>[0-9]{2})?T?(?<hour>[0-9]{2})?"
    r"(?<minute>[0-9]{2})?(?:(?<second>[0-9]{2})(?:\.(?<fraction>[0-9]+))?)?" + _OFFSET
)


def sort_keys(
    rows: pl.DataFrame, order_by: Sequence[str], key: Sequence[str], timezone: str
) -> list[pl.Series]:
    """Returns columns that sort the rows from earliest to latest, with nulls first.

    The texts of one record are compared as times if they all read as times, else as numbers if
    they all read as numbers, and else as text.
    """
    keys = []
    for name in order_by:
        is_text = rows.schema[name] == pl.String
        keys += _text_keys(rows, name, key, timezone) if is_text else [rows[name]]
    return [each.alias(f"_order:{index}") for index, each in enumerate(keys)]


def _text_keys(rows: pl.DataFrame, name: str, key: Sequence[str], timezone: str) -> list[pl.Series]:
    text = pl.col("text")
    texts = rows.select(record=pl.struct(key), text=pl.col(name).str.strip_chars())
    distinct = texts["text"].unique().drop_nulls()
    readings = distinct.to_frame().with_columns(
        time=_times(distinct.str.replace(_YEAR_LAST, "$3-$2-$1"), timezone),
        month_first=_times(distinct.str.replace(_YEAR_LAST, "$3-$1-$2"), timezone),
        fraction=text.str.extract(r":[0-9]{2}[.,]([0-9]*[1-9])"),
        number=pl.when(text.str.contains(_NUMBER)).then(text.cast(pl.Float64, strict=False)),
        exact=text.cast(pl.Decimal(38, 9), strict=False),
        is_version=text.str.contains(_VERSION),
        # Words such as "n/a" say nothing of how the other copies are to be read.
        is_word=~text.str.contains("[0-9]"),
    )
    texts = texts.join(readings, on="text", how="left", maintain_order="left")
    texts = texts.with_columns(
        pl.when((pl.col(each).is_not_null() | pl.col("is_word")).all().over("record")).then(each)
        for each in ("time", "month_first", "number")
    )
    _refuse_ambiguous_dates(texts, name)
    time, number = pl.coalesce("time", "month_first"), pl.col("number")
    padded = text.str.replace_all("[0-9]+", "0" * 20 + "$0").str.replace_all("0*([0-9]{20})", "$1")
    as_text = pl.when(pl.col("is_version").any().over("record")).then(padded).otherwise(text)
    return texts.select(
        time,
        pl.when(time.is_not_null()).then("fraction"),
        pl.when(time.is_null(), number.is_not_null()).then(pl.col("number", "exact")),
        pl.when(time.is_null(), number.is_null(), text != "").then(as_text).alias("text"),
    ).get_columns()


def _times(texts: pl.Series, timezone: str) -> pl.Series:
    """Reads ISO 8601 and HL7 at any precision, times of day, and the dates of mail and RSS."""
    dated = pl.first().str.replace(_CLOCK, "2000-01-01T$1")
    spellings = texts.to_frame().select(
        with_marks=dated.str.extract_groups(_WITH_MARKS),
        digits_only=dated.str.extract_groups(_DIGITS_ONLY),
    )
    in_full = spellings.select(
        text=pl.coalesce(_in_full(pl.col(each)) for each in spellings.columns)
    )
    times = in_full.select(value_type(FieldSpec(type="datetime"), timezone).parse(pl.col("text")))
    mail = {}
    for each in texts.filter(texts.str.contains(_MAIL_DATE)):
        with suppress(ValueError):
            mail[each] = parsedate_to_datetime(each).isoformat()
    return _times(texts.replace(mail), timezone) if mail else times.to_series()


def _in_full(parts: pl.Expr) -> pl.Expr:
    """Returns a time in XML Schema's spelling, with its missing parts filled in."""

    def part(name: str, missing: str) -> pl.Expr:
        return parts.struct[name].fill_null(missing).str.zfill(len(missing))

    offset = parts.struct["offset"].str.replace("^[ZUG].*", "+00").str.replace(":", "")
    offset = offset.str.pad_end(5, "0").str.replace("(..)$", ":$1").fill_null("")
    day = parts.struct["year"], part("month", "01"), part("day", "01")
    clock = part("hour", "00"), part("minute", "00"), part("second", "00")
    return pl.format("{}-{}-{}T{}:{}:{}.{}{}", *day, *clock, part("fraction", "0"), offset)


def _refuse_ambiguous_dates(texts: pl.DataFrame, name: str) -> None:
    rank = pl.col("time").rank().over("record")
    if (rivals := texts.filter(rank != pl.col("month_first").rank().over("record"))).height:
        raise CombineError(
            f"order_by: {name} has {rivals['text'][0]!r}, whose day and month could be either way "
            "round; give the field a type and a format, such as type: date, format: '%d/%m/%Y'"
        )
