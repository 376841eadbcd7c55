"""What all the definitions of one spec have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg

from treespec_core.errors import StoreError, TreespecError
from treespec_core.operations.job import prepare
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.store import Folder, Store
from treespec_dagster.assets.step_assets import dagster_name

INTERVAL_SECONDS = 30
SETTLE_SECONDS = 10
FILES_PER_RUN = 100
BYTES_PER_RUN = 256 * 2**20


def store_at(out: Folder) -> Store:
    """It is made by the first run, not when definitions load."""
    if "://" in str(out):
        raise StoreError(f"{out}: a store must be on a local or shared file system")
    return Store(out)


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

    def __post_init__(self) -> None:
        for name in ("interval_seconds", "files_per_run", "bytes_per_run", "workers"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise TreespecError(f"{name} must be at least 1, not {value}")

    def read_spec(self) -> TreeSpec:
        """Read anew each time, since a worker's process may be older than the last edit."""
        return prepare(self.given_spec, self.source)

    @cached_property
    def loaded_spec(self) -> TreeSpec:
        """The spec that the asset graph was drawn from."""
        return self.read_spec()

    @cached_property
    def name(self) -> str:
        return dagster_name(self.loaded_spec.meta.name)

    @cached_property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.named("files"))

    @property
    def io_manager_key(self) -> str:
        return self.named("io_manager")

    def named(self, what: str) -> str:
        """Lets several specs share a code location."""
        return f"{self.name}_{what}"
