"""What a kill would leave of a store, at every point of some work."""

import shutil
import sys
from contextlib import contextmanager

_CHANGES = {"os.link", "os.rename", "os.remove", "os.symlink"}
_watchers = []
sys.addaudithook(lambda event, _: event in _CHANGES and _watchers and _watchers[-1]())


@contextmanager
def crash_copies(store, only=None):
    """Yields a list that gets a copy of the store, as it is just before each change to it.

    `only` is the one change, counted from 0, to copy before.
    """
    copies, seen = [], []

    def copy():
        names = {(p, p.lstat().st_ino) for p in store.rglob("*") if p.parent.name != "scratch"}
        if not names or (seen and seen[-1] == names):
            return
        if only in (None, len(seen)):
            _watchers.append(lambda: None)
            target = store.with_name(f"{store.name}_killed_{len(seen)}")
            copies.append(shutil.copytree(store, target, symlinks=True))
            _watchers.pop()
        seen.append(names)

    _watchers.append(copy)
    try:
        yield copies
    finally:
        _watchers.pop()
