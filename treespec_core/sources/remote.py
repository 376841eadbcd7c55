"""Listing the files at a URL, by the rules of local globs.

fsspec's own glob passes over a folder that it cannot list, and those files would be pruned.
"""

import glob
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from treespec_core.errors import TreespecError
from treespec_core.sources.patterns import Glob
from treespec_core.sources.source_file import Matches, SourceFile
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


def list_remote(url: str) -> Matches:
    """Lists the files that a URL matches, and raises if the listing is incomplete."""
    refuse_credentials(url)
    try:
        return _list(url)
    except TreespecError:
        raise
    except Exception as error:
        raise TreespecError(f"cannot list {url}: {cause_of(error)}") from None


def _list(url: str) -> Matches:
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
            return Matches([(base, source_file(base.rpartition("/")[2], base, info))])
    pattern = Glob(parts)
    entries = dict(_all_below(fs, path) if pattern.crosses_folders else _children(fs, path))
    # A listing that finds no folder does not always tell whether there is a bucket.
    if not entries and not dict(_all_below(fs, path)) and not _info(fs, path):
        return Matches(missing_folders=[base])
    files = [
        _described(fs, key, f"{base}/{key}", info)
        for key, info in entries.items()
        if info["type"] == "file" and not info["name"].endswith("/") and pattern.matches(key)
    ]
    return Matches([(file.location, file) for file in files], is_whole_folder)


def _described(fs: "AbstractFileSystem", key: str, url: str, listed: Info) -> SourceFile:
    """Describes a file, asking the server if the listing gave only its name, as HTTP does."""
    if info := listed if listed["size"] is not None else _info(fs, listed["name"]):
        return source_file(key, url, info)
    return SourceFile(key, url, "", 0, problem="the server lists it, but does not give it")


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
    for name, info in _relative(entries, folder):
        if "http" not in fs.protocol or _is_link_downwards(name := name.removeprefix("./")):
            yield name, info


def _is_link_downwards(link: str) -> bool:
    """Whether a link on an index page leads down, and does not sort it, lead up or send mail."""
    is_other_kind = "?" in link or "#" in link or link.startswith(("mailto:", "javascript:"))
    return not is_other_kind and not {".", ".."} & set(link.split("/"))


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
