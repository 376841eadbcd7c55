"""Loads OpenSearch: indexes each record as a document, then removes stale documents."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
from urllib.parse import unquote

from opensearchpy import OpenSearch, OpenSearchException
from opensearchpy.helpers import scan
from urllib3.util import parse_url

from treespec_core.load.address import Address, LoadError
from treespec_core.load.bulk import BulkSender
from treespec_core.load.delivery import LoadContext
from treespec_core.load.mappings import missing_fields, outdated_fields
from treespec_core.load.provenance import OVERRIDE
from treespec_core.load.search_documents import ORIGIN, DocumentMaker, SearchDocument
from treespec_core.spec.columns import FILE
from treespec_core.spec.schema import Schema
from treespec_core.stream import RecordReader, Writer
from treespec_core.stream.chain import Task
from treespec_core.stream.record_reader import Record, record_table

BATCH_SIZE = 2_000
_IDS_A_PAGE = 10_000
_MARKS = "treespec"
"""The key in the mapping's `_meta` that holds the provenance of each origin."""

# The defaults are too tight for formats with hundreds of kinds of element.
_LIMITS = {
    "index.mapping.total_fields.limit": 50_000,
    "index.mapping.nested_fields.limit": 5_000,
    "index.mapping.nested_objects.limit": 100_000,
    "index.mapping.depth.limit": 100,
}


def deliver(
    address: Address, context: LoadContext, task: Task | None, batch_size: int | None
) -> dict[str, int]:
    address.allow_options("table", "ca_certs")
    server, _, name = address.location.rstrip("/").rpartition("/")
    name = unquote(name)
    # A pattern or a list would make the load remove documents from other indexes.
    if not server or not re.fullmatch(r"[^_*,:\s][^*,:\s]*", name):
        raise LoadError("end the URL with the name of one index: opensearch+http://host:9200/index")
    top = record_table(Schema(context.snapshot.spec), address.options.get("table"))
    documents = DocumentMaker(context, top)
    totals = Counter(records_read=0, documents_indexed=0, documents_removed=0, documents_refused=0)
    try:
        with _connect(address, server) as client:
            index = _Index(client, name, documents, context)
            reader = RecordReader(context, table=top.name)
            writer = Writer(context, task, reader, write=index.write)
            totals.update(writer.run(batch_size or BATCH_SIZE))
            totals.update(index.remove_stale())
            if index.outdated:
                totals["fields_outdated"] = len(index.outdated)
    except OpenSearchException as error:
        raise LoadError(str(error)) from None
    return dict(totals)


def _connect(address: Address, server: str) -> OpenSearch:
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
        timeout=120,
    )


class _Index:
    def __init__(
        self, client: OpenSearch, name: str, documents: DocumentMaker, context: LoadContext
    ) -> None:
        self._client = client
        self._name = name
        self._documents = documents
        self._sender = BulkSender(client, name, context.warn)
        self._context = context
        self._own = {"term": {ORIGIN: documents.origin}}
        self.outdated: set[str] = set()
        if not client.indices.exists(index=name):
            client.indices.create(index=name, body={"settings": _LIMITS})
        self._mapping = self._read_mapping()
        if not context.replace:
            client.indices.refresh(index=name)
            self._refuse_another_store()
            self._refuse_to_overwrite_others()
        self._leave_marks()
        self._extend_mapping([])

    def write(self, records: Sequence[Record]) -> Mapping[str, int]:
        self._extend_mapping(records)
        return self._sender.send(self._documents.make(records))

    def remove_stale(self) -> Mapping[str, int]:
        """Removes the documents of this spec and table whose records are gone."""
        counts: Counter[str] = Counter()
        self._client.indices.refresh(index=self._name)
        for ids in self._ids(self._own):
            stale = [SearchDocument(id_, None) for id_ in self._documents.absent(ids)]
            counts += self._sender.send(stale)
        self._client.indices.refresh(index=self._name)
        return counts

    def _refuse_another_store(self) -> None:
        ours = self._context.provenance
        marks = self._mapping.get("_meta", {}).get(_MARKS, {}).get(self._documents.origin, [])
        if ours.continues(marks) or not self._has(self._own):
            return
        # Version 0.1.0 left no marks, so only the documents can say where they came from.
        keys = [] if marks else sorted(ours.keys)
        for start in range(0, len(keys), _IDS_A_PAGE):
            if self._has(self._own, {"terms": {FILE: keys[start : start + _IDS_A_PAGE]}}):
                return
        raise LoadError(
            f"the documents of {self._documents.origin!r} in this index came from another store,"
            " and this one has no file in common with it. Check the store's folder. To keep both,"
            f" name another index; to replace those documents, {OVERRIDE}"
        )

    def _refuse_to_overwrite_others(self) -> None:
        for ids in self._ids({"bool": {"must_not": self._own}}):
            if taken := set(ids) - self._documents.absent(ids):
                raise LoadError(
                    f"the index has a document {min(taken)!r} that is not from"
                    f" {self._documents.origin!r}, and a record has the same id. To keep both, name"
                    f" another index; to overwrite such documents, {OVERRIDE}"
                )

    def _leave_marks(self) -> None:
        """Saves the provenance before any document, so that a failed load can be run again."""
        meta = self._mapping.get("_meta", {})
        marks = meta.get(_MARKS, {}) | {self._documents.origin: self._context.provenance.marks()}
        if marks != meta.get(_MARKS):
            body = {"_meta": meta | {_MARKS: marks}}
            self._client.indices.put_mapping(index=self._name, body=body)

    def _has(self, *conditions: Mapping[str, Any]) -> bool:
        body = {"query": {"bool": {"filter": conditions}}}
        return bool(self._client.count(index=self._name, body=body)["count"])

    def _ids(self, query: Mapping[str, Any]) -> Iterator[list[str]]:
        body = {"query": query, "_source": False}
        hits = iter(scan(self._client, body, index=self._name, size=_IDS_A_PAGE))
        while ids := [hit["_id"] for hit in islice(hits, _IDS_A_PAGE)]:
            yield ids

    def _read_mapping(self) -> Mapping[str, Any]:
        indexes = list(self._client.indices.get_mapping(index=self._name).values())
        if len(indexes) != 1:
            raise LoadError(f"{self._name!r} stands for several indexes; name one of them")
        return dict(indexes[0]["mappings"])

    def _extend_mapping(self, records: Sequence[Record]) -> None:
        wanted = self._documents.mapping(records)
        for path, old, new in outdated_fields(wanted, self._mapping):
            if path not in self.outdated:
                self.outdated.add(path)
                self._context.warn(
                    f"field {path!r} is now {new}, but an earlier load mapped it as {old}, so"
                    " searches on it can be wrong; delete the index and load again"
                )
        if missing := missing_fields(wanted, self._mapping):
            self._client.indices.put_mapping(index=self._name, body={"properties": missing})
            self._mapping = self._read_mapping()
