"""The `fetch` part of a spec."""

import re
from datetime import date
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from treespec_core.spec.models import Model, NameList, PathText
from treespec_core.spec.variables import VARIABLE

DATE = re.compile(r"(?<!\$)\{date(?::([^{}]+))?\}")
_TIME_OF_DAY = re.compile(r"%[-_0^]?[HIklMSTRrXp]")


def _url(url: str) -> str:
    if not re.match(r"https?://[^/?#]|\$\{\w+\}", url, re.IGNORECASE):
        raise ValueError("a URL to fetch starts with http:// or https://")
    if re.search(r"\{date", DATE.sub("", VARIABLE.sub("", url))):
        raise ValueError("write a date as {date} or with a format, such as {date:%Y%m}")
    for code in _TIME_OF_DAY.findall(" ".join(DATE.findall(url)).replace("%%", "")):
        raise ValueError(
            f"{code} is a time of day, but {{date}} goes day by day; write the time as text,"
            " with an entry for each if a day has several files"
        )
    return url


def _folder(into: str) -> str:
    if "://" in into and not re.match(r"s3a?://[^/@]+(/[^?]*)?$", into):
        raise ValueError("name a folder or s3://bucket/prefix, with no credentials in it")
    return into


class Origin(Model):
    url: Annotated[str, AfterValidator(_url)] = Field(repr=False)
    """Where to start. ${NAME} reads the environment, and {date:%Y%m} stands for each date."""
    follow: PathText | None = None
    """Where a page names the next: `next` for Atom, RSS and the Link header, or a path."""
    cursor: str | None = None
    """The query parameter that takes what `follow` finds, if that is a token and not a URL."""
    links: NameList = Field(default=[])
    """Globs for the links to take from an index page."""
    since: date | None = None
    """The first date of a URL that has {date}."""
    headers: dict[str, str] = Field(default={}, repr=False)
    """Sent to the URL's own host only. ${NAME} reads the environment."""
    hosts: NameList = Field(default=[])
    """Other hosts that links may lead to."""
    recheck: bool = False
    """Ask for every page and file on each fetch, also those that should not have changed."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        is_dated = bool(DATE.search(self.url))
        if is_dated != bool(self.since):
            raise ValueError("since and a {date} in the URL go together; add the other")
        if bool(self.follow) + bool(self.links) + is_dated > 1:
            raise ValueError("choose one of follow, links and since")
        if self.cursor and self.follow in (None, "next"):
            raise ValueError("cursor needs the token's path as follow; write ./next for next")
        return self


class FetchConfig(Model):
    into: Annotated[str, Field(min_length=1), AfterValidator(_folder)]
    """The folder or S3 prefix for the files. It is the default of batching.source."""
    from_: list[Origin] = Field(alias="from", min_length=1)
    connections: int = Field(default=6, ge=1, le=32)
    """The most requests to one host at a time."""
    timeout: float = Field(default=60, gt=0)
    """The seconds for which a server may be silent."""
    retries: int = Field(default=4, ge=0, le=20)
    """How often a request is tried again, after a fault that may pass."""
    max_megabytes: float = Field(default=10_000, gt=0)
    """The size of the largest file."""
    max_pages: int = Field(default=10_000, ge=1)
    """The most pages or new files that one fetch takes from one entry. The next goes on."""
