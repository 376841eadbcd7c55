"""Unedited cells are rebuilt as the text that was read, however that would be read now."""

import shutil
from datetime import UTC, date, datetime, time
from decimal import Decimal

import polars as pl
import pytest
import yaml

from tests.releases import released_treespec
from tests.workbench import Workbench, canonical, records_spec
from treespec_core import TreeSpec, open_store
from treespec_core.errors import TreespecError

FIELDS = {
    "comma": {"type": "time", "format": "%H:%M:%S,%f"},
    "point": {"type": "time", "format": "%H:%M:%S.%f"},
    "end": {"type": "datetime"},
    "local": {"type": "datetime", "format": "%d/%m/%Y %H:%M"},
    "amount": {"type": "decimal"},
    "tiny": {"type": "float"},
    "n": {"type": "int"},
}
DOCUMENT = (
    '<r><o comma="10:00:00,123456" point="10:00:00.123" end="2026-03-08T24:00:00" '
    f'local="15/12/2026 12:00" amount="0.{"1" * 34}" tiny="1e-999" n="1"/>'
    '<o comma="10:00:00,123456000" point="10:00:00" amount="125000.5" n="2"/></r>'
)
HOOKS = """
from treespec_core import HookRegistry

hooks = HookRegistry()
hooks.register("o", on_flatten=dict)
"""


def store_of_release(folder, fields, document, **meta):
    """The source is deleted, so the store is all that is left of it."""
    bench = Workbench(folder)
    spec = records_spec({}).to_dict() | {"batching": {"source": "inbox/*"}}
    spec["nodes"]["o"]["fields"] = fields
    spec["meta"] |= meta
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    (folder / "passing_hooks.py").write_text(HOOKS)
    bench.write(document)
    done = released_treespec("run", "spec.yaml", "--out", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    (bench.inbox / "a.xml").unlink()
    return bench


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    return store_of_release(folder, FIELDS, DOCUMENT, timezone="America/Vancouver").folder


@pytest.fixture
def old(released, tmp_path):
    return Workbench(shutil.copytree(released, tmp_path / "copy", symlinks=True))


@pytest.mark.parametrize("original", [True, False])
def test_a_store_of_the_release_is_rebuilt_as_it_was_read(old, original):
    assert canonical(old.rebuilt(original=original)["a.xml"]) == canonical(DOCUMENT)


def test_an_edit_changes_only_its_own_cell(old):
    edited = old.table("o").with_columns(point=pl.Series([time(10, 0, 0, 123000), time(11)]))
    expected = DOCUMENT.replace('point="10:00:00"', 'point="11:00:00.000000"')
    assert canonical(old.rebuilt({"o": edited})["a.xml"]) == canonical(expected)


def assert_corrected(bench):
    bench.run(TreeSpec.from_yaml(bench.folder / "spec.yaml"), {"b.xml": "<r/>"})
    assert bench.rows("o", "comma", "end", "amount", "tiny") == [
        (time(10, 0, 0, 123456), datetime(2026, 3, 9, 7, tzinfo=UTC), None, None),
        (time(10, 0, 0, 123456), None, Decimal("125000.5"), None),
    ]
    assert canonical(bench.rebuilt(original=True)["a.xml"]) == canonical(DOCUMENT)


def test_the_next_run_corrects_a_file_that_has_vanished(old):
    assert_corrected(old)


def test_the_next_run_corrects_it_under_a_hook(tmp_path):
    meta = {"timezone": "America/Vancouver", "hooks": "passing_hooks:hooks"}
    bench = store_of_release(tmp_path, FIELDS, DOCUMENT, **meta)
    assert canonical(bench.rebuilt(original=True)["a.xml"]) == canonical(DOCUMENT)
    assert_corrected(bench)


def test_a_store_opens_though_its_spec_would_now_be_refused(tmp_path):
    fields, document = {"day": {"type": "date", "format": "%d/%m"}}, '<r><o day="09/03"/></r>'
    bench = store_of_release(tmp_path, fields, document)
    assert open_store(bench.out).spec.nodes["o"].fields["day"].format == "%d/%m"
    assert document in bench.rebuilt(original=True)["a.xml"]


def test_an_edit_that_its_format_would_turn_into_another_value_is_refused(bench):
    bench.run(records_spec({"day": {"type": "date", "format": "%x"}}), '<r><o day="1/2/25"/></r>')
    rows = bench.table("o")
    assert '"01/02/70"' in bench.rebuilt({"o": rows.with_columns(day=date(1970, 1, 2))})["a.xml"]
    with pytest.raises(TreespecError, match="1950-01-02 in day cannot be written"):
        bench.rebuilt({"o": rows.with_columns(day=date(1950, 1, 2))})
