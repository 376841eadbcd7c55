from datetime import UTC, date, datetime, time
from decimal import Decimal
from random import Random

import pytest

from tests.workbench import records_spec
from treespec_core import BatchFlattener, HookRegistry
from treespec_core.errors import SpecError

REJECT = object()
INFINITY = float("inf")


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


CASES = [
    (
        {"type": "int"},
        {"9007199254740993": 9007199254740993, "+07": 7, " -3 ": -3, "": None}
        | dict.fromkeys(["12 boxes", "1.0", "1_000", "9" * 25, "\u0663"], REJECT),
    ),
    (
        {"type": "int", "format": "1.234"},
        {"1.234.567": 1234567, "12": 12, "1.5": REJECT, "0.125": REJECT},
    ),
    (
        {"type": "decimal"},
        {text: Decimal(text) for text in ["12345678901234567.89", "1.50", ".5", "5.", "-0", "+01"]}
        | dict.fromkeys(["4,25", "1e3", "NaN", ".", "1" * 39], REJECT),
    ),
    (
        {"type": "decimal", "scale": 2},
        {"1.5": Decimal("1.5"), "2.500": Decimal("2.5"), "3.25": Decimal("3.25"), "1.005": REJECT},
    ),
    (
        {"type": "decimal", "format": "1.234,56"},
        {"4,25": Decimal("4.25"), "1.234,5": Decimal("1234.5"), "4.25": REJECT, "0.125": REJECT},
    ),
    (
        {"type": "float"},
        {"1e3": 1000.0, "0.1": 0.1, "INF": INFINITY, "-INF": -INFINITY, "0.0e-999": 0.0}
        | dict.fromkeys(["inf", "1e999", "1e-999", "1,5", "\u0663"], REJECT),
    ),
    ({"type": "float", "format": "0,5"}, {"1,5e+21": 1.5e21, "-INF": -INFINITY, "1.5": REJECT}),
    ({"type": "bool"}, {"true": True, "0": False, "1": True, "True": REJECT, "yes": REJECT}),
    ({"type": "bool", "format": "Y/N"}, {"Y": True, "N": False, "1": REJECT}),
    (
        {"type": "date"},
        dict.fromkeys(["2025-03-09", "2025-03-09+01:00"], date(2025, 3, 9))
        | dict.fromkeys(["2025-02-30", "2025-3-9", "0000-01-01", "2025-03-09T10:00:00"], REJECT),
    ),
    (
        {"type": "date", "format": ["%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S%.f%z"]},
        dict.fromkeys(["20130513", "20130513150834", "20130513230000.000-0600"], date(2013, 5, 13))
        | {"2013": REJECT},
    ),
    ({"type": "bool", "format": ["Y/N", "yes/no"]}, {"Y": True, "no": False, "1": REJECT}),
    ({"type": "date", "format": "%d/%m/%Y"}, {"09/03/2025": date(2025, 3, 9), "09/03/25": REJECT}),
    (
        {"type": "time"},
        {"10:00:00.5": time(10, 0, 0, 500000), "09:00Z": time(9), "24:00:00": time(0)}
        | {"25:00:00": REJECT},
    ),
    (
        {"type": "datetime"},
        {
            "2025-03-09T23:30:00-05:00": utc(2025, 3, 10, 4, 30),
            "2025-03-09T10:00+02:00": utc(2025, 3, 9, 8),
            "2025-07-01T12:00:00": utc(2025, 7, 1, 10),
            "2025-01-31T24:00:00Z": utc(2025, 2, 1),
            "9999-12-31T23:59:59.1234567Z": utc(9999, 12, 31, 23, 59, 59, 123456),
            "2025-03-30T02:30:00": REJECT,
            "2025-03-09": REJECT,
            "2025-07-01 12:00": utc(2025, 7, 1, 10),
            "2025-07-01 12:00:00.5+02": utc(2025, 7, 1, 10, 0, 0, 500000),
            "2025-07-01T12:00:00.000-0130": utc(2025, 7, 1, 13, 30),
            "2025-07-01 12:00:00 UTC": utc(2025, 7, 1, 12),
            "2025-07-01 12:00:00 +0100 UTC": utc(2025, 7, 1, 11),
            "2025-07-01T12:00+01:00[Europe/London]": utc(2025, 7, 1, 11),
            "2025-07-01 12:00:00 CET": REJECT,
            "2025-07-01 12:00:00+2": REJECT,
        },
    ),
    (
        {"type": "datetime", "format": "hl7"},
        {
            "2025": utc(2024, 12, 31, 23),
            "202507": utc(2025, 6, 30, 22),
            "2025070212": utc(2025, 7, 2, 10),
            "202507021230-0500": utc(2025, 7, 2, 17, 30),
            "20250702123045.25+01": utc(2025, 7, 2, 11, 30, 45, 250000),
            "20250702123045+0000": utc(2025, 7, 2, 12, 30, 45),
        }
        | dict.fromkeys(["20250", "20250230", "2025070224", "2025-07", "20250702.5"], REJECT),
    ),
    (
        {"type": "date", "format": ["hl7", "%F"]},
        dict.fromkeys(["20250701", "202507", "202507012330-0500", "2025-07-01"], date(2025, 7, 1)),
    ),
    ({"type": "time", "format": "hl7"}, {"09": time(9), "093005.5": time(9, 30, 5, 500000)}),
    (
        {"type": "datetime", "format": "%Y%m%d%H%M%S%z"},
        {"20250309233000-0500": utc(2025, 3, 10, 4, 30), "20250309": REJECT},
    ),
    (
        {"type": "datetime", "format": "%d %b %Y %H:%M GMT"},
        {"01 Jul 2025 04:00 GMT": utc(2025, 7, 1, 4)},
    ),
    ({"type": "datetime", "format": "%Y%m%dT%H%MZ"}, {"20250701T0400Z": utc(2025, 7, 1, 4)}),
    ({"type": "decimal"}, {"1." + "0" * 30: Decimal(1), "12345678901.5": Decimal("12345678901.5")}),
    ({"type": "datetime", "format": "%d.%m.%Y"}, {"01.07.2025": utc(2025, 6, 30, 22)}),
]


