"""Time zones, as `zoneinfo` has them."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from treespec_core.errors import suggest


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"unknown zone {name!r}{suggest(name, available_timezones())}") from None
    return name
