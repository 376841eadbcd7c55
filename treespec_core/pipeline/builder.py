"""Builds a pipeline from steps, and checks it as a whole."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Self, Unpack

from treespec_core.errors import PipelineError, suggest
from treespec_core.pipeline.params import ParamSpec
from treespec_core.pipeline.steps import (
    StepDefinition,
    StepFunction,
    StepSettings,
    define_step,
    read_names,
)


@dataclass(frozen=True)
class PipelineSpec:
    """A checked pipeline, made by `PipelineBuilder`. Its `steps` are in dependency order."""

    name: str
    version: str
    steps: Mapping[str, StepDefinition]
    tables: tuple[str, ...]
    params: Mapping[str, ParamSpec]

    def check_tables(self, available: Collection[str]) -> None:
        """Raises if a table that the steps read is missing, or a step is named like a table."""
        for table in self.tables:
            if table not in available:
                raise PipelineError(
                    f"pipeline {self.name!r} reads the table {table!r}, which is not there"
                    + (suggest(table, available) or "; pass it to the runner in tables=")
                )
        _refuse_table_names(self.steps, available)

    def below(self, name: str) -> list[str]:
        """Returns the steps that depend on this one, directly or not."""
        reached = [name]
        for step in self.steps.values():
            if any(dependency in reached for dependency in step.depends_on):
                reached.append(step.name)
        return reached[1:]


class PipelineBuilder:
    """Collects steps. `tables` names the combined tables that they may depend on."""

    def __init__(self, name: str, version: str = "1", *, tables: Iterable[str] = ()) -> None:
        self._name = name
        self._version = str(version)
        self._tables = read_names(tables)
        self._steps: Mapping[str, StepDefinition] = {}

    def step(self, name: str, fn: StepFunction, **settings: Unpack[StepSettings]) -> Self:
        """Returns a new builder with this step added."""
        defined = define_step(name, fn, settings)
        if taken := _same_name(name, self._steps):
            raise PipelineError(f"duplicate step {name!r}: there is already one named {taken!r}")
        longer = copy(self)
        longer._steps = {**self._steps, name: defined}
        return longer

    def build(self) -> PipelineSpec:
        _refuse_table_names(self._steps, self._tables)
        self._refuse_unknown_dependencies()
        return PipelineSpec(
            name=self._name,
            version=self._version,
            steps=MappingProxyType({name: self._steps[name] for name in self._order()}),
            tables=self._tables,
            params=MappingProxyType(self._unite_params()),
        )

    def _refuse_unknown_dependencies(self) -> None:
        known = [*self._steps, *self._tables]
        for step in self._steps.values():
            for name in step.depends_on:
                if name not in known:
                    others = [other for other in known if other != step.name]
                    raise PipelineError(
                        f"step {step.name!r} has the unknown dependency {name!r}"
                        f"{suggest(name, others)}\n"
                        f"To read a table, list it: PipelineBuilder(..., tables=[{name!r}])"
                    )

    def _order(self) -> list[str]:
        graph = {name: step.depends_on for name, step in self._steps.items()}
        try:
            return [name for name in TopologicalSorter(graph).static_order() if name in graph]
        except CycleError as error:
            raise PipelineError(f"steps form a cycle: {' -> '.join(error.args[1])}") from None

    def _unite_params(self) -> dict[str, ParamSpec]:
        """Finds the one declaration of each parameter. A bare name refers to that declaration."""
        united: dict[str, ParamSpec] = {}
        for step in self._steps.values():
            for param in step.params:
                bare = ParamSpec(param.name)
                if united.get(param.name, bare) == bare:
                    united[param.name] = param
                elif param not in (bare, united[param.name]):
                    raise PipelineError(
                        f"step {step.name!r} declares parameter {param.name!r} a second time, "
                        "differently; declare it once, and give its bare name elsewhere"
                    )
        return united


def _refuse_table_names(steps: Iterable[str], tables: Collection[str]) -> None:
    for name in steps:
        if table := _same_name(name, tables):
            raise PipelineError(f"step {name!r} is named like the table {table!r}; rename the step")


def _same_name(name: str, others: Iterable[str]) -> str | None:
    # Some file systems and databases do not tell letter cases apart.
    return next((other for other in others if other.lower() == name.lower()), None)
