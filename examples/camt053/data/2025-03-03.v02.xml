<?xml version="1.0" encoding="UTF-8"?>
<!-- Made-up sample data. -->
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02">
  <BkToCstmrStmt>
    <GrpHdr>
      <MsgId>MSG-041</MsgId>
      <CreDtTm>2025-03-03T22:00:00+01:00</CreDtTm>
    </GrpHdr>
    <Stmt>
      <Id>2025-041</Id>
      <CreDtTm>2025-03-03T22:00:00+01:00</CreDtTm>
      <Acct>
        <Id>
          <IBAN>XX00EXAMPLE0000000001</IBAN>
        </Id>
        <Ccy>EUR</Ccy>
      </Acct>
      <Bal>
        <Tp>
          <CdOrPrtry>
            <Cd>PRCD</Cd>
          </CdOrPrtry>
        </Tp>
        <Amt Ccy="EUR">100.10</Amt>
        <CdtDbtInd>CRDT</CdtDbtInd>
        <Dt>
          <Dt>2025-02-28</Dt>
        </Dt>
      </Bal>
      <Bal>
        <Tp>
          <CdOrPrtry>
            <Cd>CLBD</Cd>
          </CdOrPrtry>
        </Tp>
        <Amt Ccy="EUR">149.70</Amt>
        <CdtDbtInd>DBIT</CdtDbtInd>
        <Dt>
          <Dt>2025-03-03</Dt>
        </Dt>
      </Bal>
      <Ntry>
        <Amt Ccy="EUR">0.20</Amt>
        <CdtDbtInd>CRDT</CdtDbtInd>
        <Sts>BOOK</Sts>
        <BookgDt>
          <Dt>2025-03-03</Dt>
        </BookgDt>
        <BkTxCd>
          <Prtry>
            <Cd>TRF</Cd>
          </Prtry>
        </BkTxCd>
        <NtryDtls>
          <TxDtls>
            <RltdPties>
              <Dbtr>
                <Nm>Example Bank</Nm>
              </Dbtr>
            </RltdPties>
            <RmtInf>
              <Ustrd>Interest</Ustrd>
            </RmtInf>
          </TxDtls>
        </NtryDtls>
      </Ntry>
      <Ntry>
        <Amt Ccy="EUR">250.00</Amt>
        <CdtDbtInd>DBIT</CdtDbtInd>
        <Sts>BOOK</Sts>
        <BookgDt>
          <Dt>2025-03-03</Dt>
        </BookgDt>
        <BkTxCd>
          <Prtry>
            <Cd>TRF</Cd>
          </Prtry>
        </BkTxCd>
        <NtryDtls>
          <TxDtls>
            <RltdPties>
              <Cdtr>
                <Nm>Example Lettings</Nm>
              </Cdtr>
            </RltdPties>
            <RmtInf>
              <Ustrd>Rent for March</Ustrd>
            </RmtInf>
          </TxDtls>
        </NtryDtls>
      </Ntry>
    </Stmt>
  </BkToCstmrStmt>
</Document>
