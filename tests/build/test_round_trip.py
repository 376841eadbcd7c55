import shutil
from random import Random

import pytest
from hypothesis import given, settings, strategies as st
from lxml import etree

from tests.flatten.random_cases import random_json, random_spec, random_xml
from tests.workbench import Workbench, canonical, many, records_spec, spec_of
from treespec_core import verify

TEXTS = st.sampled_from(
    ["", "", "\n  ", " ", "text", " 1.50 ", "007", "a &amp; &lt;b&gt;&#13;", "é"]
)
ASIDES = st.sampled_from(["<!-- note -->", "<?target data?>", "<![CDATA[<o/>]]>"])
NAMES = st.sampled_from(["o", "o", "a", "b", "x:a", "y:o"])
ATTRIBUTES = st.lists(
    st.sampled_from(
        [
            'k="1"',
            'x:k=" 2&#9;&quot;"',
            'xsi:nil="true"',
            'xsi:type="x:T"',
            'xml:lang="es"',
            'xmlns:y="urn:other"',
            'xmlns="urn:default"',
        ]
    ),
    unique=True,
    max_size=3,
)


def elements(content):
    def markup(name, attributes, inner):
        return f"<{' '.join([name, *attributes])}>{''.join(inner)}</{name}>"

    return st.builds(markup, NAMES, ATTRIBUTES, st.lists(content, max_size=4))


CONTENT = st.recursive(
    TEXTS | ASIDES, lambda inner: elements(inner) | elements(inner), max_leaves=20
)
DOCUMENTS = st.builds(
    '{}<o xmlns:x="urn:x" xmlns:y="urn:y" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">{}<b/></o>{}'.format,
    st.sampled_from(["", "<!--before--><?p?>"]),
    st.lists(elements(CONTENT) | TEXTS, min_size=1, max_size=4).map("".join),
    st.sampled_from(["", "<!--after-->"]),
)
NARROW = {
    "amount": {"path": "a", "type": "decimal"},
    "k": {"path": "@k", "type": "int"},
    "chosen": "b[@k='1']",
    "markup": {"path": "b/a", "type": "xml"},
    "through_a_child": "o/a",
}
SPECS = {
    "open": spec_of({"o": {"table": "o", "children": {"o": many("o")}}}),
    "narrow": spec_of({"o": {"table": "o", "fields": NARROW, "children": {"o": many("o")}}}),
    "own text": spec_of(
        {
            "o": {
                "table": "o",
                "fields": {"text": "."},
                "children": {"o": many("o", "a/o"), "b": many("o", "b")},
            }
        }
    ),
    "inferred": None,
}


@pytest.mark.parametrize("name", SPECS)
@settings(max_examples=12)
@given(documents=st.lists(DOCUMENTS, min_size=8, max_size=8))
def test_any_document_is_rebuilt(tmp_path_factory, name, documents):
    bench = Workbench(tmp_path_factory.mktemp("round_trip"))
    assert bench.run(SPECS[name], {f"{i}.xml": each for i, each in enumerate(documents)}).ok
    bench.assert_lossless()
    assert bench.rebuilt() == bench.rebuilt(original=True)
    assert verify(bench.out).same == len(documents)


@pytest.mark.parametrize("seed", range(6))
def test_any_spec_rebuilds_what_it_read(bench, seed):
    random = Random(seed)
    spec = random_spec(random)
    spec.meta.unmapped = "keep"
    # The comparison's parser leaves an entity's elements outside the default namespace.
    files = {f"{n}.xml": random_xml(random).replace(b"&marked;", b"") for n in range(6)}
    bench.run(spec, files | {f"{n}.json": random_json(random, False) for n in range(4)})
    report = verify(bench.out)
    assert report.different == {}
    assert report.same


