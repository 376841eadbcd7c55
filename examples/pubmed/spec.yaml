# PubMed's baseline and update files, in today's format and in the MEDLINE one before 2017.
# Their names sort by age, so the last copy of a citation is its latest.
meta: {name: pubmed, root_element: File}

nodes:
  File:
    table: files
    element: [PubmedArticleSet, MedlineCitationSet]
    fields: {}
    children:
      articles: {node: Article, path: PubmedArticle, cardinality: many}
      medline_citations: {node: Citation, path: MedlineCitation, cardinality: many}
      deletions: {node: Deletion, path: DeleteCitation/PMID, cardinality: many}

  Article:  # one for each copy, to give PubmedData the version of the citation beside it
    table: articles
    element: PubmedArticle
    fields: {version: {path: MedlineCitation/PMID/@Version, type: int}}
    children:
      citation: {node: Citation, path: MedlineCitation, cardinality: one}
      pubmed_data: {node: PubmedData, path: PubmedData, cardinality: one, join_key: version}

  Citation:
    table: citations
    element: MedlineCitation
    primary_key: [pmid, version]
    fields:
      pmid: PMID
      version: {path: PMID/@Version, type: int}
      status: "@Status"
      revised_year: {path: DateRevised/Year, type: int}
      revised_month: {path: DateRevised/Month, type: int}
      revised_day: {path: DateRevised/Day, type: int}
      title: Article/ArticleTitle
      journal: Article/Journal/Title
      journal_abbreviation: Article/Journal/ISOAbbreviation
      journal_nlm_id: MedlineJournalInfo/NlmUniqueID
      issn: Article/Journal/ISSN
      country: MedlineJournalInfo/Country
      volume: Article/Journal/JournalIssue/Volume
      issue: Article/Journal/JournalIssue/Issue
      pages: Article/Pagination/MedlinePgn
      year: {path: Article/Journal/JournalIssue/PubDate/Year, type: int}
      month: Article/Journal/JournalIssue/PubDate/Month
      medline_date: Article/Journal/JournalIssue/PubDate/MedlineDate  # in place of year: 1998 Dec-1999 Jan
      doi: "Article/ELocationID[@EIdType='doi']"
    children:
      abstract: {node: AbstractPart, path: Article/Abstract/AbstractText, cardinality: many, join_key: pmid}
      authors: {node: Author, path: Article/AuthorList/Author, cardinality: many, join_key: pmid}
      languages: {node: Language, path: Article/Language, cardinality: many, join_key: pmid}
      grants: {node: Grant, path: Article/GrantList/Grant, cardinality: many, join_key: pmid}
      types: {node: PublicationType, path: Article/PublicationTypeList/PublicationType, cardinality: many, join_key: pmid}
      chemicals: {node: Chemical, path: ChemicalList/Chemical, cardinality: many, join_key: pmid}
      related: {node: Related, path: CommentsCorrectionsList/CommentsCorrections, cardinality: many, join_key: pmid}
      mesh_headings: {node: MeshHeading, path: MeshHeadingList/MeshHeading, cardinality: many, join_key: pmid}
      keywords: {node: Keyword, path: KeywordList/Keyword, cardinality: many, join_key: pmid}

  AbstractPart:
    table: abstract_parts
    fields: {label: "@Label", category: "@NlmCategory", text: .}

  Author:
    table: authors
    fields:
      last_name: LastName
      fore_name: ForeName
      initials: Initials
      suffix: Suffix
      collective_name: CollectiveName
      orcid: "Identifier[@Source='ORCID']"
    children:
      affiliations: {node: Affiliation, path: AffiliationInfo, cardinality: many, join_key: pmid}

  Affiliation: {table: affiliations, fields: {affiliation: Affiliation}}
  Language: {table: languages, fields: {language: .}}
  Grant: {table: grants, fields: {grant_id: GrantID, acronym: Acronym, agency: Agency, country: Country}}
  PublicationType: {table: publication_types, fields: {publication_type: ., ui: "@UI"}}
  Keyword: {table: keywords, fields: {keyword: ., is_major: {path: "@MajorTopicYN", type: bool, format: Y/N}}}

  Chemical:
    table: chemicals
    fields: {registry_number: RegistryNumber, substance: NameOfSubstance, ui: NameOfSubstance/@UI}

  Related:  # comments, errata and retractions
    table: related_citations
    fields: {relation: "@RefType", source: RefSource, related_pmid: PMID}

  MeshHeading:
    table: mesh_headings
    fields:
      descriptor: DescriptorName
      ui: DescriptorName/@UI
      is_major: {path: DescriptorName/@MajorTopicYN, type: bool, format: Y/N}
    children:
      qualifiers: {node: MeshQualifier, path: QualifierName, cardinality: many, join_key: pmid}

  MeshQualifier:
    table: mesh_qualifiers
    fields: {qualifier: ., ui: "@UI", is_major: {path: "@MajorTopicYN", type: bool, format: Y/N}}

  PubmedData:  # beside a citation, in today's format only
    table: pubmed_data
    fields:
      pmid: "ArticleIdList/ArticleId[@IdType='pubmed']"
      doi: "ArticleIdList/ArticleId[@IdType='doi']"
      pmc: "ArticleIdList/ArticleId[@IdType='pmc']"
      publication_status: PublicationStatus
    children:
      history: {node: HistoryDate, path: History/PubMedPubDate, cardinality: many, join_key: pmid}
      references: {node: Reference, path: ReferenceList/Reference, cardinality: many, join_key: pmid}

  HistoryDate:
    table: history_dates
    fields:
      event: "@PubStatus"
      year: {path: Year, type: int}
      month: {path: Month, type: int}
      day: {path: Day, type: int}

  Reference:
    table: cited_works
    fields:
      citation: Citation
      cited_pmid: "ArticleIdList/ArticleId[@IdType='pubmed']"
      cited_doi: "ArticleIdList/ArticleId[@IdType='doi']"

  Deletion:
    table: deletions
    fields: {pmid: ., version: {path: "@Version", type: int}}

# For the real files, uncomment `fetch`, delete `source` below, and run with a new --out.
# The baseline is tens of GB. Leave it out for only what has changed since it was made.
# fetch:
#   into: downloads
#   from:
#     - {url: "https://ftp.ncbi.nlm.nih.gov/pubmed/baseline/", links: "pubmed*.xml.gz"}
#     - {url: "https://ftp.ncbi.nlm.nih.gov/pubmed/updatefiles/", links: "pubmed*.xml.gz"}

batching:
  source: data/*
  dedup:
    - table: citations
      key: [pmid, version]
      strategy: last_wins
      cascade: true
      children: replace
      deletes: {table: deletions, key: [pmid, version]}
    - table: pubmed_data
      key: [pmid, version]
      strategy: last_wins
      cascade: true
      children: replace
      deletes: {table: deletions, key: [pmid, version]}
