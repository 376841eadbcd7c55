from typer import Exit

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, place, progress_bars, say, say_json, warn


def verify(
    store: options.StoreFolder, workers: options.Workers = None, as_json: options.Json = False
) -> None:
    """Rebuild every original and compare it with its source."""
    with progress_bars() as progress:
        report = treespec_core.verify(store, workers=workers, progress=progress)
    if as_json:
        say_json(report)
        raise Exit(0 if report.ok else 1)
    for key, first in report.different.items():
        since = " (the source has changed since the last run)" * (key in report.changed)
        say(
            f"{place(key, first.line)}: differs at {first.path}{since}",
            f"  source:  {first.in_source}",
            f"  rebuilt: {first.in_rebuilt}",
        )
    say(*(f"{key}: not checked: {cause}" for key, cause in report.unchecked.items()))
    if report.erased:
        say(f"{counted(len(report.erased), 'file')} compared without erased records.")
    if not (report.same or report.different or report.unchecked):
        warn("error: the store has no file, so nothing was verified")
    different, unchecked = len(report.different), len(report.unchecked)
    say(f"Files: {report.same:,} the same, {different:,} different, {unchecked:,} not checked.")
    raise Exit(0 if report.ok else 1)
