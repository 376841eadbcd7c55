"""Opening and describing files on local and remote file systems."""

import os
import re
import stat
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from xxhash import xxh3_128

from treespec_core.errors import PassingError, SourceError, TreespecError
from treespec_core.extras import needs_extra
from treespec_core.sources.source_file import SourceFile

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

# A password may hold a slash, so this reaches to any later @, unless a port comes first.
_CREDENTIALS = re.compile(r"://[^/]*:(?!\d+/).*@|^s3a?://[^/]*(:.*)?@|\?[\w-]+=", re.DOTALL)
_ADVICE = {
    "NoSuchBucket": "check its name, and AWS_ENDPOINT_URL if it is not on AWS",
    "PermissionError": "check the credentials, and that they allow listing and reading",
    "NoCredentialsError": "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "EndpointConnectionError": "check that the server is running, and AWS_ENDPOINT_URL",
}


def is_url(location: str) -> bool:
    return "://" in location


def local_path(location: str) -> str | None:
    """Returns the path of a local file, which may be given as a `file://` URL."""
    path = location.removeprefix("file://")
    return None if is_url(path) else path


def real_location(location: str) -> str:
    """Returns the location with links resolved, which is the same for all links to one file."""
    try:
        return os.path.realpath(path) if (path := local_path(location)) else location
    except UnicodeError:
        return location


def is_s3(location: str) -> bool:
    return location.startswith(("s3://", "s3a://"))


def refuse_credentials(pattern: str) -> None:
    """Refuses a URL with a secret in it, since URLs are kept in the store and shown in reports."""
    if is_url(pattern) and _CREDENTIALS.search(pattern):
        if pattern.startswith(("http://", "https://")):
            raise TreespecError(
                "a source's URL cannot hold credentials or options; name it under fetch in the spec"
            )
        raise TreespecError(
            "a source's URL cannot hold credentials or options; put them in the environment "
            "(for S3: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL)"
        )


def open_bytes(location: str) -> IO[bytes]:
    if path := local_path(location):
        return Path(path).open("rb")
    fs, path = file_system(location)
    # Without blocks it is one request, which needs no support for ranges.
    stream: IO[bytes] = fs.open(path, block_size=0) if "http" in fs.protocol else fs.open(path)
    return stream


def file_system(location: str) -> tuple["AbstractFileSystem", str]:
    """Returns a URL's file system and path. Only URLs need fsspec, which is slow to import."""
    import fsspec

    # Only the start chooses the file system: fsspec would take :: in a file's name for a chain.
    root = "/".join(location.split("/")[:3])
    if "::" in root.partition("[")[0]:
        raise TreespecError("a source cannot be a chain of URLs; name the file or the zip itself")
    with needs_extra("s3") if is_s3(location) else nullcontext():
        fs, _ = fsspec.url_to_fs(root, use_listings_cache=False)
    return fs, fs._strip_protocol(location)


def cause_of(error: Exception) -> str:
    """Returns a file system's error message, with advice on what to do."""
    kinds = (type(each).__name__ for each in (error, error.__cause__))
    advice = next((_ADVICE[kind] for kind in kinds if kind in _ADVICE), None)
    cause = str(error).rstrip(".") or type(error).__name__
    return f"{cause}; {advice}" if advice else cause


def source_file(key: str, location: str, info: dict[str, Any]) -> SourceFile:
    """Makes a source file from fsspec's description of it."""
    return SourceFile(key, location, _stamp(location, info), info["size"] or 0, *_times(info))


def _stamp(location: str, info: dict[str, Any]) -> str:
    # Some servers give one object's time more finely in a listing than in a header.
    if tag := info.get("ETag") or info.get("etag") or info.get("Last-Modified"):
        return f"{info['size']} {tag}"
    if (times := _times(info)) != (None, None):
        return " ".join(map(str, (info["size"], *times)))
    # The size alone would miss a change, so the content is all there is to go by.
    digest = xxh3_128()
    with open_bytes(location) as stream:
        while data := stream.read(2**20):
            digest.update(data)
    return digest.hexdigest()


def _times(info: dict[str, Any]) -> tuple[float | None, float | None]:
    return _seconds(info.get("mtime", info.get("LastModified"))), _seconds(info.get("created"))


def _seconds(time: datetime | float | None) -> float | None:
    return time.timestamp() if isinstance(time, datetime) else time


def local_info(path: str) -> dict[str, Any] | None:
    """Describes a regular file as fsspec would, but much faster. Returns None for anything else."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    info = {"size": status.st_size, "mtime": status.st_mtime, "created": status.st_ctime}
    return info if stat.S_ISREG(status.st_mode) else None


def local_file(path: Path, key: str | None = None) -> SourceFile:
    if not (info := local_info(str(path))):
        raise SourceError("there is no such file", file=str(path))
    return source_file(key or path.name, str(path), info)


def current_stamp(location: str) -> str | None:
    try:
        if path := local_path(location):
            return _stamp(location, info) if (info := local_info(path)) else None
        fs, path = file_system(location)
        return _stamp(location, fs.info(path))
    except FileNotFoundError:
        return None
    except Exception as error:
        raise PassingError(f"cannot read the file: {cause_of(error)}") from None


def as_it_is_now(file: SourceFile) -> SourceFile:
    if (stamp := current_stamp(file.location)) is None:
        raise PassingError(f"the source is no longer at {file.location}")
    return replace(file, stamp=stamp)
