"""Unpacking a stream in a thread, while its last block is being parsed."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from typing import IO, cast

BLOCK_BYTES = 2**22


class _ReadAhead:
    def __init__(self, stream: IO[bytes], thread: ThreadPoolExecutor) -> None:
        self._stream, self._thread, self._block = stream, thread, BytesIO()
        self._next = thread.submit(stream.read, BLOCK_BYTES)

    def read(self, size: int) -> bytes:
        # The parser holds the interpreter's lock, which the thread needs between its steps.
        time.sleep(0)
        data = self._block.read(size)
        while len(data) < size and (block := self._next.result()):
            self._block = BytesIO(block)
            self._next = self._thread.submit(self._stream.read, BLOCK_BYTES)
            data += self._block.read(size - len(data))
        return data


@contextmanager
def reading_ahead(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with ThreadPoolExecutor(1) as thread:
        yield cast("IO[bytes]", _ReadAhead(stream, thread))
