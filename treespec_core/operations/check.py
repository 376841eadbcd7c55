"""Reads every stored file against its checksum, and mends what can be mended."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from treespec_core.errors import DamageError
from treespec_core.operations.repair import Repair, roll_back_log
from treespec_core.progress import Progress, no_progress
from treespec_core.store.damage import Fault, blob_faults, current_blobs, earlier_blobs, log_faults
from treespec_core.store.store import Folder, Store
from treespec_core.store.table_export import altered_exports
from treespec_core.store.transaction import OvertakenError


@dataclass
class CheckReport:
    checked: int = 0
    damaged: dict[str, str] = field(default_factory=dict)
    """What is wrong with each file that is still damaged."""
    mended: dict[str, str] = field(default_factory=dict)
    """What was wrong with each file that was mended, or is no longer needed."""
    lost: dict[str, str] = field(default_factory=dict)
    """By source file, what could not be brought back."""

    @property
    def ok(self) -> bool:
        return not (self.damaged or self.lost)


def check(out: Folder, *, repair: bool = False, progress: Progress = no_progress) -> CheckReport:
    """Finds damage. `repair` mends it from spare copies, the segments and the source files."""
    checked, faults = _faults(store := Store.open(out), progress)
    found = {fault.name: fault.state for fault in faults}
    if not (faults and repair):
        return CheckReport(checked, found)
    if roll_back_log(store):
        faults = _faults(store, progress)[1]
        found |= {fault.name: fault.state for fault in faults}
    mending = Repair(store, progress)
    # What stands in the way is among the damage that is reported.
    with suppress(DamageError):
        mending.run(faults)
    left = {fault.name: fault.state for fault in _faults(Store.open(out), progress)[1]}
    mended = {name: state for name, state in found.items() if name not in left}
    return CheckReport(checked, left, mended, mending.lost)


def _faults(store: Store, progress: Progress) -> tuple[int, list[Fault]]:
    try:
        return store.until_done(partial(_read_all, store, progress))
    except DamageError as damage:
        return 1, [Fault(damage.name, damage.state)]


def _read_all(store: Store, progress: Progress) -> tuple[int, list[Fault]]:
    state = store.state()
    earlier = (blob for blobs in earlier_blobs(store, state).values() for blob in blobs)
    blobs, faults = list(dict.fromkeys([*current_blobs(store, state), *earlier])), []
    for done, blob in enumerate(blobs, 1):
        faults += blob_faults(store, blob)
        progress("check", done, len(blobs))
    faults += log_faults(store, state)
    faults += [Fault(name, why) for name, why in altered_exports(store)]
    if faults and store.state() is not state:
        # A run has gone on meanwhile, and may have deleted what it no longer needs.
        raise OvertakenError
    return sum(len(blob.names) for blob in blobs), faults
