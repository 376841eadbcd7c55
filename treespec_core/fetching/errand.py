"""What the ways of fetching have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from treespec_core.fetching.access import Access
from treespec_core.fetching.client import Client, Download
from treespec_core.fetching.fetch_folder import FetchFolder
from treespec_core.fetching.fetch_state import Fetched, StateFile
from treespec_core.fetching.outcome import FailedUrl, FetchReport
from treespec_core.spec.fetch_config import FetchConfig, Origin


@dataclass
class Errand:
    """The fetching of one origin."""

    origin: Origin
    config: FetchConfig
    namespaces: Mapping[str, str]
    access: Access
    client: Client
    folder: FetchFolder
    state_file: StateFile
    advance: Callable[[int, int], None]
    """Takes how many more URLs are done, and how many more are to do."""
    added: list[tuple[str, int]] = field(default_factory=list)
    """The name and size of each new file."""
    report: FetchReport = field(default_factory=FetchReport)

    def add(self, name: str, download: Download) -> bool:
        if is_added := self.folder.add(name, download.path):
            self.added.append((name, download.size))
        return is_added

    def fail(self, url: str, cause: object) -> None:
        self.report.failed.append(FailedUrl(self.access.shown(url), self.access.shown(str(cause))))

    def has(self, fetched: Fetched) -> bool:
        return fetched.file in self.folder.names

    def conditions(self, fetched: Fetched | None) -> dict[str, str]:
        """Returns the headers of a conditional request, unless the file has been removed."""
        return fetched.conditions if fetched and self.has(fetched) else {}
