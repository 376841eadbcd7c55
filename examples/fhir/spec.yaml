# HL7 FHIR R4 bundles in JSON: the latest copy of each resource, with references as plain ids.
# A bundle refers to an entry by its urn:uuid if it has one, so that is then the entry's id.
meta: {name: fhir, root_element: Bundle}

nodes:
  Bundle:
    table: bundles
    fields:
      type: type
    children:
      patients: {node: Patient, path: "entry[resource/resourceType='Patient']", cardinality: many}
      encounters: {node: Encounter, path: "entry[resource/resourceType='Encounter']", cardinality: many}
      problems: {node: Condition, path: "entry[resource/resourceType='Condition']", cardinality: many}
      medications:
        node: Medication
        path:
          - entry[resource/resourceType='MedicationRequest']
          - entry[resource/resourceType='MedicationStatement']
        cardinality: many
      results: {node: Observation, path: "entry[resource/resourceType='Observation']", cardinality: many}

  Patient:
    table: patients
    fields:
      <<: &resource
        full_url: fullUrl
        resource_id: resource/id
        updated: {path: resource/meta/lastUpdated, type: datetime}
        id: {compute: "CASE WHEN starts_with(full_url, 'urn:uuid:') THEN substr(full_url, 10) ELSE resource_id END"}
      given_name: resource/name[use='official'][1]/given[1] | resource/name[1]/given[1]
      family_name: resource/name[use='official'][1]/family | resource/name[1]/family
      birth_date: {path: resource/birthDate, type: date, format: ["%Y-%m-%d", "%Y-%m", "%Y"]}
      death_time: {path: resource/deceasedDateTime, <<: &time {type: datetime, format: ["%+", "%Y-%m-%d", "%Y-%m", "%Y"]}}
      gender: resource/gender
      city: resource/address[1]/city
      state: resource/address[1]/state
      postal_code: resource/address[1]/postalCode

  Encounter:
    table: encounters
    fields:
      <<: *resource
      subject: resource/subject/reference
      patient_id: &patient_id {compute: "regexp_replace(subject, '^(urn:uuid:|(.*/)?Patient/)|/_history/.*', '', 'g')"}
      status: resource/status
      class: resource/class/code
      code: resource/type[1]/coding[1]/code
      code_system: resource/type[1]/coding[1]/system
      name: resource/type[1]/text | resource/type[1]/coding[1]/display
      start_time: {path: resource/period/start, <<: *time}
      end_time: {path: resource/period/end, <<: *time}

  Condition:
    table: problems
    fields:
      <<:
        - *resource
        - &of_a_visit
          subject: resource/subject/reference
          encounter: resource/encounter/reference | resource/context/reference
          patient_id: *patient_id
          encounter_id: {compute: "regexp_replace(encounter, '^(urn:uuid:|(.*/)?Encounter/)|/_history/.*', '', 'g')"}
      code: resource/code/coding[1]/code
      code_system: resource/code/coding[1]/system
      name: resource/code/text | resource/code/coding[1]/display
      status: resource/clinicalStatus/coding[1]/code
      verification: resource/verificationStatus/coding[1]/code
      onset_time: {path: resource/onsetDateTime | resource/onsetPeriod/start, <<: *time}
      resolved_time: {path: resource/abatementDateTime | resource/abatementPeriod/end, <<: *time}

  Medication:
    table: medications
    fields:
      <<: [*resource, *of_a_visit]
      resource_type: resource/resourceType
      code: resource/medicationCodeableConcept/coding[1]/code
      code_system: resource/medicationCodeableConcept/coding[1]/system
      name:
        path:
          - resource/medicationCodeableConcept/text
          - resource/medicationCodeableConcept/coding[1]/display
          - resource/medicationReference/display
      medication_reference: resource/medicationReference/reference
      status: resource/status
      start_time: {path: resource/authoredOn | resource/effectiveDateTime | resource/effectivePeriod/start, <<: *time}

  Observation:
    table: results
    fields:
      <<: [*resource, *of_a_visit]
      category: resource/category[1]/coding[1]/code  # laboratory, vital-signs, survey, ...
      code: resource/code/coding[1]/code
      code_system: resource/code/coding[1]/system
      name: resource/code/text | resource/code/coding[1]/display
      status: resource/status
      time: {path: resource/effectiveDateTime | resource/effectiveInstant | resource/effectivePeriod/start, <<: *time}
      comparator: resource/valueQuantity/comparator  # < for a value below what can be measured
      value: {path: resource/valueQuantity/value | resource/valueInteger, type: float}
      unit: resource/valueQuantity/unit | resource/valueQuantity/code
      value_text:
        path:
          - resource/valueString
          - resource/valueCodeableConcept/text
          - resource/valueCodeableConcept/coding[1]/display
          - resource/valueBoolean
    children:
      components: {node: Component, path: resource/component, cardinality: many, join_key: {result_id: id}}

  Component:  # such as the two numbers of a blood pressure
    table: result_components
    fields:
      code: code/coding[1]/code
      name: code/text | code/coding[1]/display
      value: {path: valueQuantity/value | valueInteger, type: float}
      unit: valueQuantity/unit | valueQuantity/code
      value_text: valueString | valueCodeableConcept/text | valueCodeableConcept/coding[1]/display

batching:
  source: data/*
  dedup:
    - &latest {table: patients, key: [id], strategy: last_wins, order_by: [updated], cascade: true, children: replace}
    - {<<: *latest, table: encounters}
    - {<<: *latest, table: problems}
    - {<<: *latest, table: medications, key: [resource_type, id]}
    - {<<: *latest, table: results}
