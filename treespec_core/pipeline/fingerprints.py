"""Short digests that change when rows, values or code change, and are equal across processes."""

import copyreg
import sys
from collections.abc import Iterator, MappingView
from types import CellType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import polars as pl
from xxhash import xxh3_128_hexdigest

from treespec_core.pipeline.code_files import (
    functions_in,
    imported_inside,
    library_version,
    module_texts,
    with_nested,
)
from treespec_core.pipeline.relations import Frame

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
# Filled in by Python or by pickling, whatever the class's author wrote.
_CLASS_BOOKKEEPING = frozenset({"__dict__", "__weakref__", "__firstlineno__", "__slotnames__"})
# Python writes these methods itself, from a class's fields, so no file has them.
_GENERATED = ("__create_fn__.", "namedtuple_")
_HEAP_TYPE = 1 << 9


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


def fingerprint(*values: object) -> str:
    """Hashes values by content. A function counts by its source files and the values it names."""
    return _Hasher().total(values)


def code_fingerprint(fn: object) -> str | None:
    """Like `fingerprint`, but returns None if the code could change without that showing."""
    hasher = _Hasher()
    digest = hasher.total(fn)
    return digest if hasher.is_complete else None


def _digest(*parts: object) -> str:
    return xxh3_128_hexdigest(repr(parts).encode())


class _Hasher:
    def __init__(self) -> None:
        self._has_gaps = False
        # Each object is kept with its digest, so that its id is not given to another.
        self._seen: dict[int, tuple[object, str]] = {}
        self._modules: dict[int, tuple[dict[str, Any], list[bytes]]] = {}
        self._names: set[str] = set()

    @property
    def is_complete(self) -> bool:
        return not self._has_gaps and self._names.isdisjoint(["import_module", "__import__"])

    def total(self, value: object) -> str:
        """Hashes the value, its code's files, and the globals named, which a program can set."""
        digest = self._hash(value)
        named: dict[tuple[int, str], str] = {}
        while new := [
            ((place, name), each)
            for place, (namespace, _) in enumerate(self._modules.values())
            for name, each in sorted(namespace.items())
            if (place, name) not in named and self._may_read(name)
        ]:
            named |= {key: self._hash(each) for key, each in new}
        texts = [texts for _, texts in self._modules.values()]
        return _digest(digest, texts, named) if texts else digest

    def _may_read(self, name: str) -> bool:
        """Tells whether the code may read a global. With `getattr` it may read any."""
        is_dynamic = not self._names.isdisjoint(["getattr", "globals", "vars"])
        return not name.startswith("__") and (is_dynamic or name in self._names)

    def _hash(self, value: object) -> str:
        if type(value) in _PLAIN:
            return _digest(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            try:
                parts = self._parts(value)
            except Exception:
                parts, self._has_gaps = None, True
            self._seen[id(value)] = value, _digest(type(value).__name__, parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> object:
        match value:
            case FunctionType():
                bound = value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)
                return self._hash(bound), self._definition(value)
            case CellType():
                return self._hash(value.cell_contents)
            case ModuleType():
                return value.__name__, library_version(value.__name__) or self._read(vars(value))
            case type():
                # A class that `exec` defines may claim to be in `builtins`.
                is_stray = value.__module__ == "builtins" and value.__flags__ & _HEAP_TYPE
                if not is_stray and (version := library_version(value.__module__)):
                    return value.__module__, value.__qualname__, version
                members = {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}
                return self._hash((value.__qualname__, value.__bases__, members))
            case staticmethod() | classmethod():
                return self._hash(value.__func__)
            case property():
                return self._hash(value.fget)
            case pl.DataFrame() | pl.LazyFrame():
                return rows_fingerprint(value)
            case pl.Expr() if b"AnonymousFunction" in value.meta.serialize():
                raise ValueError("Polars hides the Python function inside this expression")
            case set() | frozenset():
                return sorted(map(self._hash, value))
            case _ if type(value) in (list, tuple) or isinstance(value, MappingView):
                return [self._hash(item) for item in value]
            case _ if type(value) in (dict, MappingProxyType):
                return [self._hash(item) for item in list(value.items())]
        reduce = copyreg.dispatch_table.get(type(value))
        try:
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            return None  # A connection or a lock has no content to compare.
        if isinstance(reduced, str):
            return reduced, self._hash(getattr(value, "__wrapped__", None))
        return self._hash([list(p) if isinstance(p, Iterator) else p for p in reduced])

    def _definition(self, fn: FunctionType) -> object:
        """Finds a function in its file. Raises if it has none, or was edited since its import."""
        code, module = fn.__code__, fn.__globals__.get("__name__", "")
        if code.co_qualname.startswith(_GENERATED) or module.startswith(_GENERATED):
            return code.co_name
        if (version := library_version(module)) and vars(sys.modules[module]) is fn.__globals__:
            return module, code.co_qualname, code.co_firstlineno, version
        self._names.update(name for each in with_nested(code) for name in each.co_names)
        text = self._read(fn.__globals__)[0]
        return _digest(text), functions_in(text).index(code), self._hash([*imported_inside(fn)])

    def _read(self, namespace: dict[str, Any]) -> list[bytes]:
        if id(namespace) not in self._modules:
            texts = module_texts(namespace) if namespace.get("__file__") else []
            self._modules[id(namespace)] = namespace, texts
        return self._modules[id(namespace)][1]
