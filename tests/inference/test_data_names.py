"""Names that are data."""

import json
from decimal import Decimal
from itertools import product
from random import Random

import pytest

from treespec_core import verify
from treespec_core.inference import Summary, infer_spec, observe
from treespec_core.inference.facts import MAX_NAMES
from treespec_core.inference.footer import split_footer

WORDS = ["".join(letters) + "x" for letters in product("bdfgk", "aeiou", "lmnrs")]


def assert_one_table(made, table, rows):
    assert made.tables()[table] == rows
    assert verify(made.path / "out").same == len(made.files)
    text, _ = split_footer(made.text)
    assert [row["name"] for row in rows if row["name"] in text] == []


@pytest.mark.parametrize(
    "keys",
    [
        ["2025-03-09"],
        ["2025-03-09T10:00:00Z", "2025-03-09 11:00"],
        ["0b7c1c1e-5a52-4c3d-9d1e-3f0a6c1b2d4e"],
        [str(n) for n in range(7001, 7006)],
        [f"src/{word}.js" for word in WORDS[:20]],
        [f"k{n}" for n in range(MAX_NAMES + 5)],
    ],
    ids=["date", "time", "uuid", "number", "path", "countless"],
)
def test_values_under_their_keys(folder, keys):
    made = folder(json.dumps({"n": 1, "seen": dict.fromkeys(keys, 2)}))
    assert_one_table(made, "seen", [{"name": key, "value": 2} for key in keys])


def test_countless_names_in_xml_give_one_spec_in_any_batches(folder):
    halves = [range(MAX_NAMES), range(MAX_NAMES, MAX_NAMES + 5)]
    made = folder(*(f"<r>{''.join(f'<k{n}><v>1</v></k{n}>' for n in half)}</r>" for half in halves))
    assert_one_table(made, "r_entry", [{"name": f"k{n}", "v": 1} for n in range(MAX_NAMES + 5)])
    apart = Summary().merge(observe(made.files[1:])).merge(observe(made.files[:1]))
    assert infer_spec(apart, "test", ["data/*"]) == made.text


def test_records_under_their_keys(folder):
    users = {word: {"name": "Ann", "tags": ["a"]} for word in WORDS[:20]} | {"gone": None}
    made = folder(json.dumps({"users": users}))
    rows = [{"name": key, "name_value": user and "Ann"} for key, user in users.items()]
    assert_one_table(made, "users", rows)
    assert list(made.nodes) == ["record", "users", "tags"]


def test_fields_beside_keys_stay_columns(folder):
    tables = folder('{"base": "EUR", "2025-03-09": 1.5, "2025-03-10": 2}').tables()
    assert tables["record"] == [{"base": "EUR"}]
    assert [row["value"] for row in tables["record_entry"]] == [Decimal("1.5"), 2]


def test_names_that_few_objects_share(folder):
    chance = Random(0)
    needs = [chance.sample(WORDS, 3) for _ in range(60)]
    made = folder(json.dumps([{"needs": dict.fromkeys(each, "^1")} for each in needs]))
    assert_one_table(made, "needs", [{"name": n, "value": "^1"} for each in needs for n in each])


def test_keys_within_keys_are_the_same_table(folder):
    needs = {word: {"size": 1} for word in WORDS[:20]}
    needs[WORDS[19]]["needs"] = {"inner": {"size": 1, "needs": {"inmost": {"size": 1}}}}
    rows = [{"name": name, "size": 1} for name in [*needs, "inner", "inmost"]]
    assert_one_table(folder(json.dumps({"needs": needs})), "needs", rows)


@pytest.mark.parametrize(("concepts", "periods"), [(20, "ab"), (60, "a")])
def test_facts_are_one_table_beside_their_contexts(folder, concepts, periods):
    facts = list(product(WORDS[:concepts], periods))
    body = "".join(f'<us:{name} at="{at}" unit="u">5</us:{name}>' for name, at in facts)
    contexts = '<context id="a"><year>1</year></context><context id="b"><year>2</year></context>'
    made = folder(f'<report xmlns:us="urn:us">{contexts}{body}</report>')
    rows = [{"name": f"us:{name}", "value": 5, "at": at, "unit": "u"} for name, at in facts]
    assert_one_table(made, "report_entry", rows)
    assert list(made.nodes) == ["report", "context", "report_entry"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(dict.fromkeys(WORDS, 1)),
        json.dumps({f"q{n}": 1 for n in range(300)}),
        json.dumps([{"id": 1, word: 1} for word in WORDS]),
        json.dumps({word: {"value": 1} for word in WORDS[:30]}),
        json.dumps([{word: {"low": 1, "high": 2} for word in WORDS[:30]}] * 5),
        json.dumps({"1. open": 1, "2. close": 2, "50": 3, "95": 4, "km/h": 5}),
        "<r>" + "".join(f'<{word} value="1"/>' for word in WORDS) + "</r>",
        "<r>" + "".join(f'<{word} unit="m" by="a">1</{word}>' for word in WORDS[:40]) + "</r>",
    ],
    ids=["wide", "numbered", "sparse", "wrapped", "pairs", "odd", "attributes", "measures"],
)
def test_a_record_with_many_fields_stays_columns(folder, text):
    assert len(folder(text).nodes) == 1


def test_an_update_adds_to_the_keys_table_and_adds_no_key(folder):
    made = folder('{"days": {"2025-03-09": {"low": 1}}}')
    made.infer()
    made.update('{"days": {"2025-03-10": {"low": 1.5, "high": 2}}}')
    rows = [("2025-03-09", 1, None), ("2025-03-10", Decimal("1.5"), 2)]
    assert_one_table(made, "days", [{"name": d, "low": a, "high": b} for d, a, b in rows])


def test_an_update_keeps_the_columns_that_keys_already_have(folder):
    made = folder('{"by": {"1": "a"}}')
    made.infer()
    made.update(json.dumps({"by": dict.fromkeys("1234567", "b")}))
    tables = made.tables()
    assert tables["record"] == [{"by_1": "a"}, {"by_1": "b"}]
    assert [row["name"] for row in tables["by"]] == list("234567")
