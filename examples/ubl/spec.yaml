# UBL 2 invoices and credit notes, as in EN 16931, Peppol and XRechnung. Amounts are exact.
meta: {name: ubl, root_element: Invoice}

nodes:
  Invoice:
    table: invoices
    element: [Invoice, CreditNote]
    fields:
      invoice_id: ID
      document_type: name()  # an invoice and a credit note may have the same number
      issue_date: {path: IssueDate, type: date}
      due_date: {path: DueDate, type: date}
      type_code: InvoiceTypeCode
      credit_note_type_code: CreditNoteTypeCode  # only a credit note has one
      currency: DocumentCurrencyCode
      customization: CustomizationID
      profile: ProfileID
      buyer_reference: BuyerReference
      order_id: OrderReference/ID
      contract_id: ContractDocumentReference/ID
      period_start: {path: InvoicePeriod/StartDate, type: date}
      period_end: {path: InvoicePeriod/EndDate, type: date}
      delivery_date: {path: Delivery/ActualDeliveryDate, type: date}
      payment_terms: PaymentTerms/Note

      seller_name: AccountingSupplierParty/Party/PartyLegalEntity/RegistrationName
      seller_trading_name: AccountingSupplierParty/Party/PartyName/Name
      seller_vat_id: "AccountingSupplierParty/Party/PartyTaxScheme[TaxScheme/ID='VAT']/CompanyID"
      seller_endpoint: AccountingSupplierParty/Party/EndpointID
      seller_street: AccountingSupplierParty/Party/PostalAddress/StreetName
      seller_postcode: AccountingSupplierParty/Party/PostalAddress/PostalZone
      seller_city: AccountingSupplierParty/Party/PostalAddress/CityName
      seller_country: AccountingSupplierParty/Party/PostalAddress/Country/IdentificationCode
      buyer_name: AccountingCustomerParty/Party/PartyLegalEntity/RegistrationName
      buyer_trading_name: AccountingCustomerParty/Party/PartyName/Name
      buyer_vat_id: "AccountingCustomerParty/Party/PartyTaxScheme[TaxScheme/ID='VAT']/CompanyID"
      buyer_endpoint: AccountingCustomerParty/Party/EndpointID
      buyer_street: AccountingCustomerParty/Party/PostalAddress/StreetName
      buyer_postcode: AccountingCustomerParty/Party/PostalAddress/PostalZone
      buyer_city: AccountingCustomerParty/Party/PostalAddress/CityName
      buyer_country: AccountingCustomerParty/Party/PostalAddress/Country/IdentificationCode

      line_total: {path: LegalMonetaryTotal/LineExtensionAmount, type: decimal}
      allowance_total: {path: LegalMonetaryTotal/AllowanceTotalAmount, type: decimal}
      charge_total: {path: LegalMonetaryTotal/ChargeTotalAmount, type: decimal}
      tax_exclusive_amount: {path: LegalMonetaryTotal/TaxExclusiveAmount, type: decimal}
      tax_inclusive_amount: {path: LegalMonetaryTotal/TaxInclusiveAmount, type: decimal}
      prepaid_amount: {path: LegalMonetaryTotal/PrepaidAmount, type: decimal}
      rounding_amount: {path: LegalMonetaryTotal/PayableRoundingAmount, type: decimal}
      payable_amount: {path: LegalMonetaryTotal/PayableAmount, type: decimal}
    children:
      notes: {node: Note, path: Note, cardinality: many, join_key: invoice_id}
      corrects: {node: Corrected, path: BillingReference, cardinality: many, join_key: invoice_id}
      attachments: {node: Attachment, path: AdditionalDocumentReference, cardinality: many, join_key: invoice_id}
      payment_means: {node: PaymentMeans, path: PaymentMeans, cardinality: many, join_key: invoice_id}
      adjustments: {node: Adjustment, path: AllowanceCharge, cardinality: many, join_key: invoice_id}
      taxes: {node: Tax, path: TaxTotal/TaxSubtotal, cardinality: many, join_key: invoice_id}
      lines: {node: Line, path: InvoiceLine, cardinality: many, join_key: invoice_id}
      credit_lines: {node: Line, path: CreditNoteLine, cardinality: many, join_key: invoice_id}

  Note: {table: notes, fields: {text: .}}

  Corrected:
    table: corrected_invoices
    fields:
      corrected_id: InvoiceDocumentReference/ID
      issue_date: {path: InvoiceDocumentReference/IssueDate, type: date}

  Attachment:
    table: attachments
    fields:
      document_id: ID
      description: DocumentDescription
      uri: Attachment/ExternalReference/URI
      filename: Attachment/EmbeddedDocumentBinaryObject/@filename
      media_type: Attachment/EmbeddedDocumentBinaryObject/@mimeCode
      base64: Attachment/EmbeddedDocumentBinaryObject

  PaymentMeans:
    table: payment_means
    fields:
      code: PaymentMeansCode
      payment_id: PaymentID
      account: PayeeFinancialAccount/ID
      account_name: PayeeFinancialAccount/Name
      bic: PayeeFinancialAccount/FinancialInstitutionBranch/ID

  Adjustment:  # of an invoice or of one line: see _parent_table
    table: allowances_and_charges
    fields:
      is_charge: {path: ChargeIndicator, type: bool}
      reason_code: AllowanceChargeReasonCode
      reason: AllowanceChargeReason
      percent: {path: MultiplierFactorNumeric, type: decimal}
      amount: {path: Amount, type: decimal}
      base_amount: {path: BaseAmount, type: decimal}
      tax_category: TaxCategory/ID
      tax_percent: {path: TaxCategory/Percent, type: decimal}

  Tax:
    table: taxes
    fields:
      taxable_amount: {path: TaxableAmount, type: decimal}
      tax_amount: {path: TaxAmount, type: decimal}
      currency: TaxAmount/@currencyID
      category: TaxCategory/ID
      percent: {path: TaxCategory/Percent, type: decimal}
      exemption_reason: TaxCategory/TaxExemptionReason

  Line:
    table: lines
    primary_key: [line_id]
    fields:
      line_id: ID
      quantity: {path: InvoicedQuantity, type: decimal}
      unit: InvoicedQuantity/@unitCode
      credited_quantity: {path: CreditedQuantity, type: decimal}
      credited_unit: CreditedQuantity/@unitCode
      amount: {path: LineExtensionAmount, type: decimal}
      currency: LineExtensionAmount/@currencyID
      item: Item/Name
      description: Item/Description
      seller_item_id: Item/SellersItemIdentification/ID
      standard_item_id: Item/StandardItemIdentification/ID
      tax_category: Item/ClassifiedTaxCategory/ID
      tax_percent: {path: Item/ClassifiedTaxCategory/Percent, type: decimal}
      price: {path: Price/PriceAmount, type: decimal}
      price_base_quantity: {path: Price/BaseQuantity, type: decimal}
    children:
      adjustments: {node: Adjustment, path: AllowanceCharge, cardinality: many, join_key: invoice_id}

batching:
  source: data/*
  # If an invoice can arrive twice:
  # dedup:
  #   key: [seller_name, document_type, invoice_id]
  #   strategy: last_wins
  #   cascade: true
  #   children: replace
