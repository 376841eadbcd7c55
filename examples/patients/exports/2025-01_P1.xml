<?xml version="1.0" encoding="UTF-8"?>
<Patient id="P1" exported="2025-01-31">
  <birthYear>1961</birthYear>
  <address>
    <postcode>04101</postcode>
  </address>
  <encounters>
    <Encounter id="E1">
      <started>2025-01-07T09:15:00+01:00</started>
      <ward>Emergency</ward>
      <cost>310.50</cost>
      <diagnoses>
        <Diagnosis code="S52.5">Fracture of the wrist</Diagnosis>
      </diagnoses>
    </Encounter>
    <Encounter id="E2">
      <started>2025-01-21T14:00:00+01:00</started>
      <ward>Orthopaedics</ward>
      <cost>120.00</cost>
      <diagnoses>
        <Diagnosis code="Z47.8">Orthopaedic follow-up</Diagnosis>
      </diagnoses>
    </Encounter>
  </encounters>
</Patient>
