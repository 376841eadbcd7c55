"""What all the definitions of one spec have in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg

from treespec_core import PreparedJob, Store, TreeSpec, TreespecError, fill_variables

INTERVAL_SECONDS = 30
SETTLE_SECONDS = 10
FILES_PER_RUN = 100
BYTES_PER_RUN = 256 * 2**20
LEASE_SECONDS = 120
FRESH_HOURS = 72

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def dagster_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


@dataclass(frozen=True)
class Settings:
    """The arguments of `build_definitions`, which describes them.

    `out` and `source` may have variables, which only ticks and runs need.
    """

    given_spec: TreeSpec | Path
    out: str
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
    destinations: Mapping[str, str] = field(default_factory=dict)
    lease_seconds: int = LEASE_SECONDS
    fresh_hours: float | None = FRESH_HOURS

    def __post_init__(self) -> None:
        counts = "interval_seconds", "lease_seconds", "files_per_run", "bytes_per_run", "workers"
        for name in counts:
            if (value := getattr(self, name)) is not None and value < 1:
                raise TreespecError(f"{name} must be at least 1, not {value}")
        if self.fresh_hours is not None and self.fresh_hours <= 0:
            raise TreespecError(f"fresh_hours must be above 0, or None, not {self.fresh_hours}")

    @cached_property
    def store(self) -> Store:
        return Store(fill_variables(self.out, "out"))

    def job(self) -> PreparedJob:
        """Reads the spec anew, since a worker's process may be older than the last edit."""
        return self._prepared(self.store.url, self.source)

    @cached_property
    def loaded(self) -> PreparedJob:
        """The job that the asset graph was drawn from. Its variables are not filled in."""
        return self._prepared(self.out, None)

    def _prepared(self, out: str, source: list[str] | None) -> PreparedJob:
        job = PreparedJob.of(self.given_spec, out, source, self.params, self.workers)
        destinations = {**job.spec.destinations, **self.destinations}
        return replace(job, spec=job.spec.model_copy(update={"destinations": destinations}))

    @cached_property
    def written_source(self) -> list[str]:
        source = self.source or self.loaded.spec.batching.source or self.loaded.patterns
        return [source] if isinstance(source, str) else source

    @cached_property
    def cron(self) -> str | None:
        return self.schedule or self.loaded.spec.batching.schedule

    @property
    def fetches(self) -> bool:
        return self.fetch and self.loaded.spec.fetch is not None

    @property
    def takes_files_at_set_times(self) -> bool:
        """Where files are fetched, the schedule does that, and a sensor takes them as they come."""
        return bool(self.cron) and not self.fetches

    @cached_property
    def name(self) -> str:
        return dagster_name(self.loaded.spec.meta.name)

    @cached_property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.named("files"))

    @property
    def io_manager_key(self) -> str:
        return self.named("io_manager")

    @property
    def heartbeat_key(self) -> str:
        """The resource that every op must ask for, so that the loss of its run is noticed."""
        return self.named("heartbeat")

    def named(self, what: str) -> str:
        """Lets several specs share a code location."""
        return f"{self.name}_{what}"
