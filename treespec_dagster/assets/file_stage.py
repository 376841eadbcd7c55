"""A partitioned asset whose runs take many files, each of which succeeds or fails by itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg
from dagster._core.events import AssetMaterializationPlannedData
from pydantic import Field

from treespec_core import Failure
from treespec_dagster.assets.metadata import Metadata
from treespec_dagster.automation.blocking import CHECKED_TAG, require_checked
from treespec_dagster.failures import RETRY_POLICY, Context, explained_failures, failure
from treespec_dagster.partitions import key_of, partition_of
from treespec_dagster.settings import Settings


class FilesConfig(dg.Config):
    files: dict[str, str] = Field(
        default_factory=dict,
        description="Set by the sensors: each file that is behind, with the version they saw.",
    )


@dataclass
class Outcome:
    done: dict[str, Metadata] = field(default_factory=dict)
    failed: dict[str, Failure] = field(default_factory=dict)


Work = Callable[[Settings, Sequence[str], bool], Outcome]
"""Takes the keys, and whether a person asked for them."""


class FileStage:
    """The asset, a job over a range of its partitions, and a job over any list of them."""

    def __init__(self, settings: Settings, verb: str, spec: dg.AssetSpec, work: Work) -> None:
        self.key, self._settings, self._work = spec.key, settings, work
        name = settings.named(verb)

        @dg.multi_asset(
            name=f"{name}_range",
            specs=[spec.replace_attributes(skippable=True)],
            backfill_policy=dg.BackfillPolicy.multi_run(settings.files_per_run),
            retry_policy=RETRY_POLICY,
        )
        def asset(context: dg.AssetExecutionContext, config: FilesConfig) -> Iterator[Any]:
            outcome = self._attempt(context, list(map(key_of, context.partition_keys)), config)
            # Other assets in the run wait for an output. Without them it is not worth its cost:
            # Dagster reads all partitions again for each one that is given metadata.
            if outcome.failed or len(context.job_def.nodes) == 1:
                yield from self._report(context, outcome)
                return
            for key, metadata in outcome.done.items():
                context.add_asset_metadata(metadata, partition_key=partition_of(key))
            yield dg.MaterializeResult()

        @dg.op(name=f"{name}_list", out={}, retry_policy=RETRY_POLICY)
        def listed(context: dg.OpExecutionContext, config: FilesConfig) -> Iterator[Any]:
            self._announce(context, list(config.files))
            yield from self._report(context, self._attempt(context, list(config.files), config))

        @dg.job(
            name=f"{name}_listed",
            description=f"Materializes scattered partitions of {spec.key.to_user_string()}.",
            executor_def=dg.in_process_executor,
        )
        def list_job() -> None:
            listed()

        self.asset, self.list_op, self.list_job = asset, listed, list_job
        self.range_job = dg.define_asset_job(name, [asset], executor_def=dg.in_process_executor)
        self.job_names = [self.range_job.name, list_job.name]

    def _attempt(self, context: Context, keys: list[str], config: FilesConfig) -> Outcome:
        with explained_failures(context):
            if CHECKED_TAG in context.run.tags:
                require_checked(context, self._settings.store.snapshot())
            outcome = self._work(self._settings, keys, not config.files)
        passing = [each.error_in(key) for key, each in outcome.failed.items() if each.is_passing]
        if passing and context.retry_number < RETRY_POLICY.max_retries:
            raise failure(context, "passing", str(passing[0]), retry=True)
        return outcome

    def _announce(self, context: dg.OpExecutionContext, keys: list[str]) -> None:
        """Marks the partitions as planned, so that Dagster shows them as running or failed.

        Dagster has no public way to plan partitions that are not a range.
        """
        for key in keys if context.retry_number == 0 else ():
            event = dg.DagsterEvent.build_asset_materialization_planned_event(
                context.job_name,
                context.op_handle.name,
                AssetMaterializationPlannedData(self.key, partition_of(key)),
            )
            context.instance.report_dagster_event(event, context.run.run_id, log_level="DEBUG")

    def _report(self, context: Context, outcome: Outcome) -> Iterator[Any]:
        """Raises at the end if any file failed, which turns only those partitions red."""
        for key, metadata in outcome.done.items():
            yield dg.AssetMaterialization(self.key, partition=partition_of(key), metadata=metadata)
        errors = {key: str(each.error_in(key)) for key, each in outcome.failed.items()}
        for key, each in outcome.failed.items():
            metadata = {"error": errors[key], "cause": each.cause, "line": each.line}
            yield dg.AssetObservation(self.key, partition=partition_of(key), metadata=metadata)
        if errors:
            raise failure(context, "bad-files", "\n".join(errors.values()))
