from typing import Annotated

from typer import Argument, Exit, Option

from treespec_core.cli import options, terminal

Url = Annotated[
    str,
    Argument(
        metavar="URL",
        help="postgresql://user@host/database, duckdb:///file or opensearch+http(s)://host/index",
    ),
]
BatchSize = Annotated[
    int | None,
    Option("--batch-size", min=1, metavar="N", help="Rows or records to send at a time."),
]
Replace = Annotated[
    bool,
    Option("--replace", help="Overwrite what another store, or you, put in the destination."),
]


def load(
    store: options.StoreFolder,
    url: Url,
    replace: Replace = False,
    batch_size: BatchSize = None,
    as_json: options.Json = False,
) -> None:
    """Deliver the tables to PostgreSQL or DuckDB, or the records to OpenSearch."""
    from treespec_core import load as loading
    from treespec_core.load.destinations import shortfalls

    warnings = []

    def warn(message: str) -> None:
        warnings.append(message)
        terminal.warn(f"warning: {message}")

    statistics = loading.load(store, url, replace=replace, batch_size=batch_size, warn=warn)
    ok = not shortfalls(statistics)
    destination = loading.redact_url(url)
    if as_json:
        terminal.say_json(statistics, destination=destination, warnings=warnings, ok=ok)
    else:
        terminal.say(f"Loaded {destination}")
        terminal.say(*(f"  {name.replace('_', ' ')}: {n:,}" for name, n in statistics.items()))
    raise Exit(0 if ok else 1)
