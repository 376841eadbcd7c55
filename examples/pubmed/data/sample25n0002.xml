<?xml version="1.0" encoding="UTF-8"?>
<!-- Made-up sample data. -->
<PubmedArticleSet>
  <PubmedArticle>
    <MedlineCitation Status="MEDLINE">
      <PMID Version="1">90000001</PMID>
      <DateRevised>
        <Year>2025</Year>
        <Month>03</Month>
        <Day>09</Day>
      </DateRevised>
      <Article>
        <Journal>
          <JournalIssue>
            <PubDate>
              <Year>2019</Year>
            </PubDate>
          </JournalIssue>
          <Title>Journal of Examples</Title>
        </Journal>
        <ArticleTitle>Sleep in <i>Apis mellifera</i> workers.</ArticleTitle>
        <AuthorList>
          <Author>
            <LastName>Alpha</LastName>
            <Initials>A</Initials>
          </Author>
          <Author>
            <LastName>Beta</LastName>
            <Initials>B</Initials>
          </Author>
        </AuthorList>
        <Language>eng</Language>
      </Article>
      <MeshHeadingList>
        <MeshHeading>
          <DescriptorName UI="D900002" MajorTopicYN="Y">Honeybees</DescriptorName>
        </MeshHeading>
        <MeshHeading>
          <DescriptorName UI="D900001" MajorTopicYN="N">Sleep</DescriptorName>
        </MeshHeading>
      </MeshHeadingList>
    </MedlineCitation>
    <PubmedData>
      <PublicationStatus>ppublish</PublicationStatus>
      <ArticleIdList>
        <ArticleId IdType="pubmed">90000001</ArticleId>
        <ArticleId IdType="doi">10.5555/example.90000001</ArticleId>
      </ArticleIdList>
      <ReferenceList>
        <Reference>
          <Citation>J Examples</Citation>
          <ArticleIdList>
            <ArticleId IdType="pubmed">90000002</ArticleId>
          </ArticleIdList>
        </Reference>
      </ReferenceList>
    </PubmedData>
  </PubmedArticle>
  <DeleteCitation>
    <PMID Version="1">90000003</PMID>
  </DeleteCitation>
</PubmedArticleSet>
