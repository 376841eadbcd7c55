"""The spec's destinations, as assets below the tables."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import dagster as dg
from pydantic import Field

from treespec_core.errors import TreespecError
from treespec_core.load.address import Address, LoadError
from treespec_core.load.delivery import LoadContext
from treespec_core.load.destinations import deliver_to, shortfalls
from treespec_core.operations.combine_tables import snapshot_id
from treespec_core.operations.job import plan_hash
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.snapshots import Snapshot, manifest_of
from treespec_core.store.store import Store, open_store
from treespec_dagster.assets.specs import distinct_name
from treespec_dagster.automation.blocking import require_checked
from treespec_dagster.failures import failure
from treespec_dagster.settings import Settings

SPEC_CHANGED = "the spec has changed, and the tables have yet to be combined under it"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_RELATIVE_DUCKDB = re.compile(r"duckdb:///(?!/)([^?]+)(.*)", re.IGNORECASE | re.DOTALL)


class LoadConfig(dg.Config):
    replace: bool = Field(
        False, description="Overwrite what another store, or you, put in the destination."
    )


def destination_asset(settings: Settings, name: str, spec: dg.AssetSpec) -> dg.AssetsDefinition:
    @dg.multi_asset(name=settings.named(f"destination_{distinct_name(name)}"), specs=[spec])
    def destination(
        context: dg.AssetExecutionContext, config: LoadConfig
    ) -> dg.MaterializeResult[None]:
        try:
            current, snapshot = settings.read_spec(), open_store(settings.store.folder)
            address = Address.parse(destination_url(current, name))
            require_checked(context, snapshot)
            if is_of_older_spec(settings.store, snapshot, current):
                raise LoadError(SPEC_CHANGED)
            warn = context.log.warning
            loading = LoadContext.of(settings.store, snapshot, warn, replace=config.replace)
            counts = deliver_to(address, loading)
        except TreespecError as error:
            # A server that is down looks the same as one that is named wrongly.
            raise failure(context, "passing", str(error)) from None
        if faults := shortfalls(counts):
            message = f"{address.shown} {' and '.join(faults)}; the log says which"
            raise failure(context, "lasting", message)
        return dg.MaterializeResult(metadata={"url": address.shown, **counts})

    return destination


def is_of_older_spec(store: Store, snapshot: Snapshot, spec: TreeSpec) -> bool:
    """Whether the tables are behind because of a change to the spec, and not only of new files."""
    elsewhere: Any = {"batching": {"source", "schedule"}, "pipeline": True, "destinations": True}
    then, now = (each.model_dump(mode="json", exclude=elsewhere) for each in (snapshot.spec, spec))
    plan = plan_hash(spec)
    has_changed = then != now or manifest_of(snapshot).plan_hash != plan
    return has_changed and snapshot.id != snapshot_id(spec, store.ledger(), plan)


def destination_url(spec: TreeSpec, name: str) -> str:
    """With the environment's values filled in, and a DuckDB file's path made absolute."""
    if (written := spec.destinations.get(name)) is None:
        raise LoadError(f"the spec no longer has the destination {name}; reload the definitions")
    credentials = range(written.find("://"), written.rfind("@"))

    def fill(found: re.Match[str]) -> str:
        if (value := os.environ.get(found[1])) is None:
            raise LoadError(f"destinations.{name}: set the environment variable {found[1]}")
        is_secret = found.start() in credentials or written.endswith("password=", 0, found.start())
        return quote(value, safe="") if is_secret else value

    url = _VARIABLE.sub(fill, written)
    if relative := _RELATIVE_DUCKDB.fullmatch(url):
        return f"duckdb:///{quote(str(spec.folder / Path(unquote(relative[1]))))}{relative[2]}"
    return url
