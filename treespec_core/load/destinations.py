"""From a URL to the delivery that serves it."""

from collections.abc import Callable, Mapping

from treespec_core.extras import needs_extra
from treespec_core.load.address import FORMS, Address, LoadError
from treespec_core.load.delivery import Delivery, LoadContext
from treespec_core.load.provenance import Provenance
from treespec_core.load.sql import deliver
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Folder, open_store
from treespec_core.stream import Context
from treespec_core.stream.chain import Task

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
    batch_size: int | None = None,
    task: Task | None = None,
    warn: Callable[[str], object] | None = None,
) -> LoadReport:
    """Delivers a snapshot, or the current one of the store `out`.

    `replace` allows it to overwrite what another store or the user put there. `task` hears the
    statistics of each batch. `warn` hears of each refused document, key left out and altered
    name; by default they are logged. No message holds a password.
    """
    if batch_size is not None and batch_size < 1:
        raise LoadError(f"the batch size must be at least 1, not {batch_size}")
    address, warnings = Address.parse(url), []
    snapshot = out if isinstance(out, Snapshot) else open_store(out)

    def note(message: str) -> None:
        warnings.append(message)
        (warn or Context().warn)(message)

    provenance = Provenance.of(snapshot)
    try:
        context = LoadContext(Delivery(snapshot), note, provenance=provenance, replace=replace)
        return LoadReport(_deliver(address, context, task, batch_size), address.shown, warnings)
    except LoadError as error:
        raise LoadError(f"cannot load {address.shown}: {error}") from None


def _deliver(
    address: Address, context: LoadContext, task: Task | None, batch_size: int | None
) -> dict[str, int]:
    match address.scheme:
        case "opensearch+http" | "opensearch+https":
            with needs_extra("opensearch"):
                from treespec_core.load import opensearch
            return opensearch.deliver(address, context, task, batch_size)
        case "postgresql" | "postgres":
            with needs_extra("postgres"):
                from treespec_core.load.postgres import transaction
        case "duckdb":
            with needs_extra("duckdb"):
                from treespec_core.load.duckdb import transaction
        case _:
            raise LoadError(f"write {FORMS}")
    with transaction(address, context.snapshot.spec.meta.name) as database:
        return deliver(database, context, task, batch_size)
