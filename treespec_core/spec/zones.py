"""Time zones, as `zoneinfo` has them. Polars has a table of its own, which differs."""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import polars as pl
import xxhash
from pydantic import ValidationInfo

from treespec_core.errors import suggest

SECOND = 1_000_000
DAY = 86_400 * SECOND

_OF_THE_MACHINE = re.compile(r"localtime|posixrules|factory|(posix|right)/.*", re.IGNORECASE)
# No clock changed before 1800. After 2100 only yearly rules apply, and those repeat with the
# calendar, every 400 years.
_FIRST, _REPEATS_FROM, _LAST = (
    int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1800, 2100, 2500)
)
_STEP = 3 * 86_400
"""A search step in seconds, shorter than the time between any two changes of a zone's clocks."""


def check_zone(name: str, info: ValidationInfo) -> str:
    if info.context and info.context.get("is_saved"):
        return name
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown zone {name!r}{suggest(name, available_timezones())}") from None
    if _OF_THE_MACHINE.fullmatch(name):
        raise ValueError(f"{name!r} depends on the machine; name a zone, such as Europe/Madrid")
    return name


def zone_fingerprint(name: str) -> str:
    """Returns a short hash of the zone's offsets through time, however they are installed."""
    rules = [] if name == "UTC" else _periods(ZoneInfo(name), _REPEATS_FROM).rows()
    return xxhash.xxh3_64_hexdigest(repr(rules).encode())


def offset_at(instant: pl.Expr, zone: str) -> pl.Expr:
    """Returns the zone's offset from UTC. Times here are in microseconds since 1970."""
    if zone == "UTC":
        return instant * 0
    return instant.map_batches(partial(_offsets, zone, "start"), pl.Int64, is_elementwise=True)


def instant_of(local: pl.Expr, zone: str, is_midnight: pl.Expr) -> pl.Expr:
    """Returns the first instant at which the zone's clocks show a time, or null if they skip it.

    Where `is_midnight`, the time stands for the turn of a day, which comes even if 00:00 does not.
    """
    if zone == "UTC":
        return local
    both = pl.struct(local=local, is_midnight=is_midnight)
    return both.map_batches(partial(_instants, zone), pl.Int64, is_elementwise=True)


def _instants(zone: str, both: pl.Series) -> pl.Series:
    local, is_midnight = both.struct.unnest()
    offset = _offsets(zone, "local_start", local)
    instant = local - offset
    is_shown = _offsets(zone, "start", instant) == offset
    return pl.select(pl.when(is_shown | is_midnight).then(instant)).to_series()


def _offsets(zone: str, start: str, times: pl.Series) -> pl.Series:
    if not times.count():
        return times
    is_far = (times > _REPEATS_FROM * SECOND - DAY).any()
    periods = _periods(ZoneInfo(zone), _LAST if is_far else _REPEATS_FROM)
    cycle = (_LAST - _REPEATS_FROM) * SECOND
    cycles = ((times - _REPEATS_FROM * SECOND) // cycle).clip(lower_bound=0)
    passed = periods[start][1:].search_sorted((times - cycles * cycle).fill_null(0), side="right")
    return periods["offset"].gather(passed) + times * 0


@cache
def _periods(zone: ZoneInfo, until: int) -> pl.DataFrame:
    """Returns each span of one offset. `zoneinfo` does not list them, so they are searched for."""

    def offset(second: int) -> int:
        ahead = datetime.fromtimestamp(second, zone).utcoffset() or timedelta()
        return int(ahead.total_seconds())

    current = offset(_FIRST)
    rows = [(_FIRST, _FIRST, current)]
    for end in range(_FIRST, until + _STEP, _STEP):
        if (new := offset(end)) != current:
            seconds = range(end - _STEP, end)
            start = seconds.start + bisect_left(seconds, True, key=lambda s: offset(s) == new)
            rows.append((start, start + max(current, new), new))
            current = new
    return pl.DataFrame(rows, ["start", "local_start", "offset"], orient="row") * SECOND
