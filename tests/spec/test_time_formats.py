"""Formats of % codes, held to Python's `strptime` and `strftime`."""

import random
import re
from datetime import UTC, date, datetime, time, timedelta, timezone

import polars as pl
import pytest

from tests.workbench import records_spec
from treespec_core.errors import SpecError
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.value_types import value_type

DAYS = [
    *("%Y-%m-%d", "%Y%m%d", "%d/%m/%y", "%x", "%Y %j", "%y%j", "%a, %d %b %Y", "%A %B %d %Y"),
    *("%Y %U %w", "%Y %W %a", "%Y %U %u", "%G-W%V-%u", "%G %V %A", "%Y-%m", "%b %y", "%Y"),
]
CLOCKS = [
    *("%H:%M:%S", "%H%M", "%X", "%H", "%I:%M %p", "%p %I", "%H:%M:%S,%f", "%H:%M:%S.%f"),
    *("%H%M%S%f", "%f %H:%M", "%H:%M%z", "%H:%M:%S.%f %z", "%H%%%M", "%H.%M.%%f"),
]
FORMATS = [
    *(("date", each) for each in [*DAYS, "%c", "%Y-%m-%dT%H:%M%z"]),
    *(("time", each) for each in [*CLOCKS, "%c", "%M:%S", "%d %b %H:%M"]),
    *(("datetime", f"{day} {clock}") for day, clock in zip(DAYS, CLOCKS * 2, strict=False)),
    *(("datetime", each) for each in ["%c", "%Y-%m", "%Y%m%d%H%M%S%z", "%a, %d %b %Y %H:%M GMT"]),
]
OFFSETS = [0, 3600, -5 * 3600, 19800, -1800, 15 * 3600, 3208, -86399]


def read(kind, format, texts):
    parse = value_type(FieldSpec(type=kind, format=format)).parse
    return pl.DataFrame({"text": texts}).select(parse(pl.first())).to_series()


def python_reads(kind, format, text):
    try:
        value = datetime.strptime(text, format)
    except ValueError:
        return None
    instant = value if value.tzinfo else value.replace(tzinfo=UTC)
    return {"date": value.date(), "time": value.time(), "datetime": instant}[kind]


def moments(rng):
    for year in [1968, 1969, 1970, 2068, *(rng.randrange(1001, 9998) for _ in range(56))]:
        days = rng.choice([rng.randrange(-7, 7), rng.randrange(365)])
        start = datetime(year, 1, 1, tzinfo=timezone(timedelta(seconds=rng.choice(OFFSETS))))
        moment = start + timedelta(days, rng.randrange(86400), rng.choice([0, 500, 123456]))
        if (moment.month, moment.day) != (2, 29):
            yield moment


def mistyped(text, rng):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice(["", " ", *"0123456789"]) + text[at + rng.randrange(2) :]


@pytest.mark.parametrize(("kind", "format"), FORMATS)
def test_a_text_is_read_as_python_reads_it(kind, format):
    records_spec({"v": {"type": kind, "format": format}})
    rng = random.Random(format)
    texts = [moment.strftime(format) for moment in moments(rng)]
    texts += [text.swapcase().replace(" ", " \t") for text in texts]
    expected = [python_reads(kind, format, text) for text in texts]
    assert None not in expected
    assert read(kind, format, texts).to_list() == expected

    texts = [mistyped(text, rng) for text in texts * 3]
    for text, value in zip(texts, read(kind, format, texts), strict=True):
        if value is not None and (wanted := python_reads(kind, format, text)) is not None:
            assert value == wanted, text


