from dataclasses import FrozenInstanceError
from datetime import timedelta

import polars as pl
import pytest

from treespec_core.pipeline import (
    EmptyPolicy,
    ParamSpec,
    PipelineBuilder,
    PipelineError,
    RetryConfig,
    source,
    step,
)


def rows(context):
    return pl.DataFrame({"n": [1]})


def test_a_step_returns_a_new_builder():
    base = PipelineBuilder("p", "2").step("a", rows)
    longer = base.step("b", rows)
    assert list(base.build().steps) == ["a"]
    assert list(longer.build().steps) == ["a", "b"]
    assert (longer.build().name, longer.build().version) == ("p", "2")


def test_a_pipeline_is_immutable():
    pipeline = PipelineBuilder("p").step("a", rows).build()
    with pytest.raises(FrozenInstanceError):
        pipeline.version = "3"
    with pytest.raises(FrozenInstanceError):
        pipeline.steps["a"].depends_on = ("b",)
    with pytest.raises(TypeError):
        pipeline.steps["b"] = pipeline.steps["a"]


def test_steps_may_be_declared_in_any_order():
    pipeline = (
        PipelineBuilder("p", tables=["people"])
        .step("last", rows, depends_on=["middle"])
        .step("middle", rows, depends_on="first")
        .step("first", rows, depends_on=["people"])
        .build()
    )
    assert list(pipeline.steps) == ["first", "middle", "last"]
    assert pipeline.below("first") == ["middle", "last"]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"a": ["b"], "b": ["a"], "c": []}, "cycle: a -> b -> a"),
        ({"a": ["a"]}, "cycle: a -> a"),
        ({"load": [], "b": ["laod"]}, "'b' has the unknown dependency 'laod'; did you mean 'load'"),
        ({"a": ["towns"]}, r"tables=\['towns'\]"),
        ({"a": [], "A": []}, "duplicate step 'A': there is already one named 'a'"),
        ({"People": []}, "step 'People' is named like the table 'people'"),
        ({"../a": []}, "step '../a': a name must be"),
        ({"_rejects": []}, "step '_rejects': a name must be"),
    ],
)
def test_a_wrong_graph_is_refused_by_name(graph, message):
    def build():
        builder = PipelineBuilder("p", tables=["people"])
        for name, above in graph.items():
            builder = builder.step(name, rows, depends_on=above)
        builder.build()

    with pytest.raises(PipelineError, match=message):
        build()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depend_on": []}, "did you mean 'depends_on'"),
        ({"retry": 3}, "must be a RetryConfig"),
        ({"cache_ttl": "1h"}, "seconds or a timedelta"),
        ({"cache_ttl": -1}, "0 or more"),
        ({"empty_policy": "alow"}, "did you mean .*allow"),
        ({"params": {"n": 1}}, "values go to the runner"),
        ({"params": ["min age"]}, "identifier"),
    ],
)
def test_a_wrong_setting_is_refused(settings, message):
    with pytest.raises(PipelineError, match=f"step 'a': .*{message}"):
        PipelineBuilder("p").step("a", rows, **settings)


def test_a_retry_needs_an_attempt():
    with pytest.raises(PipelineError, match="at least 1 attempt"):
        RetryConfig(attempts=0)


def test_arguments_override_the_decorator_one_by_one():
    decorated = step(depends_on=["x"], params=["n"], retry=RetryConfig(2), cache_ttl=60)(rows)
    builder = PipelineBuilder("p", tables=["x"]).step("kept", decorated)
    steps = builder.step("changed", decorated, depends_on=[], retry=None).build().steps
    assert (steps["kept"].depends_on, steps["kept"].retry) == (("x",), RetryConfig(2))
    assert (steps["changed"].depends_on, steps["changed"].retry) == ((), None)
    assert steps["changed"].params == (ParamSpec("n"),)
    assert steps["changed"].cache_ttl == timedelta(minutes=1)
    assert steps["changed"].empty_policy is EmptyPolicy.WARN


def test_decorating_leaves_a_function_callable_and_the_original_unmarked():
    assert step(cache_ttl=5)(rows)(None).height == 1
    assert PipelineBuilder("p").step("a", rows).build().steps["a"].cache_ttl is None


@pytest.mark.parametrize("marked", [source(rows), source(cache_ttl=5)(rows)])
def test_a_source_takes_no_inputs(marked):
    with pytest.raises(PipelineError, match="step 'a': a source takes no inputs"):
        PipelineBuilder("p", tables=["x"]).step("a", marked, depends_on=["x"])


def test_a_parameter_is_declared_once_and_named_elsewhere():
    limit = ParamSpec("limit", int, 3)
    builder = PipelineBuilder("p").step("a", rows, params=["limit"]).step("b", rows, params=[limit])
    assert builder.step("c", rows, params=["limit"]).build().params == {"limit": limit}
    with pytest.raises(PipelineError, match="step 'c' declares parameter 'limit' a second time"):
        builder.step("c", rows, params=[ParamSpec("limit", int, 4)]).build()


def test_a_function_that_cannot_be_called_and_a_dependency_that_is_no_name_are_refused():
    with pytest.raises(PipelineError, match="'a': its function must take one argument"):
        PipelineBuilder("p").step("a", lambda people, towns: people)
    with pytest.raises(PipelineError, match="'a': give steps and tables by their names"):
        PipelineBuilder("p").step("a", lambda: None, depends_on=[print])
