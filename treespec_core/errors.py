"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class TreespecError(ValueError):
    """A problem with the user's call or data. Its message is complete without a traceback."""


class SpecError(TreespecError):
    """The spec is wrong."""


class StoreError(TreespecError):
    """The folder is not a store that this version can use."""


class DamageError(StoreError):
    """A file of the store is missing, or is not as it was written."""

    def __init__(self, store: str, name: str, state: str) -> None:
        super().__init__(store, name, state)
        self.store, self.name, self.state = store, name, state

    def __str__(self) -> str:
        return (
            f"the store is damaged: {self.store}/{self.name} {self.state}. Nothing was built on "
            f"it. Restore it from a backup, or run: treespec check {self.store} --repair"
        )


class ExpiredVersionError(StoreError):
    """The store no longer keeps what is asked for."""


class CombineError(TreespecError):
    """The files cannot be combined under the spec's rules."""


class PipelineError(TreespecError):
    """A pipeline is declared wrongly, or was given wrong parameters."""


class SourceError(TreespecError):
    """One source file cannot be read."""

    def __init__(self, cause: str, line: int | None = None, file: str | None = None) -> None:
        super().__init__(cause, line, file)
        self.cause = cause
        self.line = line
        self.file = file

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else None]))
        return f"{place}: {self.cause}" if place else self.cause


class PassingError(SourceError):
    """The file may be fine, and reading it again may work."""


class ExcerptError(SourceError):
    """The file is not well-formed, and the message may quote it."""


class NoMatchError(SourceError):
    """The file has nothing that the spec describes."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest right one, or some to pick from."""
    by_case = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_case, n=1):
        return f"; did you mean {by_case[nearest[0]]!r}?"
    return f"; choose from {', '.join(list(by_case.values())[:12])}" if by_case else ""
