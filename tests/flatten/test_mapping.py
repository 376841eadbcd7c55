"""What fields and children take from a document, and what is left over."""

import pytest

from tests.workbench import canonical, many, records_spec, spec_of

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


@pytest.mark.parametrize(
    ("fields", "records", "rows", "unmapped"),
    [
        pytest.param({"t": "t"}, "<o><t>a</t><t>b</t></o>", [("a",)], {"/r/o/t": 1}, id="repeat"),
        pytest.param(
            {"w": "w", "unit": "w/@unit"},
            '<o><w>3</w></o><o><w unit="kg">4</w></o><o><w>5</w><w unit="g">6</w></o>',
            [("3", None), ("4", "kg"), ("5", None)],
            {"/r/o/w": 1},
            id="optional attribute",
        ),
        pytest.param(
            {"n": "n"},
            f'<o><n/></o><o/><o><n {XSI} xsi:nil="true"/></o>',
            [("",), (None,), (None,)],
            {},
            id="empty, absent, nil",
        ),
        pytest.param({"g": "gift/g"}, "<o><gift/></o><o/>", [(None,), (None,)], {}, id="container"),
        pytest.param(
            {"t": "t"},
            "<o><t>Salt <i>and</i> ice</t></o><o><t><b>a</b> <i>b</i><!--c--></t></o>",
            [("Salt and ice",), ("a b",)],
            {},
            id="inline markup",
        ),
        pytest.param({"m": "m"}, "<o><m><![CDATA[<o/>]]></m></o>", [("<o/>",)], {}, id="CDATA"),
        pytest.param(
            {"a": "t", "b": {"path": "u", "trim": False}},
            "<o><t>\n x\u00a0</t><u> y&#13;</u></o>",
            [("x\u00a0", " y\r")],
            {},
            id="trim",
        ),
        pytest.param(
            {"x": {"path": "t", "type": "xml"}, "i": "t/i", "all": "t"},
            '<o><t>a &amp; <i k="1">b</i></t></o>',
            [('a &amp; <i k="1">b</i>', "b", "a & b")],
            {},
            id="markup",
        ),
        pytest.param(
            {"code": "V[@c='code']/S", "closing": "Bal[Tp/Cd='CLBD']/Amt"},
            '<o><V c="name"><S>x</S></V><V c="code"><S>1</S></V>'
            "<Bal><Amt>5</Amt><Tp><Cd>OPBD</Cd></Tp></Bal>"
            "<Bal><Amt>7</Amt><Tp><Cd>CLBD</Cd></Tp></Bal></o>",
            [("1", "7")],
            {"/r/o/V": 1, "/r/o/Bal": 1},
            id="conditions",
        ),
        pytest.param(
            {"text": ".", "k": "@k"},
            '<o k="&quot;&#10;1">x</o>',
            [("x", '"\n1')],
            {},
            id="own text",
        ),
        pytest.param(
            {"a": "a"},
            '<o z="1">stray<a>1</a><b><c/></b><b/></o>',
            [("1",)],
            {"/r/o/@z": 1, "/r/o/text()": 1, "/r/o/b": 2},
            id="unmapped",
        ),
        pytest.param(
            {"unit_price": None},
            '<o UnitPrice="1"/><o><unitPrice>2</unitPrice></o>',
            [("1",), ("2",)],
            {},
            id="no path",
        ),
        pytest.param({"a": "a", "b": "@b"}, "", [], {}, id="no records"),
    ],
)
def test_fields(bench, fields, records, rows, unmapped):
    report = bench.run(records_spec(fields), f"<r>{records}</r>")
    assert bench.rows("o", *fields) == rows
    assert {each.path: each.count for each in report.unmapped} == unmapped
    bench.assert_lossless()


def test_a_prefix_matches_by_uri_and_no_prefix_matches_any(bench):
    spec = records_spec({"x": "x:id", "y": "y:id"}, namespaces={"x": "urn:x", "y": "urn:y"})
    files = {
        "a.xml": '<r xmlns:a="urn:x" xmlns:b="urn:y"><a:o><b:id>2</b:id><a:id>1</a:id></a:o></r>',
        "b.xml": '<r xmlns:b="urn:x"><b:o><id xmlns="urn:y">4</id><b:id>3</b:id></b:o></r>',
    }
    bench.run(spec, files)
    assert bench.rows("o") == [("1", "2"), ("3", "4")]
    bench.assert_lossless()


def test_interleaved_children_keep_their_order(bench):
    nodes = {name: {"table": name, "fields": {"n": "."}} for name in ("go", "stop")}
    spec = records_spec({}, children={name: many(name) for name in nodes}, nodes=nodes)
    bench.run(spec, "<r><o><go>1</go><stop>2</stop><go>3</go></o></r>")
    assert (bench.column("go", "n"), bench.column("stop", "n")) == (["1", "3"], ["2"])
    assert "<go>1</go><stop>2</stop><go>3</go>" in bench.rebuilt()["a.xml"]


