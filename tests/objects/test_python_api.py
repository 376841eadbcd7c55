from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum

import pytest

from tests.workbench import canonical, many, records_spec, spec_of
from treespec_core import (
    BatchBuilder,
    BatchFlattener,
    HookRegistry,
    TreeBuilder,
    TreeFlattener,
    TreeSpec,
    TreespecError,
    extract_source_columns,
    parse_xml,
)

PATIENTS = """\
meta: {name: patient-batch, root_element: Patient, propagate_keys: [patient_id]}
nodes:
  Patient:
    table: patients
    primary_key: [patient_id]
    children:
      encounters: {node: Encounter, table: encounters, cardinality: many, join_key: patient_id}
  Encounter: {table: encounters}
batching:
  source: "./inbox/*.xml"
  source_columns:
    source_file: {from: filename_stem}
  inject_into: root_only
  partition_key: source_file
  dedup: {key: [patient_id], strategy: first_wins, cascade: true}
"""


@dataclass
class Encounter:
    encounter_id: str
    nights: int | None = None


@dataclass
class Patient:
    patient_id: str
    month: str
    encounters: list[Encounter] = field(default_factory=list)


def patient(patient_id, month, *encounters):
    inner = "".join(
        f"<encounter><encounter_id>{each}</encounter_id></encounter>" for each in encounters
    )
    content = f"<month>{month}</month><encounters>{inner}</encounters>"
    return f'<Patient patient_id="{patient_id}">{content}</Patient>'


@pytest.fixture
def spec(bench):
    bench.write(
        {
            "1-jan.xml": patient("P1", "Jan", "E1", "E2"),
            "2-feb.xml": patient("P1", "Feb", "E2", "E3"),
            "3-mar.xml": patient("P2", "Mar"),
        }
    )
    (bench.folder / "patients.yaml").write_text(PATIENTS)
    return TreeSpec.from_yaml(bench.folder / "patients.yaml")


@pytest.mark.parametrize("classes", [None, {"Patient": Patient, "Encounter": Encounter}])
@pytest.mark.parametrize(
    ("strategy", "children", "file", "month", "encounters"),
    [
        ("first_wins", "merge", "1-jan", "Jan", ["E1", "E2", "E3"]),
        ("last_wins", "merge", "2-feb", "Feb", ["E2", "E3", "E1"]),
        ("first_wins", "replace", "1-jan", "Jan", ["E1", "E2"]),
        ("last_wins", "replace", "2-feb", "Feb", ["E2", "E3"]),
    ],
)
def test_january_and_february(bench, spec, classes, strategy, children, file, month, encounters):
    spec.batching.dedup.strategy, spec.batching.dedup.children = strategy, children
    tables = BatchFlattener(spec, class_registry=classes).flatten_batch()
    nights = {"nights": None} if classes else {}
    assert tables == {
        "patients": [
            {"patient_id": "P1", "month": month, "source_file": file},
            {"patient_id": "P2", "month": "Mar", "source_file": "3-mar"},
        ],
        "encounters": [{"patient_id": "P1", "encounter_id": each, **nights} for each in encounters],
    }
    of_patient, of_encounter = (Patient, Encounter) if classes else (dict, dict)
    visits = [of_encounter(encounter_id=each) for each in encounters]
    assert BatchBuilder(spec, class_registry=classes).build_batch(tables) == [
        (file, of_patient(patient_id="P1", month=month, encounters=visits)),
        ("3-mar", of_patient(patient_id="P2", month="Mar", encounters=[])),
    ]
    bench.run(spec)
    assert (bench.column("encounters", "encounter_id"), list(bench.rebuilt())) == (
        encounters,
        [f"{file}.xml", "3-mar.xml"],
    )


def test_lineage_is_kept_only_where_values_cannot_link(spec):
    spec.batching.dedup = None
    tables = BatchFlattener(spec).flatten_batch()
    assert ("_id" in tables["patients"][0], "_parent_id" in tables["encounters"][0]) == (True, True)
    trees = BatchBuilder(spec).build_batch(tables, workers=2)
    assert [[each["encounter_id"] for each in tree["encounters"]] for _, tree in trees] == [
        ["E1", "E2"],
        ["E2", "E3"],
        [],
    ]


def one_payer(dedup):
    payer = {"node": "payer", "cardinality": "one", "join_key": "id"}
    nodes = {"p": {"table": "p", "children": {"payer": payer}}, "payer": {"table": "payers"}}
    return spec_of(nodes, batching={"dedup": dedup})


@pytest.mark.parametrize(("strategy", "name"), [("first_wins", "a"), ("last_wins", "c")])
def test_a_winner_that_adopted_more_than_one_child_is_built_with_its_own(bench, strategy, name):
    bench.write({f"{n}.xml": f'<p id="1"><payer name="{n}"/></p>' for n in "abc"})
    spec = one_payer({"key": "id", "strategy": strategy})
    tables = BatchFlattener(spec).flatten_batch(bench.inbox)
    with pytest.warns(UserWarning, match="2 rows of payers are in no tree"):
        trees = BatchBuilder(spec).build_batch(tables)
    assert trees == [(f"{name}.xml", {"id": "1", "payer": {"name": name}})]
    with pytest.raises(TreespecError, match="has 3 rows, but its cardinality is one"):
        BatchBuilder(one_payer(None)).build_batch(tables)


