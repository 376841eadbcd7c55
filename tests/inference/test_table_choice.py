import pytest

from treespec_core.inference.parts import MAX_COLUMNS


def test_one_or_many(folder):
    made = folder("<r><line>a</line></r>", "<r><line>b</line><line>c</line></r>")
    assert made.tables()["line"] == [{"value": "a"}, {"value": "b"}, {"value": "c"}]


def test_optional_attribute(folder):
    tables = folder('<r><w>3</w><w unit="kg">4</w></r>').tables()
    assert tables["w"] == [{"value": 3, "unit": None}, {"value": 4, "unit": "kg"}]


def test_late_column(folder):
    tables = folder(*["<r><a>x</a></r>"] * 8, "<r><a>x</a><b>y</b></r>").tables()
    assert [row["b"] for row in tables["r"]] == [None] * 8 + ["y"]


def test_mixed_array(folder):
    tables = folder('{"dep": [{"n": "a"}, "b"]}').tables()
    assert tables["dep"] == [{"value": None, "n": "a"}, {"value": "b", "n": None}]


def test_an_array_of_one_is_a_table_and_so_is_one_inside_it(folder):
    tables = folder('{"tags": ["a"], "grid": [[1, 2], [3]], "none": []}').tables()
    assert tables["tags"] == [{"value": "a"}]
    assert tables["grid_item"] == [{"value": 1}, {"value": 2}, {"value": 3}]


def test_arrays_of_any_depth_are_two_tables(folder):
    tables = folder('{"shape": {"points": [[1], [[2], [[3]]]]}}').tables()
    assert set(tables) == {"record", "points", "points_item"}
    assert [row["value"] for row in tables["points_item"] if row["value"]] == [1, 2, 3]


def test_json_lines_give_a_root_row_each(folder):
    tables = folder(**{"a.jsonl": '{"n": 1}\n{"n": 2, "odd key/[]": "x"}\n'}).tables()
    assert tables == {"record": [{"n": 1, "odd_key": None}, {"n": 2, "odd_key": "x"}]}


def test_prefixes_for_one_namespace_give_one_table(folder):
    text = '<r xmlns:a="urn:x" xmlns:b="urn:x"><a:o>1</a:o><b:o>2</b:o></r>'
    assert folder(text).tables()["o"] == [{"value": 1}, {"value": 2}]


def test_one_name_in_two_namespaces_gives_two_columns(folder):
    text = '<r xmlns:a="urn:x" xmlns:b="urn:y" k="p" a:k="q"><a:id>1</a:id><b:id>2</b:id></r>'
    assert folder(text).tables() == {"r": [{"k": "p", "a_k": "q", "a_id": "1", "b_id": "2"}]}


def test_versions_of_a_namespace_share_columns(folder):
    tables = folder('<r xmlns="urn:v1"><n>1</n></r>', '<r xmlns="urn:v2"><n>2</n></r>').tables()
    assert tables == {"r": [{"n": 1}, {"n": 2}]}


@pytest.mark.parametrize(
    ("markups", "texts"),
    [
        (["Salt <i>and</i> ice", "<i>All</i>"], ["Salt and ice", "All"]),
        (["See <who>Ann</who>, <who>Bo</who>.", "5"], ["See Ann, Bo.", "5"]),
        (["<b>1</b>x", "2"], ["1x", "2"]),
        (["<table><tr><td>a</td><td>b</td></tr></table>", ""], ["ab", ""]),
        (["<p>One <b>two</b></p> <p>three</p>", ""], ["One two three", ""]),
    ],
)
def test_prose_is_one_column(folder, markups, texts):
    body = "".join(f"<o><t>{markup}</t></o>" for markup in markups)
    tables = folder(f"<r>{body}</r>").tables()
    assert set(tables) == {"r", "o"}
    assert tables["o"] == [{"t": text} for text in texts]


def test_data_with_the_names_of_markup_is_not_prose(folder):
    assert folder("<r><o><a>1</a><b>2</b></o></r>").tables() == {"r": [{"a": 1, "b": 2}]}


def test_stray_text_does_not_turn_records_into_prose(folder):
    assert len(folder(f"<r><g>oops{'<o><n>1</n></o>' * 9}</g></r>").tables()["o"]) == 9


def test_text_in_one_place_and_parts_in_another(folder):
    tables = folder("<r><by>Acme</by></r>", "<r><by><given>Ann</given></by></r>").tables()
    assert tables["r"] == [{"by": "Acme", "given": None}, {"by": None, "given": "Ann"}]


def test_an_empty_element_is_told_from_an_absent_one(folder):
    assert folder("<o><gift/></o>", "<o/>").tables()["o"] == [{"gift": ""}, {"gift": None}]


