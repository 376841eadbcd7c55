"""The command line. Each command imports the engine only when it runs."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from treespec_core import CombineError, DamageError, TreespecError
from treespec_core.cli import (
    check_command,
    diagram_command,
    erase_command,
    explain_command,
    fetch_command,
    infer_command,
    init_command,
    load_command,
    log_command,
    materialize_command,
    query_command,
    rebuild_command,
    run_command,
    schema_command,
    status_command,
    ui_command,
    verify_command,
)
from treespec_core.cli.terminal import say_json, warn

app = typer.Typer(
    help="Nested XML and JSON files to typed, deduplicated tables, and back.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    init_command.init,
    run_command.run,
    fetch_command.fetch,
    materialize_command.materialize,
    ui_command.ui,
    infer_command.infer,
    rebuild_command.rebuild,
    verify_command.verify,
    status_command.status,
    query_command.query,
    explain_command.explain,
    log_command.log,
    log_command.changes,
    check_command.check,
    erase_command.erase,
    diagram_command.diagram,
    load_command.load,
    schema_command.schema,
):
    app.command()(command)


def _say_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # It is slow to import.

        print(f"treespec {version('treespec')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_say_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _allow_any_text() -> None:
    """Under an ASCII locale Python cannot name most files, and only a new start changes that."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _allow_any_text()
    logging.basicConfig(format="warning: %(message)s")
    # Imports make many objects and little garbage. The default spends a tenth of start-up on them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Nor is there a gain in looking for garbage at the end.
    # Polars gives freed memory back so soon that each batch would have the kernel clear it again.
    # With few arenas, what one of its threads has freed serves the next.
    arenas = max(1, (os.cpu_count() or 1) // 2)
    settings = f"dirty_decay_ms:10000,muzzy_decay_ms:0,narenas:{arenas}"
    os.environ.setdefault("_RJEM_MALLOC_CONF", settings)
    try:
        app()
    except CombineError as error:
        warn(f"error: {error}\nThe published tables are as they were.", keep_lines=True)
        if "--json" in sys.argv:
            say_json({"ok": False, "error": str(error)})
        sys.exit(1)
    except DamageError as error:
        warn(f"error: {error}")
        sys.exit(1)
    except TreespecError as error:
        warn(f"error: {error}", keep_lines=True)
        sys.exit(2)
    except OSError as error:
        warn(f"error: {error}; mend that and run the same command again")
        sys.exit(1)
