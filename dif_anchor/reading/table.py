"""A user's table, what a reader is asked for, and columns read as numbers or as identifiers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import R_MISSING, Declared, Value, fold, label_of, value_of
from dif_anchor.reading.names import entries_of, matches
from dif_anchor.text import counted


@dataclass(frozen=True, eq=False)
class Table:
    """`names` are the columns' names as text, empty for a column without one.

    `row_word` and the frame's index tell the user where a row is: 'line 12', 'row 11'.
    `value_labels` maps a column's name to the labels of its codes. `unread` names the file's other columns.
    `own_index` is set if the rows came with labels. `descriptions` holds the columns' own labels, and `bundles` the
    columns that stand for one matrix column of an R data frame.
    """

    frame: pd.DataFrame
    names: tuple[str, ...]
    row_word: str = "row"
    notes: tuple[str, ...] = ()
    value_labels: Mapping[str, Mapping[Value, str]] = field(default_factory=dict)
    unread: tuple[str, ...] = ()
    own_index: "pd.Index[Any] | None" = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    bundles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def index(self) -> "pd.Index[Any]":
        """The index that pandas would give the user's data."""
        return pd.RangeIndex(len(self.frame)) if self.own_index is None else self.own_index

    @property
    def known(self) -> tuple[str, ...]:
        """The names to search. Those asked for were read, so the others only serve as suggestions."""
        return self.names + self.unread

    def with_column(self, name: str, values: Any) -> "Table":
        frame = self.frame.copy(deep=False)
        frame.insert(len(self.names), name, values, allow_duplicates=True)
        return replace(self, frame=frame, names=(*self.names, name))

    def replacing(self, column: int, values: Any) -> "Table":
        frame = self.frame.copy(deep=False)
        frame.isetitem(column, values)
        return replace(self, frame=frame)

    def take(self, rows: Indices) -> "Table":
        return replace(self, frame=self.frame.take(rows), own_index=self.index.take(rows))

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.frame.index[row]}".strip()


@dataclass(frozen=True)
class Request:
    """What a reader needs to know. `wanted` holds names and patterns; None means every column.

    `labels` are the columns that name something, such as groups and schools, and so are kept as typed.
    `header` holds the rows of names, counted from 0: none if there are no names, and None if they are to be found.
    `positions` gives each column's characters in text without separators.
    """

    encoding: str | None = None
    sheet: str | None = None
    group: str | None = None
    labels: tuple[str, ...] = ()
    wanted: tuple[str, ...] | None = None
    header: tuple[int, ...] | None = None
    positions: Mapping[str, slice] = field(default_factory=dict)

    def choose(self, names: Sequence[str]) -> tuple[list[int], tuple[str, ...]]:
        """The positions to read, and the names of the rest. One group's file need not hold all that is wanted."""
        if self.wanted is None:
            return list(range(len(names))), ()
        chosen = {at for entry in entries_of(self.wanted, names) for at in matches(entry, names)}
        # One column still tells how many rows there are.
        chosen = chosen or set(range(min(len(names), 1)))
        return sorted(chosen), tuple(name for at, name in enumerate(names) if name and at not in chosen)


def column_name(name: object) -> str:
    """Empty for the names that pandas makes up for a column or index that had none."""
    text = str(name).strip()
    return "" if text.startswith(("Unnamed: ", "__index_level_")) else text


def is_made_up(name: str) -> bool:
    """Whether the user's table has no such column. Those that reading adds are named after a keyword, as 'group='."""
    return name.endswith("=")


def unbundled(entries: Sequence[Any], bundles: Mapping[str, tuple[str, ...]]) -> list[Any]:
    """The entries, with each matrix column's name replaced by those of its columns."""
    parts = {fold(name): columns for name, columns in bundles.items()}
    return [part for entry in entries for part in parts.get(fold(entry), [entry])] if parts else list(entries)


def as_slice(positions: Sequence[int]) -> slice | list[int]:
    """A slice if the positions follow each other, as indexing then copies nothing."""
    run = range(positions[0], positions[0] + len(positions))
    return slice(run.start, run.stop) if list(run) == list(positions) else list(positions)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """A file's rows, counted from 1 as its own program shows them."""
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}[,.]\d{3}\s*")


