from typing import Annotated

from typer import Option

from treespec_core.cli import options
from treespec_core.cli.terminal import say, say_json


def diagram(
    spec: options.Spec,
    keys: Annotated[bool, Option("--keys", help="Leave out columns that are not keys.")] = False,
    as_json: options.Json = False,
) -> None:
    """Draw the tables and their keys as a Mermaid diagram."""
    from treespec_core.operations.job import prepare
    from treespec_core.spec.diagram import mermaid_diagram

    text = mermaid_diagram(prepare(spec), keys_only=keys)
    if as_json:
        say_json({"mermaid": text})
    else:
        say(*text.splitlines())
