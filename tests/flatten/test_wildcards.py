"""Names that are data: the step `*` and the path `name()`."""

import json
from datetime import date
from random import Random

import polars as pl
import pytest

from tests.flatten.random_cases import random_json, random_xml
from tests.workbench import canonical, many, spec_of
from treespec_core import TreeBuilder, TreeFlattener, TreespecError, verify


def keyed(path="*", fields=None, *, above=None, **meta):
    root = {"table": "r", "fields": above or {}, "children": {"keys": many("k", path)}}
    return spec_of({"r": root, "k": {"table": "k", "fields": fields or NAMED}}, **meta)


NAMED = {"name": "name()", "value": "."}
FACTS = '<r xmlns="urn:d" xmlns:us="urn:us"><us:Cash>1</us:Cash><Debt>2</Debt><Nil/></r>'


def test_json_names_are_as_written(bench):
    names = ["2025-03-09", "a-b", "a_b", "@a/b", "", " x ", "*", "_x20_", "\x00", "é\n"]
    bench.run(keyed("by/*"), {"a.json": json.dumps({"by": dict.fromkeys(names, "v")})})
    assert bench.column("k", "name") == names
    bench.assert_lossless()


def test_a_null_has_a_row_and_an_array_one_for_each_item(bench):
    bench.run(keyed(), {"a.json": '{"a": null, "b": [1, 2], "c": [], "d": [3]}'})
    assert bench.rows("k") == [("a", None), ("b", "1"), ("b", "2"), ("d", "3")]
    bench.assert_lossless()


def test_xml_names_have_their_prefixes(bench):
    bench.run(keyed(above={"root": "name()"}), FACTS)
    assert (bench.rows("r"), bench.column("k", "name")) == ([("r",)], ["us:Cash", "Debt", "Nil"])
    bench.assert_lossless()


def test_anything_more_specific_comes_first(bench):
    spec = keyed(above={"id": "id", "by": "meta/by", "net": "sum[@of='net']"})
    sums = '<sum of="gross">3</sum><sum of="net">4</sum>'
    report = bench.run(spec, f"<r><id>1</id><a>2</a><meta><by>me</by></meta>{sums}</r>")
    assert bench.rows("r") == [("1", "me", "4")]
    assert bench.rows("k") == [("a", "2"), ("sum", "3")]
    assert [(each.path, each.count) for each in report.unmapped] == [("/r/*/@of", 1)]


def test_a_tree_of_dicts_has_keys_too():
    spec = keyed("keys/*", above={"base": "keys/base"})
    tables = TreeFlattener(spec).flatten({"keys": {"base": "EUR", "a": "1", "b": ["2"], "c": None}})
    rows = [(row["name"], row["value"]) for row in tables["k"]]
    assert rows == [("a", "1"), ("b", "2"), ("c", None)]
    assert TreeFlattener(spec).flatten(TreeBuilder(spec).build(tables)) == tables


def test_a_quoted_star_is_a_name(bench):
    bench.run(keyed("'*'"), {"a.json": '{"*": 1, "b": 2}'})
    assert bench.rows("k") == [("*", "1")]


def test_a_name_can_have_a_type(bench):
    spec = keyed(fields={"day": {"path": "name()", "type": "date", "format": "%d.%m.%Y"}})
    report = bench.run(spec, {"a.json": '{"9.3.2025": {}, "latest": {}, "": {}}'})
    assert bench.column("k", "day") == [date(2025, 3, 9), None, None]
    assert len(report.rejects) == 1
    bench.assert_lossless()


@pytest.mark.parametrize("seed", range(2))
def test_any_document_is_rebuilt(bench, seed):
    random = Random(seed)
    node = {"fields": {**NAMED, "b": "a/b"}, "children": {"keys": many("k", "*")}}
    # libxml2 gives no namespace to an element in an entity, so verify would point at that.
    files = {f"{n}.xml": random_xml(random).replace(b"&marked;", b"x") for n in range(8)}
    files |= {f"{n}.json": random_json(random, False) for n in range(8)}
    assert bench.run(spec_of({"r": {"table": "r", **node}, "k": {"table": "k", **node}}), files).ok
    assert verify(bench.out).same == 16


@pytest.mark.parametrize(
    ("child", "field", "message"),
    [
        ("*/a", ".", "only the last step"),
        ("a[*='1']", ".", "only the last step"),
        ("@*", ".", "no '@' or prefix"),
        ("name()", ".", "must end in an element"),
        ("a", "b/*", "a field reads one element"),
        ("a", "b/name()", "stands alone"),
    ],
)
def test_other_uses_are_refused(child, field, message):
    with pytest.raises(TreespecError, match=message):
        keyed(child, {"f": field})


def edited(bench, key, text, renames=None, added=(), path="*"):
    bench.run(keyed(path), {key: text})
    rows = bench.table("k").with_columns(pl.col("name").replace(renames or {}))
    parent = bench.column("r", "_id")[0]
    new = [pl.DataFrame({"_parent_id": [parent], "name": [n], "value": ["new"]}) for n in added]
    return bench.rebuilt({"k": pl.concat([rows, *new], how="diagonal_relaxed")}).get(key)


def test_xml_elements_are_renamed_and_added(bench):
    renames = {"us:Cash": "Bank", "Debt": "us:Loan", "Nil": "None"}
    assert canonical(edited(bench, "a.xml", FACTS, renames, ["us:Tax", "Rent"])) == (
        '<r xmlns="urn:d" xmlns:us="urn:us"><Bank>1</Bank><us:Loan>2</us:Loan><None></None>'
        "<us:Tax>new</us:Tax><Rent>new</Rent></r>"
    )


@pytest.mark.parametrize(
    ("before", "renames", "added", "after"),
    [
        ({"a": 1, "b": 2}, {"a": "b", "b": "x y"}, ["@c"], {"b": 1, "x y": 2, "@c": "new"}),
        ({"a": [1], "b": 2}, {"a": "b", "b": "a"}, [], {"b": [1], "a": 2}),
        ({"a": [1], "b": [2]}, {}, ["a", "c"], {"a": [1, "new"], "b": [2], "c": ["new"]}),
        ({"a": [1], "b": 2}, {}, ["a"], {"a": [1, "new"], "b": 2}),
        (None, {}, ["unnamed"], {"unnamed": "new"}),
    ],
)
def test_json_members_are_renamed_and_added(bench, before, renames, added, after):
    text = edited(bench, "a.json", json.dumps({"by": before}), renames, added, "by/*")
    assert json.loads(text) == {"by": after}


@pytest.mark.parametrize(
    ("key", "text", "renames", "added", "message"),
    [
        ("a.xml", FACTS, {"Debt": "two words"}, [], "cannot be the name of an XML element"),
        ("a.xml", FACTS, {"Debt": "eu:Debt"}, [], "is not declared"),
        ("a.xml", FACTS, {"Debt": None}, [], "needs one name"),
        ("a.xml", FACTS, {}, [None], "needs one name"),
        ("a.json", '{"a": 1, "b": 2}', {"a": "b"}, [], "two members named 'b'"),
        ("a.json", '{"a": 1, "b": [2]}', {}, ["a"], "two members named 'a'"),
        ("a.json", "[[1]]", {"item": "b"}, [], "no name to change"),
    ],
)
def test_a_name_that_cannot_be_written_is_refused(bench, key, text, renames, added, message):
    assert edited(bench, key, text, renames, added) is None
    assert message in bench.build_failures[key]
