import json
from dataclasses import asdict

import pytest

from tests.contract.orders import KEY, hashed, order, shop, shop_spec
from tests.store.records import holding
from tests.workbench import canonical, many, records_spec, spec_of
from treespec_core import SpecError, check, erase, explain, infer, open_store, status, verify
from treespec_core.flatten.flattener import Flattener
from treespec_core.sources.storage import local_file
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema

SECRET = "PRIVATE"
HASHED = {"iban": {"redact": "hash"}}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("REDACT_KEY", KEY)


def redacting(fields=HASHED, **meta):
    return shop_spec(fields, redact_key="${REDACT_KEY}", **meta)


def assert_no_secret(bench, *reports):
    said = [*reports, verify(bench.out), status(bench.out)]
    assert SECRET not in json.dumps(list(map(asdict, said)))
    assert holding(SECRET, bench.out) == holding(KEY, bench.out) == []


def test_no_way_of_reading_a_value_gets_round_its_redaction(bench):
    fields = {
        "id": {"path": "@id", "redact": "hash"},
        "iban": {"path": ["acct/iban", "acct/other"], "redact": "hash"},
        "born": {"path": "born", "type": "date", "redact": "drop"},
        "pin": {"path": "acct/@pin", "redact": "drop"},
        "all": {"path": "acct", "type": "xml"},
        "as_number": {"path": "acct/iban", "type": "int"},
        "zone": "born/@zone",
    }
    spec = records_spec(fields, redact=["o/notes", "/r/@by"], redact_key=KEY)
    document = """<r by="PRIVATE"><o id=" PRIVATE1 "><acct pin="PRIVATE" bank="B">
      <iban> PRIVATE2 </iban><iban>PRI<!--PRIVATE-->VATE<b>3</b></iban>
      <other>PRIVATE4</other></acct>
      <born zone="Z">PRIVATE</born><notes a="PRIVATE"><p>PRIVATE</p></notes><s>kept</s></o></r>"""
    report = bench.run(spec, document, trees=True)
    one, two, three, four = (hashed(f"PRIVATE{n}") for n in range(1, 5))
    assert bench.rows("o", "id", "iban", "born", "pin", "zone") == [(one, two, None, None, "Z")]
    assert canonical(bench.rebuilt(original=True)["a.xml"]) == canonical(
        f"""<r><o id="{one}"><acct bank="B">
      <iban>{two}</iban><iban>{three}</iban>
      <other>{four}</other></acct>
      <born zone="Z"/><s>kept</s></o></r>"""
    )
    assert verify(bench.out).ok
    assert_no_secret(bench, report)


def test_json_keeps_its_shape(bench):
    ids = {"ssn": {"path": "ids[system='ssn']/value", "redact": "hash"}}
    nodes = {"tag": {"table": "tags", "fields": {"tag": {"path": ".", "redact": "drop"}}}}
    fields = ids | {"age": {"type": "int", "redact": "hash"}, "home": {"redact": "drop"}}
    spec = records_spec(
        fields, children={"tag": many("tag")}, nodes=nodes, redact=["o/notes"], redact_key=KEY
    )
    rest = {"system": "mrn", "value": "7"}
    first = {"ids": [rest, {"value": "PRIVATE\x01", "system": "ssn"}], "age": 41}
    first |= {"home": {"street": [SECRET]}, "tag": [SECRET, SECRET], "notes": [{"a": SECRET}]}
    bench.run(spec, {"a.json": json.dumps({"o": [first, {"age": None, "notes": []}]})})
    ssn = {"value": hashed("PRIVATE\x01"), "system": "ssn"}
    left = {"ids": [rest, ssn], "age": hashed("41"), "home": None, "tag": [None, None]}
    assert json.loads(bench.rebuilt()["a.json"]) == {"o": [left, {"age": None}]}
    assert verify(bench.out).ok
    assert_no_secret(bench)


@pytest.mark.parametrize(
    ("name", "form", "keys", "first_again"),
    [
        (
            "a.json",
            '{{"o": {{"id": {}}}}}',
            [
                '{"x": 1, "y": 23}',
                '{"x": 12, "y": 3}',
                '{"x": 1, "z": 23}',
                '{"x": [1, 23]}',
                "123",
            ],
            '{"y": 23, "x": 1}',
        ),
        (
            "a.xml",
            "<r><o><id>{}</id></o></r>",
            ["<x>1</x><y>23</y>", "<x>12</x><y>3</y>", "<x>1</x><y t='a'>23</y>", "123"],
            " <x>1</x><!--c--><y>23</y> ",
        ),
    ],
)
def test_keys_with_other_parts_have_other_hashes(bench, name, form, keys, first_again):
    spec = records_spec({"id": {"redact": "hash", "pattern": "123|231"}}, redact_key=KEY)
    files = {f"{at}{name}": form.format(key) for at, key in enumerate([first_again, *keys])}
    assert bench.run(spec, files).ok
    again, *hashes = bench.table("o").sort("_file")["id"]
    assert (len(set(hashes)), hashes[0], hashes[-1]) == (len(keys), again, hashed("123"))
    assert verify(bench.out).ok


