"""Reading and printing whole columns in a format of % codes, as Python does for one value.

Polars gives some codes another meaning, so it reads only the plainest texts of the plainest
formats. The rest are taken apart by a regular expression.
"""

from collections import Counter
from functools import cache

import polars as pl

from treespec_core.spec.value_types.base import escaped
from treespec_core.spec.value_types.time_codes import (
    MONTHS,
    READ_BY_POLARS,
    WEEKDAYS,
    code_of,
    tokens_of,
)
from treespec_core.spec.zones import DAY, SECOND

_SAME_PART = {
    "short_year": "year",
    "short_iso_year": "iso_year",
    "month_name": "month",
    "weekday_name": "weekday",
    "hour_of_12": "hour",
}
_OF_A_DAY = {
    "year": "%Y",
    "quarter": "%q",
    "month": "%m",
    "day": "%d",
    "day_of_year": "%j",
    "sunday_week": "%U",
    "monday_week": "%W",
    "iso_year": "%G",
    "iso_week": "%V",
    "weekday": "%u",
}
_WHOLE_DATES = (
    {"year", "month", "day"},
    {"year", "day_of_year"},
    {"iso_year", "iso_week", "weekday"},
    {"year", "monday_week", "weekday"},
    {"year", "sunday_week", "weekday"},
)
_AS_PYTHON_PRINTS = {"%f": "%6f", ".%f": ".%6f"}


