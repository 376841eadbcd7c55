"""An `order_by` column with no type."""

from itertools import permutations

import pytest

from tests.combine.test_rules import gone, order, orders_spec
from treespec_core import DedupConfig, TreeSpec, TreespecError, apply_dedup

EARLIEST_FIRST = [
    [None, "n/a", "-2", "1.25", "1.5", "9", "10", "1e3"],
    ["9007199254740992", "9007199254740993", "19007199254740992"],
    ["19990101", "19991301", "100000000"],
    ["10:00+02:00", "9:00Z", "09:00:00.5Z", "04:30-0500"],
    ["2025-03-09T10:00+02:00", "2025-03-09 09:00:00Z", "2025-03-09T09:00:00.25Z", "2025-03-10"],
    ["2024-12-31", "2025", "2025-02", "2025/02/02"],
    ["20250301120000", "20250301143000+0200", "202503011300", "20250302"],
    [
        "Sun, 09 Mar 2025 10:00:00 +0200",
        "Sun, 09 Mar 2025 09:00:00 GMT",
        "Fri, 4 Apr 2025 01:00 EST",
    ],
    ["1", "1.9", "1.9.1", "2.0", "2.0.1"],
    ["1", "1A", "2", "10"],
    ["2025-01-01 10:00:00", "2025-06-01 10:00:00 CEST", "2025-07-01 10:00:00"],
    ["2025-06-01T10:00+02:00[Europe/Madrid]", "2025-06-01T09:00Z"],
    ["2025-01-01T00:00:00.0000001Z", "2025-01-01T00:00:00.00000012Z"],
    ["31/12/2024", "25/01/2025", "1/2/2025 10:00"],
    ["12/31/2024", "01/25/2025"],
    ["v1.2.9", "v1.2.10", "v9", "v10"],
    ["01A10Z", "01A9ZZ", "B"],
]


@pytest.mark.parametrize("values", EARLIEST_FIRST, ids=lambda values: values[-1])
def test_text_is_compared_as_what_it_reads_as(values):
    pairs = list(permutations(values, 2))
    rows = [{"id": index, "v": value} for index, pair in enumerate(pairs) for value in pair]
    winners = apply_dedup(rows, DedupConfig(key="id", order_by="v", strategy="last_wins"))
    assert [row["v"] for row in winners] == [max(pair, key=values.index) for pair in pairs]


def untyped(timezone="UTC"):
    deletes = {"table": "gone", "key": "id", "order_by": "v"}
    data = orders_spec(order_by="v", deletes=deletes, history=True).to_dict()
    for node in ("o", "gone"):
        data["nodes"][node]["fields"]["v"] = "@v"
    return TreeSpec.from_dict(data | {"meta": data["meta"] | {"timezone": timezone}})


def test_winners_deletions_and_history_agree(bench):
    bench.run(untyped(), {"1.xml": order(100), "2.xml": gone(10), "3.xml": order(9)})
    assert bench.column("o", "v") == ["100"]
    assert bench.rows("o_history", "v", "_valid_to") == [("100", None), ("9", "10")]


def test_a_time_with_no_offset_is_in_the_specs_zone(bench):
    files = {"1.xml": order("2025-01-01T09:30Z"), "2.xml": order("2025-01-01T10:00")}
    bench.run(untyped("Europe/Madrid"), files)
    assert bench.column("o", "_file") == ["1.xml"]


def test_dates_whose_day_and_month_could_be_swapped_are_refused(bench):
    with pytest.raises(TreespecError, match="'02/01/2025', whose day and month"):
        bench.run(untyped(), {"1.xml": order("02/01/2025"), "2.xml": order("01/02/2025")})