def test_originals_need_no_sources_and_have_the_losing_copies(bench):
    spec = records_spec({"id": "@id"}, batching={"dedup": {"table": "o", "key": "id"}})
    document = '<r><o id="1">first</o><o id="1">second</o></r>'
    bench.run(spec, document)
    shutil.rmtree(bench.inbox)
    assert canonical(bench.rebuilt(original=True)["a.xml"]) == document
    assert canonical(bench.rebuilt()["a.xml"]) == '<r><o id="1">first</o></r>'


def merging_spec(path):
    rule = {"table": "o", "key": "id", "strategy": "last_wins", "cascade": True}
    nodes = {"n": {"table": "n", "fields": {"v": "v"}}}
    children = {"n": many("n", path)}
    return records_spec({"id": "@id"}, children=children, nodes=nodes, batching={"dedup": rule})


def test_an_adopted_row_keeps_its_namespaces_and_gets_its_wrapper(bench):
    files = {
        "a.xml": '<r xmlns:p="urn:a"><o id="1"><w><n><p:v>1</p:v><extra t="p:T"/></n></w></o></r>',
        "b.xml": '<r xmlns="urn:r" xmlns:p="urn:b"><o id="1"/></r>',
    }
    bench.run(merging_spec("w/n"), files)
    root = etree.fromstring(bench.rebuilt()["b.xml"].encode())
    assert [e.tag for e in root.iter()] == [
        "{urn:r}r",
        "{urn:r}o",
        "{urn:r}w",
        "n",
        "{urn:a}v",
        "extra",
    ]
    assert root.find(".//extra").nsmap["p"] == "urn:a"


def test_a_row_can_be_adopted_from_the_other_format(bench):
    files = {
        "a.xml": '<r><o id="1"><n><v>x</v></n></o></r>',
        "b.json": '{"o": [{"id": 1}, {"id": 2, "n": [{"v": "y"}]}]}',
        "c.xml": '<r><o id="2"/></r>',
    }
    bench.run(merging_spec("n"), files)
    rebuilt = bench.rebuilt()
    assert canonical(rebuilt["b.json"]) == {"o": [{"id": 1, "n": [{"v": "x"}]}]}
    assert canonical(rebuilt["c.xml"]) == '<r><o id="2"><n><v>y</v></n></o></r>'


@pytest.mark.parametrize(
    ("name", "before", "after", "path", "line"),
    [
        ("a.xml", "<r>\n<o>\n<t>1</t></o></r>", "<r>\n<o>\n<t>2</t></o></r>", "/r/o/t", 3),
        ("a.xml", '<r><o k="1"/></r>', '<r>\n<o k="2"/></r>', "/r/o", 2),
        ("a.xml", "<r><o/></r>", "<r><o/><o/></r>", "/r/o", 1),
        ("a.xml", "<r><o/></r>", "<r><!--new--><o/></r>", "/r", 1),
        ("a.xml", '<r xmlns:p="urn:a">p:x<o/></r>', '<r xmlns:p="urn:b">p:x<o/></r>', "/r", 1),
        ("a.json", '{"o": [{"t": 1}]}', '{"o": [{"t": true}]}', "/o/0/t", 1),
        ("a.json", '{"o": []}', '{"o": [], "new": null}', "/new", 1),
    ],
)
def test_verify_points_at_the_first_difference(bench, name, before, after, path, line):
    bench.run(records_spec({"t": "t"}), {name: before})
    assert verify(bench.out).ok
    bench.write({name: after})
    report = verify(bench.out)
    assert (report.different[name].path, report.different[name].line) == (path, line)
    assert (report.ok, report.changed) == (False, [name])


def test_verify_finds_what_a_spec_drops_and_says_what_it_could_not_check(bench):
    bench.run(records_spec({}, unmapped="drop"), {"a.xml": "<r><x/></r>", "b.xml": "<r/>"})
    (bench.inbox / "b.xml").unlink()
    report = verify(bench.out)
    assert (report.different["a.xml"].path, report.changed) == ("/r/x", [])
    assert "no longer at" in report.unchecked["b.xml"]
