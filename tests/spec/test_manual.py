"""The example of docs/spec.md."""

import re

import polars as pl

from tests.test_docs import blocks, page
from tests.workbench import treespec


def test_the_example_gives_the_tables_that_the_page_lists(tmp_path):
    (_, document), (_, spec), *_ = blocks("spec.md")
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports/march.xml").write_text(document)
    (tmp_path / "spec.yaml").write_text(spec)
    treespec("run", "spec.yaml", "--out", "out", cwd=tmp_path)
    listed = re.findall(r"^\| `(\w+)` \| (\d+) \| (.*) \|$", page("spec.md"), re.MULTILINE)
    assert len(listed) == 3
    for name, rows, columns in listed:
        table = pl.read_parquet(tmp_path / f"out/tables/{name}.parquet")
        assert table.height == int(rows)
        assert [each for each in table.columns if each[0] != "_"] == re.findall(r"\w+", columns)