@pytest.mark.parametrize(("field", "values"), CASES, ids=[str(field) for field, _ in CASES])
def test_each_spelling_gives_its_value_or_a_reject_and_is_rebuilt_as_written(bench, field, values):
    document = "<r>\n" + "".join(f"<o><v>{text}</v></o>\n" for text in values) + "</r>"
    bench.run(records_spec({"v": {"path": "v", **field}}, timezone="Europe/Madrid"), document)

    assert bench.column("o", "v") == [None if v is REJECT else v for v in values.values()]
    assert bench.rows("_rejects", "file", "line", "path", "text") == [
        ("a.xml", line, "/r/o/v", text)
        for line, (text, value) in enumerate(values.items(), start=2)
        if value is REJECT
    ]
    bench.assert_lossless()


def test_random_instants_are_read_as_python_reads_them_and_rebuilt_as_written(bench):
    random, texts = Random(0), []
    for _ in range(2000):
        day = date.fromordinal(random.choice([2, 719162, 739000]) + random.randrange(800))
        clock = time(*map(random.randrange, (24, 60, 60)))
        fraction = "".join(random.choices("0009", k=random.choice([0, 0, 1, 3, 3, 5, 6, 6, 9])))
        offset = f"{random.choice('+-')}{random.randrange(24):02}:{random.choice([0, 30, 59]):02}"
        texts.append(f"{day}T{clock}{fraction and '.'}{fraction}{random.choice(['Z', offset])}")
    document = "<r>" + "".join(f"<o><v>{text}</v></o>" for text in texts) + "</r>"
    bench.run(records_spec({"v": {"type": "datetime"}}), document)
    assert bench.column("o", "v") == list(map(datetime.fromisoformat, texts))
    bench.assert_lossless()


