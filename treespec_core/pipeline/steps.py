"""A step, its policies, and the decorators that attach its settings to a function."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import partial, wraps
from typing import Any, TypedDict, TypeVar, Unpack, cast, overload

import polars as pl

from treespec_core.errors import PipelineError, suggest
from treespec_core.pipeline.params import ParamSpec
from treespec_core.pipeline.relations import Frame, Relation

StepFunction = Callable[..., Frame | Relation]
F = TypeVar("F", bound=StepFunction)

# A step's name is also a file, an asset key and a table in a database.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class EmptyPolicy(StrEnum):
    """What a result with no rows means."""

    WARN = "warn"
    FAIL = "fail"
    ALLOW = "allow"


@dataclass(frozen=True)
class RetryConfig:
    """`attempts` counts the first. Waits are `backoff` seconds, times 1, 3, 7... if exponential."""

    attempts: int = 3
    backoff: float = 1.0
    exponential: bool = True

    def __post_init__(self) -> None:
        if self.attempts < 1 or self.backoff < 0:
            raise PipelineError(f"{self} needs at least 1 attempt and a backoff of 0 or more")

    def wait_after(self, attempt: int) -> float:
        # Dagster's formula, so that both runners wait alike.
        return self.backoff * ((1 << attempt) - 1 if self.exponential else 1)


@dataclass(frozen=True)
class StepContext:
    """The inputs and parameters that a step declared, and no others."""

    inputs: Mapping[str, pl.LazyFrame]
    params: Mapping[str, Any]


class SourceSettings(TypedDict, total=False):
    params: Iterable[ParamSpec | str]
    retry: RetryConfig | None
    cache_ttl: timedelta | float | None
    empty_policy: EmptyPolicy | str | None


class StepSettings(SourceSettings, total=False):
    depends_on: Iterable[str]


@dataclass(frozen=True)
class StepDefinition:
    """A named function with all of its settings."""

    name: str
    fn: StepFunction
    depends_on: tuple[str, ...] = ()
    params: tuple[ParamSpec, ...] = ()
    retry: RetryConfig | None = None
    cache_ttl: timedelta | None = None
    empty_policy: EmptyPolicy = EmptyPolicy.WARN

    @property
    def max_attempts(self) -> int:
        return self.retry.attempts if self.retry else 1

    def call(self, context: StepContext) -> object:
        return self.fn(context) if _accepts(self.fn, context) else self.fn()


def _accepts(fn: StepFunction, *arguments: object) -> bool:
    try:
        inspect.signature(fn).bind(*arguments)
    except TypeError:
        return False
    return True


@overload
def step(fn: F, /) -> F: ...
@overload
def step(**settings: Unpack[StepSettings]) -> Callable[[F], F]: ...
def step(fn: Any = None, /, **settings: Any) -> Any:
    """Attaches a step's settings to its function. Those given to the builder override them."""
    return _carry(settings, False, fn) if fn else partial(_carry, settings, False)


@overload
def source(fn: F, /) -> F: ...
@overload
def source(**settings: Unpack[SourceSettings]) -> Callable[[F], F]: ...
def source(fn: Any = None, /, **settings: Any) -> Any:
    """Like `step`, for a function that takes no inputs."""
    return _carry(settings, True, fn) if fn else partial(_carry, settings, True)


def _carry(settings: Mapping[str, Any], is_source: bool, fn: F) -> F:
    if not callable(fn):
        raise PipelineError(f"{fn!r} is not a function; a step is named in PipelineBuilder.step")

    # A wrapper, so that one function can be decorated twice with different settings.
    @wraps(fn)
    def carrier(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    vars(carrier).update(_step_settings=settings, _is_source=is_source)
    return cast(F, carrier)


def define_step(name: str, fn: StepFunction, overrides: StepSettings) -> StepDefinition:
    """Merges the function's settings with the overrides, and checks them."""
    try:
        if not _NAME.fullmatch(name):
            raise PipelineError("a name must be a letter, then letters, digits or underscores")
        if not callable(fn):
            raise PipelineError(f"{fn!r} is not a function")
        if not (_accepts(fn) or _accepts(fn, "context")):
            raise PipelineError("its function must take one argument, a StepContext, or none")
        settings = {**getattr(fn, "_step_settings", {}), **overrides}
        for key in settings:
            if key not in _READERS:
                raise PipelineError(f"unknown setting {key!r}{suggest(key, _READERS)}")
        defined = StepDefinition(name, fn, **{k: _READERS[k](v) for k, v in settings.items()})
        if defined.depends_on and getattr(fn, "_is_source", False):
            raise PipelineError("a source takes no inputs; use @step to give it depends_on")
    except PipelineError as error:
        raise PipelineError(f"step {name!r}: {error}") from None
    return defined


def read_names(names: Iterable[str] | None) -> tuple[str, ...]:
    listed = list(names) if isinstance(names, Iterable) else [names] if names else []
    if not all(isinstance(name, str) for name in listed):
        raise PipelineError(f"give steps and tables by their names, not as {names!r}")
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(listed))


def _read_params(params: Iterable[ParamSpec | str] | None) -> tuple[ParamSpec, ...]:
    if isinstance(params, Mapping):
        raise PipelineError("params is a list of names and ParamSpecs; values go to the runner")
    listed = [params] if isinstance(params, str | ParamSpec) else params or ()
    return tuple(param if isinstance(param, ParamSpec) else ParamSpec(param) for param in listed)


def _read_retry(retry: RetryConfig | None) -> RetryConfig | None:
    if not isinstance(retry, RetryConfig | None):
        raise PipelineError(f"retry must be a RetryConfig, not {retry!r}")
    return retry


def _read_ttl(ttl: timedelta | float | None) -> timedelta | None:
    span = timedelta(seconds=ttl) if isinstance(ttl, int | float) else ttl
    if span is not None and not (isinstance(span, timedelta) and span >= timedelta()):
        raise PipelineError(f"cache_ttl must be seconds or a timedelta, 0 or more, not {ttl!r}")
    return span


def _read_empty_policy(policy: EmptyPolicy | str | None) -> EmptyPolicy:
    policy = policy or EmptyPolicy.WARN
    if policy not in list(EmptyPolicy):
        raise PipelineError(f"unknown empty_policy {policy!r}{suggest(str(policy), EmptyPolicy)}")
    return EmptyPolicy(policy)


_READERS: dict[str, Callable[[Any], Any]] = {
    "depends_on": read_names,
    "params": _read_params,
    "retry": _read_retry,
    "cache_ttl": _read_ttl,
    "empty_policy": _read_empty_policy,
}
