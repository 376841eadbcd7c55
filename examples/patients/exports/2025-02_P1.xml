<?xml version="1.0" encoding="UTF-8"?>
<Patient id="P1" exported="2025-02-28">
  <birthYear>1961</birthYear>
  <address>
    <postcode>04120</postcode>
  </address>
  <encounters>
    <Encounter id="E2">
      <started>2025-01-21T14:00:00+01:00</started>
      <ward>Orthopaedics</ward>
      <cost>135.00</cost>
      <diagnoses>
        <Diagnosis code="Z47.8">Orthopaedic follow-up</Diagnosis>
        <Diagnosis code="M81.9">Osteoporosis</Diagnosis>
      </diagnoses>
    </Encounter>
    <Encounter id="E3">
      <started>2025-02-18T10:30:00+01:00</started>
      <ward>Physiotherapy</ward>
      <cost>64.25</cost>
      <diagnoses>
        <Diagnosis code="Z50.1">Physical therapy</Diagnosis>
      </diagnoses>
    </Encounter>
  </encounters>
</Patient>
