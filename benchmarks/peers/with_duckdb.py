"""DuckDB's read_json, then unnest to one Parquet table for each list, with its parent's id."""

from collections.abc import Iterator
from typing import Any

import duckdb

from benchmarks.peers.job import OUT, PAGES


def leaves(steps: list[str], kind: Any) -> Iterator[tuple[list[str], Any]]:
    """Yields the path and type of each value or list in a struct."""
    if kind.id != "struct":
        yield steps, kind
        return
    for name, inner in kind.children:
        yield from leaves([*steps, name], inner)


def write(table: str, query: str) -> None:
    """`query` gives the columns `parent` and `item`."""
    database.sql(f"CREATE TABLE {table} AS {query}")
    columns = ["rowid AS _id", "parent AS _parent_id"]
    for steps, kind in leaves(["item"], database.table(table).types[-1]):
        value, name = ".".join(f'"{step}"' for step in steps), "_".join(steps[1:]) or "value"
        if kind.id == "list":
            write(
                f"{table}_{name}", f"SELECT rowid AS parent, unnest({value}) AS item FROM {table}"
            )
        else:
            columns.append(f'{value} AS "{name}"')
    path = OUT / "tables" / f"{table}.parquet"
    database.sql(f"SELECT {', '.join(columns)} FROM {table}").write_parquet(str(path))
    database.sql(f"DROP TABLE {table}")


(OUT / "tables").mkdir(parents=True)
database = duckdb.connect(config={"threads": 1, "temp_directory": str(OUT / "work")})
files = list(map(str, PAGES))
write(
    "releases",
    f"SELECT NULL::BIGINT AS parent, json AS item FROM read_json({files}, records=false)",
)
