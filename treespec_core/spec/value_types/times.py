"""Dates, times of day and instants."""

import re
from datetime import date
from functools import partial
from typing import ClassVar

import polars as pl

from treespec_core.spec.value_types.base import ValueType, matching
from treespec_core.spec.value_types.hl7_times import HL7, HL7_PRINTED, hl7_as_iso
from treespec_core.spec.value_types.time_formats import time_format
from treespec_core.spec.zones import DAY, instant_of, offset_at

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?"
OFFSET = r"(?:Z|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])"
SQL_SPELLINGS = [
    (r"^(.{10}) ", "${1}T"),
    (r"([0-9])(?: ?(?:UTC|GMT)|Z\[(?:UTC|GMT)\])$", "${1}Z"),
    (r"(:[0-9.]+) ?([+-][0-9]{2}):?([0-9]{2})?(?:Z|\[[\w/+-]+\])?$", "${1}${2}:${3}"),
    (r"([+-][0-9]{2}):$", "${1}:00"),
]
"""The replacements that respell a timestamp of a SQL database or of Java as XML Schema has it."""
_AS_PRINTED = rf"^{_DAY}T(?:[01][0-9]|2[0-3]):[0-9]{{2}}:[0-9]{{2}}(?:\.(?:[0-9]{{3}}){{1,2}})?Z$"
_TO_SECONDS = len("2000-01-01T00:00:00")
_UTC = pl.Datetime("us", "UTC")
_DATES = [{"year", "month", "day"}, {"year", "month", "day", "weekday"}]
_CLOCKS = [{"hour", "minute"}, {"hour", "minute", "second"}]
_LOCAL_TIMES = [day | clock for day in _DATES for clock in _CLOCKS]


def _with_seconds(text: pl.Expr) -> pl.Expr:
    return text.str.replace(r"(^|T)([0-9]{2}:[0-9]{2})($|[Z+-])", "${1}${2}:00${3}")


def _as_in_xml(text: pl.Expr) -> pl.Expr:
    for spelling, as_in_xml in SQL_SPELLINGS:
        text = text.str.replace(spelling, as_in_xml)
    return text


def _in_calendar(value: pl.Expr) -> pl.Expr:
    """Nulls the years 0 and 10000, which Python cannot represent."""
    return pl.when(value.cast(pl.Date).is_between(date.min, date.max)).then(value)