def test_a_winner_that_moved_to_another_tree_is_built_with_its_own_child(bench):
    children = {"p": many("p"), "payer": {"node": "payer", "cardinality": "one"}}
    nodes = {"p": {"table": "p", "children": children}, "payer": {"table": "payers"}}
    spec = spec_of(nodes, batching={"dedup": {"key": "id", "strategy": "last_wins"}})
    inner = '<p id="2"><payer name="{}"/></p>'.format
    bench.write(
        {"a.xml": inner("lost"), "b.xml": f'<p id="1">{inner("own")}</p>', "c.xml": '<p id="1"/>'}
    )
    with pytest.warns(UserWarning, match="1 rows of payers are in no tree"):
        ((_, tree),) = BatchBuilder(spec).build_batch(
            BatchFlattener(spec).flatten_batch(bench.inbox)
        )
    assert tree["p"][0]["payer"] == {"name": "own"}


def test_a_bad_file_raises_with_its_place(bench, spec):
    bench.write({"4.xml": "<Patient>\n<month>"})
    with pytest.raises(ValueError, match=r"4\.xml, line 2: the file is cut off"):
        BatchFlattener(spec).flatten_batch()


def test_a_repeat_that_an_open_node_has_no_room_for_is_reported(bench, spec, caplog):
    bench.write({"4.json": '{"patient_id": "P4", "tags": ["a", "b"]}'})
    BatchFlattener(spec).flatten_batch(bench.inbox)
    assert "no field or child takes /Patient/tags (4.json, line 1)" in caplog.text


def test_an_empty_list_of_files_is_not_the_specs_source(spec):
    with pytest.raises(ValueError, match="no files match an empty list"):
        BatchFlattener(spec).flatten_batch([])


def test_source_columns_may_be_given_as_dicts():
    columns = {"file": {"from": "filename_stem"}, "id": {"from": "attribute", "path": "patient_id"}}
    values = extract_source_columns("in/jan.xml", columns, Patient("P1", "Jan"))
    assert values == {"file": "jan", "id": "P1"}


class Ward(Enum):
    NORTH = "north"


@dataclass(frozen=True)
class Note:
    lang: str
    text: str


@dataclass
class Stay:
    id: int
    ward: Ward
    cost: Decimal | None
    admitted: date | None
    urgent: bool = False
    tags: tuple[str, ...] = ()
    notes: list[Note] = field(default_factory=list)
    follow_up: "Stay | None" = None


STAY_XML = """\
<Stay id="1" xmlns="urn:x">
  <Ward>north</Ward><cost>1.50</cost><admitted>2025-01-02</admitted><urgent>1</urgent>
  <tags><tag>a</tag><tag>b</tag></tags>
  <note lang="en">Fine</note><note lang="es">Bien</note>
  <followUp id="2"><ward>north</ward><cost/><notes><Note lang="en">Gone</Note></notes></followUp>
</Stay>"""
STAY = Stay(
    *(1, Ward.NORTH, Decimal("1.50"), date(2025, 1, 2), True, ("a", "b")),
    notes=[Note("en", "Fine"), Note("es", "Bien")],
    follow_up=Stay(2, Ward.NORTH, None, None, notes=[Note("en", "Gone")]),
)
STAYS = spec_of(
    """
    Stay:
      table: stays
      children: {notes: {node: Note, cardinality: many}, follow_up: {node: Stay, cardinality: one}}
    Note: {table: notes}
    """
)


def test_parse_xml_follows_the_annotations(bench):
    bench.write(STAY_XML)
    assert parse_xml(bench.inbox / "a.xml", Stay) == STAY
    bench.write(STAY_XML.replace("1.50", "free"))
    with pytest.raises(TreespecError, match=r"a\.xml, line 2: 'free' does not fit cost: Decimal"):
        parse_xml(bench.inbox / "a.xml", Stay)


def test_building_is_the_inverse_of_flattening(bench):
    tables = TreeFlattener(STAYS).flatten(STAY)
    assert [row["text"] for row in tables["notes"]] == ["Fine", "Bien", "Gone"]
    assert TreeBuilder(STAYS, class_registry={"Stay": Stay}).build(tables) == STAY

    bench.write(STAY_XML)
    tables = BatchFlattener(STAYS, root_class=Stay).flatten_batch(bench.inbox)
    assert BatchBuilder(STAYS, class_registry={"Stay": Stay}).build_batch(tables) == [
        ("a.xml", STAY)
    ]


def test_a_dict_is_read_by_the_specs_paths():
    spec = records_spec({"total": {"path": "sum/@net", "type": "decimal"}, "code": "v[k='code']/s"})
    tree = {
        "o": [{"sum": {"net": "1.50"}, "v": [{"k": "name", "s": "x"}, {"k": "code", "s": "7"}]}]
    }
    assert TreeFlattener(spec).flatten(tree) == {
        "r": [{}],
        "o": [{"total": Decimal("1.50"), "code": "7"}],
    }


