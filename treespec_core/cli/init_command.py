import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

from treespec_core import TreespecError
from treespec_core.cli.schema_command import schema_text
from treespec_core.cli.terminal import say

_STARTER = Path(__file__).with_name("starter")
_SCHEMA = "spec.schema.json"


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to put it.")] = Path(),
) -> None:
    """Write a working example to start from: a spec, and made-up files for it."""
    spec = folder / "spec.yaml"
    for path in (spec, folder / "exports", folder / _SCHEMA):
        if path.exists() or path.is_symlink():
            raise TreespecError(
                f"{path} is already there; name a new folder: treespec init example"
            )
    shutil.copytree(_STARTER / "exports", folder / "exports")
    (folder / _SCHEMA).write_text(schema_text())
    spec.write_text(
        f"# yaml-language-server: $schema={_SCHEMA}\n{(_STARTER / spec.name).read_text()}"
    )
    arguments = shlex.join([str(spec), "--out", str(folder / "out")])
    say(
        f"Wrote {spec} and {folder / 'exports'}. Try one of these:",
        f"  treespec run {arguments}",
        f"  treespec ui {arguments}",
    )
