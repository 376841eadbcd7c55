import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treespec_core import TreespecError
from treespec_core.cli.schema_command import schema_text
from treespec_core.cli.terminal import say

_READY = Path(__file__).with_name("ready")
_SPEC, _SCHEMA = "spec.yaml", "spec.schema.json"
_NAMES = sorted(path.parent.name for path in _READY.glob(f"*/{_SPEC}"))


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to put it.")] = Path(),
    name: Annotated[
        str, Option("--from", metavar="NAME", help=f"The ready spec: {', '.join(_NAMES)}.")
    ] = "patients",
) -> None:
    """Write a working example to start from: a ready spec, and made-up files for it."""
    if name not in _NAMES:
        raise TreespecError(f"there is no ready spec {name!r}; choose from {', '.join(_NAMES)}")
    parts = sorted(path for path in (_READY / name).iterdir() if path.name != "__pycache__")
    for path in (*(folder / part.name for part in parts), folder / _SCHEMA):
        if path.exists() or path.is_symlink():
            raise TreespecError(
                f"{path} is already there; name a new folder: treespec init example"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        (shutil.copytree if part.is_dir() else shutil.copyfile)(part, folder / part.name)
    (folder / _SCHEMA).write_text(schema_text())
    spec = folder / _SPEC
    spec.write_bytes(f"# yaml-language-server: $schema={_SCHEMA}\n".encode() + spec.read_bytes())
    arguments = shlex.join([str(spec), "--out", str(folder / "out")])
    data = " and ".join(str(folder / part.name) for part in parts if part.is_dir())
    say(
        f"Wrote {spec} and {data}. Try one of these:",
        f"  treespec run {arguments}",
        f"  treespec ui {arguments}",
    )
