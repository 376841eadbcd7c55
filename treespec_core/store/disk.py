"""Writes that survive a crash, and locks that a dead process gives up."""

import fcntl
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl


def fresh_name() -> str:
    return secrets.token_hex(8)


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


def write_table(rows: pl.DataFrame | pl.LazyFrame, path: Path, notes: Mapping[str, str]) -> None:
    """Writes a Parquet file that appears whole, with the notes as its metadata."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, writing(path):
        rows.lazy().sink_parquet(draft, metadata=dict(notes))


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
