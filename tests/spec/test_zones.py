import random
import struct
import zoneinfo
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from tests.workbench import records_spec
from treespec_core.errors import SpecError
from treespec_core.objects.class_values import from_text
from treespec_core.spec.classes import class_fields
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.value_types import value_type
from treespec_core.spec.zones import zone_fingerprint


@dataclass
class Visit:
    at: datetime


def read(texts, zone, format=None):
    parse = value_type(FieldSpec(type="datetime", format=format), zone).parse
    return pl.DataFrame({"text": texts}).select(parse(pl.first())).to_series().to_list()


@pytest.mark.parametrize("name", ["America/Vancouver", "Australia/Lord_Howe", "Europe/Dublin"])
def test_local_times_are_read_and_printed_as_zoneinfo_has_them(name):
    rng, zone = random.Random(name), ZoneInfo(name)
    nights = [datetime(2026, 1, 1) + timedelta(days) for days in range(365)]
    times = [night + timedelta(minutes=30 * n) for night in nights for n in range(7)]
    for first, years in [(1001, 8998), (1880, 250)]:
        start = datetime(first, 1, 1)
        times += [start + timedelta(minutes=rng.randrange(years * 525600)) for _ in range(1000)]
    instants = [each.replace(tzinfo=zone).astimezone(UTC) for each in times]
    expected = [
        instant if instant.astimezone(zone).replace(tzinfo=None) == local else None
        for local, instant in zip(times, instants, strict=True)
    ]
    assert None in expected
    texts = [each.isoformat() for each in times]
    for format in (None, "%Y-%m-%dT%H:%M:%S", "%FT%T%.f"):
        assert read(texts, name, format) == expected

    show = value_type(FieldSpec(type="datetime", format="%F %T%:z"), name).show
    printed = pl.DataFrame({"value": instants}).select(show(pl.first())).to_series()
    assert printed.to_list() == [each.astimezone(zone).isoformat(" ") for each in instants]


@pytest.mark.parametrize(
    ("zone", "text", "instant"),
    [
        ("Europe/Madrid", "2025-03-30T24:00:00", "2025-03-30T22:00Z"),
        ("Europe/Madrid", "2025-10-26T24:00", "2025-10-26T23:00Z"),
        ("Europe/Madrid", "2025-03-30T24:00:00+01:00", "2025-03-30T23:00Z"),
        ("Europe/Madrid", "2025-03-30T02:30:00", None),
        ("Europe/Madrid", "2025-10-26T02:30:00", "2025-10-26T00:30Z"),
        ("America/Sao_Paulo", "2018-11-03T24:00:00", "2018-11-04T03:00Z"),
        ("America/Sao_Paulo", "2018-11-04T24:00:00", "2018-11-05T02:00Z"),
        ("UTC", "9999-12-31T24:00:00", None),
        ("UTC", "0001-01-01T00:00:00+01:00", None),
        ("UTC", "2016-12-31T23:59:60Z", None),
        ("UTC", "2025-01-01T00:00:00+01:75", None),
        ("UTC", "2025-01-01T00:00:00+15:00", "2024-12-31T09:00Z"),
    ],
)
def test_fields_and_classes_agree_at_the_edges_of_days_and_years(zone, text, instant):
    expected = instant and datetime.fromisoformat(instant)
    assert read([text], zone) == [expected]
    try:
        in_class = from_text(text, class_fields(Visit)["at"], zone)
    except ValueError:
        in_class = None
    assert in_class == expected


def test_a_day_with_no_midnight_starts_when_the_clocks_change():
    assert read(["04.11.2018"], "America/Sao_Paulo", "%d.%m.%Y") == [
        datetime(2018, 11, 4, 3, tzinfo=UTC)
    ]


@pytest.mark.parametrize("format", ["%b %d %H:%M UTC %Y", "%Y-%m-%d %H:%M+00:00"])
def test_a_format_that_says_utc_reads_utc(format):
    instant = datetime(2025, 7, 1, 4, tzinfo=UTC)
    assert read([instant.strftime(format)], "Europe/Madrid", format) == [instant]


@pytest.fixture
def install_zone(tmp_path):
    """Installs a zone of one fixed offset, as an update of tzdata would."""

    def install(name, hours):
        header = b"TZif" + bytes(16) + struct.pack(">6l", 0, 0, 0, 0, 1, 4)
        (tmp_path / name).write_bytes(header + struct.pack(">lbb", hours * 3600, 0, 0) + b"ABC\0")
        ZoneInfo.clear_cache(only_keys=[name])

    zoneinfo.reset_tzpath([tmp_path, *zoneinfo.TZPATH])
    yield install
    zoneinfo.reset_tzpath()


def test_values_and_the_fingerprint_follow_the_installed_rules(install_zone):
    fingerprints = []
    for hours in (1, 2, 1):
        install_zone("Atlantis", hours)
        fingerprints.append(zone_fingerprint("Atlantis"))
        assert read(["2025-01-01T12:00"], "Atlantis")[0].hour == 12 - hours
    assert fingerprints[0] == fingerprints[2] != fingerprints[1]


def test_texts_outlast_an_update_of_the_zones_rules(bench, install_zone):
    fields = {"a": {"type": "datetime"}, "b": {"type": "datetime", "format": "%d/%m/%Y %H:%M"}}
    spec = records_spec(fields, timezone="Atlantis")
    document = '<r><o a="2025-01-01T12:00:00" b="01/01/2025 12:00"/></r>'
    install_zone("Atlantis", 1)
    bench.run(spec, document)
    (bench.inbox / "a.xml").unlink()

    install_zone("Atlantis", 2)
    assert document in bench.rebuilt()["a.xml"]
    assert document in bench.rebuilt(original=True)["a.xml"]
    bench.run(spec, {"b.xml": "<r/>"})
    assert bench.rows("o") == [(datetime(2025, 1, 1, 10, tzinfo=UTC),) * 2]


@pytest.mark.parametrize("name", ["localtime", "posixrules", "Factory"])
def test_a_zone_that_depends_on_the_machine_is_refused(install_zone, name):
    install_zone(name, 1)
    with pytest.raises(SpecError, match="depends on the machine"):
        records_spec({}, timezone=name)
