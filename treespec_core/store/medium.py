"""Where a store's files lie. A folder and a bucket offer the same few operations."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64

from treespec_core.errors import StoreError
from treespec_core.store.disk import checksum_of, fresh_name, sync, writing

SCRATCH, TREES = "scratch", "trees"
_SYNCS_AT_ONCE = 8


class Listed(NamedTuple):
    size: int
    time: float
    stamp: str
    """A text that changes when the file is written again."""


class Medium(ABC):
    """Names are relative, with `/`. Reading one that is missing raises FileNotFoundError."""

    url: str
    folder: Path | None = None
    """The same place as a path, if it is on a file system."""

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def local(self, name: str) -> Path:
        """Returns a file on this machine with the content of a name that never changes."""

    @abstractmethod
    def writing(self, name: str, *, durable: bool = True) -> AbstractContextManager[Path]:
        """Yields a draft on this machine, which takes the name at the end, whole."""

    @abstractmethod
    def create(self, name: str, data: bytes) -> bool:
        """Writes a file unless it exists. Of several that try at once, only one succeeds."""

    @abstractmethod
    def stat(self, name: str) -> Listed | None: ...

    @abstractmethod
    def list(self, folder: str, most: int | None = None) -> dict[str, Listed]:
        """Returns the files at any depth. With `most`, those whose names sort first may be all."""

    @abstractmethod
    def delete(self, names: Iterable[str]) -> None:
        """Removes the files that are still there."""

    @abstractmethod
    def make_durable(self, names: Collection[str]) -> None:
        """Waits until files that were written without `durable` would survive a crash."""

    def stamp_to_be(self, draft: Path) -> str | None:
        """Returns the stamp that a finished draft will have under its name, if that is known."""
        return None

    def checksum(self, name: str, start: Callable[[], Any] = xxh3_64) -> str:
        """Reads a file anew."""
        if self.folder:
            return checksum_of(self.folder / name, start)
        return str(hashlib.file_digest(BytesIO(self.read(name)), start).hexdigest())

    def write(self, name: str, data: bytes, *, durable: bool = True) -> None:
        with self.writing(name, durable=durable) as draft:
            draft.write_bytes(data)

    def read_if_there(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.read(name)
        return None


class LocalFolder(Medium):
    folder: Path

    def __init__(self, folder: Path) -> None:
        self.folder, self.url = folder, str(folder)

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def local(self, name: str) -> Path:
        return self.folder / name

    @contextmanager
    def writing(self, name: str, *, durable: bool = True) -> Iterator[Path]:
        path = self.folder / name
        with self._draft(path) as draft:
            yield draft
            if durable:
                sync(draft)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
        if durable:
            sync(path.parent)

    def create(self, name: str, data: bytes) -> bool:
        path = self.folder / name
        with self._draft(path) as draft:
            draft.write_bytes(data)
            sync(draft)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(draft, path)
            except FileExistsError:
                return False
        sync(path.parent)
        return True

    def make_durable(self, names: Collection[str]) -> None:
        paths = [self.folder / name for name in names]
        # A file system serves the waits that it has at one time with a single flush.
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
            list(threads.map(sync, [*paths, *{path.parent for path in paths}]))

    @contextmanager
    def _draft(self, path: Path) -> Iterator[Path]:
        draft = self.folder / SCRATCH / fresh_name()
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with writing(path):
                yield draft
        finally:
            draft.unlink(missing_ok=True)

    def stamp_to_be(self, draft: Path) -> str | None:
        return _listed(draft.stat()).stamp

    def stat(self, name: str) -> Listed | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return _listed((self.folder / name).stat())
        return None

    def list(self, folder: str, most: int | None = None) -> dict[str, Listed]:
        found: dict[str, Listed] = {}
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(self.folder / folder) as entries,
        ):
            for entry in entries:
                name = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    found |= self.list(name)
                    continue
                with suppress(FileNotFoundError):
                    found[name] = _listed(entry.stat(follow_symlinks=False))
        return found

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(name).parents[:-2] if name.startswith(f"{TREES}/") else ():
                    (self.folder / parent).rmdir()


def _listed(status: os.stat_result) -> Listed:
    return Listed(status.st_size, status.st_mtime, f"{status.st_size} {status.st_mtime_ns}")


def medium_at(location: str | os.PathLike[str]) -> Medium:
    if "://" not in (url := str(location)):
        return LocalFolder(Path(location).absolute())
    if not url.startswith("s3://"):
        scheme = url.partition("://")[0]
        raise StoreError(f"a store cannot be at {scheme}://; name a folder, or s3://bucket/prefix")
    from treespec_core.store.bucket import Bucket

    return Bucket(url)
