"""Spreading batches over worker processes, any of which may die."""

import atexit
import gc
import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    Future,
    ProcessPoolExecutor,
    wait,
)
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from logging.handlers import BufferingHandler
from typing import TypeVar

from treespec_core.errors import TreespecError

Item = TypeVar("Item")
Result = TypeVar("Result")
_Warning = tuple[str, int, str]
"""The name of its logger, its level and its message."""

BATCH_BYTES = 64 * 2**20
BATCH_FILES = 2000
WORTH_A_WORKER_BYTES = 16 * 2**20
"""Less than this is done before another process would have started."""

WORKER_DIED = "it killed the process that worked on it, as running out of memory does"

_idle_pools: ContextVar[dict[int, ProcessPoolExecutor] | None] = ContextVar("idle", default=None)
"""By their numbers of processes."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_workers(workers: int | None, total_bytes: int) -> int:
    if workers is not None and workers < 1:
        raise TreespecError(f"workers must be at least 1, not {workers}")
    return workers or max(1, min(usable_cores(), total_bytes // WORTH_A_WORKER_BYTES))


def share_out(
    work: Callable[[list[Item]], Result],
    items: Sequence[Item],
    size: Callable[[Item], int],
    workers: int | None,
    on_death: Callable[[Item], Result],
    progress: Callable[[int, int], None],
) -> Iterator[Result]:
    """Runs `work` on batches of the items, in as many processes as pay, and yields its results."""
    workers, done = choose_workers(workers, sum(map(size, items))), 0
    if items:
        progress(0, len(items))
    for batch, result in in_workers(work, in_batches(items, size, workers), workers, on_death):
        yield result
        progress(done := done + len(batch), len(items))


def in_order(tasks: Iterable[Callable[[], Result]], workers: int) -> Iterator[Result]:
    """Yields the tasks' results, taking up few tasks ahead.

    After an error it still yields the results of those that had begun, so that they can be undone.
    """
    if workers == 1:
        yield from (task() for task in tasks)
        return
    running: deque[Future[tuple[Result, list[_Warning]]]] = deque()
    with worker_pool(workers) as pool:
        try:
            for task in tasks:
                running.append(pool.submit(_with_warnings, task))
                if len(running) > workers:
                    yield _logged(*running.popleft().result())
            while running:
                yield _logged(*running.popleft().result())
        except Exception:
            yield from (_logged(*each.result()) for each in running if not each.exception())
            raise


def _with_warnings(task: Callable[[], Result]) -> tuple[Result, list[_Warning]]:
    """Holds back what the task logs, since a worker lacks the caller's handlers."""
    log, held = logging.getLogger("treespec_core"), BufferingHandler(sys.maxsize)
    log.addHandler(held)
    log.propagate = False
    try:
        return task(), [(each.name, each.levelno, each.getMessage()) for each in held.buffer]
    finally:
        log.propagate = True
        log.removeHandler(held)


def _logged(result: Result, warnings: list[_Warning]) -> Result:
    for logger, level, message in warnings:
        logging.getLogger(logger).log(level, "%s", message)
    return result


def in_batches(
    items: Sequence[Item], size: Callable[[Item], int], workers: int
) -> list[list[Item]]:
    """Cuts the items into batches of about equal cost, the same number for each worker."""
    costs = [max(size(item) / BATCH_BYTES, 1 / BATCH_FILES) for item in items]
    total, done = sum(costs), 0.0
    count = math.ceil(total / workers) * workers
    batches: dict[int, list[Item]] = {}
    for item, cost in zip(items, costs, strict=True):
        batches.setdefault(int((done + cost / 2) / total * count), []).append(item)
        done += cost
    return list(batches.values())


def in_workers(
    work: Callable[[list[Item]], Result],
    batches: Sequence[list[Item]],
    workers: int,
    on_death: Callable[[Item], Result],
) -> Iterator[tuple[list[Item], Result]]:
    """Yields results as they come. `on_death` gives that of an item which kills its worker."""
    if workers == 1:
        yield from ((batch, work(batch)) for batch in batches)
        return
    waiting = deque(batches)
    while waiting:
        suspects: deque[list[Item]] = deque()
        yield from _until_a_death(work, waiting, min(workers, len(waiting)), suspects)
        # Run alone, and halved until one item is left, a batch shows whether it is to blame.
        while suspects:
            guilty: deque[list[Item]] = deque()
            yield from _until_a_death(work, suspects, 1, guilty)
            for batch in guilty:
                if half := len(batch) // 2:
                    suspects.extendleft([batch[half:], batch[:half]])
                else:
                    yield batch, on_death(batch[0])


def _until_a_death(
    work: Callable[[list[Item]], Result],
    waiting: deque[list[Item]],
    workers: int,
    lost: deque[list[Item]],
) -> Iterator[tuple[list[Item], Result]]:
    with worker_pool(workers) as pool:
        running: dict[Future[Result], list[Item]] = {}
        while running or (waiting and not lost):
            while waiting and not lost and len(running) < workers:
                batch = waiting.popleft()
                try:
                    running[pool.submit(work, batch)] = batch
                except BrokenProcessPool:
                    lost.append(batch)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    lost.append(batch)
                else:
                    yield batch, future.result()


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Within this, a stage gets the processes of the stage before, which spares their start."""
    if _idle_pools.get() is not None:
        yield
        return
    pools: dict[int, ProcessPoolExecutor] = {}
    token = _idle_pools.set(pools)
    try:
        yield
    finally:
        _idle_pools.reset(token)
        for pool in pools.values():
            pool.shutdown()


@contextmanager
def worker_pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    idle = _idle_pools.get()
    size = min((size for size in idle or () if size >= workers), default=workers)
    pool = idle.pop(size) if idle and size in idle else None
    with ExitStack() as ending:
        if not (pool and _answers(ending.enter_context(pool), 1)):
            pool = ending.enter_context(_new_pool(size))
        yield pool
        if idle is not None:
            ending.pop_all()
            idle[size] = pool


def _new_pool(workers: int) -> ProcessPoolExecutor:
    # Polars is not safe after fork.
    context, threads = multiprocessing.get_context("spawn"), max(1, usable_cores() // workers)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (threads,))
    # Otherwise each file in turn would be blamed.
    if not _answers(pool, workers):
        raise TreespecError(
            "worker processes cannot start; in a script, put the call under "
            '`if __name__ == "__main__"`, or use one worker'
        )
    return pool


def _answers(pool: ProcessPoolExecutor, workers: int) -> bool:
    with suppress(BrokenProcessPool):
        return all(future.result() for future in [pool.submit(os.getpid) for _ in range(workers)])
    return False


def _start_worker(threads: int) -> None:
    os.environ.setdefault("POLARS_MAX_THREADS", str(threads))
    gc.set_threshold(100_000)  # The imports to come make many objects and little garbage.
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
