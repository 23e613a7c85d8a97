"""Excel and OpenDocument workbooks, through calamine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.notes import Note
from dif_anchor.reading.cells import label_of
from dif_anchor.reading.formats.opening import PREVIEW_ROWS, choose_sheet, find_header, no_table, read_header, reading
from dif_anchor.reading.table import Request, Table
from dif_anchor.text import counted


def read_workbook(path: Path, request: Request) -> Table:
    with reading(path, "a workbook"):
        sheets = _sheets(path, request.sheet)
        previews = {name: _preview(sheet) for name, sheet in sheets.items()}
        found = {name: find_header(rows, request.group) for name, rows in previews.items()}
        headers = {name: at for name, at in found.items() if at is not None}
        if not headers:
            raise no_table(path)
        chosen, notes = choose_sheet(path, {name: previews[name][at] for name, at in headers.items()}, request, "sheet")
        sheet = sheets[chosen]
        top = sheet.start[0]
        if request.header:
            # The user counts the empty rows above the used area too.
            request = replace(request, header=tuple(max(row - top, 0) for row in request.header))
        header = read_header(path, previews[chosen], request, "row")
        columns, unread = request.choose(header.names)
        cells = _cells(sheet, columns)
        merged = _fill_merged(sheet, cells, columns, header.end - 1) if _knows_merged_cells(path) else []
    frame = pd.DataFrame(cells[header.end :], index=range(top + header.end + 1, top + len(cells) + 1), dtype=object)
    names = tuple(header.names[at] for at in columns)
    return Table(frame, names, "row", (*notes, *header.notes, *merged), unread=unread)


def _sheets(path: Path, wanted: str | None) -> dict[str, Any]:
    """The sheet that is asked for, or else all visible ones."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        tables = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [about.name for about in tables if about.visible == SheetVisibleEnum.Visible]
        else:
            names = [choose_sheet(path, {about.name: () for about in tables}, Request(sheet=wanted), "sheet")[0]]
        return {name: book.get_sheet_by_name(name, load_merged_cells=_knows_merged_cells(path)) for name in names}


def _knows_merged_cells(path: Path) -> bool:
    return path.suffix.lower() != ".ods"


def _preview(sheet: Any) -> list[list[str]]:
    return [[label_of(cell) for cell in row] for row in sheet.to_python(nrows=PREVIEW_ROWS)]


def _cells(sheet: Any, columns: list[int]) -> np.ndarray:
    """Some columns of the sheet's used area. A failed formula stays '#REF!', and is not taken for an empty cell."""
    from python_calamine import CellError

    rows = sheet.to_python(preserve_errors=True)
    return np.array(
        [[cell.value if isinstance(cell := row[at], CellError) else cell for at in columns] for row in rows],
        dtype=object,
    )


def _fill_merged(sheet: Any, cells: np.ndarray, columns: list[int], header: int) -> list[str]:
    """A label that is merged down a column is shown for all its rows, but stored only in the first."""
    (top, left), count = sheet.start, 0
    for (first, column), (last, last_column) in sheet.merged_cell_ranges:
        if header < first - top < len(cells) and column == last_column and column - left in columns:
            at = columns.index(column - left)
            cells[first - top : last - top + 1, at] = cells[first - top, at]
            count += 1
    sentence = f"Read the value of {counted(count, 'merged cell')} for every row that it spans."
    return [Note("merged_cells", sentence)] if count else []
