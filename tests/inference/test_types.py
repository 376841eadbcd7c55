from datetime import UTC, date, datetime
from decimal import Decimal

import pytest


def values(name, *texts):
    return "<r>" + "".join(f"<o><{name}>{text}</{name}></o>" for text in texts) + "</r>"


TYPES = [
    ("n", ["1", "-20", "0"], "int"),
    ("n", [" 1\n", "", "2"], "int"),
    ("n", ["0", "1"], "int"),
    ("n", ["1", "2.50"], "decimal"),
    ("n", ["1", "9223372036854775808"], "decimal"),
    ("n", ["1" * 25 + ".5", "2.25"], "decimal"),
    ("n", ["0." + "1" * 34, "125.50"], "decimal"),
    ("n", ["0." + "1" * 34, "125000.50"], "string"),
    ("n", ["1.5e-7", "2"], "float"),
    ("n", ["1.2345678901234567891e-7", "2"], "string"),
    ("n", ["12E4", "31E2"], "string"),
    ("n", ["1" * 30 + ".5", "0." + "1" * 20], "string"),
    ("n", ["1", "007"], "string"),
    ("n", ["+4930123456", "1"], "string"),
    ("n", ["1", "12 boxes"], "string"),
    ("n", ["\u0661\u0662", "1"], "string"),
    ("n", ["", ""], "string"),
    ("n", ["true", "false"], "bool"),
    ("n", ["true", "0"], "bool"),
    ("n", ["true", "True"], "string"),
    ("n", ["2024-02-29", "2025-01-31"], "date"),
    ("n", ["2024-02-29", "2025-02-29"], "string"),
    ("n", ["2024-02-29", "0000-01-01"], "string"),
    ("n", ["2024-02-29", "2025-01-31+01:00"], "string"),
    ("n", ["2024-02-29", "2025-01-31T10:00:00"], "string"),
    ("n", ["10:00:00", "23:59:59.5"], "time"),
    ("n", ["10:00:00", "10:00:00Z"], "string"),
    ("n", ["2025-01-31T10:00:00Z", "2025-01-31T10:00:00.1234560+02:00"], "datetime"),
    ("n", ["2025-01-31T10:00:00Z", "2025-01-31T10:00:00.1234567Z"], "string"),
    ("n", ["2025-01-31T10:00:00Z", "2016-12-31T23:59:60Z"], "string"),
    ("birthDate", ["19470501", "20011231"], "date"),
    ("birthDate", ["19470501", "200112311200"], "string"),
    ("customerID", ["1", "2"], "string"),
    ("zip", ["10115", "80331"], "string"),
    ("ResultCode", ["8", "9"], "string"),
    ("AccountNumber", ["8", "9"], "string"),
    ("NumberOfLines", ["8", "9"], "int"),
    ("paid", ["8", "9"], "int"),
    ("TotalAmount", ["100", "250"], "decimal"),
]


@pytest.mark.parametrize(("name", "texts", "expected"), TYPES)
def test_a_type_is_chosen_only_if_it_holds_every_value(folder, name, texts, expected):
    assert list(folder(values(name, *texts)).types("o").values()) == [expected]


def test_the_engine_rejects_no_value_under_those_types(folder):
    groups = (
        values(name, *texts).replace("r>", f"g{n}>", 1) for n, (name, texts, _) in enumerate(TYPES)
    )
    body = "".join(f"{text[:-4]}</g{n}>".replace("o>", f"o{n}>") for n, text in enumerate(groups))
    assert len(folder(f"<r>{body}</r>").tables()) == len(TYPES) + 1


@pytest.mark.parametrize(
    ("name", "texts", "cells"),
    [
        ("zip", ["00420", "10115"], ["00420", "10115"]),
        ("n", ["9007199254740993", ""], [9007199254740993, None]),
        ("n", ["1234567890123456789012345", "1"], ["1234567890123456789012345", "1"]),
        ("n", ["12345678901234567.89", "1.50"], [Decimal("12345678901234567.89"), Decimal("1.5")]),
        ("n", ["4,25", "3"], ["4,25", "3"]),
        ("dob", ["19470501", ""], [date(1947, 5, 1), None]),
        ("n", ["2025-03-09T23:30:00-05:00", ""], [datetime(2025, 3, 10, 4, 30, tzinfo=UTC), None]),
    ],
    ids=["zeros", "long", "reference", "money", "decimal comma", "compact date", "offset"],
)
def test_cells_keep_every_digit(folder, name, texts, cells):
    assert [row[name] for row in folder(values(name, *texts)).tables()["o"]] == cells


def test_a_type_that_changes_is_one_text_column(folder):
    tables = folder('{"qty": 5}', '{"qty": "n/a"}').tables()
    assert tables == {"record": [{"qty": "5"}, {"qty": "n/a"}]}


def test_a_json_string_is_never_a_number(folder):
    made = folder('{"a": "5", "b": 5, "c": "true", "d": true, "e": "2025-01-31", "f": null}')
    expected = {"a": "string", "b": "int", "c": "string", "d": "bool", "e": "date", "f": "string"}
    assert made.types("record") == expected


def test_padding_in_json_is_kept_as_text(folder):
    made = folder('[{"on": "2025-01-31"}, {"on": " 2025-01-31"}, {"on": " "}]')
    assert [row["on"] for row in made.tables()["record"]] == ["2025-01-31", " 2025-01-31", " "]


def test_preserved_blanks_get_a_column(folder):
    assert folder('<r><t xml:space="preserve"> </t></r>').tables()["r"][0]["t"] == " "


def test_an_element_that_is_a_number_here_and_has_parts_there(folder):
    rows = folder(values("n", "7", "<x>1</x><y>2</y>")).tables()["o"]
    assert rows == [{"n": 7, "x": None, "y": None}, {"n": None, "x": 1, "y": 2}]


def test_the_defaults_of_a_dtd_are_observed(folder):
    made = folder('<!DOCTYPE r [<!ATTLIST o n CDATA "none">]><r><o n="1"/><o/></r>')
    assert made.tables()["o"] == [{"n": "1"}, {"n": "none"}]


def test_a_value_split_by_a_comment_is_read_whole(folder):
    assert folder(values("n", "1<!-- and -->2", "3")).tables()["o"] == [{"n": 12}, {"n": 3}]