@pytest.mark.parametrize("chunk_size", [1, 7, 50, 2**16])
def test_groups_places_and_wildcards_in_any_chunks(tmp_path, chunk_size):
    nodes = """
    r:
      table: r
      fields: {base: rates/base, second: {path: "name[2]", redact: hash}, first: "name[1]"}
      children:
        rates: {node: rate, path: rates/*, cardinality: many}
        pairs: {node: pair, path: list/k, group: true, cardinality: many}
        parts: {node: part, path: part, cardinality: many}
    rate: {table: rates, fields: {value: {path: ., redact: hash}}}
    pair: {table: pairs, fields: {k: k, v: {path: v, redact: hash}}}
    part:
      table: parts
      fields: {by: {path: "@by", redact: hash}}
      children: {parts: {node: part, path: part, cardinality: many}}
    """
    (path := tmp_path / "a.xml").write_text(
        "<r><name>n</name><name>PRIVATE0</name><rates><base>EUR</base><usd>PRIVATE1</usd></rates>"
        "<list><k>a</k><v>PRIVATE2</v><k>b</k><x><y>PRIVATE</y></x><v>PRIVATE3</v></list>"
        '<part><part><part by="PRIVATE4"><part/></part></part></part></r>'
    )
    spec, found = spec_of(nodes, redact=["list/x/y"], redact_key=KEY), {}

    def keep(table, rows):
        found.setdefault(table, []).extend(rows.to_dicts())

    flattener = Flattener(Schema(spec), Extensions.of(spec), keep, chunk_size=chunk_size)
    assert not flattener.flatten([local_file(path, "a.xml")])[0].failure
    assert SECRET not in repr(found)
    [root], hashes = found["r"], [hashed(f"PRIVATE{n}") for n in range(5)]
    assert (root["first"], root["base"], root["second"]) == ("n", "EUR", hashes[0])
    assert [row["value"] for row in found["rates"]] == hashes[1:2]
    assert [(row["k"], row["v"]) for row in found["pairs"]] == [("a", hashes[2]), ("b", hashes[3])]
    assert [row["by"] for row in found["parts"]] == [None, None, hashes[4], None]


@pytest.mark.parametrize("action", ["hash", "drop"])
def test_rules_test_the_value_and_do_not_show_it(bench, action):
    spec = redacting({"iban": {"redact": action, "required": True, "pattern": "DE[0-9]+"}})
    files = {"a.xml": shop(order("A")), "b.xml": shop(order("B", iban=SECRET))}
    files |= {"c.xml": shop(order("C", iban=None)), "d.json": '{"order": [{"iban": "PRIVATE",}]}'}
    files |= {"e.xml": "<Shop><order><iban><![CDATA[PRIVATE", "f.xml": "<Shop><iban>&PRIVATE;"}
    report = bench.run(spec, files)
    assert [(each.line, each.rules) for each in report.failed[:2]] == [
        (5, ("orders.iban:pattern",)),
        (2, ("orders.iban:required",)),
    ]
    assert len(report.failed) == 5
    assert_no_secret(bench, report)


def test_a_hashed_key_serves_dedup_explain_and_erase(bench):
    spec = redacting({"id": {"redact": "hash"}})
    files = {"1.xml": shop(order(SECRET), order("B")), "2.xml": shop(order(SECRET, "DBIT"))}
    bench.run(spec, files)
    assert bench.rows("orders", "id", "side") == [(hashed("B"), "CRDT"), (hashed(SECRET), "DBIT")]
    told = explain(bench.out, SECRET)
    assert [each.fate for each in told.records[0].events] == ["superseded", "kept"]
    assert told == explain(bench.out, hashed(SECRET))
    assert_no_secret(bench, told, erase(bench.out, SECRET))
    bench.run(spec, {"3.xml": shop(order(SECRET))})
    assert bench.column("orders", "id") == [hashed("B")]
    assert verify(bench.out).ok
    with pytest.raises(SpecError, match="would bring them back"):
        bench.run(shop_spec())


