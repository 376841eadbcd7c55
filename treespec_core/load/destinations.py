"""From a URL to the delivery that serves it."""

import os
from collections.abc import Callable

from treespec_core.extras import needs_extra
from treespec_core.load.address import FORMS, Address, LoadError, redact_url
from treespec_core.load.database import deliver
from treespec_core.store.store import open_store
from treespec_core.stream import Context
from treespec_core.stream.chain import Task


def load(
    out: str | os.PathLike[str],
    url: str,
    *,
    batch_size: int | None = None,
    task: Task | None = None,
    warn: Callable[[str], object] | None = None,
) -> dict[str, int]:
    """Delivers the current snapshot of the store `out`, and gives the chain's statistics.

    `task` hears the statistics of each batch. `warn` hears of each refused document, key left
    out and altered name; by default they are logged. No message holds a password.
    """
    address = Address.parse(url)
    if batch_size is not None and batch_size < 1:
        raise LoadError(f"the batch size must be at least 1, not {batch_size}")
    snapshot = open_store(out)
    context = Context(snapshot, warn) if warn else Context(snapshot)
    try:
        return _deliver(address, context, task, batch_size)
    except LoadError as error:
        raise LoadError(f"cannot load {redact_url(url)}: {error}") from None


def _deliver(
    address: Address, context: Context, task: Task | None, batch_size: int | None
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
