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
    ("birthDate", ["19470501", "2001123112-0500", "1999"], "datetime"),
    ("n", ["19470501", "2001123112"], "string"),
    ("n", ["2024-05-19 00:00:00", "2024-05-19 10:00+02", "2024-05-19 10:00:00.25 UTC"], "datetime"),
    ("n", ["2024-05-19T10:00:00.000+0000", "2024-05-19T10:00+02:00[Europe/Paris]"], "datetime"),
    ("n", ["0.05", "1.2345678901234567e-30", "5.97e+24", "1e-300"], "float"),
    ("n", ["0.30000000000000004", "2"], "float"),
    ("n", ["1.5", "NaN"], "float"),
    ("n", ["INF", "INF"], "string"),
    ("n", ["1e+999", "2"], "string"),
    ("n", ["31/12/2025", "1/2/2025"], "date"),
    ("n", ["31/12/2025", "12/31/2025"], "string"),
    ("n", ["9 Mar 2025", "10 April 2025"], "date"),
    ("n", ["12/31/2025 1:05 PM", ""], "datetime"),
    ("n", ["Sun, 09 Mar 2025 10:00:00 GMT", ""], "datetime"),
    ("steuer", ["123456789", ""], "string"),
    ("steuer", ["12345678", "87654321"], "string"),
    ("steuer", ["123456789", "12"], "int"),
    ("steuer", ["120000000", "340000000"], "int"),
    ("population", ["123456789", ""], "int"),
    ("DisclosedInd", ["1", "0"], "bool"),
    ("DisclosedInd", ["X", ""], "bool"),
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


def test_a_date_gets_the_one_format_that_fits_or_a_comment_with_both(folder):
    made = folder('[{"a": "01/02/2025", "b": "01/02/2025"}, {"a": "01/13/2025", "c": ""}]')
    assert made.tables()["record"][0] == {"a": date(2025, 1, 2), "b": "01/02/2025", "c": None}
    assert "a date in the format %d/%m/%Y or %m/%d/%Y" in made.text
    assert made.text.count("in the format") == 1
    made.update('{"a": "31/01/2025"}')
    assert made.types("record")["a"] == "string"


def test_an_element_has_one_type_wherever_it_stands(folder):
    party = "<{0}><cnpj>{1}</cnpj><peso>{2}</peso><nivel>{3}</nivel></{0}>".format
    made = folder(f"<r>{party('emit', '0123', '1', '4')}{party('dest', '4567', '1.5', 'alto')}</r>")
    assert made.types("r") == {
        **dict.fromkeys(["emit_cnpj", "dest_cnpj", "dest_nivel"], "string"),
        **dict.fromkeys(["emit_peso", "dest_peso"], "decimal"),
        "emit_nivel": "int",
    }


def test_flags_are_known_by_their_like(folder):
    made = folder("<r><AktivKz>true</AktivKz><AltKz>0</AltKz><NeuKz>X</NeuKz><Zahl>1</Zahl></r>")
    assert made.tables()["r"] == [{"aktiv_kz": True, "alt_kz": False, "neu_kz": True, "zahl": 1}]
    assert made.types("r") == {
        "aktiv_kz": "bool",
        "alt_kz": "bool",
        "neu_kz": "bool",
        "zahl": "int",
    }


def test_names_keep_acronyms_with_digits_and_combining_marks(folder):
    made = folder('{"IRS990": 1, "IRS990EZ": 2, "URLs": 3, "नाम": 4, "नीम": 5, "ชื่อ": [6]}')
    assert made.tables() == {
        "record": [{"irs990": 1, "irs990_ez": 2, "urls": 3, "नाम": 4, "नीम": 5}],
        "ชื่อ": [{"value": 6}],
    }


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


def test_a_large_json_number_is_a_float_if_a_double_holds_it(folder):
    made = folder('[{"mass": 1.1e+10, "n": 1}, {"mass": 5.97e+24, "n": 5970000000000000000000001}]')
    assert made.types("record") == {"mass": "float", "n": "string"}
    assert [row["mass"] for row in made.tables()["record"]] == [1.1e10, 5.97e24]
