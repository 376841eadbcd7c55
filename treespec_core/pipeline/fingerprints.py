"""Short digests that change when rows, values or code change, and are equal across processes."""

import copyreg
from collections.abc import Iterator
from functools import cached_property
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any
from uuid import uuid4

import polars as pl
from xxhash import xxh3_128_hexdigest

from treespec_core.pipeline.references import installed_at, references
from treespec_core.pipeline.relations import Frame

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
# Filled in by Python or by pickling, whatever the class's author wrote.
_CLASS_BOOKKEEPING = frozenset({"__dict__", "__weakref__", "__firstlineno__", "__slotnames__"})

Digests = dict[int, tuple[object, str]]
"""By id. Each object is kept with its digest, so that its id is not given to another."""


def rows_fingerprint(frame: Frame, *, ordered: bool = True) -> str:
    schema = frame.collect_schema()
    if not schema:
        return _digest(schema)
    row = pl.struct(pl.all())
    rows = frame.lazy().select(row=row)
    totals = (rows.with_row_index() if ordered else rows).select(
        pl.len(), low=row.hash(1).sum(), high=row.hash(2).sum()
    )
    return _digest(pl.__version__, schema, totals.collect(engine="streaming").row(0))


def fingerprint(*values: object, known: Digests | None = None) -> str:
    """Covers the user's own functions and classes, and all that they name, however indirectly.

    The objects in `known` count with the digests given there.
    """
    return _Walk(known).describe(values)


def digests_of_parts(value: object, known: Digests | None = None) -> Digests:
    """Of everything that is reached from the value, each object after its own parts."""
    walk = _Walk(known)
    walk.describe(value)
    return walk.seen


def _digest(*parts: object) -> str:
    return xxh3_128_hexdigest(repr(parts).encode())


class _Walk:
    def __init__(self, known: Digests | None) -> None:
        self.seen = dict(known or {})

    def describe(self, value: object) -> str:
        if type(value) in _PLAIN:
            return _digest(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "itself"
            try:
                parts = self._parts(value)
            except RecursionError:
                parts = uuid4()
            except Exception:
                # A connection or a lock has no content to compare, and goes by its type.
                parts = None
            del self.seen[id(value)]
            self.seen[id(value)] = value, _digest(type(value).__name__, parts)
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> object:
        match value:
            case FunctionType():
                own = value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__
                return self.describe((own, vars(value), references(value)))
            case CodeType():
                code = value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
                return code, self.describe(value.co_consts)
            case CellType():
                return self.describe(value.cell_contents)
            case ModuleType():
                return self._module(value)
            case type():
                return self._class(value)
            case staticmethod() | classmethod():
                return self.describe(value.__func__)
            case property():
                return self.describe(value.fget)
            case cached_property():
                return self.describe(value.func)
            case pl.DataFrame() | pl.LazyFrame():
                return rows_fingerprint(value)
            case pl.Expr() if b"AnonymousFunction" in value.meta.serialize():
                # Polars hides the Python function inside, so it cannot be shown to be unchanged.
                return uuid4()
            case set() | frozenset():
                return sorted(map(self.describe, value))
            case _ if type(value) in (list, tuple):
                return [self.describe(item) for item in value]
            case _ if type(value) in (dict, MappingProxyType):
                return [self.describe(item) for item in list(value.items())]
        return self._as_pickled(value)

    def _module(self, module: ModuleType) -> object:
        members = {name: v for name, v in vars(module).items() if not name.startswith("__")}
        return module.__name__, installed_at(module.__name__) or self.describe(members)

    def _class(self, cls: type) -> object:
        if installed := installed_at(cls.__module__):
            return cls.__module__, cls.__qualname__, installed
        members = {name: v for name, v in vars(cls).items() if name not in _CLASS_BOOKKEEPING}
        return self.describe((cls.__bases__, members))

    def _as_pickled(self, value: object) -> object:
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced, self.describe(getattr(value, "__wrapped__", None))
        return self.describe([list(p) if isinstance(p, Iterator) else p for p in reduced])
