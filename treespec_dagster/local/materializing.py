"""Running every stage to the end, in this process."""

import time

from treespec_core.operations.rebuild import trees_behind
from treespec_core.operations.run import open_for_run
from treespec_core.operations.status import FailedFile, RunReport, status
from treespec_core.operations.survey import note_absent, survey
from treespec_core.pipeline import StepStatus
from treespec_core.pipeline.stage import StepReport, bind_pipeline
from treespec_core.progress import Progress
from treespec_core.store.snapshots import manifest_of
from treespec_core.store.store import open_store
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.backlog import Backlog
from treespec_dagster.automation.blocking import BlockingChecks
from treespec_dagster.local.instance import check_home, local_instance
from treespec_dagster.local.launcher import Launcher
from treespec_dagster.partitions import add_partitions, delete_partitions
from treespec_dagster.settings import Settings


def materialize(
    settings: Settings, *, prune: bool, progress: Progress, replace: bool = False
) -> RunReport:
    """What `treespec_core.run` does, with trees and destinations, as runs that the UI shows."""
    start, store, stages = time.perf_counter(), settings.store, Stages(settings)
    check_home(store)
    bind_pipeline(settings.loaded_spec, stages.specs.tables, settings.params)
    found = open_for_run(settings.loaded_spec, store, prune=prune)
    pruned = note_absent(store, found, prune=prune)
    earlier_rows = {(each.key, each.segment) for each in found.ledger.good()}
    earlier_id = snapshot.id if (snapshot := store.snapshot()) else None
    del snapshot  # An open snapshot is not cleaned up.

    with local_instance(store) as instance:
        launcher = Launcher(stages, instance, progress)
        checks = BlockingChecks.recorded_in(instance, stages.combine_job)
        waiting: dict[str, str] = {}

        def backlog() -> Backlog:
            return Backlog(stages, instance, insist=True, checks=checks, waiting=waiting)

        found = survey(settings.loaded_spec, store) if pruned else found
        delete_partitions(settings, instance, backlog().unused_keys(found))
        files = backlog().to_flatten(found)
        add_partitions(settings, instance, [file.key for file in files])
        launcher.run_files("flatten", stages.flatten, files)
        launcher.run_combine(backlog().combine())

        report = RunReport(**vars(status(store.folder)), pruned=pruned)
        report.skipped = found.listing.skipped
        report.combined = open_store(store.folder).id != earlier_id
        fresh = (each for each in store.ledger().good() if each.event == "flattened")
        report.flattened = len({(each.key, each.segment) for each in fresh} - earlier_rows)
        report.unchanged = max(0, report.files["ok"] - report.flattened)
        report.new_unmapped = [p.path for p in report.unmapped if p.is_new and report.combined]

        behind, trees = set(trees_behind(store)), manifest_of(open_store(store.folder)).trees
        failed = launcher.run_files("build", stages.trees, backlog().to_build())
        done = behind.difference(trees_behind(store), failed)
        report.trees_built, report.trees_removed = len(done & {*trees}), len(done - {*trees})
        report.failed += [FailedFile(key, None, cause, True) for key, cause in failed.items()]
        report.steps = launcher.run_steps(backlog().steps())
        report.steps += launcher.run_loads(backlog().loads(), replace=replace)
        report.steps += [
            StepReport(job, StepStatus.FAILED, None, 0, 0, False, why)
            for job, why in waiting.items()
        ]
    report.seconds = round(time.perf_counter() - start, 3)
    return report
