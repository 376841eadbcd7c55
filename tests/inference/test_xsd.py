import socket

import pytest
import yaml

from treespec_core.errors import TreespecError
from treespec_core.inference import Summary, infer_spec, observe
from treespec_core.inference.update import update_spec
from treespec_core.inference.xsd import declared_roots

SHOP = """
<xs:element name="shop"><xs:complexType><xs:sequence>
  <xs:element name="opened" type="xs:date"/>
  <xs:choice>
    <xs:sequence>
      <xs:element name="a" type="xs:int"/><xs:element name="b" type="xs:boolean"/>
    </xs:sequence>
    <xs:element name="b" type="xs:boolean"/>
  </xs:choice>
  <xs:sequence maxOccurs="2"><xs:element name="phone" type="xs:long"/></xs:sequence>
  <xs:element name="about"><xs:complexType mixed="true"><xs:sequence>
    <xs:element name="stress" type="xs:string" maxOccurs="unbounded"/>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element name="extra"><xs:complexType><xs:sequence>
    <xs:any processContents="skip"/>
  </xs:sequence></xs:complexType></xs:element>
  <xs:element ref="payment"/>
  <xs:element name="part" type="Part"/>
</xs:sequence></xs:complexType></xs:element>
<xs:element name="payment" type="Money" abstract="true"/>
<xs:element name="cash" type="Money" substitutionGroup="payment"/>
<xs:complexType name="Money"><xs:simpleContent><xs:extension base="xs:decimal">
  <xs:attribute name="currency" type="xs:string"/>
</xs:extension></xs:simpleContent></xs:complexType>
<xs:complexType name="Part"><xs:sequence>
  <xs:element name="label" type="xs:string"/><xs:element name="part" type="Part" minOccurs="0"/>
</xs:sequence></xs:complexType>
<xs:complexType name="Bolt"><xs:complexContent><xs:extension base="Part"><xs:sequence>
  <xs:element name="gauge" type="xs:double"/>
</xs:sequence></xs:extension></xs:complexContent></xs:complexType>
"""

DOCUMENT = """<shop xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
<opened>2025-01-31</opened><b>1</b><phone>555</phone><about>So <stress>good</stress></about>
<extra><any>thing</any></extra><cash currency="EUR">1.50</cash>
<part><label>7</label><part xsi:type="Bolt"><label>8</label><gauge>2E0</gauge></part></part>
</shop>"""


