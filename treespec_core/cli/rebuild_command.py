from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, progress_bars, say, say_json, warn

_TABLES_HELP = "A folder of edited <table>.parquet files, to use in place of the store's."
_FRESH_HELP = "Take it that the edited tables were read after the last run."
_FORCE_HELP = "Replace files that were edited, or that Treespec did not write."


def rebuild(
    store: options.StoreFolder,
    to: Annotated[Path, Option("--to", metavar="FOLDER", help="Where the documents go.")],
    original: Annotated[bool, Option("--original", help="As each was before dedup.")] = False,
    tables: Annotated[Path | None, Option("--tables", metavar="FOLDER", help=_TABLES_HELP)] = None,
    fresh: Annotated[bool, Option("--fresh", help=_FRESH_HELP)] = False,
    force: Annotated[bool, Option("--force", help=_FORCE_HELP)] = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Write each file's document from the tables."""
    with progress_bars() as progress:
        report = treespec_core.rebuild(
            store,
            to,
            original=original,
            tables=tables,
            fresh=fresh,
            force=force,
            workers=workers,
            progress=progress,
        )
    for key, cause in report.failed.items():
        warn(f"failed: {key}: {cause}")
    if as_json:
        say_json(report)
    else:
        say(f"Wrote {counted(report.built, 'document')} to {to}.")
    if tables and not as_json:
        say(
            f"Edits: {counted(report.changed_cells, 'cell')} changed, "
            f"{counted(report.added_rows, 'row')} added and {report.removed_rows:,} removed, "
            f"in {counted(len(report.documents), 'document')}.",
            *(f"  {key}" for key in report.documents),
        )
    raise Exit(0 if report.ok else 1)