def test_a_header_value_reaches_every_row_even_from_behind_them(bench):
    spec = spec_of(
        """
        r:
          table: r
          fields: {batch: "@batch", total: {path: trailer/total, type: int}}
          children: {o: {node: o, cardinality: many, join_key: {of: total}}}
        o: {table: o, fields: {}, children: {o: {node: o, cardinality: many}}}
        """,
        propagate_keys=["batch"],
        batching={"source_columns": {"by": {"from": "attribute", "path": "trailer.by"}}},
    )
    document = '<r batch="B7"><o/><o><o><o/></o></o><trailer by="me"><total>2</total></trailer></r>'
    assert not bench.run(spec, document).unmapped
    assert bench.rows("o", "batch", "of", "by") == [("B7", 2, "me")] * 2 + [("B7", None, "me")] * 2
    bench.assert_lossless()


def test_a_node_under_several_parents_is_one_table(bench):
    one = {"node": "address", "cardinality": "one"}
    spec = records_spec(
        {},
        children={"bill": {**one, "path": "bill"}, "ship": {**one, "path": "ship"}, "p": many("p")},
        nodes={
            "p": {"table": "p", "fields": {}, "children": {"home": {**one, "path": "home"}}},
            "address": {"table": "address", "fields": {"city": "."}},
        },
    )
    report = bench.run(
        spec, "<r><o><ship>A</ship><bill>B</bill><bill>C</bill><p><home>D</home></p></o></r>"
    )
    assert bench.rows("address", "city", "_parent_table", "_member") == [
        ("A", "o", "ship"),
        ("B", "o", "bill"),
        ("D", "p", "home"),
    ]
    assert [each.path for each in report.unmapped] == ["/r/o/bill"]
    bench.assert_lossless()


def test_a_field_and_a_child_may_reach_into_another_childs_element(bench):
    spec = records_spec(
        {"closing": "bal[@k='end']/amt"},
        children={"bal": many("bal"), "notes": many("note", "bal/note")},
        nodes={
            "bal": {"table": "bal", "fields": {"k": "@k", "amt": "amt"}},
            "note": {"table": "note", "fields": {"text": "."}},
        },
    )
    records = '<bal k="start"><amt>1</amt><note>x</note></bal><bal k="end"><amt>2</amt></bal>'
    assert not bench.run(spec, f"<r><o>{records}</o></r>").unmapped
    assert bench.rows("o") == [("2",)]
    assert bench.rows("bal") == [("start", "1"), ("end", "2")]
    assert bench.column("note", "_parent_id") == bench.column("o", "_id")
    bench.assert_lossless()


def test_an_open_node_unites_the_columns_of_all_files(bench):
    files = {
        "a.xml": '<r><o id="1"><unitPrice>1</unitPrice><unit_price>2</unit_price></o></r>',
        "b.xml": '<r><o kind="x"><kind>y</kind><at><city k="z">Z</city></at>'
        "<p>a <b>c</b></p></o></r>",
    }
    bench.run(records_spec(None), files)
    first, second = bench.table("o").select("^[^_].*$").to_dicts()
    assert {k: v for k, v in first.items() if v} == {"id": "1", "unitPrice": "1", "unit_price": "2"}
    assert {k: v for k, v in second.items() if v} == {
        "kind": "y",
        "kind_attribute": "x",
        "at_city": "Z",
        "at_city_k": "z",
        "p": "a c",
    }
    bench.assert_lossless()


def test_an_open_node_keeps_namespaces_and_long_names_apart(bench):
    long = "n" * 70
    record = f"<a:id>1</a:id><b:id>2</b:id><{long}x>3</{long}x><{long}y>4</{long}y>"
    bench.run(records_spec(None), f'<r xmlns:a="urn:a" xmlns:b="urn:b"><o>{record}</o></r>')
    assert sorted(bench.rows("o")[0]) == ["1", "2", "3", "4"]
    assert max(map(len, bench.table("o").columns)) == 63


def test_dropped_content_is_counted_but_not_rebuilt(bench):
    report = bench.run(
        records_spec({"a": "a"}, unmapped="drop"), '<r><o z="1"><b/><a>1</a>x</o></r>'
    )
    assert sum(each.count for each in report.unmapped) == 3
    assert canonical(bench.rebuilt()["a.xml"]) == "<r><o><a>1</a></o></r>"


def test_unmapped_content_can_fail_the_file(bench):
    (failed,) = bench.run(records_spec({}, unmapped="error"), "<r>\n<o>\n<b/></o></r>").failed
    assert failed.line == 3
    assert "/r/o/b" in failed.cause


def test_only_paths_not_met_before_are_new(bench):
    spec = records_spec({})
    assert bench.run(spec, {"a.xml": "<r><a/></r>"}).new_unmapped == ["/r/a"]
    report = bench.run(spec, {"b.xml": "<r><a/>\n<b/><b/><o/></r>"})
    assert report.new_unmapped == ["/r/b"]
    assert [(u.count, u.file, u.line) for u in report.unmapped] == [
        (2, "a.xml", 1),
        (2, "b.xml", 2),
    ]


def test_lines_are_right_past_65535(bench):
    spec = records_spec({"v": {"path": "v", "type": "int"}})
    bench.run(spec, "<r>" + "\n" * 70000 + "<o>\n\n<v>x\n</v>\n</o>\n<o/>\n\n</r>")
    assert bench.column("o", "_line") == [70001, 70006]
    assert bench.column("_rejects", "line") == [70003]
