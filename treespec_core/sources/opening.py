"""Reading a source file's bytes, through its archives and its compression."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import RawIOBase
from pathlib import Path
from typing import IO, Any

from xxhash import xxh3_128

from treespec_core.errors import PassingError, SourceError
from treespec_core.sources.archives import open_archive
from treespec_core.sources.reading_ahead import reading_ahead
from treespec_core.sources.source_file import SourceFile, suffix_of, without_compression
from treespec_core.sources.storage import as_it_is_now, cause_of, is_url, open_bytes
from treespec_core.sources.unpacking import (
    COMPRESSIONS,
    DAMAGE,
    MAX_EXPANSION,
    too_expanded,
    unpacking_limit,
)

_WORTH_A_THREAD_BYTES = 2**20


class Content(RawIOBase):
    """A file's plain bytes, hashed and counted as they are read."""

    def __init__(self, stream: IO[bytes], packed_size: int) -> None:
        self._stream = stream
        self._limit = unpacking_limit(packed_size)
        self._hash = xxh3_128()
        self.size = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if size < 0:  # In pieces, or the limit would come too late.
            return b"".join(iter(lambda: self.read(2**20), b""))
        try:
            data = self._stream.read(size)
        except DAMAGE as error:
            cause = f"the compressed data is damaged ({error}); fetch the file again"
            raise SourceError(cause) from None
        except Exception as error:
            # In a zip, bz2 reports damage as a bare OSError.
            kind = SourceError if str(error) == "Invalid data stream" else PassingError
            raise kind(f"cannot read the file: {cause_of(error)}") from error
        self._hash.update(data)
        self.size += len(data)
        if self.size > self._limit:
            raise too_expanded()
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def hash(self) -> str:
        """Reads whatever is left, and returns the hash of the whole content."""
        while self.read(2**20):
            pass
        return self._hash.hexdigest()


class Opener(ExitStack):
    """Opens files one after another."""

    @contextmanager
    def open(self, file: SourceFile, *, may_use_thread: bool = False) -> Iterator[Content]:
        """Opens a file's content. Raises on exit if the file has changed since it was listed."""
        if file.problem:
            raise SourceError(file.problem)
        if suffix_of(file.key) in (".7z", ".rar"):
            raise SourceError("this archive is not a zip or a tar; unpack it first")
        with ExitStack() as stack:
            try:
                stream, packed_size = _open_packed(file)
                stack.enter_context(stream)
                if unpacking := COMPRESSIONS.get(suffix_of(file.path)):
                    stream = stack.enter_context(unpacking(stream))
                is_slow = unpacking or file.member or is_url(file.location)
                if may_use_thread and is_slow and file.size > _WORTH_A_THREAD_BYTES:
                    stream = stack.enter_context(reading_ahead(stream))
                yield Content(stream, packed_size)
            except SourceError:
                _check_unchanged(file)
                raise
        # A zip's member has a checksum, and any tar but a plain local one is read from a copy.
        if file.member is None or (
            suffix_of(file.location) == ".tar" and not is_url(file.location)
        ):
            _check_unchanged(file)

    @contextmanager
    def local_path(self, file: SourceFile) -> Iterator[tuple[Path, str]]:
        """Yields a plain local file, for a parser that needs a path, and its content's hash."""
        with self.open(file) as content:
            if not (file.member or is_url(file.location) or suffix_of(file.path) in COMPRESSIONS):
                yield Path(file.location), content.hash()
                return
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, without_compression(file.key).rpartition("/")[2])
                with path.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                yield path, content.hash()


def _open_packed(file: SourceFile) -> tuple[IO[bytes], int]:
    """Returns the stream, and the size on which its limit for unpacking is based."""
    try:
        if file.member is None:
            return open_bytes(file.location), file.size
        # The members' total was held to the archive's limit when they were listed.
        archive = open_archive(file.location, file.stamp)
        return archive.open(file.member), archive.limit // MAX_EXPANSION + 1
    except SourceError:
        raise
    except Exception as error:
        raise PassingError(f"cannot open the file: {cause_of(error)}") from error


def _check_unchanged(file: SourceFile) -> None:
    if as_it_is_now(file) != file:
        raise PassingError("the file changed while it was read; the next run will take it")
