"""Tells the user's code from installed libraries, and finds the files that it came from."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from treespec_core.spec.user_modules import find_modules

_OURS = ("treespec_core", "treespec_dagster")
_LIBRARIES = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]


def library_version(module: str) -> str | None:
    """Returns a mark that changes when a library is installed again, or None for user code."""
    package = module.partition(".")[0]
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec is None or package == "__main__":
        return None
    if spec.origin in ("built-in", "frozen"):
        return sys.version
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    is_library = package in _OURS or any(map(place.is_relative_to, _LIBRARIES))
    return str(place.stat().st_mtime_ns) if is_library else None


def module_texts(namespace: Mapping[str, Any]) -> list[bytes]:
    """Reads the module that has these globals, and then the user's modules that it imports."""
    file = Path(namespace["__file__"]).absolute()
    packages = [each for each in (namespace.get("__package__") or "").split(".") if each]
    name = ".".join([*packages, file.stem]).removesuffix(".__init__")
    imported = find_modules(name, file.parents[len(packages)])
    return [file.read_bytes(), *(module.text for module in imported.values())]


@lru_cache(maxsize=256)
def functions_in(text: bytes) -> list[CodeType]:
    return with_nested(compile(text, "", "exec", dont_inherit=True))


def with_nested(code: CodeType) -> list[CodeType]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [code, *(nested for each in inner for nested in with_nested(each))]


def imported_inside(fn: FunctionType) -> Iterator[object]:
    """Yields the user's modules that the function imports as it runs, and libraries' versions."""
    for code in with_nested(fn.__code__):
        ops = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for place, op in enumerate(ops):
            if op.opname == "IMPORT_NAME":
                level, members = (each.argval for each in ops[place - 2 : place])
                version = not level and library_version(op.argval)
                yield version or __import__(op.argval, fn.__globals__, None, members, level)
