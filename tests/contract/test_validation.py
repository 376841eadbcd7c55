import json

import pytest

from tests.contract.orders import KEY, hashed, order, shop, shop_spec
from tests.store.records import holding
from treespec_core import SpecError

XS = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{}</xs:schema>'
SHOP = XS.format("""<xs:include schemaLocation="types.xsd"/>
<xs:element name="Shop"><xs:complexType><xs:sequence>
  <xs:element name="order" maxOccurs="unbounded"><xs:complexType><xs:sequence>
    <xs:element name="side" type="Side"/>
    <xs:element name="amount" type="xs:decimal"/>
    <xs:element name="iban"><xs:simpleType><xs:restriction base="xs:string">
      <xs:pattern value="[A-Z]{2}[0-9]{2}"/></xs:restriction></xs:simpleType></xs:element>
    <xs:element name="line" type="xs:int" maxOccurs="unbounded"/>
  </xs:sequence><xs:attribute name="id" type="xs:NCName"/></xs:complexType></xs:element>
</xs:sequence><xs:attribute name="name"/></xs:complexType></xs:element>""")
ORDER = {
    "type": "object",
    "required": ["side"],
    "properties": {
        "amount": {"multipleOf": 0.01},
        "iban": {"pattern": "^DE"},
        "line": {"items": {"minimum": 1}, "maxItems": 2},
        "grid": {"items": {"items": {"type": "integer"}}},
        "7": {"type": "integer"},
    },
}


def allow_sides(folder, *sides):
    choices = "".join(f'<xs:enumeration value="{side}"/>' for side in sides)
    kind = f'<xs:restriction base="xs:string">{choices}</xs:restriction>'
    (folder / "types.xsd").write_text(
        XS.format(f'<xs:simpleType name="Side">{kind}</xs:simpleType>')
    )


@pytest.fixture
def spec(bench):
    folder = bench.folder
    (folder / "shop.xsd").write_text(SHOP)
    allow_sides(folder, "CRDT", "DBIT")
    (folder / "order.json").write_text(json.dumps(ORDER))
    top = {"$id": "https://example.org/shop.json", "type": "object"}
    top["properties"] = {"order": {"items": {"$ref": "order.json"}}}
    (folder / "shop.json").write_text(json.dumps(top))

    def spec(fields=None, validate=("shop.xsd", "shop.json"), **meta):
        return shop_spec(fields, folder=folder, validate=list(validate), **meta)

    return spec


def test_a_file_that_does_not_fit_its_xsd_fails_until_the_schema_is_mended(bench, spec):
    far_down = shop(order("A"), "\n" * 70_000, order("B", "BANANA"))
    [failed] = bench.run(spec(), {"a.xml": far_down, "b.xml": shop(order("C"))}).failed
    assert (failed.line, failed.rules) == (70_009, ("validate",))
    assert failed.cause.startswith("/Shop/order/side: the rule validate is broken: ")
    assert "'BANANA' is not an element of the set {'CRDT', 'DBIT'}" in failed.cause
    allow_sides(bench.folder, "CRDT", "BANANA")
    assert bench.run(spec()).ok
    assert bench.column("orders", "id") == ["A", "B", "C"]


@pytest.mark.parametrize("copies", [1, 2])
def test_quarantine_finds_the_record_of_an_error_also_on_one_line(bench, spec, copies):
    document = shop(order("A"), order("B", None), order("C"), order("4"), order("E", lines="x"))
    bench.run(spec(broken_rules="quarantine"), document.replace("\n", "") * copies)
    assert bench.column("orders", "id") == ["A", "C"]
    assert bench.rows("_quarantine", "path", "table") == copies * [
        ("/Shop/order/amount", "orders"),
        ("/Shop/order/@id", "orders"),
        ("/Shop/order/line", "lines"),
    ]


@pytest.mark.parametrize(("name", "around"), [("a.json", "[{},\n{}]"), ("a.jsonl", "{}\n{}")])
def test_json_is_validated_root_by_root(bench, spec, name, around):
    orders = [
        {"id": "A", "side": "x", "amount": 4.07},
        {"id": "B"},
        {"id": "C", "side": "x", "line": [1, 0]},
        {"id": "D", "side": "x", "line": [1, 1, 1]},
        {"id": "E", "side": "x", "grid": [[1], [2, "x"]]},
        {"id": "F", "side": "x", "7": "x"},
    ]
    text = around.format(json.dumps({"order": orders[:1]}), json.dumps({"order": orders[1:]}))
    bench.run(spec(broken_rules="quarantine"), {name: text})
    assert bench.column("orders", "id") == ["A"]
    paths = ["", "/line", "/line", "/grid", "/7"]
    assert bench.rows("_quarantine", "line", "path") == [(2, f"/Shop/order{p}") for p in paths]


def test_a_broken_or_foreign_file_gets_the_usual_words(bench, spec):
    files = {"a.xml": "<Shop><order>", "b.json": '{"order": [1,]}', "c.xml": "<html/>"}
    files |= {"d.xml": shop(order("A")).replace("<Shop", '<Shop xmlns="urn:v2"')}
    causes = [each.cause for each in bench.run(spec(), files).failed]
    expected = ["cut off", "trailing comma", "HTML page", "for the namespace 'urn:v2'"]
    assert [words in cause for words, cause in zip(expected, causes, strict=True)] == [True] * 4


def test_secrets_are_validated_as_they_came_and_never_quoted(bench, spec):
    def redacting(**more):
        fields = {"iban": {"redact": "hash"}, **more}
        return spec(fields, redact_key=KEY, broken_rules="quarantine")

    bad = json.dumps({"order": [{"id": "C", "side": "x", "iban": "PRIVATE"}]})
    bench.run(redacting(), {"a.xml": shop(order("A"), order("B", iban="PRIVATE")), "b.json": bad})
    assert holding("PRIVATE", bench.out) == []
    for path in list(bench.inbox.iterdir()):
        path.unlink()
    assert bench.run(redacting(note={"path": "note"})).ok
    assert bench.rows("orders", "id", "iban") == [("A", hashed("DE01"))]
    assert bench.column("_quarantine", "file") == ["a.xml", "b.json"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            XS.format('<xs:import namespace="u" schemaLocation="http://127.0.0.1:9/a"/>'),
            "only local",
        ),
        ('{"$ref": "http://127.0.0.1:9/a.json"}', "only local"),
        (XS.format('<xs:include schemaLocation="gone.xsd"/>'), "cannot read the schema"),
        (XS.format('<xs:element name="a" type="Gone"/>'), "not a valid XML Schema"),
        ('{"type": "text"}', "cannot be used as a JSON Schema"),
        ("type: object", "neither an XSD nor a JSON Schema"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_first(bench, spec, text, words):
    (bench.folder / "other").write_text(text)
    with pytest.raises(SpecError, match=words):
        bench.run(spec(validate=["other"]), shop(order("A")))
    assert not bench.out.exists()
