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


def load(
    store: options.StoreFolder,
    url: Url,
    batch_size: BatchSize = None,
    as_json: options.Json = False,
) -> None:
    """Deliver the tables to PostgreSQL or DuckDB, or the records to OpenSearch."""
    from treespec_core import load as loading

    warnings = []

    def warn(message: str) -> None:
        warnings.append(message)
        terminal.warn(f"warning: {message}")

    statistics = loading.load(store, url, batch_size=batch_size, warn=warn)
    ok = not statistics.get("documents_refused")
    destination = loading.redact_url(url)
    if as_json:
        terminal.say_json(statistics, destination=destination, warnings=warnings, ok=ok)
    else:
        terminal.say(f"Loaded {destination}")
        terminal.say(*(f"  {name.replace('_', ' ')}: {n:,}" for name, n in statistics.items()))
    raise Exit(0 if ok else 1)
