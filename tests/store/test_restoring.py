"""Files that cannot be read again, under a hook or a parser."""

import pytest
import yaml

from tests.releases import released_treespec
from tests.workbench import records_spec

HOOKS = """
from treespec_core import HookRegistry
def change(row): {}
hooks = HookRegistry()
hooks.register("o", on_flatten=change)
"""
FIELDS = {"k": {"path": "@k", "type": "int"}, "born": "@born"}
DOCUMENT = '<r><o k="5" born="1980-01-02" city="Alby"/></r>'


def hooked(bench, code, fields=FIELDS):
    (bench.folder / "own_code.py").write_text(HOOKS.format(code))
    return bench.spec_file(records_spec(fields, hooks="own_code:hooks"))


@pytest.mark.parametrize(
    ("code", "row"),
    [
        ('row["k"] *= 100; row["year"] = row["born"][:4]', (500, "1980")),
        ('row["year"] = (row.pop("born") or "")[:4] or None', (5, "1980")),
    ],
)
def test_an_upgrade_does_not_run_a_hook_on_its_own_results(bench, code, row):
    spec = hooked(bench, code)
    bench.write({"a.xml": DOCUMENT, "b.xml": DOCUMENT})
    assert released_treespec("run", spec, "--out", bench.out).returncode == 0
    (bench.inbox / "a.xml").unlink()
    assert bench.run(spec).ok
    assert bench.rows("o", "k", "year") == [row] * 2


def test_an_edited_parser_is_not_given_a_document_that_it_never_read(bench):
    code = "def read(path, root): return {'o': [{'k': k} for k in open(path).read().split()]}\n"
    data = records_spec({"k": "k"}, parser="own_parser:read").to_dict()
    (spec := bench.folder / "spec.yaml").write_text(yaml.safe_dump(data))
    (bench.folder / "own_parser.py").write_text(code)
    bench.run(spec, "a b")
    (bench.inbox / "a.xml").unlink()
    (bench.folder / "own_parser.py").write_text(f"{code}# Edited.\n")
    assert bench.run(spec).ok
    assert bench.column("o", "k") == ["a", "b"]


@pytest.mark.parametrize(
    ("code", "rows"), [('row["year"] = row["born"][:4]', [(5, "Alby")]), ('row["k"] *= 100', [])]
)
def test_a_new_field_reaches_a_vanished_file_unless_a_hook_would_distort_it(bench, code, rows):
    bench.run(hooked(bench, code), DOCUMENT)
    (bench.inbox / "a.xml").unlink()
    report = bench.run(hooked(bench, code, FIELDS | {"city": "@city"}))
    assert (bench.rows("o", "k", "city"), report.ok) == (rows, bool(rows))


def test_an_empty_file_that_the_release_took_does_not_fail_for_ever(bench):
    spec = bench.spec_file(records_spec({"k": "k"}))
    bench.write({"a.jsonl": "", "b.json": '{"error": 1}', "c.json": '{"o": [{"k": "x"}]}'})
    assert released_treespec("run", spec, "--out", bench.out).returncode == 0
    for name in ("a.jsonl", "b.json"):
        (bench.inbox / name).unlink()
    assert bench.run(spec).ok
    assert (bench.column("r", "_file"), bench.column("o", "k")) == (["c.json"], ["x"])
