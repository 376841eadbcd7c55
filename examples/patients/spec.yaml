# Monthly exports of made-up patients. Each file is one patient, and a patient recurs across months.
meta:
  name: patients
  root_element: Patient
  propagate_keys: [patient_id]

nodes:
  Patient:
    table: patients
    primary_key: [patient_id]
    fields:
      patient_id: "@id"
      exported: {path: "@exported", type: date}
      birth_year: {path: birthYear, type: int}
      postcode: address/postcode
    children:
      encounters: {node: Encounter, cardinality: many, join_key: patient_id}
  Encounter:
    table: encounters
    primary_key: [encounter_id]
    fields:
      encounter_id: "@id"
      started: {path: started, type: datetime}
      ward: ward
      cost: {path: cost, type: decimal}
    children:
      diagnoses: {node: Diagnosis, cardinality: many, join_key: encounter_id}
  Diagnosis:
    table: diagnoses
    fields:
      code: "@code"
      description: .

batching:
  source: exports/*.xml
  source_columns:
    source_file: {from: filename_stem}
  inject_into: root_only
  partition_key: source_file
  # The latest export of each patient wins, and adopts the encounters that only older ones have.
  dedup:
    key: [patient_id]
    strategy: last_wins
    order_by: [exported]
    cascade: true
    children: merge
