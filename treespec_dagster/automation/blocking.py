"""Users' blocking checks. Dagster heeds them only within one run, and each stage has its own."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import dagster as dg

from treespec_core import Snapshot
from treespec_dagster.assets.data_versions import SNAPSHOT_TAG
from treespec_dagster.failures import Context, failure

CHECKED_TAG = "treespec/checked"
"""The snapshot that the blocking checks had passed when the run was requested."""

_RUNS_SEARCHED = 20


@dataclass(frozen=True)
class BlockingChecks:
    instance: dg.DagsterInstance
    keys: Collection[dg.AssetCheckKey]
    must_pass: bool
    """If false, a check that has not run on these tables holds nothing back."""

    @classmethod
    def defined_in(cls, instance: dg.DagsterInstance, repository: dg.RepositoryDefinition) -> Self:
        assets = repository.asset_checks_defs_by_key.values()
        keys = {spec.key for asset in assets for spec in asset.check_specs if spec.blocking}
        return cls(instance, keys, must_pass=True)

    @classmethod
    def recorded_in(cls, instance: dg.DagsterInstance, job: str) -> Self:
        """Finds the checks in past runs, for a process that lacks the user's definitions."""
        records = instance.get_run_records(dg.RunsFilter(job_name=job), _RUNS_SEARCHED)
        kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION
        entries = (e for each in records for e in instance.all_logs(each.dagster_run.run_id, kind))
        found = (entry.get_dagster_event().asset_check_evaluation_data for entry in entries)
        return cls(instance, {each.asset_check_key for each in found if each.blocking}, False)

    def unpassed(
        self, assets: Collection[dg.AssetKey], tables: Collection[dg.AssetKey], snapshot: Snapshot
    ) -> Iterator[dg.AssetCheckKey]:
        """Yields the checks on `assets` that hold back what is below them."""
        for key in sorted(key for key in self.keys if key.asset_key in assets):
            record = self.instance.get_latest_asset_check_evaluation_record(key)
            result = record.evaluation if record else None
            version = snapshot.id if key.asset_key in tables else None
            if isinstance(result, dg.AssetCheckEvaluation) and self._is_current(result, version):
                if not result.passed and result.severity == dg.AssetCheckSeverity.ERROR:
                    yield key
            elif self.must_pass:
                yield key

    def _is_current(self, result: dg.AssetCheckEvaluation, version: str | None) -> bool:
        """Whether it judged this version of a table, or with none a step's latest result."""
        if not (target := result.target_materialization_data):
            return False
        wanted = dg.AssetRecordsFilter(result.asset_key, after_storage_id=target.storage_id - 1)
        records = self.instance.fetch_materializations(wanted, limit=2, ascending=True).records
        if version is None or not records:
            return len(records) == 1
        judged = records[0].asset_materialization
        return judged is not None and (judged.tags or {}).get(SNAPSHOT_TAG) == version


def require_checked(context: Context, snapshot: Snapshot | None) -> None:
    """Fails a run that waited in the queue while a combine replaced the checked tables."""
    if snapshot and context.run.tags.get(CHECKED_TAG, snapshot.id) != snapshot.id:
        message = "the tables have changed since their blocking checks passed"
        raise failure(context, "passing", message)
