"""The folder of trees that a store keeps current."""

import json
import logging
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from posixpath import splitext

from xxhash import xxh3_128_hexdigest

from treespec_core.errors import TreespecError
from treespec_core.sources.source_file import format_of, without_compression
from treespec_core.store.disk import fresh_name
from treespec_core.store.snapshots import TreeInfo

_LONGEST_NAME_BYTES = 255


def document_paths(keys: Iterable[str]) -> dict[str, str]:
    """Returns a distinct relative path for each key, which cannot lead out of its folder."""
    paths: dict[str, str] = {}
    wanted = {key: _inside(without_compression(key)) for key in keys}
    # In a zip or a bucket, a file can have the name of a folder.
    taken = {path[: slash.start()] for path in wanted.values() for slash in re.finditer("/", path)}
    for key in sorted(wanted, key=lambda key: (wanted[key] != key, key)):
        path = wanted[key] if wanted[key] not in taken else _inside(f"{key}.{format_of(key)}")
        while path in taken:
            path = _inside(f"{path}.{format_of(key)}")
        taken.add(path)
        paths[key] = path
    return paths


def _inside(key: str) -> str:
    special = {"": "%2F", ".": "%2E", "..": "%2E%2E"}
    return "/".join(special.get(part) or _shortened(part) for part in key.split("/"))


def _shortened(name: str) -> str:
    """Cuts a name that a zip or a bucket allows but a file system does not."""
    if len(encoded := name.encode()) <= _LONGEST_NAME_BYTES:
        return name
    start = encoded[:160].decode(errors="ignore")
    return f"{start}~{xxh3_128_hexdigest(encoded)}{splitext(name)[1][:12]}"


@dataclass(frozen=True)
class _Marker:
    """Says which tree a document is. It is believed only while the file looks as it was written."""

    key: str
    fingerprint: str
    path: str
    stamp: str | None
    hashes: list[str] = field(default_factory=list, compare=False)
    """Of the document, and of the one that it replaces, which a crash may leave in its place."""


class TreeFolder:
    def __init__(self, folder: Path, markers: Path, scratch: Path) -> None:
        self.folder, self._markers, self._scratch = folder, markers, scratch

    def is_in_use(self) -> bool:
        return self._markers.is_dir()

    def start(self) -> None:
        self._markers.mkdir(exist_ok=True)
        self.folder.mkdir(exist_ok=True)

    def behind(self, trees: Mapping[str, TreeInfo]) -> list[str]:
        """Returns the keys whose document is missing or outdated, or that have lost their tree."""
        found = map(_read_marker, self._markers.glob("*"))
        markers = {marker.key: marker for marker in found if marker}
        stale = (
            key for key, tree in trees.items() if markers.get(key) != self._expected(key, tree)
        )
        return sorted({*stale, *(markers.keys() - trees.keys())})

    def vacate(self, key: str, tree: TreeInfo) -> None:
        """Removes the key's document if the tree now has another path."""
        if (old := _read_marker(self._marker_path(key))) and old.path != tree.path:
            self.remove(key)

    def write(self, key: str, tree: TreeInfo, document: bytes) -> None:
        path, hashes = self.folder / tree.path, [xxh3_128_hexdigest(document)]
        if path.is_file():
            hashes.append(xxh3_128_hexdigest(path.read_bytes()))
            if hashes[0] != hashes[1] and not _is_own(path, _read_marker(self._marker_path(key))):
                raise TreespecError(
                    f"{path} was edited, or was not written by Treespec; move it away or remove it"
                )
        draft, draft_marker = self._scratch / fresh_name(), self._scratch / fresh_name()
        draft.write_bytes(document)
        marker = _Marker(key, tree.fingerprint, tree.path, _stamp(draft), hashes)
        draft_marker.write_text(json.dumps(astuple(marker)))
        # The marker goes first, so that no document is ever there without one.
        draft_marker.replace(self._marker_path(key))
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)

    def remove(self, key: str) -> None:
        if not (marker := _read_marker(self._marker_path(key))):
            return
        if _stamp(path := self.folder / marker.path) and path.is_file():
            if _is_own(path, marker):
                path.unlink(missing_ok=True)
            else:
                logging.getLogger(__name__).warning("%s was edited, so it is not removed", path)
        self._marker_path(key).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(marker.path).parents[:-1]:
                (self.folder / parent).rmdir()

    def _expected(self, key: str, tree: TreeInfo) -> _Marker:
        return _Marker(key, tree.fingerprint, tree.path, _stamp(self.folder / tree.path))

    def _marker_path(self, key: str) -> Path:
        return self._markers / xxh3_128_hexdigest(key.encode())


def _is_own(path: Path, marker: _Marker | None) -> bool:
    """Whether nothing of a user's is in the file. A power cut can leave a document empty."""
    if marker is None:
        return False
    if _stamp(path) == marker.stamp:
        return True
    return not (content := path.read_bytes()) or xxh3_128_hexdigest(content) in marker.hashes


def _read_marker(path: Path) -> _Marker | None:
    try:
        return _Marker(*json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def _stamp(path: Path) -> str | None:
    try:
        status = path.stat()
    except (OSError, UnicodeError):
        return None
    return f"{status.st_size} {status.st_mtime_ns}"
