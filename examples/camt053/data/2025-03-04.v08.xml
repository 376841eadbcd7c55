<?xml version="1.0" encoding="UTF-8"?>
<!-- Made-up sample data. -->
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08">
  <BkToCstmrStmt>
    <GrpHdr>
      <MsgId>MSG-042</MsgId>
      <CreDtTm>2025-03-04T22:00:00+01:00</CreDtTm>
    </GrpHdr>
    <Stmt>
      <Id>2025-042</Id>
      <CreDtTm>2025-03-04T22:00:00+01:00</CreDtTm>
      <Acct>
        <Id>
          <IBAN>XX00EXAMPLE0000000001</IBAN>
        </Id>
        <Ccy>EUR</Ccy>
      </Acct>
      <Bal>
        <Tp>
          <CdOrPrtry>
            <Cd>OPBD</Cd>
          </CdOrPrtry>
        </Tp>
        <Amt Ccy="EUR">149.70</Amt>
        <CdtDbtInd>DBIT</CdtDbtInd>
        <Dt>
          <Dt>2025-03-04</Dt>
        </Dt>
      </Bal>
      <Bal>
        <Tp>
          <CdOrPrtry>
            <Cd>CLBD</Cd>
          </CdOrPrtry>
        </Tp>
        <Amt Ccy="EUR">1040.30</Amt>
        <CdtDbtInd>CRDT</CdtDbtInd>
        <Dt>
          <Dt>2025-03-04</Dt>
        </Dt>
      </Bal>
      <Ntry>
        <Amt Ccy="EUR">1190.00</Amt>
        <CdtDbtInd>CRDT</CdtDbtInd>
        <Sts>
          <Cd>BOOK</Cd>
        </Sts>
        <BookgDt>
          <Dt>2025-03-04</Dt>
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
                <Pty>
                  <Nm>Example Hotel</Nm>
                </Pty>
              </Dbtr>
            </RltdPties>
            <RmtInf>
              <Ustrd>Invoice 0017</Ustrd>
            </RmtInf>
          </TxDtls>
        </NtryDtls>
      </Ntry>
      <Ntry>
        <Amt Ccy="EUR">35.5</Amt>
        <CdtDbtInd>DBIT</CdtDbtInd>
        <Sts>
          <Cd>PDNG</Cd>
        </Sts>
        <BookgDt>
          <Dt>2025-03-04</Dt>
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
                <Pty>
                  <Nm>Example Fuel</Nm>
                </Pty>
              </Cdtr>
            </RltdPties>
            <RmtInf>
              <Ustrd>Card payment</Ustrd>
            </RmtInf>
          </TxDtls>
        </NtryDtls>
      </Ntry>
    </Stmt>
  </BkToCstmrStmt>
</Document>
