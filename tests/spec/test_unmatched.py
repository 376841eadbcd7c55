"""Paths of a spec that match nothing in any file."""

import pytest

from tests.workbench import many, records_spec, treespec
from treespec_core import status

DOCUMENT = """<r><o kind="a">
<Filer><EIN>1</EIN><Name>x</Name><BuyerReference/></Filer>
<Amount/><Line><Qty>1</Qty></Line><Bal tp="OPBD">2</Bal>
</o></r>"""


def unmatched(report):
    return [(each.table, each.name, each.nearest) for each in report.unmatched]


@pytest.mark.parametrize(
    ("field", "nearest"),
    [
        ("Filer/Ein", "/r/o/Filer/EIN"),
        ("Filer/@EIN", "/r/o/Filer/EIN"),
        ("EIN", "/r/o/Filer/EIN"),
        ("kind", "/r/o/@kind"),
        ("Lines/Qty", "/r/o/Line"),
        ("Bal[@tp='CLBD']", "/r/o/Bal"),
        ({"path": "Amout", "default": "0"}, "/r/o/Amount"),
        ("Filer/Ein | Filer/Tin", "/r/o/Filer/EIN"),
        ("Filer/@code", None),
        ("Remarks", None),
        ("Filer/SellerReference", None),
        ("Other/Filer/Tin", None),
    ],
)
def test_a_path_that_matches_nothing_is_reported_with_the_nearest(bench, field, nearest):
    report = bench.run(records_spec({"name": "Filer/Name", "v": field}), DOCUMENT)
    assert unmatched(report) == [("o", "v", nearest)]


def test_a_match_in_any_file_counts_until_that_file_goes(bench):
    spec = records_spec({"a": "a", "b": "@b"})
    assert len(bench.run(spec, "<r><o/></r>").unmatched) == 2
    files = {"b.xml": "<r><o><a>1</a></o></r>", "c.xml": '<r><o b=""><a>1</a></o></r>'}
    assert bench.run(spec, files).unmatched == []
    (bench.inbox / "b.xml").unlink()
    assert bench.run(spec, prune=True).unmatched == []
    (bench.inbox / "c.xml").unlink()
    bench.run(spec, prune=True)
    assert unmatched(status(bench.out)) == [("o", "a", None), ("o", "b", None)]


def test_what_is_there_and_empty_is_a_match(bench):
    fields = {"a": {"path": "a", "type": "int"}, "b": "gone | b", "own": ".", "tag": "name()"}
    leaf = {"table": "c", "fields": {"v": "."}}
    spec = records_spec(fields, children={"c": many("c")}, nodes={"c": leaf})
    assert bench.run(spec, {"a.json": '{"o": [{"a": null, "b": "", "c": []}]}'}).unmatched == []


def test_a_child_is_reported_without_its_fields(bench):
    line = {"table": "line", "fields": {"qty": "Qty"}}
    spec = records_spec({}, children={"lines": many("line", "Lien")}, nodes={"line": line})
    bench.write(DOCUMENT)
    done = treespec("run", bench.spec_file(spec), "--out", bench.out)
    expected = "match nothing in any file:\n  o.lines: Lien; the files have /r/o/Line\n\n"
    assert (done.returncode, expected in done.stdout) == (0, True)
