"""Fetching all the origins of a spec, side by side."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from treespec_core.fetching.access import Access
from treespec_core.fetching.chains import Chain
from treespec_core.fetching.client import Client
from treespec_core.fetching.errand import Errand
from treespec_core.fetching.fetch_folder import open_folder
from treespec_core.fetching.fetch_state import StateFile
from treespec_core.fetching.file_lists import fetch_dated, fetch_index
from treespec_core.fetching.hosts import Hosts
from treespec_core.fetching.outcome import FetchReport
from treespec_core.progress import Progress
from treespec_core.spec.fetch_config import FetchConfig

_ORIGINS_AT_A_TIME = 16
_LOGS_WITH_URLS = ("urllib3.connectionpool", "urllib3.connection", "urllib3.response")


def fetch_origins(
    config: FetchConfig, into: str, namespaces: Mapping[str, str], progress: Progress
) -> FetchReport:
    started, hosts, tally = time.perf_counter(), Hosts(config.connections), _UrlCounter(progress)
    accesses = [Access(origin) for origin in config.from_]
    with ExitStack() as stack:
        stack.enter_context(_masking_logs(accesses))
        folder, errands = stack.enter_context(open_folder(into)), []
        for origin, access in zip(config.from_, accesses, strict=True):
            client = stack.enter_context(Client(access, config, hosts, folder.scratch))
            state = StateFile(folder, f"{access.identity} {origin.follow} {origin.links}")
            errands.append(
                Errand(origin, config, namespaces, access, client, folder, state, tally.advance)
            )
        pool = stack.enter_context(ThreadPoolExecutor(_ORIGINS_AT_A_TIME))
        stack.callback(hosts.cancel)
        list(pool.map(_run, errands))
    added = [file for errand in errands for file in errand.added]
    return FetchReport(
        into,
        files=sorted(name for name, _ in added),
        bytes=sum(size for _, size in added),
        unchanged=sum(errand.report.unchanged for errand in errands),
        requests=sum(errand.client.requests for errand in errands),
        failed=sorted(each for errand in errands for each in errand.report.failed),
        missing=sorted(url for errand in errands for url in errand.report.missing),
        seconds=round(time.perf_counter() - started, 3),
    )


def _run(errand: Errand) -> None:
    try:
        if errand.origin.links:
            fetch_index(errand)
        elif errand.origin.since:
            fetch_dated(errand, errand.origin.since)
        else:
            Chain(errand).fetch()
    finally:
        errand.state_file.save()


class _UrlCounter:
    def __init__(self, progress: Progress) -> None:
        self._progress, self._lock = progress, threading.Lock()
        self._done = self._total = 0

    def advance(self, done: int, to_do: int) -> None:
        with self._lock:
            self._done, self._total = self._done + done, self._total + to_do
            self._progress("fetch", self._done, self._total)


@contextmanager
def _masking_logs(accesses: list[Access]) -> Iterator[None]:
    """Keeps secrets out of what the HTTP library logs."""

    def mask(record: logging.LogRecord) -> bool:
        record.msg, record.args, record.exc_info = record.getMessage(), None, None
        for access in accesses:
            record.msg = access.shown(record.msg)
        return True

    with ExitStack() as stack:
        for logger in map(logging.getLogger, _LOGS_WITH_URLS):
            logger.addFilter(mask)
            stack.callback(logger.removeFilter, mask)
        yield
