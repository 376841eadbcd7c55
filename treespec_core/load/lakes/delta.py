"""Loads Delta Lake through delta-rs: one Delta table in a folder for each table."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
from deltalake import (
    CommitProperties,
    DeltaTable,
    Transaction,
    WriterProperties,
    write_deltalake,
)
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileSelector

from treespec_core.load.address import Address, LoadError
from treespec_core.load.delivery import SECONDS_TO_LOOK, Delivery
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

_FILE_BYTES = 16 * 2**20
"""A merge rewrites each file that has a changed row, so files are kept small."""
_WRITER = WriterProperties(compression="SNAPPY", max_row_group_size=100_000)
_NEXT_CAUSE = re.compile(r"\s*(?:\x1b\[\d+m)?↳(?:\x1b\[0m)?\s*")
"""delta-rs draws an error's causes as a coloured staircase."""
_TIDYING = ("OPTIMIZE", "VACUUM START", "VACUUM END", "SET TBLPROPERTIES", "ADD CONSTRAINT")


@contextmanager
def connect(address: Address, delivery: Delivery) -> Iterator[Lake]:
    address.allow_options()
    forms = "write delta:///relative/folder, delta:////absolute/folder or delta+s3://bucket/prefix"
    host, _, path = unquote(address.location).partition("/")
    if address.user or address.password:
        raise LoadError("put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    if address.scheme == "delta+s3" and host:
        root = f"s3://{host}/{path}".rstrip("/")
    elif host or not path:
        raise LoadError(forms)
    else:
        # `delta:///data/lake` is commonly written for an absolute path, as with `file:`.
        folder = next(
            (each for each in (Path(path), Path("/", path)) if each.parent.is_dir()), None
        )
        if not folder:
            raise LoadError(f"there is no folder {Path(path).absolute().parent}; {forms}")
        root = str(folder.absolute())
        if escape := re.search("%[0-9A-Fa-f]{2}", root):
            raise LoadError(f"delta-rs cannot read a folder whose path has '{escape[0]}' in it")
    try:
        yield DeltaLake(delivery, root)
    except CommitFailedError as error:
        raise LoadError(f"{OVERTAKEN} ({error})") from None
    except (DeltaError, pa.ArrowException, OSError) as error:
        raise LoadError(_NEXT_CAUSE.sub(": ", str(error)).strip()) from None


class DeltaLake(Lake):
    has_time = False
    elsewhere = "name another folder"

    def __init__(self, delivery: Delivery, root: str) -> None:
        self._root, self.place = root, "the folder"
        # delta-rs refuses a plain HTTP endpoint unless it is told twice.
        endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
        self._options = {"allow_http": "true"} if endpoint.startswith("http://") else {}
        if delivery.only_looking:
            self._options |= {"timeout": f"{SECONDS_TO_LOOK}s", "max_retries": "0"}
        tables: dict[str, LakeTable] = {}
        others = set()
        for name in self._list(root):
            try:
                table = DeltaTable(f"{root}/{name}", storage_options=self._options)
            except TableNotFoundError:
                # A load that was killed as it created the table may have left an empty log.
                if not self._is_folder(name) or set(self._list(f"{root}/{name}")) - {"_delta_log"}:
                    others.add(name)
                continue
            if (
                table.metadata().configuration.get(SPEC_PROPERTY)
                == delivery.snapshot.spec.meta.name
            ):
                tables[name] = _DeltaTable(table)
            else:
                others.add(name)
        super().__init__(delivery, tables, others)

    def create(self, name: str, types: Types) -> LakeTable:
        table = DeltaTable.create(
            f"{self._root}/{name}",
            arrow_schema(types),
            name=name,
            configuration={SPEC_PROPERTY: self.spec_name, "delta.targetFileSize": str(_FILE_BYTES)},
            storage_options=self._options,
            raise_if_key_not_exists=False,
        )
        return _DeltaTable(table)

    def is_vacant(self, name: str) -> bool:
        """A load that was killed as it moved a table may have left one that it never wrote to."""
        held = self.owned.get(name)
        return held.note is None if held else super().is_vacant(name)

    def move(self, old: str, new: str, note: Note) -> None:
        source = self.tables[old]
        if self._root.startswith("s3://") or Path(self._root, new).exists():
            # A bucket cannot rename. The old table is then emptied, like any that the store lacks.
            types = source.types()
            self.tables[new] = self.tables.get(new) or self.create(new, types)
            self.tables[new].rewrite(types, source.read(list(types)), note)
        else:
            moved = Path(self._root, old).rename(Path(self._root, new))
            del self.tables[old]
            self.tables[new] = _DeltaTable(DeltaTable(moved))

    def _is_folder(self, name: str) -> bool:
        return not Path(self._root, name).is_file()

    def _list(self, folder: str) -> list[str]:
        if not folder.startswith("s3://"):
            return [path.name for path in Path(folder).iterdir()] if Path(folder).exists() else []
        storage = DeltaStorageHandler(folder, self._options)
        found = storage.get_file_info_selector(FileSelector("", allow_not_found=True))
        return [each.base_name for each in found]


class _DeltaTable(LakeTable):
    def __init__(self, table: DeltaTable) -> None:
        self._table = table

    def types(self) -> Types:
        return pl.DataFrame(pa.schema(self._table.schema().to_arrow()).empty_table()).schema

    def commits(self) -> Iterator[str | None]:
        for commit in self._table.history():
            if commit.get("operation") not in _TIDYING:
                yield commit.get(NOTE_PROPERTY)

    def count(self) -> int:
        return self._table.count()

    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return map(pl.DataFrame, pa.RecordBatchReader.from_stream(self._table.scan(list(columns))))

    def add_columns(self, types: Types, note: Note) -> None:
        self._write({**self.types(), **types}, [], note, mode="append", schema_mode="merge")

    def rename_columns(self, names: Mapping[str, str], note: Note) -> None:
        """Rewrites the files: a name of its own for each column would shut out older readers."""
        held = self.types()
        types = {names.get(name, name): dtype for name, dtype in held.items()}
        self.rewrite(types, (rows.rename(names) for rows in self.read(list(held))), note)

    def rewrite(self, types: Types, rows: Iterable[pl.DataFrame], note: Note) -> None:
        self._write(types, rows, note, mode="overwrite", schema_mode="overwrite")

    def append(self, rows: Iterable[pl.DataFrame], note: Note) -> None:
        held = self.types()
        empty = pl.DataFrame(schema=held)
        self._write(
            held, (pl.concat([empty, b], how="diagonal") for b in rows), note, mode="append"
        )

    def merge(self, changes: pl.LazyFrame, rows: Iterable[pl.DataFrame], note: Note) -> None:
        types = {**changes.collect_schema(), CHANGE: pl.String()}
        values = {f"`{name}`": f"s.`{name}`" for name in types if name != CHANGE}
        is_deleted = f"s.{CHANGE} = 'delete'"
        merger = self._table.merge(
            _stream(types, (batch.cast({CHANGE: pl.String}) for batch in rows)),
            f"t.{KEY} = s.{KEY}",
            source_alias="s",
            target_alias="t",
            writer_properties=_WRITER,
            commit_properties=_carrying(note),
        )
        merger.when_matched_delete(is_deleted).when_matched_update(values)
        merger.when_not_matched_insert(values, f"NOT ({is_deleted})").execute()

    def _write(self, types: Types, rows: Iterable[pl.DataFrame], note: Note, **how: Any) -> None:
        how |= {"writer_properties": _WRITER, "commit_properties": _carrying(note)}
        write_deltalake(self._table, _stream(types, rows), **how)


def _stream(types: Types, rows: Iterable[pl.DataFrame]) -> pa.RecordBatchReader:
    batches = (batch for frame in rows for batch in to_arrow(frame).to_batches())
    return pa.RecordBatchReader.from_batches(arrow_schema(types), batches)


def _carrying(note: Note) -> CommitProperties:
    """With a transaction's id, a commit fails if another load has committed in the meantime."""
    version = Transaction("treespec", note.stamp.version if note.stamp else 0)
    return CommitProperties({NOTE_PROPERTY: str(note)}, app_transactions=[version])
