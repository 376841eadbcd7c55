"""From a URL to the delivery that serves it."""

import os
from collections.abc import Callable, Mapping

from treespec_core.extras import needs_extra
from treespec_core.load.address import FORMS, Address, LoadError
from treespec_core.load.delivery import LoadContext
from treespec_core.load.sql import deliver
from treespec_core.store.store import Store, open_store
from treespec_core.stream import Context
from treespec_core.stream.chain import Task

_SHORTFALLS = {
    "documents_refused": "refused {:,} document(s)",
    "cells_altered": "cannot hold {:,} cell(s) as they are",
    "fields_outdated": "has {:,} field(s) that are mapped for another type",
}


def load(
    out: str | os.PathLike[str],
    url: str,
    *,
    replace: bool = False,
    batch_size: int | None = None,
    task: Task | None = None,
    warn: Callable[[str], object] | None = None,
) -> dict[str, int]:
    """Delivers the current snapshot of the store `out`, and gives the chain's statistics.

    `replace` allows it to overwrite what another store or the user put there. `task` hears the
    statistics of each batch. `warn` hears of each refused document, key left out and altered
    name; by default they are logged. No message holds a password.
    """
    if batch_size is not None and batch_size < 1:
        raise LoadError(f"the batch size must be at least 1, not {batch_size}")
    address, warn = Address.parse(url), warn or Context().warn
    context = LoadContext.of(Store(out), open_store(out), warn, replace=replace)
    return deliver_to(address, context, task, batch_size)


def shortfalls(statistics: Mapping[str, int]) -> list[str]:
    """Says what a finished load could not deliver as the store has it."""
    return [text.format(n) for name, text in _SHORTFALLS.items() if (n := statistics.get(name))]


def deliver_to(
    address: Address, context: LoadContext, task: Task | None = None, batch_size: int | None = None
) -> dict[str, int]:
    try:
        return _deliver(address, context, task, batch_size)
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
