"""What annotations mean, and that a spec means the same with classes as without."""

from collections import deque
from collections.abc import Iterable, Mapping, MutableSequence
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Annotated, Any, Literal, NewType
from uuid import UUID

import polars as pl
import pytest

from tests.workbench import spec_of
from treespec_core import (
    BatchBuilder,
    BatchFlattener,
    TreeBuilder,
    TreeFlattener,
    TreespecError,
    parse_xml,
)
from treespec_core.objects.class_values import from_text
from treespec_core.spec.classes import class_fields, type_name
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.value_types import python_values, value_type


class Level(IntEnum):
    HIGH = 7


class Ward(Enum):
    NORTH = "north"


@dataclass(frozen=True, slots=True)
class Address:
    city: str


@dataclass
class Code:
    code: str
    system: str | None = None


def holder(annotation, name="tags", **options):
    return make_dataclass("R", [(name, annotation, field(**options))])


ONE_TABLE = spec_of({"R": {"table": "r"}}, unmapped="error")
WRAPPED = "<tags><tag>a</tag><tag>b</tag></tags>"
SEVEN = "<tags>7</tags>"
CITY = "<tags><city>X</city></tags>"


@pytest.mark.parametrize(
    ("annotation", "content", "expected"),
    [
        (set[str], WRAPPED, {"a", "b"}),
        (frozenset[str], WRAPPED, frozenset("ab")),
        (deque[str], WRAPPED, deque("ab")),
        (Iterable[str], WRAPPED, ["a", "b"]),
        (list, WRAPPED, ["a", "b"]),
        (list[str], "<TAG>a</TAG><Tags><word>b</word></Tags><tags>c</tags>", ["a", "b", "c"]),
        (list[int] | None, "", []),
        (list[int | None], "<tag>1</tag><tag/>", [1, None]),
        (MutableSequence[Address], "<tags><x><city>X</city></x></tags>", [Address("X")]),
        (tuple[Address, ...], '<Address CITY="X"/>', (Address("X"),)),
        (list[Code], '<tags><code code="a"/><code>b</code></tags>', [Code("a"), Code("b")]),
        (list[Code], "<tags><code>a</code><system>s</system></tags>", [Code("a", "s")]),
        (Address | None, CITY, Address("X")),
        (dict[str, str], CITY, {"city": "X"}),
        (Mapping[str, int], '<tags a="1"><b>2</b></tags>', {"a": 1, "b": 2}),
        (list[dict], f"<tags>{CITY}</tags>", [{"city": "X"}]),
        (Any, WRAPPED, {"tag": ["a", "b"]}),
        (Any, SEVEN, "7"),
        (int | str, SEVEN, "7"),
        (int | float, SEVEN, 7.0),
        (NewType("Id", int), SEVEN, 7),
        (Annotated[int, "years"], SEVEN, 7),
        (Literal[7, 8], SEVEN, 7),
        (Level, "<tags>07</tags>", Level.HIGH),
        (Ward, "<tags>NORTH</tags>", Ward.NORTH),
        (UUID, f"<tags>{'0' * 31}7</tags>", UUID(int=7)),
        (datetime, "<tags>2025-01-02T10:00:00</tags>", datetime(2025, 1, 2, 10)),
        (str, "<tags>a <b>c</b></tags>", "a c"),
    ],
)
def test_an_annotation_is_read_and_survives_the_tables(bench, annotation, content, expected):
    cls = holder(annotation)
    bench.write(f"<R>{content}</R>")
    tree = parse_xml(bench.inbox / "a.xml", cls)
    assert (tree.tags, type(tree.tags)) == (expected, type(expected))
    tables = BatchFlattener(ONE_TABLE, root_class=cls).flatten_batch(bench.inbox)
    builder = BatchBuilder(ONE_TABLE, class_registry={"R": cls})
    assert builder.build_batch(tables) == [("a.xml", tree)]


@pytest.mark.parametrize(
    ("cls", "document", "message"),
    [
        (holder(list[list[str]]), "<R/>", "the annotation of R.tags does not say"),
        (holder(Address | Code), "<R/>", "the annotation of R.tags does not say"),
        (holder(Literal[8]), f"<R>{SEVEN}</R>", "'7' does not fit tags"),
        (holder(int), f"<R>{SEVEN}\n{SEVEN}</R>", "line 2: R.tags is there 2 times"),
        (Address, "<Invoice><n>1</n></Invoice>", "the root element is <Invoice>"),
        (dict, "<R/>", "is not a dataclass"),
    ],
)
def test_parse_xml_refuses_what_it_would_have_to_guess(bench, cls, document, message):
    bench.write(document)
    with pytest.raises(TreespecError, match=message):
        parse_xml(bench.inbox / "a.xml", cls)


