"""Writing a table as an Excel workbook, in which no cell is a formula and none loses a digit."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from treespec_core.errors import TreespecError

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 2**20 - 1, 2**14, 2**15 - 1
_MOST_DIGITS = 15
_FIRST_DAY = date(1900, 3, 1)
"""Excel has no dates before 1900, and takes that for a leap year."""
_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


def write_workbook(rows: pl.LazyFrame, path: Path) -> None:
    from xlsxwriter import Workbook  # It is slow to import.

    frame = rows.head(_MOST_ROWS + 1).collect()
    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        raise TreespecError(
            f"a sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns; "
            "ask for fewer, or write Parquet or CSV"
        )
    with Workbook(path, {"remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        styles = {kind: book.add_format({"num_format": text}) for kind, text in _FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for across, column in enumerate(frame):
            sheet.set_column(across, across, 20)
            for down, value in enumerate([column.name, *column.to_list()]):
                if isinstance(value, bool):
                    sheet.write_boolean(down, across, value)
                elif _is_exact_number(value):
                    sheet.write_number(down, across, value)
                elif _is_known_time(value):
                    sheet.write_datetime(down, across, value, styles[type(value)])
                elif value is not None:
                    _write_text(sheet, down, across, str(value), column.name)


def _is_exact_number(value: object) -> bool:
    if not isinstance(value, int | float | Decimal) or not Decimal(value).is_finite():
        return False
    return isinstance(value, float) or Decimal(f"{Decimal(value):.{_MOST_DIGITS}g}") == value


def _is_known_time(value: object) -> bool:
    is_late_enough = isinstance(value, date) and value.toordinal() >= _FIRST_DAY.toordinal()
    return is_late_enough or isinstance(value, time)


def _write_text(sheet: Any, down: int, across: int, text: str, column: str) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise TreespecError(
            f"row {down:,} of {column} has over {_MOST_CHARACTERS:,} characters, which no cell "
            "holds; shorten it with left(), or write Parquet or CSV"
        )
    if text.startswith("<r>"):
        # Given whole, XlsxWriter would take it for the workbook's own markup.
        sheet.write_rich_string(down, across, text[0], text[1], text[2:])
    else:
        sheet.write_string(down, across, text)
