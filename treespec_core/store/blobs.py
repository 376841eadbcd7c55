"""The files below `data/`. Each is written once, and is checked against its checksum when read."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from pydantic import TypeAdapter
from xxhash import xxh3_64_hexdigest

from treespec_core.errors import DamageError
from treespec_core.store.disk import checksum_of, fresh_name
from treespec_core.store.medium import Medium

DATA = "data"
NOTES, SEGMENTS, PARTS, RESULTS, CHANGES = "notes", "segments", "tables", "results", "changes"
"""The folders below it."""
SPARE = ".spare"
"""The suffix of the second copy that is kept of whatever cannot be derived again."""
MISSING, CHANGED = "is missing", "does not match its checksum"

_NOTES_CACHED = 16

T = TypeVar("T")


@dataclass(frozen=True)
class Blob:
    name: str
    size: int
    checksum: str

    @property
    def names(self) -> list[str]:
        """Its own name and, for notes, that of the spare copy."""
        return [self.name, self.name + SPARE] if self.name.endswith(".gz") else [self.name]


def begun_at(name: str) -> int:
    """Returns the number of the last commit that a file's writer had seen when it began."""
    number = name.rpartition("/")[2].partition("-")[0]
    return int(number) if number.isdecimal() else 0


def is_derived(name: str) -> bool:
    """Whether a file can be made again from the segments."""
    return name.startswith((f"{DATA}/{PARTS}/", f"{DATA}/{RESULTS}/", f"{DATA}/{CHANGES}/"))


def blob_of(name: str, path: Path) -> Blob:
    return Blob(name, path.stat().st_size, checksum_of(path))


def scan_files(paths: Any, **options: Any) -> pl.LazyFrame:
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False, **options)


_adapter = cache(TypeAdapter[Any])


def adapter(kind: type[T]) -> TypeAdapter[T]:
    return _adapter(kind)  # type: ignore[arg-type]


class Blobs:
    """Reads blobs. Each is checked once in the life of this object."""

    def __init__(self, medium: Medium) -> None:
        self.medium = medium
        self._checked: dict[Blob, Path] = {}
        self._notes: dict[Blob, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Blobs, (self.medium,)

    def path(self, blob: Blob) -> Path:
        if blob not in self._checked or not self._checked[blob].exists():
            try:
                path = self.medium.local(blob.name)
                found = blob_of(blob.name, path)
            except FileNotFoundError:
                raise DamageError(self.medium.url, blob.name, MISSING) from None
            if found != blob:
                raise DamageError(self.medium.url, blob.name, CHANGED)
            self._checked[blob] = path
        return self._checked[blob]

    def scan(self, blobs: list[Blob], **options: Any) -> pl.LazyFrame:
        return scan_files(list(map(self.path, blobs)), **options)

    def notes(self, blob: Blob, kind: type[T]) -> T:
        """Returns a value that later calls share, so the caller must not change it."""
        found: T | None = self._notes.pop(blob, None)
        if found is None:
            found = adapter(kind).validate_json(gzip.decompress(self.good_copy(blob)))
        self._notes[blob] = found
        if len(self._notes) > _NOTES_CACHED:
            del self._notes[next(iter(self._notes))]
        return found

    def good_copy(self, blob: Blob) -> bytes:
        state = MISSING
        for name in blob.names:
            if (data := self.medium.read_if_there(name)) is not None:
                if xxh3_64_hexdigest(data) == blob.checksum:
                    return data
                state = CHANGED
        raise DamageError(self.medium.url, blob.name, state)

    def mend(self, blob: Blob, name: str) -> None:
        """Writes one copy of some notes again, from the other."""
        self.medium.write(name, self.good_copy(blob))

    def fault(self, blob: Blob, name: str) -> str | None:
        """Reads one copy of a blob anew, and says what is wrong with it."""
        try:
            return None if self.medium.checksum(name) == blob.checksum else CHANGED
        except FileNotFoundError:
            return MISSING


class BlobWriter:
    """Writes blobs under fresh names. They are part of the store only once a commit names them."""

    def __init__(self, blobs: Blobs, begun: int) -> None:
        self.blobs, self.begun = blobs, begun
        self._written: list[Blob] = []

    def frame(self, folder: str, rows: pl.DataFrame | pl.LazyFrame, **options: Any) -> Blob:
        name, options = self.name(folder, "parquet"), {"compression_level": 1} | options
        with self.blobs.medium.writing(name, durable=False) as draft:
            if isinstance(rows, pl.DataFrame):
                rows.write_parquet(draft, **options)
            else:
                rows.sink_parquet(draft, **options)
            self._written.append(blob := blob_of(name, draft))
        return blob

    def notes(self, value: T, folder: str = NOTES) -> Blob:
        text = adapter(type(value)).dump_json(value, exclude_defaults=True)
        data = gzip.compress(text, compresslevel=1, mtime=0)
        blob = Blob(self.name(folder, "json.gz"), len(data), xxh3_64_hexdigest(data))
        self._written.append(blob)
        for name in blob.names:
            self.blobs.medium.write(name, data, durable=False)
        return blob

    def name(self, folder: str, suffix: str) -> str:
        return f"{DATA}/{folder}/{self.begun}-{fresh_name()}.{suffix}"

    def apart(self) -> "BlobWriter":
        """Returns a writer for another process, whose blobs this one can then take back."""
        return BlobWriter(self.blobs, self.begun)

    def discard(self, blobs: list[Blob]) -> None:
        """Deletes those of the blobs that this writer made, and that no commit will name."""
        own = set(blobs).intersection(self._written)
        self._written = [blob for blob in self._written if blob not in own]
        self.blobs.medium.delete(name for blob in own for name in blob.names)

    def hand_over(self) -> list[Blob]:
        """Returns the blobs written so far, which a commit may be about to name."""
        written, self._written = self._written, []
        return written

    def take_back(self, blobs: list[Blob]) -> None:
        self._written += blobs

    @contextmanager
    def all_or_none(self) -> Iterator[None]:
        """Hands over what is written, unless an error ends the writing."""
        with self.tidily():
            yield
            self.hand_over()

    @contextmanager
    def tidily(self) -> Iterator[None]:
        """Deletes at the end whatever was written and not handed over."""
        try:
            yield
        finally:
            with suppress(OSError):
                self.discard(self._written)
