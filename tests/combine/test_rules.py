"""Dedup, case by case."""

import re
from itertools import permutations

import pytest

from tests.workbench import Workbench, canonical, files_in, many, records_spec, spec_of
from treespec_core import TreeSpec, TreespecError, explain, status

FIELDS = {"id": "@id", "v": {"path": "@v", "type": "int"}}


def orders_spec(line=None, join_key=None, fields=FIELDS, cardinality="many", **rule):
    child = many("line", join_key=join_key, cardinality=cardinality)
    root = {"table": "r", "fields": {}, "children": {"o": many("o"), "gone": many("gone")}}
    nodes = {
        "r": root,
        "o": {"table": "o", "fields": fields, "children": {"line": child}},
        "line": {"table": "line", "fields": {"n": "."}, **(line or {})},
        "gone": {"table": "gone", "fields": FIELDS},
    }
    rule = {"table": "o", "key": "id", "strategy": "last_wins", "cascade": True, **rule}
    return spec_of(nodes, batching={"dedup": rule})


def order(v, *lines, id=1):
    return f'<r><o id="{id}" v="{v}">{"".join(f"<line>{each}</line>" for each in lines)}</o></r>'


def gone(v):
    return f'<r><gone id="1" v="{v}"/></r>'


VERSIONED = {"order_by": "v", "deletes": {"table": "gone", "key": "id", "order_by": "v"}}


@pytest.mark.parametrize(
    ("documents", "versions", "lines"),
    [
        pytest.param([order(2, "b"), order(1, "a")], [2], ["b", "a"], id="late old copy"),
        pytest.param(
            [order(2, "b"), gone(3), order(1, "a")], [], [], id="late copy after a delete"
        ),
        pytest.param([order(2, "b"), gone(3), order(4, "c")], [4], ["c"], id="back after a delete"),
        pytest.param([order(3, "a"), gone(3)], [], [], id="a tie is not later"),
    ],
)
def test_versions_decide_in_whatever_order_files_arrive(tmp_path, documents, versions, lines):
    for attempt, arrivals in enumerate(permutations(documents)):
        bench = Workbench(tmp_path / str(attempt))
        for index, document in enumerate(arrivals):
            bench.run(orders_spec(**VERSIONED), {f"{index}.xml": document})
        assert (bench.column("o", "v"), bench.column("line", "n")) == (versions, lines)


def test_times_are_ordered_across_offsets(bench):
    fields = {**FIELDS, "at": {"path": "@at", "type": "datetime"}}
    records = (
        '<o id="1" v="2" at="2025-01-01T09:00Z"/><o id="1" v="1" at="2025-01-01T10:00+02:00"/>'
    )
    bench.run(orders_spec(fields=fields, order_by="at"), f"<r>{records}</r>")
    assert bench.column("o", "v") == [2]


def test_equal_siblings_are_separate_facts(bench):
    bench.run(orders_spec(), {"a.xml": order(1, "pay", "pay"), "b.xml": order(1, "pay", "pay")})
    assert bench.rows("line", "n", "_file") == [("pay", "b.xml")] * 2


def test_a_primary_key_holds_only_among_the_children_of_one_parent(bench):
    files = {"a.xml": order(1, 1, id="A"), "b.xml": order(1, 1, id="B")}
    bench.run(orders_spec(line={"primary_key": "n"}), files)
    assert bench.column("line", "n") == ["1", "1"]


def test_children_whose_join_key_differs_from_the_winners_go(bench):
    files = {"a.xml": order(1, "a"), "b.xml": order(2, "b"), "c.xml": order(2, "c")}
    bench.run(orders_spec(join_key="v"), files)
    assert bench.rows("line") == [(2, "c"), (2, "b")]


def test_a_member_of_one_is_adopted_only_where_the_winner_has_none(bench):
    spec = orders_spec(cardinality="one")
    bench.run(spec, {"a.xml": order(1, "a"), "b.xml": order(2, "b"), "c.xml": order(3)})
    assert bench.column("line", "n") == ["b"]


def test_without_cascade_all_children_stay_and_belong_to_the_winner(bench):
    spec = orders_spec(cascade=False, line={"primary_key": "n"}, join_key="v")
    bench.run(spec, {"a.xml": order(1, "a", "x"), "b.xml": order(2, "a")})
    ((winner,),) = bench.rows("o", "_id")
    assert bench.rows("line", "_parent_id", "v", "n") == [(winner, 2, n) for n in "aax"]
    trees = {name: canonical(text) for name, text in bench.rebuilt().items()}
    assert trees == {"a.xml": canonical("<r/>"), "b.xml": canonical(order(2, "a", "a", "x"))}


NESTED = records_spec(
    {"id": "@id"},
    children={"o": many("o")},
    batching={"dedup": {"table": "o", "key": "id", "strategy": "last_wins"}},
)


