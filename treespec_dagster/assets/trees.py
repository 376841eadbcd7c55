"""The asset `trees`."""

from collections.abc import Sequence

import dagster as dg

from treespec_core import Failure, Survey, build_trees
from treespec_dagster.assets.data_versions import provenance
from treespec_dagster.assets.file_stage import FileStage, Outcome
from treespec_dagster.partitions import known_keys, shown_states

_NO_TREE = {"note": "The tables have no row of this file, so it has no tree."}


class TreesStage(FileStage):
    def work(self, instance: dg.DagsterInstance, keys: Sequence[str], force: bool) -> Outcome:
        outcome, job = Outcome(tags=provenance(instance, self.spec)), self.settings.job()
        report = build_trees(job, keys)
        for key, size in report.built.items():
            path = dg.MetadataValue.path(report.locations[key])
            outcome.done[key] = {"bytes": size, "path": path}
            outcome.versions[key] = report.fingerprints[key]
        if report.removed:
            snapshot = job.store.released()
            combined = snapshot.files.keys() | snapshot.manifest.left_out.keys()
            outcome.done |= {key: _NO_TREE for key in report.removed if key in combined}
        outcome.failed = {key: Failure(cause) for key, cause in report.failed.items()}
        return outcome

    def behind(self, instance: dg.DagsterInstance) -> list[str]:
        known = known_keys(self.settings, instance)
        shown = shown_states(self.settings, instance, self.key, known)
        outdated = set(Survey(self.settings.job()).trees_behind())
        return [key for key in known if key in outdated or shown.get(key) != "MATERIALIZED"]
