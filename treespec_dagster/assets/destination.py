"""The spec's destinations, as assets below the tables."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

import dagster as dg
from pydantic import Field

from treespec_core import Snapshot, Survey, TreeSpec, TreespecError
from treespec_core.load import LoadError, is_loaded, load
from treespec_dagster.assets.lineage import Keys, snapshot_lineage
from treespec_dagster.assets.specs import distinct_name
from treespec_dagster.automation.blocking import require_checked
from treespec_dagster.failures import failure
from treespec_dagster.settings import Settings

SPEC_CHANGED = "the spec has changed, and the tables have yet to be combined under it"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_RELATIVE_PATH = re.compile(r"(duckdb|delta):///(?!/)([^?]+)(.*)", re.IGNORECASE | re.DOTALL)


class LoadConfig(dg.Config):
    replace: bool = Field(
        False, description="Overwrite what another store, or you, put in the destination."
    )
    full: bool = Field(False, description="Compare every row, whatever version it holds.")


def destination_asset(
    settings: Settings, name: str, spec: dg.AssetSpec, keys: Keys
) -> dg.AssetsDefinition:
    """`keys` are those of the tables and steps, by name."""

    @dg.multi_asset(
        name=settings.named(f"destination_{distinct_name(name)}"),
        specs=[spec],
        required_resource_keys={settings.heartbeat_key},
    )
    def destination(
        context: dg.AssetExecutionContext, config: LoadConfig
    ) -> dg.MaterializeResult[None]:
        try:
            survey = Survey(settings.job())
            snapshot = survey.snapshot or survey.job.store.newest()
            url = destination_url(survey.job.spec, name)
            require_checked(context, snapshot)
            if survey.tables_have_older_spec:
                raise LoadError(SPEC_CHANGED)
            report = load(
                snapshot, url, replace=config.replace, full=config.full, warn=context.log.warning
            )
        except TreespecError as error:
            # A server that is down looks the same as one that is named wrongly.
            raise failure(context, "passing", str(error)) from None
        if not report.ok:
            message = f"{report.destination} {' and '.join(report.shortfalls)}; the log says which"
            raise failure(context, "lasting", message)
        lineage = snapshot_lineage(snapshot, keys)
        return dg.MaterializeResult(metadata={"url": report.destination, **report, **lineage})

    return destination


def destination_url(spec: TreeSpec, name: str) -> str:
    """Returns a destination's URL, with variables filled in and a relative path made absolute."""
    if (written := spec.destinations.get(name)) is None:
        raise LoadError(f"the spec no longer has the destination {name}; reload the definitions")
    credentials = range(written.find("://"), written.rfind("@"))

    def fill(found: re.Match[str]) -> str:
        if (value := os.environ.get(found[1])) is None:
            raise LoadError(f"destinations.{name}: set the environment variable {found[1]}")
        is_secret = found.start() in credentials or written.endswith("password=", 0, found.start())
        # A variable may hold both name and password. The colon shows which part to hide.
        return quote(value, safe=":") if is_secret else value

    url = _VARIABLE.sub(fill, written)
    if relative := _RELATIVE_PATH.fullmatch(url):
        scheme, path = relative[1].lower(), spec.folder / unquote(relative[2])
        if scheme == "delta" and not path.parent.is_dir():
            path = Path("/", unquote(relative[2]))
        return f"{scheme}:///{quote(str(path))}{relative[3]}"
    return url


def has_lost_its_load(snapshot: Snapshot, url: str) -> bool:
    """Tells whether a destination was deleted or restored. One that cannot be reached was not."""
    try:
        return not is_loaded(snapshot, url)
    except TreespecError:
        return False
