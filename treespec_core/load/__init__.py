"""Delivering a store's tables to a database or a search index."""

from treespec_core.load.address import LoadError, redact_url
from treespec_core.load.destinations import load

__all__ = ["LoadError", "load", "redact_url"]
