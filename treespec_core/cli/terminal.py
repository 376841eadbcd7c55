"""Reports go to standard output; progress and warnings go to standard error."""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from treespec_core import Progress

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from documents and file names must not steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def warn(message: str, *, keep_lines: bool = False) -> None:
    for line in message.split("\n") if keep_lines else [message]:
        print(printable(line), file=sys.stderr)


def say_json(report: Any) -> None:
    """Prints a mapping, or a report's fields with its `ok`."""
    fields = report if isinstance(report, dict) else dataclasses.asdict(report)
    print(json.dumps(fields | ({"ok": report.ok} if hasattr(report, "ok") else {}), indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    """Numbers are aligned on the right."""
    rows = list(rows)
    texts = [
        header,
        *([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    is_number = [any(isinstance(row[at], int) for row in rows) for at in range(len(header))]
    for line in texts:
        cells = zip(line, widths, is_number, strict=True)
        say(
            "  ".join(
                f"{cell:{'>' if right else '<'}{width}}" for cell, width, right in cells
            ).rstrip()
        )


def place(file: str, line: int | None) -> str:
    return f"{file}, line {line}" if line else file


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress_bars() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        "{task.description}", *columns, console=Console(stderr=True), transient=True
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield show
