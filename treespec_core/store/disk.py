"""Writes that survive a crash, and locks that a dead process gives up."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from polars.exceptions import PolarsError


def fresh_name() -> str:
    return secrets.token_hex(8)


def sync(path: Path) -> None:
    """Takes a file or a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to. After a crash, `path` has all that was written, or is as it was."""
    draft = path.with_name(f".{fresh_name()}.draft")
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Polars reports a full disk as an error of its own."""
    try:
        yield
    except PolarsError as error:
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from error


def hold_shared(path: Path) -> IO[bytes]:
    """Until the file that is returned is closed."""
    file = path.open("rb")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


@contextmanager
def hold_alone(path: Path, *, wait: bool) -> Iterator[bool]:
    """Gives False if someone else holds it and `wait` is false."""
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held
