"""The asset graph of a spec, drawn without reading any document."""

from collections.abc import Callable, Iterable
from typing import Any

import dagster as dg
from xxhash import xxh32_hexdigest

from treespec_core import DerivedTables
from treespec_core.load import redact_url
from treespec_core.pipeline import PipelineSpec
from treespec_dagster.assets.lineage import declared_lineage, delivered_lineage
from treespec_dagster.assets.metadata import as_code, declared_columns
from treespec_dagster.assets.step_assets import (
    OUTLINE_CHANGED,
    outline,
    step_definitions,
)
from treespec_dagster.assets.table_order import table_dependencies
from treespec_dagster.automation.blocking import require_checked
from treespec_dagster.failures import explained_failures, failure
from treespec_dagster.settings import Settings, dagster_name

GetAssetSpec = Callable[[dg.AssetSpec], dg.AssetSpec]

_KINDS = {name: name for name in ("postgres", "duckdb", "opensearch", "iceberg")}
_KINDS["delta"] = "deltalake"


def distinct_name(text: str) -> str:
    """Tables may be named in any script, but Dagster's names are ASCII."""
    name = dagster_name(text)
    return name if name == text else f"{name}_{xxh32_hexdigest(text.encode())}"


class AssetSpecs:
    """Each spec passes through `get_asset_spec` once, after those that it depends on."""

    def __init__(self, settings: Settings, get_asset_spec: GetAssetSpec | None) -> None:
        self._settings, self._customise = settings, get_asset_spec or (lambda spec: spec)
        job = settings.loaded
        self.schema, self.pipeline = job.schema, job.pipeline
        self.fetched = None
        if settings.fetches and job.spec.fetch:
            into = {"into": job.spec.fetch.into}
            self.fetched = self._spec(["fetched"], "What is new at the spec's URLs.", metadata=into)
        self.source_files = self._spec(
            ["source_files"],
            "The files that arrive from outside.",
            [self.fetched.key] if self.fetched else [],
            metadata={"source": ", ".join(map(redact_url, settings.written_source))},
            kinds={"file"},
        )
        self.flattened = self._spec(
            ["flattened"],
            "The rows of each source file, before dedup.",
            [self.source_files.key],
            partitions_def=settings.partitions,
            kinds={"parquet"},
        )
        self.tables: dict[str, dg.AssetSpec] = {}
        self._add_tables()
        self.tree_index = self._spec(
            ["tree_index"],
            "Which trees the tables hold, and which of them the last combine has changed.",
            [self.tables[name].key for name in self.schema.tables],
        )
        self.trees = self._spec(
            ["trees"],
            "Each source file's document, built from the rows that survived.",
            # A backfill reaches only those partitions that depend on the ones it starts from.
            [self.tree_index.key, self.flattened.key],
            partitions_def=settings.partitions,
            kinds={"file"},
        )
        self.steps: list[dg.AssetsDefinition] = []
        self.step_resources: dict[str, Any] = {}
        self._add_steps()
        delivered = [*(table.key for table in self.tables.values()), *(s.key for s in self.steps)]
        known = {n: self.schema.known_columns(table) for n, table in self.schema.tables.items()}
        lineage = delivered_lineage(known, self.table_keys)
        self.destinations = {
            name: self._spec(
                ["destinations", distinct_name(name)],
                "The tables, delivered.",
                delivered,
                metadata={"url": redact_url(url), **lineage},
                kinds={kind for start, kind in _KINDS.items() if url.startswith(start)},
            )
            for name, url in job.spec.destinations.items()
        }

    @property
    def table_keys(self) -> dict[str, dg.AssetKey]:
        return {name: spec.key for name, spec in self.tables.items()}

    @property
    def keys_by_name(self) -> dict[str, dg.AssetKey]:
        """Of the tables and the steps."""
        names = self.pipeline.steps if self.pipeline else ()
        return self.table_keys | {n: step.key for n, step in zip(names, self.steps, strict=True)}

    def above(self, keys: Iterable[dg.AssetKey]) -> set[dg.AssetKey]:
        """Returns the tables and steps that these assets depend on, however indirectly."""
        steps = (step.get_asset_spec() for step in self.steps)
        between = [*self.tables.values(), self.tree_index, *steps]
        specs = {each.key: each for each in [*between, self.trees, *self.destinations.values()]}
        reached = list(start := set(keys))
        for key in reached:
            parents = {dep.asset_key for dep in specs[key].deps}
            reached += (parents & specs.keys()).difference(reached)
        return set(reached) - start

    def _spec(
        self, path: list[str], description: str, deps: Iterable[dg.AssetKey] = (), **more: Any
    ) -> dg.AssetSpec:
        name = self._settings.name
        return self._customise(
            dg.AssetSpec([name, *path], description=description, deps=deps, group_name=name, **more)
        )

    def _add_tables(self) -> None:
        schema = self.schema
        for name, code_list in schema.spec.code_lists.items():
            self._add_table(name, f"A code list, by {code_list.key}.", [], {})
        # Dagster heeds no dependency on 100 partitions or more when it looks for what is unsynced,
        # and does not order a launch by one that passes through `source_files`.
        files = [each.key for each in (self.flattened, self.source_files, self.fetched) if each]
        for name, above in table_dependencies(schema).items():
            if not (table := schema.tables.get(name)):
                continue
            self._add_table(
                table.name,
                schema.spec.nodes[table.node].description
                or f"One row for each {as_code(table.path)}.",
                [*files * table.is_root, *(self.tables[each].key for each in above)],
                {
                    "dagster/column_schema": declared_columns(table),
                    **declared_lineage(table, self.source_files.key),
                },
            )
        for name in schema.published_tables:
            if name not in self.tables:
                current = name.removesuffix("_history")
                self._add_table(name, f"Every version of {current}.", files[:2], {})

    def _add_table(
        self, name: str, description: str, deps: list[dg.AssetKey], metadata: dict[str, Any]
    ) -> None:
        spec = self._spec(
            ["combined", distinct_name(name)],
            description,
            deps,
            metadata=metadata,
            kinds={"polars", "parquet"},
        )
        self.tables[name] = spec.merge_attributes(
            metadata={"treespec/table": name}
        ).with_io_manager_key(self._settings.io_manager_key)

    def _before_step(self, context: dg.AssetExecutionContext) -> PipelineSpec:
        """Imports the steps again, since a worker's process may be older than their last edit."""
        require_checked(context, snapshot := self._settings.store.snapshot())
        if snapshot and snapshot.entry.failed_checks:
            raise failure(context, "lasting", f"the steps wait, since {snapshot.why_incomplete()}")
        with explained_failures(context):
            pipeline = self._settings.job().pipeline
        if not pipeline or outline(pipeline) != outline(self.pipeline):
            raise failure(context, "lasting", OUTLINE_CHANGED)
        return pipeline

    def _add_steps(self) -> None:
        if not (pipeline := self.pipeline):
            return
        settings = self._settings
        definitions = step_definitions(
            pipeline,
            tables=self.table_keys,
            key_prefix=[settings.name, "derived"],
            io_manager_key=settings.io_manager_key,
            derived=lambda: DerivedTables(settings.store),
            resource_keys={settings.heartbeat_key},
            params=settings.params,
            group_name=settings.name,
            before_step=self._before_step,
        )
        self.step_resources = dict(definitions.resources or {})
        renamed: dict[dg.AssetKey, dg.AssetKey] = {}
        assets = (
            each for each in definitions.assets or () if isinstance(each, dg.AssetsDefinition)
        )
        for name, asset in zip(pipeline.steps, assets, strict=True):
            asset = asset.with_attributes(asset_key_replacements=renamed)
            spec = self._customise(asset.get_asset_spec())
            spec = spec.merge_attributes(metadata={"treespec/step": name})
            renamed[asset.key] = spec.key
            asset = asset.with_attributes(asset_key_replacements={asset.key: spec.key})
            self.steps.append(asset.map_asset_specs(lambda _, spec=spec: spec))  # type: ignore[misc]