def test_a_root_of_another_name_is_read_if_it_has_the_fields(bench):
    bench.write('<place city="X"/>')
    assert parse_xml(bench.inbox / "a.xml", Address) == Address("X")


def test_defaults_and_computed_fields(bench):
    @dataclass
    class Line:
        price: int
        count: int = 1
        discount: int | None = 5
        total: int = field(init=False)

        def __post_init__(self):
            self.total = self.price * self.count

    bench.write({"a.xml": '<Line price="3"><count/><discount/></Line>', "b.xml": "<Line/>"})
    assert vars(parse_xml(bench.inbox / "a.xml", Line)) == {
        "price": 3,
        "count": 1,
        "discount": None,
        "total": 3,
    }
    with pytest.raises(TreespecError, match=r"b\.xml, line 1: Line raised TypeError"):
        parse_xml(bench.inbox / "b.xml", Line)


SPELLINGS = {
    int: ["7", "+7", "-07", "1_000", "7.0", "\u0667"],
    Decimal: ["1.50", ".5", "5.", "1_000", "1E3", "NaN", "Infinity"],
    float: ["1e3", "-INF", "inf", "1_0", "Infinity", "1e999", "1e-999"],
    bool: ["true", "0", "True", "yes"],
    date: ["2025-01-02", "2025-01-02+01:00", "20250102", "2025-W01-1", "2025-02-30"],
    time: ["10:00", "10:00:00.5Z", "24:00:00", "1000", "24:00:01"],
    datetime: [
        *("2025-01-02T10:00", "2025-07-02T10:00:00.25", "2025-01-02T24:00:00-05:00"),
        *("2025-01-02", "2025-01-02 10:00:00", "2025-01-02T24:00:01"),
        *("2025-01-02 10:00:00+02", "2025-01-02 10:00 UTC", "2025-01-02T10:00:00.000+0130"),
    ],
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_class_reads_the_same_spellings_as_a_typed_field(kind):
    def read(text):
        try:
            return from_text(text, class_fields(holder(kind))["tags"], "Europe/Madrid")
        except ValueError:
            return None

    typed, texts = FieldSpec(type=type_name(kind)), pl.DataFrame({"text": SPELLINGS[kind]})
    staged = texts.select(value_type(typed, "Europe/Madrid").parse(pl.col("text"))).to_series()
    assert list(map(read, SPELLINGS[kind])) == python_values(staged, typed)


@dataclass
class Visit:
    cost: Decimal | None = None
    at: datetime | None = None
    id: str = "copied from the patient"


@dataclass
class Patient:
    id: str
    visits: list[Visit]


VISIT_FIELDS = {"cost": {"type": "decimal"}, "at": {"type": "datetime"}}


def patients(fields=None, visit_fields=None, **meta):
    visits = {"node": "Visit", "cardinality": "many", "join_key": "id"}
    root = {"table": "patients", "fields": fields, "children": {"visits": visits}}
    return spec_of({"Patient": root, "Visit": {"table": "visits", "fields": visit_fields}}, **meta)


@pytest.fixture(params=["classes", "fields", "both"])
def flatten(request, bench):
    def flattened(files, **meta):
        bench.write(files)
        spec = patients(
            {"id": {}} if request.param == "fields" else None,
            None if request.param == "classes" else VISIT_FIELDS,
            **meta,
        )
        root_class = None if request.param == "fields" else Patient
        return BatchFlattener(spec, root_class=root_class).flatten_batch(bench.inbox)

    return flattened


def visit(content):
    return f'<Patient id="P1"><visits>\n<Visit>{content}</Visit></visits></Patient>'


@pytest.mark.parametrize(
    ("content", "path"),
    [
        ("<extra><a/></extra>", "extra"),
        ('<cost unit="EUR">1</cost>', "cost/@unit"),
        ("<cost>1</cost><cost>2</cost>", "cost"),
        ("stray", "text()"),
    ],
)
def test_unmapped_content_is_never_lost_silently(flatten, caplog, content, path):
    taken = f"no field or child takes /Patient/visits/Visit/{path}"
    flatten(visit(content), unmapped="drop")
    assert not caplog.text
    flatten(visit(content))
    assert f"{taken} (a.xml, line 2)" in caplog.text
    with pytest.raises(TreespecError) as raised:
        flatten(visit(content), unmapped="error")
    assert f"a.xml, line 2: {taken};" in str(raised.value)


def test_a_bad_value_is_rejected_or_refused(flatten):
    tables = flatten(visit("<cost>12 boxes</cost>"))
    assert tables["visits"] == [{"id": "P1", "cost": None, "at": None}]
    (reject,) = tables["_rejects"]
    assert [reject[name] for name in ("file", "line", "text", "table", "column")] == [
        *("a.xml", 2, "12 boxes", "visits", "cost")
    ]
    with pytest.raises(TreespecError, match=r"a\.xml, line 2: '12 boxes' at .*/cost does not fit"):
        flatten({}, bad_values="error")


def test_the_dtd_and_the_timezone_apply(bench, flatten):
    (dtd := bench.folder / "e.dtd").write_text('<!ENTITY ten "10">')
    document = visit("<at>2025-01-02T&ten;:00:00</at>")
    tables = flatten(document, dtd=str(dtd), timezone="Europe/Madrid")
    assert tables["visits"][0]["at"] == datetime(2025, 1, 2, 9, tzinfo=UTC)


def test_json_is_read(flatten):
    lines = '{"id": "P1", "visits": [{"cost": 1.5, "at": null}, {}]}\n{"ID": "P2", "visits": []}'
    tables = flatten({"a.jsonl": lines}, unmapped="error")
    assert [row["id"] for row in tables["patients"]] == ["P1", "P2"]
    assert [(row["id"], row["cost"]) for row in tables["visits"]] == [
        ("P1", Decimal("1.5")),
        ("P1", None),
    ]
    with pytest.raises(TreespecError, match="no field or child takes /Patient/visits/x;"):
        flatten({"b.json": '{"visits": [{"x": 1}]}'}, unmapped="error")


def test_another_root_is_refused(flatten):
    with pytest.raises(TreespecError, match="the root element is <Invoice>"):
        flatten('<Invoice id="1"/>')


def test_a_bad_value_inside_a_cell_is_rejected_at_that_cell(bench):
    bench.write("<R><tag>1</tag><tag>x</tag></R>")
    tables = BatchFlattener(ONE_TABLE, root_class=holder(list[int])).flatten_batch(bench.inbox)
    assert tables["r"][0]["tags"] == [1, None]
    assert [(row["path"], row["column"]) for row in tables["_rejects"]] == [("/R/tag", "tags")]


def test_a_child_that_the_class_lacks_is_still_read(bench):
    bench.write(visit("<cost>1</cost>"))
    tables = BatchFlattener(patients(), root_class=holder(str, "id")).flatten_batch(bench.inbox)
    assert tables["visits"] == [{"id": "P1", "cost": "1"}]


def test_string_annotations_may_name_local_classes_in_the_registry(bench):
    @dataclass(frozen=True)
    class Call:
        cost: "int"

    @dataclass
    class Caller:
        id: "str"
        visits: "set[Call] | None"

    bench.write(visit("<cost>1</cost>"))
    classes = {"Patient": Caller, "Visit": Call}
    tables = BatchFlattener(patients(), class_registry=classes).flatten_batch(bench.inbox)
    tree = TreeBuilder(patients(), class_registry=classes).build(tables)
    assert tree == Caller("P1", {Call(1)})
    assert TreeFlattener(patients()).flatten(tree)["visits"] == [{"id": "P1", "cost": 1}]
    with pytest.raises(TreespecError, match="an annotation of Caller names Call"):
        parse_xml(bench.inbox / "a.xml", Caller)


@pytest.mark.parametrize(
    ("annotation", "cell", "expected"),
    [
        (Decimal, "1.50", Decimal("1.50")),
        (float, Decimal("1.5"), 1.5),
        (Level, 7, Level.HIGH),
        (list[Ward], ["north"], [Ward.NORTH]),
        (Address, {"City": "X"}, Address("X")),
        (int, None, 3),
        (int | None, None, None),
        (int, "many", "many"),
    ],
)
def test_a_hand_made_cell_is_fitted_to_its_annotation(annotation, cell, expected):
    builder = TreeBuilder(ONE_TABLE, class_registry={"R": holder(annotation, default=3)})
    built = builder.build({"r": [{"Tags": cell}]}).tags
    assert (built, type(built)) == (expected, type(expected))


def test_a_table_may_be_left_out_but_not_misspelt():
    builder, tables = TreeBuilder(patients()), {"patients": [{"id": "P1"}]}
    assert builder.build(tables) == {"id": "P1", "visits": []}
    with pytest.raises(TreespecError, match="no table 'visit'; did you mean 'visits'"):
        builder.build({**tables, "visit": [{"id": "P1"}]})
