from typing import Annotated

from typer import Argument, Exit, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import say, say_json, warn

Url = Annotated[
    str,
    Argument(
        metavar="URL",
        help="postgresql://user@host/database, duckdb:///file, opensearch+http(s)://host/index,"
        " delta:///folder, delta+s3://bucket/prefix or iceberg://catalog/namespace",
    ),
]
BatchSize = Annotated[
    int | None,
    Option("--batch-size", min=1, metavar="N", help="Rows or records to send at a time."),
]
Full = Annotated[
    bool,
    Option("--full", help="Compare every row, whatever version the destination holds."),
]


def load(
    store: options.StoreFolder,
    url: Url,
    replace: options.Replace = False,
    full: Full = False,
    batch_size: BatchSize = None,
    as_json: options.Json = False,
) -> None:
    """Bring a database, a search index or a lakehouse up to date with the store."""
    report = treespec_core.load.load(
        store,
        url,
        replace=replace,
        full=full,
        batch_size=batch_size,
        warn=lambda m: warn(f"warning: {m}"),
    )
    if as_json:
        say_json(
            {
                **report,
                "destination": report.destination,
                "warnings": report.warnings,
                "ok": report.ok,
            }
        )
    else:
        say(f"Loaded {report.destination}")
        say(*(f"  {name.replace('_', ' ')}: {n:,}" for name, n in report.items()))
    raise Exit(0 if report.ok else 1)
