"""Runs one step once. Each runner adds its own retries and reporting around this."""

import logging
import time
import traceback
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import polars as pl

from treespec_core.errors import PipelineError, TreespecError, suggest
from treespec_core.pipeline.builder import PipelineSpec
from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.code_files import library_version
from treespec_core.pipeline.code_versions import code_version
from treespec_core.pipeline.fingerprints import fingerprint
from treespec_core.pipeline.relations import Frame, Relation, fold_params
from treespec_core.pipeline.steps import EmptyPolicy, StepContext, StepDefinition

V = TypeVar("V")

# A panic in Polars is not an `Exception`.
STEP_FAILURES = (Exception, pl.exceptions.PanicException)


class Clock(Protocol):
    """The part of the `time` module that running steps needs."""

    def time(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class StepOutput(NamedTuple):
    output: pl.DataFrame
    cached: bool
    query: pl.LazyFrame | None = None
    """What the step returned, unless the rows are from the cache."""


def attempt_step(
    pipeline: PipelineSpec,
    step: StepDefinition,
    frames: Mapping[str, Frame],
    params: Mapping[str, Any],
    cache: StepCache,
    log: logging.Logger,
    clock: Clock = time,
) -> StepOutput:
    """Returns the step's rows, from the cache or from its function."""
    context = StepContext(
        inputs=_Declared("depends_on", {name: frames[name].lazy() for name in step.depends_on}),
        params=_Declared("params", {p.name: deepcopy(params[p.name]) for p in step.params}),
    )
    with code_version(pipeline, step) as code:
        if step.cache_ttl and not code:
            log.warning(f"step {step.name!r} is not cached: changes to its code cannot be detected")
        if not (step.cache_ttl and code):
            return _compute(step, context, log)
        given = {**context.inputs}, {**context.params}
        key = fingerprint(pipeline.name, pipeline.version, code, given)
        started = clock.time()
        if (output := cache.get(step.name, key, step.cache_ttl, started)) is not None:
            return StepOutput(_check_empty(step, output, log), cached=True)
        computed = _compute(step, context, log)
    cache.put(step.name, key, computed.output, started)
    return computed


def describe_failure(error: BaseException) -> str:
    """Returns the error's message, with the last line of the user's code in its traceback."""
    # Polars appends the whole query plan.
    message = str(error).partition("\n\nResolved plan")[0]
    if not isinstance(error, TreespecError):
        message = f"{type(error).__name__}: {message}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not library_version(frame.f_globals.get("__name__", "")):
            return f"{message} ({Path(frame.f_code.co_filename).name}, line {line})"
    return message


def _compute(step: StepDefinition, context: StepContext, log: logging.Logger) -> StepOutput:
    query = step.call(context)
    if not isinstance(query, Frame | Relation):
        raise PipelineError(
            f"a step must return a DataFrame, a LazyFrame or a relation, not {type(query).__name__}"
        )
    query = fold_params(query, {**context.params})
    output = query.collect()
    for name in output.select(pl.selectors.object()).columns:
        raise PipelineError(f"column {name!r} holds Python objects, which no table can store")
    return StepOutput(_check_empty(step, output, log), cached=False, query=query)


def _check_empty(step: StepDefinition, output: pl.DataFrame, log: logging.Logger) -> pl.DataFrame:
    if output.is_empty() and step.empty_policy is EmptyPolicy.FAIL:
        raise PipelineError("the result is empty, and the step's empty_policy is FAIL")
    if output.is_empty() and step.empty_policy is EmptyPolicy.WARN:
        log.warning(f"step {step.name!r} has an empty result")
    return output


class _Declared(dict[str, V]):
    """A dict whose `KeyError` names the setting in which to declare the missing key."""

    def __init__(self, setting: str, values: Mapping[str, V]) -> None:
        super().__init__(values)
        self._setting = setting

    def __missing__(self, name: str) -> V:
        raise KeyError(f"{name!r} is not in the step's {self._setting}{suggest(str(name), self)}")
