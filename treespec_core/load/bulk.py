"""Sending documents to OpenSearch, one bulk request for each batch of jobs."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from opensearchpy import OpenSearch
from opensearchpy.helpers import streaming_bulk

from treespec_core.load.address import LoadError
from treespec_core.load.documents import Document
from treespec_core.stream import Batcher, BatchingComponent, ComponentBatch, Job

REQUESTS_AT_ONCE = 4
DOCUMENTS_A_REQUEST = 500
BYTES_A_REQUEST = 5_000_000
RETRIES = 8
FIRST_PAUSE = 0.25
"""Seconds, doubled for each retry."""


class BulkSender(BatchingComponent):
    def __init__(self, client: OpenSearch, index: str, warn: Callable[[str], object]) -> None:
        self._client = client
        self._index = index
        self._warn = warn
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()

    def new_batch(self) -> ComponentBatch:
        return _Request(self._request)

    def send(self, documents: Iterable[Document]) -> Counter[str]:
        """Indexes or removes each document, and counts the outcomes."""
        self._counts = Counter()
        with Batcher(DOCUMENTS_A_REQUEST) as batcher:
            jobs = [batcher.add(document) for document in documents]
        # The batches are released, so the thread that completes a batch's last job sends it.
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(self._handle, jobs))
        return self._counts

    def _handle(self, job: Job) -> None:
        with job:
            self.process(job)

    def _request(self, documents: list[Document]) -> None:
        places = {document.id: document.place for document in documents}
        for _, item in streaming_bulk(
            self._client,
            documents,
            expand_action_callback=_action,
            max_chunk_bytes=BYTES_A_REQUEST,
            max_retries=RETRIES,
            initial_backoff=FIRST_PAUSE,  # type: ignore[arg-type]
            raise_on_error=False,
            index=self._index,
        ):
            [(action, answer)] = item.items()
            error = answer.get("error")
            if answer["status"] == HTTPStatus.TOO_MANY_REQUESTS:
                raise LoadError(f"still throttled after {RETRIES} retries: {_reason(error)}")
            done = "documents_indexed" if action == "index" else "documents_removed"
            with self._lock:
                self._counts["documents_refused" if error else done] += 1
                if error:
                    id_ = answer["_id"]
                    self._warn(f"refused document {id_!r} ({places[id_]}): {_reason(error)}")


class _Request(ComponentBatch):
    def __init__(self, send: Callable[[list[Document]], None]) -> None:
        self._send = send
        self._documents: list[Document] = []

    def process(self, job: Job) -> None:
        self._documents.append(job.payload)

    def close(self) -> None:
        self._send(self._documents)

    def reset(self) -> None:
        self._documents = []


def _action(document: Document) -> tuple[dict[str, Any], str | None]:
    return {"delete" if document.body is None else "index": {"_id": document.id}}, document.body


def _reason(error: dict[str, Any]) -> str:
    reason = error.get("reason") or error["type"]
    return f"{reason}: {_reason(error['caused_by'])}" if "caused_by" in error else str(reason)
