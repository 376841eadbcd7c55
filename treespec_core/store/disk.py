"""Writes to a file system that survive a crash, and locks that a dead process gives up."""

import fcntl
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl
from xxhash import xxh3_64


def fresh_name() -> str:
    return secrets.token_hex(8)


def checksum_of(path: Path, start: Callable[[], Any] = xxh3_64) -> str:
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, start).hexdigest())


def write_chunks(path: Path, chunks: Iterable[bytes]) -> int:
    with path.open("wb") as file:
        return sum(map(file.write, chunks))


def sync(path: Path) -> None:
    """Flushes a file or a folder to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft that replaces `path` at the end. A crash leaves `path` as it was."""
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
    """Turns Polars' own error for a full disk into an OSError."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from error


def hold_shared(path: Path) -> IO[bytes]:
    """Takes a shared lock, which lasts until the returned file is closed."""
    file = path.open("rb")
    fcntl.flock(file, fcntl.LOCK_SH)
    return file


@contextmanager
def hold_alone(path: Path, *, wait: bool) -> Iterator[bool]:
    """Takes an exclusive lock. Yields False if it is held elsewhere and `wait` is false."""
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held
