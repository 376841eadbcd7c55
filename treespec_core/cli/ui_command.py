import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import say

_MANUAL_HELP = "Start with the sensors and the schedule switched off."
_FRESH_HELP = "How long the feed may be quiet before its check fails. 0 for no check."


def ui(
    spec: options.Spec,
    out: options.Out,
    source: options.Source = None,
    port: Annotated[int, Option("--port", min=1, max=65535, metavar="N")] = 3000,
    manual: Annotated[bool, Option("--manual", help=_MANUAL_HELP)] = False,
    preview: Annotated[
        int, Option("--preview", min=0, metavar="ROWS", help="Show each table's first rows.")
    ] = 0,
    fresh_hours: Annotated[
        float, Option("--fresh-hours", min=0, metavar="N", help=_FRESH_HELP)
    ] = 72,
    no_fetch: options.NoFetch = False,
    param: options.Params = None,
) -> None:
    """Serve Dagster's web UI on this machine, and keep the store current."""
    from treespec_dagster.local.serving import serve

    def on_ready(address: str, log: Path) -> None:
        say(f"Dagster is at {address}", f"Its log is {log}. Press Ctrl-C to stop.")
        sys.stdout.flush()

    arguments = {
        "spec": str(spec.absolute()),
        "out": treespec_core.Store(out).url,
        "source": treespec_core.absolute_patterns(source or []),
        "params": param or [],
        "automate": not manual,
        "fetch": not no_fetch,
        "preview_rows": preview,
        "fresh_hours": fresh_hours or None,
        "interval_seconds": 10,
        "settle_seconds": 5,
    }
    serve(arguments, port, on_ready)
