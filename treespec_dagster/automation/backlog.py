"""What is behind, found by comparing the store's stages. No cursor remembers what was asked."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import dagster as dg

from treespec_core.errors import TreespecError
from treespec_core.load import redact_url
from treespec_core.operations.combine_tables import is_combine_behind, snapshot_id
from treespec_core.operations.job import hash_of, plan_hash
from treespec_core.operations.rebuild import trees_behind
from treespec_core.operations.survey import Survey
from treespec_core.pipeline.fingerprints import fingerprint
from treespec_core.pipeline.stage import bind_pipeline
from treespec_core.sources.source_file import SourceFile
from treespec_core.store.snapshots import Snapshot, manifest_of
from treespec_core.store.step_results import StepResults
from treespec_core.store.store import Ledger
from treespec_dagster.assets.combined import has_nothing_to_combine
from treespec_dagster.assets.destination import SPEC_CHANGED, destination_url, is_of_older_spec
from treespec_dagster.assets.file_stage import FileStage
from treespec_dagster.assets.stages import Stages
from treespec_dagster.assets.step_assets import OUTLINE_CHANGED, outline
from treespec_dagster.automation.blocking import CHECKED_TAG, BlockingChecks
from treespec_dagster.automation.run_history import UNFINISHED, VERSION_TAG, WHOLE, History
from treespec_dagster.automation.run_requests import Behind
from treespec_dagster.partitions import known_keys, shown_states


class Backlog:
    """One look at the store and the runs. With `insist`, nothing waits and nothing is given up."""

    def __init__(
        self,
        stages: Stages,
        instance: dg.DagsterInstance,
        *,
        insist: bool = False,
        checks: BlockingChecks | None = None,
        waiting: dict[str, str] | None = None,
    ):
        self._stages, self._instance, self._insist, self._checks = stages, instance, insist, checks
        self.waiting = {} if waiting is None else waiting
        """By job, why work that is behind was not asked for."""
        self._settings, self._store = stages.settings, stages.settings.store
        # Before the store is read, or work that ends during the look would be asked for again.
        self._unfinished = instance.get_runs(dg.RunsFilter(statuses=UNFINISHED))
        self.spec = stages.settings.read_spec()
        self.keys = known_keys(stages.settings, instance)

    @cached_property
    def ledger(self) -> Ledger:
        return self._store.ledger()

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return self._store.snapshot()

    def to_flatten(self, found: Survey) -> list[Behind]:
        """Also the files whose partition shows another state than the store has for them."""
        plan, states, stage = plan_hash(self.spec), found.ledger.states, self._stages.flatten
        shown = shown_states(self._settings, self._instance, stage.key, self.keys)
        present = {file.key: file for file in found.listing.files}
        files = {file.key: file for file in found.unsettled(plan, retry_failed=self._insist)}
        for key, state in states.items():
            is_failed = key in present and state.failure is not None
            if (is_failed or state.good) and shown.get(key) != _shown_as(is_failed):
                files.setdefault(key, present.get(key, state.latest.result.file))
        behind = []
        for key, file in sorted(files.items()):
            if self._insist or self._has_settled(file):
                behind.append(Behind(key, hash_of(file.stamp, plan), file.size))
            else:
                self.waiting[stage.range_job.name] = f"{key} may still be growing"
        return self._due(stage, shown, behind)

    def under_old_spec(self) -> set[str]:
        """The files that are to be read again because the spec has changed."""
        plan = plan_hash(self.spec)
        return {
            key
            for key, state in self.ledger.states.items()
            if (receipt := {"ok": state.good, "failed": state.latest}.get(state.name))
            and receipt.plan_hash != plan
        }

    def to_build(self) -> list[Behind]:
        if not self.snapshot or self._is_blocked(self._stages.trees.range_job.name):
            return []
        trees, stage = manifest_of(self.snapshot).trees, self._stages.trees
        shown = shown_states(self._settings, self._instance, stage.key, self.keys)
        known, behind = set(self.keys), set(trees_behind(self._store))
        unshown = {key for key in known if shown.get(key) != "MATERIALIZED"}
        treeless = unshown.intersection(each.key for each in self.ledger.good()) - trees.keys()
        if treeless and is_combine_behind(self.spec, self._store, self.ledger):
            treeless = set()
        # A tree waits for its partition, which its file gets when the files are next surveyed.
        keys = (behind & known) | (behind - trees.keys()) | (unshown & trees.keys()) | treeless
        return self._due(
            stage,
            shown,
            (
                Behind(key, tree.fingerprint, tree.source_size) if tree else Behind(key, "", 0)
                for key, tree in ((key, trees.get(key)) for key in sorted(keys))
            ),
        )

    def unused_keys(self, found: Survey) -> list[str]:
        """The partitions of files that are gone and have no rows."""
        used = {file.key for file in found.listing.files}
        used |= {key for key, state in found.ledger.states.items() if state.good}
        unused = [key for key in self.keys if key not in used]
        is_held = unused and not self._insist and self._has_ranges_in_flight()
        return [] if is_held or found.listing.missing_folders else unused

    def combine(self) -> dg.RunRequest | None:
        """Also when only what the run reports has changed: failed files, or the definitions."""
        if has_nothing_to_combine(self._store, self.ledger):
            return None
        failed = [(k, s.failure.cause) for k, s in self.ledger.states.items() if s.failure]
        wanted = snapshot_id(self.spec, self.ledger, plan_hash(self.spec))
        is_behind = not self.snapshot or self.snapshot.id != wanted
        assets = [spec.key.path for spec in self._stages.specs.tables.values()]
        shown: list[object] = [assets, self._settings.preview_rows, self._settings.check_rebuild]
        shown.append(sorted(step.key.to_user_string() for step in self._stages.specs.steps))
        if self._checks and self._checks.must_pass:
            shown += self._check_names(spec.key for spec in self._stages.specs.tables.values())
        return self._request(self._stages.combine_job, hash_of(wanted, failed, shown), is_behind)

    def steps(self) -> dg.RunRequest | None:
        """Raises if a parameter has no value."""
        job, tables = self._stages.steps_job, self._stages.specs.tables
        bound = job and bind_pipeline(self.spec, tables, self._settings.params)
        if not (job and bound and self.snapshot):
            return None
        if outline(bound.pipeline) != outline(self._stages.specs.pipeline):
            self.waiting[job] = OUTLINE_CHANGED
            return None
        results = StepResults(self._store.derived_folder, self.snapshot.id)
        is_behind = bool(results.behind() or bound.pipeline.steps.keys() - results.saved.keys())
        checks = self._check_names(step.key for step in self._stages.specs.steps)
        version = fingerprint(self.snapshot.id, *bound, *checks)
        return self._request(job, version, is_behind or self._insist)

    def loads(self) -> list[dg.RunRequest]:
        if not self.snapshot:
            return []
        requests = []
        conflict = StepResults(self._store.derived_folder, self.snapshot.id).conflict()
        if is_of_older_spec(self._store, self.snapshot, self.spec):
            conflict = SPEC_CHANGED
        for name, job in self._stages.load_jobs.items():
            try:
                url = redact_url(destination_url(self.spec, name))
            except TreespecError:
                # The run may have a variable that this process lacks, or will say why not.
                url = ""
            version = hash_of(self.snapshot.id, url, self._derived_stamps())
            requests.append(self._request(job, version, False, conflict))
        return [request for request in requests if request]

    def history(self, *jobs: str) -> History:
        return History(self._instance, jobs, self._unfinished)

    def checked_tags(self, job: str) -> dict[str, str]:
        """For a run below blocking checks, which may read only the tables that passed them."""
        above = self._above(job)
        return {CHECKED_TAG: self.snapshot.id} if self.snapshot and self._check_names(above) else {}

    def _request(
        self, job: str, version: str, is_behind: bool, obstacle: str | None = None
    ) -> dg.RunRequest | None:
        history = self.history(job)
        attempts = history.attempts(WHOLE, version)
        if (attempts.has_succeeded and not is_behind) or self._is_blocked(job):
            return None
        if not (obstacle or self._insist):
            if history.unfinished:
                obstacle = "its last run has not ended"
            elif not attempts.allow_another(self._settings.interval_seconds):
                obstacle = "its last run did not finish the work; see that run's log"
        if obstacle:
            self.waiting[job] = obstacle
            return None
        # These go ahead of a long queue of files.
        tags = {VERSION_TAG: version, "dagster/priority": "1", **self.checked_tags(job)}
        return dg.RunRequest(job_name=job, tags=tags)

    def _is_blocked(self, job: str) -> bool:
        if not (self._checks and self.snapshot):
            return False
        tables = {spec.key for spec in self._stages.specs.tables.values()}
        for key in self._checks.unpassed(self._above(job), tables, self.snapshot):
            self.waiting[job] = f"the blocking check {key.to_user_string()} has not passed"
            return True
        return False

    def _above(self, job: str) -> set[dg.AssetKey]:
        keys = (key for asset in self._stages.assets_of[job] for key in asset.keys)
        return self._stages.specs.above(keys)

    def _check_names(self, assets: Iterable[dg.AssetKey]) -> list[str]:
        wanted, keys = set(assets), self._checks.keys if self._checks else ()
        return sorted(key.to_user_string() for key in keys if key.asset_key in wanted)

    def _due(
        self, stage: FileStage, shown: Mapping[str, str], files: Iterable[Behind]
    ) -> list[Behind]:
        if self._insist:
            return list(files)
        history, due = self.history(*stage.job_names), []
        for file in files:
            if file.key not in history.busy_keys and shown.get(file.key) != "IN_PROGRESS":
                attempts = history.attempts(file.key, file.version)
                if attempts.allow_another(self._settings.interval_seconds):
                    due.append(replace(file, deaths=attempts.deaths))
                else:
                    self.waiting[stage.range_job.name] = f"the last run for {file.key} failed"
        return due

    def _has_settled(self, file: SourceFile) -> bool:
        """A time far in the future is a wrong clock, which must not keep a file out for ever."""
        times = (each for each in (file.mtime, file.ctime) if each is not None)
        return all(abs(time.time() - each) >= self._settings.settle_seconds for each in times)

    def _has_ranges_in_flight(self) -> bool:
        """A range fails if one of its ends is deleted."""
        return bool(
            self.history(*self._stages.flatten.job_names, *self._stages.trees.job_names).unfinished
        )

    def _derived_stamps(self) -> dict[str, int]:
        paths = sorted(self._store.derived_folder.glob("[!.]*.parquet"))
        return {path.stem: path.stat().st_mtime_ns for path in paths}


def _shown_as(is_failed: bool) -> str:
    return "FAILED" if is_failed else "MATERIALIZED"
