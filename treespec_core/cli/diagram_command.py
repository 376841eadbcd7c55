from typing import Annotated

from typer import Option

import treespec_core
from treespec_core.cli import options
from treespec_core.cli.terminal import say, say_json


def diagram(
    spec: options.Spec,
    keys: Annotated[bool, Option("--keys", help="Leave out columns that are not keys.")] = False,
    as_json: options.Json = False,
) -> None:
    """Draw the tables and their keys as a Mermaid diagram."""
    text = treespec_core.diagram(spec, keys_only=keys)
    if as_json:
        say_json({"mermaid": text})
    else:
        say(*text.splitlines())
