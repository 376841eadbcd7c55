"""What a function's code names outside itself."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_LIBRARY_FOLDERS = [
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
]


def installed_at(module: str) -> str | None:
    """A mark that changes when a library is installed again. The user's own code has none."""
    package = module.partition(".")[0]
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    if spec.origin in ("built-in", "frozen"):
        return sys.version
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    installed = any(place.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
    return str(place.stat().st_mtime_ns) if installed else None


def references(fn: FunctionType) -> dict[str, object]:
    """The globals that the function reads, and what it uses from the user's other modules."""
    module = fn.__globals__.get("__name__", "")
    if installed := installed_at(module):
        return {module: installed}
    instructions = [each for each in _instructions(fn.__code__) if each.opname != "EXTENDED_ARG"]
    stored = {each.argval for each in instructions if each.opname == "STORE_GLOBAL"}
    found = _imports(fn, instructions)
    for load, after in pairwise(instructions):
        name = load.argval
        if load.opname in _GLOBAL_LOADS and name in fn.__globals__ and name not in stored:
            value = fn.__globals__[name]
            if after.opname in _ATTRIBUTE_LOADS and _is_users_module(value):
                name, value = f"{name}.{after.argval}", getattr(value, after.argval, None)
            found[name] = value
    return found


def _is_users_module(value: object) -> bool:
    return isinstance(value, ModuleType) and not installed_at(value.__name__)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imports(fn: FunctionType, instructions: list[dis.Instruction]) -> dict[str, object]:
    """What is imported inside the function. Libraries are left until the function asks for them."""
    found: dict[str, object] = {}
    for place, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            name = instruction.argval
            level, members = (each.argval for each in instructions[place - 2 : place])
            if not level and (installed := installed_at(name)):
                found[f"import {place}"] = installed
                continue
            # If it cannot be imported, the function will say so itself.
            with suppress(ImportError):
                module = __import__(name, fn.__globals__, None, members, level)
                taken = [getattr(module, member, None) for member in members or ()]
                found[f"import {place}"] = taken or module
    return found
