"""Lists a store's versions, and the changes between two of them."""

from dataclasses import dataclass, field
from pathlib import Path

from treespec_core.errors import TreespecError
from treespec_core.spec.columns import CHANGE
from treespec_core.store.change_lists import counted
from treespec_core.store.disk import replacing, writing
from treespec_core.store.state import ChangeCounts
from treespec_core.store.store import Folder, open_store


@dataclass(frozen=True)
class LoggedVersion:
    version: int
    time: str
    files: list[str]
    """The first 100 of the source files that caused it."""
    file_count: int
    tables: dict[str, ChangeCounts]


@dataclass
class LogReport:
    versions: list[LoggedVersion]
    """Latest first."""


@dataclass
class ChangesReport:
    since: int
    version: int
    tables: dict[str, ChangeCounts] = field(default_factory=dict)


def log(out: Folder) -> LogReport:
    """Returns each published version, with its causes and its counts of changed rows."""
    snapshot = open_store(out)
    entries = [each for each in (*snapshot.history, snapshot.entry) if each.time]
    return LogReport(
        [
            LoggedVersion(v.number, v.time, v.files, v.file_count, v.counts)
            for v in reversed(entries)
        ]
    )


def changes(out: Folder, since: int, *, to: Folder | None = None) -> ChangesReport:
    """Counts the net changes since a version. With `to`, writes each table's to a file there."""
    if to and (taken := next(Path(to).glob("*.parquet"), None)):
        # A file of an earlier call would look like one of this.
        raise TreespecError(f"{taken} is already there; name a folder that has no Parquet files")
    snapshot = open_store(out)
    found, report = snapshot.changes(since), ChangesReport(since, snapshot.version)
    if to:
        Path(to).mkdir(parents=True, exist_ok=True)
    for name, rows in sorted(found.items()):
        if to:
            with replacing(path := Path(to, f"{name}.parquet")) as draft, writing(path):
                rows.sink_parquet(draft)
        report.tables[name] = counted(rows.select(CHANGE).collect())
    return report
