from typing import Annotated

from typer import Exit, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, say, say_json, warn

Table = Annotated[
    str | None,
    Option("--table", metavar="NAME", help="The records' table, if several have the key."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what would be removed.")]


def erase(
    store: options.StoreFolder,
    key: options.Keys,
    table: Table = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Remove a record from every file of the store, for good."""
    report = treespec_core.erase(store, key, table=table, dry_run=dry_run)
    for file, cause in report.failed.items():
        warn(f"failed: the tree of {file} may still have the record: {cause}")
    for name in report.failed_checks:
        warn(f"failed: the published version keeps the record until the check {name} passes")
    if as_json:
        say_json(report)
    else:
        _say_erased(report, "would erase" if dry_run else "erased")
    raise Exit(0 if report.ok else 1)


def _say_erased(report: "treespec_core.EraseReport", verb: str) -> None:
    for record in report.records:
        key = ", ".join(f"{name}={value}" for name, value in record.key.items())
        outcome = "already erased" if record.was_erased else "no file has it, so nothing is noted"
        if record.rows:
            outcome = (
                f"{verb} {counted(record.rows, 'row')} of {counted(len(record.files), 'file')}"
            )
        say(f"{record.table}: {key}: {outcome}")
    if report.steps_without_result:
        say(f"The next run makes the results of {', '.join(report.steps_without_result)} again.")
    if any(record.is_known for record in report.records):
        others = ["the source files", "backups", *report.out_of_reach]
        say(f"Treespec cannot reach {', '.join(others)}, or a destination before its next load.")
