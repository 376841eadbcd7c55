<?xml version="1.0" encoding="UTF-8"?>
<Patient id="P3" exported="2025-02-28">
  <birthYear>2014</birthYear>
  <address>
    <postcode>28005</postcode>
  </address>
  <encounters>
    <Encounter id="E5">
      <started>2025-02-03T08:05:00+01:00</started>
      <ward>Paediatrics</ward>
      <cost>90.00</cost>
      <diagnoses>
        <Diagnosis code="H66.9">Ear infection</Diagnosis>
      </diagnoses>
    </Encounter>
  </encounters>
</Patient>
