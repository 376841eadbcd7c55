"""Tables for kinds of record, rows that are arrays, groups of siblings, and alternatives."""

import json
import random
from datetime import date
from decimal import Decimal

import pytest

from tests.inference.test_published import tables_after
from tests.releases import released_treespec
from treespec_core import infer, run, verify
from treespec_core.inference import infer_spec, observe, summary

CAT = {"type": "Cat", "name": "Tom", "lives": 9, "indoor": True}
DOG = {"name": "Rex", "breed": "pug", "tricks": 2, "type": "Dog"}
FISH = {"type": "Fish", "name": "Wanda", "fins": 5, "salty": False}
XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
ICMS00 = "<ICMS00><orig>0</orig><CST>00</CST><vBC>1.50</vBC></ICMS00>"
ICMS40 = "<ICMS40><orig>1</orig><CST>40</CST></ICMS40>"
PAIRS = "<r><k>a</k><n>1</n><k>b</k><s>x</s><k>c</k><n>3</n></r>"


def items(*taxes):
    return "<r>" + "".join(f"<det><n>1</n><ICMS>{each}</ICMS></det>" for each in taxes) + "</r>"


def with_schema(made, content):
    path = made.path / "s.xsd"
    path.write_text(
        '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="r">'
        f"<xs:complexType>{content}</xs:complexType></xs:element></xs:schema>"
    )
    infer(xsd=path, output=made.spec_path)
    made.write(made.text + "batching: {source: data/*}\n")
    return made.tables()


def test_each_kind_gets_a_table_and_the_rest_one_more(folder):
    tables = folder(json.dumps({"pets": [CAT, DOG, CAT, {"name": "?"}]})).tables()
    assert (tables["cat"], tables["dog"]) == ([CAT, CAT], [DOG])
    assert tables["other_pets"] == [{"name": "?"}]


def test_the_lines_of_a_file_may_be_of_several_kinds(folder):
    tables = folder(**{"a.jsonl": json.dumps(CAT), "b.jsonl": json.dumps(DOG)}).tables()
    assert (tables["cat"], tables["dog"]) == ([CAT], [DOG])


def test_xsi_type_tells_kinds_apart_under_any_prefix(folder):
    car = '<v xsi:type="{}:Car" id="a"><doors>4</doors><fuel>gas</fuel></v>'
    boat = '<v xsi:type="p:Boat" id="b"><masts>2</masts><hull>oak</hull></v>'
    tables = folder(f"<r {XSI}>{car.format('p')}{boat}{car.format('q')}</r>").tables()
    assert [row["doors"] for row in tables["car"]] == [4, 4]
    assert [row["masts"] for row in tables["boat"]] == [2]


@pytest.mark.parametrize(
    "pets",
    [
        [CAT, CAT | {"type": "Lion"}],
        [CAT, CAT | {"type": "Lion", "mane": 1, "pride": 2}],
        [CAT, DOG, CAT | {"type": "$ 1"}],
        [CAT, DOG, CAT | {"type": ["Cat", "Dog"]}],
        [{"type": f"k{n}", "id": 1, f"a{n % 9}": 1, f"b{n % 9}": 2} for n in range(200)],
    ],
)
def test_kinds_that_are_alike_or_unclear_share_a_table(folder, pets):
    assert len(folder(json.dumps({"pets": pets})).tables()["pets"]) == len(pets)


def test_a_file_that_is_read_in_parts_gives_the_same_kinds(folder, monkeypatch):
    long = {"type": "Cat", "name": "T" * 2**17, "lives": 9, "indoor": True}
    made = folder(json.dumps({"pets": [DOG, long, *[CAT, DOG] * 2000]}))
    whole = made.infer()
    monkeypatch.setattr(summary, "WHOLE_BYTES", 0)
    assert made.infer() == whole
    assert "pets[type='Cat']" in whole


@pytest.mark.parametrize(
    "header", [["town", "people", "day"], [{"name": n} for n in ("town", "people", "day")]]
)
def test_arrays_become_columns_that_a_header_names(folder, header):
    data = [["Alby", 120, "2025-01-02"], ["Brook", None, "2025-01-03"]]
    assert folder(json.dumps({"meta": {"columns": header}, "data": data})).tables()["data"] == [
        {"town": "Alby", "people": 120, "day": date(2025, 1, 2)},
        {"town": "Brook", "people": None, "day": date(2025, 1, 3)},
    ]


@pytest.mark.parametrize(("wrap", "table"), [(list, "rows"), (lambda v: {"values": v}, "values")])
def test_a_first_row_of_names_is_no_data(folder, wrap, table):
    files = ([["town", "people"], row] for row in (["Alby", 120], ["Brook", 7]))
    tables = folder(*(json.dumps(wrap(rows)) for rows in files)).tables()
    assert tables[table] == [{"town": "Alby", "people": 120}, {"town": "Brook", "people": 7}]