def test_without_cascade_nested_records_follow_their_parents_winners(bench):
    files = {
        "a.xml": '<r><o id="1"><o id="2"><o id="3"/></o><o id="4"><o id="5"/></o></o></r>',
        "b.xml": '<r><o id="1"/></r>',
        "c.xml": '<r><o id="2"/></r>',
    }
    bench.run(NESTED, files)
    assert {name: canonical(text) for name, text in bench.rebuilt().items()} == {
        "a.xml": canonical("<r/>"),
        "b.xml": canonical('<r><o id="1"><o id="4"><o id="5"/></o></o></r>'),
        "c.xml": canonical('<r><o id="2"><o id="3"/></o></r>'),
    }


def test_without_cascade_a_winner_inside_its_own_loser_is_refused(bench):
    with pytest.raises(TreespecError, match=r"inside its own losing copy, near a\.xml"):
        bench.run(NESTED, '<r><o id="1"><o id="2"><o id="1"/></o></o></r>')


def test_without_cascade_a_deleted_record_still_takes_its_children(bench):
    bench.run(orders_spec(cascade=False, **VERSIONED), {"a.xml": order(1, "a"), "b.xml": gone(2)})
    assert bench.rows("line") == []


def test_rows_without_a_key_are_kept_and_reported(bench):
    report = bench.run(orders_spec(), '<r><o v="1"/><o v="1"/></r>')
    assert (report.tables["o"].rows, report.tables["o"].keyless) == (2, 2)


def test_error_names_the_key_and_both_files_and_publishes_nothing(bench):
    spec = orders_spec(strategy="error", cascade=False)
    bench.run(spec, {"a.xml": order(1, id="K7")})
    with pytest.raises(ValueError, match=r"id=K7 is in a\.xml \(line 1\) and in b\.xml"):
        bench.run(spec, {"b.xml": order(2, id="K7")})
    assert bench.column("o", "v") == [1]


def test_a_cascade_spares_other_parents_rows_in_a_shared_table(bench):
    spec = spec_of(
        """
        r:
          table: r
          fields: {}
          children: {o: {node: o, cardinality: many}, note: &note {node: note, cardinality: many}}
        o: {table: o, fields: {id: "@id"}, children: {note: *note}}
        note: {table: note, fields: {n: .}}
        """,
        batching={
            "dedup": {"table": "o", "key": "id", "cascade": True, "tables": {"note": {"key": "n"}}}
        },
    )
    document = '<r><note>x</note><o id="1"><note>x</note></o></r>'
    bench.run(spec, {"a.xml": document, "b.xml": document})
    assert bench.rows("note", "_file", "_parent_table") == [
        ("a.xml", "r"),
        ("a.xml", "o"),
        ("b.xml", "r"),
    ]


def test_a_table_nested_in_itself_merges_at_every_depth(bench):
    rule = {"table": "o", "key": "id", "strategy": "last_wins", "cascade": True}
    spec = records_spec({"id": "@id"}, children={"o": many("o")}, batching={"dedup": rule})
    files = {
        "a.xml": '<r><o id="1"><o id="2"><o id="1"/></o></o></r>',
        "b.xml": '<r><o id="1"><o id="2"><o id="3"/></o></o></r>',
    }
    bench.run(spec, files)
    merged = '<r><o id="1"><o id="2"><o id="3"/><o id="1"/></o></o></r>'
    assert canonical(bench.rebuilt()["b.xml"]) == canonical(merged)


def test_several_rules_each_cover_their_own_table(bench):
    spec = orders_spec()
    rules = [spec.batching.dedup, spec.batching.dedup.model_copy(update={"table": "gone"})]
    spec.batching.dedup = rules
    bench.run(spec, {"a.xml": order(1), "b.xml": order(2), "c.xml": gone(1), "d.xml": gone(2)})
    assert (bench.column("o", "v"), bench.column("gone", "v")) == ([2], [2])


def test_a_key_that_no_file_of_an_open_node_has_is_named(bench):
    spec = records_spec(None, batching={"dedup": {"table": "o", "key": "order_id"}})
    with pytest.raises(ValueError, match="no file has it; did you mean 'orderId'"):
        bench.run(spec, '<r><o orderId="1"/></r>')


def test_history_has_each_version_with_its_own_children(bench):
    documents = [order(2, "b"), order(1, "a"), order(2, "b"), gone(3), order(5, "c")]
    bench.run(
        orders_spec(history=True, **VERSIONED), {f"{i}.xml": d for i, d in enumerate(documents)}
    )
    versions = bench.table("o_history").sort("v")
    assert versions.select("v", "_valid_from", "_valid_to").rows() == [
        (1, 1, 2),
        (2, 2, 3),
        (5, 5, None),
    ]
    lines = bench.table("line_history").sort("n")
    assert lines.select("n", "_valid_from", "_valid_to").rows() == [
        ("a", 1, 2),
        ("b", 2, 3),
        ("c", 5, None),
    ]
    assert lines["_parent_id"].to_list() == versions["_id"].to_list()


