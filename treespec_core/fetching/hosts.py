"""Being a good guest: few requests to a host at a time, and none while it has asked for a pause."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass

from treespec_core.fetching.access import host_of
from treespec_core.fetching.outcome import FetchError

LONGEST_PAUSE_SECONDS = 300
FAILURES_OF_A_HOST_THAT_IS_DOWN = 5


@dataclass
class Host:
    places: threading.Semaphore
    paused_until: float = 0
    failures_in_a_row: int = 0
    """How many URLs have used up their retries since one last succeeded."""

    @property
    def seems_down(self) -> bool:
        return self.failures_in_a_row >= FAILURES_OF_A_HOST_THAT_IS_DOWN

    def pause(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, time.monotonic() + seconds)


class Hosts:
    """The hosts of one fetch, shared by its threads."""

    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._hosts: dict[str, Host] = {}
        self._cancelled = threading.Event()

    def of(self, url: str) -> Host:
        return self._hosts.setdefault(host_of(url), Host(threading.Semaphore(self._connections)))

    @contextmanager
    def turn(self, url: str) -> Iterator[Host]:
        """Waits until a request may be sent, and holds its place."""
        with (host := self.of(url)).places:
            while (left := host.paused_until - time.monotonic()) > 0:
                if left > LONGEST_PAUSE_SECONDS:
                    raise FetchError(f"the server asks to be left alone for {left:,.0f} s")
                self.sleep(left)
            self.sleep(0)
            yield host

    def sleep(self, seconds: float) -> None:
        """Sleeps, and raises as soon as the fetch is cancelled."""
        if self._cancelled.wait(seconds):
            raise CancelledError

    def cancel(self) -> None:
        self._cancelled.set()
