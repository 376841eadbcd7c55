from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Annotated

from typer import Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, say, say_json, say_table

_FILES_SHOWN = 3

Since = Annotated[
    int,
    Option("--since", min=0, metavar="VERSION", help="The version that you have, or 0 for none."),
]
To = Annotated[
    Path | None,
    Option("--to", metavar="FOLDER", help="Write <table>.parquet for each that changed."),
]


def log(store: options.StoreFolder, as_json: options.Json = False) -> None:
    """List the versions, latest first, with the files that caused each and the rows it changed."""
    report = treespec_core.log(store)
    if as_json:
        say_json(report)
    for each in () if as_json else report.versions:
        more = each.file_count - len(shown := each.files[:_FILES_SHOWN])
        files = ", ".join(shown) + f" and {counted(more, 'more file')}" * (more > 0)
        say(f"Version {each.version}, {each.time}: {files or 'the spec or the steps'}")
        _say_counts(each.tables)
        say("")


def changes(
    store: options.StoreFolder, since: Since, to: To = None, as_json: options.Json = False
) -> None:
    """Show the net changes since a version, by _key."""
    report = treespec_core.changes(store, since, to=to)
    if as_json:
        say_json(report)
        return
    say(f"From version {since} to {report.version}{':' if report.tables else ' no row changed.'}")
    _say_counts(report.tables)
    if to:
        say(f"Wrote {counted(len(report.tables), 'file')} to {to}.")


def _say_counts(tables: Mapping[str, "treespec_core.ChangeCounts"]) -> None:
    if tables:
        rows = ([name, *astuple(counts)] for name, counts in sorted(tables.items()))
        say_table(["table", "inserted", "updated", "deleted", "moved"], rows)
