"""The asset `flattened`."""

from collections.abc import Sequence

import dagster as dg

from treespec_core import Failure, Flattened, Survey, flatten_files
from treespec_dagster.assets.file_stage import FileStage, Outcome
from treespec_dagster.assets.metadata import Metadata
from treespec_dagster.assets.source_files import source_event
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.collection import without_collection
from treespec_dagster.partitions import add_partitions, known_keys, shown_states
from treespec_dagster.settings import Settings

_GONE = Failure("there is no such source file")
_VANISHED = {"note": "The file is no longer there. Its last rows are kept."}


class FlattenStage(FileStage):
    def __init__(self, settings: Settings, specs: AssetSpecs) -> None:
        super().__init__(settings, "flatten", specs.flattened)
        self._source = specs.source_files.key

    def work(self, instance: dg.DagsterInstance, keys: Sequence[str], force: bool) -> Outcome:
        """Unless `force`, a file that is current is reported and not read."""
        survey = Survey(self.settings.job())
        with without_collection():
            files, states = survey.files_named(set(keys)), survey.ledger.states
        present = {file.key for file in files}
        add_partitions(self.settings, instance, [k for k in keys if k in present or k in states])
        files = files if force else survey.unsettled(files, retry_failed=True)
        read = {each.key: each for each in flatten_files(survey, files, force=force)}
        outcome, has_news, taken = Outcome(), False, []
        for key in keys:
            receipt, before = read.get(key), states[key].good if key in states else None
            result = before.result if before else None
            if result:
                outcome.versions[key] = result.content_hash
            if receipt and receipt.event != "unchanged":
                result = receipt.result
            if result is None or result.failure:
                outcome.failed[key] = (result and result.failure) or _GONE
                continue
            is_same = before and before.plan_hash == survey.job.plan_hash
            has_news |= not (receipt and is_same and outcome.versions[key] == result.content_hash)
            outcome.versions[key] = result.content_hash
            outcome.done[key] = _metadata(result) | ({} if key in present else _VANISHED)
            if receipt and receipt.rows_removed:
                outcome.done[key]["rows removed"] = receipt.rows_removed
            taken.append(result.file)
        if has_news:
            taken = [*(each.result.file for each in survey.ledger.good()), *taken]
            outcome.other_events.append(source_event(self._source, survey.job.store, taken))
        return outcome

    def behind(self, instance: dg.DagsterInstance) -> list[str]:
        survey = Survey(self.settings.job())
        stored = [each.key for each in survey.ledger.good()]
        shown = shown_states(self.settings, instance, self.key, stored)
        unsettled = [file.key for file in survey.unsettled(retry_failed=True)]
        return [*unsettled, *(key for key in stored if shown.get(key) != "MATERIALIZED")]

    def without_partition(self, instance: dg.DagsterInstance) -> list[str]:
        known = set(known_keys(self.settings, instance))
        files = Survey(self.settings.job()).listing.files
        return [file.key for file in files if file.key not in known]


def _metadata(result: Flattened) -> Metadata:
    return {
        "dagster/partition_row_count": sum(n for name, n in result.rows.items() if name[0] != "_"),
        "rows by table": result.rows,
        "bytes": result.content_size,
        "seconds": round(float(result.seconds), 4),
        "content hash": result.content_hash,
    }
