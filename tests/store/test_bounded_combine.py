"""A first combine holds the rows of a bounded amount of source at a time."""

import pytest

from tests.workbench import records_spec
from treespec_core import open_store
from treespec_core.operations import batch_combine, next_version, piecewise_combine


@pytest.mark.parametrize(("children", "workers"), [("merge", 1), ("replace", 1), ("merge", 2)])
def test_records_are_combined_in_batches(bench, monkeypatch, children, workers):
    monkeypatch.setattr(next_version, "WHOLE_BYTES", 0)
    monkeypatch.setattr(piecewise_combine, "BATCH_BYTES", 5000)
    sizes, combine = [], piecewise_combine.PiecewiseCombine._records

    def counted(*arguments):
        sizes.append(arguments[-1].height)
        return combine(*arguments)

    monkeypatch.setattr(piecewise_combine.PiecewiseCombine, "_records", counted)
    rule = {"table": "o", "key": ["n"], "cascade": True, "children": children}
    records = "".join(f"<o><n>{n % 900:04}</n></o>" for n in range(1000))
    bench.run(
        records_spec({"n": "n"}, batching={"dedup": rule}), f"<r>{records}</r>", workers=workers
    )
    assert max(sizes) <= 5000 / len("<o><n>0000</n></o>") + 2
    assert bench.column("o", "n") == [f"{n:04}" for n in range(900)]
    assert open_store(bench.out).catalog["o"].dropped == 100


def test_a_large_file_with_no_rule_is_combined_in_slices(bench, monkeypatch):
    monkeypatch.setattr(next_version, "WHOLE_BYTES", 0)
    monkeypatch.setattr(piecewise_combine, "BATCH_BYTES", 5000)
    monkeypatch.setattr(batch_combine, "_BULK_ROWS", 100)
    monkeypatch.setattr("treespec_core.store.ordered_scan._FAN", 99)
    records = "".join(f"<o><n>{n:04}</n></o>" for n in range(1000))
    bench.run(records_spec({"n": "n"}), f"<r>{records}<odd/></r>")
    assert bench.rows("o", "n", "_position") == [(f"{n:04}", n + 1) for n in range(1000)]
    assert bench.column("_unmapped", "path") == ["/r/odd"]
    assert len(open_store(bench.out).manifest.tables.parts["o"]) > 3
