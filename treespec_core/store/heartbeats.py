"""Files by which a process shows to those on other machines that it is alive."""

from collections.abc import Iterable

from treespec_core.store.disk import fresh_name
from treespec_core.store.medium import Listed
from treespec_core.store.store import Store

_FOLDER = "heartbeats"


class Heartbeats:
    def __init__(self, store: Store) -> None:
        self._medium = store.medium

    def beat(self, name: str) -> None:
        self._medium.write(f"{_FOLDER}/{name}", fresh_name().encode(), durable=False)

    def latest(self) -> dict[str, Listed]:
        """Each beat gives its file another stamp, so no two clocks have to agree."""
        found = self._medium.list(_FOLDER).items()
        return {name.removeprefix(f"{_FOLDER}/"): each for name, each in found}

    def remove(self, names: Iterable[str]) -> None:
        self._medium.delete(f"{_FOLDER}/{name}" for name in names)
