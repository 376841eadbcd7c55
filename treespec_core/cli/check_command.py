from typing import Annotated

from typer import Exit, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, progress_bars, say, say_json

Repair = Annotated[
    bool, Option("--repair", help="Mend what the source files or the rest of the store allow.")
]


def check(
    store: options.StoreFolder, repair: Repair = False, as_json: options.Json = False
) -> None:
    """Read every stored file against its checksum."""
    with progress_bars() as progress:
        report = treespec_core.check(store, repair=repair, progress=progress)
    if as_json:
        say_json(report)
        raise Exit(0 if report.ok else 1)
    say(*(f"mended: {name}" for name in report.mended))
    say(*(f"damaged: {name} {state}" for name, state in report.damaged.items()))
    say(
        *(f"lost: {key}: its source cannot be read, so {what}" for key, what in report.lost.items())
    )
    say(f"Checked {counted(report.checked, 'file')}: {len(report.damaged) or 'none'} damaged.")
    if report.damaged:
        say("Run again, or restore it from a backup." if repair else "Add --repair to mend it.")
    raise Exit(0 if report.ok else 1)
