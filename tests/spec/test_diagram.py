import treespec_core
from treespec_core.spec.tree_spec import TreeSpec


def diagram(nodes, keys_only=False, **rest):
    spec = TreeSpec.from_dict({"meta": {"name": "t", "root_element": "A"}, "nodes": nodes, **rest})
    return [line.strip() for line in treespec_core.diagram(spec, keys_only).splitlines()]


ORDERS = {
    "A": {
        "table": "orders",
        "primary_key": ["no"],
        "fields": {"no": {"type": "int"}, "country": "Country"},
        "children": {"lines": {"node": "B", "cardinality": "many", "join_key": {"order": "no"}}},
    },
    "B": {"table": "lines", "fields": {"price": {"type": "decimal"}}},
}


def test_tables_columns_and_keys():
    assert diagram(ORDERS) == [
        "erDiagram",
        *('"orders" {', "int _id PK", "int no UK", "string country", "}"),
        *('"lines" {', "int _id PK", "int _parent_id FK", "decimal price", "int order FK", "}"),
        '"orders" ||--o{ "lines" : "lines"',
    ]


def test_keys_only():
    assert set(diagram(ORDERS)) - set(diagram(ORDERS, True)) == {"string country", "decimal price"}


def test_a_row_of_a_shared_table_may_belong_elsewhere():
    part = {"part": {"node": "B", "cardinality": "one"}}
    lines = diagram({"A": {"table": "a", "children": part}, "B": {"table": "b", "children": part}})
    assert lines[-2:] == ['"a" |o--o| "b" : "part"', '"b" |o--o| "b" : "part"']
    assert "string _parent_table FK" in lines


def test_dedup_keys_and_code_lists():
    countries = {"source": "c.csv", "key": "iso", "columns": ["orders.country"]}
    lines = diagram(
        ORDERS, batching={"dedup": {"key": "country"}}, code_lists={"places": countries}
    )
    assert "string country UK, FK" in lines
    assert lines[-4:] == [
        '"places" {',
        "string iso UK",
        "}",
        '"places" |o..o{ "orders" : "country"',
    ]


def test_awkward_names_stay_text():
    fields = {'a "b" }': "a", "1st": "b", "pk": "c"}
    assert diagram({"A": {"table": "my table", "fields": fields}})[1:] == [
        '"my table" {',
        "int _id PK",
        'string a__b___ "a #34;b#34; #125;"',
        'string _1st "1st"',
        'string _pk "pk"',
        "}",
    ]
