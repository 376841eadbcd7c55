"""Gives combined tables to downstream assets, and stores what those return."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

import dagster as dg
import polars as pl
from dagster_polars import PolarsParquetIOManager
from pydantic import PrivateAttr
from upath import UPath
from xxhash import xxh3_64_hexdigest

from treespec_core import DerivedTables, Inputs, NewResult, Store, fill_variables
from treespec_core.pipeline import rows_fingerprint
from treespec_dagster.assets.metadata import Metadata, frame_metadata, preview
from treespec_dagster.assets.step_assets import PARAMETER_VERSIONS, ROWS_VERSION

_LONGEST_NAME = 200


class TreespecIOManager(PolarsParquetIOManager):
    """Writes to the store's folder of derived tables. Only the store writes combined ones."""

    out: str
    steps: list[str]
    preview_rows: int
    _read: dict[str, Inputs] = PrivateAttr(default_factory=dict)
    """By op, the version of each table and step result that it was given."""

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        self._base_path = UPath(DerivedTables(self._store()).location)

    def load_input(self, context: dg.InputContext) -> Any:
        upstream, read = _upstream_metadata(context), Inputs()
        with suppress(dg.DagsterInvariantViolationError):  # No op asks in `load_asset_value`.
            read = self._read.setdefault(context.op_def.name, read)
        if table := upstream.get("treespec/table"):
            snapshot = self._store().released()
            frame, read.tables[table] = snapshot.table(table), snapshot.id
        elif step := upstream.get("treespec/step"):
            frame, read.steps[step] = DerivedTables(self._store()).read(step)
        else:
            return super().load_input(context)
        if columns := (context.definition_metadata or {}).get("columns"):
            frame = frame.select(columns)
        return frame.collect() if context.dagster_type.typing_type is pl.DataFrame else frame

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if "treespec/table" in context.definition_metadata:
            return
        derived = DerivedTables(store := self._store().create())
        if not (step := context.definition_metadata.get("treespec/step")):
            super().handle_output(context, obj)
            return
        inputs = self._read.pop(context.op_def.name, Inputs())
        inputs.parameters = context.output_metadata[PARAMETER_VERSIONS].value
        derived.update({step: NewResult(obj, context.output_metadata[ROWS_VERSION].value, inputs)})
        path = {"path": dg.MetadataValue.path(f"{derived.location}/{step}.parquet")}
        context.add_output_metadata(
            self._describe(obj.lazy()) | (path if store.has_export() else {})
        )

    def get_asset_relative_path(self, context: dg.InputContext | dg.OutputContext) -> UPath:
        if (name := _file_name("__".join(context.asset_key.path))) in self.steps:
            raise dg.Failure(f"the asset {name} would overwrite the step of that name; rename one")
        return UPath(name)

    def get_path_for_partition(
        self, context: dg.InputContext | dg.OutputContext, path: UPath, partition: str
    ) -> UPath:
        return path / _file_name(partition)

    def scan_df_from_path(
        self, path: UPath, context: dg.InputContext, partition_key: str | None = None
    ) -> pl.LazyFrame:
        """Replaces dagster-polars' method, which passes an argument that Polars 2 has dropped."""
        return DerivedTables(self._store()).read_own(self._name_of(path))

    def write_df_to_path(self, context: dg.OutputContext, df: pl.DataFrame, path: UPath) -> None:
        self.sink_df_to_path(context, df.lazy(), path)

    def sink_df_to_path(self, context: dg.OutputContext, df: pl.LazyFrame, path: UPath) -> None:
        derived, name = DerivedTables(self._store()), self._name_of(path)
        derived.save_own(name, df)
        written = derived.read_own(name)
        if "/" not in name:
            # An asset with no partitions is a table of the version, and is loaded with it.
            rows = written.collect()
            derived.update({path.stem: NewResult(rows, rows_fingerprint(rows, ordered=False))})
        context.add_output_metadata(self._describe(written))

    def get_metadata(self, context: dg.OutputContext, obj: Any) -> dict[str, dg.MetadataValue[Any]]:
        """Returns nothing, since dagster-polars would put sample rows in the event log."""
        return {}

    def _store(self) -> Store:
        return Store(fill_variables(self.out, "out"))

    def _name_of(self, path: UPath) -> str:
        return str(path).removeprefix(f"{self._base_path}/")

    def _describe(self, rows: pl.LazyFrame) -> Metadata:
        return frame_metadata(rows) | preview(rows, self.preview_rows)


def _upstream_metadata(context: dg.InputContext) -> dict[str, Any]:
    return dict(context.upstream_output.definition_metadata) if context.upstream_output else {}


def _file_name(text: str) -> str:
    """Returns a safe file name for any text."""
    name = quote(text, safe="").replace(".", "%2E")
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_LONGEST_NAME]}-{xxh3_64_hexdigest(text.encode())}"
