"""Finds the source of a user's module, and of the user's other modules that it imports."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

_NOT_THE_USERS = {*sys.stdlib_module_names, "treespec_core", "treespec_dagster"}
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


@dataclass(frozen=True)
class UserModule:
    name: str
    file: Path
    text: bytes


Modules = dict[str, UserModule]


def find_modules(name: str, folder: Path) -> Modules:
    """Returns a module and those it imports from its folder or, in a library, its package."""
    top = name.partition(".")[0]
    if top == "__main__":
        script = getattr(sys.modules[top], "__file__", None)
        if not script or not Path(script).is_file():
            return {}
        root, first = Path(script).parent, _read(top, Path(script))
        found, queue = {top: first}, [*_imports(first)]
    else:
        root, found, queue = _root_of(name, folder), {}, [*_with_packages(name)]
    for each in queue:
        package = each.partition(".")[0]
        is_library = package != top and root.name in _LIBRARY_FOLDERS
        if each in found or package in _NOT_THE_USERS or is_library:
            continue
        if file := _file_of(each, root):
            found[each] = _read(each, file)
            queue += _imports(found[each])
    return found


def needed_by(name: str, modules: Modules) -> Modules:
    """Returns the module, and those among `modules` that it imports, directly or not."""
    needed, queue = {}, [name]
    for each in queue:
        if each in modules and each not in needed:
            needed[each] = modules[each]
            queue += _imports(modules[each])
    return needed


def _root_of(name: str, folder: Path) -> Path:
    """Returns the folder that the module's dotted name starts in."""
    if any(_file_of(each, folder) for each in _with_packages(name)):
        return folder
    if not (spec := find_spec(name.partition(".")[0])):
        return folder
    return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or "")).parent


def _file_of(name: str, root: Path) -> Path | None:
    path = root.joinpath(*name.split("."))
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)


def _read(name: str, file: Path) -> UserModule:
    return UserModule(name, file.resolve(), file.read_bytes())


@lru_cache(maxsize=1024)
def _imports(module: UserModule) -> list[str]:
    """Returns every name that may be a module which this one imports, also inside functions."""
    package = module.name if module.file.stem == "__init__" else module.name.rpartition(".")[0]
    names = [module.name]
    for node in ast.walk(ast.parse(module.text, module.file)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{base}.{alias.name}" for alias in node.names]
    return [each for name in names for each in _with_packages(name)]


def _with_packages(name: str) -> Iterator[str]:
    parts = name.split(".")
    return (".".join(parts[:length]) for length in range(1, len(parts) + 1))
