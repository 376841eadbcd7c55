"""Sending documents to OpenSearch, one bulk request for each batch of jobs."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from opensearchpy import OpenSearch, SSLError, TransportError

from treespec_core.load.address import LoadError
from treespec_core.load.search_documents import SearchDocument
from treespec_core.stream import Batcher, BatchingComponent, ComponentBatch, Job

REQUESTS_AT_ONCE = 4
DOCUMENTS_A_REQUEST = 500
BYTES_A_REQUEST = 5_000_000
RETRIES = 8
FIRST_PAUSE = 0.25
"""Seconds, doubled for each retry."""

_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_FAULTS_OF_THE_INDEX = ("cluster_block_exception", "index_closed_exception", "security_exception")

_Answer = tuple[SearchDocument, int | str, str | None]
"""With the HTTP status, which is text if no answer came, and the error if there was one."""


class BulkSender(BatchingComponent):
    def __init__(self, client: OpenSearch, index: str, warn: Callable[[str], object]) -> None:
        self._client = client
        self._index = index
        self._warn = warn
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()

    def new_batch(self) -> ComponentBatch:
        return _Request(self._request)

    def send(self, documents: Iterable[SearchDocument]) -> Counter[str]:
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

    def _request(self, documents: list[SearchDocument]) -> None:
        """Sends again what the server could not take just now. Repeating an action is harmless."""
        for attempt in range(RETRIES + 1):
            time.sleep(FIRST_PAUSE * 2 ** (attempt - 1) if attempt else 0)
            waiting = []
            for document, status, reason in self._answers(documents):
                if reason and _is_passing(status):
                    waiting.append(document)
                    last_reason = reason
                else:
                    self._count(document, reason)
            if not (documents := waiting):
                return
        raise LoadError(
            f"document {documents[-1].id!r} ({documents[-1].place}) was still not taken after"
            f" {RETRIES} retries: {last_reason}"
        )

    def _answers(self, documents: list[SearchDocument]) -> list[_Answer]:
        """Halves a request that is too large, until one document is alone in it."""
        body = b"".join(line for each in documents for line in _lines(each))
        if len(body) <= BYTES_A_REQUEST or len(documents) == 1:
            try:
                items = self._client.bulk(body=body, index=self._index)["items"]
                return [_answer(*pair) for pair in zip(documents, items, strict=True)]
            except SSLError:
                raise
            except TransportError as error:
                status = error.status_code
                if _is_passing(status):
                    return [(each, status, str(error)) for each in documents]
                if status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    raise
                if len(documents) == 1:
                    reason = f"its {len(body):,} bytes are more than the server takes in a request"
                    return [(documents[0], status, reason)]
        half = len(documents) // 2
        return self._answers(documents[:half]) + self._answers(documents[half:])

    def _count(self, document: SearchDocument, refusal: str | None) -> None:
        done = "documents_removed" if document.body is None else "documents_indexed"
        with self._lock:
            self._counts["documents_refused" if refusal else done] += 1
            if refusal:
                self._warn(f"refused document {document.id!r} ({document.place}): {refusal}")


class _Request(ComponentBatch):
    def __init__(self, send: Callable[[list[SearchDocument]], None]) -> None:
        self._send = send
        self._documents: list[SearchDocument] = []

    def process(self, job: Job) -> None:
        self._documents.append(job.payload)

    def close(self) -> None:
        self._send(self._documents)

    def reset(self) -> None:
        self._documents = []


def _lines(document: SearchDocument) -> Iterator[bytes]:
    action = "delete" if document.body is None else "index"
    yield f"{json.dumps({action: {'_id': document.id}})}\n".encode()
    if document.body is not None:
        yield f"{document.body}\n".encode()


def _answer(document: SearchDocument, item: dict[str, Any]) -> _Answer:
    [answer] = item.values()
    error, status = answer.get("error"), answer["status"]
    if error and not _is_passing(status) and error["type"] in _FAULTS_OF_THE_INDEX:
        raise LoadError(_reason(error))
    return document, status, _reason(error) if error else None


def _is_passing(status: int | str) -> bool:
    return isinstance(status, str) or status >= 500 or status in _BUSY


def _reason(error: dict[str, Any]) -> str:
    reason = error.get("reason") or error["type"]
    return f"{reason}: {_reason(error['caused_by'])}" if "caused_by" in error else str(reason)