def test_a_long_header_names_its_column(folder, caplog):
    names = ["town", "Share of households with an internet connection"]
    [row] = folder(json.dumps({"columns": names, "data": [["x", 1]]})).tables()["data"]
    assert row == {"town": "x", "share_of_households_with_an_internet_connection": 1}
    assert not caplog.text


@pytest.mark.parametrize(
    ("rows", "are_columns"),
    [
        ([[n, 0.5] for n in range(5)], True),
        ([["a", 1], ["b", 2]], True),
        ([[1, 2], [3, 4]], False),
        ([[1] * n for n in range(1, 8)], False),
        ([["a", *[1] * 300]] * 2, False),
    ],
)
def test_with_no_header_the_values_decide(folder, rows, are_columns):
    assert ("data_item" not in folder(json.dumps({"data": rows})).nodes) == are_columns


def test_a_key_stays_with_its_value_at_any_depth(folder):
    inner = "<dict><key>in</key><string>side</string></dict>"
    pairs = f"<key>a</key><integer>1</integer><key>b</key>{inner}<key>c</key><true/>"
    rows = folder(f"<plist><dict>{pairs}</dict></plist>").tables()["dict_entry"]
    assert [(r["key"], r["integer"], r["string"], r["true"]) for r in rows] == [
        ("a", 1, None, None),
        ("b", None, None, None),
        ("in", None, "side", None),
        ("c", None, None, ""),
    ]


@pytest.mark.parametrize("order", ["aabb", "abba", "ababb", "abaab"])
def test_siblings_in_no_steady_order_are_no_group(folder, order):
    made = folder("<r>" + "".join(f"<{name}x>1</{name}x>" for name in order) + "</r>")
    assert list(made.tables().keys() - {"r"}) in (["ax", "bx"], ["bx", "ax"])


def test_a_repeated_sequence_of_a_schema_is_one_row(folder):
    made = folder("<r><name>a</name><qty>1</qty><name>b</name><tag>t</tag><tag>u</tag></r>")
    tables = with_schema(
        made,
        """<xs:sequence maxOccurs="unbounded"><xs:element name="name" type="xs:string"/>
        <xs:element name="qty" type="xs:int" minOccurs="0"/>
        <xs:element name="tag" type="xs:string" minOccurs="0" maxOccurs="9"/></xs:sequence>""",
    )
    assert tables["r_entry"] == [{"name": "a", "qty": 1}, {"name": "b", "qty": None}]
    assert tables["tag"] == [{"value": "t"}, {"value": "u"}]


def test_a_sequence_with_no_sure_start_is_no_group(folder):
    tables = with_schema(
        folder("<r><b>1</b><a>2</a><b>3</b></r>"),
        """<xs:sequence maxOccurs="unbounded"><xs:element name="a" type="xs:int" minOccurs="0"/>
        <xs:element name="b" type="xs:int"/></xs:sequence>""",
    )
    assert tables["b"] == [{"value": 1}, {"value": 3}]


def test_alternatives_share_columns_and_keep_their_names(folder):
    assert folder(items(ICMS00, ICMS40)).tables()["icms"] == [
        {"name": "ICMS00", "orig": 0, "cst": "00", "v_bc": Decimal("1.50")},
        {"name": "ICMS40", "orig": 1, "cst": "40", "v_bc": None},
    ]
    assert "icms" not in folder(items(ICMS00, ICMS00 + "<gap/>" + ICMS40)).nodes


@pytest.mark.parametrize(("model", "is_shared"), [("choice", True), ("sequence", False)])
def test_a_schema_shows_alternatives_by_a_choice(folder, model, is_shared):
    parts = '<xs:complexType><xs:all><xs:element name="v" type="xs:int"/></xs:all></xs:complexType>'
    forms = "".join(f'<xs:element name="t{n}" minOccurs="0">{parts}</xs:element>' for n in (1, 2))
    tables = with_schema(folder("<r><t2><v>7</v></t2></r>"), f"<xs:{model}>{forms}</xs:{model}>")
    assert (tables.get("r_entry") == [{"name": "t2", "v": 7}]) == is_shared


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (json.dumps({"pets": [CAT]}), json.dumps({"pets": [DOG]})),
        (json.dumps(CAT), json.dumps(DOG)),
        ('{"data": [[1, 2]]}', json.dumps({"data": [[1, 2]] * 9})),
        ("<r><k>a</k><n>1</n></r>", PAIRS),
        (items(ICMS00, ICMS00), items(ICMS40)),
    ],
)
def test_published_columns_stay_where_a_first_run_would_move_them(folder, first, later):
    old, new = tables_after(folder(), first), tables_after(folder(), first, later)
    assert old.keys() <= new.keys()
    assert new.keys() != set(folder(first, later).nodes)
    assert not any(link.is_group or "[" in link.path for t in new.values() for link in t.down)


