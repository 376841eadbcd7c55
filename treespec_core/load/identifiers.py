"""Fits table and column names to a destination's rules, and keeps them distinct."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass


def digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def quote(name: str) -> str:
    """Returns the SQL identifier that means exactly `name`."""
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


@dataclass(frozen=True)
class Naming:
    """What a destination allows in a name."""

    forbidden: str = "\0"
    reserved: frozenset[str] = frozenset()
    max_bytes: int = 1000
    fold: Callable[[str], str] = str
    """Names are the same to the destination if this makes them equal."""

    def fit(self, names: Iterable[str], present: Iterable[str] = ()) -> dict[str, str]:
        """Maps each name to itself if it is allowed, and otherwise to its start plus a digest.

        One that is the same to the destination as a name in `present` is spelled like that.
        """
        taken, spellings = set(self.reserved), {self.fold(name): name for name in present}
        fitted = {}
        for name in names:
            form = re.sub(f"[{re.escape(self.forbidden)}]", "_", name)
            fits = form == name and name.strip() and len(name.encode()) <= self.max_bytes
            if not fits or self.fold(name) in taken:
                suffix = f"_{digest(name)}"
                start = form.encode()[: self.max_bytes - len(suffix)]
                form = start.decode(errors="ignore") + suffix
            taken.add(self.fold(form))
            fitted[name] = spellings.get(self.fold(form), form)
        return fitted
