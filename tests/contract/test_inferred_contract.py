import re

import pytest
import xmlschema

from tests.contract.orders import KEY, hashed, order, shop, shop_spec
from tests.contract.test_drift import USUAL, moved
from tests.contract.test_validation import XS
from treespec_core import TreeSpec, infer, run

NOTE = "<xs:annotation><xs:documentation>{}</xs:documentation></xs:annotation>"
SCHEMA = XS.format(f"""
<xs:simpleType name="Side">{NOTE.format("Credit: or  debit")}<xs:restriction base="xs:string">
  <xs:enumeration value="CRDT"/><xs:enumeration value="no"/></xs:restriction></xs:simpleType>
<xs:element name="Entry">{NOTE.format("One booking")}<xs:complexType><xs:sequence>
  <xs:element name="side" type="Side"/>
  <xs:element name="count">{NOTE.format("How many")}<xs:simpleType>
    <xs:restriction base="xs:int"><xs:minExclusive value="0"/><xs:maxInclusive value="9"/>
    </xs:restriction></xs:simpleType></xs:element>
  <xs:element name="name" minOccurs="0"><xs:simpleType><xs:restriction base="xs:string">
    <xs:pattern value="\\i\\c*"/></xs:restriction></xs:simpleType></xs:element>
  <xs:element name="blank" type="xs:string" nillable="true"/>
  <xs:element name="party" minOccurs="0"><xs:complexType><xs:sequence>
    <xs:element name="town" type="xs:string"/></xs:sequence></xs:complexType></xs:element>
  <xs:choice><xs:element name="a" type="xs:int"/><xs:element name="b" type="xs:date"/></xs:choice>
</xs:sequence><xs:attribute name="code" use="required"><xs:simpleType>
  <xs:restriction base="xs:string"><xs:pattern value="[A-Z]{{3}}"/></xs:restriction>
</xs:simpleType></xs:attribute></xs:complexType></xs:element>""")


def switched_on(text):
    return re.sub(r"(?m)^( +)# (required|one_of|pattern|min|max|validate):", r"\1\2:", text)


def test_an_xsd_gives_descriptions_and_rules_to_switch_on(tmp_path):
    (tmp_path / "a.xsd").write_text(SCHEMA)
    text = infer(xsd=tmp_path / "a.xsd", output=(path := tmp_path / "a.yaml")).spec
    [node] = TreeSpec.from_yaml(path).nodes.values()
    described = {name: f.description for name, f in node.fields.items() if f.description}
    assert (node.description, described) == (
        "One booking",
        {"side": "Credit: or debit", "count": "How many"},
    )
    assert not any(field.has_rules for field in node.fields.values())

    path.write_text(switched_on(text))
    spec, keys = TreeSpec.from_yaml(path), {"required", "one_of", "pattern", "min", "max"}
    rules = {
        name: field.model_dump(include=keys, exclude_defaults=True)
        for name, field in spec.nodes["Entry"].fields.items()
        if field.has_rules
    }
    assert spec.schema_paths == [tmp_path / "a.xsd"]
    assert rules == {
        "code": {"required": True, "pattern": "[A-Z]{3}"},
        "side": {"required": True, "one_of": ["CRDT", "no"]},
        "count": {"required": True, "min": "1", "max": "9"},
    }


def test_the_rules_of_a_bank_s_schema_pass_its_statements_and_stop_a_bad_one(bench, corpus):
    good = (corpus / "camt053/genkgo_camt053.v2.minimal.xml").read_text()
    text = infer(xsd=corpus / "camt053/camt.053.001.02.xsd").spec
    (path := bench.folder / "spec.yaml").write_text(switched_on(text))
    bad = re.sub("<MsgId>.*</MsgId>", "", good).replace(">CRDT<", ">BANANA<")
    texts = {each.name: each.read_bytes() for each in corpus.glob("camt053/*.xml")}
    files = {name: text for name, text in texts.items() if b"camt.053.001.02" in text}
    failed, *others = bench.run(path, files | {"bad.xml": bad}).failed
    schema = xmlschema.XMLSchema(corpus / "camt053/camt.053.001.02.xsd")
    invalid = [name for name in sorted(files) if not schema.is_valid(str(bench.inbox / name))]
    assert [(each.file, each.rules) for each in others] == [(n, ("validate",)) for n in invalid]
    assert (failed.file, len(files) - len(invalid)) == ("bad.xml", 5)
    assert {each.rpartition(":")[2] for each in failed.rules} == {"required", "one_of", "validate"}


@pytest.mark.parametrize("is_inferred", [True, False])
def test_an_update_adds_a_moved_path_to_its_column(bench, is_inferred):
    bench.write(USUAL)
    path = bench.spec_file(shop_spec())
    if is_inferred:
        infer(bench.inbox, output=path, force=True)
    later = moved(shop(order("C", more="<note>new</note>"), order("D")))
    bench.write({"4.xml": later.replace("<note>new</note>", "<due>2025-01-01</due>")})
    [changes] = infer(update=path).changes
    assert changes.split(": ")[1].split("; ") == [
        "side is also read from kind/side",
        "amount is also read from totalAmount",
        "iban is also read from account",
        "new column due",
    ]
    report = run(path, bench.out)
    assert (report.drift, report.unmapped, infer(update=path).changes) == ([], [], [])
    assert set(bench.rows(changes.split(":")[0], "side", "iban")) == {("CRDT", "DE01")}


def test_a_moved_child_takes_its_moved_fields_along(bench):
    later = shop(order("C"), order("D")).replace("side>", "orderSide>")
    later = later.replace('North">', 'North"><all>').replace("</Shop>", "</all></Shop>")
    bench.write(USUAL | {"4.xml": later})
    report = infer(update=bench.spec_file(shop_spec()))
    assert report.changes == [
        "shops: orders is also read from all/order",
        "orders: side is also read from orderSide",
    ]


def test_a_path_that_files_have_beside_the_old_one_is_a_new_column(bench):
    both = shop(order("C", more="<old><iban>x</iban></old>"))
    bench.write(USUAL | {"4.xml": both, "5.xml": both.replace("<iban>DE01</iban>", "")})
    assert infer(update=bench.spec_file(shop_spec())).changes == ["orders: new column old_iban"]


def test_a_name_that_several_paths_end_in_does_not_make_a_move(bench):
    spec = shop_spec({"payee": {"path": "parties/creditor/name"}, "bank": {"path": "bank/name"}})

    def document(party):
        more = f"<bank><name>B</name></bank><parties>{party}</parties>"
        return shop(*(order(id, more=more) for id in "ABC"))

    bench.run(spec, {"1.xml": document("<creditor><name>C</name></creditor>")})
    report = bench.run(spec, {"2.xml": document("<debtor><name>D</name></debtor>")})
    assert [(each.column, each.moved_to) for each in report.drift] == [("payee", [])]
    assert "also read" not in "".join(infer(update=bench.spec_file(spec)).changes)


def test_an_update_keeps_secrets(bench):
    later = shop(order("C", iban="PRIVATE", more="<notes><p>PRIVATE</p></notes>"))
    bench.write(USUAL | {"4.xml": later.replace("iban>", "ibanCode>")})
    spec = shop_spec({"iban": {"redact": "hash"}}, redact=["order/notes"], redact_key=KEY)
    report = infer(update=(path := bench.spec_file(spec)), examples=True)
    assert report.changes == ["orders: iban is also read from ibanCode"]
    run(path, bench.out)
    assert bench.column("orders", "iban")[-1] == hashed("PRIVATE")
