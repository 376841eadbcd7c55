<?xml version="1.0" encoding="UTF-8"?>
<!-- Made-up sample data. -->
<PubmedArticleSet>
  <PubmedArticle>
    <MedlineCitation Status="MEDLINE">
      <PMID Version="1">90000001</PMID>
      <DateRevised>
        <Year>2020</Year>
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
        <ArticleTitle>Sleep in bees.</ArticleTitle>
        <AuthorList>
          <Author>
            <LastName>Alpha</LastName>
            <Initials>A</Initials>
          </Author>
        </AuthorList>
        <Language>eng</Language>
      </Article>
      <MeshHeadingList>
        <MeshHeading>
          <DescriptorName UI="D900002" MajorTopicYN="Y">Honeybees</DescriptorName>
        </MeshHeading>
        <MeshHeading>
          <DescriptorName UI="D900003" MajorTopicYN="N">Tea</DescriptorName>
        </MeshHeading>
      </MeshHeadingList>
    </MedlineCitation>
    <PubmedData>
      <PublicationStatus>ppublish</PublicationStatus>
      <ArticleIdList>
        <ArticleId IdType="pubmed">90000001</ArticleId>
        <ArticleId IdType="doi">10.5555/example.90000001</ArticleId>
      </ArticleIdList>
    </PubmedData>
  </PubmedArticle>
  <PubmedArticle>
    <MedlineCitation Status="MEDLINE">
      <PMID Version="1">90000002</PMID>
      <DateRevised>
        <Year>2020</Year>
        <Month>03</Month>
        <Day>09</Day>
      </DateRevised>
      <Article>
        <Journal>
          <JournalIssue>
            <PubDate>
              <MedlineDate>1998 Dec-1999 Jan</MedlineDate>
            </PubDate>
          </JournalIssue>
          <Title>Journal of Examples</Title>
        </Journal>
        <ArticleTitle>Tea before bed.</ArticleTitle>
        <AuthorList>
          <Author>
            <LastName>Gamma</LastName>
            <Initials>C</Initials>
          </Author>
        </AuthorList>
        <Language>eng</Language>
      </Article>
      <MeshHeadingList>
        <MeshHeading>
          <DescriptorName UI="D900003" MajorTopicYN="Y">Tea</DescriptorName>
        </MeshHeading>
        <MeshHeading>
          <DescriptorName UI="D900001" MajorTopicYN="N">Sleep</DescriptorName>
        </MeshHeading>
      </MeshHeadingList>
    </MedlineCitation>
    <PubmedData>
      <PublicationStatus>ppublish</PublicationStatus>
      <ArticleIdList>
        <ArticleId IdType="pubmed">90000002</ArticleId>
        <ArticleId IdType="doi">10.5555/example.90000002</ArticleId>
      </ArticleIdList>
    </PubmedData>
  </PubmedArticle>
  <PubmedArticle>
    <MedlineCitation Status="MEDLINE">
      <PMID Version="1">90000003</PMID>
      <DateRevised>
        <Year>2021</Year>
        <Month>03</Month>
        <Day>09</Day>
      </DateRevised>
      <Article>
        <Journal>
          <JournalIssue>
            <PubDate>
              <Year>2021</Year>
            </PubDate>
          </JournalIssue>
          <Title>Journal of Examples</Title>
        </Journal>
        <ArticleTitle>A citation entered twice.</ArticleTitle>
        <AuthorList>
          <Author>
            <LastName>Delta</LastName>
            <Initials>D</Initials>
          </Author>
        </AuthorList>
        <Language>eng</Language>
      </Article>
      <MeshHeadingList>
        <MeshHeading>
          <DescriptorName UI="D900001" MajorTopicYN="Y">Sleep</DescriptorName>
        </MeshHeading>
      </MeshHeadingList>
    </MedlineCitation>
    <PubmedData>
      <PublicationStatus>ppublish</PublicationStatus>
      <ArticleIdList>
        <ArticleId IdType="pubmed">90000003</ArticleId>
        <ArticleId IdType="doi">10.5555/example.90000003</ArticleId>
      </ArticleIdList>
    </PubmedData>
  </PubmedArticle>
</PubmedArticleSet>
