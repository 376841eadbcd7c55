"""The ready specs for C-CDA and FHIR, against counts made with XPath and plain JSON."""

import json
from collections import Counter
from datetime import UTC, datetime

import polars as pl
import pytest
from lxml import etree

from tests.examples.test_ready_specs import EXAMPLES, tables_of
from treespec_core import open_store, run, verify

V3 = {"h": "urn:hl7-org:v3"}
TEMPLATE = "h:templateId/@root='2.16.840.1.113883.10.20.22.4.{}'".format
ENTRIES = {
    "encounters": (
        f"//h:entry/h:encounter[{TEMPLATE(49)}][../../h:code/@code='46240-8']",
        "h:code",
    ),
    "problems": (f"//h:section[h:code/@code='11450-4']//*[{TEMPLATE(4)}]", "h:value"),
    "medications": (f"//*[{TEMPLATE(16)}]", "h:consumable//h:manufacturedMaterial/h:code"),
    "results": (f"//h:organizer//*[{TEMPLATE(2)}]", "h:code"),
}
RESOURCES = {
    "patients": "Patient",
    "encounters": "Encounter",
    "problems": "Condition",
    "medications": "MedicationRequest",
    "results": "Observation",
}


@pytest.mark.parametrize("name", ["ccda", "fhir"])
def test_two_files_of_one_patient_give_each_fact_once(name, tmp_path):
    tables = {table: rows.collect() for table, rows in tables_of(name, tmp_path).items()}
    assert {table: len(tables[table]) for table in ("patients", "encounters", "medications")} == {
        "patients": 1,
        "encounters": 2,
        "medications": 1,
    }
    bronchitis = tables["problems"].filter(code="J20.9")
    assert bronchitis.select(pl.col("status").str.to_lowercase(), "onset_time").rows() == [
        ("resolved", datetime(2025, 1, 1, tzinfo=UTC))
    ]
    assert sorted(tables["results"].filter(code="4548-4")["value"]) == [7.2, 8.1]
    patient = tables["patients"]["id" if name == "fhir" else "patient_id"][0]
    assert {each for table in ENTRIES for each in tables[table]["patient_id"]} == {patient}
    if name == "fhir":
        assert set(tables["results"]["encounter_id"]) == set(tables["encounters"]["id"])


def text(element, path):
    return element.xpath(f"normalize-space({path})", namespaces=V3)


def test_every_vendors_entries_are_there_once(corpus, tmp_path):
    expected = {table: Counter() for table in ENTRIES}
    patients = set()
    for path in (corpus / "ccda").iterdir():
        root = etree.parse(path).getroot()
        who = ("h:id/@extension", "h:patient/h:name/h:given", "h:patient/h:name/h:family")
        patient = tuple(text(root, f"h:recordTarget/h:patientRole/{each}") for each in who)
        patients.add((text(root, "h:recordTarget/h:patientRole/h:id/@root"), *patient))
        for table, (entries, code) in ENTRIES.items():
            own = (
                f"({code}/@code | {code}/h:translation/@code)"
                if table != "encounters"
                else f"{code}/@code"
            )
            found = [
                (text(root, "h:recordTarget/*/h:id/@root"), *patient, text(each, own))
                for each in root.xpath(entries, namespaces=V3)
            ]
            expected[table] |= Counter(found)

    report = run(EXAMPLES / "ccda/spec.yaml", tmp_path, source=corpus / "ccda", workers=1)
    tables = {table: rows.collect() for table, rows in open_store(tmp_path).tables().items()}
    assert (report.ok, set(open_store(tmp_path).table("_rejects").collect()["text"])) == (
        True,
        {"000000"},
    )
    who = tables["patients"].select("patient_id", "id_root", "id", "given_name", "family_name")
    by_id = {first: tuple(rest) for first, *rest in who.rows()}
    assert sorted(by_id.values()) == sorted(patients)
    for table, counts in expected.items():
        rows = tables[table].select("patient_id", "code").rows()
        assert Counter((*by_id[patient], code or "") for patient, code in rows) == counts
    assert verify(tmp_path).same == 27


def test_every_resource_is_there_once_and_its_references_join(corpus, tmp_path):
    for copy in ("a", "b"):
        for path in (corpus / "fhir").iterdir():
            (tmp_path / f"{copy}-{path.name}").write_bytes(path.read_bytes())
    bundles = [json.loads(path.read_bytes()) for path in (corpus / "fhir").iterdir()]
    resources = [entry["resource"] for bundle in bundles for entry in bundle["entry"]]
    found = tables_of("fhir", tmp_path / "out", tmp_path / "*.json")
    tables = {table: rows.collect() for table, rows in found.items()}
    for table, type in RESOURCES.items():
        ids = [each["id"] for each in resources if each["resourceType"] == type]
        assert sorted(tables[table]["id"]) == sorted(ids) != []
    for table in ("problems", "medications", "results"):
        assert set(tables[table]["patient_id"]) <= set(tables["patients"]["id"])
        assert set(tables[table]["encounter_id"]) <= set(tables["encounters"]["id"])
    values = {r["id"]: r["valueQuantity"]["value"] for r in resources if "valueQuantity" in r}
    assert dict(tables["results"].select("id", "value").drop_nulls().rows()) == values
    assert len(tables["result_components"]) == sum(len(r.get("component", ())) for r in resources)
