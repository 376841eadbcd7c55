"""Turns records into search documents, and works out their ids and fields."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import polars as pl

from treespec_core.flatten.python_values import as_text
from treespec_core.load.identifiers import Naming, digest
from treespec_core.load.search.mappings import field_for
from treespec_core.load.target_tables import declared_keys
from treespec_core.spec import columns as own
from treespec_core.spec.schema import Schema, Table
from treespec_core.stream import Context
from treespec_core.stream.record_reader import Record, family_of, names_in_record
from treespec_core.stream.table_reader import TableSource

ORIGIN = "_origin"
"""The field that names the spec and table that a document came from."""

_MAX_ID_BYTES = 512
_NAMING = Naming(forbidden=".\0")


@dataclass(frozen=True)
class SearchDocument:
    id: str
    body: str | None
    """JSON, or None for a document to remove."""
    place: str = "no longer in the store"


class DocumentMaker:
    """Makes documents of the records of one table."""

    def __init__(self, context: Context, top: Table, origin: str) -> None:
        snapshot: TableSource = context.snapshot
        self._schema = Schema(snapshot.spec)
        self._top = top
        self._origin = origin
        tables = snapshot.tables()
        self._rows = tables[top.name]
        self._columns: dict[str, dict[str, pl.DataType]] = {}
        self._fields: dict[str, dict[str, str]] = {}
        for name in dict.fromkeys([top.name, *self._schema.below[top.name]]):
            table, dtypes = self._schema.tables[name], tables[name].collect_schema()
            in_record = names_in_record(table, dtypes)
            members = {link.member: link.member for link in table.down}
            self._columns[name] = {new: dtypes[old] for old, new in in_record.items()}
            self._fields[name] = _NAMING.fit([*in_record.values(), *members])
            for old, new in [*in_record.items(), *members.items()]:
                if old != (field := self._fields[name][new]):
                    context.warn(f"table {name!r}: the name {old!r} is loaded as {field!r}")
        self._key = self._choose_key(context)
        self._id_hashes: pl.Series | None = None

    @property
    def shape(self) -> object:
        """All that decides the documents, other than the rows."""
        links = [(link.parent, link.member, link.table, link.many) for link in self._schema.links]
        return self._key, self._columns, self._fields, links

    def identities(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Returns the document's id and the `_key` of each of these records."""
        return rows.select(_id(self._key).alias("id"), own.KEY)

    def make(self, records: Sequence[Record], identities: pl.DataFrame) -> list[SearchDocument]:
        return [
            SearchDocument(id_, self._json(each, key), f"{each[own.FILE]}, line {each[own.LINE]}")
            for (id_, key), each in zip(identities.iter_rows(), records, strict=True)
        ]

    def absent(self, ids: Sequence[str]) -> set[str]:
        """Returns those of `ids` that no record has."""
        if self._id_hashes is None:
            self._id_hashes = self._hashes(self._key)
        asked = pl.Series(ids, dtype=pl.String)
        first, after = (self._id_hashes.search_sorted(asked.hash(), s) for s in ("left", "right"))
        return set(asked.filter(first == after))

    def mapping(self, records: Sequence[Record]) -> dict[str, Any]:
        """Returns the mapping that these records need, as deep as their recursive nodes go."""
        keyword = {"type": "keyword"}
        marks = {ORIGIN: keyword, own.KEY: keyword, own.FILE: keyword, own.LINE: {"type": "long"}}
        return {"properties": self._properties(self._top, records) | marks}

    def _choose_key(self, context: Context) -> Sequence[str]:
        rules = self._schema.spec.batching.rules
        merged = [tuple(rule.key) for rule in rules if self._schema.table_of(rule) is self._top]
        for key in [*merged, *declared_keys(self._schema, self._top.name)]:
            if not self._rows.collect_schema().keys() >= set(key):
                continue
            if self._hashes(key).is_unique().all():
                return key
            context.warn(f"values of {key} repeat in {self._top.name!r}, so they are not ids")
        return []

    def _hashes(self, key: Sequence[str]) -> pl.Series:
        """Returns a sorted hash of each record's id, which takes far less memory than the id."""
        return self._rows.select(_id(key).hash()).collect(engine="streaming").to_series().sort()

    def _json(self, record: Record, key: str) -> str:
        place = {own.FILE: record[own.FILE], own.LINE: record[own.LINE]}
        body = self._body(self._top, record) | {ORIGIN: self._origin, own.KEY: key} | place
        # The index reads a decimal's text as a number, and keeps it exact.
        return json.dumps(body, default=as_text, ensure_ascii=False)

    def _body(self, table: Table, record: Record) -> Record:
        fields = self._fields[table.name]
        body = {fields[name]: _finite(record[name]) for name in self._columns[table.name]}
        for link in table.down:
            child, value = self._schema.tables[link.table], record[link.member]
            bodies = [self._body(child, each) for each in family_of(value)]
            body[fields[link.member]] = bodies[0] if isinstance(value, dict) else value and bodies
        return body

    def _properties(self, table: Table, records: Sequence[Record]) -> dict[str, Any]:
        fields = self._fields[table.name]
        properties = {fields[c]: field_for(t) for c, t in self._columns[table.name].items()}
        for link in table.down if records else []:
            children = [child for record in records for child in family_of(record[link.member])]
            below = self._properties(self._schema.tables[link.table], children)
            kind = "nested" if link.many else "object"
            properties[fields[link.member]] = {"type": kind, "properties": below}
        return properties


def _id(key: Sequence[str]) -> pl.Expr:
    by_row = "_key:" + pl.col(own.KEY)
    if not (parts := [pl.col(name) for name in key]):
        return by_row
    text = parts[0].cast(pl.String) if len(parts) == 1 else pl.struct(parts).struct.json_encode()
    is_unfit = (text.str.len_bytes() > _MAX_ID_BYTES) | text.str.contains("^_(id|key|sha256):")
    unfit = pl.when(is_unfit).then(text)
    hashed = unfit.map_elements(lambda key: f"_sha256:{digest(key, 64)}", pl.String)
    texts = (part.cast(pl.String).fill_null("").str.strip_chars() for part in parts)
    is_keyless = pl.all_horizontal(each == "" for each in texts)
    return pl.when(is_keyless).then(by_row).otherwise(pl.coalesce(hashed, text))


def _finite(value: object) -> object:
    """Spells infinity and NaN as XML Schema does, since JSON has no such numbers."""
    return as_text(value) if isinstance(value, float) and not isfinite(value) else value
