"""OpenSearch: each record is one document, and documents with no record are removed last."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from opensearchpy import OpenSearch, OpenSearchException
from opensearchpy.helpers import scan
from urllib3.util import parse_url

from treespec_core.load.address import Address, LoadError
from treespec_core.load.bulk import BulkSender
from treespec_core.load.documents import ORIGIN, Document, Documents
from treespec_core.load.mappings import missing_fields, outdated_fields
from treespec_core.spec.schema import Schema
from treespec_core.stream import Context, RecordReader, Writer
from treespec_core.stream.chain import Task
from treespec_core.stream.records import Record, record_table

BATCH_SIZE = 2_000
_IDS_A_PAGE = 10_000

# The defaults are too tight for formats with hundreds of kinds of element.
_LIMITS = {
    "index.mapping.total_fields.limit": 50_000,
    "index.mapping.nested_fields.limit": 5_000,
    "index.mapping.nested_objects.limit": 100_000,
    "index.mapping.depth.limit": 100,
}


def deliver(
    address: Address, context: Context, task: Task | None, batch_size: int | None
) -> dict[str, int]:
    address.allow_options("table", "ca_certs")
    server, _, name = address.location.rstrip("/").rpartition("/")
    name = unquote(name)
    # A pattern or a list would make the load remove documents from other indexes.
    if not server or not re.fullmatch(r"[^_*,:\s][^*,:\s]*", name):
        raise LoadError("end the URL with the name of one index: opensearch+http://host:9200/index")
    top = record_table(Schema(context.snapshot.spec), address.options.get("table"))
    documents = Documents(context, top)
    totals = Counter(records_read=0, documents_indexed=0, documents_removed=0, documents_refused=0)
    try:
        with _connect(address, server) as client:
            index = _Index(client, name, documents, context.warn)
            reader = RecordReader(context, table=top.name)
            writer = Writer(context, task, reader, write=index.write)
            totals.update(writer.run(batch_size or BATCH_SIZE))
            totals.update(index.remove_stale())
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
        self, client: OpenSearch, name: str, documents: Documents, warn: Callable[[str], object]
    ) -> None:
        self._client = client
        self._name = name
        self._documents = documents
        self._sender = BulkSender(client, name, warn)
        self._warn_once = cache(warn)
        if not client.indices.exists(index=name):
            client.indices.create(index=name, body={"settings": _LIMITS})
        self._mapping = self._read_mapping()
        self._extend_mapping([])

    def write(self, records: Sequence[Record]) -> Mapping[str, int]:
        self._extend_mapping(records)
        return self._sender.send(self._documents.make(records))

    def remove_stale(self) -> Mapping[str, int]:
        """Removes the documents of this spec and table whose records are gone."""
        counts: Counter[str] = Counter()
        self._client.indices.refresh(index=self._name)
        query = {"query": {"term": {ORIGIN: self._documents.origin}}, "_source": False}
        hits = iter(scan(self._client, query, index=self._name, size=_IDS_A_PAGE))
        while ids := [hit["_id"] for hit in islice(hits, _IDS_A_PAGE)]:
            counts += self._sender.send(Document(id_, None) for id_ in self._documents.absent(ids))
        self._client.indices.refresh(index=self._name)
        return counts

    def _read_mapping(self) -> Mapping[str, Any]:
        indexes = list(self._client.indices.get_mapping(index=self._name).values())
        if len(indexes) != 1:
            raise LoadError(f"{self._name!r} stands for several indexes; name one of them")
        return dict(indexes[0]["mappings"])

    def _extend_mapping(self, records: Sequence[Record]) -> None:
        wanted = self._documents.mapping(records)
        for path, old, new in outdated_fields(wanted, self._mapping):
            self._warn_once(
                f"field {path!r} is now {new}, but an earlier load mapped it as {old}, so searches"
                " on it can be wrong; delete the index and load again"
            )
        if missing := missing_fields(wanted, self._mapping):
            self._client.indices.put_mapping(index=self._name, body={"properties": missing})
            self._mapping = self._read_mapping()
