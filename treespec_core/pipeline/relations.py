"""Lazy queries with placeholders, which are replaced by values later."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polars as pl
from polars.lazyframe.group_by import LazyGroupBy

from treespec_core.errors import PipelineError, suggest
from treespec_core.pipeline.params import REQUIRED

Frame = pl.DataFrame | pl.LazyFrame

# Only methods that extend a query can be deferred. A deferred `sink_parquet` would write nothing.
_QUERY_METHODS = frozenset(
    name
    for owner in (pl.LazyFrame, LazyGroupBy)
    for name, method in vars(owner).items()
    if not name.startswith("_")
    and getattr(method, "__annotations__", {}).get("return") in ("LazyFrame", "LazyGroupBy")
)


class _Call(NamedTuple):
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """A query with the methods of a `LazyFrame`, in which `pl.col(name)` may be a placeholder."""

    _frame: pl.LazyFrame
    _defaults: Mapping[str, Any] = field(default_factory=dict)
    _calls: tuple[_Call, ...] = ()

    def params(self, /, *required: str, **defaults: Any) -> "Relation":
        """Declares placeholders, by name alone or with a default."""
        declared = {**self._defaults, **dict.fromkeys(required, REQUIRED), **defaults}
        _refuse_clash(self._frame, declared, "the frame has a column")
        return replace(self, _defaults=declared)

    def pipe(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    def collect(self) -> pl.DataFrame:
        """Runs the query with each placeholder's default."""
        return fold_params(self, {}).collect()

    def __getattr__(self, method: str) -> Callable[..., "Relation"]:
        if method not in _QUERY_METHODS:
            raise AttributeError(
                f"a relation has no {method!r}; fold_params() makes it a LazyFrame"
            )

        def record(*args: Any, **kwargs: Any) -> Relation:
            # Turns generators into lists, since a relation can be folded many times.
            call = _Call(method, *_map_leaves(lambda leaf: leaf, (args, kwargs)))
            return replace(self, _calls=(*self._calls, call))

        return record


def relation(frame: Frame | Relation) -> Relation:
    """Starts a query that can have placeholders."""
    return frame if isinstance(frame, Relation) else Relation(frame.lazy())


def fold_params(relation: Relation | Frame, values: Mapping[str, Any]) -> pl.LazyFrame:
    """Returns the query with a literal in place of each placeholder. Other values are ignored."""
    if not isinstance(relation, Relation):
        return relation.lazy()
    bound = {name: values.get(name, default) for name, default in relation._defaults.items()}
    for name, value in bound.items():
        if value is REQUIRED:
            raise PipelineError(f"placeholder {name!r} has no value{suggest(name, values)}")

    def fold(argument: Any) -> Any:
        if isinstance(argument, Relation):
            return fold_params(argument, values)
        return _substitute(argument, bound) if isinstance(argument, pl.Expr) else argument

    def check(argument: Any) -> None:
        if isinstance(argument, Frame):
            _refuse_clash(argument, bound, "a frame that it is combined with has a column")

    query: Any = relation._frame
    for call in relation._calls:
        args, kwargs = _map_leaves(fold, (call.args, call.kwargs))
        _map_leaves(check, (args, kwargs))
        query = getattr(query, call.method)(*args, **kwargs)
        if isinstance(query, pl.LazyFrame):
            _refuse_clash(query, bound, f"{call.method}() would make a column")
    if not isinstance(query, pl.LazyFrame):
        raise PipelineError("the relation ends in a grouping; finish it with agg()")
    return query


def _substitute(expression: pl.Expr, values: Mapping[str, Any]) -> pl.Expr:
    """Puts literals in place of columns.

    Polars cannot rewrite an expression, but its serialised form holds each part verbatim. Adding
    the values as columns instead would show them to `pl.all()` and make them lists in `agg`.
    """
    names = values.keys() & expression.meta.root_names()
    if not names:
        return expression
    serialised = expression.meta.serialize()
    for name in names:
        value = values[name]
        literal = pl.lit(sorted(value) if isinstance(value, Set) else value).alias(name)
        serialised = serialised.replace(pl.col(name).meta.serialize(), literal.meta.serialize())
    return pl.Expr.deserialize(serialised)


def _refuse_clash(frame: Frame, placeholders: Mapping[str, Any], cause: str) -> None:
    for name in placeholders:
        if name in frame.collect_schema():
            raise PipelineError(
                f"{name!r} is a placeholder, but {cause} of that name; rename one of them"
            )


def _map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: _map_leaves(function, item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(_map_leaves(function, item) for item in value)
    if isinstance(value, list | Iterator):
        return [_map_leaves(function, item) for item in value]
    return function(value)
