"""Job batches: jobs are processed one by one, and a component can handle them in groups."""

import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any, Self


class Job:
    """One piece of work. As a context manager, it is complete when the block ends."""

    def __init__(self, payload: Any = None) -> None:
        self.payload = payload
        self.batch: Batch | None = None

    def complete(self) -> None:
        """Says that every component is done with this job. Harmless to repeat."""
        if self.batch is not None:
            self.batch._let_go(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.complete()


class ComponentBatch(ABC):
    """One component's state on one batch. All but `process` are optional, and called once."""

    def open(self) -> None:  # noqa: B027
        """Called before the first job is processed."""

    @abstractmethod
    def process(self, job: Job) -> None:
        """Called for each job, perhaps from many threads at once."""

    def creator_close_event(self) -> None:  # noqa: B027
        """Called when the batch is released. No job will join it, but some may still run."""

    def close(self) -> None:  # noqa: B027
        """Called when the batch is released and all its jobs are complete."""

    def reset(self) -> None:  # noqa: B027
        """Called last, even if `open` or `close` failed, to free what was held."""


class BatchingComponent(ABC):
    """A component that handles jobs through a `ComponentBatch` of its own on each batch."""

    @abstractmethod
    def new_batch(self) -> ComponentBatch: ...

    def process(self, job: Job) -> None:
        if job.batch is not None:
            job.batch._component_batch(self, job).process(job)
            return
        with Batch() as alone, alone.attach(Job()) as stand_in:
            alone._component_batch(self, stand_in).process(job)


class Batch:
    """A group of jobs. It closes once, when it is released and all its jobs are complete.

    Closing happens in the thread that makes the last of these calls, and an error from a
    component's `close` is raised there, after the other components have closed too.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders: set[object] = {self}  # itself until released, and each incomplete job
        self._components: dict[int, tuple[BatchingComponent, ComponentBatch]] = {}
        self._released = False
        self.closed = False

    def attach(self, job: Job) -> Job:
        with self._lock:
            if self._released:
                raise RuntimeError("this batch has been released, so no job can join it")
            if job.batch is not None:
                raise RuntimeError("this job already belongs to a batch")
            job.batch = self
            self._holders.add(job)
        return job

    def release(self) -> None:
        """Says that no more jobs will be attached. Harmless to repeat."""
        with self._lock:
            if self._released:
                return
            self._released = True
            listeners = [opened for _, opened in self._components.values()]
        # Outside the lock, since a component may wait here for jobs that other threads complete.
        with ExitStack() as steps:
            steps.callback(self._let_go, self)
            for opened in reversed(listeners):
                steps.callback(opened.creator_close_event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def _component_batch(self, component: BatchingComponent, job: Job) -> ComponentBatch:
        with self._lock:
            if job not in self._holders:
                raise RuntimeError("this job is complete, so its batch may have closed")
            # By identity, so that equal or unhashable components stay apart.
            if id(component) not in self._components:
                self._open(component)
            return self._components[id(component)][1]

    def _open(self, component: BatchingComponent) -> None:
        fresh = component.new_batch()
        try:
            fresh.open()
        except BaseException:
            fresh.reset()
            raise
        self._components[id(component)] = component, fresh
        if self._released:
            fresh.creator_close_event()

    def _let_go(self, holder: object) -> None:
        with self._lock:
            was_last = self._holders == {holder}
            self._holders.discard(holder)
        if was_last:
            self._close()

    def _close(self) -> None:
        # A stack runs every callback whatever the others raise, and runs the last one first.
        with ExitStack() as steps:
            steps.callback(setattr, self, "closed", True)
            while self._components:
                _, (_, opened) = self._components.popitem()
                steps.callback(opened.reset)
                steps.callback(opened.close)
