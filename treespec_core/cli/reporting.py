"""The reports of `status`, `run` and `materialize`, for a person to read."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import typer

from treespec_core.cli.fetch_command import tell_fetch
from treespec_core.cli.terminal import counted, place, printable, say, say_json, say_table, warn

if TYPE_CHECKING:
    from treespec_core import Drift, FailedCheck, RunReport, Status, UnmappedPath

_SHOWN = 10


def finish_run(report: "RunReport", as_json: bool) -> None:
    """Prints the report, and leaves with its exit status."""
    if report.fetched:
        tell_fetch(report.fetched, as_json)
    shares_a_screen = sys.stdout.isatty() and sys.stderr.isatty() and not as_json
    for line in () if shares_a_screen else _failures(report):
        warn(f"failed: {line}")
    if rejected := sum(each.count for each in report.rejects):
        warn(f"warning: {counted(rejected, 'value')} did not fit the type; see the table _rejects")
    for check in () if shares_a_screen else report.failed_checks:
        warn(f"failed: the check {_outcome(check)}")
    if broken := sum(each.count for each in report.broken_rules):
        table = "_quarantine" if report.quarantined else "_broken_rules"
        warn(f"warning: rules are broken in {counted(broken, 'place')}; see the table {table}")
    if report.drift:
        names = ", ".join(f"{each.table}.{each.column}" for each in report.drift[:_SHOWN])
        warn(f"warning: usually filled, and empty in the latest files: {names}")
    if report.removal_waits:
        warn("warning: the published version keeps what is to be removed until the checks pass")
    if as_json:
        say_json(report)
    elif report.files:
        _say_run(report)
    raise typer.Exit(0 if report.ok else 1)


def say_status(status: "Status") -> None:
    say("Files: " + ", ".join(f"{count:,} {state}" for state, count in status.files.items()))
    if status.tables_are_behind:
        say("The tables are behind these files: the last run has failed or has not finished.")
    _say_contents(status, None)
    _section("Unmapped paths", _unmapped(status.unmapped), None)
    _say_failed_checks(status)


def _say_run(report: "RunReport") -> None:
    counts = {
        "flattened": report.flattened,
        "unchanged": report.unchanged,
        "failed": len(report.failed),
        "vanished": len(report.vanished),
        "pruned": len(report.pruned),
    }
    done = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "none"
    tables = "" if report.combined else " The tables were up to date."
    say(f"Files: {done}, in {report.seconds:.1f} s.{tables}")
    if report.trees_built or report.trees_removed:
        say(f"Trees: {report.trees_built:,} built, {report.trees_removed:,} removed.")
    _section("The spec was inferred again, to fit new files", report.spec_changes, None)
    _say_contents(report, _SHOWN)
    new_paths = set(report.new_unmapped)
    new = [each for each in report.unmapped if each.path in new_paths]
    _section("New unmapped paths", _unmapped(new), _SHOWN)
    if known := len(report.unmapped) - len(new):
        say("", f"{counted(known, 'path')} unmapped as before; `treespec status` lists them.")
    _section("Skipped, since the name is not a document's", report.skipped, _SHOWN)
    steps = [
        f"{step.name}: {step.status}, {step.error or counted(step.rows or 0, 'row')}"
        for step in report.steps
    ]
    _section("Steps", steps, None)
    _say_failed_checks(report)


def _say_failed_checks(status: "Status") -> None:
    for check in status.failed_checks:
        say("", f"The check {_outcome(check)}{':' * bool(check.rows)}")
        if check.rows:
            cells = (
                [printable(v or "null" * (v is None)) for v in row.values()] for row in check.rows
            )
            say_table(list(check.rows[0]), cells)
    if status.failed_checks and status.version:
        stay = (
            f"Readers stay on version {status.version - 1}"
            if status.version > 1
            else "Nothing is published yet"
        )
        say("", f"Version {status.version} is held back. {stay}; `treespec query --held` reads it.")


def _outcome(check: "FailedCheck") -> str:
    outcome = (
        f"cannot be run: {check.error}" if check.error else f"gives {counted(check.count, 'row')}"
    )
    return f"{check.name} {outcome}"


def _say_contents(status: "Status", limit: int | None) -> None:
    columns: dict[str, Callable[[str], int]] = {
        "rows": lambda name: status.tables[name].rows,
        "duplicates": lambda name: status.tables[name].duplicates,
        "deleted": lambda name: status.tables[name].deleted,
        "without a key": lambda name: status.tables[name].keyless,
        "in quarantine": lambda name: status.quarantined.get(name, 0),
    }
    shown = {
        name: of for name, of in columns.items() if name == "rows" or any(map(of, status.tables))
    }
    if status.tables:
        say("")
        say_table(
            ["table", *shown],
            ([name, *(of(name) for of in shown.values())] for name in status.tables),
        )
    _section("Failed files", _failures(status), limit)
    _section("Vanished files, whose rows stay until a run with --prune", status.vanished, limit)
    removed = [f"{key}: {counted(rows, 'row')}" for key, rows in status.rows_removed.items()]
    _section("Changed files that took rows away", removed, limit)
    rejects = [
        f"{each.table}.{each.column}: {each.count:,}, such as {each.text!r} "
        f"({place(each.file, each.line)})"
        for each in status.rejects
    ]
    _section("Rejects", rejects, limit)
    broken = [
        f"{each.path}: {each.count:,}, first in {place(each.file, each.line)}: {each.cause}"
        for each in status.broken_rules
    ]
    _section("Broken rules", broken, limit)
    _section("Drift", list(map(_drift, status.drift)), limit)
    if any(each.moved_to for each in status.drift):
        say("  `treespec infer --update SPEC` adds a new path to the column that it belongs to.")
    unmatched = [
        f"{each.table}.{each.name}: {each.path}"
        + (f"; the files have {each.nearest}" if each.nearest else "")
        for each in status.unmatched
    ]
    _section("Paths that match nothing in any file", unmatched, limit)
    codes = [
        f"{each.table}.{each.column}: {counted(each.rows, 'row')} not in {each.code_list}: "
        f"{', '.join(each.codes)}"
        for each in status.unknown_codes
    ]
    _section(
        "Unknown codes and references"
        if any("." in each.code_list for each in status.unknown_codes)
        else "Unknown codes",
        codes,
        limit,
    )


def _drift(drift: "Drift") -> str:
    told = (
        f"{drift.table}.{drift.column} ({drift.path}) was {drift.usual_share:.0%} filled, and is "
        f"empty from {drift.since} on, in {counted(drift.files, 'file')}"
    )
    if drift.moved_to:
        told += f"; it is probably now at {' or '.join(drift.moved_to)}"
    return told + ", which is not redacted" * bool(drift.is_redacted and drift.moved_to)


def _failures(status: "Status") -> list[str]:
    kept = " (its last good rows are kept)"
    return [
        f"{place(each.file, each.line)}: {each.cause}{kept * each.keeps_rows}"
        for each in status.failed
    ]


def _unmapped(paths: Sequence["UnmappedPath"]) -> list[str]:
    return [
        f"{each.path}: {each.count:,}, first in {place(each.file, each.line)}" for each in paths
    ]


def _section(title: str, lines: Sequence[str], limit: int | None) -> None:
    if lines:
        say("", f"{title}:", *(f"  {line}" for line in lines[:limit]))
    if limit and len(lines) > limit:
        say(f"  and {len(lines) - limit:,} more; --json lists all")
