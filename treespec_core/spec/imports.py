"""Imports the objects that a spec names, always from the source text that is hashed.

Python runs a module once for each process and name. A long-lived process would thus run old code
after an edit, or one spec's `my_hooks` for another's. Such modules are imported again here.
"""

import importlib
import pkgutil
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from treespec_core.errors import SpecError
from treespec_core.spec import IMPORTED_AT
from treespec_core.spec.user_modules import Modules, UserModule, find_modules, needed_by

_lock = threading.RLock()
_imported_from: dict[str, Modules] = {}
"""For each of the user's modules, the source it was imported from, with that of its imports."""


def import_object(path: str, folder: Path) -> Any:
    """Imports `module:name`, looking beside the spec first."""
    return _import(path, folder)[0]


def source_texts(path: str, folder: Path) -> list[bytes]:
    """Returns the source of an import path's module, and of the user's modules that it imports."""
    return [module.text for _, module in sorted(_import(path, folder)[1].items())]


def _import(path: str, folder: Path) -> tuple[Any, Modules]:
    name = path.partition(":")[0] if ":" in path else path.rpartition(".")[0]
    with _lock:
        sys.path[:] = [str(folder), *(each for each in sys.path if each != str(folder))]
        importlib.invalidate_caches()
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        try:
            # A running script cannot be imported again, so its first source is kept.
            is_known_script = name == "__main__" and name in _imported_from
            modules = _imported_from[name] if is_known_script else find_modules(name, folder)
            _forget_outdated(modules)
            return pkgutil.resolve_name(path), modules
        except Exception as error:
            raise SpecError(f"cannot import {path}: {type(error).__name__}: {error}") from error


def _forget_outdated(modules: Modules) -> None:
    for name in modules:
        needed = needed_by(name, modules)
        known = _imported_from.get(name)
        is_current = known == needed if known else all(map(_is_as_imported, needed.values()))
        if not is_current and name != "__main__" and (old := sys.modules.pop(name, None)):
            package, _, attribute = name.rpartition(".")
            if getattr(sys.modules.get(package), attribute, None) is old:
                delattr(sys.modules[package], attribute)
        _imported_from[name] = needed


def _is_as_imported(module: UserModule) -> bool:
    """Whether a module that the program may have imported by itself has this very text."""
    if not (loaded := sys.modules.get(module.name)):
        return True
    is_same_file = Path(getattr(loaded, "__file__", None) or "").resolve() == module.file
    return is_same_file and module.file.stat().st_ctime < IMPORTED_AT


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Compiles the source, since cached bytecode misses a same-size edit within one second."""
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in _imported_from else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec
