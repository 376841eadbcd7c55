"""Runs one SQL statement on a store's tables, with Polars' SQL engine."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.operations.workbook import write_workbook
from treespec_core.spec.sql_checks import describe_sql_error
from treespec_core.store.store import Store, open_store

_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".parquet": lambda rows, path: rows.sink_parquet(path),
    ".csv": lambda rows, path: rows.sink_csv(path, quote_style="non_numeric"),
    ".xlsx": write_workbook,
}


def query(
    out: str | PathLike[str],
    sql: str,
    *,
    to: str | PathLike[str] | None = None,
    force: bool = False,
    limit: int | None = None,
    held: bool = False,
) -> pl.DataFrame:
    """Returns up to `limit` rows of the result. With `to`, saves it there and returns no row.

    With `held`, it reads the newest tables, even if a check holds them back.
    """
    if to:
        _check_target(Path(to), force)
    snapshot = Store.open(out).newest() if held else open_store(out)
    tables = {name: snapshot.table(name) for name in snapshot.catalog} | snapshot.derived_tables()
    try:
        rows = pl.SQLContext(tables).execute(sql)
        if limit is not None:
            rows = rows.head(limit)
        if not to:
            return rows.collect()
        _save(rows, Path(to))
        return pl.DataFrame(schema=rows.collect_schema())
    except pl.exceptions.PolarsError as error:
        raise TreespecError(f"cannot run the query: {describe_sql_error(error, tables)}") from None


def _check_target(path: Path, force: bool) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise TreespecError(f"end the name {path} in one of {', '.join(_WRITERS)}")
    if path.exists() and not force:
        raise TreespecError(f"{path} is already there; name another file, or pass --force")


def _save(rows: pl.LazyFrame, path: Path) -> None:
    """Writes the file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        _WRITERS[path.suffix.lower()](rows, draft := Path(folder, "draft"))
        draft.replace(path)
