"""Loads OpenSearch: indexes each record that differs, then removes the documents of those gone."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import unquote

import polars as pl
from opensearchpy import OpenSearch, OpenSearchException, Transport
from opensearchpy.helpers import scan
from urllib3.util import parse_url

from treespec_core.load.address import Address, LoadError
from treespec_core.load.change_frames import count_rows
from treespec_core.load.delivery import SECONDS_TO_LOOK, Delivery
from treespec_core.load.interface import Destination
from treespec_core.load.notes import Note, Stamp
from treespec_core.load.provenance import OVERRIDE
from treespec_core.load.search.bulk import REQUESTS_AT_ONCE, BulkSender, PatientTransport
from treespec_core.load.search.changed_records import changed_records
from treespec_core.load.search.documents import ORIGIN, DocumentMaker, SearchDocument
from treespec_core.load.search.mappings import missing_fields, nested_count, outdated_fields
from treespec_core.spec.columns import FILE, KEY
from treespec_core.spec.schema import Schema
from treespec_core.stream import RecordReader, Writer
from treespec_core.stream.record_reader import Record, record_table
from treespec_core.stream.table_reader import computed_once, in_batches

BATCH_SIZE = 2_000
_NOTES = "treespec"
"""The key in the mapping's `_meta` that holds the note of each origin."""

_NESTED_LIMIT = "index.mapping.nested_objects.limit"
_OBEYED = {
    _NESTED_LIMIT: 10_000,
    "index.max_result_window": 10_000,
    "index.max_terms_count": 65_536,
}
"""The settings that a load goes by, with OpenSearch's defaults."""

# The defaults are too tight for formats with hundreds of kinds of element.
_LIMITS = {
    "index.mapping.total_fields.limit": 50_000,
    "index.mapping.nested_fields.limit": 5_000,
    _NESTED_LIMIT: 100_000,
    "index.mapping.depth.limit": 100,
}


@contextmanager
def connect(address: Address, delivery: Delivery) -> Iterator[Destination]:
    address.allow_options("table", "ca_certs")
    server, _, name = address.location.rstrip("/").rpartition("/")
    name = unquote(name)
    # A pattern or a list would make the load remove documents from other indexes.
    if not server or not re.fullmatch(r"[^_*,:\s][^*,:\s]*", name):
        raise LoadError("end the URL with the name of one index: opensearch+http://host:9200/index")
    try:
        with _client(address, server, delivery.only_looking) as client:
            yield SearchIndex(delivery, client, name, address.options.get("table"))
    except OpenSearchException as error:
        raise LoadError(str(error)) from None


def _client(address: Address, server: str, only_looking: bool) -> OpenSearch:
    password = address.password or os.environ.get("OPENSEARCH_PASSWORD", "")
    try:
        url = parse_url(f"{address.scheme.removeprefix('opensearch+')}://{server}")
    except ValueError:
        raise LoadError(f"{server!r} is not a host and a port") from None
    # The client writes credentials as Latin-1, and servers read them as UTF-8.
    credentials = f"{address.user}:{password}".encode().decode("latin-1")
    return OpenSearch(
        url.url,
        http_auth=address.user and credentials,
        ca_certs=address.options.get("ca_certs"),
        timeout=SECONDS_TO_LOOK if only_looking else 120,
        transport_class=Transport if only_looking else PatientTransport,
        max_retries=0,
        pool_maxsize=REQUESTS_AT_ONCE,
    )


