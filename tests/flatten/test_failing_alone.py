"""What is raised for one file fails that file. What would fail any file stops the run."""

import errno

import polars as pl
import pytest

from tests.workbench import records_spec
from treespec_core.errors import SpecError
from treespec_core.flatten import flattener, staging
from treespec_core.store.segments import SegmentWriter

SPEC = records_spec({"n": {"type": "decimal"}})
FILES = {f"{name}.xml": "<r><o><n>1</n></o><o><n>x</n></o></r>" for name in "abc"}


@pytest.mark.parametrize("error", [KeyError("odd"), pl.exceptions.PanicException("odd")], ids=repr)
@pytest.mark.parametrize("step", ["reading", "casting", "counting digits"])
def test_an_unforeseen_error_fails_one_file(bench, monkeypatch, error, step):
    owner, name, is_odd = {
        "reading": (flattener, "file_format", lambda key, _: key == "b.xml"),
        "casting": (staging, "cast", lambda raw, *_: "b.xml" in raw["_file"]),
        "counting digits": (staging.Staging, "_note_digits", lambda *a: "b.xml" in a[2]["_file"]),
    }[step]
    real = getattr(owner, name)

    def raising(*arguments, **options):
        if is_odd(*arguments):
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, raising)
    (failed,) = bench.run(SPEC, FILES).failed
    assert (failed.file, type(error).__name__ in failed.cause) == ("b.xml", True)
    assert bench.column("o", "_file") == ["a.xml", "a.xml", "c.xml", "c.xml"]
    assert bench.column("_rejects", "file") == ["a.xml", "c.xml"]


def test_a_failure_to_write_in_the_middle_of_a_file_stops_the_run(bench, monkeypatch):
    real = SegmentWriter.add

    def failing_once(*_):
        monkeypatch.setattr(SegmentWriter, "add", real)
        raise OSError(errno.EIO, "cannot write")

    monkeypatch.setattr(flattener, "FLUSH_BYTES", 1)
    monkeypatch.setattr(SegmentWriter, "add", failing_once)
    with pytest.raises(OSError, match="cannot write"):
        bench.run(SPEC, f"<r>{'<o><n>1</n></o>' * 9000}</r>")


def test_a_wrong_dtd_stops_the_run(bench):
    (bench.folder / "own.dtd").write_text("<!WHAT>")
    with pytest.raises(SpecError, match=r"meta\.dtd: cannot read"):
        bench.run(records_spec({}, dtd=str(bench.folder / "own.dtd")), FILES)


def test_a_decimal_that_is_too_long_points_to_scale(bench):
    spec = records_spec({"n": {"type": "decimal"}}, bad_values="error")
    (failed,) = bench.run(spec, f"<r><o><n>0.{'1' * 19}</n></o></r>").failed
    assert "20 digits before the point and 18 after" in failed.cause
    assert "scale" in failed.cause
