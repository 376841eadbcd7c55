"""Delivers a store's tables to a database, a search index or a lakehouse."""

import sys
from types import ModuleType

from treespec_core.load.address import LoadError, redact_url
from treespec_core.load.destinations import LoadReport, is_loaded, load

__all__ = ["LoadError", "LoadReport", "is_loaded", "load", "redact_url"]


class _CallablePackage(ModuleType):
    """`treespec_core.load` names both this package and the operation, like `run` and `verify`."""

    __call__ = staticmethod(load)


sys.modules[__name__].__class__ = _CallablePackage
