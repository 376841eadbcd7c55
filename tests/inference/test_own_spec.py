"""A store that infers its own spec."""

import json
import shutil
from random import Random

import pytest

from tests.inference.folders import clean_tables
from tests.inference.test_generated import documents
from tests.workbench import Workbench, files_in
from treespec_core import infer, run
from treespec_core.errors import StoreError
from treespec_core.inference import observations
from treespec_core.operations import own_spec as inferring

GOOD = "<r><o>1</o><o>2</o></r>"
ERRORS = [
    "<Error><Code>Denied</Code></Error>",
    "<ExceptionReport><Exception>Busy</Exception></ExceptionReport>",
    "<Envelope><Header/><Body><Fault><faultstring>Busy</faultstring></Fault></Body></Envelope>",
    "<Reply><StatusCode>429</StatusCode><Message>Slow down</Message></Reply>",
]


def failed(report):
    return [each.file for each in report.failed]


def assert_takes_everything(bench):
    assert clean_tables(bench.out)
    bench.assert_lossless()


def assert_as_a_clean_run(bench):
    clean = Workbench(bench.folder / "clean")
    shutil.rmtree(clean.out, ignore_errors=True)
    run(None, clean.out, source=bench.inbox / "**")
    assert (bench.out / "spec.yaml").read_text() == (clean.out / "spec.yaml").read_text()
    tables, expected = bench.tables(), clean.tables()
    assert tables.keys() == expected.keys()
    assert all(tables[name].equals(expected[name]) for name in tables)


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("count", [1, 6])
def test_error_documents_fail_from_the_start(bench, error, count):
    errors = {f"e{number}.xml": error for number in range(count)}
    assert failed(bench.run(None, {"a.xml": GOOD, **errors})) == list(errors)
    assert bench.rows("o") == [(1,), (2,)]


@pytest.mark.parametrize("odd", [ERRORS[0], "<Denied><Until>May</Until></Denied>"])
@pytest.mark.parametrize("good", [{"a.xml": GOOD}, {"a.json": '{"o": [1, 2]}'}])
def test_a_root_with_rows_is_not_displaced(bench, good, odd):
    bench.run(None, good)
    later = {f"e{number}.xml": odd for number in range(6)}
    report = bench.run(None, later)
    assert (failed(report), report.spec_changes) == (list(later), [])
    assert bench.rows("o") == [(1,), (2,)]


def test_a_file_that_turns_into_an_error_keeps_its_rows_through_a_new_spec(bench):
    bench.run(None, GOOD)
    report = bench.run(None, {"a.xml": ERRORS[0], "b.xml": "<r><o>x</o></r>"})
    assert failed(report) == ["a.xml"]
    assert bench.rows("o") == [("1",), ("2",), ("x",)]


def test_an_error_that_came_first_goes_once_it_is_fetched_again(bench):
    bench.run(None, {"a.xml": ERRORS[0]})
    assert bench.run(None, {"a.xml": GOOD, "b.xml": GOOD}).ok
    assert_as_a_clean_run(bench)


def test_an_error_that_came_first_is_no_row_beside_documents(bench):
    bench.run(None, {"a.xml": ERRORS[0]})
    assert failed(bench.run(None, {"b.xml": GOOD})) == ["a.xml"]
    assert (bench.column("r", "_file"), bench.rows("o")) == (["b.xml"], [(1,), (2,)])


def test_a_log_of_errors_is_not_an_error(bench):
    log = "<errors>" + "<error><at>1</at></error>" * 2 + "</errors>"
    report = bench.run(None, {"a.xml": log, "b.xml": log, "c.xml": "<index><n>2</n></index>"})
    assert failed(report) == ["c.xml"]


RECORD = '{"id": 1, "status": "paid", "code": "A"}'


