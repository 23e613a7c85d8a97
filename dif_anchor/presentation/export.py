"""Tables as CSV files and as one workbook, in which users' text stays text."""

import gzip
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats
from dif_anchor.files import PathLike, Writer, write_folder
from dif_anchor.notes import code_of
from dif_anchor.progress import tracked, working_on

WORKBOOK = "tables.xlsx"
_SHEET_ROWS, _SHEET_COLUMNS = 20_000, 16_384
"""A sheet could hold more rows, but each of its cells takes some hundred bytes of memory while it is written."""
_ROWS_AT_ONCE = 200_000
_DIGITS = 6

# What a spreadsheet would compute on opening a CSV file, quoted or not. A signed number is harmless.
_FORMULA = re.compile(r"\s*(?![+-]\d+(\.\d+)?\Z)[=+\-@]")


def export_tables(folder: PathLike, tables: Mapping[str, pd.DataFrame], inputs: Iterable[Path] = ()) -> list[Path]:
    """Write NAME.csv for each table, and a workbook with a sheet for each. Returns the files' paths."""
    return write_folder(folder, table_writers(tables), inputs)


def with_notes(tables: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> dict[str, pd.DataFrame]:
    return {**tables, "notes": pd.DataFrame({"note": list(map(str, notes)), "code": list(map(code_of, notes))})}


def table_writers(tables: Mapping[str, pd.DataFrame]) -> dict[str, Writer]:
    """By file name. The tables' names are ours, not the user's: each must do for a file and for a sheet."""
    flat = {name: _flat(table) for name, table in tables.items()}
    writers: dict[str, Writer] = {f"{name}.csv": partial(_write_csv, table) for name, table in flat.items()}
    return writers | {WORKBOOK: partial(_write_workbook, flat)}


def nested_table_writers(tables: Mapping[str, pd.DataFrame]) -> dict[str, Writer]:
    """The workbook at the top, and the CSV files in a subfolder. Those too long for a sheet are compressed."""
    writers = table_writers(tables)
    nested = {WORKBOOK: writers[WORKBOOK]}
    for name, table in tables.items():
        if len(table) < _SHEET_ROWS:
            nested[f"tables/{name}.csv"] = writers[f"{name}.csv"]
        else:
            nested[f"tables/{name}.csv.gz"] = partial(_write_compressed_csv, _flat(table))
    return nested


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """With one row of headings, and a named index as the first column."""
    headings = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in table.columns]
    return table.set_axis(headings, axis=1).reset_index(drop=not any(table.index.names), allow_duplicates=True)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    columns = [_for_csv(cells) for _, cells in table.items()]
    guarded = pd.concat(columns, axis=1) if columns else table
    path.write_bytes(guarded.to_csv(index=False, header=list(map(_inert, table.columns))).encode())


def _write_compressed_csv(table: pd.DataFrame, path: Path) -> None:
    # Given a path, gzip would store the draft's name and the time.
    with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
        for first in tracked(range(0, len(table), _ROWS_AT_ONCE), "parts of a long table"):
            part = table.iloc[first : first + _ROWS_AT_ONCE]
            rounded = {str(name): _rounded(cells.to_numpy(float)) for name, cells in part.select_dtypes(float).items()}
            _write_rows(part.assign(**rounded), compressed, header=not first)


def _rounded(values: Floats) -> Floats:
    """To `_DIGITS` significant digits, or to a whole number if that keeps more."""
    with np.errstate(all="ignore"):
        scales = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.abs(values)))).clip(0, 300)
    return np.asarray(np.round(values * scales) / scales, dtype=float)


@working_on("Writing")
def write_long_csv(table: pd.DataFrame, path: Path) -> None:
    """For a row per person."""
    _write_rows(_flat(table), path, header=True)


def _write_rows(table: pd.DataFrame, target: Path | gzip.GzipFile, *, header: bool) -> None:
    """Where pandas would take ten times as long. All text is quoted."""
    import pyarrow
    from pyarrow.csv import WriteOptions, write_csv

    columns = (_for_csv(cells) for _, cells in table.items())
    typed = [cells if pd.api.types.is_numeric_dtype(cells) else cells.astype("string") for cells in columns]
    write_csv(pyarrow.table(typed, list(map(_inert, table.columns))), target, WriteOptions(include_header=header))


def _for_csv(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    if pd.api.types.is_bool_dtype(cells):
        # R reads pandas' own True and False as text.
        return cells.map({True: "TRUE", False: "FALSE"})
    if pd.api.types.is_numeric_dtype(cells) or all(_inert(cell) is cell for cell in cells.unique()):
        return cells
    return cells.map(_inert)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    from xlsxwriter import Workbook

    # In memory, since on a full disk the library would leave an open archive that complains when it is collected.
    packed = io.BytesIO()
    with Workbook(packed, {"in_memory": True}) as book:
        heading = book.add_format({"bold": True, "bottom": 1})
        decimals = book.add_format({"num_format": "0.000"})
        for name, table in tables.items():
            sheet = book.add_worksheet(name)
            if len(table) >= _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
                sheet.write_string(
                    0, 0, f"This table is too large for a sheet. It is in its CSV file, {name}.csv or {name}.csv.gz."
                )
                continue
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, heading)
            for column, (title, cells) in enumerate(table.items()):
                texts = [] if pd.api.types.is_numeric_dtype(cells) else cells.dropna().unique()
                width = min(max(8, *(len(str(text)) for text in (title, *texts))) + 2, 60)
                fractional = pd.api.types.is_float_dtype(cells) and bool((cells.dropna() % 1).any())
                sheet.set_column(column, column, width, decimals if fractional else None)
                for row, cell in enumerate([title, *cells.astype(object).where(cells.notna(), None)]):
                    write_cell(sheet, row, column, cell)
    path.write_bytes(packed.getvalue())


def write_cell(sheet: Any, row: int, column: int, cell: object, look: Any = None) -> None:
    """By type, because the library's own `write` reads some text as a formula or a link."""
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell, look)
    elif isinstance(cell, int | float) and math.isfinite(cell):
        sheet.write_number(row, column, cell, look)
    elif isinstance(cell, str) and cell.startswith("<r>"):
        # Even `write_string` takes this for its own markup; in pieces it is escaped.
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], *[look] * (look is not None))
    elif cell is not None and cell != "":
        sheet.write_string(row, column, str(cell), look)
    elif look is not None:
        sheet.write_blank(row, column, None, look)
