import pytest

from tests.workbench import EXAMPLES, records_spec
from treespec_core import TreeSpec, TreespecError, open_store, run

DOCUMENT = '<r><o k="01"/><o k="09"/><o k="09"/><o/></r>'


def spec_with_list(bench, text, field="@k", **options):
    (bench.folder / "kinds.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    kinds = {"source": "kinds.csv", "key": "code", "columns": "o.kind", **options}
    data = records_spec({"kind": field}).to_dict() | {"code_lists": {"kinds": kinds}}
    return TreeSpec.from_dict(data, bench.folder)


@pytest.mark.parametrize(
    "text",
    ["code,name\n01,Año\n02,Two\n", '\ufeff\r\ncode, name,\r\n01,"Año",\r\n,,\r\n02,Two\r\n01,Año'],
)
def test_a_list_is_published_and_codes_outside_it_are_reported(bench, text):
    (unknown,) = bench.run(spec_with_list(bench, text), DOCUMENT).unknown_codes
    assert bench.rows("kinds") == [("01", "Año"), ("02", "Two")]
    assert (unknown.table, unknown.column, unknown.rows, unknown.codes) == ("o", "kind", 2, ["09"])


def test_a_changed_list_is_published_without_parsing_again(bench):
    bench.run(spec_with_list(bench, "code\n01\n"), DOCUMENT)
    report = bench.run(spec_with_list(bench, "code\n01\n09\n"))
    assert (report.flattened, report.combined, report.unknown_codes) == (0, True, [])


def test_the_key_takes_the_type_of_a_coded_int_column(bench):
    report = bench.run(
        spec_with_list(bench, "code\n1\n9\n", {"path": "@k", "type": "int"}), DOCUMENT
    )
    assert (bench.rows("kinds"), report.unknown_codes) == ([(1,), (9,)], [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code;name\n01;One\n", "check `key` and `separator`"),
        ("code,name\n01,One\n01,Uno\n", "has '01' twice"),
        ("code,name\n01,One, two\n", "kinds.csv, line 2: a value is in a column with no name"),
        ("code,name\n01,Año\n".encode("cp1252"), "save it as CSV UTF-8"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_refused(bench, text, message):
    with pytest.raises(TreespecError, match=message):
        bench.run(spec_with_list(bench, text), DOCUMENT)


def test_an_xml_list_is_read_through_a_second_spec(bench):
    assert not run(EXAMPLES / "tenders/spec.yaml", bench.out).unknown_codes
    assert bench.rows("contract_types", "code", "name") == [
        ("1", "Goods"),
        ("2", "Services"),
        ("3", "Works"),
    ]
    assert (
        open_store(bench.out).catalog["tenders"].references["contract_type"].table
        == "contract_types"
    )
