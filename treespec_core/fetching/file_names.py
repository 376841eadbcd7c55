"""The names of fetched files, which sort in the order in which their content should count."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import Message
from posixpath import splitext
from typing import Self
from urllib.parse import unquote, urlsplit

from treespec_core.fetching.client import Download
from treespec_core.sources.source_file import suffix_of, without_compression

_LONGEST_STEM_BYTES = 150
_TIME = "%Y%m%dT%H%M%SZ"
_VERSION = re.compile(r"(.*)~(\d{8}T\d{6}Z)(?:-(\d{6}))?-([0-9a-f]{16})(\..*|)")
_SCRIPT = re.compile(r"\.(php|aspx?|ashx|jsp|cgi|do|\d+)$", re.IGNORECASE)


@dataclass(frozen=True)
class VersionName:
    """The name of one version of a URL. `~` sorts after the dot of the name without a version."""

    stem: str
    time: str
    place: str | None
    digest: str
    suffixes: str

    @classmethod
    def parse(cls, name: str) -> Self | None:
        return cls(*found.groups()) if (found := _VERSION.fullmatch(name)) else None

    def __str__(self) -> str:
        version = "-".join(filter(None, [self.time, self.place, self.digest]))
        return f"{self.stem}~{version}{self.suffixes}"


def time_after(latest: str) -> str:
    """Returns the time for a new version, which is after `latest` whatever the clock says."""
    now = datetime.now(UTC).strftime(_TIME)
    if now > latest:
        return now
    return (datetime.strptime(latest, _TIME) + timedelta(seconds=1)).strftime(_TIME)


def days_since(time: str) -> float:
    then = datetime.strptime(time, _TIME).replace(tzinfo=UTC)
    return (datetime.now(UTC) - then) / timedelta(days=1)


def split_name(name: str) -> tuple[str, str]:
    """Returns the stem, and the suffixes that say how the file is read."""
    plain = without_compression(name)
    stem = splitext(plain if name.startswith(plain) else name)[0]
    return stem, name[len(stem) :]


def name_of(url: str, below: str = "", *, with_query: bool = False) -> str:
    """Returns a safe name from the URL's last part, or from all of its path below a folder."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    is_below = below and path.startswith(below)
    name = unquote(path.removeprefix(below) if is_below else path.rpartition("/")[2])
    name = _SCRIPT.sub(r"_\1", name)
    if with_query and parts.query and not suffix_of(name):
        query = unquote(parts.query)
        name += "_" + (query if re.search(r"\.[a-z]{2,6}$", query) else query.replace(".", "_"))
    return _safe(name)


def with_offered_suffixes(name: str, download: Download) -> str:
    """Gives a name that has no suffix those of the file name that the server offers."""
    header = Message()
    header["Content-Disposition"] = download.response.headers.get("Content-Disposition", "")
    return name if suffix_of(name) else name + split_name(_safe(header.get_filename("")))[1]


def _safe(name: str) -> str:
    stem, suffixes = split_name(re.sub(r"[^\w.=+-]", "_", name).rstrip("."))
    stem = stem.lstrip("._") or "index"
    if len(suffixes) > 20:
        stem, suffixes = f"{stem}{suffixes}".replace(".", "_"), ""
    return stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") + suffixes