@pytest.mark.parametrize(
    "error",
    [
        '{"error": "slow down", "retry_in": 30, "status": 429}',
        '{"errors": [{"message": "Bad"}], "data": null}',
        '{"type": "about:blank", "title": "Gone", "status": 410}',
        '{"error": {"code": 429, "message": "Slow down"}}',
    ],
)
def test_a_json_error_fails_as_a_file_and_replaces_no_rows(bench, error):
    assert failed(bench.run(None, {"a.json": RECORD, "e.json": error})) == ["e.json"]
    report = bench.run(None, {"a.json": error, "b.json": RECORD, "f.jsonl": error})
    assert failed(report) == ["a.json", "e.json", "f.jsonl"]
    assert bench.rows("record") == [("1", "paid", "A")] * 2


def test_an_unknown_kind_of_error_replaces_no_rows(bench):
    bench.run(None, {"a.json": RECORD})
    assert failed(bench.run(None, {"a.json": '{"fehler": "zu viele"}'})) == ["a.json"]
    assert bench.rows("record") == [("1", "paid", "A")]


def test_what_reads_as_an_error_is_data_if_it_is_like_its_siblings(bench):
    files = {
        "a.json": '{"code": "100", "title": "Cash", "message": "ok"}',
        "b.json": '{"code": "400", "title": "Sales", "message": "ok"}',
        "c.json": '{"message": "Internal server error"}',
    }
    assert failed(bench.run(None, files)) == ["c.json"]
    assert bench.rows("record") == [("100", "Cash", "ok"), ("400", "Sales", "ok")]
    assert list(infer(bench.inbox).left_out) == ["c.json"]


def test_a_guess_takes_no_stored_row_away(bench):
    job = '{"status": "%s", "message": "disk full"}'
    assert bench.run(None, {"a.json": job % "ok", "b.json": job % "failed"}).ok
    assert bench.run(None, {"c.json": '{"status": "ok", "n": 1}'}).ok
    (bench.inbox / "b.json").unlink()
    assert bench.run(None, {"d.json": '{"status": "ok", "m": 1}'}).ok
    assert bench.column("record", "status") == ["ok", "failed", "ok", "ok"]


def test_records_with_a_failing_status_need_no_good_sibling(bench):
    files = {
        "a.json": '{"sku": "B", "code": "450", "description": "Nut"}',
        "b.json": '{"job_id": "j2", "status": "failed", "message": "disk full"}',
    }
    assert bench.run(None, files).ok


def test_what_replaces_records_teaches_the_spec_nothing(bench):
    page = '{"status": "ok", "o": [1, 2]}'
    bench.run(None, {"a.json": page, "b.json": page, "c.xml": GOOD, "d.xml": GOOD})
    error = "<r><ERROR>API rate limit exceeded</ERROR></r>"
    errors = {
        "a.json": '{"Note": "Thank you"}',
        "b.json": '{"status": "OVER_QUERY_LIMIT"}',
        "c.xml": error,
        "d.xml": "<r><Fehler>zu viele</Fehler></r>",
        "new.xml": error,
    }
    report = bench.run(None, errors)
    assert (failed(report), report.spec_changes) == (list(errors), [])
    assert bench.rows("o") == [(1,), (2,)] * 4


def test_lines_that_are_arrays_get_a_table_of_items(bench):
    bench.run(None, {"a.jsonl": '[{"n": 3}]\n[{"n": 4}, {"n": 5}]\n'})
    assert bench.rows("record_item") == [(3,), (4,), (5,)]


def test_records_that_mention_errors_are_records(bench):
    records = [
        '{"id": 7, "error": "timeout"}',
        '{"errors": [{"message": "partial"}], "data": {"n": 1}}',
        '{"status": "ok", "error": null, "message": "hello"}',
        '[{"error": "a"}, {"error": "b"}]',
    ]
    assert bench.run(None, {f"{n}.json": text for n, text in enumerate(records)}).ok