def test_history_with_no_order_by_is_dated_by_file(bench):
    bench.run(orders_spec(history=True), {"a.xml": order(1), "b.xml": order(2)})
    assert bench.rows("o_history", "_valid_from", "_valid_to") == [
        ("a.xml", "b.xml"),
        ("b.xml", None),
    ]


def test_copies_that_differ_only_below_are_two_versions(bench):
    files = {"1.xml": order(1, "a"), "2.xml": order(1, "b"), "3.xml": order(1, "b")}
    bench.run(orders_spec(order_by="v", history=True), files)
    assert bench.rows("line_history", "n", "_file") == [("a", "1.xml"), ("b", "3.xml")]


def test_notices_that_cannot_be_compared_with_their_records_are_refused(bench):
    data = orders_spec(**VERSIONED).to_dict()
    del data["nodes"]["gone"]["fields"]
    spec = TreeSpec.from_dict(data)
    assert bench.run(spec, {"1.xml": order(9), "2.xml": order(10)}).ok
    assert bench.column("o", "v") == [10]
    with pytest.raises(TreespecError, match=r"gone\.v is String and the record's v is Int64"):
        bench.run(spec, {"3.xml": gone(9)})
    assert status(bench.out).tables_are_behind


def test_a_file_whose_recurring_root_lost_has_no_tree(bench):
    nodes = {"n": {"table": "n", "fields": {"id": "@id"}, "children": {"n": many("n")}}}
    spec = spec_of(nodes, batching={"dedup": {"key": "id", "cascade": True}})
    files = {"a.xml": '<n id="1"><n id="2"/></n>', "b.xml": '<n id="1"><n id="3"/></n>'}
    assert bench.run(spec, files, trees=True).ok
    assert list(files_in(bench.out / "trees")) == ["a.xml"]
    assert "1 more with this key are nested" in explain(bench.out, ["3"]).records[0].reason


@pytest.mark.parametrize("blank", ["", "&#160;"])
def test_a_blank_key_is_no_key(bench, blank):
    files = {"1.xml": order(1, id=blank), "2.xml": order(2, id=blank)}
    files["3.xml"] = f'<r><gone id="{blank}" v="3"/></r>'
    report = bench.run(orders_spec(**VERSIONED), files)
    assert (bench.column("o", "v"), report.tables["o"].keyless) == ([1, 2], 2)


def test_children_with_blank_keys_all_stay(bench):
    bench.run(orders_spec(line={"primary_key": "n"}), order(1, "", " ", "a", "a"))
    assert bench.column("line", "n") == ["", "", "a"]


def test_keys_that_differ_only_in_a_rejected_part_are_not_merged(bench):
    files = {"1.xml": order("1a"), "2.xml": order("1b"), "3.xml": order(1), "4.xml": order(1)}
    report = bench.run(orders_spec(key=["id", "v"]), files)
    assert bench.rows("o", "id", "_file") == [("1", "1.xml"), ("1", "2.xml"), ("1", "4.xml")]
    assert report.tables["o"].keyless == 2


@pytest.mark.parametrize("kind", ["string", "int", "decimal", "float", "date", "time", "datetime"])
def test_one_version_is_current_when_none_says_how_late_it_is(bench, kind):
    fields = {**FIELDS, "at": {"path": "@at", "type": kind}}
    spec = orders_spec(fields=fields, order_by="at", history=True)
    bench.run(spec, {"1.xml": order(1, "a"), "2.xml": order(2, "b"), "3.xml": order(3, "c")})
    for table, column, current in (("o_history", "v", 3), ("line_history", "n", "c")):
        versions = bench.rows(table, column, "_valid_to")
        assert (len(versions), [v for v, until in versions if until is None]) == (3, [current])


def test_copies_that_differ_only_in_a_rejected_text_are_two_versions(bench):
    spec = orders_spec(order_by="id", history=True)
    bench.run(spec, {"1.xml": order("x"), "2.xml": order("y"), "3.xml": order("y")})
    assert bench.column("o_history", "_file") == ["1.xml", "3.xml"]


def test_a_propagated_key_that_no_file_has_is_named(bench, caplog):
    bench.run(spec_of({"r": {"table": "r"}}, propagate_keys=["bacth"]), '<r batch="1"/>')
    assert "'bacth' of propagate_keys; did you mean 'batch'?" in caplog.text


def test_different_rejected_texts_are_not_merged(bench):
    spec = orders_spec(line={"fields": {"n": {"path": ".", "type": "int"}}})
    bench.run(spec, {"1.xml": order(1, "01", "x", "y"), "2.xml": order(2, "1", "y", "z")})
    texts = re.findall("<line>(.*?)<", bench.rebuilt()["2.xml"])
    assert texts == ["1", "y", "z", "x"]
