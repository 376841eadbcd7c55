"""A spec as a component, for projects that `dg` manages."""

from typing import Any

import dagster as dg
from pydantic import BaseModel, Field

from treespec_dagster import settings as defaults
from treespec_dagster.definitions import anchored, build_definitions


class ScaffoldParams(BaseModel):
    spec: str = "spec.yaml"
    out: str = "out"


class TreespecScaffolder(dg.Scaffolder[ScaffoldParams]):
    @classmethod
    def get_scaffold_params(cls) -> type[ScaffoldParams]:
        return ScaffoldParams

    def scaffold(self, request: dg.ScaffoldRequest[ScaffoldParams]) -> None:
        dg.scaffold_component(request, request.params.model_dump())


@dg.scaffold_with(TreespecScaffolder)
class TreespecComponent(dg.Component, dg.Model, dg.Resolvable):
    """Nested XML or JSON files as typed, deduplicated tables, and as a tree for each file.

    Relative paths start at the folder of defs.yaml.
    """

    spec: str = Field(description="The spec's YAML file.")
    out: str = Field(description="The store.")
    source: str | list[str] | None = Field(None, description="In place of the spec's own.")
    destinations: dict[str, str] | None = Field(None, description="URLs, by name.")
    params: dict[str, Any] | None = Field(None, description="Parameters of the spec's pipeline.")
    schedule: str | None = Field(None, description="A cron expression, to take files at set times.")
    automate: bool = Field(True, description="Whether the sensors start switched on.")
    fetch: bool = Field(True, description="Whether the spec's URLs are fetched.")
    interval_seconds: int = defaults.INTERVAL_SECONDS
    settle_seconds: float = defaults.SETTLE_SECONDS
    lease_seconds: int = defaults.LEASE_SECONDS
    fresh_hours: float | None = defaults.FRESH_HOURS
    files_per_run: int = defaults.FILES_PER_RUN
    bytes_per_run: int = defaults.BYTES_PER_RUN
    workers: int | None = Field(1, description="Processes within one run; null chooses.")
    preview_rows: int = Field(0, description="Rows of each table to show in the UI.")
    check_rebuild: bool = Field(False, description="Check that every file can be rebuilt.")
    in_process: bool = Field(False, description="Set the code location's executor to in-process.")

    def get_asset_spec(self, spec: dg.AssetSpec) -> dg.AssetSpec:
        """Override it to change keys, groups or owners."""
        return spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        sources = [self.source] if isinstance(self.source, str) else self.source or []
        same = TreespecComponent.model_fields.keys() - {"spec", "out", "source", "in_process"}
        return build_definitions(
            anchored(self.spec, context.path),
            anchored(self.out, context.path),
            source=[anchored(each, context.path) for each in sources],
            get_asset_spec=self.get_asset_spec,
            executor=dg.in_process_executor if self.in_process else None,
            **{name: getattr(self, name) for name in same},
        )
