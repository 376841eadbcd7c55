from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.reporting import finish_run
from treespec_core.cli.terminal import progress_bars

_SPEC_HELP = "The spec's YAML file. Without one, a spec is inferred and saved as DIR/spec.yaml."


def run(
    out: options.Out,
    spec: Annotated[Path | None, Argument(metavar="[SPEC]", help=_SPEC_HELP)] = None,
    source: options.Source = None,
    workers: options.Workers = None,
    prune: options.Prune = False,
    trees: Annotated[bool, Option("--trees", help="Also keep documents in DIR/trees.")] = False,
    no_fetch: options.NoFetch = False,
    param: options.Params = None,
    as_json: options.Json = False,
) -> None:
    """Fetch, flatten what is new or changed, then combine."""
    from treespec_core.pipeline import split_params

    with progress_bars() as progress:
        report = treespec_core.run(
            spec,
            out,
            source=source,
            workers=workers,
            prune=prune,
            trees=trees,
            fetch=not no_fetch,
            params=split_params(param or []),
            progress=progress,
        )
    finish_run(report, as_json)