class _Temporal(ValueType):
    """A date or time, spelt in its field's format, or else as in XML Schema."""

    usual_format: ClassVar[str]
    plain_parts: ClassVar[list[set[str]]]
    """The parts of the formats that Polars can read and print for this type."""

    def _parse_usual(self, text: pl.Expr) -> pl.Expr:
        raise NotImplementedError

    def _parse_plain(self, text: pl.Expr, format: str) -> pl.Expr:
        raise NotImplementedError

    def _from_parts(self, format: str) -> pl.Expr:
        """Returns the value, from the columns that `TimeFormat.read` gives."""
        raise NotImplementedError

    def _microseconds(self, value: pl.Expr) -> pl.Expr:
        raise NotImplementedError

    def _zone(self, format: str) -> str:
        return "UTC"

    def _check_format(self) -> None:
        if self.format is not None and self.format != HL7:
            time_format(self.format).check(needs_date=self.field.type != "time")

    def _parse(self, text: pl.Expr) -> pl.Expr:
        if not self.format:
            return self._parse_usual(text)
        if self.format == HL7:
            return text.map_batches(self._read_hl7, self.staged_dtype, is_elementwise=True)
        read = partial(self._read, self.format)
        return text.map_batches(read, self.staged_dtype, is_elementwise=True)

    def _read_hl7(self, texts: pl.Series) -> pl.Series:
        respelt = texts.to_frame().lazy().select(hl7_as_iso(pl.first(), self.field.type)).collect()
        return respelt.select(self._parse_usual(pl.first())).to_series()

    def _read(self, format: str, texts: pl.Series) -> pl.Series:
        reader, values = time_format(format), texts.clear(len(texts)).cast(self.staged_dtype)
        if reader.parts in self.plain_parts and (pattern := reader.plain_pattern()):
            plain = self._parse_plain(matching(pl.first(), pattern), format)
            values = texts.to_frame().select(plain).to_series()
        if values.count() < texts.count():
            parts = reader.read(texts.set(values.is_not_null(), None))
            values = parts.select(pl.coalesce(values, self._from_parts(format))).to_series()
        if values.dtype == pl.Time:
            return values
        return pl.select(_in_calendar(pl.lit(values))).to_series()

    def show(self, value: pl.Expr) -> pl.Expr:
        if not self.format:
            return value.dt.to_string(self.usual_format)
        if self.format == HL7:
            return value.dt.to_string(HL7_PRINTED[self.field.type])
        instant = self._microseconds(value)
        return time_format(self.format).show(instant, offset_at(instant, self._zone(self.format)))

    def show_as_read(self, value: pl.Expr) -> pl.Expr:
        """Prints as Polars does, since segments leave out the spellings that it reproduces."""
        if not self.format or self.format == HL7:
            return self.show(value)
        if self._prints_in_zone:
            value = value.dt.convert_time_zone(self.timezone)
        return value.dt.to_string(self.format.replace(".%f", "%.f").replace("%#z", "%z"))

    @property
    def _prints_in_zone(self) -> bool:
        is_utc = self.timezone == "UTC" or (self.format or "").endswith(("Z", "GMT", "UTC"))
        return self.field.type == "datetime" and not is_utc

    def needs_spelling(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Keeps every spelling unless the format is plain and uses no zone rules, which change."""
        if not (format := self.format):
            return text.is_not_null() & (value.is_null() | ~self._is_as_printed(text, value))
        if format != HL7 and (
            time_format(format).parts not in self.plain_parts or self._prints_in_zone
        ):
            return text.is_not_null()
        return self.show_as_read(value).ne_missing(text)

    def _is_as_printed(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Whether a text that was read with no format is the one that `show` gives."""
        return self.show(value) == text


class DateType(_Temporal):
    usual_format = "%Y-%m-%d"
    plain_parts = _DATES
    staged_dtype = pl.Date()

    def _parse_usual(self, text: pl.Expr) -> pl.Expr:
        day = matching(text, f"{_DAY}{OFFSET}?").str.head(10)
        return _in_calendar(self._parse_plain(day, self.usual_format))

    def _is_as_printed(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        return text.str.len_bytes() == len("2000-01-01")

    def _parse_plain(self, text: pl.Expr, format: str) -> pl.Expr:
        return text.str.to_date(format, strict=False, cache=False)

    def _from_parts(self, format: str) -> pl.Expr:
        return (pl.col("local") // DAY).cast(pl.Date)

    def _microseconds(self, value: pl.Expr) -> pl.Expr:
        return value.cast(pl.Int64) * DAY


class TimeType(_Temporal):
    usual_format = "%H:%M:%S%.f"
    plain_parts = _CLOCKS
    staged_dtype = pl.Time()

    def _parse_usual(self, text: pl.Expr) -> pl.Expr:
        clock = _with_seconds(text).str.extract(f"^({_CLOCK}){OFFSET}?$")
        text = clock.str.replace(r"^24:00:00(\.0+)?$", "00:00:00")
        return self._parse_plain(text, self.usual_format)

    def _parse_plain(self, text: pl.Expr, format: str) -> pl.Expr:
        return text.str.to_time(format, strict=False)

    def _from_parts(self, format: str) -> pl.Expr:
        return pl.when(pl.col("local").is_not_null()).then("clock").cast(pl.Time)

    def _microseconds(self, value: pl.Expr) -> pl.Expr:
        return value.cast(pl.Int64) // 1000


class DatetimeType(_Temporal):
    usual_format = "%Y-%m-%dT%H:%M:%S%.fZ"
    plain_parts = _LOCAL_TIMES + [parts | {"offset"} for parts in _LOCAL_TIMES]
    staged_dtype = _UTC

    def _parse_usual(self, text: pl.Expr) -> pl.Expr:
        both = pl.struct(text=text, common=_with_offset(text))
        return both.map_batches(self._read_others, _UTC, is_elementwise=True)

    def _is_as_printed(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        return text.str.contains(_AS_PRINTED) & ~text.str.ends_with("000Z")

    def _read_others(self, both: pl.Series) -> pl.Series:
        """Parses the less common spellings: SQL's, no offset, no seconds, or the hour 24."""
        text, start, ends_day = pl.col("text"), pl.col("start"), pl.col("ends_day")
        frame, instant = both.struct.unnest(), pl.col("common")
        if frame["common"].count() < frame["text"].count():
            frame = (
                frame.with_columns(
                    text=_with_seconds(_as_in_xml(pl.when(instant.is_null()).then(text)))
                )
                .with_columns(start=text.str.replace(r"T24:00:00(?:\.0+)?($|[Z+-])", "T00:00:00$1"))
                .with_columns(ends_day=start != text)
            )
            # A day that HL7 gives with no time has a start, even where clocks skip its midnight.
            turns_day = start.str.ends_with("T00:00:00") if self.format == HL7 else ends_day
            added = ends_day.cast(pl.Int64) * DAY
            fixed = _with_offset(start)
            local = _microseconds_in(matching(start, f"{_DAY}T{_CLOCK}"), "%FT%T%.f") + added
            instant = pl.coalesce(
                instant, fixed + added, instant_of(local, self.timezone, turns_day)
            )
            frame = frame.select(instant)
        return frame.select(_in_calendar(pl.col("common").cast(_UTC))).to_series()

    def _parse_plain(self, text: pl.Expr, format: str) -> pl.Expr:
        return self._instant(_microseconds_in(text, format), format)

    def _from_parts(self, format: str) -> pl.Expr:
        return self._instant(pl.col("local") - pl.col("offset"), format)

    def _instant(self, read: pl.Expr, format: str) -> pl.Expr:
        parts = time_format(format).parts
        if not parts & {"offset", "timestamp"}:
            read = instant_of(read, self._zone(format), pl.lit("hour" not in parts))
        return read.cast(_UTC)

    def _microseconds(self, value: pl.Expr) -> pl.Expr:
        return value.cast(pl.Int64)

    def _zone(self, format: str) -> str:
        return "UTC" if re.search(r"GMT|UTC|Z$|[+-]00:?00$", format) else self.timezone


def _microseconds_in(text: pl.Expr, format: str) -> pl.Expr:
    return text.str.to_datetime(format, strict=False, time_unit="us", cache=False).cast(pl.Int64)


def _with_offset(text: pl.Expr) -> pl.Expr:
    """Reads an instant that is spelt in full. Polars is quick only with fixed widths."""
    text = matching(text, f"{_DAY}T{_CLOCK}{OFFSET}")
    seconds = _microseconds_in(text.str.head(_TO_SECONDS), "%Y-%m-%dT%H:%M:%S")
    is_utc, rest = text.str.ends_with("Z"), text.str.slice(_TO_SECONDS)
    offset = pl.when(~is_utc).then(rest.str.tail(len("+00:00")))
    hours, minutes = (offset.str.slice(at, 2).cast(pl.Int64) for at in (1, 4))
    ahead = pl.when(offset.str.starts_with("-")).then(-60).otherwise(60) * (hours * 60 + minutes)
    ending = pl.when(is_utc).then(len("Z")).otherwise(len("+00:00"))
    digits = pl.when(rest.str.starts_with(".")).then(rest.str.head(-ending).str.slice(1, 6))
    fraction = digits.str.pad_end(6, "0").cast(pl.Int64)
    return seconds + fraction.fill_null(0) - ahead.fill_null(0) * 10**6
