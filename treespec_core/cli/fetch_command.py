from typing import TYPE_CHECKING

import typer

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, progress_bars, say, say_json, warn

if TYPE_CHECKING:
    from treespec_core import FetchReport


def fetch(spec: options.Spec, as_json: options.Json = False) -> None:
    """Download what is new at the spec's URLs."""
    with progress_bars() as progress:
        report = treespec_core.fetch(spec, progress=progress)
    tell_fetch(report, as_json)
    if as_json:
        say_json(report)
    raise typer.Exit(0 if report.ok else 1)


def tell_fetch(report: "FetchReport", only_failures: bool) -> None:
    for each in report.failed:
        warn(f"failed: {each.url}: {each.cause}")
    if only_failures:
        return
    new = f"{counted(len(report.files), 'new file')} ({report.bytes / 1e6:,.1f} MB)"
    counts = {"failed": len(report.failed), "not on the server": len(report.missing)}
    others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    say(
        f"Fetched: {new if report.files else 'nothing new'}{others}, "
        f"with {counted(report.requests, 'request')}, in {report.seconds:.1f} s."
    )
