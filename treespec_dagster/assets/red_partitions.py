"""Turning partitions red. Dagster shows one so only if a run that was to make it has failed."""

from collections.abc import Mapping
from itertools import groupby

import dagster as dg

from treespec_dagster.partitions import known_keys, range_tags
from treespec_dagster.settings import QUIET, Settings


def turn_red(
    settings: Settings,
    instance: dg.DagsterInstance,
    asset: dg.AssetKey,
    job_name: str,
    errors: Mapping[str, str],
) -> None:
    """Records a failed run, with nothing in it but their errors, for each stretch of these keys."""
    if not errors:
        return

    @dg.multi_asset(
        name=job_name,
        specs=[dg.AssetSpec(asset, partitions_def=settings.partitions)],
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def failing() -> None:
        raise dg.Failure("\n".join(errors[key] for key in keys), allow_retries=False)

    definitions = dg.Definitions([failing], jobs=[dg.define_asset_job(job_name, [failing])])
    job = definitions.resolve_job_def(job_name)
    for is_bad, stretch in groupby(known_keys(settings, instance), errors.__contains__):
        if is_bad:
            keys = list(stretch)
            tags = {**range_tags(keys), "dagster/max_retries": "0"}
            job.execute_in_process(QUIET, instance, raise_on_error=False, tags=tags)
