"""Decompression that gives all of a file's data or raises.

`bz2.open` and `lzma.open` stop without an error at anything that does not start a new stream.
"""

import bz2
import gzip
import lzma
from collections.abc import Callable
from io import BufferedReader, RawIOBase
from typing import IO, Any

_CHUNK_SIZE = 2**16

Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor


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
                data = self._decompressor.decompress(packed, len(buffer))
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
}