class SearchIndex(Destination):
    def __init__(self, delivery: Delivery, client: OpenSearch, name: str, table: str | None):
        super().__init__(delivery)
        self._client, self._name = client, name
        self._schema = Schema(delivery.snapshot.spec)
        self._top = record_table(self._schema, table)
        renamed = delivery.snapshot.renames.tables
        names = [self._top.name, *(old for old, new in renamed.items() if new == self._top.name)]
        self._origins = [f"{delivery.snapshot.spec.meta.name}/{name}" for name in names]
        self._origin, self._own = self._origins[0], {"terms": {ORIGIN: self._origins}}
        self._sender = BulkSender(client, name, delivery.warn)
        self._outdated: set[str] = set()
        self._exists = client.indices.exists(index=name)
        self._mapping = self._read_mapping() if self._exists else {}
        notes = self._mapping.get("_meta", {}).get(_NOTES, {})
        self._note = Note.find(str([notes.get(origin) for origin in self._origins])) or Note()

    def stamps(self) -> Sequence[Stamp | None]:
        stamp = self._note.stamp
        return [stamp if stamp and stamp.rows == self._count(self._own) else None]

    def idle_statistics(self) -> Mapping[str, int]:
        counts = ["records_read", "documents_indexed", "documents_removed", "documents_refused"]
        return {**dict.fromkeys(counts, 0), **super().idle_statistics()}

    def update(self) -> Mapping[str, int]:
        delivery, tables = self.delivery, self.delivery.snapshot.tables()
        self._maker = DocumentMaker(delivery, self._top, self._origin)
        if not self._exists:
            self._client.indices.create(index=self._name, body={"settings": _LIMITS})
        self._client.indices.refresh(index=self._name)
        self._has_documents = bool(self._count(self._own))
        if not delivery.replace:
            self._refuse_another_store()
            self._refuse_to_overwrite_others()
        rows, [held] = tables[self._top.name], self.stamps()
        stamp = delivery.stamp(self._maker.shape, count_rows(rows), 1)
        changes = delivery.changes(delivery.held_version(held, stamp))
        keys = (
            None if changes is None else changed_records(self._schema, self._top, tables, changes)
        )
        # Without a stamp, what a failed load leaves is compared in full by the next.
        self._leave_note(None)
        self._extend_mapping([])
        if keys is not None:
            rows = computed_once(rows.filter(pl.col(KEY).is_in(keys.implode())))
        totals = Counter(self._index(rows))
        totals.update(self._remove_stale(keys))
        if self._outdated:
            totals["fields_outdated"] = len(self._outdated)
        elif not totals["documents_refused"]:
            self._leave_note(stamp)
        return totals

    def _index(self, rows: pl.LazyFrame) -> Mapping[str, int]:
        delivery, size = self.delivery, self.delivery.batch_size or BATCH_SIZE
        identities = in_batches(self._maker.identities(rows), size)

        def write(records: Sequence[Record]) -> Mapping[str, int]:
            self._extend_mapping(records)
            return self._send(self._differing(self._maker.make(records, next(identities))))

        reader = RecordReader(delivery, table=self._top.name, rows=rows)
        return Writer(delivery, delivery.task, reader, write=write).run(size)

    def _differing(self, documents: list[SearchDocument]) -> list[SearchDocument]:
        if not self._has_documents:
            return documents
        found = self._client.mget(index=self._name, body={"ids": [each.id for each in documents]})
        # As text, since Python takes 1, 1.0 and True for equal.
        held = (json.dumps(each.get("_source"), ensure_ascii=False) for each in found["docs"])
        return [each for each, body in zip(documents, held, strict=True) if each.body != body]

    def _send(self, documents: list[SearchDocument]) -> Counter[str]:
        limit, fitting = self._settings[_NESTED_LIMIT], []
        counts: Counter[str] = Counter()
        for each in documents:
            body = each.body or ""
            if (
                body.count("{") > limit
                and (n := nested_count(json.loads(body), self._mapping)) > limit
            ):
                counts += self._sender.refuse(
                    each,
                    f"it has {n:,} nested children, and the index allows {limit:,}. Raise the"
                    f" index's setting {_NESTED_LIMIT}, or name a table of smaller records with"
                    " ?table=",
                )
            else:
                fitting.append(each)
        return counts + self._sender.send(fitting)

    def _remove_stale(self, keys: pl.Series | None) -> Mapping[str, int]:
        """Removes the documents whose id no record has, among those of these keys or among all."""
        counts: Counter[str] = Counter()
        among = [{"match_all": {}}] if keys is None else self._terms(KEY, keys.to_list())
        for condition in among if self._has_documents else ():
            for ids in self._ids({"bool": {"filter": [self._own, condition]}}):
                counts += self._sender.send(
                    [SearchDocument(i, None) for i in self._maker.absent(ids)]
                )
        self._client.indices.refresh(index=self._name)
        return counts

    def _refuse_another_store(self) -> None:
        ours, marks = self.delivery.provenance, self._note.source
        if not self._has_documents or ours.continues(marks):
            return
        # Version 0.1.0 left no marks, so only the documents can say where they came from.
        if not marks and any(
            self._count(self._own, t) for t in self._terms(FILE, sorted(ours.keys))
        ):
            return
        raise LoadError(
            f"the documents of {self._origin!r} in this index came from another store,"
            " and this one has no file in common with it. Check the store's folder. To keep both,"
            f" name another index; to replace those documents, {OVERRIDE}"
        )

    def _refuse_to_overwrite_others(self) -> None:
        for ids in self._ids({"bool": {"must_not": self._own}}):
            if taken := set(ids) - self._maker.absent(ids):
                raise LoadError(
                    f"the index has a document {min(taken)!r} that is not from"
                    f" {self._origin!r}, and a record has the same id. To keep both, name"
                    f" another index; to overwrite such documents, {OVERRIDE}"
                )

    def _leave_note(self, stamp: Stamp | None) -> None:
        self._mapping = self._read_mapping()
        meta = self._mapping.get("_meta", {})
        note = Note(stamp, source=self.delivery.provenance.marks())
        notes = {k: v for k, v in meta.get(_NOTES, {}).items() if k not in self._origins}
        notes[self._origin] = str(note)
        self._client.indices.put_mapping(index=self._name, body={"_meta": meta | {_NOTES: notes}})

    @cached_property
    def _settings(self) -> dict[str, int]:
        [found] = self._client.indices.get_settings(index=self._name, flat_settings=True).values()
        return {name: int(found["settings"].get(name, usual)) for name, usual in _OBEYED.items()}

    def _terms(self, field: str, values: Sequence[str]) -> list[Mapping[str, Any]]:
        size = self._settings["index.max_terms_count"]
        return [{"terms": {field: values[n : n + size]}} for n in range(0, len(values), size)]

    def _count(self, *conditions: Mapping[str, Any]) -> int:
        body = {"query": {"bool": {"filter": conditions}}}
        return int(self._client.count(index=self._name, body=body)["count"])

    def _ids(self, query: Mapping[str, Any]) -> Iterator[list[str]]:
        size = min(self._settings["index.max_result_window"], 10_000)
        hits = iter(
            scan(self._client, {"query": query, "_source": False}, index=self._name, size=size)
        )
        while ids := [hit["_id"] for hit in islice(hits, size)]:
            yield ids

    def _read_mapping(self) -> Mapping[str, Any]:
        indexes = list(self._client.indices.get_mapping(index=self._name).values())
        if len(indexes) != 1:
            raise LoadError(f"{self._name!r} stands for several indexes; name one of them")
        return dict(indexes[0]["mappings"])

    def _extend_mapping(self, records: Sequence[Record]) -> None:
        wanted = self._maker.mapping(records)
        for path, old, new in outdated_fields(wanted, self._mapping):
            if path not in self._outdated:
                self._outdated.add(path)
                self.delivery.warn(
                    f"field {path!r} is now {new}, but an earlier load mapped it as {old}, so"
                    " searches on it can be wrong; delete the index and load again"
                )
        if missing := missing_fields(wanted, self._mapping):
            self._client.indices.put_mapping(index=self._name, body={"properties": missing})
            self._mapping = self._read_mapping()
