from decimal import Decimal

import pytest
import yaml

from treespec_core.errors import SpecError

FIRST = "<r><o><n>1</n><who>Ann</who></o><o><n>2</n><who>Bo</who></o></r>"
LATER = "<r><o><n>3</n><who>Cy</who><size>4</size><tag>a</tag><tag>b</tag></o></r>"


def edit(made, *pairs):
    text = made.text
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return made.write(text)


def test_new_paths_are_added_and_every_line_of_the_user_stays(folder):
    made = folder(FIRST)
    before = edit(made, ("table: o ", "table: orders "), ("who: who", "# mine\n      size: who"))
    after = made.update(LATER)
    lines = iter(after.splitlines())
    assert all(line in lines for line in before.splitlines() if not line.startswith("#~"))
    tables = made.tables()
    assert list(tables["orders"][2].values()) == [3, "Cy", 4]
    assert tables["tag"] == [{"value": "a"}, {"value": "b"}]


def test_a_spec_that_only_one_yaml_parser_reads_is_updated(folder):
    made = folder(FIRST)
    for old, new in (("who: who", "who:\twho"), ("who:\twho", "who: {path: who, trim:}")):
        edit(made, (old, new))
        assert new in made.update(f"<r><o><n{len(new)}>1</n{len(new)}></o></r>")
    assert len(made.nodes["o"]["fields"]) == 4


def test_with_nothing_new_the_text_is_the_same(folder):
    made = folder(FIRST, LATER)
    assert made.text == made.update(FIRST, LATER)


def test_what_the_user_removed_stays_removed(folder):
    made = folder(FIRST, LATER)
    made.write(
        "".join(x for x in made.text.splitlines(True) if "who:" not in x and " tag: " not in x)
    )
    made.update("<r><o><who>Di</who><tag>c</tag><new>x</new></o></r>")
    assert list(made.nodes["o"]["fields"]) == ["n", "size", "new"]
    assert not made.nodes["o"]["children"]


def test_an_inferred_type_is_widened_and_a_chosen_one_is_not(folder):
    made = folder("<r><a>1</a><b>1</b><c>1</c></r>")
    edit(made, ("{path: c, type: int}", "{path: c, type: float}"))
    made.update("<r><a>1.5</a><b>n/a</b><c>n/a</c></r>")
    assert made.types("r") == {"a": "decimal", "b": "string", "c": "float"}


def test_a_decimal_gets_the_scale_that_its_values_need(folder):
    texts = ["1.5", "0." + "1" * 20, "0." + "1" * 30]
    made = folder(f"<r><n>{texts[0]}</n></r>")
    made.infer()
    for text in texts[1:]:
        made.update(f"<r><n>{text}</n></r>")
    assert made.tables()["r"] == [{"n": Decimal(text)} for text in texts]


@pytest.mark.parametrize("instead", ["", "town: buyer/city"])
def test_a_name_that_the_user_gave_up_goes_to_no_other_path(folder, instead):
    made = folder("<r><n>1</n><buyer><city>Alby</city></buyer></r>")
    edit(made, ("city: buyer/city", instead))
    made.update("<r><city>Depot</city></r>")
    assert made.nodes["r"]["fields"]["city_value"] == "city"
    assert "city" not in made.nodes["r"]["fields"]


def test_what_begins_to_repeat_gets_a_table_and_keeps_its_column(folder):
    made = folder("<r><t>a</t></r>")
    made.infer()
    made.update("<r><t>b</t><t>c</t></r>")
    tables = made.tables()
    assert tables["r"] == [{"t": "a"}, {"t": "b"}]
    assert [[*rows[0], len(rows)] for name, rows in tables.items() if name != "r"] == [["value", 3]]


@pytest.mark.parametrize(
    ("first", "later", "table", "rows"),
    [
        ("<r><p><n>1</n><p><n>2</n></p></p></r>", "<r><p><n>3</n></p><p><m>4</m></p></r>", "p", 4),
        (FIRST, "<r><o><n>3</n><o><n>4</n><deep>x</deep></o></o></r>", "o", 4),
        (FIRST, "<s><o><n>3</n></o></s>", "o", 3),
        ("<r><g><o>1</o><o>2</o></g></r>", "<r><g><o>3</o></g><g><o>4</o></g></r>", "o", 4),
        (
            "<r><g k='a'><o>1</o><o>2</o></g></r>",
            "<r><g k='b'><o>3</o></g><g k='c'><o>4</o></g></r>",
            "o",
            4,
        ),
        ("<r><id>1</id></r>", "<r xmlns:a='urn:a'><id>2</id><a:id>3</a:id></r>", "r", 2),
        ("<r/>", FIRST, "o", 2),
        ('{"a": [{"x": 1}], "b": [{"y": 1}]}', '{"a": [{"y": 2, "z": [1]}]}', "a", 2),
    ],
    ids=[
        "one to many",
        "recursion",
        "root",
        "wrapper",
        "wrapper with data",
        "namespace",
        "empty",
        "json",
    ],
)
def test_after_an_update_nothing_is_unmapped(folder, first, later, table, rows):
    made = folder(first)
    made.infer()
    made.update(later)
    assert len(made.tables()[table]) == rows


FLOW = """\
meta: {name: mine, root_element: R}
nodes:
  R: {table: r, fields: {}, children: {orders: {node: O, cardinality: many}}}
  O: {table: orders, fields: {number: {path: n, type: decimal},}}  # keep this
batching: {source: data/*}"""


@pytest.mark.parametrize("style", [None, True, False], ids=["as typed", "all flow", "all block"])
def test_a_spec_written_by_hand_in_any_style(folder, style):
    made = folder()
    made.write(FLOW if style is None else yaml.dump(yaml.safe_load(FLOW), default_flow_style=style))
    made.update(LATER.replace("<r>", "<r day='2025-01-31'>"))
    tables = made.tables()
    assert tables["orders"] == [{"number": Decimal(3), "who": "Cy", "size": 4}]
    assert (list(tables["r"][0]), len(tables["tag"])) == (["day"], 2)


def test_an_open_node_stays_open(folder):
    made = folder()
    made.write(FLOW.replace(", fields: {number: {path: n, type: decimal},}", ""))
    made.update(LATER)
    assert "fields" not in made.nodes["orders"]
    assert len(made.tables()["tag"]) == 2


def test_elements_chosen_by_a_condition_are_left_alone(folder):
    made = folder()
    made.write(FLOW.replace("path: n,", "path: \"v[@k='n']\","))
    made.update("<r><o><v k='n'>1</v><v k='m'>2</v><who>Cy</who></o></r>")
    assert list(made.nodes) == ["r", "orders"]
    assert list(made.nodes["orders"]["fields"]) == ["number", "who"]


def test_fields_shared_through_an_alias_are_refused(folder):
    made = folder()
    made.write(
        FLOW.replace("fields: {}", "fields: &f {}").replace(
            "{number: {path: n, type: decimal},}", "*f"
        )
    )
    with pytest.raises(SpecError, match=r"line 4: .* alias"):
        made.update(LATER)
