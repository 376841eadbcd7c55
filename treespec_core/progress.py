"""How operations tell a front what they are doing."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Takes the stage, how many of its files or steps are done, and how many there are."""


def no_progress(stage: str, done: int, total: int) -> None:
    pass
