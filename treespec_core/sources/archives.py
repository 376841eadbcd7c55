"""Zip and tar files, opened so that their members can be read in any order.

A compressed tar can only be read from its start, so it is unpacked once into a temporary file.
The archive that was opened last stays open, for the next batch of its members.
"""

import tarfile
import tempfile
import threading
import weakref
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from io import SEEK_END
from typing import IO

from treespec_core.errors import SourceError
from treespec_core.sources.source_file import is_archive, suffix_of, without_compression
from treespec_core.sources.storage import is_s3, local_path, open_bytes
from treespec_core.sources.unpacking import COMPRESSIONS, DAMAGE, too_expanded, unpacking_limit

Members = list[tuple[str, int]]
"""The name and size of each file in an archive."""


class Archive(ABC):
    kind: str
    members: Members
    names: set[str]

    def __init__(self, limit: int, resources: ExitStack) -> None:
        self.limit = limit
        """The most bytes that anything within the outermost archive may unpack to."""
        self._inner: tuple[str, Archive] | None = None
        weakref.finalize(self, resources.close)

    def open(self, path: str) -> IO[bytes]:
        """Opens a member. Its path may lead through archives within this one."""
        archive, name = self._holder(path)
        return archive._open_member(name)

    def inner(self, path: str) -> "Archive":
        archive, name = self._holder(path)
        if not archive._inner or archive._inner[0] != name:
            opened = _opened(name, lambda: archive._open_member(name), self.limit, can_seek=False)
            archive._inner = name, opened
        return archive._inner[1]

    def _holder(self, path: str) -> tuple["Archive", str]:
        if path in self.names:
            return self, path
        for end in (at for at, character in enumerate(path) if character == "/"):
            if path[:end] in self.names and is_archive(path[:end]):
                return self.inner(path[:end])._holder(path[end + 1 :])
        raise SourceError(f"the {self.kind} no longer has {path}")

    def _list(self, members: Members) -> None:
        self.members, self.names = members, {name for name, _ in members}
        if len(self.names) < len(members):
            [(name, _)] = Counter(name for name, _ in members).most_common(1)
            raise SourceError(f"the {self.kind} has {name} twice; unpack it first")

    @abstractmethod
    def _open_member(self, name: str) -> IO[bytes]: ...


class _Zip(Archive):
    kind = "zip"

    def read_directory(self, stream: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(stream)
        self._list([(i.filename, i.file_size) for i in self._zip.infolist() if not i.is_dir()])

    def _open_member(self, name: str) -> IO[bytes]:
        try:
            return self._zip.open(name)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise SourceError(f"cannot take it from the zip ({error}); unpack it first") from None


class _Tar(Archive):
    kind = "tar"

    def read_directory(self, stream: IO[bytes]) -> None:
        self._tar = tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="backslashreplace")
        # A link's file is read under its own name.
        files = [(info.name.removeprefix("./"), info) for info in self._tar if info.isfile()]
        # tarfile stops without an error at a header that is damaged or missing.
        stream.seek(self._tar.offset)
        ends = {not any(rest) for rest in iter(lambda: stream.read(2**16), b"")}
        if ends != {True}:
            raise tarfile.ReadError("it does not end after its last readable member")
        self._infos = dict(files)
        self._list([(name, info.size) for name, info in files])

    def _open_member(self, name: str) -> IO[bytes]:
        return self._tar.fileobject(self._tar, self._infos[name])


def open_archive(location: str, stamp: str) -> Archive:
    return _last_archive(location, stamp, threading.get_ident())


def close_archives() -> None:
    _last_archive.cache_clear()


@lru_cache(maxsize=1)
def _last_archive(location: str, stamp: str, thread: int) -> Archive:
    # A web server need not answer range requests. On S3 they suit a zip, which has a directory.
    can_seek = bool(local_path(location)) or (is_s3(location) and suffix_of(location) == ".zip")
    return _opened(location, lambda: open_bytes(location), None, can_seek=can_seek)


def _opened(
    name: str, open_packed: Callable[[], IO[bytes]], limit: int | None, *, can_seek: bool
) -> Archive:
    kind = _Zip if suffix_of(without_compression(name)) == ".zip" else _Tar
    with ExitStack() as resources:
        try:
            stream = resources.enter_context(open_packed())
            if not can_seek:
                stream = _copy(stream, limit, resources)
            limit = limit or unpacking_limit(stream.seek(0, SEEK_END))
            stream.seek(0)
            if unpacking := COMPRESSIONS.get(suffix_of(name)):
                stream = _copy(unpacking(stream), limit, resources)
            archive = kind(limit, resources.pop_all())
            archive.read_directory(stream)
        except (*DAMAGE, tarfile.TarError) as error:
            raise SourceError(f"cannot open the {kind.kind} ({error}); fetch it again") from None
    return archive


def _copy(stream: IO[bytes], limit: int | None, resources: ExitStack) -> IO[bytes]:
    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while data := stream.read(2**20):
        copy.write(data)
        if limit and copy.tell() > limit:
            raise too_expanded()
    copy.seek(0)
    return copy
