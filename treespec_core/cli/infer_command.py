import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import counted, progress_bars, say, say_json, warn

Sources = Annotated[
    list[str] | None, Argument(metavar="SOURCE...", help="Globs in quotes, folders or URLs.")
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="SPEC", help="Where the spec goes. By default it is printed."),
]
Xsd = Annotated[Path | None, Option("--xsd", metavar="FILE", help="A local XML Schema to follow.")]
Roots = Annotated[
    list[str] | None,
    Option("--root", metavar="NAME", help="With --xsd, a root element. May be repeated."),
]
Update = Annotated[
    Path | None,
    Option("--update", metavar="SPEC", help="Add new paths to this spec, and keep its edits."),
]
Sample = Annotated[
    int | None,
    Option("--sample", min=1, metavar="N", help="Read only N files, evenly spread over all."),
]
Dtd = Annotated[
    Path | None,
    Option("--dtd", metavar="FILE", exists=True, dir_okay=False, help="A DTD with the entities."),
]
Format = Annotated[
    Literal["xml", "json", "jsonl"] | None,
    Option("--format", help="How to read files whose names do not say."),
]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="The spec's name.")]
Force = Annotated[
    bool, Option("--force", help="With -o, replace a file that is edited or not a spec.")
]
Examples = Annotated[bool, Option("--examples", help="Show a value beside each field.")]


def infer(
    sources: Sources = None,
    output: Output = None,
    xsd: Xsd = None,
    root: Roots = None,
    update: Update = None,
    sample: Sample = None,
    dtd: Dtd = None,
    format: Format = None,
    name: Name = None,
    examples: Examples = False,
    force: Force = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Write a spec from documents, from a schema, or from both."""

    with progress_bars() as progress:
        report = treespec_core.infer(
            sources or (),
            output=output,
            xsd=xsd,
            roots=root or (),
            update=update,
            sample=sample,
            dtd=dtd,
            format=format,
            name=name,
            examples=examples,
            force=force,
            workers=workers,
            progress=progress,
        )
    for key, cause in report.left_out.items():
        warn(f"left out: {key}: {cause}")
    if as_json:
        say_json(report)
    elif not (saved := output or update):
        sys.stdout.buffer.write(report.spec.encode())
    elif report.changes:
        say(*report.changes, f"Updated {saved}.")
    elif update:
        say(f"Found nothing to add to {saved}.")
    else:
        fields = counted(sum(map(len, report.tables.values())), "column")
        say(f"Wrote {saved}: {counted(len(report.tables), 'table')}, {fields}.")
    raise Exit(0 if report.ok else 1)
