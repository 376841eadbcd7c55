"""From a URL to the destination that serves it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module

from treespec_core.extras import needs_extra
from treespec_core.load.address import FORMS, Address, LoadError
from treespec_core.load.delivery import Delivery
from treespec_core.load.interface import Destination
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Folder, open_store
from treespec_core.stream import Context
from treespec_core.stream.chain import Task

_MODULES = {
    "postgresql": "databases.postgres",
    "postgres": "databases.postgres",
    "duckdb": "databases.duckdb",
    "opensearch+http": "search.opensearch",
    "opensearch+https": "search.opensearch",
    "delta": "lakes.delta",
    "delta+s3": "lakes.delta",
    "iceberg": "lakes.iceberg",
}
"""For each scheme, its module in this package. The extra that it needs is named like the module."""

_SHORTFALLS = {
    "documents_refused": "refused {:,} document(s)",
    "cells_altered": "cannot hold {:,} cell(s) as they are",
    "fields_outdated": "has {:,} field(s) that are mapped for another type",
}


class LoadReport(dict[str, int]):
    """The statistics of the load's chain, and what else there is to say of it."""

    def __init__(self, statistics: Mapping[str, int], destination: str, warnings: list[str]):
        super().__init__(statistics)
        self.destination, self.warnings = destination, warnings
        self.shortfalls = [text.format(n) for k, text in _SHORTFALLS.items() if (n := self.get(k))]
        """What the destination does not hold as the store has it."""
        self.ok = not self.shortfalls


def load(
    out: Folder | Snapshot,
    url: str,
    *,
    replace: bool = False,
    full: bool = False,
    batch_size: int | None = None,
    task: Task | None = None,
    warn: Callable[[str], object] | None = None,
) -> LoadReport:
    """Brings a destination up to a snapshot, or to the current one of the store `out`.

    `replace` allows it to overwrite what another store or the user put there. `full` compares
    every row, whatever version the destination holds. `task` hears the statistics of each batch.
    `warn` hears of each refused document, key left out and altered name; by default they are
    logged. No message holds a password.
    """
    if batch_size is not None and batch_size < 1:
        raise LoadError(f"the batch size must be at least 1, not {batch_size}")
    address, warnings = Address.parse(url), []
    snapshot = out if isinstance(out, Snapshot) else open_store(out)

    def note(message: str) -> None:
        warnings.append(message)
        (warn or Context().warn)(message)

    delivery = Delivery(
        snapshot=snapshot, warn=note, replace=replace, full=full, task=task, batch_size=batch_size
    )
    with _connect(address, delivery) as destination:
        is_needed = full or not destination.is_current()
        done = destination.update() if is_needed else {}
        statistics = {"version": snapshot.version, **destination.idle_statistics(), **done}
    return LoadReport(statistics, address.shown, warnings)


def is_loaded(out: Folder | Snapshot, url: str) -> bool:
    """Tells whether a destination says that it holds a snapshot. Nothing is written or created."""
    snapshot = out if isinstance(out, Snapshot) else open_store(out)
    delivery = Delivery(snapshot=snapshot, only_looking=True)
    with _connect(Address.parse(url), delivery) as destination:
        return destination.is_current()


@contextmanager
def _connect(address: Address, delivery: Delivery) -> Iterator[Destination]:
    try:
        if not (name := _MODULES.get(address.scheme)):
            raise LoadError(f"write {FORMS}")
        delivery.refuse_if_incomplete()
        with needs_extra(name.partition(".")[2]):
            module = import_module(f"{__package__}.{name}")
        with module.connect(address, delivery) as destination:
            yield destination
    except LoadError as error:
        raise LoadError(f"cannot load {address.shown}: {error}") from None
