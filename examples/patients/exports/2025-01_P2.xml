<?xml version="1.0" encoding="UTF-8"?>
<Patient id="P2" exported="2025-01-31">
  <birthYear>1988</birthYear>
  <address>
    <postcode>08014</postcode>
  </address>
  <encounters>
    <Encounter id="E4">
      <started>2025-01-12T22:40:00+01:00</started>
      <ward>Emergency</ward>
      <cost>275.00</cost>
      <diagnoses>
        <Diagnosis code="J45.9">Asthma</Diagnosis>
        <Diagnosis code="J06.9">Upper respiratory infection</Diagnosis>
      </diagnoses>
    </Encounter>
  </encounters>
</Patient>
