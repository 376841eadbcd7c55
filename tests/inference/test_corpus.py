import pytest

from tests.inference.folders import clean_tables
from treespec_core import run, verify
from treespec_core.inference import infer_spec, observe
from treespec_core.sources.finding import find_sources

FORMATS = ["placsp", "codice", "ccda", "pubmed", "camt053", "ubl", "fhir", "ocds"]


def test_tenders_get_their_key(corpus):
    files = find_sources(["placsp/*_28-29.zip"], corpus).files
    assert "  #   table: entry\n  #   key: [id]\n" in infer_spec(observe(files), "test")


@pytest.mark.parametrize("name", FORMATS)
def test_with_no_spec_every_file_is_rebuilt_as_it_was(corpus, tmp_path, name):
    assert run(None, tmp_path, source=corpus / name).ok
    assert len(clean_tables(tmp_path)) <= 60
    report = verify(tmp_path)
    assert (report.different, report.unchecked) == ({}, {})
    assert report.same == len(find_sources([name], corpus).files) > 0
