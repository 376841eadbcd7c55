"""Links that transform, validate and write the batches of their predecessor."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from treespec_core.stream.chain import BatchProcessor, BatchResults, Context, Task, append_result


@dataclass(eq=False)
class Follower(BatchProcessor):
    """A link that yields one batch for each batch of its predecessor."""

    context: Context
    task: Task | None = None
    predecessor: BatchProcessor | None = None

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        if self.predecessor is None:
            raise ValueError(f"a {type(self).__name__} needs a predecessor to take batches from")
        with closing(self.predecessor.get_batch(max_batch_size)) as results:
            for result in results:
                yield self.report(self.handle(result))

    @abstractmethod
    def handle(self, result: BatchResults) -> BatchResults: ...


@dataclass(eq=False, kw_only=True)
class Transformer(Follower):
    """Replaces each chunk with `transform(chunk)`."""

    transform: Callable[[Any], Any]

    def handle(self, result: BatchResults) -> BatchResults:
        chunk = self.transform(result.chunk)
        return replace(result, chunk=chunk, batch_size=len(chunk))


@dataclass(eq=False, kw_only=True)
class Validator(Follower):
    """Hands on the rows or records in which `check` finds no fault.

    `check(item)` returns None or True for a good item, and False or a reason for a bad one.
    Bad items go to `on_invalid(item, reason)`. By default they become warnings.
    """

    check: Callable[[Any], str | bool | None]
    on_invalid: Callable[[Any, str], object] | None = None

    def handle(self, result: BatchResults) -> BatchResults:
        chunk = result.chunk
        if isinstance(chunk, pl.DataFrame):
            verdicts = map(self._passes, chunk.iter_rows(named=True))
            chunk = chunk.filter(pl.Series(list(verdicts), dtype=pl.Boolean))
        else:
            chunk = list(filter(self._passes, chunk))
        counts = {"valid": len(chunk), "invalid": len(result.chunk) - len(chunk)}
        return append_result(replace(result, chunk=chunk, batch_size=len(chunk)), counts)

    def _passes(self, item: Any) -> bool:
        verdict = self.check(item)
        if verdict is None or (verdict and not isinstance(verdict, str)):
            return True
        (self.on_invalid or self._warn)(item, verdict or "the check refuses it")
        return False

    def _warn(self, item: Any, fault: str) -> None:
        self.context.warn(f"left out {item!r:.200}: {fault}")


@dataclass(eq=False, kw_only=True)
class Writer(Follower):
    """Gives each chunk to `write`, and hands it on.

    Where `write` returns a mapping, that is added to the statistics. Otherwise the chunk's
    items are counted as `written`.
    """

    write: Callable[[Any], object]

    def handle(self, result: BatchResults) -> BatchResults:
        counts = self.write(result.chunk)
        if not isinstance(counts, Mapping):
            counts = {"written": len(result.chunk)}
        return append_result(result, counts)
