"""Delimited text as people, Excel and R write it."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from dif_anchor.arrays import Indices
from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import fold
from dif_anchor.reading.formats.opening import PREVIEW_ROWS, find_header, read_header
from dif_anchor.reading.table import Request, Table
from dif_anchor.text import counted

BLANK, ONLY_SEPARATORS, OPEN_QUOTE = 0, -1, -2
_SEPARATORS = "\t;,| "
_MOST_PREVIEW_LINES = 1000
_ONLY_NUMBERS = re.compile(r"[-+.*\d\s]*")


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding) as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise DifAnchorError(
            f"{path} is not text in the encoding {encoding!r}. Save it as 'CSV UTF-8', or name its encoding "
            "with encoding= (--encoding), such as cp1252 or utf-16."
        ) from error


def _split(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader`. Where blanks separate, any run of blanks and tabs is one, and those around a line are none."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass(frozen=True, eq=False)
class Body:
    """The lines below the `width` column names. `first` is the first one's number."""

    path: Path
    encoding: str
    separator: str
    width: int
    first: int

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with open_text(self.path, self.encoding) as file:
            if self.first == 1 and file.read(1) != "\ufeff":
                file.seek(0)
            for _ in range(self.first - 1):
                file.readline()
            yield file

    @cached_property
    def cells(self) -> Indices:
        """For each line, the most cells that it can have, or why they were not counted."""
        with self.open() as file:
            return np.fromiter(map(self._count, file), dtype=np.intp)

    def _count(self, line: str) -> int:
        if '"' in line and line.count('"') % 2:
            return OPEN_QUOTE
        if self.separator == " " and '"' not in line:
            return len(line.split())
        if not line.lstrip(self.separator + " \n"):
            return ONLY_SEPARATORS if line.strip(" \n") else BLANK
        return line.count(self.separator) + 1

    def may_have_long_lines(self) -> bool:
        return bool(((self.cells > self.width) | (self.cells == OPEN_QUOTE)).any())

    def refuse_long_lines(self) -> None:
        with self.open() as file:
            reader = _split(file, self.separator)
            for cells in reader:
                if len(cells) > self.width:
                    raise DifAnchorError(
                        f"{self.path} is not a regular table: line {self.first + reader.line_num - 1} has "
                        f"{len(cells)} cells, but there are {self.width} column names. Remove the extra cell, or "
                        f"put quotes around text that contains {self.separator!r}."
                    )

    def refuse_short_lines(self) -> None:
        """A row that lost a cell has its later answers under the wrong items. Footers are far shorter."""
        within_quotes = np.cumsum(self.cells == OPEN_QUOTE) % 2 == 1
        short = (self.width / 2 < self.cells) & (self.cells < self.width) & ~within_quotes
        if short.any():
            filler = "NA" if self.separator == " " else f"a {self.separator!r}"
            raise DifAnchorError(
                f"Line {self.first + short.argmax()} of {self.path} has {self.cells[short.argmax()]} cells, but there "
                f"are {self.width} columns, so its answers cannot be assigned to items. Add {filler} for "
                "each empty cell."
            )


def read_delimited(path: Path, request: Request) -> Table:
    """Read a file. The group column, if named, marks the header."""
    encoding = request.encoding or "utf-8"
    with open_text(path, encoding) as file:
        head = _first_lines(file)
    try:
        separator, rows = _preview(head, request)
        header = read_header(path, [cells for _, cells in rows], request, "line")
        names = _with_unnamed(header.names, rows[header.end :])
        columns, unread = request.choose(names)
        first = rows[header.end - 1][0] + 1 if header.end else 1
        frame = _read(Body(path, encoding, separator, len(names), first), names, columns, request)
    except (csv.Error, pd.errors.ParserError) as error:
        raise DifAnchorError(
            f"{path} is not a regular table: a quotation mark is never closed. Close it or remove it."
        ) from error
    return Table(frame, tuple(names[at] for at in columns), "line", header.notes, unread=unread)


def read_fixed(path: Path, request: Request) -> Table:
    """Text whose columns lie at fixed positions. Blanks are kept: they are the gaps in a response string."""
    skipped = max(request.header or [-1]) + 1
    with open_text(path, request.encoding or "utf-8") as file:
        lines = {number: line.strip("\ufeff\n\x1a") for number, line in enumerate(file, 1) if number > skipped}
    lines = {number: line for number, line in lines.items() if line.strip()}
    longest = max(map(len, lines.values()), default=0)
    for name, span in request.positions.items():
        if span.stop > longest:
            raise DifAnchorError(
                f"positions= (--positions) has {name!r} end at {span.stop}, but the longest line of {path} has "
                f"{counted(longest, 'character')}."
            )
    columns = {
        name: [line.ljust(span.stop)[span] for line in lines.values()] for name, span in request.positions.items()
    }
    return Table(pd.DataFrame(columns, index=list(lines), dtype=object), tuple(columns), "line")


