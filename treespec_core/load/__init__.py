"""Delivers a store's tables to a database or a search index."""

import sys
from types import ModuleType

from treespec_core.load.address import LoadError, redact_url
from treespec_core.load.destinations import LoadReport, load

__all__ = ["LoadError", "LoadReport", "load", "redact_url"]


class _CallablePackage(ModuleType):
    """`treespec_core.load` names both this package and the operation, like `run` and `verify`."""

    __call__ = staticmethod(load)


sys.modules[__name__].__class__ = _CallablePackage
