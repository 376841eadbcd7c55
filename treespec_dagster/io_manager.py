"""Gives combined tables to downstream assets, and stores what those return."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg
import polars as pl
from dagster_polars import PolarsParquetIOManager
from upath import UPath
from xxhash import xxh3_64_hexdigest

from treespec_core.store.disk import replacing
from treespec_core.store.store import Store, open_store
from treespec_dagster.metadata import frame_metadata, preview

_LONGEST_NAME = 200


class TreespecIOManager(PolarsParquetIOManager):
    """`base_dir` is the store's folder of derived tables. Only the store writes combined ones."""

    out: str
    steps: list[str]
    preview_rows: int

    def load_input(self, context: dg.InputContext) -> Any:
        if not (table := _upstream_metadata(context).get("treespec/table")):
            return super().load_input(context)
        frame = open_store(self.out).table(table)
        if columns := (context.definition_metadata or {}).get("columns"):
            frame = frame.select(columns)
        return frame.collect() if context.dagster_type.typing_type is pl.DataFrame else frame

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if "treespec/table" not in context.definition_metadata:
            Store.create(self.out)
            super().handle_output(context, obj)

    def get_asset_relative_path(self, context: dg.InputContext | dg.OutputContext) -> UPath:
        is_input = isinstance(context, dg.InputContext)
        metadata = _upstream_metadata(context) if is_input else context.definition_metadata  # type: ignore[arg-type]
        if step := (metadata or {}).get("treespec/step"):
            return UPath(step)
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
        """dagster-polars' own passes an argument that Polars 2 has dropped."""
        return pl.scan_parquet(str(path), glob=False, hive_partitioning=False)

    def write_df_to_path(self, context: dg.OutputContext, df: pl.DataFrame, path: UPath) -> None:
        self.sink_df_to_path(context, df.lazy(), path)

    def sink_df_to_path(self, context: dg.OutputContext, df: pl.LazyFrame, path: UPath) -> None:
        with replacing(Path(str(path))) as draft:
            df.sink_parquet(draft)
        written = pl.scan_parquet(str(path), glob=False, hive_partitioning=False)
        context.add_output_metadata(frame_metadata(written) | preview(written, self.preview_rows))

    def get_metadata(self, context: dg.OutputContext, obj: Any) -> dict[str, dg.MetadataValue[Any]]:
        """dagster-polars' own would put sample rows in the event log."""
        return {}


def _upstream_metadata(context: dg.InputContext) -> dict[str, Any]:
    return dict(context.upstream_output.definition_metadata) if context.upstream_output else {}


def _file_name(text: str) -> str:
    """One part of a path, whatever the text holds."""
    name = quote(text, safe="").replace(".", "%2E")
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_LONGEST_NAME]}-{xxh3_64_hexdigest(text.encode())}"
