"""The interface that every destination implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from treespec_core.load.delivery import Delivery
from treespec_core.load.notes import Stamp

INSERTED, UPDATED, DELETED = "rows_inserted", "rows_updated", "rows_deleted"


class Destination(ABC):
    """An open connection, for one delivery. A module's `connect(address, delivery)` yields it."""

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery

    @abstractmethod
    def stamps(self) -> Sequence[Stamp | None]:
        """Returns what each loaded table holds: None if that is unknown or was disturbed."""

    @abstractmethod
    def update(self) -> Mapping[str, int]:
        """Writes the rows that differ from the snapshot's, stamps them, and returns statistics.

        Wherever it is stopped, no table may be left with a stamp that its rows do not bear out.
        """

    def idle_statistics(self) -> Mapping[str, int]:
        """Returns the statistics of a load that has nothing to do."""
        return dict.fromkeys([INSERTED, UPDATED, DELETED], 0)

    def is_current(self) -> bool:
        stamps = self.stamps()
        return bool(stamps) and all(
            stamp and stamp.tables == len(stamps) and self.delivery.is_of(stamp) for stamp in stamps
        )