def numbers(table: Table, column: int, rows: Indices) -> Floats:
    """NaN for a cell that holds no number."""
    cells = table.frame.iloc[:, column]
    if pd.api.types.is_numeric_dtype(cells):
        values: Floats = cells.to_numpy(dtype=np.float64, na_value=np.nan)[rows]
        return np.where(values == R_MISSING, np.nan, values)
    cell_of_row, found = pd.factorize(cells.take(rows))
    distinct = found.tolist()
    _refuse_unclear_marks(table.names[column], [cell for cell in distinct if isinstance(cell, str)])
    parsed = [value if isinstance(value, int | float) else np.nan for value in map(value_of, distinct)]
    return np.array([*parsed, np.nan], dtype=np.float64)[cell_of_row]


def matching(table: Table, column: int, codes: Collection[Value]) -> Flags:
    """Which cells are empty, are declared missing by their file, or hold one of the codes."""
    cells = table.frame.iloc[:, column]
    if pd.api.types.is_numeric_dtype(cells):
        numeric = [code for code in codes if isinstance(code, int | float)]
        return (cells.isna() | cells.isin(numeric) | (cells == R_MISSING)).to_numpy(dtype=bool)
    cell_of_row, distinct = pd.factorize(cells)
    return np.array([*(_is_empty(cell) or value_of(cell) in codes for cell in distinct.tolist()), True])[cell_of_row]


def _refuse_unclear_marks(name: str, texts: list[str]) -> None:
    """'1,234' beside '987' or '987.5' may be a thousand times what a decimal comma makes it; so '1.234' by '9,5'."""
    commas, points = ([text for text in texts if mark in text] for mark in ",.")
    for marked, rest in ((commas, (text for text in texts if "," not in text)), (points, iter(commas))):
        if marked and all(map(_THOUSANDS.fullmatch, marked)) and (other := next(filter(_is_nonzero, rest), None)):
            raise DifAnchorError(
                f"Column {name!r} holds both {marked[0]!r} and {other!r}, so the mark in the first may separate "
                "decimals or thousands. Save the column with decimal points and without thousands separators."
            )


def _is_nonzero(text: str) -> bool:
    return isinstance(value := value_of(text), int | float) and value != 0


def identifiers(table: Table, column: int, rows: Indices) -> tuple[Indices, list[str]]:
    """Each row's number, in the order of first appearance and -1 if empty; and the identifiers as typed."""
    cell_of_row, cells = pd.factorize(table.frame.iloc[:, column].take(rows))
    number_of: dict[str, int] = {}
    lookup = [
        -1 if _is_empty(cell) else number_of.setdefault(label_of(cell), len(number_of)) for cell in cells.tolist()
    ]
    return np.array([*lookup, -1], dtype=np.intp)[cell_of_row], list(number_of)


def required_identifiers(table: Table, column: int, rows: Indices, noun: str) -> tuple[Indices, list[str]]:
    number_of_row, labels = identifiers(table, column, rows)
    refuse_cells(table, column, rows, number_of_row < 0, f"Every row needs its {noun}. Fill it in, or remove the row.")
    return number_of_row, labels


def refuse_cells(table: Table, column: int, rows: Indices, wrong: Flags, rule: str) -> None:
    if wrong.any():
        row, more = int(rows[wrong.argmax()]), int(wrong.sum()) - 1
        others = f", and fails in {counted(more, 'more row')}" if more else ""
        raise DifAnchorError(
            f"Column {table.names[column]!r} {describe(table.frame.iloc[row, column])} in {table.place(row)}{others}. "
            + rule
        )


def describe(cell: Any) -> str:
    if isinstance(cell, Declared):
        return f"holds the missing code {cell}"
    return "is empty" if value_of(cell) is None else f"holds {label_of(cell)!r}"


def _is_empty(cell: Any) -> bool:
    return isinstance(cell, Declared) or (value_of(cell) is None if isinstance(cell, str) else cell == R_MISSING)
