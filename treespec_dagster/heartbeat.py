"""A run's sign of life, which any launcher on any machine can give: a file in the store."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

import dagster as dg

from treespec_core import Heartbeats, TreespecError
from treespec_dagster.settings import Settings

BEATS_PER_LEASE = 6


def heartbeat_resource(settings: Settings) -> dg.ResourceDefinition:
    @dg.resource(description="Shows that the run is alive, so that its loss is noticed.")
    def heartbeat(context: dg.InitResourceContext) -> Iterator[None]:
        # With an executor of several processes, each has a file.
        name = f"{context.run.run_id if context.run else ''}.{uuid4().hex}"
        has_ended = threading.Event()
        beating = threading.Thread(target=_beat, args=[settings, name, has_ended], daemon=True)
        beating.start()
        try:
            yield
        finally:
            has_ended.set()
            beating.join()

    return heartbeat


def run_id_of(name: str) -> str:
    return name.partition(".")[0]


def _beat(settings: Settings, name: str, has_ended: threading.Event) -> None:
    """Leaves it to the run's ops to say what is wrong with the store."""
    pause = settings.lease_seconds / BEATS_PER_LEASE
    # A short run writes nothing, and so leaves no folder where `out` was wrong.
    if has_ended.wait(min(pause, 2)):
        return
    while True:
        with suppress(OSError, TreespecError):
            Heartbeats(settings.store).beat(name)
        if has_ended.wait(pause):
            break
    with suppress(OSError, TreespecError):
        Heartbeats(settings.store).remove([name])