def schema(made, body, name="schema.xsd"):
    path = made.path / name
    path.write_text(f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{body}</xs:schema>')
    return path


def from_schema(made, path, summary=None):
    made.write(infer_spec(summary or Summary(), "test", ["data/*"], declared=declared_roots(path)))
    return made


@pytest.mark.parametrize(
    ("base", "facet", "value", "expected"),
    [
        ("integer", "", 10**29 + 1, "decimal"),
        ("positiveInteger", "", 10**29 + 1, "decimal"),
        ("unsignedLong", "", 2**64 - 1, "decimal"),
        ("long", "", -(2**63), "int"),
        ("unsignedInt", "", 7, "int"),
        ("positiveInteger", '<xs:maxInclusive value="99"/>', 99, "int"),
        ("integer", '<xs:totalDigits value="18"/>', 10**18 - 1, "int"),
    ],
)
def test_an_integer_is_an_int_only_if_every_valid_value_fits(folder, base, facet, value, expected):
    restriction = f'<xs:restriction base="xs:{base}">{facet}</xs:restriction>'
    kind = f"<xs:simpleType>{restriction}</xs:simpleType>"
    made = folder(f"<n>{value}</n>")
    from_schema(made, schema(made, f'<xs:element name="n">{kind}</xs:element>'))
    assert (made.types("n"), made.tables()["n"]) == ({"value": expected}, [{"value": value}])


def test_a_schema_gives_tables_and_types(folder):
    made = folder(DOCUMENT)
    from_schema(made, schema(made, SHOP))
    assert list(made.types("shop").items()) == [
        *{"opened": "date", "a": "int", "b": "bool", "about": "string", "extra": "xml"}.items(),
        *{"cash": "decimal", "cash_currency": "string"}.items(),
    ]
    tables = made.tables()
    assert set(tables) == {"shop", "shop_phone", "part"}
    assert tables["shop_phone"] == [{"value": "555"}]
    assert tables["part"] == [
        {"xsi_type": None, "label": "7", "gauge": None},
        {"xsi_type": "Bolt", "label": "8", "gauge": 2.0},
    ]
    assert tables["shop"][0]["extra"] == "<any>thing</any>"


def test_documents_add_to_a_schema_and_overrule_its_types(folder):
    made = folder(DOCUMENT.replace("31</opened>", "31+01:00</opened><undeclared>5</undeclared>"))
    from_schema(made, schema(made, SHOP), observe(made.files))
    (shop,) = made.tables()["shop"]
    assert (shop["opened"], shop["undeclared"], shop["a"]) == ("2025-01-31+01:00", 5, None)


def sequence(name, parts, rest="", occurs=""):
    kind = f"<xs:complexType><xs:sequence>{parts}</xs:sequence>{rest}</xs:complexType>"
    return f'<xs:element name="{name}" {occurs}>{kind}</xs:element>'


MANY, OPTIONAL = 'maxOccurs="9"', 'minOccurs="0"'
ORDERS = sequence(
    "r",
    sequence(
        "o",
        '<xs:element name="qty" type="xs:int" default=" 1 " minOccurs="0" nillable="true"/>'
        + sequence("box", "", '<xs:attribute name="size" default="M"/>', OPTIONAL),
        '<xs:attribute name="cur" default="EUR"/><xs:attribute name="v" type="xs:int" fixed="2"/>',
        MANY,
    ),
)
SPARSE = """<r xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><o><qty/><box/></o><o/>
<o cur="USD"><qty xsi:nil="true"/><box size="L"/></o></r>"""


@pytest.mark.parametrize("way", ["schema", "both", "update"])
def test_defaults_apply_as_the_schema_says(folder, way):
    made = folder(SPARSE)
    path = schema(made, ORDERS)
    if way == "update":
        made.write(update_spec(made.text, made.path, Summary(), declared=declared_roots(path)))
    else:
        from_schema(made, path, observe(made.files) if way == "both" else None)
    rows = made.tables()["o"]
    assert [(row["cur"], row["v"], row["box_size"]) for row in rows] == [
        ("EUR", 2, "M"),
        ("EUR", 2, None),
        ("USD", 2, "L"),
    ]
    assert [row["qty"] and int(row["qty"]) for row in rows] == [1, None, None]
    assert made.nodes["o"]["fields"]["cur"] == {"path": "@cur", "default": "EUR"}


def test_an_update_leaves_the_defaults_that_the_user_changed(folder):
    made = folder()
    path = schema(made, ORDERS)
    text = from_schema(made, path).text.replace("EUR", "GBP").replace(', default: "2"', "")
    updated = update_spec(text, made.path, Summary(), declared=declared_roots(path))
    assert yaml.safe_load(updated) == yaml.safe_load(text) != yaml.safe_load(made.text)


@pytest.mark.parametrize("has_sources", [False, True])
def test_like_elements_keep_their_own_defaults(folder, has_sources):
    def side(name, currency):
        attributes = f'<xs:attribute name="n"/><xs:attribute name="cur" default="{currency}"/>'
        return sequence(name, sequence("line", "", attributes, MANY))

    made = folder('<r><a><line n="1"/></a><b><line n="2"/></b></r>')
    path = schema(made, sequence("r", side("a", "EUR") + side("b", "USD")))
    tables = from_schema(made, path, observe(made.files) if has_sources else None).tables()
    rows = [row for name, rows in tables.items() if name != "r" for row in rows]
    assert sorted((row["n"], row["cur"]) for row in rows) == [("1", "EUR"), ("2", "USD")]


def test_types_that_multiply_give_a_spec_of_a_sane_size(folder):
    pair = '<xs:element name="l{1}" type="T{1}"/><xs:element name="r{1}" type="T{1}"/>'
    fork = f'<xs:complexType name="T{{0}}"><xs:sequence>{pair}</xs:sequence></xs:complexType>'
    types = "".join(fork.format(n, n + 1) for n in range(24))
    last = '<xs:simpleType name="T24"><xs:restriction base="xs:int"/></xs:simpleType>'
    made = folder()
    from_schema(made, schema(made, f'<xs:element name="top" type="T0"/>{types}{last}'))
    assert len(made.nodes) < 60


def test_included_files_are_read_and_a_root_can_be_named(folder):
    made = folder()
    schema(made, SHOP, "shop.xsd")
    path = schema(made, '<xs:include schemaLocation="shop.xsd"/>')
    assert [root.name for root in declared_roots(path)] == ["shop"]
    assert [root.name for root in declared_roots(path, ["cash"])] == ["cash"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<xs:element name="a" type="Missing"/>', "cannot read the schema"),
        ("<xs:element", "cannot read the schema"),
        ("", "declares no element"),
    ],
)
def test_a_bad_schema_is_refused_in_words(folder, body, message):
    with pytest.raises(TreespecError, match=message):
        declared_roots(schema(folder(), body))


