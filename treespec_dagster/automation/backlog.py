"""Finds the runs to ask for, by comparing the store with Dagster's history. It keeps no state."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import dagster as dg

from treespec_core import Snapshot, SourceFile, Survey, TreespecError, hash_of, steps_behind
from treespec_core.load import redact_url
from treespec_core.pipeline import fingerprint
from treespec_dagster.assets.combined import can_purge
from treespec_dagster.assets.data_versions import latest_record
from treespec_dagster.assets.destination import SPEC_CHANGED, destination_url, has_lost_its_load
from treespec_dagster.assets.file_stage import FileStage
from treespec_dagster.assets.stages import Stages
from treespec_dagster.assets.step_assets import OUTLINE_CHANGED, outline
from treespec_dagster.automation.blocking import CHECKED_TAG, BlockingChecks
from treespec_dagster.automation.run_history import VERSION_TAG, WHOLE, Attempts, History
from treespec_dagster.automation.run_requests import Behind
from treespec_dagster.partitions import known_keys, shown_states

_TRIED_AGAIN = "will be tried again"
_GIVEN_UP = "is not tried again until it changes"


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
        survey: Survey,
    ):
        self._stages, self._instance, self._insist, self._checks = stages, instance, insist, checks
        self.waiting = {} if waiting is None else waiting
        """By job, why work that is behind was not asked for."""
        self._settings = stages.settings
        # Before the store is read, or work that ends during the look would be asked for again.
        self._unfinished = stages.own_runs(instance)
        self.survey = survey
        self.is_settling = False
        self.keys = known_keys(stages.settings, instance)

    @property
    def snapshot(self) -> Snapshot | None:
        return self.survey.snapshot

    def to_flatten(self) -> list[Behind]:
        """Returns the files to read, with those whose partition shows another state than theirs."""
        found, stage = self.survey, self._stages.flatten
        plan, states = found.job.plan_hash, found.ledger.states
        shown = shown_states(self._settings, self._instance, stage.key, self.keys)
        present = {file.key: file for file in found.listing.files}
        files = {file.key: file for file in found.unsettled(retry_failed=self._insist)}
        for key, state in states.items():
            is_failed = key in present and state.failure is not None
            if (is_failed or state.good) and shown.get(key) != _shown_as(is_failed):
                files.setdefault(key, present.get(key, state.latest.result.file))
        behind, growing = [], []
        for key, file in sorted(files.items()):
            if self._insist or self._has_settled(file):
                behind.append(Behind(key, hash_of(file.stamp, plan), file.size))
            else:
                growing.append(key)
        self.is_settling = bool(growing)
        return self._due(stage, shown, behind, growing)

    def to_build(self) -> list[Behind]:
        job = self._stages.trees.range_job.name
        if not self.snapshot or self._is_held_back(job) or self._is_blocked(job):
            return []
        trees, stage = self.snapshot.trees, self._stages.trees
        shown = shown_states(self._settings, self._instance, stage.key, self.keys)
        known, behind = set(self.keys), set(self.survey.trees_behind())
        unshown = {key for key in known if shown.get(key) != "MATERIALIZED"}
        treeless = (
            unshown.intersection(each.key for each in self.survey.ledger.good()) - trees.keys()
        )
        if treeless and self.survey.tables_are_behind:
            treeless = set()
        # A tree waits for its partition, which its file gets when the files are next surveyed.
        keys = (behind & known) | (behind - trees.keys()) | (unshown & trees.keys()) | treeless
        if keys and not self._insist:
            # Dagster would mark a tree as unsynced if its file's event came after its own.
            files = shown_states(self._settings, self._instance, self._stages.flatten.key, [*keys])
            keys = {k for k in keys if k not in known or files.get(k) in ("MATERIALIZED", "FAILED")}
        return self._due(
            stage,
            shown,
            (
                Behind(key, tree.fingerprint, tree.source_size) if tree else Behind(key, "", 0)
                for key, tree in ((key, trees.get(key)) for key in sorted(keys))
            ),
        )

    def unused_keys(self) -> list[str]:
        """Returns the partitions of files that are gone and have no rows."""
        found = self.survey
        used = {file.key for file in found.listing.files}
        used |= {key for key, state in found.ledger.states.items() if state.good}
        unused = [key for key in self.keys if key not in used]
        is_held = unused and not self._insist and self._has_ranges_in_flight()
        return [] if is_held or found.listing.missing_folders else unused

    def combine(self) -> dg.RunRequest | None:
        """Asks for a combine if the tables are behind, or if what its run reports has changed."""
        if self.survey.has_nothing_to_combine:
            return None
        failed = [(k, s.failure.cause) for k, s in self.survey.ledger.states.items() if s.failure]
        wanted, is_behind = self.survey.wanted_id, self.survey.tables_are_behind
        is_behind |= can_purge(self.survey)
        assets = [spec.key.path for spec in self._stages.specs.tables.values()]
        shown: list[object] = [assets, self._settings.preview_rows, self._settings.check_rebuild]
        # Dagster marks the tables as unsynced until a combine has come after this event.
        arrival = latest_record(self._instance, self._stages.specs.source_files.key)
        shown.append(arrival and arrival.storage_id)
        shown.append(sorted(step.key.to_user_string() for step in self._stages.specs.steps))
        shown += [self.survey.state.removals] * can_purge(self.survey)
        if self._checks and self._checks.must_pass:
            shown += self._check_names(spec.key for spec in self._stages.specs.tables.values())
        return self._request(self._stages.combine_job, hash_of(wanted, failed, shown), is_behind)

    def steps(self) -> dg.RunRequest | None:
        """Asks for the steps if they are behind. Raises if a parameter has no value."""
        job, prepared = self._stages.steps_job, self.survey.job
        if not (job and (pipeline := prepared.pipeline)):
            return None
        values = prepared.parameters
        if not self.snapshot or self._is_held_back(job):
            return None
        if outline(pipeline) != outline(self._stages.specs.pipeline):
            self.waiting[job] = OUTLINE_CHANGED
            return None
        entry = self.snapshot.entry
        is_behind = bool(steps_behind(entry) or pipeline.steps.keys() - entry.results.keys())
        checks = self._check_names(step.key for step in self._stages.specs.steps)
        version = fingerprint(self.snapshot.id, pipeline, values, *checks)
        return self._request(job, version, is_behind or self._insist)

    def loads(self) -> list[dg.RunRequest]:
        if not self.snapshot:
            return []
        requests = []
        conflict = (
            SPEC_CHANGED if self.survey.tables_have_older_spec else self.snapshot.why_incomplete()
        )
        for name, job in self._stages.load_jobs.items():
            try:
                url = destination_url(self.survey.job.spec, name)
            except TreespecError:
                # The run may have a variable that this process lacks, or will say why not.
                url = ""
            snapshot = self.snapshot
            version = hash_of(snapshot.store_id, snapshot.version, snapshot.id, redact_url(url))
            was_loaded = self.history(job).attempts(WHOLE, version).has_succeeded
            is_lost = was_loaded and has_lost_its_load(snapshot, url)
            requests.append(self._request(job, version, False, conflict, is_lost=is_lost))
        return [request for request in requests if request]

    def history(self, *jobs: str) -> History:
        return History(self._instance, jobs, self._unfinished)

    def in_flight(self, stage: FileStage) -> bool:
        """Whether a run of the stage has yet to end, be it a sensor's or a backfill's."""
        return any(
            run.job_name in stage.job_names or stage.key in (run.asset_selection or ())
            for run in self._unfinished
        )

    def is_combined_by_hand(self) -> bool:
        tables = set(self._stages.specs.table_keys.values())
        return any(tables & (run.asset_selection or set()) for run in self._unfinished)

    def checked_tags(self, job: str) -> dict[str, str]:
        """Returns the tags that tie a run to the tables that passed its blocking checks."""
        above = self._above(job)
        return {CHECKED_TAG: self.snapshot.id} if self.snapshot and self._check_names(above) else {}

    def _request(
        self,
        job: str,
        version: str,
        is_behind: bool,
        obstacle: str | None = None,
        *,
        is_lost: bool = False,
    ) -> dg.RunRequest | None:
        """With `is_lost`, what earlier runs did was undone, so they do not count as attempts."""
        history = self.history(job)
        attempts = Attempts([]) if is_lost else history.attempts(WHOLE, version)
        if (attempts.has_succeeded and not is_behind) or self._is_blocked(job):
            return None
        if not (obstacle or self._insist):
            if history.unfinished:
                obstacle = "its last run has not ended"
            elif not attempts.allow_another(self._settings.interval_seconds):
                then = _GIVEN_UP if attempts.are_over else _TRIED_AGAIN
                obstacle = f"its last run did not finish the work, which {then}; see that run's log"
        if obstacle:
            self.waiting[job] = obstacle
            return None
        # These go ahead of a long queue of files.
        tags = {VERSION_TAG: version, "dagster/priority": "1", **self.checked_tags(job)}
        return dg.RunRequest(job_name=job, tags=tags)

    def _is_held_back(self, job: str) -> bool:
        if self.snapshot and self.survey.state.is_held_back:
            self.waiting[job] = str(self.snapshot.why_incomplete())
        return self.survey.state.is_held_back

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
        self,
        stage: FileStage,
        shown: Mapping[str, str],
        files: Iterable[Behind],
        growing: Sequence[str] = (),
    ) -> list[Behind]:
        if self._insist:
            return list(files)
        history, due = self.history(*stage.job_names), []
        held = defaultdict(list, {"may still be growing": list(growing)})
        for file in files:
            if file.key in history.busy_keys or shown.get(file.key) == "IN_PROGRESS":
                held["will be done by a run that has not ended"].append(file.key)
                continue
            attempts = history.attempts(file.key, file.version)
            if attempts.allow_another(self._settings.interval_seconds):
                due.append(replace(file, deaths=attempts.deaths))
            else:
                then = "will be left alone" if attempts.are_over else _TRIED_AGAIN
                held[f"failed, and {then}"].append(file.key)
        if reasons := [f"{_some(keys)} {why}" for why, keys in held.items() if keys]:
            self.waiting[stage.range_job.name] = "; ".join(reasons)
        return due

    def _has_settled(self, file: SourceFile) -> bool:
        """Whether the file has been left alone. A time far ahead is a wrong clock, and counts."""
        times = (each for each in (file.mtime, file.ctime) if each is not None)
        return all(abs(time.time() - each) >= self._settings.settle_seconds for each in times)

    def _has_ranges_in_flight(self) -> bool:
        """Whether a run is under way that could fail if a partition were deleted."""
        return any(self.in_flight(each) for each in (self._stages.flatten, self._stages.trees))


def _some(keys: Sequence[str]) -> str:
    return keys[0] if len(keys) == 1 else f"{keys[0]} and {len(keys) - 1:,} more"


def _shown_as(is_failed: bool) -> str:
    return "FAILED" if is_failed else "MATERIALIZED"