def _first_lines(file: TextIO) -> list[str]:
    """Enough for `PREVIEW_ROWS` rows, although a question's text in quotes may run over many lines."""
    lines, rows, quotes = [], 0, 0
    for line in islice(file, _MOST_PREVIEW_LINES):
        lines.append(line.removeprefix("\ufeff"))
        quotes += line.count('"')
        rows += quotes % 2 == 0
        if rows == PREVIEW_ROWS:
            break
    return lines


Rows = list[tuple[int, list[str]]]
"""Each row's last line number, and its cells."""


def _preview(head: list[str], request: Request) -> tuple[str, Rows]:
    """The separator that splits the first lines most regularly, and those lines."""

    def split(separator: str) -> Rows:
        reader = _split(head, separator)
        return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]

    def merit(candidate: tuple[str, Rows]) -> tuple[bool, bool, int]:
        rows = [cells for _, cells in candidate[1] if len(cells) > 1]
        width, lines = max(Counter(map(len, rows)).items(), key=lambda pair: pair[1], default=(0, 0))
        every_row = [cells for _, cells in candidate[1]]
        header = request.header[0] if request.header else find_header(every_row, request.group)
        fits = header is not None and header < len(every_row) and abs(len(every_row[header]) - width) <= 1
        return fits and lines > 1, candidate[0] != " " and lines > 1, lines * width

    separator, rows = max(((separator, split(separator)) for separator in _SEPARATORS), key=merit)
    return (" ", split(" ")) if separator == "\t" and _is_free_format(head, rows) else (separator, rows)


def _is_free_format(lines: list[str], split_at_tabs: Rows) -> bool:
    """Whether every line holds as many numbers, with blanks between some and tabs between others, as Mplus allows."""
    counts = {len(line.split()) for line in lines} - {0}
    blanks = any(" " in cell for _, cells in split_at_tabs for cell in cells)
    return blanks and len(counts) == 1 and all(map(_ONLY_NUMBERS.fullmatch, lines))


def _with_unnamed(names: list[str], rows: Rows) -> list[str]:
    below = [cells for _, cells in rows if any(cells)]
    if below and all(len(cells) > len(names) for cells in below):
        # One cell more in every row is R's row names if it is filled, and otherwise a closing separator.
        return ["", *names] if any(cells[-1] for cells in below) else [*names, ""]
    return names


def _read(body: Body, names: list[str], columns: list[int], request: Request) -> pd.DataFrame:
    """The chosen columns, indexed by line."""
    typed = set(map(fold, request.labels))
    labels = {at for at in columns if fold(names[at]) in typed}
    # When it reads only some columns, pandas no longer notices a line with too many cells.
    if (narrow := len(columns) < len(names)) and body.may_have_long_lines():
        body.refuse_long_lines()
    try:
        frame = _parse(body, columns if narrow else None, labels)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        body.refuse_long_lines()
        raise pd.errors.ParserError from error
    frame.index += body.first
    if narrow or frame.iloc[:, -1].isna().any():
        body.refuse_short_lines()
        # A line break within quotes shifts the numbers, so a row must prove to be empty.
        blank = frame.loc[frame.index.intersection((body.first + np.flatnonzero(body.cells == BLANK)).tolist())]
        return frame.drop(blank.index[blank.isna().all(axis=1)]) if len(blank) else frame
    return frame


def _parse(body: Body, columns: list[int] | None, labels: set[int]) -> pd.DataFrame:
    keys = [str(at) for at in range(body.width)]
    with warnings.catch_warnings(), body.open() as file:
        # Cells are judged one by one later, so a column of mixed types is no trouble; lost cells are.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        return pd.read_csv(
            file,
            sep=r"\s+" if body.separator == " " else body.separator,
            names=keys,
            usecols=None if columns is None else [keys[at] for at in columns],
            index_col=False,
            dtype={keys[at]: str for at in labels},
            keep_default_na=False,
            na_values={key: [""] if at in labels else ["", "NA"] for at, key in enumerate(keys)},
            skip_blank_lines=False,
            skipinitialspace=True,
        )
