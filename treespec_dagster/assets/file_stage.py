"""A partitioned asset whose runs take many files, each of which succeeds or fails by itself."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg
from pydantic import Field

from treespec_core import Failure
from treespec_dagster.assets.data_versions import DATA_VERSION
from treespec_dagster.assets.metadata import Metadata
from treespec_dagster.assets.red_partitions import turn_red
from treespec_dagster.automation.blocking import CHECKED_TAG, require_checked
from treespec_dagster.failures import RETRY_POLICY, Context, explained_failures, failure
from treespec_dagster.partitions import NEW_FILES, key_of, partition_of
from treespec_dagster.settings import Settings

CAUSES = "causes"
"""In the metadata of a run's failure: each bad file, with its cause."""


class FilesConfig(dg.Config):
    files: dict[str, str] = Field(
        default_factory=dict,
        description="Set by the sensors: each file that is behind, with the version they saw.",
    )


@dataclass
class Outcome:
    """A file that is neither done nor failed has nothing to make yet."""

    done: dict[str, Metadata] = field(default_factory=dict)
    failed: dict[str, Failure] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    """The data version of what the store has for each file, also for one that has just failed."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """For every file's event."""
    other_events: list[dg.AssetMaterialization] = field(default_factory=list)


class FileStage(ABC):
    """The asset, a job over a range of its partitions, and a job over any list of them."""

    def __init__(self, settings: Settings, verb: str, spec: dg.AssetSpec) -> None:
        self.key, self.spec, self.settings = spec.key, spec, settings
        name, resources = settings.named(verb), {settings.heartbeat_key}
        self.failure_job_name = f"{name}_failed"

        @dg.multi_asset(
            name=f"{name}_range",
            specs=[spec.replace_attributes(skippable=True)],
            backfill_policy=dg.BackfillPolicy.multi_run(settings.files_per_run),
            retry_policy=RETRY_POLICY,
            required_resource_keys={*resources, settings.named("default_partition")},
        )
        def asset(context: dg.AssetExecutionContext, config: FilesConfig) -> Iterator[Any]:
            yield from self._materialize(context, list(config.files))

        @dg.op(
            name=f"{name}_list", out={}, retry_policy=RETRY_POLICY, required_resource_keys=resources
        )
        def listed(context: dg.OpExecutionContext, config: FilesConfig) -> Iterator[Any]:
            outcome = yield from self.take(context, list(config.files))
            _fail_for_bad_files(context, outcome)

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

    @abstractmethod
    def work(self, instance: dg.DagsterInstance, keys: Sequence[str], force: bool) -> Outcome:
        """`force` says that a person has chosen these files."""

    @abstractmethod
    def behind(self, instance: dg.DagsterInstance) -> list[str]:
        """Returns the files that the placeholder stands for."""

    def take(self, context: Context, keys: Sequence[str]) -> Generator[Any, None, Outcome]:
        """Materializes partitions in any op. A bad file does not make that op fail."""
        outcome = self._attempt(context, keys, force=False)
        yield from self._report(context, outcome)
        return outcome

    def _materialize(self, context: dg.AssetExecutionContext, asked: list[str]) -> Iterator[Any]:
        partitions = context.partition_keys
        keys = asked or [key_of(each) for each in partitions if each != NEW_FILES]
        takes_all = not asked and NEW_FILES in partitions
        if takes_all:
            with explained_failures(context):
                keys = sorted({*keys, *self.behind(context.instance)})
        outcome = self._attempt(context, keys, force=not (asked or takes_all))
        run = context.run
        is_alone = run.job_name == self.range_job.name or run.asset_selection == {self.key}
        if not is_alone and (takes_all or len(outcome.done | outcome.failed) == len(keys)):
            # The run's other assets wait for this. The events that follow say more of each file.
            yield dg.MaterializeResult(metadata={"files": len(keys)})
        elif NEW_FILES in partitions:
            yield dg.AssetMaterialization(self.key, None, {"files": len(keys)}, NEW_FILES)
        yield from self._report(context, outcome)
        if is_alone:
            _fail_for_bad_files(context, outcome)

    def _attempt(self, context: Context, keys: Sequence[str], *, force: bool) -> Outcome:
        with explained_failures(context):
            if CHECKED_TAG in context.run.tags:
                require_checked(context, self.settings.store.snapshot())
            outcome = self.work(context.instance, keys, force) if keys else Outcome()
        passing = [each.error_in(key) for key, each in outcome.failed.items() if each.is_passing]
        if passing and context.retry_number < RETRY_POLICY.max_retries:
            raise failure(context, "passing", str(passing[0]), retry=True)
        return outcome

    def _report(self, context: Context, outcome: Outcome) -> Iterator[Any]:
        """A bad file gets an event too, and turns red after it.

        Only such an event is shown on a partition's page, and lets a backfill go on below it.
        """
        yield from outcome.other_events
        errors = {key: str(each.error_in(key)) for key, each in outcome.failed.items()}
        failed = {
            key: {"error": errors[key], "line": each.line, "cause": each.cause}
            for key, each in outcome.failed.items()
        }
        for key, metadata in (outcome.done | failed).items():
            tags = {**outcome.tags, DATA_VERSION: outcome.versions.get(key, "none")}
            yield dg.AssetMaterialization(
                self.key, errors.get(key), metadata, partition_of(key), tags
            )
        turn_red(self.settings, context.instance, self.key, self.failure_job_name, errors)


def _fail_for_bad_files(context: Context, outcome: Outcome) -> None:
    if failed := outcome.failed.items():
        errors = "\n".join(str(each.error_in(key)) for key, each in failed)
        causes = {key: each.cause for key, each in failed}
        raise failure(context, "bad-files", errors, metadata={CAUSES: causes})
