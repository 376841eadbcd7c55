"""Loads Iceberg through pyiceberg: the tables of one namespace in a catalog."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from urllib.parse import unquote

import polars as pl
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.expressions import AlwaysTrue, BooleanExpression, In
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.table import Table, Transaction
from pyiceberg.table.snapshots import Operation, ancestors_of

from treespec_core.errors import TreespecError
from treespec_core.load.address import Address, LoadError
from treespec_core.load.change_frames import IS_DELETED, IS_INSERTED
from treespec_core.load.delivery import Delivery
from treespec_core.load.lakes.lake import (
    NOTE_PROPERTY,
    OVERTAKEN,
    SPEC_PROPERTY,
    Lake,
    LakeTable,
    Types,
)
from treespec_core.load.lakes.lake_types import arrow_schema, to_arrow
from treespec_core.load.notes import Note
from treespec_core.spec.columns import CHANGE, KEY
from treespec_core.stream.table_reader import in_batches

_FILE_BYTES = 32 * 2**20
"""In memory. A merge reads whole, and rewrites, each file that has a changed row."""
_KEYS_A_DELETION = 200_000
_PROPERTIES = {
    "commit.manifest-merge.enabled": "true",
    # A retry would put a load's rows on top of a commit that it has not seen.
    "commit.retry.num-retries": "0",
}


@contextmanager
def connect(address: Address, delivery: Delivery) -> Iterator[Lake]:
    address.allow_options()
    name, _, namespace = map(unquote, address.location.rstrip("/").partition("/"))
    if not (name and namespace) or "/" in namespace or address.user or address.password:
        raise LoadError("write iceberg://CATALOG/namespace, with a catalog that pyiceberg knows")
    try:
        with load_catalog(name) as catalog:
            yield IcebergLake(delivery, catalog, tuple(namespace.split(".")))
    except TreespecError:
        raise
    except CommitFailedException as error:
        raise LoadError(f"{OVERTAKEN} ({error})") from None
    except Exception as error:
        # pyiceberg's errors have no common class, and each catalog adds those of its own client.
        raise LoadError(f"{type(error).__name__}: {error}") from error


class IcebergLake(Lake):
    has_time = True
    place = "the namespace"
    elsewhere = "name another namespace"

    def __init__(self, delivery: Delivery, catalog: Catalog, namespace: tuple[str, ...]) -> None:
        self._catalog, self._namespace = catalog, namespace
        listed = catalog.list_tables(namespace) if catalog.namespace_exists(namespace) else []
        found = {identifier[-1]: catalog.load_table(identifier) for identifier in listed}
        tables: dict[str, LakeTable] = {
            name: _IcebergTable(table)
            for name, table in found.items()
            if table.properties.get(SPEC_PROPERTY) == delivery.snapshot.spec.meta.name
        }
        super().__init__(delivery, tables, found.keys() - tables.keys())

    def create(self, name: str, types: Types) -> LakeTable:
        self._catalog.create_namespace_if_not_exists(self._namespace)
        properties = {SPEC_PROPERTY: self.spec_name, **_PROPERTIES}
        identifier = (*self._namespace, name)
        return _IcebergTable(
            self._catalog.create_table(identifier, arrow_schema(types), properties=properties)
        )

    def move(self, old: str, new: str, note: Note) -> None:
        moved = self._catalog.rename_table((*self._namespace, old), (*self._namespace, new))
        del self.tables[old]
        self.tables[new] = _IcebergTable(moved)


class _IcebergTable(LakeTable):
    def __init__(self, table: Table) -> None:
        self._table = table

    def types(self) -> Types:
        return pl.DataFrame(self._table.schema().as_arrow().empty_table()).schema

    def commits(self) -> Iterator[str | None]:
        for snapshot in ancestors_of(self._table.current_snapshot(), self._table.metadata):
            if not (summary := snapshot.summary):
                yield None
            elif summary.operation is not Operation.REPLACE:
                yield summary.get(NOTE_PROPERTY)

    def count(self) -> int | None:
        snapshot = self._table.current_snapshot()
        total = snapshot.summary.get("total-records") if snapshot and snapshot.summary else None
        return int(total) if total else None

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Reads one file at a time: a scan's own reader holds all that it has read ahead."""
        table = self._table
        scan = table.scan(selected_fields=tuple(columns))
        reader = ArrowScan(table.metadata, table.io, scan.projection(), AlwaysTrue())
        files = scan.plan_files()
        return (pl.DataFrame(reader.to_table([file]).select(columns)) for file in files)

    def add_columns(self, types: Types, note: Note) -> None:
        with self._table.transaction() as transaction:
            with transaction.update_schema() as update:
                update.union_by_name(arrow_schema(types))
            _append(transaction, [], note)

    def rename_columns(self, names: Mapping[str, str], note: Note) -> None:
        with self._table.transaction() as transaction:
            with transaction.update_schema() as update:
                for old, new in names.items():
                    update.rename_column((old,), new)
            _append(transaction, [], note)

    def rewrite(self, types: Types, rows: Iterable[pl.DataFrame], note: Note) -> None:
        held = self.types()
        with self._table.transaction() as transaction:
            _delete(transaction, AlwaysTrue())
            with transaction.update_schema() as update:
                for name in (name for name in held if held[name] != types[name]):
                    update.delete_column((name,))
            with transaction.update_schema() as update:
                changed = {name: dtype for name, dtype in types.items() if held.get(name) != dtype}
                update.union_by_name(arrow_schema(changed))
            with transaction.update_schema() as update:
                for before, name in zip(types, list(types)[1:], strict=False):
                    update.move_after((name,), (before,))
            _append(transaction, rows, note)

    def append(self, rows: Iterable[pl.DataFrame], note: Note) -> None:
        with self._table.transaction() as transaction:
            _append(transaction, rows, note)

    def merge(self, changes: pl.LazyFrame, rows: Iterable[pl.DataFrame], note: Note) -> None:
        keys = changes.filter(~IS_INSERTED).select(KEY)
        live = (batch.filter(~IS_DELETED).drop(CHANGE) for batch in rows)
        if users := [name for name in self.types() if name not in changes.collect_schema()]:
            changed = keys.collect()
            kept = [batch.join(changed, KEY, how="semi") for batch in self.read([KEY, *users])]
            values = pl.concat(kept).unique(KEY) if kept else changed.clear()
            live = (batch.join(values, KEY, how="left", maintain_order="left") for batch in live)
        with self._table.transaction() as transaction:
            for batch in in_batches(keys, _KEYS_A_DELETION):
                _delete(transaction, In(KEY, set(batch[KEY])))  # type: ignore[call-arg, arg-type]
            _append(transaction, live, note)


def _delete(transaction: Transaction, condition: BooleanExpression) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Delete operation did not match")
        transaction.delete(condition)


def _append(transaction: Transaction, rows: Iterable[pl.DataFrame], note: Note) -> None:
    """Appends a file's worth of rows at a time. Only the last snapshot has the note."""
    waiting: list[pl.DataFrame] = []
    for batch in rows:
        if sum(each.estimated_size() for each in waiting) > _FILE_BYTES:
            transaction.append(to_arrow(pl.concat(waiting)))
            waiting = []
        waiting.append(batch)
    last = pl.concat(waiting) if waiting else pl.DataFrame(schema={KEY: pl.String})
    transaction.append(to_arrow(last), {NOTE_PROPERTY: str(note)})