class TimeFormat:
    def __init__(self, format: str) -> None:
        self._tokens = tokens_of(format)
        self._groups = [code.part for code in map(code_of, self._tokens) if code]
        self.parts = {_SAME_PART.get(name, name) for name in self._groups}
        self._date = next((each for each in _WHOLE_DATES if each <= self.parts), set())
        self._pattern = "(?i)^" + "".join(map(self._pattern_at, range(len(self._tokens)))) + "$"

    def plain_pattern(self) -> str | None:
        """Returns the pattern of the texts that Polars reads rightly, if there are any."""
        if not all(token in READ_BY_POLARS or len(token) == 1 for token in self._tokens):
            return None
        return "".join(READ_BY_POLARS.get(token) or escaped(token) for token in self._tokens)

    def check(self, needs_date: bool) -> None:
        """Refuses a format that would have a part of the value made up or ignored."""
        parts, of_day = self.parts, self.parts & _OF_A_DAY.keys()
        if not parts:
            raise ValueError("write the format with % codes, such as %d/%m/%Y or %H:%M")
        if twice := [name for name, count in Counter(self._groups).items() if count > 1]:
            raise ValueError(f"the format gives the {twice[0]} twice; %m is a month, %M a minute")
        if "hour_of_12" in self._groups and "half" not in parts:
            raise ValueError("%I needs %p to tell morning from afternoon; %H counts to 23")
        if "timestamp" in parts:
            if parts - {"timestamp", "fraction", "offset"}:
                raise ValueError("%s is a whole date and time; take out the codes that repeat it")
        elif not needs_date:
            if not parts & {"hour", "minute", "second"}:
                raise ValueError("the format has no time of day; write it like %H:%M")
        elif not (self._date or of_day in ({"year"}, {"year", "month"})):
            raise ValueError(
                "the format does not say which day; give a year and then a month and day, "
                "%j, or a week and weekday (%G goes with %V)"
            )

    def _pattern_at(self, index: int) -> str:
        token = self._tokens[index]
        if token.isspace():
            is_needed = self._is_number(index - 1) and self._is_number(index + 1)
            return r"\s+" if is_needed else r"\s*"
        if not (code := code_of(token)):
            return escaped(token[0])
        # With no mark after it, a short number would shift the digits of the next.
        if code.width and self._is_number(index + 1):
            return f"(?P<{code.part}>[0-9]{{{code.width}}}| [0-9]{{{code.width - 1}}})"
        return f"(?P<{code.part}>{code.pattern})"

    def _is_number(self, index: int) -> bool:
        if not 0 <= index < len(self._tokens):
            return False
        code = code_of(self._tokens[index])
        return (
            code.pattern.startswith(("[0-", "[1-", " ?")) if code else self._tokens[index].isdigit()
        )

    def read(self, texts: pl.Series) -> pl.DataFrame:
        """Returns `local` and `offset` in microseconds, and `clock` in nanoseconds of the day.

        `local` is null where the text does not fit.
        """
        groups = texts.str.extract_groups(self._pattern).struct.unnest()
        numbers = {_SAME_PART.get(name, name): self._number(name) for name in self._groups}
        absent = dict.fromkeys(["hour", "minute", "second", "fraction", "offset"], 0)
        absent |= {"year": 1900, "month": 1, "day": 1}
        hour, minute, second = pl.col("hour"), pl.col("minute"), pl.col("second")
        clock = (hour * 3600 + minute * 60 + second) * 10**9 + pl.col("fraction")
        local = pl.col("date").cast(pl.Int64) * DAY + clock // 1000
        fits = [pl.col("is_match"), hour < 24, minute < 60, second < 60, *self._agreements()]
        if "timestamp" in self.parts:
            whole = pl.col("timestamp") * SECOND + pl.col("offset")
            local, clock = whole + clock // 1000, whole % DAY * 1000 + clock
            fits.append((pl.col("timestamp") > 0) | (pl.col("fraction") == 0))
        return (
            groups.lazy()
            .select(is_match=pl.first().is_not_null(), **numbers)
            .with_columns(
                pl.lit(n, pl.Int64).alias(k) for k, n in absent.items() if k not in numbers
            )
            .with_columns(date=self._day())
            .select("offset", local=pl.when(*fits).then(local), clock=clock)
            .collect(engine="in-memory")
        )

    def _number(self, name: str) -> pl.Expr:
        text = pl.col(name)
        number = text.str.strip_chars_start(" ").cast(pl.Int64)
        match name:
            case "short_year" if "century" in self.parts:
                return self._number("century") * 100 + number
            case "short_year" | "short_iso_year":
                return number + pl.when(number < 69).then(2000).otherwise(1900)
            case "month_name" | "weekday_name":
                names = MONTHS if name == "month_name" else WEEKDAYS
                places = {each[:3]: place for place, each in enumerate(names, start=1)}
                return text.str.head(3).str.to_lowercase().replace_strict(places, default=None)
            case "weekday":
                return (number + 6) % 7 + 1
            case "half":
                return text.str.contains("[pP]").cast(pl.Int64)
            case "hour_of_12":
                return pl.when(number.is_between(1, 12)).then(
                    number % 12 + self._number("half") * 12
                )
            case "fraction":
                return _digits(text.str.strip_prefix("."), 0, 9)
            case "offset":
                digits = text.str.replace_all("[^0-9]", "")
                minutes = _digits(digits, 0, 2) * 60 + _digits(digits, 2, 2)
                sign = pl.when(text.str.starts_with("+")).then(1).otherwise(-1)
                return sign * (minutes * 60 * SECOND + _digits(digits, 4, 8))
        return number

    def _day(self) -> pl.Expr:
        year, weekday = pl.col("year"), pl.col("weekday")
        if "day_of_year" in self._date:
            start, days = pl.date(year, 1, 1), pl.col("day_of_year") - 1
        elif "iso_week" in self._date:
            start = pl.date("iso_year", 1, 4)
            days = (pl.col("iso_week") - 1) * 7 + weekday - start.dt.weekday()
        elif "weekday" in self._date:
            start = pl.date(year, 1, 1)
            week, first = ("monday_week", 1) if "monday_week" in self._date else ("sunday_week", 7)
            days = (first - start.dt.weekday()) % 7 + (pl.col(week) - 1) * 7 + (weekday - first) % 7
        else:
            # A time's format may name a day and no year, and that day may be 29 February.
            year = year if "year" in self.parts else pl.lit(2000)
            start, days = pl.date(year, pl.col("month").clip(1, 12), 1), pl.col("day") - 1
        return (start.cast(pl.Int64) + days).cast(pl.Date)

    def _agreements(self) -> list[pl.Expr]:
        """Returns tests that the date agrees with each written part: no 30 February, say."""
        date = pl.col("date").dt
        quick = {"year": date.year(), "month": date.month(), "day": date.day()}
        written = self.parts & (_OF_A_DAY if self._date else quick).keys()
        checks = [
            pl.col(name) == quick.get(name, date.to_string(_OF_A_DAY[name]).cast(pl.Int64))
            for name in written
        ]
        if {"half", "hour"} <= self.parts:
            checks.append(pl.col("hour") // 12 == pl.col("half"))
        return checks

    def show(self, instant: pl.Expr, offset: pl.Expr) -> pl.Expr:
        """Prints instants in the format. Both arguments are in microseconds."""
        local, pieces = (instant + offset).cast(pl.Datetime("us")), []
        for token in self._tokens:
            if not (code := code_of(token)):
                pieces.append(pl.lit(token.replace("%%", "%")))
            elif code.part == "offset":
                pieces.append(_offset_text(offset, token))
            elif code.part == "timestamp":
                pieces.append((instant // SECOND).cast(pl.String))
            else:
                pieces.append(local.dt.to_string(_AS_PYTHON_PRINTS.get(token, token)))
        return pl.concat_str(pieces)


def _digits(text: pl.Expr, start: int, count: int) -> pl.Expr:
    return text.str.slice(start, count).str.pad_end(count, "0").cast(pl.Int64)


def _offset_text(offset: pl.Expr, token: str) -> pl.Expr:
    text = (offset.abs() * 1000).cast(pl.Time).dt.to_string("%H:%M:%S")
    if token != "%::z":
        text = text.str.replace("(:00)+$" if token == "%:::z" else ":00$", "")
    if ":" not in token:
        text = text.str.replace_all(":", "", literal=True)
    return pl.when(offset < 0).then(pl.lit("-")).otherwise(pl.lit("+")) + text


time_format = cache(TimeFormat)
