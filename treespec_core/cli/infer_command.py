import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from treespec_core.cli import options
from treespec_core.cli.terminal import counted, progress_bars, say, say_json, warn
from treespec_core.errors import TreespecError

if TYPE_CHECKING:
    from treespec_core.inference import Summary
    from treespec_core.inference.published import Published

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
    name: Name = None,
    examples: Examples = False,
    force: Force = False,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Write a spec from documents, from a schema, or from both."""
    from treespec_core.inference import describe_changes, infer_spec, left_out
    from treespec_core.inference.update import spec_from_text, update_spec
    from treespec_core.inference.xsd import declared_roots
    from treespec_core.operations.job import patterns_of
    from treespec_core.spec.routes import split_tag
    from treespec_core.spec.schema import Schema
    from treespec_core.spec.tree_spec import TreeSpec
    from treespec_core.store.spec_file import EditedError, SpecFile

    if not (sources or xsd or update):
        raise TreespecError("there is nothing to go by: give a source, or --xsd")
    if root and not xsd:
        raise TreespecError("--root chooses among a schema's elements; give --xsd too")
    if update and (dtd or name):
        raise TreespecError("--update keeps the spec's own meta; set name and dtd there")
    output = output or update
    is_in_place = bool(update and output and update.resolve() == output.resolve())
    is_guarded = not (force or is_in_place)
    if output and is_guarded:
        _refuse_to_replace(output, SpecFile(output).text)
    old = TreeSpec.from_yaml(update) if update else None
    patterns, folder = sources or [], Path()
    if old and not (sources or xsd):
        patterns, folder = patterns_of(old), old.folder
    summary = _observe(patterns, folder, sample, old.dtd_path if old else dtd, workers)
    known = Schema(old).root.elements if old else []
    seen = [*known, *(split_tag(tag)[1] for _, tag in summary.files)]
    declared = declared_roots(xsd, root or [], seen) if xsd else []

    # Reading the sources took time, in which the spec may have been edited.
    file = SpecFile(output) if output else None
    if update:
        old, published = TreeSpec.from_yaml(update), _names_published_with(update)
        text = update.read_text("utf-8-sig")
        text = update_spec(
            text, old.folder, summary, examples=examples, declared=declared, published=published
        )
    else:
        name = name or _name(output or xsd)
        globs = [_as_seen_from(output, pattern) for pattern in patterns]
        entities = _as_seen_from(output, str(dtd)) if dtd else None
        text = infer_spec(summary, name, globs, examples=examples, dtd=entities, declared=declared)
    new = spec_from_text(text, folder)
    if output and file and text != file.text:
        if is_guarded:
            _refuse_to_replace(output, file.text, text)
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.write(text)
        except EditedError:
            raise TreespecError(
                f"{output} was edited just now, and is left as it is; try again"
            ) from None

    odd, tables = left_out(summary, declared, known), Schema(new).tables
    changes = describe_changes(old, new) if old else []
    for key, cause in odd.items():
        warn(f"left out: {key}: {cause}")
    if as_json:
        columns = {name: list(table.fields) for name, table in tables.items()}
        say_json({"spec": text, "tables": columns, "changes": changes, "left_out": odd})
    elif not output:
        sys.stdout.buffer.write(text.encode())
    elif old:
        say(*changes, f"Updated {output}." if changes else f"Found nothing to add to {output}.")
    else:
        fields = counted(sum(len(table.fields) for table in tables.values()), "column")
        say(f"Wrote {output}: {counted(len(tables), 'table')}, {fields}.")
    raise Exit(1 if odd else 0)


def _refuse_to_replace(path: Path, old: str | None, new: str | None = None) -> None:
    from treespec_core.inference.spec_text import may_replace

    if old and not may_replace(old, new):
        raise TreespecError(
            f"{path} is not an unedited inferred spec, and would be lost; name another file, "
            "add to a spec with --update, or replace it with --force"
        )


def _names_published_with(spec: Path) -> "Published | None":
    from treespec_core.operations.own_spec import published_names
    from treespec_core.store.store import Store

    store = Store(spec.parent)
    return published_names(store) if spec.name == store.inferred_spec.name else None


def _observe(
    patterns: list[str], folder: Path, sample: int | None, dtd: Path | None, workers: int | None
) -> "Summary":
    from treespec_core.operations.in_memory import no_files
    from treespec_core.operations.own_spec import observe_files
    from treespec_core.sources.finding import find_sources

    files = find_sources(patterns, folder).files
    if patterns and not files:
        raise no_files(patterns)
    if sample and sample < len(files):
        files = [files[index * (len(files) - 1) // max(sample - 1, 1)] for index in range(sample)]
    with progress_bars() as progress:
        return observe_files(files, workers, dtd, progress)


def _name(file: Path | None) -> str:
    return (file and re.sub(r"\W+", "_", file.stem, flags=re.ASCII).strip("_")) or "documents"


def _as_seen_from(spec: Path | None, pattern: str) -> str:
    """A spec's relative paths start at its folder, which a printed spec does not have yet."""
    from treespec_core.operations.job import absolute_patterns

    (absolute,) = absolute_patterns(pattern)
    if not spec or absolute == pattern:
        return absolute
    return os.path.relpath(absolute, spec.absolute().parent)