@pytest.mark.usefixtures("piecewise")
def test_adding_redact_removes_what_was_stored(bench):
    notes = "<notes>PRIVATE</notes>"
    files = {
        f"{n}.xml": shop(order(n, amount=SECRET, iban=f"PRIVATE{n}", more=notes)) for n in "abc"
    }
    bench.run(shop_spec(), files, trees=True)
    (bench.inbox / "b.xml").unlink()
    bench.write({"c.xml": "<Shop><iban>PRIVATE</ib"})
    fields = HASHED | {"amount": {"redact": "drop"}}
    report = bench.run(redacting(fields, redact=["order/notes"]))
    assert bench.column("orders", "iban") == [hashed(f"PRIVATE{n}") for n in "abc"]
    assert_no_secret(bench, report)
    assert check(bench.out).ok

    # The files that cannot be read again are not hashed twice, also under another column's name.
    fields = {"account": {"path": "iban", "redact": "hash"}, "amount": {"redact": "drop"}}
    bench.run(redacting(fields, redact=["order/notes"]))
    assert bench.column("orders", "account") == [hashed(f"PRIVATE{n}") for n in "abc"]
    assert open_store(bench.out, 2).version == 2


def test_another_key_does_not_mix_with_the_first(bench, monkeypatch):
    bench.run(redacting(), {"a.xml": shop(order("A")), "b.xml": shop(order("B"))})
    monkeypatch.delenv("REDACT_KEY")
    assert verify(bench.out).ok
    with pytest.raises(SpecError, match="set the environment variable REDACT_KEY"):
        bench.run(redacting())
    (bench.inbox / "b.xml").unlink()
    monkeypatch.setenv("REDACT_KEY", "another")
    [failed] = bench.run(redacting()).failed
    assert "hashed with another key" in failed.cause
    assert bench.column("orders", "iban") == [hashed("DE01", "another")]
    monkeypatch.setenv("REDACT_KEY", KEY)
    assert bench.run(redacting()).ok
    assert bench.column("orders", "iban") == [hashed("DE01")] * 2


def test_verify_tells_a_change_without_the_secret(bench):
    bench.run(redacting(), shop(order("A")))
    bench.write(shop(order("A", iban=SECRET)))
    assert verify(bench.out).different["a.xml"].path == "/Shop/order/iban"
    assert_no_secret(bench)


def test_a_path_that_redacts_nothing_is_reported(bench):
    report = bench.run(shop_spec(redact=["order/iban", "order/ibna"]), shop(order("A")))
    assert [each.path for each in report.unmatched if each.name == "redact"] == ["order/ibna"]


@pytest.mark.parametrize(
    ("path", "others", "removed"),
    [
        ("p[type='a']/name", {}, ["o/p/type"]),
        ("p[type]/name", {}, ["r/o/p/*[@x]"]),
        ("p[not(type='a')]/name", {"type": {"path": "p/type", "redact": "hash"}}, []),
        ("p[type/code]/name", {"type": {"path": "p/type", "redact": "drop"}}, []),
        ("p[2]", {}, ["o/p[@old]"]),
    ],
)
def test_a_secret_cannot_be_chosen_by_what_is_redacted(path, others, removed):
    fields = {"secret": {"path": path, "redact": "hash"}, **others}
    with pytest.raises(SpecError, match=r"fields.secret: p\[.* which redaction changes"):
        records_spec(fields, redact=removed, redact_key=KEY)
    nodes = {"p": {"table": "p", "fields": {"secret": {"path": ".", "redact": "hash"}}}}
    with pytest.raises(SpecError, match=r"children.p: p\[.* which redaction changes"):
        records_spec(
            others, children={"p": many("p", path)}, nodes=nodes, redact=removed, redact_key=KEY
        )


def test_a_secret_can_be_chosen_by_what_stays(bench):
    fields = {
        "name": {"path": "p[type='a']/name", "redact": "hash"},
        "number": {"path": "id[@number][1]/@number", "redact": "hash"},
    }
    spec = records_spec(fields, redact=["o/q/type", "type"], redact_key=KEY)
    bench.run(spec, '<r><o><p><type>a</type><name>x</name></p><id number="7"/></o></r>')
    assert bench.rows("o") == [(hashed("x"), hashed("7"))]


def test_an_update_redacts_the_table_that_it_adds_for_a_secret(bench):
    bench.write("<r><o><pay>7301</pay><pay>92</pay></o></r>")
    spec = records_spec({"first": {"path": "pay", "redact": "hash"}}, redact_key=KEY)
    report = infer(update=(path := bench.spec_file(spec)), examples=True)
    assert "7301" not in report.spec
    assert not bench.run(path).rejects
    assert bench.column("pay", "value") == [hashed("7301"), hashed("92")]
