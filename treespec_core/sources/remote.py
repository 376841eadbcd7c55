"""Listing the files at a URL, by the rules of local globs.

fsspec's own glob passes over a folder that it cannot list, and those files would be pruned.
"""

import glob
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from treespec_core.errors import TreespecError
from treespec_core.sources.files import SourceFile, with_suffixes_in_any_case
from treespec_core.sources.storage import (
    cause_of,
    file_system,
    is_s3,
    refuse_credentials,
    source_file,
)

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

Info = dict[str, Any]


@dataclass
class RemoteListing:
    files: list[SourceFile] = field(default_factory=list)
    is_whole_folder: bool = False
    missing_folders: list[str] = field(default_factory=list)


def list_remote(url: str) -> RemoteListing:
    """Raises unless the listing is complete."""
    refuse_credentials(url)
    try:
        return _list(url)
    except TreespecError:
        raise
    except Exception as error:
        raise TreespecError(f"cannot list {url}: {cause_of(error)}") from None


def _list(url: str) -> RemoteListing:
    protocol, _, rest = url.partition("://")
    host, *parts = rest.rstrip("/").split("/")
    if is_s3(url) and (not host or glob.has_magic(host)):
        raise TreespecError(f"{url} must start with the name of one bucket")
    base = root = f"{protocol}://{host}"
    while parts and (not glob.has_magic(parts[0]) or _is_meant_literally(base, parts[0])):
        base += f"/{parts.pop(0)}"
    fs, path = file_system(base)

    is_whole_folder = not parts
    # Where an object and a folder have one name, a closing slash chooses the folder.
    if is_whole_folder and base != root and not url.endswith("/"):
        info = _info(fs, path)
        if info and info["type"] == "file":
            return RemoteListing([source_file(base.rpartition("/")[2], base, info)])
    pattern = [*parts, "*"] if parts[-1:] == ["**"] else parts or ["**", "*"]
    pattern[-1] = with_suffixes_in_any_case(pattern[-1])
    entries = dict(_children(fs, path) if len(pattern) == 1 else _all_below(fs, path))
    # A listing that finds no folder does not always tell whether there is a bucket.
    if not entries and not dict(_all_below(fs, path)) and not _info(fs, path):
        return RemoteListing(missing_folders=[base])
    files = [
        source_file(key, f"{base}/{key}", info)
        for key, info in entries.items()
        if info["type"] == "file" and not info["name"].endswith("/")
        if _matches(key.split("/"), pattern)
    ]
    return RemoteListing(files, is_whole_folder)


def _is_meant_literally(base: str, part: str) -> bool:
    if "*" in part or "?" in part:
        return False
    fs, path = file_system(f"{base}/{part}")
    return _info(fs, path) is not None


def _info(fs: "AbstractFileSystem", path: str) -> Info | None:
    try:
        info: Info = fs.info(path)
    except FileNotFoundError:
        return None
    return info


def _children(fs: "AbstractFileSystem", folder: str) -> Iterator[tuple[str, Info]]:
    try:
        entries = fs.ls(folder, detail=True)
    except FileNotFoundError:
        return
    yield from _relative(entries, folder)


def _all_below(fs: "AbstractFileSystem", folder: str) -> Iterator[tuple[str, Info]]:
    if "s3" in fs.protocol:
        # One request for each thousand objects, however many folders they are in.
        yield from _relative(fs.find(folder, detail=True).values(), folder)
        return
    for name, info in _children(fs, folder):
        if info["type"] != "directory":
            yield name, info
        elif name := name.rstrip("/"):
            inside = _all_below(fs, f"{folder}/{name}")
            yield from ((f"{name}/{key}", each) for key, each in inside)


def _relative(entries: Iterable[Info], folder: str) -> Iterator[tuple[str, Info]]:
    start = f"{folder.rstrip('/')}/"
    return (
        (each["name"][len(start) :], each) for each in entries if each["name"].startswith(start)
    )


def _matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    if not names or not pattern:
        return not names and not pattern
    is_hidden = names[0].startswith(".") and not pattern[0].startswith(".")
    if pattern[0] == "**":
        return _matches(names, pattern[1:]) or (not is_hidden and _matches(names[1:], pattern))
    return not is_hidden and fnmatchcase(names[0], pattern[0]) and _matches(names[1:], pattern[1:])