@pytest.mark.parametrize(("kind", "format"), FORMATS)
def test_a_value_is_printed_as_python_prints_it(kind, format):
    given = [moment.astimezone(UTC) for moment in moments(random.Random(format))]
    if kind == "date":
        given = [datetime.combine(each, time(), UTC) for each in given]
    if kind == "time":
        given = [each.replace(1970, 1, 1) for each in given]
    values = [each if kind == "datetime" else getattr(each, kind)() for each in given]
    show = value_type(FieldSpec(type=kind, format=format)).show
    printed = pl.DataFrame({"value": values}).select(show(pl.first())).to_series()
    assert printed.to_list() == [each.strftime(format) for each in given]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("format", "text", "value"),
    [
        ("%H:%M:%S,%f", "10:00:00,5", time(10, 0, 0, 500000)),
        ("%H:%M:%S.%f", "10:00:00", time(10)),
        ("%H:%M:%S", "1:2:3", time(1, 2, 3)),
        ("%d/%m/%Y", "9/3/2025", date(2025, 3, 9)),
        ("%d/%m/%Y", "01/01/0001", date(1, 1, 1)),
        ("%F %T%z", "2025-03-09 10:00:00Z", utc(2025, 3, 9, 10)),
        ("%F %T%z", "2025-03-09 10:00:00+01:00:30", utc(2025, 3, 9, 8, 59, 30)),
        ("%FT%T%.f%#z", "2025-03-09T10:00:00.123456789+02", utc(2025, 3, 9, 8, 0, 0, 123456)),
        ("%+", "2025-03-09T10:00:00.5-01:00", utc(2025, 3, 9, 11, 0, 0, 500000)),
        ("%s", "1000000000", utc(2001, 9, 9, 1, 46, 40)),
        ("%s%.3f", "1000000000.250", utc(2001, 9, 9, 1, 46, 40, 250000)),
        ("%g-W%V-%u Q%q", "25-W10-7 Q1", date(2025, 3, 9)),
        ("%s", "-1", utc(1969, 12, 31, 23, 59, 59)),
        ("%e %h %C%y %l:%M%P", "9 March 1925 3:05pm", utc(1925, 3, 9, 15, 5)),
        ("%-d.%-m.%Y %R %:z", "9.3.2025 10:00 -00:30", utc(2025, 3, 9, 10, 30)),
        (["%Y%m%d%H%M%S", "%Y%m%d%H%M"], "201305131508", utc(2013, 5, 13, 15, 8)),
    ],
)
def test_loose_spellings_and_the_codes_that_polars_adds_are_read(format, text, value):
    assert read(type(value).__name__, format, [text]).to_list() == [value]


@pytest.mark.parametrize(
    ("kind", "format", "texts"),
    [
        ("time", "%H:%M:%S", ["23:59:60", "23:59:61", "24:00:00", "10:60:00"]),
        ("time", "%I %p", ["13 PM", "00 AM"]),
        ("time", "%H %p", ["01 PM"]),
        ("date", "%Y-%m-%d", ["2025-02-29", "2025-13-01", "2025-00-01", "0000-01-01", "25-01-01"]),
        ("date", "%Y %j", ["2025 366", "2025 0"]),
        ("date", "%G %V %u", ["2025 53 1"]),
        ("date", "%a %Y-%m-%d", ["Mon 2025-03-09"]),
        ("datetime", "%Y-%m-%d %H:%M:%S%z", ["2016-12-31 23:59:60+0000", "2025-01-01 1:0:0+2400"]),
        ("datetime", "%s%.f", ["1741514400000", "-1.5"]),
    ],
)
def test_what_names_no_moment_is_a_reject(kind, format, texts):
    assert read(kind, format, texts).to_list() == [None] * len(texts)


@pytest.mark.parametrize(
    ("kind", "format", "why"),
    [
        ("date", "%Y-%M-%d", "does not say which day"),
        ("date", "%d/%m", "does not say which day"),
        ("date", "%Y %U", "does not say which day"),
        ("date", "%Y-W%V-%u", "does not say which day"),
        ("datetime", "%H:%M", "does not say which day"),
        ("datetime", "%Y-%m-%d %H:%m", "month twice"),
        ("time", "%I:%M", "%I needs %p"),
        ("time", "%Y", "no time of day"),
        ("date", "%Y-%Q", "'%Q' is not a code"),
        ("date", "%Y%", "'%' is not a code"),
    ],
)
def test_a_format_that_would_make_up_or_ignore_a_part_is_refused(kind, format, why):
    with pytest.raises(SpecError, match=re.escape(why)):
        records_spec({"v": {"type": kind, "format": format}})
