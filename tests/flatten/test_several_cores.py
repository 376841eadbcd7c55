"""A large file gives the same store whether or not several cores share it."""

import bz2
import errno
import gzip
import json
import os
from dataclasses import replace
from random import Random

import pytest
from polars.testing import assert_frame_equal

from tests.flatten.random_cases import random_json, random_spec
from tests.workbench import Workbench, many, records_spec, spec_of
from treespec_core import verify
from treespec_core.flatten import flattener, pieces
from treespec_core.operations import cut_files, flatten_files
from treespec_core.operations.workers import WORKER_DIED
from treespec_core.sources import opening, reading_ahead
from treespec_core.store.segments import SegmentWriter
from treespec_core.store.store import Store

NODES = {
    "r": {
        "table": "r",
        "fields": {"id": {"type": "int"}, "sum": {"type": "decimal", "max": 80}},
        "children": {"tags": many("tags")},
    },
    "tags": {"table": "tags"},
}
SPEC = spec_of(NODES, broken_rules="quarantine")


def lines(count=300):
    return [
        json.dumps(
            {"id": n if n % 41 else "x", "sum": n / 3 // 0.25 / 4, "tags": [{f"t{n % 70}": "}\n{"}]}
            | ({"late": n} if n > 200 else {})
        )
        for n in range(count)
    ]


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(cut_files, "WORTH_CUTTING_BYTES", 0)
    monkeypatch.setattr(cut_files, "WORTH_A_WORKER_BYTES", 0)
    monkeypatch.setattr(cut_files, "BATCH_BYTES", 3000)
    monkeypatch.setattr(pieces, "_STEP_BYTES", 50)
    monkeypatch.setattr(flattener, "FLUSH_BYTES", 9000)
    monkeypatch.setattr(opening, "_WORTH_A_THREAD_BYTES", 0)
    monkeypatch.setattr(reading_ahead, "BLOCK_BYTES", 1000)


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares the start of workers. Returns the pieces that were flattened."""
    seen = []

    def in_order(tasks, _):
        for task in tasks:
            seen.append(piece := task())
            yield piece

    def share_out(work, tasks, *_):
        return [work(tasks)] if tasks else []

    monkeypatch.setattr(cut_files, "in_order", in_order)
    monkeypatch.setattr(flatten_files, "share_out", share_out)
    return seen


def assert_same(folder, spec, files):
    one, two = Workbench(folder / "one"), Workbench(folder / "two")
    failures = [
        [(each.cause, each.line) for each in bench.run(spec, files, workers=workers).failed]
        for bench, workers in ((one, 1), (two, 2))
    ]
    assert failures[0] == failures[1]
    if not failures[0]:
        results = [Store.open(each.out).ledger().good()[0].result for each in (one, two)]
        assert replace(results[1], file=results[0].file, seconds=results[0].seconds) == results[0]
        assert one.tables().keys() == two.tables().keys()
        for name, rows in one.tables().items():
            assert_frame_equal(two.table(name), rows)
    named = {blob.name for each in Store.open(two.out).ledger().segments for blob in each.blobs()}
    assert {two.out / name for name in named} == set(two.out.glob("data/segments/*"))
    return two, failures[0]


def test_workers_share_json_lines(tmp_path, monkeypatch):
    read_whole = []
    monkeypatch.setattr(SegmentWriter, "clear", read_whole.append)
    ends = ["\n", "\r\n", "\n\n", "\r", " "] * 60
    text = "\ufeff" + "".join(map(str.__add__, lines(), ends))
    bench, _ = assert_same(tmp_path, SPEC, {"a.json.gz": gzip.compress(text.encode(), 0)})
    assert not read_whole
    assert bench.tables().keys() == {"r", "tags", "_rejects", "_unmapped", "_quarantine"}
    assert bench.rows("r", "id", "_line")[:7] == [
        (None, 1),
        *zip(range(1, 7), [2, 3, 5, 6, 6, 7], strict=True),
    ]
    assert verify(bench.out).ok


def test_an_error_in_a_worker_has_its_line(tmp_path):
    text = "\n".join([*lines(), '{"id": 1,}', *lines()])
    [(cause, line)] = assert_same(tmp_path, SPEC, {"a.jsonl": text})[1]
    assert ("trailing comma" in cause, line) == (True, 301)


def die(*_):
    os._exit(9)


def test_a_worker_that_dies_fails_the_file(bench, monkeypatch):
    monkeypatch.setattr(cut_files, "_flatten_piece", die)
    (failed,) = bench.run(SPEC, {"a.jsonl": "\n".join(lines())}, workers=2).failed
    assert failed.cause == WORKER_DIED


@pytest.mark.parametrize("odd", ['{"error": "busy"}', '{"id": ', "[1]", '{"tags": [{}\n{}]}'])
def test_odd_lines_get_the_same_verdict(tmp_path, in_this_process, odd):
    assert_same(tmp_path, SPEC, {"a.jsonl": "\n".join([*lines(99), odd, *lines(99)])})
    assert in_this_process


@pytest.mark.parametrize("seed", [2, 7, 8, 9, 12, 16])
def test_random_specs(tmp_path, in_this_process, seed):
    """With most other seeds the file fails."""
    random = Random(seed)
    data = b"\n".join(random_json(random, True) for _ in range(12))
    assert not assert_same(tmp_path, random_spec(random), {"a.jsonl": data})[1]
    assert len(in_this_process) > 1


def test_a_piece_that_would_fail_as_a_file_does_not_fail_its_file(tmp_path, in_this_process):
    text = "\n".join([*lines(99), *["{}"] * 3000, *lines(99)])
    bench, failures = assert_same(tmp_path, SPEC, {"a.jsonl": text})
    assert (failures, len(bench.table("r")) + len(bench.table("_quarantine"))) == ([], 3198)


def test_lines_that_cannot_be_cut_are_streamed(tmp_path, in_this_process, monkeypatch):
    monkeypatch.setattr(pieces, "_LONGEST_UNCUT_BYTES", 2000)
    text = "\n".join(lines(99)) + " ".join(lines(999))
    assert not assert_same(tmp_path, SPEC, {"a.jsonl": text})[1]
    assert max(piece.result.content_size for piece in in_this_process) < 5000


def test_one_json_value_is_not_cut(tmp_path, in_this_process):
    assert not assert_same(tmp_path, SPEC, {"a.json": "[" + ",\n".join(lines()) + "]"})[1]
    assert not in_this_process


RECORDS = "<r>" + "".join(f"<o><n>{n}</n><pad>{'x' * 90}</pad></o>\n" for n in range(3000)) + "</r>"


@pytest.mark.usefixtures("in_this_process")
@pytest.mark.parametrize("end", [None, -20])
def test_xml_is_unpacked_and_cast_in_threads(tmp_path, end):
    files = {"a.xml.bz2": bz2.compress(RECORDS.encode())[:end]}
    bench, failures = assert_same(tmp_path, records_spec({"n": {"type": "int"}}), files)
    assert failures if end else bench.column("o", "n") == list(range(3000))


@pytest.mark.usefixtures("in_this_process")
def test_a_failure_to_write_in_the_thread_stops_the_run(bench, monkeypatch):
    add, errors = SegmentWriter.add, [OSError(errno.EIO, "the disk failed")]

    def failing_once(*arguments):
        if errors:
            raise errors.pop()
        add(*arguments)

    monkeypatch.setattr(SegmentWriter, "add", failing_once)
    with pytest.raises(OSError, match="the disk failed"):
        bench.run(records_spec({"n": "n"}), RECORDS, workers=2)
