from typer import Exit

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import place, say, say_json


def explain(
    store: options.StoreFolder,
    key: options.Keys,
    as_json: options.Json = False,
) -> None:
    """Show every copy of a record, which one won, and why."""
    report = treespec_core.explain(store, key)
    if as_json:
        say_json(report)
    for record in () if as_json else report.records:
        say(
            f"{record.table}: " + ", ".join(f"{name}={value}" for name, value in record.key.items())
        )
        for event in record.events:
            _say_event(event)
        say(f"  Why: {record.reason}.")
    raise Exit(0 if report.ok else 1)


def _say_event(event: "treespec_core.Occurrence") -> None:
    fate = {"notice": "deletion notice", "kept": "winner"}.get(event.fate, event.fate)
    when = "".join(f", {name} {value}" for name, value in event.order_by.items() if value)
    say(f"  {fate}: {place(event.file, event.line)}{when}")
    for name, (was, now) in event.changes.items():
        if name not in event.order_by:
            say(f"      {name}: {_shown(was)} -> {_shown(now)}")
    if event.rows_below:
        say(
            "      rows below: "
            + ", ".join(f"{count} {name}" for name, count in event.rows_below.items())
        )


def _shown(value: str | None) -> str:
    return "null" if value is None else repr(value if len(value) <= 200 else f"{value[:200]}...")
