import pytest

from tests.workbench import many, spec_of
from treespec_core import TreespecError

SPEC = spec_of(
    {
        "r": {"table": "r", "children": {"o": many("o")}},
        "o": {"table": "o", "primary_key": "id", "children": {"note": many("note", join_key="id")}},
        "note": {"table": "note"},
    },
    batching={"concat": "horizontal", "source_columns": {"file": {"from": "filename"}}},
)
FIRST = '<r><o id="1" colour="red" size="S"><note>a</note></o><o id="2" colour="blue"/></r>'


def test_each_file_adds_columns_and_children(bench):
    second = '<r><o id="2" price="7"/><o id="1" price="5" size="S"><note>b</note></o></r>'
    bench.run(SPEC, {"a.xml": FIRST, "b.xml": second})
    assert bench.rows("o", "id", "colour", "price") == [("1", "red", "5"), ("2", "blue", "7")]
    assert bench.rows("note", "value", "_parent_id") == [
        (n, bench.column("o", "_id")[0]) for n in "ab"
    ]
    bench.assert_lossless()
    with pytest.raises(TreespecError, match="use --original"):
        bench.rebuilt()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ('<r><o id="1"/></r>', r"id=2 of o is in a\.xml \(line 1\) but is missing from b\.xml"),
        (
            '<r><o id="1" size="M"/><o id="2"/></r>',
            r"disagree on size for id=1 of o: 'S' in a\.xml \(line 1\), 'M' in b\.xml",
        ),
    ],
)
def test_a_missing_entity_or_a_disagreement_is_named(bench, second, message):
    with pytest.raises(ValueError, match=message):
        bench.run(SPEC, {"a.xml": FIRST, "b.xml": second})
