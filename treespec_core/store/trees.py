"""The folder of trees that a store keeps current."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from treespec_core.sources.files import format_of, without_compression
from treespec_core.store.disk import fresh_name
from treespec_core.store.snapshots import TreeInfo


def document_paths(keys: Iterable[str]) -> dict[str, str]:
    """A distinct relative path for each key, which cannot lead out of its folder."""
    paths: dict[str, str] = {}
    wanted = {key: _inside(without_compression(key)) for key in keys}
    # In a zip or a bucket, a file can have the name of a folder.
    taken = {path[: slash.start()] for path in wanted.values() for slash in re.finditer("/", path)}
    for key in sorted(wanted, key=lambda key: (wanted[key] != key, key)):
        path = wanted[key] if wanted[key] not in taken else f"{_inside(key)}.{format_of(key)}"
        while path in taken:
            path += f".{format_of(key)}"
        taken.add(path)
        paths[key] = path
    return paths


def _inside(key: str) -> str:
    special = {"": "%2F", ".": "%2E", "..": "%2E%2E"}
    return "/".join(special.get(part, part) for part in key.split("/"))


@dataclass(frozen=True)
class _Marker:
    """Says which tree a document is. It is believed only while the file looks as it was written."""

    key: str
    fingerprint: str
    path: str
    stamp: str | None


class TreeFolder:
    def __init__(self, folder: Path, markers: Path, scratch: Path) -> None:
        self.folder, self._markers, self._scratch = folder, markers, scratch

    def is_in_use(self) -> bool:
        return self._markers.is_dir()

    def start(self) -> None:
        self._markers.mkdir(exist_ok=True)
        self.folder.mkdir(exist_ok=True)

    def behind(self, trees: Mapping[str, TreeInfo]) -> list[str]:
        """The keys whose document is missing, outdated, or of a tree that is no more."""
        found = map(_read_marker, self._markers.glob("*"))
        markers = {marker.key: marker for marker in found if marker}
        stale = (
            key for key, tree in trees.items() if markers.get(key) != self._expected(key, tree)
        )
        return sorted({*stale, *(markers.keys() - trees.keys())})

    def write(self, key: str, tree: TreeInfo, document: bytes) -> None:
        if (old := _read_marker(self._marker_path(key))) and old.path != tree.path:
            self.remove(key)
        draft, draft_marker = self._scratch / fresh_name(), self._scratch / fresh_name()
        draft.write_bytes(document)
        marker = _Marker(key, tree.fingerprint, tree.path, _stamp(draft))
        draft_marker.write_text(json.dumps(astuple(marker)))
        # The marker goes first, so that no document is ever there without one.
        draft_marker.replace(self._marker_path(key))
        (self.folder / tree.path).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.folder / tree.path)

    def remove(self, key: str) -> None:
        if not (marker := _read_marker(self._marker_path(key))):
            return
        (self.folder / marker.path).unlink(missing_ok=True)
        self._marker_path(key).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(marker.path).parents[:-1]:
                (self.folder / parent).rmdir()

    def _expected(self, key: str, tree: TreeInfo) -> _Marker:
        return _Marker(key, tree.fingerprint, tree.path, _stamp(self.folder / tree.path))

    def _marker_path(self, key: str) -> Path:
        return self._markers / xxh3_128_hexdigest(key.encode())


def _read_marker(path: Path) -> _Marker | None:
    try:
        return _Marker(*json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return None


def _stamp(path: Path) -> str | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"
