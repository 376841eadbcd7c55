from datetime import date
from decimal import Decimal

import dagster as dg
import polars as pl
import pytest

from tests.workbench import records_spec
from treespec_core import DerivedTables, NewResult, Store, open_store
from treespec_core.pipeline import (
    ParamSpec,
    PipelineBuilder,
    PipelineError,
    RetryConfig,
    SimplePipelineRunner,
    relation,
    step,
)
from treespec_dagster.assets.step_assets import step_definitions
from treespec_dagster.local.step_runner import DagsterPipelineRunner

PEOPLE = pl.DataFrame({"age": [17, 18, 40]})


@step(depends_on=["people"], params=[ParamSpec("min_age", int, 18, "in years", lambda n: n >= 0)])
def adults(context):
    """People who are old enough."""
    people = relation(context.inputs["people"]).params("min_age")
    return people.filter(pl.col("age") >= pl.col("min_age"))


def same(context):
    return next(iter(context.inputs.values()))


def broken():
    raise OSError("no route")


def definitions(pipeline, folder, **options):
    return step_definitions(
        pipeline,
        tables={"people": dg.AssetKey(["census", "combined", "people"])},
        key_prefix=["census", "derived"],
        io_manager_key="io_manager",
        derived=lambda: DerivedTables(Store(folder)),
        **options,
    )


def test_both_runners_give_the_same_results():
    def outcomes(runner):
        tries = iter([broken, PEOPLE.clone])
        pipeline = (
            PipelineBuilder("a census", tables=["people"])
            .step("adults", adults)
            .step("context", same, depends_on=["adults"], cache_ttl=600)
            .step("flaky", lambda: next(tries)(), retry=RetryConfig(3, backoff=0))
            .step("broken", broken, retry=RetryConfig(2, backoff=0))
            .step("child", same, depends_on=["broken"])
            .step("grandchild", same, depends_on=["child", "adults"])
            .step("empty", PEOPLE.clear().lazy, empty_policy="fail")
            .build()
        )
        runs = [runner.run(pipeline, {"min_age": 19}, tables={"people": PEOPLE}) for _ in range(2)]
        assert runs[1]["context"].cached
        assert runs[0]["broken"].duration > 0
        return [
            (name, r.status, r.attempts, r.cached, r.error, r.row_count and r.output.rows())
            for name, r in runs[0].items()
        ]

    through_dagster = outcomes(DagsterPipelineRunner())
    assert through_dagster == outcomes(SimplePipelineRunner())
    assert {name: (status, attempts) for name, status, attempts, *_ in through_dagster} == {
        "adults": ("success", 1),
        "context": ("success", 1),
        "flaky": ("success", 2),
        "broken": ("failed", 2),
        "child": ("skipped", 0),
        "grandchild": ("skipped", 0),
        "empty": ("failed", 1),
    }


def test_the_runner_refuses_wrong_parameters_as_the_simple_one_does():
    pipeline = PipelineBuilder("p", tables=["people"]).step("adults", adults).build()
    with pytest.raises(PipelineError, match="'min_age' cannot be -1"):
        DagsterPipelineRunner().run(pipeline, {"min_age": -1}, tables={"people": PEOPLE})


def test_each_step_is_an_asset_below_what_it_reads(tmp_path):
    builder = PipelineBuilder("p", "7", tables=["people"]).step("adults", adults)
    pipeline = builder.step("copy", same, depends_on=["adults"]).build()
    specs = [spec for asset in definitions(pipeline, tmp_path).assets for spec in asset.specs]
    assert {
        s.key.to_user_string(): [d.asset_key.to_user_string() for d in s.deps] for s in specs
    } == {
        "census/derived/adults": ["census/combined/people"],
        "census/derived/copy": ["census/derived/adults"],
    }
    assert (specs[0].description, specs[0].code_version) == ("People who are old enough.", "7")


@pytest.mark.parametrize(("exponential", "waits"), [(True, [2, 6, 14]), (False, [2, 2, 2])])
def test_retries_become_a_retry_policy_with_the_same_waits(tmp_path, exponential, waits):
    pipeline = PipelineBuilder("p").step("s", broken, retry=RetryConfig(4, 2, exponential)).build()
    [asset] = definitions(pipeline, tmp_path).assets
    policy = asset.op.retry_policy
    assert [policy.calculate_delay(n + 1) for n in range(policy.max_retries)] == waits


@pytest.fixture
def configured(tmp_path):
    """Runs a step under run configuration, and gives the parameters that it got."""
    seen = {}
    params = [
        ParamSpec("town", str),
        ParamSpec("limit", int, 3, validate=lambda n: n > 0),
        ParamSpec("amount", Decimal, Decimal("0.10")),
        ParamSpec("since", date, None),
        ParamSpec("codes", set[str], {"8"}),
    ]
    pipeline = PipelineBuilder("p").step(
        "s", lambda c: seen.update(c.params) or PEOPLE, params=params
    )

    def run(config, presets=None):
        made = definitions(pipeline.build(), tmp_path, params=presets)
        run_config = {"resources": {"census_derived_params": {"config": config}}}
        dg.materialize_to_memory(made.assets, resources=made.resources, run_config=run_config)
        return seen

    return run


def test_parameters_are_run_configuration(configured):
    defaults = {"limit": 3, "amount": Decimal("0.10"), "since": None, "codes": {"8"}}
    assert configured({"town": "Vigo"}) == {"town": "Vigo", **defaults}
    config = {"limit": 5, "amount": 0.3, "since": "2024-02-29", "codes": ["9"]}
    assert configured(config, presets={"town": "Lugo", "limit": 4}) == {
        "town": "Lugo",
        "limit": 5,
        "amount": Decimal("0.3"),
        "since": date(2024, 2, 29),
        "codes": {"9"},
    }


@pytest.mark.parametrize("config", [{}, {"town": 1}, {"town": "Vigo", "limt": 1}])
def test_dagster_refuses_wrong_names_and_types_before_the_run(configured, config):
    with pytest.raises(dg.DagsterInvalidConfigError):
        configured(config)


def test_a_rule_is_checked_before_any_step(configured):
    with pytest.raises(dg.DagsterResourceFunctionError) as failure:
        configured({"town": "Vigo", "limit": 0})
    assert "'limit' cannot be 0" in str(failure.value.__cause__)


def test_a_wrong_preset_is_refused(configured):
    with pytest.raises(PipelineError, match="unknown parameter 'twon'; did you mean 'town'"):
        configured({}, presets={"twon": "Vigo"})


def test_a_failure_removes_the_results_of_the_step_and_those_below_it(bench):
    bench.run(records_spec({}), "<r><o/></r>")
    results = dict.fromkeys(["broken", "child", "other"], NewResult(PEOPLE, "earlier"))
    DerivedTables(Store(bench.out)).update(results)
    builder = PipelineBuilder("p").step("broken", broken)
    made = definitions(builder.step("child", same, depends_on=["broken"]).build(), bench.out)
    dg.materialize_to_memory(made.assets, resources=made.resources, raise_on_error=False)
    assert list(open_store(bench.out).derived_tables()) == ["other"]