@pytest.mark.filterwarnings("ignore:.*[Ii]mport")
def test_an_import_by_url_is_not_fetched(folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/other.xsd"
        body = f'<xs:import namespace="urn:o" schemaLocation="{url}"/>'
        body += '<xs:element name="a" type="o:T" xmlns:o="urn:o"/>'
        with pytest.raises(TreespecError, match="must be local"):
            declared_roots(schema(folder(), body))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("version", ["02", "08"])
def test_the_camt_schema_reads_statements_of_its_version(folder, corpus, version):
    texts = [path.read_text("utf-8") for path in sorted((corpus / "camt053").glob("*.xml"))]
    texts = [text for text in texts if f'xsd:camt.053.001.{version}"' in text]
    made = from_schema(folder(*texts), corpus / "camt053" / f"camt.053.001.{version}.xsd")
    assert len(made.tables()["ntry"]) == sum(text.count("<Ntry>") for text in texts) > 0


@pytest.mark.parametrize("mixed", ["true", "false"])
def test_the_sources_show_what_a_wildcard_holds(folder, mixed):
    made = folder("<r><data><rec><t>A</t><f>1</f><f>2</f></rec></data></r>")
    kind = f'<xs:complexType mixed="{mixed}"><xs:sequence><xs:any/></xs:sequence></xs:complexType>'
    path = schema(made, sequence("r", f'<xs:element name="data">{kind}</xs:element>'))
    tables = from_schema(made, path, observe(made.files)).tables()
    assert tables == {"r": [{"t": "A"}], "f": [{"value": 1}, {"value": 2}]}


def test_flaws_that_do_not_bear_on_tables_are_a_line_each(folder, caplog, recwarn):
    made = folder("<r><a>1</a><a>2</a></r>")
    twice = f'<xs:element name="a" type="xs:int" {OPTIONAL}/>' * 2
    gone = '<xs:import namespace="urn:sig" schemaLocation="gone.xsd"/>'
    path = schema(made, gone + sequence("r", twice))
    assert from_schema(made, path).tables()["a"] == [{"value": 1}, {"value": 2}]
    assert caplog.messages == [
        f"{path}: cannot read {made.path}/gone.xsd, which it imports and does not use",
        f"{path}: it is not a valid schema (a content model is ambiguous), "
        "and is read all the same",
    ]
    assert not recwarn