def test_recursion_is_one_table(folder):
    text = "<r><part><n>1</n><part><n>2</n><part><n>3</n></part></part></part></r>"
    tables = folder(text).tables()
    assert set(tables) == {"r", "part"}
    assert tables["part"] == [{"n": 1}, {"n": 2}, {"n": 3}]


def test_a_root_can_recur(folder):
    tables = folder(
        '<dir name="a"><dir name="b"/><dir name="c"><dir name="d"/></dir></dir>'
    ).tables()
    assert tables == {"dir": [{"name": name} for name in "abcd"]}


def test_a_reused_name_is_not_recursion(folder):
    tables = folder("<r><Acct><Id><Othr><Id>7</Id></Othr></Id></Acct></r>").tables()
    assert tables == {"r": [{"acct_othr_id": "7"}]}


def test_one_element_under_many_parents_is_one_table(folder):
    one, two = "<addr><city>A</city></addr>", "<addr><city>B</city><zip>1</zip></addr>"
    tables = folder(f"<r><buyer>{one}{two}</buyer><seller>{one}</seller></r>").tables()
    assert set(tables) == {"r", "addr"}
    assert [row["city"] for row in tables["addr"]] == ["A", "B", "A"]


def test_so_is_one_that_has_only_attributes(folder):
    tables = folder('<r><node><tag k="a"/><tag k="b"/></node><way><tag k="c"/></way></r>').tables()
    assert tables["tag"] == [{"k": "a"}, {"k": "b"}, {"k": "c"}]


def test_unless_each_of_many_parents_has_just_one(folder):
    entries = '<entry><link to="c"/></entry>' * 20
    tables = folder(f'<feed><link to="a"/><link to="b"/>{entries}</feed>').tables()
    assert (len(tables["link"]), tables["entry"]) == (2, [{"link_to": "c"}] * 20)


def test_unlike_elements_with_one_name_get_a_table_each(folder):
    menu, cart = "<item><label>a</label></item>" * 2, "<item><sku>b</sku></item>" * 2
    made = folder(f"<r><menu>{menu}</menu><cart>{cart}</cart></r>")
    assert set(made.nodes) == {"r", "menu_item", "cart_item"}


def test_a_wide_table_gives_up_its_largest_part(folder):
    party = "<party>" + "".join(f"<f{n}>x</f{n}>" for n in range(MAX_COLUMNS // 2)) + "</party>"
    tables = folder(f"<r><n>1</n><to>{party}</to><cc>{party}</cc></r>").tables()
    assert tables["r"] == [{"n": 1}]
    assert len(tables["party"]) == 2


def names(folder, body):
    return list(folder(f"<r>{body}</r>").nodes["r"]["fields"])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<Budget><TaxExclusiveAmount/></Budget>", ["tax_exclusive_amount"]),
        ("<PartyName><Name/></PartyName>", ["party_name"]),
        ("<Tax><ID schemeURI=''/></Tax>", ["tax_id_scheme_uri"]),
        (
            "<Buyer><Post><City/></Post></Buyer><Seller><Post><City/></Post></Seller>",
            ["buyer_city", "seller_city"],
        ),
        ("<kind/><tag kind=''/>", ["kind", "tag_kind"]),
        ("<o k=''><k/></o>", ["o_k", "k"]),
        ("<AñoFiscal/><_x/><userIDs/><null/>", ["año_fiscal", "x", "user_ids", "null"]),
    ],
)
def test_names_are_as_short_as_tells_them_apart(folder, body, expected):
    assert names(folder, body) == expected


def test_names_that_collide(folder):
    text = '<r kind="a"><kind>b</kind><unitPrice>c</unitPrice><unit_price>d</unit_price></r>'
    (row,) = folder(text).tables()["r"]
    assert (row.pop("kind_attribute"), row.pop("kind"), row.pop("unit_price")) == ("a", "b", "d")
    assert [(name[:11], cell) for name, cell in row.items()] == [("unit_price_", "c")]


@pytest.mark.parametrize("stem", ["x" * 69, "VeryLongName" * 6, "ñ" * 69])
def test_long_names_are_short_distinct_and_stable(folder, stem):
    pair = names(folder, f"<{stem}A/><{stem}B/>")
    assert len(set(pair)) == 2
    assert all(len(name.encode()) <= 63 for name in pair)
    assert names(folder, f"<new/><{stem}B/><{stem}A/>")[1:] == pair[::-1]


def test_an_array_saved_as_json_lines_infers_as_json_does(folder):
    text = '[{"n": 1, "tags": ["a"]}, {"n": 2}]'
    lines = folder(**{"a.jsonl": text})
    assert lines.text == folder(text).text
    assert lines.tables()["record"] == [{"n": 1}, {"n": 2}]
