"""The spec's destinations, as assets below the tables."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

import dagster as dg

from treespec_core.errors import TreespecError
from treespec_core.load import LoadError, load, redact_url
from treespec_core.spec.tree_spec import TreeSpec
from treespec_dagster.asset_specs import distinct_name
from treespec_dagster.failures import failure
from treespec_dagster.settings import Settings

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_RELATIVE_DUCKDB = re.compile(r"duckdb:///(?!/)([^?]+)(.*)", re.IGNORECASE | re.DOTALL)


def destination_asset(settings: Settings, name: str, spec: dg.AssetSpec) -> dg.AssetsDefinition:
    @dg.multi_asset(name=settings.named(f"destination_{distinct_name(name)}"), specs=[spec])
    def destination(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        try:
            url = destination_url(settings.read_spec(), name)
            counts = load(settings.store.folder, url, warn=context.log.warning)
        except TreespecError as error:
            # A server that is down looks the same as one that is named wrongly.
            raise failure(context, "passing", str(error)) from None
        if refused := counts.get("documents_refused"):
            message = f"{redact_url(url)} refused {refused:,} document(s); the log names each"
            raise failure(context, "lasting", message)
        return dg.MaterializeResult(metadata={"url": redact_url(url), **counts})

    return destination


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
