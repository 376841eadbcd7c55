"""Sends documents to OpenSearch in bulk requests, several at a time."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from itertools import chain
from typing import Any

from opensearchpy import OpenSearch, SSLError, Transport, TransportError

from treespec_core.load.address import LoadError
from treespec_core.load.interface import DELETED, INSERTED, UPDATED
from treespec_core.load.search.documents import SearchDocument

REQUESTS_AT_ONCE = 4
DOCUMENTS_A_REQUEST = 500
BYTES_A_REQUEST = 5_000_000
RETRIES = 8
FIRST_PAUSE = 0.25
"""Seconds, doubled for each retry."""

_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_UNAVAILABLE = (429, 502, 503, 504)
_FAULTS_OF_THE_INDEX = ("cluster_block_exception", "index_closed_exception", "security_exception")

_Answer = tuple[SearchDocument, int | str, str | None]
"""A document, its HTTP status (text if no response came), and its error if it has one."""


class BulkSender:
    def __init__(self, client: OpenSearch, index: str, warn: Callable[[str], object]) -> None:
        self._client = client
        self._index = index
        self._warn = warn

    def send(self, documents: list[SearchDocument]) -> Counter[str]:
        """Indexes or removes each document, and counts the outcomes."""
        starts = range(0, len(documents), DOCUMENTS_A_REQUEST)
        groups = (documents[start : start + DOCUMENTS_A_REQUEST] for start in starts)
        counts: Counter[str] = Counter()
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            for document, status, refusal in chain(*pool.map(self._with_retries, groups)):
                if refusal:
                    counts.update(self.refuse(document, refusal))
                elif document.body is None:
                    counts.update(["documents_removed", DELETED])
                else:
                    is_new = status == HTTPStatus.CREATED
                    counts.update(["documents_indexed", INSERTED if is_new else UPDATED])
        return counts

    def refuse(self, document: SearchDocument, reason: str) -> Counter[str]:
        self._warn(f"refused document {document.id!r} ({document.place}): {reason}")
        return Counter(documents_refused=1)

    def _with_retries(self, documents: list[SearchDocument]) -> list[_Answer]:
        """Resends what the server was too busy to take. Repeating an action is harmless."""
        final: list[_Answer] = []
        for attempt in range(RETRIES + 1):
            time.sleep(FIRST_PAUSE * 2 ** (attempt - 1) if attempt else 0)
            waiting = []
            for document, status, reason in self._answers(documents):
                if reason and _is_temporary(status):
                    waiting.append(document)
                    last_reason = reason
                else:
                    final.append((document, status, reason))
            if not (documents := waiting):
                return final
        raise LoadError(
            f"document {documents[-1].id!r} ({documents[-1].place}) was still not taken after"
            f" {RETRIES} retries: {last_reason}"
        )

    def _answers(self, documents: list[SearchDocument]) -> list[_Answer]:
        """Sends one request. If it is too large, sends each half, down to single documents."""
        body = b"".join(line for each in documents for line in _lines(each))
        if len(body) <= BYTES_A_REQUEST or len(documents) == 1:
            try:
                items = self._client.bulk(body=body, index=self._index)["items"]
                return [_answer(*pair) for pair in zip(documents, items, strict=True)]
            except SSLError:
                raise
            except TransportError as error:
                status = error.status_code
                if _is_temporary(status):
                    return [(each, status, str(error)) for each in documents]
                if status != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    raise
                if len(documents) == 1:
                    reason = f"its {len(body):,} bytes are more than the server takes in a request"
                    return [(documents[0], status, reason)]
        half = len(documents) // 2
        return self._answers(documents[:half]) + self._answers(documents[half:])


class PatientTransport(Transport):
    """Repeats a request that the server was too busy for. The client's own retries do not pause."""

    def perform_request(self, method: str, url: str, *arguments: Any, **options: Any) -> Any:
        # The sender repeats a bulk request itself, and a scroll would skip the page that was lost.
        for attempt in range(0 if url.endswith(("/_bulk", "/scroll")) else RETRIES):
            try:
                return super().perform_request(method, url, *arguments, **options)
            except TransportError as error:
                if error.status_code not in _UNAVAILABLE:
                    raise
            time.sleep(FIRST_PAUSE * 2**attempt)
        return super().perform_request(method, url, *arguments, **options)


def _lines(document: SearchDocument) -> Iterator[bytes]:
    action = "delete" if document.body is None else "index"
    yield f"{json.dumps({action: {'_id': document.id}})}\n".encode()
    if document.body is not None:
        yield f"{document.body}\n".encode()


def _answer(document: SearchDocument, item: dict[str, Any]) -> _Answer:
    [answer] = item.values()
    error, status = answer.get("error"), answer["status"]
    if error and not _is_temporary(status) and error["type"] in _FAULTS_OF_THE_INDEX:
        raise LoadError(_reason(error))
    return document, status, _reason(error) if error else None


def _is_temporary(status: int | str) -> bool:
    return isinstance(status, str) or status >= 500 or status in _BUSY


def _reason(error: dict[str, Any]) -> str:
    reason = error.get("reason") or error["type"]
    return f"{reason}: {_reason(error['caused_by'])}" if "caused_by" in error else str(reason)
