"""What is remembered of one origin between fetches. URLs in it have their secrets masked."""

import logging
import time
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError
from xxhash import xxh3_64_hexdigest

from treespec_core.fetching.fetch_folder import FetchFolder

_SHARE_OF_TIME_FOR_SAVING = 0.1


@dataclass(frozen=True)
class PagePlace:
    """A page's place in a walk along the links."""

    url: str
    time: str
    """When the walk began."""
    depth: int = 0
    referrer: str | None = None


@dataclass(frozen=True)
class Fetched:
    """The latest version of a URL."""

    file: str
    digest: str
    conditions: dict[str, str]
    position: PagePlace | None = None
    next_url: str | None = None
    listed_as: str = ""
    """A digest of what its index page said beside the link: usually a time and a size."""
    asked_at: float = 0


@dataclass
class FetchState:
    urls: dict[str, Fetched] = field(default_factory=dict)
    gaps: list[PagePlace] = field(default_factory=list)
    """Where walks were cut off."""
    outline: list[str] = field(default_factory=list)
    """The root element or the members of the first page."""
    missing: list[str] = field(default_factory=list)
    """The dated URLs that the server did not have."""


_STATE = TypeAdapter(FetchState)


class StateFile:
    """Keeps the state. Losing it costs requests, but neither loses nor repeats a file."""

    def __init__(self, folder: FetchFolder, identity: str) -> None:
        self._folder, self.name = folder, f"{xxh3_64_hexdigest(identity.encode())}.json"
        self._saved, self._due = folder.read_state(self.name) or _STATE.dump_json(FetchState()), 0.0
        try:
            self.state = _STATE.validate_json(self._saved)
        except ValidationError:
            message = "the state of fetching in %s is damaged, so every URL is asked for again"
            logging.getLogger(__name__).warning(message, folder.location)
            self.state = FetchState()

    def save(self) -> None:
        started = time.monotonic()
        if (data := _STATE.dump_json(self.state)) != self._saved:
            self._folder.write_state(self.name, data)
            self._saved = data
        self._due = started + (time.monotonic() - started) / _SHARE_OF_TIME_FOR_SAVING

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()
