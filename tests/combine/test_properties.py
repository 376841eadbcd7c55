from collections import Counter

import polars as pl
from hypothesis import given, settings, strategies as st
from lxml import etree

from tests.combine.model import TAGS, Item, document, expected_trees, outline
from tests.workbench import Workbench, many, spec_of
from treespec_core import BatchFlattener, DedupConfig, apply_cascade_dedup

KEYS, VALUES = st.sampled_from(["a", "b", "c", None]), st.sampled_from("xy")
VERSIONS = st.sampled_from([None, 1, 2, 3])
STRATEGIES = st.sampled_from(["first_wins", "last_wins"])
DIAGNOSES = st.lists(st.builds(Item, KEYS, VALUES), max_size=3)
ENCOUNTERS = st.lists(st.builds(Item, KEYS, VALUES, DIAGNOSES), max_size=3)
PATIENTS = st.builds(Item, KEYS, VALUES, ENCOUNTERS, VERSIONS)
NOTICES = st.builds(Item, KEYS, st.just("gone"), version=VERSIONS)
CONTENTS = st.lists(st.one_of(PATIENTS, PATIENTS, PATIENTS, NOTICES), min_size=1, max_size=4)
FILES = st.fixed_dictionaries(dict.fromkeys(("1.xml", "2.xml", "3.xml"), CONTENTS))


@st.composite
def rules(draw):
    rule = {"table": "p", "key": ["key"], "strategy": draw(STRATEGIES), "cascade": True}
    if draw(st.booleans()):
        rule["order_by"] = ["version"]
    if draw(st.booleans()):
        timed = {"order_by": ["version"]} if "order_by" in rule and draw(st.booleans()) else {}
        rule["deletes"] = {"table": "gone", "key": ["key"], **timed}
    if draw(st.integers(0, 3)) == 0:
        return rule | {"children": "replace"}
    overridden = draw(st.sampled_from(["", "", "e", "d", "ed"]))
    return rule | {
        "tables": {t: {"key": ["key"], "strategy": draw(STRATEGIES)} for t in overridden}
    }


def spec_for(rule, keyed=(True, True, True), joins=(None, None)):
    fields = {"key": "@key", "value": "@value"}
    timed = {**fields, "version": {"path": "@version", "type": "int"}}
    nodes = {
        "r": {"fields": {}, "children": {"p": many("p"), "gone": many("gone")}},
        "p": {"fields": timed, "children": {"e": many("e", join_key=joins[0])}},
        "e": {"fields": fields, "children": {"d": many("d", join_key=joins[1])}},
        "d": {"fields": fields},
        "gone": {"fields": timed},
    }
    for tag, has_key in zip(TAGS, keyed, strict=True):
        nodes[tag]["primary_key"] = ["key"] if has_key else []
    return spec_of({n: {"table": n, **node} for n, node in nodes.items()}, batching={"dedup": rule})


def items_in_tables(tables, depth=0, parent=None):
    rows = tables[TAGS[depth]] if depth < len(TAGS) else pl.DataFrame()
    return [
        Item(
            row["key"],
            row["value"],
            items_in_tables(tables, depth + 1, row["_id"]),
            file=row["_file"],
        )
        for row in rows.to_dicts()
        if parent in (None, row["_parent_id"])
    ]


def items_in_element(element):
    children = (child for child in element if child.tag != "gone")
    return [
        Item(child.get("key"), child.get("value"), items_in_element(child)) for child in children
    ]


@settings(max_examples=50)
@given(files=FILES, rule=rules(), keyed=st.tuples(st.just(True), st.booleans(), st.booleans()))
def test_tables_and_trees_agree_with_the_model(tmp_path_factory, files, rule, keyed):
    bench = Workbench(tmp_path_factory.mktemp("model"))
    bench.run(spec_for(rule, keyed), {name: document(items) for name, items in files.items()})
    tables, trees = bench.tables(), bench.rebuilt()
    patients = items_in_tables(tables)

    for name, expected in expected_trees(files, rule, keyed).items():
        assert outline([each for each in patients if each.file == name]) == outline(expected)
        assert outline(items_in_element(etree.fromstring(trees[name].encode()))) == outline(
            expected
        )
    for parent, child in ("pe", "ed"):
        assert set(tables[child]["_parent_id"]) <= set(tables[parent]["_id"])


@settings(max_examples=15)
@given(files=FILES, rule=rules())
def test_building_and_flattening_again_gives_the_same_tables(tmp_path_factory, files, rule):
    first, second = (Workbench(tmp_path_factory.mktemp("again")) for _ in range(2))
    joins = ({"patient": "key"}, {"patient": "patient", "encounter": "key"})
    first.run(spec_for(rule, joins=joins), {name: document(items) for name, items in files.items()})
    second.run(spec_for(None, joins=joins), first.rebuilt())
    for table in (*TAGS, "gone"):
        assert Counter(second.rows(table)) == Counter(first.rows(table))


@settings(max_examples=15)
@given(
    files=FILES,
    strategy=STRATEGIES,
    children=st.sampled_from(["merge", "replace"]),
    alone=ENCOUNTERS,
)
def test_a_record_that_was_never_duplicated_loses_no_rows(
    tmp_path_factory, files, strategy, children, alone
):
    bench = Workbench(tmp_path_factory.mktemp("alone"))
    record = Item("alone", "x", alone)
    files["2.xml"].append(record)
    rule = {"table": "p", "key": "key", "strategy": strategy, "cascade": True, "children": children}
    bench.run(
        spec_for(rule, (True, False, False)), {n: document(items) for n, items in files.items()}
    )
    found = [each for each in items_in_tables(bench.tables()) if each.key == "alone"]
    assert outline(found) == outline([record])


def with_unique_keys(items, above=""):
    """No key recurs under another parent, and none is null."""
    keyed = ((above + (item.key or "n"), item) for item in items if item.value != "gone")
    return [Item(key, item.value, with_unique_keys(item.children, key)) for key, item in keyed]


@settings(max_examples=30)
@given(files=FILES, strategy=STRATEGIES)
def test_the_cascade_on_plain_rows_agrees(tmp_path_factory, files, strategy):
    bench = Workbench(tmp_path_factory.mktemp("plain"))
    bench.write({name: document(with_unique_keys(items)) for name, items in files.items()})
    rule = {"table": "p", "key": ["key"], "strategy": strategy, "cascade": True}
    joins = ({"patient": "key"}, {"encounter": "key"})
    combined = BatchFlattener(spec_for(rule, joins=joins)).flatten_batch(bench.inbox)
    stacked = BatchFlattener(spec_for(None, joins=joins)).flatten_batch(bench.inbox)

    names = {"p": "patient", "e": "encounter", "d": "diagnosis"}
    plain = apply_cascade_dedup(
        {t: [{**row, names[t]: row["key"]} for row in stacked[t]] for t in TAGS},
        DedupConfig(key=["patient"], strategy=strategy, cascade=True),
        {"d": "encounter", "e": "patient"},
        "p",
        {"e": "encounter", "d": ["diagnosis"]},
    )
    for table in TAGS:
        assert sorted((row["key"], row["value"]) for row in plain[table]) == sorted(
            (row["key"], row["value"]) for row in combined[table]
        )
