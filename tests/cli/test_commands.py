import json
import os
import pty
import subprocess
import sys

import pytest

from tests.workbench import EXAMPLES, files_in, records_spec, treespec

TENDERS = EXAMPLES / "tenders/spec.yaml"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    out = tmp_path_factory.mktemp("cli") / "out"
    process = treespec("run", TENDERS, "--out", out, "--json")
    assert (process.returncode, process.stderr) == (0, "")
    assert json.loads(process.stdout)["flattened"] == 3
    return out


def test_help_imports_neither_polars_nor_dagster():
    command = [sys.executable, "-X", "importtime", "-m", "treespec_core", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"polars", "dagster"}


def test_status(store):
    report = json.loads(treespec("status", store, "--json").stdout)
    assert report["files"] == {"ok": 3, "failed": 0, "vanished": 0}
    assert report["tables"]["tenders"] == {"rows": 3, "duplicates": 3, "deleted": 1, "keyless": 0}
    assert ["tenders", "3", "3", "1"] in map(
        str.split, treespec("status", store).stdout.splitlines()
    )


def test_rebuild_and_verify(store, tmp_path):
    assert treespec("rebuild", store, "--to", "latest", cwd=tmp_path).returncode == 0
    assert b"tenders/101" not in (tmp_path / "latest/2025-01.atom").read_bytes()
    assert treespec("rebuild", store, "--to", tmp_path / "all", "--original").returncode == 0
    assert (tmp_path / "all/2025-01.atom").read_bytes().count(b"<entry>") == 3
    assert len(files_in(tmp_path / "all")) == 3
    assert treespec("verify", store).stdout == "Files: 3 the same, 0 different, 0 not checked.\n"


def test_explain(store):
    keys = [f"https://example.org/tenders/{number}" for number in (101, 103)]
    awarded, deleted = json.loads(treespec("explain", store, *keys, "--json").stdout)["records"]
    assert [(each["fate"], each["file"], each["line"]) for each in awarded["events"]] == [
        ("superseded", "2025-01.atom", line_of("2025-01.atom", keys[0]) - 1),
        ("kept", "2025-02.atom", line_of("2025-02.atom", keys[0]) - 1),
    ]
    assert awarded["events"][1]["changes"]["status"] == ["PUB", "RES"]
    assert awarded["reason"] == "last_wins: the latest copy, by updated"
    assert [each["fate"] for each in deleted["events"]] == ["deleted", "notice"]

    assert "status: 'PUB' -> 'RES'" in treespec("explain", store, keys[0]).stdout
    unknown = treespec("explain", store, "nothing")
    assert (unknown.returncode, "no file has a copy" in unknown.stdout) == (1, True)


def line_of(page, text):
    lines = (EXAMPLES / "tenders/pages" / page).read_text().splitlines()
    return next(number for number, line in enumerate(lines, start=1) if text in line)


def test_a_failed_file_gives_status_1_and_cannot_steer_the_terminal(bench):
    bench.write({"a.xml": "<r><o/></r>", "\x1b[31m.xml": "<r>"})
    process = treespec("run", bench.spec_file(records_spec({})), "--out", bench.out)
    assert process.returncode == 1
    assert "failed: \\x1b[31m.xml, line 1: the file is cut off" in process.stderr
    assert "\x1b" not in process.stdout + process.stderr
    assert bench.table("o").height == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.yaml", "--out", "out"], "cannot read the spec"),
        (["run", TENDERS, "--source", "nothing/*", "--out", "out"], "no files match"),
        (["run", "--out", "out"], "give a spec, or --source"),
        (["run", TENDERS, "--out", "out", "--param", "nope=1"], "nope"),
        (["status", "."], "is not a store"),
    ],
)
def test_a_wrong_call_gives_status_2_and_does_nothing(tmp_path, arguments, words):
    process = treespec(*arguments, cwd=tmp_path)
    assert (process.returncode, process.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert words in process.stderr
    assert "Traceback" not in process.stderr


def test_a_terminal_gets_progress_bars(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "treespec_core", "run", TENDERS, "--out", tmp_path, "--json"]
    process = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    shown = os.read(ours, 2**16).decode(errors="replace")
    os.close(ours)
    os.close(theirs)
    assert "flatten" in shown
    assert json.loads(process.stdout)["ok"]


def test_files_that_cannot_be_combined_give_a_json_report_too(bench):
    rule = {"table": "o", "key": "t", "strategy": "error"}
    spec = bench.spec_file(records_spec({"t": "."}, batching={"dedup": rule}))
    bench.write("<r><o>1</o><o>1</o></r>")
    process = treespec("run", spec, "--out", bench.out, "--json")
    assert (process.returncode, "t=1" in json.loads(process.stdout)["error"]) == (1, True)
    assert "The tables are behind" in treespec("status", bench.out).stdout