@pytest.mark.parametrize(("kind", "example"), [("int", "0.00"), ("decimal", "1,50\u20ac")])
def test_an_example_whose_decimal_mark_would_be_read_as_grouping_is_refused(kind, example):
    with pytest.raises(SpecError, match="before a group of three digits"):
        records_spec({"v": {"type": kind, "format": example}})


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (Decimal("0." + "3" * 28), Decimal("0." + "3" * 28)),
        (datetime(2025, 3, 30, 2, 30), "2025-03-30T02:30:00"),
        (datetime.fromisoformat("1890-01-01T01:00+00:53:28"), utc(1890, 1, 1, 0, 6, 32)),
    ],
)
def test_a_value_that_a_hook_adds_never_becomes_null(bench, given, stored):
    hooks = HookRegistry()
    hooks.register("o", on_flatten=lambda row: row | {"added": given})
    bench.write("<r><o/></r>")
    flattener = BatchFlattener(records_spec({}, timezone="Europe/Madrid"), hooks=hooks)
    assert flattener.flatten_batch(bench.inbox / "a.xml")["o"][0]["added"] == stored


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ([3, 0.5], [3.0, 0.5]),
        ([2**53 + 1, 0.5], ["9007199254740993", "0.5"]),
        ([10**12, Decimal("0." + "3" * 28)], ["1000000000000", "0." + "3" * 28]),
    ],
)
def test_a_hooks_number_is_not_rounded_to_suit_another_files(bench, given, stored):
    hooks = HookRegistry()
    hooks.register("o", on_flatten=lambda row: row | {"added": given[row["n"]]})
    bench.write({f"{n}.xml": f'<r><o n="{n}"/></r>' for n in (0, 1)})
    flattener = BatchFlattener(records_spec({"n": {"type": "int"}}), hooks=hooks)
    assert [row["added"] for row in flattener.flatten_batch(bench.inbox / "*")["o"]] == stored


def test_mixed_scales_are_exact_in_one_column(bench):
    spec = records_spec({"v": {"path": "@v", "type": "decimal"}})
    bench.run(spec, {"a.xml": '<r><o v="1.5"/></r>'})
    bench.run(spec, {"b.xml": '<r><o v="1.23456"/></r>'})
    assert bench.column("o", "v") == [Decimal("1.5"), Decimal("1.23456")]

    (bench.inbox / "b.xml").unlink()
    bench.run(spec, prune=True)
    assert bench.table("o")["v"].dtype.scale == 1


@pytest.mark.parametrize("outlier", ["0." + "1" * 34, "0." + "1" * 19, "1" + "0" * 20])
def test_a_decimal_fits_or_not_whatever_other_files_hold(bench, outlier):
    texts = [outlier, "125000.50", "-" + "9" * 20, "0." + "1" * 18 + "0" * 20]
    files = {f"{n}.xml": f'<r><o v="{text}"/></r>' for n, text in enumerate(texts)}
    fields = {"v": {"path": "@v", "type": "decimal"}}
    bench.run(records_spec(fields), files)
    assert bench.column("o", "v") == [None, *map(Decimal, texts[1:])]
    assert bench.rows("_rejects", "file", "text") == [("0.xml", outlier)]
    bench.assert_lossless()

    (failed,) = bench.run(records_spec(fields, bad_values="error")).failed
    assert failed.file == "0.xml"


def test_under_bad_values_error_the_file_fails_alone(bench):
    spec = records_spec({"v": {"path": "v", "type": "int"}}, bad_values="error")
    files = {
        "a.xml": "<r><o><v>1</v></o>\n<o><v>12 boxes</v></o></r>",
        "b.xml": "<r><o><v>2</v></o></r>",
    }
    (failed,) = bench.run(spec, files).failed
    assert (failed.file, failed.line) == ("a.xml", 2)
    assert "'12 boxes' at /r/o/v does not fit the type int" in failed.cause
    assert bench.column("o", "v") == [2]
