"""What a function's code names outside itself."""

import dis
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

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

    def names(*operations: str) -> set[str]:
        return {each.argval for each in instructions if each.opname in operations}

    read = names("LOAD_GLOBAL", "LOAD_NAME") - names("STORE_GLOBAL")
    found = {name: fn.__globals__[name] for name in sorted(read & fn.__globals__.keys())}
    found |= _imports(fn, instructions)

    attributes = names("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    reachable = list(found.values())
    for cell in fn.__closure__ or ():
        with suppress(ValueError):
            reachable.append(cell.cell_contents)
    searched = set()
    for value in reachable:
        if isinstance(value, ModuleType) and value not in searched:
            searched.add(value)
            if not installed_at(value.__name__):
                for name in sorted(attributes & vars(value).keys()):
                    found[f"{value.__name__}.{name}"] = vars(value)[name]
                    reachable.append(vars(value)[name])
    return found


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
            installed = None if level else installed_at(name)
            # If it cannot be imported, the function will say so itself.
            with suppress(ImportError):
                found[f"import {place}"] = installed or __import__(
                    name, fn.__globals__, None, members, level
                )
    return found
