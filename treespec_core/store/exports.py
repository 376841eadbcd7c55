"""A user's folder of rebuilt documents, and the store's record of what it wrote there."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

from treespec_core.store.disk import checksum_of, fresh_name, write_chunks, write_whole


class ExportFolder:
    """The record has one line for each document written: a hash of its path and content."""

    def __init__(self, store: Path, folder: Path) -> None:
        self.folder = folder
        self._record = store / "exports" / xxh3_128_hexdigest(os.fsencode(folder))

    def foreign(self, paths: list[str]) -> set[str]:
        """Returns the paths that hold a file which was not written from here, or was edited."""
        existing = [path for path in paths if os.path.isfile(self.folder / path)]  # noqa: PTH113
        written = set(self._record.read_bytes().split()) if self._record.exists() else set()
        return {path for path in existing if _entry(path, self.folder / path) not in written}

    def holds(self, path: str, chunks: Iterable[bytes]) -> bool:
        if not (target := self.folder / path).is_file():
            return False
        with target.open("rb") as file:
            return all(file.read(len(chunk)) == chunk for chunk in chunks) and not file.read(1)

    def write(self, path: str, chunks: Iterable[bytes]) -> int:
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        # Writing in place would also change any file that is a hard link to this one.
        draft = target.with_name(f".{fresh_name()}.draft")
        try:
            size = write_chunks(draft, chunks)
            # A store that is read-only can still be rebuilt from.
            with suppress(OSError):
                self._record.parent.mkdir(parents=True, exist_ok=True)
                with self._record.open("ab") as record:
                    record.write(b"\n" + _entry(path, draft))
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        return size

    def compact(self) -> None:
        """Drops repeated lines, so that rebuilding the same documents does not grow the record."""
        with suppress(OSError):
            if len(distinct := set(lines := self._record.read_bytes().split())) < len(lines):
                write_whole(self._record, b"\n".join(sorted(distinct)))


def _entry(path: str, document: Path) -> bytes:
    return checksum_of(document, lambda: xxh3_128(path.encode() + b"\0")).encode()
