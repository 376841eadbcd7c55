"""Several paths, and what the path language refuses."""

import polars as pl
import pytest

from tests.workbench import many, records_spec
from treespec_core import SpecError, TreeFlattener

VERSIONS = """<r>
<o><Name>old</Name><n>1</n></o>
<o><Business><Line1>new</Line1></Business><count>x</count></o>
<o name="a &amp; &quot;b&quot;"><Business><Line1>c &lt; $1</Line1></Business><Name>first</Name></o>
<o><Name> </Name><Business><Line1>in <b>bold</b></Line1></Business><count>02</count><n/></o>
<o><Name/></o>
<o/>
</r>"""
FIELDS = {
    "name": ["Name", "Business/Line1", "@name"],
    "n": {"path": "n | count", "type": "int", "default": 7},
}


def test_a_field_takes_the_first_path_that_has_a_value(bench):
    bench.run(records_spec(FIELDS, unmapped="error"), VERSIONS)
    assert bench.rows("o") == [
        *[("old", 1), ("new", None), ("first", 7), ("in bold", 2), ("", 7), (None, 7)]
    ]
    assert bench.rows("_rejects", "line", "path", "text") == [(3, "/r/o/(n | count)", "x")]
    bench.assert_lossless()


def test_an_edit_goes_to_the_path_that_was_read_or_else_the_first(bench):
    bench.run(records_spec(FIELDS), VERSIONS)
    names = list("abcdef")
    edited = bench.table("o").with_columns(name=pl.Series(names))
    (text,) = bench.rebuilt({"o": edited}).values()
    assert "<Line1>b</Line1>" in text
    assert "<Line1>c &lt; $1</Line1></Business><Name>c</Name>" in text
    assert "<Name>f</Name>" in text
    bench.run(records_spec(FIELDS), text)
    assert bench.column("o", "name") == names


def test_a_child_takes_all_its_paths_in_document_order(bench):
    nodes = {"line": {"table": "line", "fields": {"v": "."}}}
    spec = records_spec({}, children={"line": many("line", ["a", "w/b"])}, nodes=nodes)
    bench.run(spec, "<r><o><w><b>1</b></w><a>2</a><w><b>3</b></w></o></r>")
    assert bench.column("line", "v") == ["1", "2", "3"]
    bench.assert_lossless()


def test_json_and_dicts_have_several_paths_too(bench):
    spec = records_spec({"v": "a | 'b|c'"})
    bench.run(spec, {"a.json": '{"o": [{"b|c": "\\u0001", "a": 1}, {"a": null, "b|c": 2}]}'})
    assert bench.column("o", "v") == ["1", "2"]
    bench.assert_lossless()
    tables = TreeFlattener(spec).flatten({"o": [{"b|c": "x", "a": "y"}, {"a": "", "b|c": "z"}]})
    assert [row["v"] for row in tables["o"]] == ["y", "z"]


@pytest.mark.parametrize(
    "path",
    [
        *("a |", "a || b", "(a | b)/c", "a or b", "a, b", "count(a)", "a + b", "a*", "$.a.b"),
        *("//a", "a/../b", "a/text()", "{urn:x}a", "a[b>'1']", "a[@b!='1']", "a[b|c='1']"),
        *("name() | a", "child::a", "a[@b='1' and @c='2']", "a[contains(b, 'c')]"),
    ],
)
def test_what_is_not_understood_is_refused(path):
    with pytest.raises(SpecError, match=r"nodes\.o\.fields\.v\.path"):
        records_spec({"v": path})
