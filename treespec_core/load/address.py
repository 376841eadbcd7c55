"""Parses a destination's URL, and keeps its password out of messages."""

import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from treespec_core.errors import TreespecError, suggest

FORMS = (
    "postgresql://user@host/database, duckdb:///file, opensearch+http(s)://host:port/index,"
    " delta:///folder, delta+s3://bucket/prefix or iceberg://catalog/namespace"
)

# Both match as much as they can, so that a password with unescaped punctuation is hidden whole.
_PASSWORD_BEFORE_HOST = re.compile(r"^((?:[\w+.-]+:/+)?+[^:]*:).*(?=@)", re.DOTALL)
_PASSWORD_OPTION = re.compile(r"(password\s*=).*?(?=&[a-z_]+=|\Z)", re.DOTALL | re.IGNORECASE)


class LoadError(TreespecError):
    """The destination cannot be loaded."""


def redact_url(url: str) -> str:
    """Returns the URL with `***` for each password, even if the URL is malformed."""
    hidden = [
        (match.end(1), match.end())
        for pattern in (_PASSWORD_BEFORE_HOST, _PASSWORD_OPTION)
        for match in pattern.finditer(url)
    ]
    shown, position = "", 0
    for start, end in sorted(hidden):
        if start >= position:
            shown += url[position:start] + "***"
        position = max(position, end)
    return shown + url[position:]


@dataclass(frozen=True)
class Address:
    scheme: str
    location: str
    """The part between the credentials and the options, still percent-encoded."""
    user: str | None
    password: str | None = field(repr=False)
    options: dict[str, str] = field(repr=False)
    shown: str
    """The URL without its passwords."""

    @classmethod
    def parse(cls, url: str) -> Self:
        scheme, separator, rest = url.partition("://")
        if not separator or not re.fullmatch(r"[\w+.-]+", scheme):
            raise LoadError(f"the destination is not a URL; write {FORMS}")
        credentials = ""
        if not rest.startswith("/"):
            credentials, _, rest = rest.rpartition("@")
        location, _, query = rest.partition("?")
        pairs = [pair.partition("=") for pair in query.split("&") if pair]
        if re.search("[/?@]", credentials) or not all(equals for _, equals, _ in pairs):
            raise LoadError(
                "the destination's URL is ambiguous; in a name, a password or an option,"
                " write @ as %40, / as %2F, ? as %3F and & as %26"
            )
        user, _, password = credentials.partition(":")
        options = {unquote(name): unquote(value) for name, _, value in pairs}
        login = unquote(user) or None, unquote(password) or None
        return cls(scheme.lower(), location, *login, options, redact_url(url))

    def allow_options(self, *names: str) -> None:
        for name in self.options.keys() - names:
            raise LoadError(f"a {self.scheme} URL has no option {name!r}{suggest(name, names)}")
