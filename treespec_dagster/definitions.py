"""Everything that Dagster needs for one spec."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import dagster as dg

from treespec_core import Source, TreeSpec, fill_variables
from treespec_dagster import settings as defaults
from treespec_dagster.assets.specs import GetAssetSpec
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.sensors import automation
from treespec_dagster.settings import Settings
from treespec_dagster.upkeep import upkeep_jobs


def build_definitions(
    spec: TreeSpec | str | PathLike[str],
    out: str | PathLike[str],
    *,
    source: Source | None = None,
    destinations: Mapping[str, str] | None = None,
    params: Mapping[str, Any] | None = None,
    schedule: str | None = None,
    automate: bool = True,
    fetch: bool = True,
    interval_seconds: int = defaults.INTERVAL_SECONDS,
    settle_seconds: float = defaults.SETTLE_SECONDS,
    lease_seconds: int = defaults.LEASE_SECONDS,
    fresh_hours: float | None = defaults.FRESH_HOURS,
    files_per_run: int = defaults.FILES_PER_RUN,
    bytes_per_run: int = defaults.BYTES_PER_RUN,
    workers: int | None = 1,
    preview_rows: int = 0,
    check_rebuild: bool = False,
    get_asset_spec: GetAssetSpec | None = None,
    executor: dg.ExecutorDefinition | None = None,
) -> dg.Definitions:
    """Defines the assets, checks, jobs, sensors and schedule of a spec. No document is read.

    `out`, `source` and `destinations` take a `dg.EnvVar`, or text with `${NAME}` in it. Ticks and
    runs read those variables, so the definitions load without them.

    Args:
        spec: A spec, or the path of one, which is then read again for each run.
        out: The store.
        source: Globs, folders or URLs, in place of the spec's own.
        destinations: URLs by name, beside the spec's own or in their place.
        params: Values for the parameters of the spec's pipeline.
        schedule: A cron expression, in place of the spec's. Files are then taken at set times.
        automate: Whether the sensors, and a schedule that is given, start switched on.
        fetch: Whether the URLs of the spec's `fetch` are fetched, by an asset of their own.
        interval_seconds: The least time between two ticks of a sensor.
        settle_seconds: How long a file must have been left alone before it is taken.
        lease_seconds: How long after its last sign of life a run is taken to be lost.
        fresh_hours: How long the feed may be quiet before its check fails. None for no check.
        files_per_run: The most files in one run.
        bytes_per_run: The most source bytes in one run that has several files.
        workers: Processes within one run; None for as many as pay. Celery needs 1.
        preview_rows: How many rows of each table the UI shows, and Dagster's database keeps.
        check_rebuild: Whether each combine also checks that every file can be rebuilt.
        get_asset_spec: Takes each asset's default spec, and returns the one to use.
        executor: The whole code location's. The jobs defined here are always in-process.
    """
    if not isinstance(spec, TreeSpec):
        spec = Path(fill_variables(_text(spec), "spec")).absolute()
    sources = [source] if isinstance(source, str | PathLike) else source or []
    settings = Settings(
        spec,
        anchored(out, Path.cwd()),
        source=[anchored(each, Path.cwd()) for each in sources if _text(each)] or None,
        destinations={name: _text(url) for name, url in (destinations or {}).items()},
        params=params or {},
        schedule=schedule,
        automate=automate,
        fetch=fetch,
        interval_seconds=interval_seconds,
        settle_seconds=settle_seconds,
        lease_seconds=lease_seconds,
        fresh_hours=fresh_hours,
        files_per_run=files_per_run,
        bytes_per_run=bytes_per_run,
        workers=workers,
        preview_rows=preview_rows,
        check_rebuild=check_rebuild,
    )
    stages = Stages(settings, get_asset_spec)
    others = dg.Definitions(jobs=upkeep_jobs(stages), executor=executor)
    return dg.Definitions.merge(stages.definitions(), automation(stages), others)


def anchored(place: str | PathLike[str], folder: Path) -> str:
    """Makes a relative path absolute. A URL, or what starts with a variable, stays as it is."""
    text = _text(place)
    is_whole = "://" in text or text.startswith("${")
    return text if is_whole else str(folder / Path(text).expanduser())


def _text(value: str | PathLike[str]) -> str:
    return f"${{{value.env_var_name}}}" if isinstance(value, dg.EnvVar) else str(value)
