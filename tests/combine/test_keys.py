"""Users keep `_key` in their own tables, so the text that it hashes is fixed."""

from xxhash import xxh3_128_hexdigest

from tests.workbench import many, records_spec

LONG = "a text too long to lie inside its view, \u00e9"
SPEC = records_spec(
    {"n": {"type": "int"}, "note": "note"},
    children={"line": many("line"), "tag": many("tag"), "to": {"node": "to", "cardinality": "one"}},
    nodes={
        "line": {"table": "line", "fields": {"no": "no", "x": "x"}, "primary_key": ["no"]},
        "tag": {"table": "tag", "fields": {"sum": {"type": "decimal"}, "name": "name"}},
        "to": {"table": "to", "fields": {"x": "x"}},
    },
    batching={"dedup": {"table": "o", "key": ["n"], "cascade": True}},
)
DOCUMENT = f"""<r>
  <o><n>07</n><to><x>1</x></to>
    <line><no>A</no><x>1</x></line><tag><sum>1.50</sum><name>{LONG}</name></tag>
    <line><x>2</x></line><tag/><tag/><tag/>
  </o>
  <o><note>no key</note></o>
</r>"""


def key(*texts):
    return xxh3_128_hexdigest("\0".join(texts).encode())


def test_each_kind_of_row_has_the_hash_of_its_text(bench):
    bench.run(SPEC, DOCUMENT)
    root, record = key("r", "a.xml", "", ""), key("o", "1:7")
    empty = key(record, "tag", "")
    assert bench.column("r", "_key") == [root]
    assert bench.column("o", "_key") == [record, key(root, "o", "", "note\1no key")]
    assert bench.column("to", "_key") == [key(record, "to", "")]
    assert bench.rows("line", "_key", "_position") == [
        (key(record, "line", "1:A"), 1),
        (key(record, "line", "", "x\1" + "2"), 2),
    ]
    assert bench.rows("tag", "_key", "_position") == [
        (key(record, "tag", "", f"name\1{LONG}", "sum\1" + "1.5"), 1),
        (empty, 2),
        (key(f"{empty}2"), 3),
        (key(f"{empty}3"), 4),
    ]