def shout(row):
    return {**row, "month": row["month"].upper(), "letters": len(row["month"])}


def hush(row):
    row["month"] = row["month"].title()
    del row["letters"]


HOOKS = HookRegistry()
HOOKS.register("Patient", on_flatten=shout, on_build=hush)


def test_hooks_run_on_the_way_to_rows_and_back(spec):
    tables = BatchFlattener(spec, hooks=HOOKS).flatten_batch()
    assert [(row["month"], row["letters"]) for row in tables["patients"]] == [
        ("JAN", 3),
        ("MAR", 3),
    ]
    trees = BatchBuilder(spec, hooks=HOOKS).build_batch(tables, workers=2)
    assert trees[1] == ("3-mar", {"patient_id": "P2", "month": "Mar", "encounters": []})


@pytest.mark.parametrize(
    ("number", "cell"),
    [(10**30, Decimal(10**30)), (10**40, str(10**40)), (Decimal("NaN"), "NaN"), (7, 7)],
)
def test_a_hooks_number_gets_a_column_that_holds_it(spec, number, cell):
    hooks = HookRegistry()
    hooks.register("Patient", on_flatten=lambda row: {**row, "n": number})
    found = BatchFlattener(spec, hooks=hooks).flatten_batch()["patients"][0]["n"]
    assert (found, type(found)) == (cell, type(cell))


def test_hooks_that_cannot_be_pickled_are_named(spec):
    hooks = HookRegistry()
    hooks.register("Encounter", on_build=lambda row: row)
    with pytest.raises(ValueError, match=r"<lambda> \(on_build of Encounter\)"):
        BatchBuilder(spec, hooks=hooks).build_batch({}, workers=2)


def test_a_spec_names_its_hooks_and_one_that_raises_fails_only_that_file(bench, spec):
    spec.meta.hooks = f"{__name__}:HOOKS"
    (failed,) = bench.run(spec, {"4.xml": '<Patient patient_id="P4"/>'}, workers=2).failed
    assert (failed.file, failed.cause) == (
        "4.xml",
        "the hook shout of Patient raised KeyError: 'month'",
    )
    assert bench.rows("patients", "month", "letters") == [("JAN", 3), ("MAR", 3)]
    assert canonical(bench.rebuilt()["3-mar.xml"]) == patient("P2", "Mar")


def read_words(path, root_class):
    patient_id, *encounters = path.read_text().split()
    return root_class(patient_id, path.stem, [Encounter(each, 2) for each in encounters])


CLASSES = {"Patient": Patient}


def test_a_spec_names_its_parser(bench, spec):
    spec.meta.parser, spec.meta.classes = f"{__name__}:read_words", f"{__name__}:CLASSES"
    for path in bench.inbox.iterdir():
        path.unlink()
    (failed,) = bench.run(spec, {"jan.dat": "P1 E1", "empty.dat": ""}, workers=2).failed
    assert "the parser raised ValueError" in failed.cause
    assert bench.rows("encounters") == [("P1", "E1", 2)]
    (bench.folder / "again.xml").write_text(bench.rebuilt()["jan.dat"])
    assert parse_xml(bench.folder / "again.xml", Patient) == Patient(
        "P1", "jan", [Encounter("E1", 2)]
    )


def read_stay(path, root_class):
    return parse_xml(path, Stay)


def test_only_a_parser_passed_from_python_leaves_objects_in_cells(bench):
    bench.write(STAY_XML)
    tables = BatchFlattener(STAYS, parser=read_stay).flatten_batch(bench.inbox)
    assert (tables["stays"][0]["ward"], tables["stays"][0]["tags"]) == (Ward.NORTH, ("a", "b"))

    spec = STAYS.model_copy(deep=True)
    spec.meta.parser = f"{__name__}:read_stay"
    tables = BatchFlattener(spec).flatten_batch(bench.inbox)
    assert (tables["stays"][0]["ward"], tables["stays"][0]["tags"]) == ("north", '["a", "b"]')
    assert TreeBuilder(spec, class_registry={"Stay": Stay}).build(tables) == STAY


def test_a_class_types_the_columns_of_an_open_node_in_a_store(bench, spec):
    spec.meta.classes = f"{__name__}:CLASSES"
    bench.run(
        spec,
        {"4.xml": '<Patient patient_id="P4"><Encounter encounterId="E9" nights="03"/></Patient>'},
    )
    assert bench.rows("encounters")[2:3] == [("P4", "E9", 3)]
    bench.assert_lossless()


def test_rows_that_could_have_either_parent_are_refused():
    spec = records_spec({}, children={"n": many("n")}, nodes={"n": {"table": "n"}})
    with pytest.raises(TreespecError, match="could belong to 2 parents"):
        TreeBuilder(spec).build({"r": [{}], "o": [{}, {}], "n": [{"v": 1}]})
