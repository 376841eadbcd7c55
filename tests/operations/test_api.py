"""Python gets the objects that the command line prints."""

import json
import tomllib
from dataclasses import asdict

import pytest

import treespec_core
from tests.workbench import EXAMPLES, treespec
from treespec_core import explain, infer, load, rebuild, run, status, verify

TENDERS = EXAMPLES / "tenders"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    out = tmp_path_factory.mktemp("api") / "out"
    assert run(TENDERS / "spec.yaml", out).ok
    return out


def printed(*arguments):
    return json.loads(treespec(*arguments, "--json").stdout)


def test_each_operation_returns_what_its_command_prints(store, tmp_path):
    key = treespec_core.open_store(store).table("tenders").collect()["id"][0]
    reports = {
        ("status", store): status(store),
        ("verify", store): verify(store),
        ("explain", store, key): explain(store, key),
        ("rebuild", store, "--to", tmp_path): rebuild(store, tmp_path),
        ("infer", TENDERS / "pages"): infer(TENDERS / "pages"),
    }
    for arguments, report in reports.items():
        shown = printed(*arguments)
        assert shown.pop("ok", True) is True
        assert shown == json.loads(json.dumps(asdict(report)))


def test_load_is_the_operation_and_still_a_package(store, tmp_path):
    from treespec_core.load import load as from_the_package

    url = f"duckdb:///{tmp_path / 'tenders.duckdb'}"
    report = load(store, url)
    assert report["rows_read"] > 0
    assert report["rows_inserted"] > 0
    report = from_the_package(store, url)
    assert report == treespec_core.load.load(store, url)
    described = {"destination": url, "warnings": report.warnings, "ok": True}
    assert printed("load", store, url) == {**report, **described}


def test_run_and_materialize_make_the_same_report(tmp_path):
    arguments = TENDERS / "spec.yaml", "--out"
    reports = [
        printed("run", *arguments, tmp_path / "a", "--trees"),
        printed("materialize", *arguments, tmp_path / "b"),
    ]
    for report in reports:
        for timed in (report, *report["steps"]):
            del timed["seconds"]
    assert reports[0] == reports[1]
    assert (reports[0]["flattened"], reports[0]["trees_built"]) == (3, 3)


def test_every_export_can_be_imported():
    assert len([getattr(treespec_core, name) for name in treespec_core.__all__]) > 20


def test_the_version_is_the_projects():
    project = tomllib.loads((EXAMPLES.parent / "pyproject.toml").read_text())["project"]
    assert treespec("--version").stdout == f"treespec {project['version']}\n"
