"""The sensors and the schedule, which keep every stage current."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import dagster as dg

from treespec_core import SpecError, Survey
from treespec_core.pipeline import PipelineError
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.backlog import Backlog
from treespec_dagster.automation.blocking import BlockingChecks
from treespec_dagster.automation.fetch_requests import fetch_request, first_fetch
from treespec_dagster.automation.rest import Idle, Result, unless_at_rest
from treespec_dagster.automation.run_requests import Behind, file_requests, files_of
from treespec_dagster.automation.watch import has_idle_placeholder, watch_sensor
from treespec_dagster.partitions import NEW_FILES, delete_partitions, partition_of

FILES_PER_TICK = 1000
"""The daemon checks each new key with a query of its own."""
COMBINE_PATIENCE_SECONDS = 600
"""While files keep coming, the tables are published this often."""
_HOURLY = "0 * * * *"


def automation(stages: Stages) -> dg.Definitions:
    settings, fetch_job, cron = stages.settings, stages.fetch_job, stages.settings.cron

    def sensor_status(is_on: bool) -> dg.DefaultSensorStatus:
        return dg.DefaultSensorStatus["RUNNING" if is_on and settings.automate else "STOPPED"]

    @dg.sensor(
        name=settings.named("files"),
        description="Flattens new and changed files, once they have stopped growing.",
        jobs=[stages.flatten.range_job, stages.flatten.list_job, *filter(None, [fetch_job])],
        minimum_interval_seconds=settings.interval_seconds,
        default_status=sensor_status(not settings.takes_files_at_set_times),
    )
    def files(context: dg.SensorEvaluationContext) -> Result:
        if fetch_job and not cron and (first := first_fetch(fetch_job.name, context.instance)):
            return dg.SensorResult([first])
        return unless_at_rest(stages, context, partial(_look_at_files, stages, context.instance))

    @dg.sensor(
        name=settings.named("follow"),
        description="Combines what has been flattened, then renews what depends on the tables.",
        jobs=stages.jobs,
        minimum_interval_seconds=settings.interval_seconds,
        default_status=sensor_status(True),
    )
    def follow(context: dg.SensorEvaluationContext) -> Result:
        return unless_at_rest(stages, context, partial(_look_at_store, stages, context))

    def at_set_times(
        context: dg.ScheduleEvaluationContext,
    ) -> Iterator[dg.RunRequest | dg.SkipReason]:
        if fetch_job:
            yield fetch_request(fetch_job.name, context.instance)
            return
        found = _survey_files(stages, context.instance, Survey(settings.job()))
        delete_partitions(settings, context.instance, found.unused[:FILES_PER_TICK])
        # A schedule has one job, and only that over lists can take any files.
        requests = file_requests(settings, stages.flatten, found.due, [])
        # Dagster wants the runs of one tick told apart. The keys mean nothing to later ticks.
        yield from (each.with_replaced_attrs(run_key=files_of(each)[0]) for each in requests)
        if not requests:
            yield dg.SkipReason(found.idle)

    try:
        schedule = dg.ScheduleDefinition(
            name=settings.named("schedule"),
            description=f"{'Fetches' if fetch_job else 'Flattens'} what is new at set times.",
            job=fetch_job or stages.flatten.list_job,
            cron_schedule=cron or _HOURLY,
            execution_timezone=settings.loaded.spec.meta.timezone,
            execution_fn=at_set_times,
            default_status=dg.DefaultScheduleStatus[
                "RUNNING" if (cron or fetch_job) and settings.automate else "STOPPED"
            ],
        )
    except dg.DagsterInvalidDefinitionError:
        raise SpecError(f"the schedule {cron!r} is not a cron expression, like {_HOURLY}") from None
    return dg.Definitions(sensors=[files, follow, watch_sensor(stages)], schedules=[schedule])


class _Files(NamedTuple):
    backlog: Backlog
    due: list[Behind]
    unused: list[str]
    idle: str
    """What to say if none is due."""


def _look_at_files(stages: Stages, instance: dg.DagsterInstance, survey: Survey) -> Result | Idle:
    backlog, due, unused, idle = _survey_files(stages, instance, survey)
    if unused:
        partitions = list(map(partition_of, unused[:FILES_PER_TICK]))
        changes = [stages.settings.partitions.build_delete_request(partitions)]
        return dg.SensorResult(dynamic_partitions_requests=changes)
    if due:
        return _flattening(stages, instance, due, backlog.keys)
    return dg.SkipReason(idle) if backlog.is_settling else Idle(idle, survey.listing)


def _look_at_store(
    stages: Stages, context: dg.SensorEvaluationContext, survey: Survey
) -> Result | Idle:
    instance, repository = context.instance, context.repository_def
    checks = BlockingChecks.defined_in(instance, repository) if repository else None
    backlog = Backlog(stages, instance, checks=checks, survey=survey)
    if outdated := survey.under_older_spec():
        # Otherwise the new spec would wait for the schedule's next time.
        if stages.settings.takes_files_at_set_times:
            found = _survey_files(stages, instance, Survey(survey.job))
            if due := [file for file in found.due if file.key in outdated]:
                return _flattening(stages, instance, due, found.backlog.keys)
        reason = f"the spec has changed, and {len(outdated):,} file(s) are to be read again"
        backlog.waiting[stages.flatten.range_job.name] = reason
    if requests := list(_following(stages, backlog, context)):
        return dg.SensorResult(requests)
    if waiting := [f"{job} is waiting: {why}." for job, why in backlog.waiting.items()]:
        # Time alone ends the wait for more files.
        is_timed = outdated or stages.combine_job in backlog.waiting
        return (dg.SkipReason if is_timed else Idle)(" ".join(waiting))
    if not survey.snapshot:
        return Idle("No file has been flattened yet.")
    return Idle(f"Version {survey.snapshot.version} has every flattened file. Nothing is behind.")


def _survey_files(stages: Stages, instance: dg.DagsterInstance, survey: Survey) -> _Files:
    backlog = Backlog(stages, instance, survey=survey)
    # A mount that has dropped would otherwise have every file read again when it is back.
    if missing := survey.listing.missing_folders:
        idle = f"The source folder {missing[0]} is not there."
    else:
        survey.note_absent(prune=False)
        idle = f"No file is waiting, of the {len(survey.listing.files):,} that the source matches."
        if bad := sum(state.failure is not None for state in survey.ledger.states.values()):
            idle += f" {bad:,} failed, and will be read again once changed."
    due, unused = backlog.to_flatten(), backlog.unused_keys()
    for why in backlog.waiting.values():
        idle = f"Some files are waiting: {why}."
    return _Files(backlog, due, unused, idle)


def _flattening(
    stages: Stages, instance: dg.DagsterInstance, due: list[Behind], order: list[str]
) -> dg.SensorResult:
    settings, due, known = stages.settings, due[:FILES_PER_TICK], set(order)
    new = [file.key for file in due if file.key not in known]
    changes: list[Any] = [settings.partitions.build_add_request(list(map(partition_of, new)))]
    if has_idle_placeholder(settings, instance):
        changes.append(settings.partitions.build_delete_request([NEW_FILES]))
    requests = file_requests(settings, stages.flatten, due, [*order, *new])
    return dg.SensorResult(requests, dynamic_partitions_requests=changes)


def _following(
    stages: Stages, backlog: Backlog, context: dg.SensorEvaluationContext
) -> Iterator[dg.RunRequest]:
    if combine := backlog.combine():
        if backlog.is_combined_by_hand():
            backlog.waiting[stages.combine_job] = "a run that was launched by hand is combining"
        elif not _awaits_files(stages, backlog, context.instance):
            yield combine
            return
        else:
            backlog.waiting[stages.combine_job] = "more files are to be flattened first"
    due = backlog.to_build()[:FILES_PER_TICK]
    checked = backlog.checked_tags(stages.trees.range_job.name)
    for request in file_requests(stages.settings, stages.trees, due, backlog.keys):
        yield request.with_replaced_attrs(tags={**request.tags, **checked})
    if backlog.history(*filter(None, [stages.combine_job, stages.steps_job])).unfinished:
        if not backlog.waiting:
            backlog.waiting[stages.steps_job or stages.combine_job] = "its last run has not ended"
        return
    try:
        steps = backlog.steps()
    except PipelineError as error:
        context.log.warning(f"The steps are left to be launched by hand: {error}")
        backlog.waiting[str(stages.steps_job)] = str(error)
        steps = None
    yield from [steps] if steps else backlog.loads()


def _awaits_files(stages: Stages, backlog: Backlog, instance: dg.DagsterInstance) -> bool:
    """Whether more rows are on their way, and the first of them have not waited too long."""
    is_outdated = any(
        backlog.survey.ledger.states[key].name == "ok" for key in backlog.survey.under_older_spec()
    )
    if not is_outdated and not backlog.in_flight(stages.flatten):
        return False
    combines = instance.get_run_records(dg.RunsFilter(job_name=stages.combine_job), limit=1)
    since = combines[0].create_timestamp.timestamp() if combines else None
    wanted = dg.AssetRecordsFilter(stages.flatten.key, after_timestamp=since)
    first = instance.fetch_materializations(wanted, limit=1, ascending=True).records
    return not first or time.time() - first[0].timestamp < COMBINE_PATIENCE_SECONDS
