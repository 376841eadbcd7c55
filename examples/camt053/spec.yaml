# ISO 20022 bank statements. No path names a namespace, so one spec reads every version from
# camt.053.001.02 on. Amounts are exact and have no sign: `direction` is CRDT or DBIT.
meta: {name: camt053, root_element: Message}

nodes:
  Message:
    table: messages
    element: Document
    fields:
      message_id: BkToCstmrStmt/GrpHdr/MsgId
      created: {path: BkToCstmrStmt/GrpHdr/CreDtTm, type: datetime}
      recipient: BkToCstmrStmt/GrpHdr/MsgRcpt/Nm
      page: {path: BkToCstmrStmt/GrpHdr/MsgPgntn/PgNb, type: int}
    children:
      statements: {node: Statement, path: BkToCstmrStmt/Stmt, cardinality: many, join_key: page}

  Statement:
    table: statements
    element: Stmt
    fields:
      statement_id: Id
      sequence_number: ElctrncSeqNb
      statement_page: {path: StmtPgntn/PgNb, type: int}
      created: {path: CreDtTm, type: datetime}
      period_start: {path: FrToDt/FrDtTm, type: datetime}
      period_end: {path: FrToDt/ToDtTm, type: datetime}
      iban: Acct/Id/IBAN
      other_account_id: Acct/Id/Othr/Id
      account_currency: Acct/Ccy
      owner: Acct/Ownr/Nm
      bank_bic: Acct/Svcr/FinInstnId/BIC  # version 2
      bank_bicfi: Acct/Svcr/FinInstnId/BICFI  # from version 3
    children:
      balances: {node: Balance, path: Bal, cardinality: many, join_key: [statement_id, iban]}
      entries: {node: Entry, path: Ntry, cardinality: many, join_key: [statement_id, iban]}

  Balance:
    table: balances
    element: Bal
    fields:
      type: Tp/CdOrPrtry/Cd  # OPBD opening, PRCD closing of the statement before, CLBD closing
      bank_type: Tp/CdOrPrtry/Prtry
      amount: {path: Amt, type: decimal}
      currency: Amt/@Ccy
      direction: CdtDbtInd
      date: {path: Dt/Dt, type: date}
      time: {path: Dt/DtTm, type: datetime}

  Entry:
    table: entries
    element: Ntry
    fields:
      reference: NtryRef
      amount: {path: Amt, type: decimal}
      currency: Amt/@Ccy
      direction: CdtDbtInd
      is_reversal: {path: RvslInd, type: bool}
      status: Sts  # all of its text, so both <Sts>BOOK</Sts> and <Sts><Cd>BOOK</Cd></Sts>
      booking_date: {path: BookgDt/Dt, type: date}
      booking_time: {path: BookgDt/DtTm, type: datetime}
      value_date: {path: ValDt/Dt, type: date}
      bank_reference: AcctSvcrRef
      domain: BkTxCd/Domn/Cd
      family: BkTxCd/Domn/Fmly/Cd
      sub_family: BkTxCd/Domn/Fmly/SubFmlyCd
      bank_code: BkTxCd/Prtry/Cd
      description: AddtlNtryInf
    children:
      transactions: {node: Transaction, path: NtryDtls/TxDtls, cardinality: many}

  Transaction:  # an entry that books a batch has several
    table: transactions
    element: TxDtls
    fields:
      end_to_end_id: Refs/EndToEndId
      transaction_id: Refs/TxId
      mandate_id: Refs/MndtId
      bank_reference: Refs/AcctSvcrRef
      amount: {path: Amt, type: decimal}  # from version 3
      currency: Amt/@Ccy
      direction: CdtDbtInd
      transaction_amount: {path: AmtDtls/TxAmt/Amt, type: decimal}
      transaction_currency: AmtDtls/TxAmt/Amt/@Ccy
      instructed_amount: {path: AmtDtls/InstdAmt/Amt, type: decimal}
      instructed_currency: AmtDtls/InstdAmt/Amt/@Ccy
      debtor_name: RltdPties/Dbtr/Nm  # earlier versions
      debtor_party_name: RltdPties/Dbtr/Pty/Nm  # later ones, such as 8
      debtor_iban: RltdPties/DbtrAcct/Id/IBAN
      creditor_name: RltdPties/Cdtr/Nm
      creditor_party_name: RltdPties/Cdtr/Pty/Nm
      creditor_iban: RltdPties/CdtrAcct/Id/IBAN
      purpose: Purp/Cd
      return_reason: RtrInf/Rsn/Cd
      description: AddtlTxInf
    children:
      remittance_lines: {node: RemittanceLine, path: RmtInf/Ustrd, cardinality: many}
      remittance_references: {node: RemittanceReference, path: RmtInf/Strd, cardinality: many}

  RemittanceLine: {table: remittance_lines, fields: {text: .}}
  RemittanceReference:
    table: remittance_references
    fields: {reference: CdtrRefInf/Ref, type: CdtrRefInf/Tp/CdOrPrtry/Cd}

batching:
  source: data/*
  # If your bank sends statements again, and never reuses an id:
  # dedup:
  #   table: statements
  #   key: [iban, other_account_id, statement_id, page, statement_page]
  #   strategy: last_wins
  #   order_by: [created]
  #   cascade: true
  #   children: replace
