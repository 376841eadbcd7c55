import gzip
import runpy
import sys
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from lxml import etree

from treespec_core import open_store, run

EXAMPLES = Path(__file__).parents[2] / "examples"


def tables_of(name, out, source=None):
    report = run(EXAMPLES / name / "spec.yaml", out, source=source and str(source), workers=1)
    assert not report.failed
    assert pl.read_parquet(out / "tables" / "_rejects.parquet").to_dicts() == []
    return open_store(out).tables()


def query(name, function, tables):
    return runpy.run_path(str(EXAMPLES / name / "query.py"))[function](tables)


def roots(folder):
    for path in sorted(folder.glob("*.xml*")):
        data = path.read_bytes()
        yield path.name, etree.fromstring(gzip.decompress(data) if path.suffix == ".gz" else data)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("pubmed", "Honeybees"),
        ("camt053", "1040.30"),
        ("ubl", "204.25"),
        ("ccda", "7.2"),
        ("fhir", "7.2"),
    ],
)
def test_each_query_runs_as_a_script(name, shown, tmp_path, monkeypatch, capsys):
    tables_of(name, tmp_path)
    monkeypatch.setattr(sys, "argv", ["query.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / name / "query.py"), run_name="__main__")
    assert shown in capsys.readouterr().out


def test_pubmed_keeps_the_latest_copy_and_follows_deletions(tmp_path):
    tables = tables_of("pubmed", tmp_path)
    assert tables["citations"].sort("pmid").select("pmid", "title").collect().rows() == [
        ("90000001", "Sleep in Apis mellifera workers."),
        ("90000002", "Tea before bed."),
    ]
    assert sorted(tables["pubmed_data"].collect()["pmid"]) == ["90000001", "90000002"]
    assert query("pubmed", "commonest_headings", tables).rows() == [
        ("Sleep", 2, 1998, 2019),
        ("Honeybees", 1, 2019, 2019),
        ("Tea", 1, 1998, 1998),
    ]


def test_pubmed_deletes_only_the_version_that_is_named(tmp_path):
    article = """<PubmedArticle><MedlineCitation><PMID Version="{0}">7</PMID></MedlineCitation>
    <PubmedData><PublicationStatus>v{0}</PublicationStatus>
    <ArticleIdList><ArticleId IdType="pubmed">7</ArticleId></ArticleIdList></PubmedData>
    </PubmedArticle>"""
    deletion = '<DeleteCitation><PMID Version="1">7</PMID></DeleteCitation>'
    for name, body in (("1.xml", article.format(2) + article.format(1)), ("2.xml", deletion)):
        (tmp_path / name).write_text(f"<PubmedArticleSet>{body}</PubmedArticleSet>")
    tables = tables_of("pubmed", tmp_path / "out", tmp_path / "*.xml")
    assert tables["citations"].select("pmid", "version").collect().rows() == [("7", 2)]
    assert tables["pubmed_data"].select("pmid", "publication_status").collect().rows() == [
        ("7", "v2")
    ]


def test_camt_reconciles_across_versions(tmp_path):
    result = query("camt053", "reconciliation", tables_of("camt053", tmp_path))
    assert result.drop("_file").rows() == [
        ("2025-041", Decimal("100.10"), Decimal("-249.80"), Decimal("-149.70"), 0),
        ("2025-042", Decimal("-149.70"), Decimal("1190.00"), Decimal("1040.30"), 0),
    ]


def test_ubl_takes_credit_notes_off(tmp_path):
    assert query("ubl", "tax_by_month", tables_of("ubl", tmp_path)).rows() == [
        ("2025-03", "EUR", "S", 7, Decimal("72.00"), Decimal("5.04")),
        ("2025-03", "EUR", "S", 19, Decimal("1075.00"), Decimal("204.25")),
    ]


def test_real_citations(corpus, tmp_path):
    titles = {}
    for _, root in roots(corpus / "pubmed"):
        for pmid in root.xpath("//MedlineCitation/PMID | //DeleteCitation/PMID"):
            titles[pmid.text] = pmid.xpath("string(../Article/ArticleTitle)").strip()
            if pmid.getparent().tag == "DeleteCitation":
                del titles[pmid.text]
    citations = tables_of("pubmed", tmp_path, corpus / "pubmed")["citations"]
    assert sorted(citations.select("pmid", "title").collect().rows()) == sorted(titles.items())


def test_real_statements(corpus, tmp_path):
    def signed(element):
        sign = -1 if element.findtext("{*}CdtDbtInd") == "DBIT" else 1
        return sign * Decimal(element.findtext("{*}Amt"))

    expected = []
    for name, root in roots(corpus / "camt053"):
        for statement in root.iter("{*}Stmt"):
            balances = {b.findtext(".//{*}Cd"): signed(b) for b in statement.findall("{*}Bal")}
            opening = balances.get("OPBD", balances.get("PRCD"))
            booked = sum(map(signed, statement.findall("{*}Ntry")))
            expected.append((name, booked, balances["CLBD"] - opening - booked))
    result = query("camt053", "reconciliation", tables_of("camt053", tmp_path, corpus / "camt053"))
    assert result.select("_file", "booked", "unexplained").rows() == expected


def test_real_invoices(corpus, tmp_path):
    expected = {
        name: (
            Decimal(root.findtext("{*}LegalMonetaryTotal/{*}PayableAmount")),
            sum(Decimal(e.text) for e in root.findall("{*}InvoiceLine/{*}LineExtensionAmount")),
        )
        for name, root in roots(corpus / "ubl")
    }
    tables = tables_of("ubl", tmp_path, corpus / "ubl")
    lines = tables["lines"].group_by("_file").agg(pl.sum("amount"))
    found = tables["invoices"].join(lines, on="_file").select("_file", "payable_amount", "amount")
    assert {name: tuple(sums) for name, *sums in found.collect().rows()} == expected
