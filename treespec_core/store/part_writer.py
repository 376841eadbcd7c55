"""Writing a table's rows as a part."""

from dataclasses import replace
from functools import partial

import polars as pl

from treespec_core.spec.columns import FILE, ID, MOVED, TREE
from treespec_core.store.blobs import PARTS, BlobWriter
from treespec_core.store.stored_tables import ROW, TablePart, file_of, order_of, split

_SOURCE_BYTES_PER_ROW_GROUP = 32 * 2**20
_FEWEST_GROUP_ROWS, _STREAMED_GROUP_ROWS = 1000, 2**14


class PartWriter:
    def __init__(self, writer: BlobWriter, next_row: int) -> None:
        self.blob_writer, self.next_row = writer, next_row

    def write(self, rows: pl.DataFrame | pl.LazyFrame, source_bytes: int) -> TablePart:
        """Takes rows that are in their table's order. Those of a LazyFrame are streamed."""
        first, group_rows = self.next_row, _STREAMED_GROUP_ROWS
        rows = rows.with_columns(pl.int_range(pl.len()).add(first).alias(ROW))
        if isinstance(rows, pl.DataFrame):
            groups = source_bytes // _SOURCE_BYTES_PER_ROW_GROUP + 1
            rows, group_rows = rows.rechunk(), max(rows.height // groups + 1, _FEWEST_GROUP_ROWS)
        write = partial(self.blob_writer.frame, PARTS, row_group_size=group_rows)
        in_cells, in_layouts = split(rows.collect_schema().names())
        cells = write(rows.lazy().select(in_cells))
        layouts = write(rows.lazy().select(in_layouts)) if in_layouts else None
        if isinstance(rows, pl.LazyFrame):
            narrow = pl.selectors.by_name(ROW, MOVED, TREE, FILE, ID, "file", require_all=False)
            rows = self.blob_writer.blobs.scan([cells]).select(narrow).collect()
        self.next_row += rows.height
        return _described(TablePart(cells, layouts, first, rows.height, source_bytes), rows)


def _described(part: TablePart, rows: pl.DataFrame) -> TablePart:
    if not (rows.height and (file := file_of(rows.columns))):
        return part
    ends = rows.select(each.gather([0, -1]) for each in order_of(rows.columns)).rows()
    keys = [rows[name] for name in (file, TREE) if name in rows]
    files = min(str(each.min()) for each in keys), max(str(each.max()) for each in keys)
    return replace(part, bounds=(ends[0], ends[1]), files=files)
