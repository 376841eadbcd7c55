"""Which whitespace is data, and which texts a typed field refuses."""

import json
from dataclasses import dataclass

import polars as pl
import pytest

from tests.workbench import canonical, records_spec, spec_of
from treespec_core import BatchFlattener, parse_xml
from treespec_core.errors import SourceError

STRINGS = [" the", "the", "\n", "", "    return x\r\n"]
INT = {"path": "n", "type": "int"}


@dataclass
class Item:
    t: str | None = None
    n: int | None = None


@dataclass
class Items:
    o: list[Item]


def by_classes(bench):
    children = {"o": {"node": "o", "cardinality": "many"}}
    spec = spec_of({"r": {"table": "r", "children": children}, "o": {"table": "o"}})
    return BatchFlattener(spec, root_class=Items).flatten_batch(bench.inbox / "*")


def test_json_strings_are_as_written(bench):
    fields = {"t": "t", "trimmed": {"path": "t", "trim": True}, "n": INT}
    probe = {"source_columns": {"batch": {"from": "attribute", "path": "batch"}}}
    document = json.dumps({"batch": " b", "o": [{"t": text, "n": " 1 "} for text in STRINGS]})
    bench.run(records_spec(fields, batching=probe), {"a.json": document})
    assert bench.rows("o") == [(text, text.strip(), 1, " b") for text in STRINGS]
    bench.assert_lossless()
    assert [(row["t"], row["n"]) for row in by_classes(bench)["o"]] == [(t, 1) for t in STRINGS]


def test_an_open_node_keeps_blank_json_strings(bench):
    bench.run(records_spec(None), {"a.json": json.dumps({"o": [*STRINGS, {"t": " a"}]})})
    assert bench.rows("o", "value", "t") == [*((text, None) for text in STRINGS), (None, " a")]
    bench.assert_lossless()


PRESERVED = """<r xml:space="preserve">
<o><t> a </t><n> 1 </n></o>
<o xml:space="default"><t> b </t></o>
<o xml:space="default"><t> <i xml:space="preserve"> c</i>d </t></o>
<o><t> </t></o>
<o><t> e<!-- and --> </t></o>
</r>"""
KEPT = [" a ", "b", " cd", " ", " e "]


def test_xml_space_is_inherited_and_ended(bench):
    fields = {"t": "t", "trimmed": {"path": "t", "trim": True}, "n": INT}
    bench.run(records_spec(fields), PRESERVED)
    assert bench.rows("o", "t", "trimmed") == [(text, text.strip()) for text in KEPT]
    assert bench.column("o", "n")[0] == 1
    bench.assert_lossless()
    assert [item.t for item in parse_xml(bench.inbox / "a.xml", Items).o] == KEPT
    bench.run(records_spec(None))
    assert bench.column("o", "t") == KEPT


def test_a_condition_sees_the_text_that_a_field_would(bench):
    files = {
        "a.json": '{"o": {"v": [{"k": " a", "t": "1"}, {"k": "a", "t": "2"}]}}',
        "b.xml": '<r><o><v><k xml:space="preserve"> a</k><t>1</t></v>'
        "<v><k> a</k><t>2</t></v></o></r>",
    }
    bench.run(records_spec({"spaced": "v[k=' a']/t", "plain": "v[k='a']/t"}), files)
    assert bench.rows("o") == [("1", "2")] * 2


def test_an_edit_replaces_the_blanks_that_were_in_the_cell(bench):
    xml = '<r><o><t xml:space="preserve">{}</t></o></r>'
    bench.run(records_spec({"t": "t"}), {"a.json": '{"o": {"t": " a"}}', "b.xml": xml.format(" a")})
    rebuilt = bench.rebuilt({"o": bench.table("o").with_columns(t=pl.lit("b "))})
    assert json.loads(rebuilt["a.json"]) == {"o": {"t": "b "}}
    assert canonical(rebuilt["b.xml"]) == canonical(xml.format("b "))


def test_a_typed_field_rejects_several_texts_and_json_objects(bench):
    contents = ["<x>1</x><y>2</y>", "10<sup>2</sup>", " <x>3</x> <y/> ", "4<!-- c -->5"]
    files = {
        "a.xml": f"<r>{''.join(f'<o><n>{each}</n></o>' for each in contents)}</r>",
        "b.json": '{"o": [{"n": {"x": 1}}, {"n": [[1, 2]]}, {"n": {}}]}',
    }
    bench.run(records_spec({"n": INT, "t": "n"}), files)
    numbers, rejected = [None, None, 3, 45, None, None, None], ["1 | 2", "10 | 2", "{...}", "[...]"]
    assert bench.column("o", "n") == numbers
    assert bench.column("o", "t")[:2] == ["12", "102"]
    assert bench.column("_rejects", "text") == rejected
    bench.assert_lossless()
    tables = by_classes(bench)
    assert [row["n"] for row in tables["o"]] == numbers
    assert [row["text"] for row in tables["_rejects"]] == rejected
    with pytest.raises(SourceError, match="does not fit n"):
        parse_xml(bench.inbox / "a.xml", Items)


def test_a_rejected_cell_can_be_given_a_value(bench):
    files = {"a.json": '{"o": {"n": {"x": 1}}}', "b.xml": "<r><o><n><x>1</x><y>2</y></n></o></r>"}
    bench.run(records_spec({"n": INT}), files)
    rebuilt = bench.rebuilt({"o": bench.table("o").with_columns(n=7)})
    assert [canonical(text) for text in rebuilt.values()] == [
        {"o": {"n": 7}},
        "<r><o><n>7</n></o></r>",
    ]
