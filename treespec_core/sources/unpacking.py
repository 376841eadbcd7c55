"""Decompression that gives all of a file's data or raises.

`bz2.open` and `lzma.open` stop without an error at anything that does not start a new stream.
"""

import bz2
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable
from io import BufferedReader, RawIOBase
from typing import IO, Any

from treespec_core.errors import SourceError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ALWAYS_ALLOWED_BYTES = 256 * 2**20
MAX_EXPANSION = 200
DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
"""The errors that damaged data gives."""

_CHUNK_SIZE = 2**16

Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor | zstd.ZstdDecompressor


class _Streams(RawIOBase):
    """Reads streams that follow one another, each padded with a multiple of `unit` zeros."""

    def __init__(self, packed: IO[bytes], new: Callable[[], Decompressor], unit: int) -> None:
        self._packed, self._new, self._unit = packed, new, unit
        self._decompressor: Decompressor | None = new()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and self._decompressor:
            packed = b""
            if self._decompressor.eof:
                packed = self._after_padding(self._decompressor.unused_data)
                self._decompressor = self._new() if packed else None
            elif self._decompressor.needs_input and not (packed := self._packed.read(_CHUNK_SIZE)):
                raise EOFError("it ends in the middle of a stream")
            if self._decompressor:
                try:
                    data = self._decompressor.decompress(packed, len(buffer))
                except OSError as error:  # This is how bz2 reports damage.
                    raise EOFError(error) from None
        buffer[: len(data)] = data
        return len(data)

    def _after_padding(self, packed: bytes) -> bytes:
        zeros = 0
        while True:
            rest = packed.lstrip(b"\0")
            zeros += len(packed) - len(rest)
            if rest or not (packed := self._packed.read(_CHUNK_SIZE)):
                break
        if zeros % self._unit:
            raise EOFError("the padding after a stream is cut short")
        return rest


COMPRESSIONS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": lambda packed: BufferedReader(_Streams(packed, bz2.BZ2Decompressor, 1)),
    ".xz": lambda packed: BufferedReader(_Streams(packed, lzma.LZMADecompressor, 4)),
    ".zst": lambda packed: BufferedReader(_Streams(packed, zstd.ZstdDecompressor, 1)),
}
TAR_SUFFIXES = {".tgz": ".gz", ".tbz2": ".bz2", ".txz": ".xz", ".tzst": ".zst"}
"""The short suffixes of compressed tar files, and the compression that each stands for."""
COMPRESSIONS |= {short: COMPRESSIONS[suffix] for short, suffix in TAR_SUFFIXES.items()}


def unpacking_limit(packed_size: int) -> int:
    return max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed_size)


def too_expanded() -> SourceError:
    return SourceError(
        f"it unpacks to over {ALWAYS_ALLOWED_BYTES // 2**20} MB and over {MAX_EXPANSION} times "
        "its size; if that is as it should be, unpack it first"
    )
