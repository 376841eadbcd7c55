from functools import partial

import polars as pl
import pytest

from treespec_core.pipeline import (
    EmptyPolicy,
    ParamSpec,
    PipelineBuilder,
    PipelineError,
    RetryConfig,
    SimplePipelineRunner,
    StepStatus,
    relation,
    source,
    step,
)


@source
def one():
    return pl.DataFrame({"n": [1]})


def broken(context):
    raise OSError("no route")


def run_alone(fn, clock, **settings):
    pipeline = PipelineBuilder("p").step("only", fn, **settings).build()
    return SimplePipelineRunner(clock=clock).run(pipeline)["only"]


def test_steps_get_tables_results_and_folded_parameters(people):
    @step(depends_on=["people"], params=[ParamSpec("min_age", int, 18)])
    def adults(context):
        everyone = relation(context.inputs["people"]).params("min_age")
        return everyone.filter(pl.col("age") >= pl.col("min_age"))

    pipeline = (
        PipelineBuilder("p", tables=["people"])
        .step("years", lambda c: c.inputs["adults"].select(pl.sum("age")), depends_on=["adults"])
        .step("adults", adults)
        .build()
    )
    results = SimplePipelineRunner().run(pipeline, tables={"people": people})
    assert {name: result.row_count for name, result in results.items()} == {"adults": 2, "years": 1}
    assert results["years"].output.item() == 58
    results = SimplePipelineRunner().run(pipeline, {"min_age": 19}, tables={"people": people})
    assert results["years"].output.item() == 40


def test_a_step_sees_only_what_it_declared(people):
    def look(context):
        return pl.DataFrame({"seen": [*context.inputs, *context.params]})

    pipeline = (
        PipelineBuilder("p", tables=["people"])
        .step("one", one, params=["a"])
        .step("look", look, depends_on=["one"], params=["b"])
        .step("peek", lambda context: context.inputs["people"])
        .build()
    )
    results = SimplePipelineRunner().run(pipeline, {"a": 1, "b": 2}, tables={"people": people})
    assert results["look"].output["seen"].to_list() == ["one", "b"]
    assert "'people' is not in the step's depends_on" in results["peek"].error


def test_a_step_cannot_change_the_parameters_of_another():
    def take(context):
        return pl.DataFrame({"n": [context.params["queue"].pop()]})

    builder = PipelineBuilder("p").step("a", take, params=["queue"])
    pipeline = builder.step("b", take, params=["queue"]).build()
    assert SimplePipelineRunner().run(pipeline, {"queue": [1, 2]})["b"].output.item() == 2


@pytest.mark.parametrize(
    ("params", "tables", "message"),
    [
        ({}, ["people"], "'n' is required"),
        ({"n": 1}, ["peoples"], "reads the table 'people', which is not there; did you mean"),
        ({"n": 1}, ["people", "first"], "step 'first' is named like the table"),
    ],
)
def test_a_wrong_call_is_refused_before_any_step_runs(people, params, tables, message):
    calls = []
    builder = PipelineBuilder("p", tables=["people"]).step("first", calls.append)
    pipeline = builder.step("second", one, params=["n"]).build()
    with pytest.raises(PipelineError, match=message):
        SimplePipelineRunner().run(pipeline, params, tables=dict.fromkeys(tables, people))
    assert calls == []


def test_steps_below_a_failure_are_skipped_and_other_branches_go_on():
    def same(context):
        return next(iter(context.inputs.values()))

    results = SimplePipelineRunner().run(
        PipelineBuilder("p")
        .step("bad", broken)
        .step("good", one)
        .step("child", same, depends_on=["good", "bad"])
        .step("grandchild", same, depends_on=["child"])
        .step("cousin", same, depends_on=["good"])
        .build()
    )
    line = broken.__code__.co_firstlineno + 1
    assert {name: (r.status, r.attempts, r.row_count, r.error) for name, r in results.items()} == {
        "bad": ("failed", 1, None, f"OSError: no route (test_runner.py, line {line})"),
        "good": ("success", 1, 1, None),
        "child": ("skipped", 0, None, "step 'bad' failed"),
        "grandchild": ("skipped", 0, None, "step 'bad' failed"),
        "cousin": ("success", 1, 1, None),
    }


def panics():
    raise pl.exceptions.PanicException("overflow")


@pytest.mark.parametrize(
    ("fn", "error"),
    [
        (lambda: None, "must return a DataFrame, a LazyFrame or a relation, not NoneType"),
        (lambda: pl.LazyFrame({"n": ["x"]}).cast(pl.Int8), "InvalidOperationError"),
        (panics, "PanicException: overflow"),
    ],
)
def test_a_fault_is_charged_to_its_step(fn, error, clock):
    assert error in run_alone(fn, clock).error


@pytest.mark.parametrize(("exponential", "waits"), [(True, [2, 6, 14]), (False, [2, 2, 2])])
def test_retries_wait_between_attempts_and_not_after_the_last(clock, exponential, waits):
    result = run_alone(broken, clock, retry=RetryConfig(4, 2, exponential))
    assert (result.status, result.attempts) == (StepStatus.FAILED, 4)
    assert (clock.sleeps, result.duration) == (waits, sum(waits))


def test_retries_stop_at_the_first_success(clock):
    behaviours = iter([broken, lambda context: one()])
    result = run_alone(lambda context: next(behaviours)(context), clock, retry=RetryConfig(5))
    assert (result.status, result.attempts, result.error) == (StepStatus.SUCCESS, 2, None)
    assert clock.sleeps == [1]


@pytest.mark.parametrize(
    ("settings", "status", "warnings"),
    [
        ({}, "success", ["step 'only' has an empty result"]),
        ({"empty_policy": EmptyPolicy.ALLOW}, "success", []),
        ({"empty_policy": EmptyPolicy.FAIL}, "failed", []),
    ],
)
def test_empty_policies(clock, caplog, settings, status, warnings):
    assert run_alone(one, clock, **settings).status == "success"
    assert run_alone(lambda: one().clear(), clock, **settings).status == status
    assert caplog.messages == warnings


def test_a_function_whose_arguments_are_all_given_gets_no_context():
    fn = partial(lambda n: pl.DataFrame({"n": [n]}), n=7)
    pipeline = PipelineBuilder("p").step("s", fn, empty_policy=None).build()
    assert SimplePipelineRunner().run(pipeline)["s"].output.item() == 7


def test_a_result_that_no_table_can_store_fails_its_step():
    pipeline = PipelineBuilder("p").step("s", lambda: pl.DataFrame({"o": [object()]})).build()
    assert "column 'o' holds Python objects" in SimplePipelineRunner().run(pipeline)["s"].error
