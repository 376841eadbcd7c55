import shlex

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.reporting import finish_run
from treespec_core.cli.terminal import progress_bars, say


def materialize(
    spec: options.Spec,
    out: options.Out,
    source: options.Source = None,
    workers: options.Workers = None,
    prune: options.Prune = False,
    replace: options.Replace = False,
    no_fetch: options.NoFetch = False,
    param: options.Params = None,
    as_json: options.Json = False,
) -> None:
    """Flatten, combine and build trees as Dagster assets, with no server."""
    from treespec_core.pipeline import split_params
    from treespec_dagster.local import materializing
    from treespec_dagster.settings import Settings

    store, params = treespec_core.Store(out), split_params(param or [])
    settings = Settings(spec, store.url, source, params, workers=workers, fetch=not no_fetch)
    with progress_bars() as progress:
        report = materializing.materialize(
            settings, prune=prune, replace=replace, progress=progress
        )
    try:
        finish_run(report, as_json)
    finally:
        if not as_json:
            sources = (word for each in source or () for word in ("--source", each))
            given = (word for each in param or () for word in ("--param", each))
            command = ["treespec", "ui", str(spec), "--out", out, *sources, *given]
            inside = out.rstrip("/")
            say(
                "",
                f"The tables are in {inside}/tables, as Parquet files."
                if store.has_export()
                else f"To look at the tables: {shlex.join(['treespec', 'query', out])} SQL",
                f"Each file's document, after dedup, is in {inside}/trees.",
                f"To see the lineage and the runs: {shlex.join(command)}",
            )
