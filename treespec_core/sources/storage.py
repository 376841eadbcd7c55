"""The file systems that source files are on."""

import os
import stat
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import fsspec

from treespec_core.errors import PassingError, SourceError
from treespec_core.extras import needs_extra
from treespec_core.sources.files import SourceFile, stamp_of


def is_url(location: str) -> bool:
    return "://" in location


def file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if not is_url(location):
        return fsspec.filesystem("file"), location
    with needs_extra("s3") if location.startswith("s3") else nullcontext():
        fs, path = fsspec.url_to_fs(location)
    return fs, path


def local_info(path: str) -> dict[str, Any] | None:
    """What fsspec would say of a regular file, at a fraction of the cost."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    info = {"size": status.st_size, "mtime": status.st_mtime, "created": status.st_ctime}
    return info if stat.S_ISREG(status.st_mode) else None


def local_file(path: Path, key: str | None = None) -> SourceFile:
    if not (info := local_info(str(path))):
        raise SourceError("there is no such file", file=str(path))
    times = info["mtime"], info["created"]
    return SourceFile(key or path.name, str(path), stamp_of(info), info["size"], *times)


def current_stamp(location: str) -> str | None:
    if not is_url(location):
        info = local_info(location)
        return stamp_of(info) if info else None
    try:
        fs, path = file_system(location)
        fs.invalidate_cache(path)
        return stamp_of(fs.info(path))
    except FileNotFoundError:
        return None
    except Exception as error:
        raise PassingError(f"cannot read the file: {error}") from error


def as_it_is_now(file: SourceFile) -> SourceFile:
    if (stamp := current_stamp(file.location)) is None:
        raise PassingError(f"the source is no longer at {file.location}")
    return replace(file, stamp=stamp)
