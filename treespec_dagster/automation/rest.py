"""Lets an idle sensor pass over its full look, whose cost grows with the number of files."""

import json
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

import dagster as dg
from xxhash import xxh3_64_hexdigest

from treespec_core import Listing, PreparedJob, Survey, hash_of, list_sources
from treespec_core.pipeline import fingerprint
from treespec_dagster.assets.data_versions import latest_record
from treespec_dagster.assets.stages import Stages
from treespec_dagster.collection import without_collection

RESTS_PER_LOOK = 100
LONGEST_REST_SECONDS = 600
"""What the signs do not show, as a deleted tree or a retry that falls due, waits this long."""

Result = dg.SensorResult | dg.SkipReason


@dataclass(frozen=True)
class Idle:
    """The result of a look that found nothing to ask for, and that nothing will soon outdate."""

    message: str
    listing: Listing | None = None


@dataclass(frozen=True)
class _Rest:
    until: float
    message: str
    signs: str
    files: str | None


@without_collection()
def unless_at_rest(
    stages: Stages, context: dg.SensorEvaluationContext, look: Callable[[Survey], Result | Idle]
) -> Result:
    """Repeats the last idle look's message while nothing that it went by has changed."""
    job = stages.settings.job()
    survey, state = Survey(job), job.store.state()
    signs = hash_of(state.lineage[-1:], *_signs(stages, job, context.instance), survey.spec_hash)
    rest = _Rest(*json.loads(context.cursor)) if context.cursor else None
    is_same = rest and rest.signs == signs and time.time() < rest.until
    if rest and is_same and (not rest.files or rest.files == _digest(list_sources(job, state))):
        return dg.SkipReason(rest.message)
    started = time.time()
    if not isinstance(result := look(survey), Idle):
        context.update_cursor("")
        return result
    seconds = min((time.time() - started) * RESTS_PER_LOOK, LONGEST_REST_SECONDS)
    files = _digest(result.listing) if result.listing else None
    rest = _Rest(time.time() + seconds, result.message, signs, files)
    context.update_cursor(json.dumps(astuple(rest)))
    return dg.SkipReason(result.message)


def _signs(stages: Stages, job: PreparedJob, instance: dg.DagsterInstance) -> list[object]:
    """Returns what changes with the definitions, or when a run of these assets starts or ends."""
    settings, specs, keys = stages.settings, stages.specs, stages.keys
    watched = specs.source_files, specs.flattened, specs.tree_index, specs.trees
    records = (latest_record(instance, spec.key) for spec in watched)
    latest = (
        each.dagster_run
        for name in stages.job_names
        for each in instance.get_run_records(dg.RunsFilter(job_name=name), limit=1)
    )
    runs = [*latest, *stages.own_runs(instance)]
    return [
        [record and record.storage_id for record in records],
        [(run.run_id, run.status.value) for run in runs],
        sorted(key.to_user_string() for key in keys),
        fingerprint(job.pipeline, dict(settings.params)),
        [job.spec.destinations, settings.preview_rows, settings.check_rebuild],
    ]


def _digest(listing: Listing) -> str:
    files = "\0".join([f"{each.key}\0{each.location}\0{each.stamp}" for each in listing.files])
    text = "\0".join([files, *listing.missing_folders])
    return xxh3_64_hexdigest(text.encode(errors="surrogatepass"))
