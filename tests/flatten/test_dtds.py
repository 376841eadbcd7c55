"""Attribute defaults and parameter entities, with ElementTree as the reference."""

import os
from xml.etree import ElementTree

import polars as pl
import pytest
from lxml import etree

from tests.workbench import records_spec
from treespec_core import BatchFlattener, verify

FIELDS = {"cur": "@cur", "unit": "@unit", "t": "."}
BODY = '<r><o>a</o>\n<o cur="USD" unit="kg">b</o><o cur="EUR">c</o></r>'
DEFAULTS = '<!ATTLIST o cur CDATA "EUR" unit (kg|g) #FIXED "kg">'
ROWS = [("EUR", "kg", "a"), ("USD", "kg", "b"), ("EUR", "kg", "c")]


def by_element_tree(document):
    return [(o.get("cur"), o.get("unit"), o.text) for o in ElementTree.fromstring(document)]


def as_written(document):
    return [dict(each.items()) for each in etree.fromstring(document.encode()).iter("*")]


def test_defaults_of_the_internal_subset_are_applied_and_rebuilt_as_defaults(bench):
    subsets = [
        DEFAULTS,
        '<!ATTLIST o cur CDATA #IMPLIED><!ATTLIST o cur CDATA "EUR" unit NMTOKENS "a  b">',
        """<!-- ]> 5% --><!ENTITY e "é]"><!ATTLIST o cur CDATA '&e;&amp;&lt;>"&#9;x'>""",
        '<!ATTLIST o x CDATA "1" cur CDATA "EUR">' + f"<!--{' ' * 2**17}-->",
    ]
    files = {f"{n}.xml": f"<!DOCTYPE r [{each}]>\n{BODY}" for n, each in enumerate(subsets)}
    assert bench.run(records_spec(FIELDS), files).ok
    assert bench.rows("o") == [row for text in files.values() for row in by_element_tree(text)]
    assert verify(bench.out).same == len(files)
    for name, rebuilt in bench.rebuilt(original=True).items():
        assert by_element_tree(rebuilt) == by_element_tree(files[name])
        assert as_written(rebuilt) == as_written(files[name])


def test_parameter_entities_are_expanded_in_any_encoding(bench):
    subset = f"<!ENTITY % all '{DEFAULTS}<!ENTITY a \"日\">'>\n%all;\n"
    document = f"<!DOCTYPE r [{subset}]>\n{BODY.replace('>a<', '>&a;<')}"
    files = {
        f"{name}.xml": f'<?xml version="1.0" encoding="{name}"?>{document}'.encode(name)
        for name in ("shift_jis", "utf-16", "utf-8")
    }
    assert bench.run(records_spec(FIELDS), files).ok
    assert bench.rows("o") == [("EUR", "kg", "日"), *ROWS[1:]] * 3
    assert bench.column("o", "_line") == [4, 5, 5] * 3
    assert verify(bench.out).same == 3


@pytest.mark.parametrize(("standalone", "unit"), [("no", None), ("yes", "kg")])
def test_an_external_parameter_entity_is_not_read(bench, standalone, unit):
    (bench.folder / "x.ent").write_text('<!ATTLIST o unit CDATA "outside">')
    document = (
        f'<?xml version="1.0" standalone="{standalone}"?><!DOCTYPE r ['
        f'<!ATTLIST o cur CDATA "EUR"><!ENTITY % x SYSTEM "{bench.folder}/x.ent">%x;'
        '<!ATTLIST o unit CDATA "kg">]><r><o>a</o></r>'
    )
    assert bench.run(records_spec(FIELDS), document).ok
    assert bench.rows("o") == [("EUR", unit, "a")] == by_element_tree(document)


def test_the_specs_dtd_supplies_defaults_whatever_the_doctype(bench):
    (bench.folder / "parts").mkdir()
    (bench.folder / "parts/units.ent").write_bytes(
        '<?xml encoding="ISO-8859-1"?><!-- é --><!ENTITY % unit \'unit CDATA "kg"\'>'.encode(
            "latin-1"
        )
    )
    (bench.folder / "own.dtd").write_text(
        '<!ENTITY % gone SYSTEM "gone.ent">%gone;<!ENTITY % units SYSTEM "parts/units.ent">%units;'
        '<![IGNORE[<!ATTLIST o cur CDATA "no">]]><!ATTLIST o cur CDATA "EUR" %unit;>'
    )
    starts = [
        "",
        "<!DOCTYPE r>",
        "<!-- <!DOCTYPE -->",
        "<!DOCTYPE r []>",
        '<!DOCTYPE r SYSTEM "r">',
    ]
    files = {f"{n}.xml": start + BODY for n, start in enumerate(starts)}
    files["wide.xml"] = BODY.encode("utf-16")
    files["z.xml"] = '<!DOCTYPE r [<!ATTLIST o cur CDATA "CHF">]><r><o>z</o></r>'
    assert bench.run(records_spec(FIELDS, dtd=str(bench.folder / "own.dtd")), files).ok
    assert bench.rows("o") == [*ROWS * 6, ("CHF", "kg", "z")]
    assert verify(bench.out).same == 7
    rebuilt = bench.rebuilt(original=True)["0.xml"]
    assert (by_element_tree(rebuilt), as_written(rebuilt)) == (ROWS, as_written(BODY))


def test_edits_of_supplied_attributes_reach_the_document(bench):
    bench.run(records_spec(FIELDS), f"<!DOCTYPE r [{DEFAULTS}]><r><o>a</o><o>b</o></r>")
    edited = bench.table("o").with_columns(
        cur=pl.Series(["CHF", "EUR"]), unit=pl.Series([None, "kg"])
    )
    rebuilt = bench.rebuilt({"o": edited})["a.xml"]
    assert by_element_tree(rebuilt) == [("CHF", None, "a"), ("EUR", "kg", "b")]
    assert as_written(rebuilt)[1] == {"cur": "CHF"}


def test_a_changed_module_of_the_specs_dtd_is_read_again(bench):
    (bench.folder / "own.dtd").write_text('<!ENTITY % units SYSTEM "units.ent">%units;')
    spec = records_spec(FIELDS, dtd=str(bench.folder / "own.dtd"))
    bench.write("<r><o/></r>")
    for version, unit in enumerate(["kg", "lb"]):
        (bench.folder / "units.ent").write_text(f'<!ATTLIST o unit CDATA "{unit}">')
        os.utime(bench.folder / "units.ent", (version, version))
        assert BatchFlattener(spec).flatten_batch(bench.inbox / "*")["o"][0]["unit"] == unit


def test_defaults_reach_open_nodes_markup_and_xml_space(bench):
    subset = '<!ATTLIST o xml:space (preserve) #FIXED "preserve"><!ATTLIST b k CDATA "1">'
    document = f"<!DOCTYPE r [{subset}]><r><o><t> a </t><m><b/></m></o></r>"
    bench.run(records_spec({"t": "t", "m": {"type": "xml"}}), document)
    assert bench.rows("o") == [(" a ", '<b k="1"/>')]
    bench.run(records_spec(None))
    assert sorted(bench.rows("o")[0]) == ["", " a ", "1", "preserve"]
    assert verify(bench.out).ok
