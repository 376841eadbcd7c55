"""Removing what no reader or writer can need any more. The caller holds the combine lock."""

import shutil
from pathlib import Path

from treespec_core.store.disk import hold_alone
from treespec_core.store.segments import RECEIPTS
from treespec_core.store.snapshots import MANIFEST, current_folder
from treespec_core.store.store import Ledger, Store


def clean_up(store: Store) -> None:
    """Removes old snapshots and segments. Whatever is in use now is left for a later run."""
    for path in set(store.snapshots.iterdir()) - {current_folder(store.folder)}:
        _remove_snapshot(path)
    with hold_alone(store.use_lock, wait=False) as is_idle:
        if not is_idle:
            return
        segments, snapshot = store.read_ledger().segments, store.snapshot()
        published = set(snapshot.manifest.segments if snapshot else ())
        # A pruning is needed until the receipts that it overrules are gone, so go round again.
        while dead := segments.keys() - published - _needed(Ledger(store.segments, segments)):
            for name in dead:
                (store.segments / name / RECEIPTS).unlink()
                del segments[name]
        for path in (*store.segments.iterdir(), *store.scratch.iterdir()):
            if path.name not in segments:
                _remove(path)


def _needed(ledger: Ledger) -> set[str]:
    needed = set()
    for state in ledger.states.values():
        latest = state.latest if state.name != "pruned" else None
        current = (state.good, state.from_source, state.last_seen, latest)
        needed |= {receipt.segment for receipt in current if receipt}
    for segment in ledger.segments.values():
        for receipt in segment.receipts:
            pruning = ledger.states[receipt.key].pruning
            if pruning and receipt.event != "pruned" and receipt.rank < pruning.rank:
                needed.add(pruning.segment)
    return needed


def _remove_snapshot(path: Path) -> None:
    if not path.is_symlink() and (path / MANIFEST).exists():
        with hold_alone(path / MANIFEST, wait=False) as is_unread:
            if not is_unread:
                return
            (path / MANIFEST).unlink()
    _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
