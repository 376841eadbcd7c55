"""Groups jobs into batches, and decides when each batch is released."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Self

from treespec_core.stream.jobs import Batch, Job


class Batcher:
    """Puts jobs in batches, and releases each when it is full, flushed or `timeout` seconds old.

    As a context manager it watches the timeout from a thread, and flushes when the block ends.
    """

    def __init__(
        self,
        size: int,
        timeout: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if size < 1 or (timeout is not None and timeout <= 0):
            raise ValueError("a batcher's size and timeout must be above zero")
        self._size = size
        self._timeout = timeout
        self._clock = clock
        self._lock = threading.Lock()
        self._batch = Batch()
        self._jobs = 0
        self._began = 0.0
        self._at_exit = ExitStack()

    def add(self, payload: Any) -> Job:
        """Returns a new job in the current batch, for the caller to process and complete."""
        self.poll()
        with self._lock:
            if not self._jobs:
                self._began = self._clock()
            job = self._batch.attach(Job(payload))
            self._jobs += 1
            full = self._take() if self._jobs == self._size else None
        if full is not None:
            try:
                full.release()
            except BaseException:
                job.complete()  # The caller never gets it, and it would hold the batch open.
                raise
        return job

    def flush(self) -> None:
        """Releases the current batch, however few jobs it has."""
        with self._lock:
            batch = self._take()
        batch.release()

    def poll(self) -> None:
        """Releases the current batch if its time is up."""
        with self._lock:
            if not (self._timeout and self._jobs and self._clock() - self._began >= self._timeout):
                return
            batch = self._take()
        batch.release()

    def __enter__(self) -> Self:
        self._at_exit.callback(self.flush)
        if self._timeout is not None:
            done = threading.Event()
            pool = self._at_exit.enter_context(ThreadPoolExecutor(1))
            self._at_exit.callback(pool.submit(self._watch, done, self._timeout / 10).result)
            self._at_exit.callback(done.set)
        return self

    def __exit__(self, *exception: object) -> None:
        self._at_exit.close()

    def _take(self) -> Batch:
        batch, self._batch, self._jobs = self._batch, Batch(), 0
        return batch

    def _watch(self, done: threading.Event, interval: float) -> None:
        """Polls until `done`. Errors are raised last, so that later batches still time out."""
        failures = []
        while not done.wait(interval):
            try:
                self.poll()
            except Exception as failure:
                failures.append(failure)
        if failures:
            raise ExceptionGroup("batches that timed out failed to close", failures)
