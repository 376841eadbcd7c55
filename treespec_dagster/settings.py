"""What all the definitions of one spec have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg

from treespec_core import PreparedJob, Store, TreeSpec, TreespecError

INTERVAL_SECONDS = 30
SETTLE_SECONDS = 10
FILES_PER_RUN = 100
BYTES_PER_RUN = 256 * 2**20


def dagster_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


@dataclass(frozen=True)
class Settings:
    """The arguments of `build_definitions`, which describes them. Paths are absolute."""

    given_spec: TreeSpec | Path
    store: Store
    source: list[str] | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    schedule: str | None = None
    automate: bool = True
    interval_seconds: int = INTERVAL_SECONDS
    settle_seconds: float = SETTLE_SECONDS
    files_per_run: int = FILES_PER_RUN
    bytes_per_run: int = BYTES_PER_RUN
    workers: int | None = 1
    preview_rows: int = 0
    check_rebuild: bool = False
    fetch: bool = True

    def __post_init__(self) -> None:
        for name in ("interval_seconds", "files_per_run", "bytes_per_run", "workers"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise TreespecError(f"{name} must be at least 1, not {value}")

    def job(self) -> PreparedJob:
        """Reads the spec anew, since a worker's process may be older than the last edit."""
        return PreparedJob.of(
            self.given_spec, self.store.url, self.source, self.params, self.workers
        )

    @cached_property
    def loaded(self) -> PreparedJob:
        """The job that the asset graph was drawn from."""
        return self.job()

    @cached_property
    def name(self) -> str:
        return dagster_name(self.loaded.spec.meta.name)

    @cached_property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.named("files"))

    @property
    def io_manager_key(self) -> str:
        return self.named("io_manager")

    def named(self, what: str) -> str:
        """Lets several specs share a code location."""
        return f"{self.name}_{what}"
