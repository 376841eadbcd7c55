"""Everything that Dagster needs for one spec."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import dagster as dg

from treespec_core import Source, Store, TreeSpec, absolute_patterns
from treespec_dagster import settings as defaults
from treespec_dagster.assets.specs import GetAssetSpec
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.sensors import automation
from treespec_dagster.settings import Settings


def build_definitions(
    spec: TreeSpec | str | PathLike[str],
    out: str | PathLike[str],
    *,
    source: Source | None = None,
    params: Mapping[str, Any] | None = None,
    schedule: str | None = None,
    automate: bool = True,
    fetch: bool = True,
    interval_seconds: int = defaults.INTERVAL_SECONDS,
    settle_seconds: float = defaults.SETTLE_SECONDS,
    files_per_run: int = defaults.FILES_PER_RUN,
    bytes_per_run: int = defaults.BYTES_PER_RUN,
    workers: int | None = 1,
    preview_rows: int = 0,
    check_rebuild: bool = False,
    get_asset_spec: GetAssetSpec | None = None,
    executor: dg.ExecutorDefinition | None = dg.in_process_executor,
) -> dg.Definitions:
    """Defines the assets, checks, jobs, sensors and schedule of a spec. No document is read.

    Args:
        spec: A spec, or the path of one, which is then read again for each run.
        out: The store.
        source: Globs, folders or URLs, in place of the spec's own.
        params: Values for the parameters of the spec's pipeline.
        schedule: A cron expression, in place of the spec's. Files are then taken at set times.
        automate: Whether the sensors, and a schedule that is given, start switched on.
        fetch: Whether the URLs of the spec's `fetch` are fetched, by an asset of their own.
        interval_seconds: The least time between two ticks of a sensor.
        settle_seconds: How long a file must have been left alone before it is taken.
        files_per_run: The most files in one run.
        bytes_per_run: The most source bytes in one run that has several files.
        workers: Processes within one run; None for as many as pay. Celery needs 1.
        preview_rows: How many rows of each table the UI shows, and Dagster's database keeps.
        check_rebuild: Whether each combine also checks that every file can be rebuilt.
        get_asset_spec: Takes each asset's default spec, and returns the one to use.
        executor: For runs launched from the asset graph. None leaves it to other definitions.
    """
    settings = Settings(
        spec if isinstance(spec, TreeSpec) else Path(spec).absolute(),
        Store(out),
        source=absolute_patterns(source) if source else None,
        params=params or {},
        schedule=schedule,
        automate=automate,
        fetch=fetch,
        interval_seconds=interval_seconds,
        settle_seconds=settle_seconds,
        files_per_run=files_per_run,
        bytes_per_run=bytes_per_run,
        workers=workers,
        preview_rows=preview_rows,
        check_rebuild=check_rebuild,
    )
    stages = Stages(settings, get_asset_spec)
    return dg.Definitions.merge(
        stages.definitions(), automation(stages), dg.Definitions(executor=executor)
    )
