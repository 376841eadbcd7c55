"""The processor chain: links that pull batches from one another."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sized
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

Task = Callable[[Mapping[str, int]], object]
"""A callback that gets the statistics of each batch that a link yields."""


@dataclass(frozen=True)
class Context:
    """What the links of a chain share: the snapshot that they read, and where warnings go."""

    snapshot: Any = None
    warn: Callable[[str], object] = logging.getLogger("treespec").warning


@dataclass(frozen=True)
class BatchResults:
    """One batch: its items, what the links so far did to it, and how many items it has."""

    chunk: Any
    statistics: Mapping[str, int] = field(default_factory=dict)
    batch_size: int = 0
    """By default the chunk's length."""

    def __post_init__(self) -> None:
        if not self.batch_size and isinstance(self.chunk, Sized):
            object.__setattr__(self, "batch_size", len(self.chunk))


def append_result(org: BatchResults, stats: Mapping[str, int]) -> BatchResults:
    """Returns a copy of the result with `stats` added to its statistics, key by key."""
    statistics = Counter(org.statistics)
    statistics.update(stats)
    return replace(org, statistics=dict(statistics))


def check_batch_size(size: int) -> None:
    if size < 1:
        raise ValueError(f"a batch holds at least one item, not {size}")


class BatchProcessor(ABC):
    """A link of a chain. It knows only its predecessor, and works only when it is pulled."""

    def __init__(
        self,
        context: Context,
        task: Task | None = None,
        predecessor: "BatchProcessor | None" = None,
    ) -> None:
        self.context = context
        self.task = task
        self.predecessor = predecessor

    @abstractmethod
    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        """Yields batches of at most `max_batch_size` items."""

    def report(self, result: BatchResults) -> BatchResults:
        """Calls this link's task, if it has one, with the batch's statistics."""
        if self.task is not None:
            self.task(result.statistics)
        return result

    def run(self, max_batch_size: int) -> dict[str, int]:
        """Pulls every batch through the chain that ends here, and sums their statistics."""
        check_batch_size(max_batch_size)
        totals: Counter[str] = Counter()
        with closing(self.get_batch(max_batch_size)) as results:
            for result in results:
                totals.update(result.statistics)
        return dict(totals)
