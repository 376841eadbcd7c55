from treespec_core.cli import options
from treespec_core.cli.reporting import finish_run
from treespec_core.cli.terminal import progress_bars


def materialize(
    spec: options.Spec,
    out: options.Out,
    source: options.Source = None,
    workers: options.Workers = None,
    prune: options.Prune = False,
    param: options.Params = None,
    as_json: options.Json = False,
) -> None:
    """Flatten, combine and build trees as Dagster assets, with no server."""
    from treespec_core.pipeline.params import split_params
    from treespec_dagster.local import materializing
    from treespec_dagster.settings import Settings, store_at

    settings = Settings(spec, store_at(out), source, split_params(param or []), workers=workers)
    with progress_bars() as progress:
        report = materializing.materialize(settings, prune=prune, progress=progress)
    finish_run(report, as_json)
