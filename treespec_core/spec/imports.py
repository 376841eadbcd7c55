"""Objects that a spec names by import path."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from treespec_core.errors import SpecError


def import_object(path: str, folder: Path) -> Any:
    """Import `module:name`, looking beside the spec first."""
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise SpecError(f"cannot import {path}: {type(error).__name__}: {error}") from error


def module_text(path: str, folder: Path) -> bytes:
    """The code of the module that an import path names, to tell when it has changed."""
    import_object(path, folder)
    module = sys.modules.get(path.partition(":")[0] if ":" in path else path.rpartition(".")[0])
    file = getattr(module, "__file__", None)
    return Path(file).read_bytes() if file else b""
