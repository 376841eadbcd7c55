import pytest

from treespec_core import DedupConfig, DedupTableConfig, apply_cascade_dedup, apply_dedup

ROWS = [
    {"k": k, "v": v} for k, v in [("b", 2), ("a", None), (None, 0), ("b", 1), ("a", 1), (None, 0)]
]


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"strategy": "first_wins"}, [2, None, 0, 0]),
        ({"strategy": "last_wins"}, [1, 1, 0, 0]),
        ({"strategy": "last_wins", "order_by": ["v"]}, [2, 1, 0, 0]),
        ({"strategy": "first_wins", "order_by": ["v"]}, [1, None, 0, 0]),
    ],
)
def test_apply_dedup_keeps_the_order_of_first_appearance(options, values):
    rows = apply_dedup(ROWS, DedupConfig(key=["k"], **options))
    assert [(row["k"], row["v"]) for row in rows] == list(
        zip(["b", "a", None, None], values, strict=True)
    )


@pytest.mark.parametrize("strategy", ["first_wins", "last_wins"])
def test_apply_dedup_chooses_as_the_engine_does_when_all_copies_tie(strategy):
    keys = ["b", " ", None, 1, "b", " ", 1.0, ["x"], "", ["x"], None, "b"]
    rows = [{"k": key, "n": n, "tie": 0} for n, key in enumerate(keys)]
    by_engine = apply_dedup(rows, DedupConfig(key=["k"], strategy=strategy, order_by=["tie"]))
    assert len(by_engine) == 8
    assert apply_dedup(rows, DedupConfig(key=["k"], strategy=strategy)) == by_engine


def test_apply_dedup_can_refuse():
    with pytest.raises(ValueError, match="k=b is in row 1 and in row 4"):
        apply_dedup(ROWS, DedupConfig(key=["k"], strategy="error"))


def test_apply_cascade_dedup_drops_orphans_and_leaves_its_input_alone():
    tables = {
        "p": [{"p": 1}, {"p": 1}],
        "e": [
            {"p": 1, "e": 1, "v": "old"},
            {"p": 1, "e": 1, "v": "new"},
            {"p": 9, "e": 2, "v": ""},
        ],
        "d": [{"e": 1, "codes": ["x"]}, {"e": 1, "codes": ["x"]}, {"e": 2, "codes": []}],
    }
    before = repr(tables)
    overrides = {"e": DedupTableConfig(key=["e"], strategy="last_wins")}
    config = DedupConfig(key=["p"], cascade=True, tables=overrides)
    assert apply_cascade_dedup(tables, config, {"d": "e", "e": ["p"]}, "p") == {
        "p": [{"p": 1}],
        "e": [{"p": 1, "e": 1, "v": "new"}],
        "d": [{"e": 1, "codes": ["x"]}],
    }
    assert repr(tables) == before


@pytest.mark.parametrize(
    ("fk_map", "primary_keys", "message"),
    [
        ({"visits": "patient"}, {}, "no row of visits has the column 'patient'"),
        ({"visit": "id"}, {}, "no table 'visit'; did you mean 'visits'"),
        ({"visits": "id"}, {"visit": "n"}, "no table 'visit'; did you mean 'visits'"),
    ],
)
def test_apply_cascade_dedup_refuses_names_that_match_nothing(fk_map, primary_keys, message):
    tables = {"patients": [{"id": 1}], "visits": [{"id": 1, "n": 1}]}
    config = DedupConfig(key=["id"], cascade=True)
    with pytest.raises(ValueError, match=message):
        apply_cascade_dedup(tables, config, fk_map, "patients", primary_keys)


def test_apply_cascade_dedup_lets_an_empty_table_be_left_out():
    config = DedupConfig(key=["id"], cascade=True)
    tables = apply_cascade_dedup({"p": [{"id": 1}] * 2}, config, {"v": "id"}, "p", {"v": "n"})
    assert tables == {"p": [{"id": 1}]}
