"""Glob patterns, matched one name at a time so that no folder is listed without need."""

import re
from collections.abc import Sequence
from fnmatch import translate

GlobState = frozenset[int]
"""The indexes of the parts of a pattern that may match the next name."""


class Glob:
    """The parts of a pattern below its fixed folder. With no parts, it matches every file there."""

    def __init__(self, parts: Sequence[str]) -> None:
        self._parts = [*parts, "*"] if parts and parts[-1] == "**" else list(parts or ["**", "*"])
        self._last = len(self._parts) - 1
        self._matchers = [
            re.compile(_expression(part, is_last=at == self._last)).match
            for at, part in enumerate(self._parts)
        ]
        self.crosses_folders = self._last > 0
        self.start = frozenset(self._from(0))

    def takes(self, progress: GlobState, file_name: str) -> bool:
        return self._last in progress and bool(self._matchers[self._last](file_name))

    def enter(self, progress: GlobState, folder_name: str) -> GlobState:
        """Returns the state inside a folder, which is empty if nothing there can match."""
        return frozenset(
            following
            for at in progress
            if at < self._last and self._matchers[at](folder_name)
            for following in self._from(at if self._parts[at] == "**" else at + 1)
        )

    def matches(self, key: str) -> bool:
        *folders, name = key.split("/")
        progress = self.start
        for folder in folders:
            progress = self.enter(progress, folder)
        return self.takes(progress, name)

    def _from(self, at: int) -> list[int]:
        return [at, *self._from(at + 1)] if self._parts[at] == "**" else [at]


def _expression(part: str, is_last: bool) -> str:
    """Returns a part as a regular expression. Hidden names match only if it starts with a dot."""
    # A name may have brackets of its own, as in "exports [2025]".
    readings = dict.fromkeys([part, part.replace("[", "[[]")])
    globs = map(_with_suffixes_in_any_case, readings) if is_last else readings
    either = f"(?:{'|'.join(map(translate, globs))})"
    return either if part.startswith(".") else rf"(?!\.){either}"


def _with_suffixes_in_any_case(part: str) -> str:
    """Makes suffixes match in any case, so that `*.xml` does not silently miss `A.XML`."""

    def in_any_case(suffixes: re.Match[str]) -> str:
        return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in suffixes[0])

    return re.sub(r"(\.[A-Za-z0-9]+)+$", in_any_case, part)
