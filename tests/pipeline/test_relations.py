from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

from treespec_core.pipeline import PipelineError, fold_params, relation

AGE = pl.col("age")


def adults(people):
    return relation(people).params(min_age=18).filter(pl.col("min_age") <= AGE)


def test_a_value_replaces_the_default_and_leaves_no_column(people):
    query = adults(people)
    assert_frame_equal(fold_params(query, {"min_age": 30, "other": 1}).collect(), people[2:])
    assert_frame_equal(fold_params(query, {}).collect(), people[1:])
    assert_frame_equal(query.collect(), people[1:])


@pytest.mark.parametrize(
    "query",
    [
        lambda f, n: f.filter(age=n),
        lambda f, n: f.select("name").with_columns(limit=n),
        lambda f, n: f.select(pl.all(), total=pl.sum_horizontal(cs.numeric()) + n),
        lambda f, n: f.select(cs.numeric() * n),
        lambda f, n: f.group_by("town").agg(above=(n < AGE).sum(), limit=n).sort("town"),
        lambda f, n: f.group_by("town").having(AGE.max() > n).agg(pl.len()),
        lambda f, n: f.select(pl.when(n < AGE).then(AGE).alias("old")),
        lambda f, n: f.select(AGE.clip(n).max().over("town")),
        lambda f, n: f.select(AGE.implode().list.eval(pl.element() > n)),
        lambda f, n: f.select(pl.struct("age").struct.with_fields(x=pl.field("age") + n)),
        lambda f, n: f.select(AGE.map_elements(lambda age: age.bit_length(), pl.Int64) + n),
        lambda f, n: f.select(AGE * n < float("inf")),
        lambda f, n: f.sort([(AGE - n).abs()], descending=True).head(2),
        lambda f, n: f.pipe(lambda g: g.filter(n < AGE)),
    ],
)
def test_a_placeholder_acts_as_a_literal(people, query):
    folded = fold_params(query(relation(people).params("n"), pl.col("n")), {"n": 18})
    assert_frame_equal(folded.collect(), query(people.lazy(), pl.lit(18)).collect())


@pytest.mark.parametrize(
    "value",
    [
        "x' OR 1=1 --",
        "age",
        Decimal("0.10"),
        date(2024, 2, 29),
        datetime(2024, 1, 1, tzinfo=UTC),
        float("inf"),
        [1, 2],
        True,
        None,
    ],
)
def test_a_value_stays_a_value(people, value):
    query = relation(people).params("p").with_columns(copy=pl.col("p"))
    assert fold_params(query, {"p": value}).collect()["copy"].to_list() == [value] * 3


def test_a_relation_of_a_relation_keeps_its_placeholders(people):
    assert fold_params(relation(adults(people)).params(n=1), {"min_age": 30}).collect().height == 1


@pytest.mark.parametrize("towns", [["Lugo"], {"Lugo"}])
def test_a_collection_can_be_searched(people, towns):
    query = relation(people).params(towns=towns).filter(pl.col("town").is_in(pl.col("towns")))
    assert query.collect()["name"].to_list() == ["Bo"]


def test_a_joined_relation_is_folded_too(people):
    query = relation(people.select("name")).join(adults(people), on="name")
    assert fold_params(query, {"min_age": 30}).collect()["name"].to_list() == ["Cy"]


def test_a_relation_can_be_folded_again(people):
    query = relation(people).select(pl.col(name) for name in ["age"])
    assert query.collect().columns == query.collect().columns == ["age"]


def test_folding_with_no_placeholders_changes_nothing(people):
    frame = people.lazy().filter(AGE > 17)
    assert fold_params(frame, {"age": 1}) is frame
    folded = fold_params(relation(people).filter(AGE > 17), {"age": 1})
    assert folded.explain() == frame.explain()


def test_nothing_is_read_until_it_is_collected(people):
    reads = []
    frame = people.lazy().map_batches(lambda batch: reads.append(1) or batch)
    folded = fold_params(adults(frame), {})
    assert reads == []
    folded.collect()
    assert reads == [1]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (lambda r: r.params(age=1), "'age' is a placeholder, but the frame has a column"),
        (lambda r: r.with_columns(n=AGE), r"'n' is a placeholder, but with_columns\(\) would"),
        (lambda r: r.select(pl.col("n") * AGE), r"select\(\) would make a column"),
        (lambda r: r.join(pl.LazyFrame({"n": [1]}), how="cross"), "combined with has a column"),
        (lambda r: r.params("limit"), "placeholder 'limit' has no value"),
        (lambda r: r.group_by("town"), r"finish it with agg\(\)"),
    ],
)
def test_a_wrong_relation_is_refused(people, query, message):
    with pytest.raises(PipelineError, match=message):
        fold_params(query(relation(people).params(n=1)), {})


def test_writing_is_not_put_off(people):
    with pytest.raises(AttributeError, match="fold_params"):
        adults(people).sink_parquet("never.parquet")
