"""What a fetch did, and why a URL failed."""

from dataclasses import dataclass, field

from treespec_core.errors import TreespecError


class FetchError(TreespecError):
    """One URL cannot be fetched. The message may hold secrets, and is masked when reported."""


class TransientError(FetchError):
    """Asking again may work."""


class NotFoundError(FetchError):
    """The server says that it has nothing at the URL."""


@dataclass(frozen=True, order=True)
class FailedUrl:
    url: str
    cause: str


@dataclass
class FetchReport:
    into: str = ""
    files: list[str] = field(default_factory=list)
    """The names of the new files."""
    bytes: int = 0
    """The size of the new files."""
    unchanged: int = 0
    """How many of the URLs that were asked for gave nothing new."""
    requests: int = 0
    failed: list[FailedUrl] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """The dated URLs that the server does not have, or not yet."""
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return not self.failed
