import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import printable, say, say_json, warn

_MOST_ROWS = 1000

To = Annotated[
    Path | None, Option("--to", metavar="FILE", help="Write a .parquet, .csv or .xlsx file.")
]


def query(
    store: options.StoreFolder,
    sql: Annotated[str, Argument(metavar="SQL", help="One statement, in Polars' SQL.")],
    to: To = None,
    force: Annotated[bool, Option("--force", help="With --to, replace the file.")] = False,
    held: Annotated[
        bool, Option("--held", help="Read the version that a check holds back.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print every row, as JSON.")] = False,
) -> None:
    """Print the result of a SQL query on the tables, or write it to a file."""
    limit = None if to or as_json else _MOST_ROWS + 1
    rows = treespec_core.query(store, sql, to=to, force=force, limit=limit, held=held)
    if to:
        say(f"Wrote {to}.")
    elif as_json:
        say_json({"rows": json.loads(rows.write_json())})
    else:
        columns = [_aligned(each.name, each.head(_MOST_ROWS).to_list()) for each in rows]
        say(*("  ".join(line).rstrip() for line in zip(*columns, strict=True)))
        if rows.height > _MOST_ROWS:
            warn(f"These are the first {_MOST_ROWS:,} rows; --to and --json give all.")


def _aligned(name: str, values: list[object]) -> list[str]:
    texts = [printable("null" if each is None else str(each)) for each in (name, *values)]
    is_number = any(isinstance(each, int | float | Decimal) for each in values)
    width = max(map(len, texts))
    return [each.rjust(width) if is_number else each.ljust(width) for each in texts]
