"""The folder of trees that a store keeps current."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from posixpath import splitext

from xxhash import xxh3_128, xxh3_128_hexdigest

from treespec_core.errors import TreespecError
from treespec_core.sources.source_file import DocumentShape, format_of, without_compression
from treespec_core.store.disk import checksum_of, write_chunks
from treespec_core.store.medium import TREES, Medium
from treespec_core.store.receipts import hash_of

_MARKERS = "built"
_LONGEST_NAME_BYTES = 255
_SPECIAL = {"": "%2F", ".": "%2E", "..": "%2E%2E"}


def document_paths(keys: Iterable[str]) -> dict[str, str]:
    """Returns a distinct relative path for each key, which cannot lead out of its folder."""
    paths: dict[str, str] = {}
    wanted = {key: _inside(without_compression(key)) for key in keys}
    # In a zip or a bucket, a file can have the name of a folder.
    folders = {path[: path.rfind("/") + 1] for path in wanted.values()}
    taken = {path[: slash.start()] for path in folders for slash in re.finditer("/", path)}
    for key in sorted(wanted, key=lambda key: (wanted[key] != key, key)):
        path = wanted[key] if wanted[key] not in taken else _inside(f"{key}.{format_of(key)}")
        while path in taken:
            path = _inside(f"{path}.{format_of(key)}")
        taken.add(path)
        paths[key] = path
    return paths


def _inside(key: str) -> str:
    if len(key) * 4 <= _LONGEST_NAME_BYTES and _SPECIAL.keys().isdisjoint(key.split("/")):
        return key
    return "/".join(_SPECIAL.get(part) or _shortened(part) for part in key.split("/"))


def _shortened(name: str) -> str:
    """Cuts a name that a zip or a bucket allows but a file system does not."""
    if len(encoded := name.encode()) <= _LONGEST_NAME_BYTES:
        return name
    start = encoded[:160].decode(errors="ignore")
    return f"{start}~{xxh3_128_hexdigest(encoded)}{splitext(name)[1][:12]}"


@dataclass(frozen=True)
class TreeInfo:
    fingerprint: str
    path: str
    """Where its document goes, below a folder of trees."""
    shape: DocumentShape
    source_size: int


@dataclass(frozen=True)
class _Marker:
    """Says which tree a document is. It is believed only while the file looks as it was written."""

    key: str
    fingerprint: str
    path: str
    stamp: str | None
    hashes: list[str] = field(default_factory=list)
    """Of the document, and of the one that it replaces, which a crash may leave in its place."""

    @property
    def name(self) -> str:
        """Has all that says whether the tree is current, so that a listing is enough to tell."""
        return f"{_stem(self.key)}.{hash_of(self.fingerprint, self.path, self.stamp)}"


class TreeFolder:
    def __init__(self, medium: Medium, keys: Iterable[str] = ()) -> None:
        """`keys` are those of the trees that will be written or removed."""
        self._medium, self._stems = medium, set(map(_stem, keys))
        self._markers = self._marker_names() if self._stems else {}

    def location(self, tree: TreeInfo) -> str:
        return f"{self._medium.url}/{TREES}/{tree.path}"

    def behind(self, trees: Mapping[str, TreeInfo]) -> list[str]:
        """Returns the keys whose document is missing or outdated, or that have lost their tree."""
        markers, documents = self._medium.list(_MARKERS), self._medium.list(TREES)
        stale = set()
        for key, tree in trees.items():
            found = documents.get(f"{TREES}/{tree.path}")
            if (
                not found
                or _Marker(key, tree.fingerprint, tree.path, found.stamp).name not in markers
            ):
                stale.add(key)
        stems = set(map(_stem, trees))
        others = self._read(name for name in markers if name.partition(".")[0] not in stems)
        return sorted(stale | {marker.key for marker in others})

    def vacate(self, key: str, tree: TreeInfo) -> None:
        """Removes the key's document if the tree now has another path."""
        if any(marker.path != tree.path for marker in self._markers_of(key)):
            self.remove(key)

    def write(self, key: str, tree: TreeInfo, chunks: Iterable[bytes]) -> int:
        name = f"{TREES}/{tree.path}"
        with self._medium.writing(name, durable=False) as draft:
            size = write_chunks(draft, chunks)
            hashes = [checksum_of(draft, xxh3_128)]
            if content := self._content(name):
                hashes.append(content)
                if hashes[0] != content and not self._is_own(key, name, content):
                    raise TreespecError(
                        f"{self.location(tree)} was edited, or was not written by Treespec; "
                        "move it away or remove it"
                    )
            # The marker goes first, so that no document is ever there without one.
            marker = _Marker(key, tree.fingerprint, tree.path, None, hashes)
            marker = self._mark(replace(marker, stamp=self._medium.stamp_to_be(draft)))
        if marker.stamp is None and (found := self._medium.stat(name)):
            self._mark(replace(marker, stamp=found.stamp))
        return size

    def remove(self, key: str) -> None:
        for name in {f"{TREES}/{marker.path}" for marker in self._markers_of(key)}:
            if (content := self._content(name)) is None or self._is_own(key, name, content):
                self._medium.delete([name] if content is not None else [])
            else:
                message = "%s/%s was edited, so it is not removed"
                logging.getLogger(__name__).warning(message, self._medium.url, name)
        self._medium.delete(self._markers.pop(_stem(key), ()))

    def _mark(self, marker: _Marker) -> _Marker:
        self._medium.write(marker.name, json.dumps(astuple(marker)).encode(), durable=False)
        self._medium.delete(set(self._markers.get(_stem(marker.key), ())) - {marker.name})
        self._markers[_stem(marker.key)] = [marker.name]
        return marker

    def _is_own(self, key: str, name: str, content: str) -> bool:
        """Whether nothing of a user's is in the file. A power cut can leave a document empty."""

        def fits(marker: _Marker) -> bool:
            if content in (xxh3_128_hexdigest(b""), *marker.hashes):
                return True
            return (found := self._medium.stat(name)) is not None and found.stamp == marker.stamp

        if any(map(fits, self._markers_of(key))):
            return True
        # Another run may have written it since the markers were listed.
        self._markers = self._marker_names()
        return any(map(fits, self._markers_of(key)))

    def _content(self, name: str) -> str | None:
        """Returns the hash of a document, if it is there."""
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, UnicodeError):
            return self._medium.checksum(name, xxh3_128)
        return None

    def _marker_names(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._medium.list(_MARKERS):
            if (stem := name.partition(".")[0]) in self._stems:
                found.setdefault(stem, []).append(name)
        return found

    def _markers_of(self, key: str) -> Iterator[_Marker]:
        return self._read(self._markers.get(_stem(key), ()))

    def _read(self, names: Iterable[str]) -> Iterator[_Marker]:
        for name in names:
            with suppress(ValueError, TypeError):
                yield _Marker(*json.loads(self._medium.read_if_there(name) or b""))


def _stem(key: str) -> str:
    return f"{_MARKERS}/{xxh3_128_hexdigest(key.encode())}"
