"""The commit log. Creating its next entry is the only way in which a store changes."""

from collections.abc import Mapping
from contextlib import suppress

from xxhash import xxh3_64_hexdigest

from treespec_core.errors import DamageError
from treespec_core.store.blobs import CHANGED, MISSING, SPARE, adapter
from treespec_core.store.disk import fresh_name
from treespec_core.store.medium import Listed, Medium
from treespec_core.store.state import StoreState

LOG = "log"

_LAST = 10**10 - 1
_LINEAGE = 32
_FIRST_PAGE = 1000
_LOOKS = 5


def entry_name(number: int) -> str:
    """Names count down, so that the first page of a listing has the latest entry."""
    return f"{LOG}/{_LAST - number:010}.json"


def numbers_in(listing: Mapping[str, Listed]) -> dict[int, float]:
    """Returns the time of each entry, oldest first."""
    stems = {name.removeprefix(f"{LOG}/").partition(".")[0]: at for name, at in listing.items()}
    found = {_LAST - int(stem): at.time for stem, at in stems.items() if stem.isdecimal()}
    return dict(sorted(found.items()))


class CommitLog:
    def __init__(self, medium: Medium) -> None:
        self._medium = medium
        self.last: StoreState | None = None
        self.listing: dict[str, Listed] = {}
        """The latest entries, as they were at the last look."""

    @property
    def is_listed_whole(self) -> bool:
        return len(self.listing) < _FIRST_PAGE

    def latest(self) -> StoreState | None:
        """Returns the store's state, which the caller must not change. None if the log is empty."""
        for looks_left in reversed(range(_LOOKS)):
            self.listing = self._medium.list(LOG, _FIRST_PAGE)
            if not (numbers := numbers_in(self.listing)):
                # A folder is not listed at one instant, so a busy log can look empty.
                continue
            if self.last and self.last.number == max(numbers):
                return self.last
            try:
                self.last = self.entry(max(numbers))
                return self.last
            except DamageError as damage:
                if damage.state != MISSING or not looks_left:
                    raise
        return None

    def entry(self, number: int) -> StoreState:
        name, state = entry_name(number), MISSING
        for copy in (name, name + SPARE):
            if (data := self._medium.read_if_there(copy)) is not None:
                if found := decoded(data):
                    return found
                state = CHANGED
        raise DamageError(self._medium.url, name, state)

    def append(self, state: StoreState) -> bool | None:
        """Commits a state after the one that it was made from.

        Returns False if another commit came first, and None if that can no longer be told.
        """
        state.number += 1
        state.lineage = [*state.lineage[1 - _LINEAGE :], own := fresh_name()]
        name, data = entry_name(state.number), encoded(state)
        if not self._medium.create(name, data):
            return False
        self._medium.write(name + SPARE, data)
        self.last = state
        # A slow writer can create again an entry that has expired. Later ones do not build on it.
        latest = self.latest() or state
        if own in latest.lineage:
            return True
        return None if latest.number - state.number >= _LINEAGE else False


def encoded(state: StoreState) -> bytes:
    body = adapter(StoreState).dump_json(state, exclude_defaults=True)
    return b'{"checksum":"%b","state":%b}' % (xxh3_64_hexdigest(body).encode(), body)


def decoded(data: bytes) -> StoreState | None:
    start, _, body = data.removesuffix(b"}").partition(b'","state":')
    if data.endswith(b"}") and start == b'{"checksum":"' + xxh3_64_hexdigest(body).encode():
        with suppress(ValueError):
            return adapter(StoreState).validate_json(body)
    return None
