# HL7 C-CDA clinical documents: each patient once, with what all of their documents say.
# A time with no offset is read as UTC; set meta.timezone to your hospital's.
meta: {name: ccda, root_element: ClinicalDocument, propagate_keys: [patient_id]}

nodes:
  ClinicalDocument:
    table: patients
    fields:
      id_root: recordTarget/patientRole/id[1]/@root
      id: recordTarget/patientRole/id[1]/@extension
      given_name: recordTarget/patientRole/patient/name[1]/given[1]
      family_name: recordTarget/patientRole/patient/name[1]/family[1]
      birth_date: {path: recordTarget/patientRole/patient/birthTime/@value, type: date, format: hl7}
      gender: recordTarget/patientRole/patient/administrativeGenderCode/@code
      city: recordTarget/patientRole/addr[1]/city
      state: recordTarget/patientRole/addr[1]/state
      postal_code: recordTarget/patientRole/addr[1]/postalCode
      document_title: title  # of the patient's latest document
      document_time: {path: effectiveTime/@value, type: datetime, format: hl7}
      # Some systems give several people one id, so the name and the birth date must agree too.
      # If your ids are sound, take those out, and a patient can change their name.
      patient_id:
        compute: >-
          nullif(concat_ws('|', id_root, id, lower(family_name), lower(given_name), birth_date), '')
    children:
      encounters:
        node: Encounter
        path: component/structuredBody/component/section[code/@code='46240-8']/entry/encounter
        cardinality: many
      problems:
        node: Problem
        path: component/structuredBody/component/section[code/@code='11450-4']/entry/act/entryRelationship/observation
        cardinality: many
      medications:  # _member says which of these three lists a row is from
        node: Medication
        path: component/structuredBody/component/section[code/@code='10160-0']/entry/substanceAdministration
        cardinality: many
      administered_medications:
        node: Medication
        path: component/structuredBody/component/section[code/@code='29549-3']/entry/substanceAdministration
        cardinality: many
      discharge_medications:
        node: Medication
        path: component/structuredBody/component/section[code/@code='10183-2']/entry/act/entryRelationship/substanceAdministration
        cardinality: many
      results:
        node: Result
        path: component/structuredBody/component/section[code/@code='30954-2']/entry/organizer/component/observation
        cardinality: many

  # Some systems give every entry the same id, so each key also has what and when.
  # A name that is only in a section's narrative is not read.
  Encounter:
    table: encounters
    primary_key: [id_root, id, code, name, start_time]
    fields:
      id_root: id[1]/@root
      id: id[1]/@extension
      code: code/@code
      code_system: code/@codeSystem
      name: code/@displayName | code/originalText
      start_time: {path: effectiveTime/low/@value | effectiveTime/@value, type: datetime, format: hl7}
      end_time: {path: effectiveTime/high/@value, type: datetime, format: hl7}
      location: participant[@typeCode='LOC'][1]/participantRole/playingEntity/name

  Problem:
    table: problems
    primary_key: [id_root, id, code, name, onset_time]
    fields:
      id_root: id[1]/@root
      id: id[1]/@extension
      code: value/@code | value/translation[1]/@code
      code_system: value[@code]/@codeSystem | value/translation[1]/@codeSystem
      name: value/@displayName | value/translation[1]/@displayName | value/originalText
      is_negated: {path: "@negationInd", type: bool, default: "false"}  # as in "no known problems"
      status: entryRelationship/observation[code/@code='33999-4']/value/@displayName
      onset_time: {path: effectiveTime/low/@value | effectiveTime/@value, type: datetime, format: hl7}
      resolved_time: {path: effectiveTime/high/@value, type: datetime, format: hl7}

  Medication:
    table: medications
    primary_key: [id_root, id, code, name, start_time, mood, dose]
    fields:
      id_root: id[1]/@root
      id: id[1]/@extension
      code:
        path:
          - consumable/manufacturedProduct/manufacturedMaterial/code/@code
          - consumable/manufacturedProduct/manufacturedMaterial/code/translation[1]/@code
      code_system:
        path:
          - consumable/manufacturedProduct/manufacturedMaterial/code[@code]/@codeSystem
          - consumable/manufacturedProduct/manufacturedMaterial/code/translation[1]/@codeSystem
      name:
        path:
          - consumable/manufacturedProduct/manufacturedMaterial/code/@displayName
          - consumable/manufacturedProduct/manufacturedMaterial/name
          - consumable/manufacturedProduct/manufacturedMaterial/code/translation[1]/@displayName
          - consumable/manufacturedProduct/manufacturedMaterial/code/originalText
      is_negated: {path: "@negationInd", type: bool, default: "false"}
      mood: "@moodCode"  # EVN was taken, and INT is intended
      status: statusCode/@code
      start_time: {path: "effectiveTime[1]/low/@value | effectiveTime[1]/@value", type: datetime, format: hl7}
      end_time: {path: "effectiveTime[1]/high/@value", type: datetime, format: hl7}
      every: {path: effectiveTime/period/@value, type: float}
      every_unit: effectiveTime/period/@unit
      dose: {path: doseQuantity/@value, type: float}
      dose_unit: doseQuantity/@unit
      route: routeCode/@displayName

  Result:
    table: results
    primary_key: [id_root, id, code, name, time, value, value_text]
    fields:
      id_root: id[1]/@root
      id: id[1]/@extension
      code: code/@code | code/translation[1]/@code
      code_system: code[@code]/@codeSystem | code/translation[1]/@codeSystem
      name: code/@displayName | code/translation[1]/@displayName | code/originalText
      status: statusCode/@code
      time: {path: effectiveTime/@value | effectiveTime/low/@value, type: datetime, format: hl7}
      value: {path: "value[not(@xsi:type='BL')]/@value", type: float}
      unit: value/@unit
      value_text: value/@displayName | value[@xsi:type='ST'] | value[@xsi:type='BL']/@value
      interpretation: interpretationCode[1]/@code

batching:
  source: data/*
  source_columns: {source_file: {from: filename}}
  dedup: {key: [patient_id], strategy: last_wins, order_by: [document_time], cascade: true}