def test_kinds_keep_their_tables_as_files_come_and_go(bench):
    bench.run(None, {"a.json": json.dumps([CAT]), "b.json": json.dumps([DOG])})
    bench.run(None, {"c.json": json.dumps([FISH])})
    assert bench.column("fish", "fins") == [5]
    for name in ("b.json", "c.json"):
        (bench.inbox / name).unlink()
    bench.run(None, prune=True)
    assert bench.column("cat", "lives") == [9]


def test_a_released_store_keeps_its_one_table(bench):
    bench.write({"a.json": json.dumps({"pets": [CAT, DOG], "data": [["a", 1], ["b", 2]]})})
    assert released_treespec("run", "--source", bench.inbox, "--out", bench.out).returncode == 0
    bench.run(None, {"b.json": json.dumps({"pets": [FISH]})})
    assert bench.column("pets", "name") == ["Tom", "Rex", "Wanda"]
    assert bench.column("data_item", "value") == ["a", "1", "b", "2"]


@pytest.mark.parametrize(
    ("first", "later", "table", "last"),
    [
        (json.dumps([CAT, DOG]), json.dumps([FISH]), "fish", FISH),
        (json.dumps({"p": [CAT, DOG]}), json.dumps({"p": [CAT | {"n": 1}]}), "cat", CAT | {"n": 1}),
        ('[["a", 1], ["b", 2]]', '[["c", 3, 4]]', "record", {"item_1": "c", "item_3": 4}),
        (PAIRS, "<r><k>d</k><new>y</new></r>", "r_entry", {"k": "d", "new": "y"}),
        (
            items(ICMS00, ICMS40),
            items("<ICMS9><p>2</p></ICMS9>"),
            "icms",
            {"name": "ICMS9", "p": 2},
        ),
    ],
)
def test_an_update_goes_on_in_the_same_way(folder, first, later, table, last):
    made = folder(first)
    assert made.infer() == made.update()
    made.update(later)
    assert last.items() <= made.tables()[table][-1].items()


def random_json(chance, depth):
    def record():
        below = random_json(chance, depth - 1) if depth and chance.random() < 0.5 else {}
        return chance.choice([CAT, CAT, DOG, DOG, FISH, {"name": "?"}]) | below

    def row():
        return ["a", 1, chance.choice([None, 2.5, [1], CAT])][: chance.choice([3, 3, 3, 3, 2])]

    makers = {
        "pets": lambda: [record() for _ in range(chance.randint(0, 4))],
        "pet": lambda: chance.choice([record(), record(), None]),
        "data": lambda: [["x", "y", "z"]] * chance.randint(0, 1) + [row(), row()],
        "columns": lambda: ["p", "q", "r"],
        "2025-01-01": lambda: {"pets": [record(), record()], "item": row()},
    }
    return {name: makers[name]() for name in chance.sample(list(makers), 2)}


def random_xml(chance, depth):
    def value():
        inner = f"<d>{random_xml(chance, depth - 1)}</d>" if depth else "<e/>"
        return chance.choice(["<n>1</n>", "<s>x</s>", inner, f"<t>{chance.choice(taxes)}</t>"])

    taxes = [ICMS00, ICMS40] * 9 + [ICMS00 + ICMS40]
    pairs = "".join(f"<k>a</k>{value()}" for _ in range(chance.randint(1, 4)))
    return chance.choice(["", "", "<h/>"]) + pairs + chance.choice([""] * 9 + ["<z/>", value()])


def documents(seed):
    chance = random.Random(seed)
    if seed % 2:
        return [f"<r>{random_xml(chance, 2)}</r>" for _ in range(3)]
    roots = [[{}], [CAT, DOG]][seed % 4 // 2]
    return [json.dumps(chance.choice(roots) | random_json(chance, 2)) for _ in range(3)]


@pytest.mark.parametrize("seed", range(6))
def test_any_arrangement_takes_everything_in_any_order(folder, seed):
    made = folder(*documents(seed))
    assert made.tables()
    assert verify(made.path / "out").same == 3
    assert infer_spec(observe(made.files[::-1]), "test", ["data/*"]) == made.text
    assert made.text == made.update()


@pytest.mark.parametrize("seed", range(4))
def test_any_history_takes_everything(folder, seed):
    made = folder()
    for document in documents(seed):
        made.add(document)
        report = run(None, made.path / "own", source=made.path / "data", workers=1)
        assert (report.ok, report.unmapped, report.rejects) == (True, [], [])
