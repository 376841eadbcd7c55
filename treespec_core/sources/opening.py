"""Reading a source file's bytes, through its zip and its compression."""

import gzip
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import SEEK_END, RawIOBase
from pathlib import Path
from typing import IO, Any

from xxhash import xxh3_128

from treespec_core.errors import PassingError, SourceError
from treespec_core.sources.source_file import SourceFile, suffix_of, without_compression
from treespec_core.sources.storage import as_it_is_now, cause_of, is_url, open_bytes
from treespec_core.sources.unpacking import COMPRESSIONS

ALWAYS_ALLOWED_BYTES = 256 * 2**20
MAX_EXPANSION = 200

_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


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
        except Exception as error:
            # bz2 reports damage as a bare OSError.
            if isinstance(error, _DAMAGE) or str(error) == "Invalid data stream":
                cause = f"the compressed data is damaged ({error}); fetch the file again"
                raise SourceError(cause) from None
            raise PassingError(f"cannot read the file: {cause_of(error)}") from error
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


def unpacking_limit(packed_size: int) -> int:
    return max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed_size)


def too_expanded() -> SourceError:
    return SourceError(
        f"it unpacks to over {ALWAYS_ALLOWED_BYTES // 2**20} MB and over {MAX_EXPANSION} times "
        "its size; if that is as it should be, unpack it first"
    )


class Opener(ExitStack):
    """Opens files one after another. A zip stays open while its members are read."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[str, zipfile.ZipFile] = {}
        self._archive_size = 0

    @contextmanager
    def open(self, file: SourceFile) -> Iterator[Content]:
        """Opens a file's content. Raises on exit if the file has changed since it was listed."""
        if file.problem:
            raise SourceError(file.problem)
        if suffix_of(without_compression(file.key)) in (".zip", ".tar", ".tgz", ".7z"):
            raise SourceError("this archive is not a zip, or is inside another; unpack it first")
        with ExitStack() as stack:
            try:
                stream, packed_size = self._open_packed(file)
                stack.enter_context(stream)
                if unpacking := COMPRESSIONS.get(suffix_of(file.path)):
                    stream = stack.enter_context(unpacking(stream))
                yield Content(stream, packed_size)
            except SourceError:
                _check_unchanged(file)
                raise
        # A member's checksum has already shown that it was read whole.
        if file.member is None:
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

    def _open_packed(self, file: SourceFile) -> tuple[IO[bytes], int]:
        try:
            if file.member is None:
                return open_bytes(file.location), file.size
            if file.location not in self._archives:
                self.close()
                stream = self.enter_context(open_bytes(file.location))
                stream.seek(0, SEEK_END)
                self._archive_size = stream.tell()
                self._archives = {file.location: self.enter_context(zipfile.ZipFile(stream))}
            # The members' total was held to the archive's limit when they were listed.
            return self._archives[file.location].open(file.member), self._archive_size
        except (zipfile.BadZipFile, KeyError, RuntimeError) as error:
            raise SourceError(f"cannot take it from the zip ({error}); unpack it first") from None
        except Exception as error:
            raise PassingError(f"cannot open the file: {cause_of(error)}") from error

    def close(self) -> None:
        self._archives = {}
        super().close()


def _check_unchanged(file: SourceFile) -> None:
    if as_it_is_now(file) != file:
        raise PassingError("the file changed while it was read; the next run will take it")
