<?xml version="1.0" encoding="UTF-8"?>
<!-- Made up, and cut down to what the spec reads. -->
<ClinicalDocument xmlns="urn:hl7-org:v3" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <title>Continuity of Care Document</title>
  <effectiveTime value="202501061200-0500"/>
  <recordTarget><patientRole>
    <id root="2.999.1" extension="P1"/>
    <addr><city>Exampleton</city><state>MA</state><postalCode>01000</postalCode></addr>
    <patient>
      <name><given>Sample</given><family>Patient</family></name>
      <administrativeGenderCode code="F"/>
      <birthTime value="19700412"/>
    </patient>
  </patientRole></recordTarget>
  <component><structuredBody>
    <component><section>
      <code code="46240-8" codeSystem="2.16.840.1.113883.6.1"/>
      <entry><encounter classCode="ENC" moodCode="EVN">
        <id root="2.999.1" extension="E1"/>
        <code code="AMB" codeSystem="2.16.840.1.113883.5.4" displayName="ambulatory"/>
        <effectiveTime><low value="202501060900-0500"/><high value="202501060930-0500"/></effectiveTime>
        <participant typeCode="LOC"><participantRole><playingEntity><name>Example Clinic</name></playingEntity></participantRole></participant>
      </encounter></entry>
    </section></component>
    <component><section>
      <code code="11450-4" codeSystem="2.16.840.1.113883.6.1"/>
      <entry><act classCode="ACT" moodCode="EVN"><entryRelationship typeCode="SUBJ"><observation classCode="OBS" moodCode="EVN" negationInd="false">
        <id root="2.999.1" extension="C1"/>
        <effectiveTime><low value="2019"/></effectiveTime>
        <value xsi:type="CD" code="E11.9" codeSystem="2.16.840.1.113883.6.90" displayName="Type 2 diabetes"/>
        <entryRelationship typeCode="REFR"><observation classCode="OBS" moodCode="EVN">
          <code code="33999-4"/><value xsi:type="CD" displayName="Active"/>
        </observation></entryRelationship>
      </observation></entryRelationship></act></entry>
      <entry><act classCode="ACT" moodCode="EVN"><entryRelationship typeCode="SUBJ"><observation classCode="OBS" moodCode="EVN" negationInd="false">
        <id root="2.999.1" extension="C2"/>
        <effectiveTime><low value="202501"/></effectiveTime>
        <value xsi:type="CD" code="J20.9" codeSystem="2.16.840.1.113883.6.90" displayName="Acute bronchitis"/>
        <entryRelationship typeCode="REFR"><observation classCode="OBS" moodCode="EVN">
          <code code="33999-4"/><value xsi:type="CD" displayName="Active"/>
        </observation></entryRelationship>
      </observation></entryRelationship></act></entry>
    </section></component>
    <component><section>
      <code code="10160-0" codeSystem="2.16.840.1.113883.6.1"/>
      <entry><substanceAdministration classCode="SBADM" moodCode="INT">
        <id root="2.999.1" extension="M1"/>
        <statusCode code="active"/>
        <effectiveTime xsi:type="IVL_TS"><low value="20250106"/><high value="20250706"/></effectiveTime>
        <effectiveTime xsi:type="PIVL_TS" operator="A"><period value="12" unit="h"/></effectiveTime>
        <routeCode displayName="Oral"/>
        <doseQuantity value="500" unit="mg"/>
        <consumable><manufacturedProduct><manufacturedMaterial>
          <code code="6809" codeSystem="2.16.840.1.113883.6.88" displayName="metformin"/>
        </manufacturedMaterial></manufacturedProduct></consumable>
      </substanceAdministration></entry>
    </section></component>
    <component><section>
      <code code="30954-2" codeSystem="2.16.840.1.113883.6.1"/>
      <entry><organizer classCode="BATTERY" moodCode="EVN"><component><observation classCode="OBS" moodCode="EVN">
        <id root="2.999.1" extension="R1"/>
        <code code="4548-4" codeSystem="2.16.840.1.113883.6.1" displayName="Hemoglobin A1c"/>
        <statusCode code="completed"/>
        <effectiveTime value="2025010609"/>
        <value xsi:type="PQ" value="8.1" unit="%"/>
        <interpretationCode code="H"/>
      </observation></component></organizer></entry>
    </section></component>
  </structuredBody></component>
</ClinicalDocument>
