# Atom pages in the format of Spain's public procurement platform (PLACSP). The pages here are made up.
meta:
  name: tenders
  root_element: Feed

nodes:
  Feed:
    element: feed
    table: feeds
    fields:
      updated: {path: updated, type: datetime}
    children:
      entries: {node: Tender, path: entry, cardinality: many}
      deletions: {node: Deletion, path: deleted-entry, cardinality: many}

  Tender:
    table: tenders
    primary_key: [id]
    fields:
      id: id
      url: link/@href
      title: title
      updated: {path: updated, type: datetime}
      reference: ContractFolderStatus/ContractFolderID
      status: ContractFolderStatus/ContractFolderStatusCode
      buyer: ContractFolderStatus/LocatedContractingParty/Party/PartyName/Name
      buyer_parent: ContractFolderStatus/LocatedContractingParty/ParentLocatedParty/PartyName/Name
      contract_type: ContractFolderStatus/ProcurementProject/TypeCode
      estimated_value:
        path: ContractFolderStatus/ProcurementProject/BudgetAmount/EstimatedOverallContractAmount
        type: decimal
      budget:
        path: ContractFolderStatus/ProcurementProject/BudgetAmount/TaxExclusiveAmount
        type: decimal
      currency: ContractFolderStatus/ProcurementProject/BudgetAmount/TaxExclusiveAmount/@currencyID
      region: ContractFolderStatus/ProcurementProject/RealizedLocation/CountrySubentityCode
      procedure: ContractFolderStatus/TenderingProcess/ProcedureCode
      deadline:
        path: ContractFolderStatus/TenderingProcess/TenderSubmissionDeadlinePeriod/EndDate
        type: date
    children:
      cpv:
        node: Cpv
        path: ContractFolderStatus/ProcurementProject/RequiredCommodityClassification
        cardinality: many
        join_key: {tender_id: id}
      lots:
        node: Lot
        path: ContractFolderStatus/ProcurementProjectLot
        cardinality: many
        join_key: {tender_id: id}
      results:
        node: Result
        path: ContractFolderStatus/TenderResult
        cardinality: many
        join_key: {tender_id: id}

  Cpv:
    table: cpv_codes
    fields:
      code: ItemClassificationCode

  Lot:
    table: lots
    fields:
      lot: ID
      name: ProcurementProject/Name
      budget: {path: ProcurementProject/BudgetAmount/TaxExclusiveAmount, type: decimal}

  Result:
    table: results
    fields:
      result_code: ResultCode
      award_date: {path: AwardDate, type: date}
      bids: {path: ReceivedTenderQuantity, type: int}
      lot: AwardedTenderedProject/ProcurementProjectLotID
      amount: {path: AwardedTenderedProject/LegalMonetaryTotal/TaxExclusiveAmount, type: decimal}
    children:
      winners: {node: Winner, path: WinningParty, cardinality: many, join_key: [tender_id, lot]}

  Winner:
    table: winners
    fields:
      tax_id: PartyIdentification/ID
      name: PartyName/Name

  Deletion:
    table: deletions
    fields:
      ref: "@ref"
      when: {path: "@when", type: datetime}

# For the real feed, uncomment `fetch`, delete `source` below, and run with a new --out.
# The first fetch goes back through every page that the feed links to, each of several MB.
# fetch:
#   into: downloads
#   from:
#     - url: https://contrataciondelestado.es/sindicacion/sindicacion_1044/PlataformasAgregadasSinMenores.atom
#       follow: next
#       hosts: contrataciondelsectorpublico.gob.es  # the platform's other name

batching:
  source: pages/*
  source_columns:
    source_file: {from: filename_stem}
  inject_into: [feeds, tenders]
  partition_key: source_file
  # Each entry is a tender's whole state, so the latest replaces all earlier ones.
  dedup:
    table: tenders
    key: [id]
    strategy: last_wins
    order_by: [updated]
    cascade: true
    children: replace
    deletes: {table: deletions, key: [ref], order_by: [when]}

code_lists:
  contract_types:
    source: lists/contract_types.gc
    spec: lists/genericode.yaml
    key: code
    columns: [tenders.contract_type]
  statuses:
    source: lists/statuses.csv
    key: code
    columns: [tenders.status]

pipeline: tender_awards:pipeline