@pytest.mark.parametrize("later", ["<r><n>2</n><m>3</m></r>", "<r><n>2</n></r>"])
@pytest.mark.parametrize(
    "edit", [("table: r ", "table: mine "), ("    fields:", "    # mine\n    fields:")]
)
def test_an_edit_saved_during_a_run_is_kept(bench, later, edit):
    bench.run(None, "<r><n>1</n></r>")
    path = bench.out / "spec.yaml"
    edited = path.read_text().replace(*edit)

    def save(stage, done, total):
        if stage == "infer":
            path.write_text(edited)

    bench.run(None, {"b.xml": later}, progress=save)
    bench.run(None, {"c.xml": "<r><z>4</z></r>"})
    assert edit[1] in path.read_text()
    assert ("z: " in path.read_text()) == ("#" in edit[1])


def test_a_spec_saved_during_the_first_inference_is_used(bench):
    mine = "meta: {name: a, root_element: r}\nnodes: {r: {table: mine}}"

    def save(stage, done, total):
        if stage == "infer":
            bench.out.mkdir(exist_ok=True)
            (bench.out / "spec.yaml").write_text(mine)

    bench.run(None, "<r><n>1</n></r>", progress=save)
    assert bench.rows("mine") == [("1",)]


@pytest.mark.parametrize("name", ["observations.json", "log"])
def test_a_users_file_in_the_folder_stops_a_new_store(bench, name):
    bench.out.mkdir()
    (bench.out / name).write_text("mine")
    with pytest.raises(StoreError, match=name):
        bench.run(None, GOOD)
    assert files_in(bench.out) == {name: b"mine"}


def test_a_number_that_later_comes_as_a_string_is_text(bench):
    bench.run(None, {"a.jsonl": '{"n": 5}'})
    report = bench.run(None, {"b.jsonl": '{"n": "7"}'})
    assert report.spec_changes == ["record: n was int and is now string"]
    assert bench.rows("record") == [("5",), ("7",)]


def test_a_pruned_file_takes_its_columns_and_types_with_it(bench):
    bench.run(None, {"a.xml": "<r><q>5</q></r>", "b.xml": "<r><q>x</q><z>1</z></r>"})
    (bench.inbox / "b.xml").unlink()
    bench.run(None)
    assert bench.rows("r") == [("5", None), ("x", 1)]
    bench.run(None, prune=True)
    assert bench.rows("r") == [(5,)]


@pytest.mark.parametrize("seed", range(2))
def test_after_any_history_the_spec_takes_everything(bench, monkeypatch, seed):
    monkeypatch.setattr(observations, "_MOST_SMALL", 1)
    chance, suffix = Random(seed), ["xml", "json"][seed % 2]
    texts = documents(seed)
    for name in "abcab":
        bench.run(None, {f"{name}.{suffix}": chance.choice(texts)})
    assert_takes_everything(bench)
    (bench.inbox / f"b.{suffix}").unlink()
    bench.run(None, prune=True)
    assert_takes_everything(bench)


def test_only_new_content_is_read_for_inference(bench, monkeypatch):
    read, observe = [], inferring.observe

    def noting(files, *options):
        read.append([file.key for file in files])
        return observe(files, *options)

    monkeypatch.setattr(inferring, "observe", noting)
    bench.run(None, {"a.xml": GOOD, "b.xml": GOOD, "e.xml": ERRORS[0]})
    bench.run(None, {"a.xml": GOOD})
    assert bench.run(None, {"c.xml": "<r><o>3</o></r>"}).flattened == 1
    bench.run(None, {"c.xml": "<r><o>three</o></r>"})
    assert read == [["a.xml", "b.xml", "e.xml"], ["c.xml"], ["c.xml"]]


@pytest.mark.parametrize("comment", ["", "# mine\n"])
def test_a_new_source_is_remembered(bench, comment):
    bench.run(None, {"a.json": json.dumps({"n": 1})})
    path = bench.out / "spec.yaml"
    path.write_text(comment + path.read_text())
    moved = bench.inbox.rename(bench.folder / "moved")
    run(None, bench.out, source=moved)
    (moved / "b.json").write_text('{"n": 2}')
    assert run(None, bench.out).files == {"ok": 2, "failed": 0, "vanished": 0}
    assert path.read_text().startswith(comment)
