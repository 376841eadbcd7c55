"""The body of the asset `flattened`."""

from collections.abc import Sequence

from treespec_core import Failure, Flattened, Survey, flatten_files
from treespec_dagster.assets.file_stage import Outcome
from treespec_dagster.assets.metadata import Metadata
from treespec_dagster.settings import Settings

_GONE = Failure("there is no such source file")
_VANISHED = {"note": "The file is no longer there. Its last rows are kept."}


def flatten(settings: Settings, keys: Sequence[str], force: bool) -> Outcome:
    """Flattens the files. Unless `force`, one that is current is reported and not read."""
    survey, wanted = Survey(settings.job()), set(keys)
    files = survey.listing.files if force else survey.unsettled(retry_failed=True)
    receipts = flatten_files(survey, [file for file in files if file.key in wanted], force=force)
    removed = {
        each.key: {"rows removed": each.rows_removed} for each in receipts if each.rows_removed
    }
    results = {each.key: each.result for each in receipts if each.event != "unchanged"}
    outcome, present = Outcome(), {file.key for file in survey.listing.files}
    for key in keys:
        state = survey.ledger.states.get(key)
        result = results.get(key) or (state.good.result if state and state.good else None)
        if result is None or result.failure:
            outcome.failed[key] = (result and result.failure) or _GONE
        else:
            outcome.done[key] = _metadata(result) | removed.get(key, {})
            outcome.done[key] |= {} if key in present else _VANISHED
    return outcome


def _metadata(result: Flattened) -> Metadata:
    return {
        "dagster/partition_row_count": sum(n for name, n in result.rows.items() if name[0] != "_"),
        "rows by table": result.rows,
        "bytes": result.content_size,
        "seconds": round(float(result.seconds), 4),
        "content hash": result.content_hash,
    }
