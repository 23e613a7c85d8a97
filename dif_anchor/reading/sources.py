"""Turning each kind of source into a `Table`."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.data.responses import MAX_GROUPS
from dif_anchor.errors import DifAnchorError
from dif_anchor.files import as_path
from dif_anchor.notes import Note
from dif_anchor.reading.cells import Value, as_list, fold, label_of, polars_if_used, value_of
from dif_anchor.reading.formats import has_header_rows, has_sheets, is_text, read_file
from dif_anchor.reading.names import refuse_repeated
from dif_anchor.reading.table import Request, Table, column_name


def header_rows(header: Any) -> tuple[int, ...] | None:
    """The rows that hold names, counted from 0. Users count from 1, unless they name a row 0 as pandas does."""
    if header is None or isinstance(header, bool | np.bool_):
        return None if header is None or header else ()
    rows = [value_of(row) for row in as_list(header)]
    numbers = sorted({row for row in rows if isinstance(row, int) and row >= 0})
    if not rows or len(numbers) < len(rows):
        raise DifAnchorError(
            f"header= (--header) takes False (none), or the numbers of the rows that hold names, not {header!r}."
        )
    return tuple(row - min(numbers[0], 1) for row in numbers)


def character_spans(positions: Any) -> dict[str, slice]:
    """Each column's characters, from '7', '9-16' or (9, 16). Both ends count, from 1."""
    if positions is not None and not isinstance(positions, Mapping):
        raise DifAnchorError("positions= takes a mapping from column to characters, such as {'answers': '9-16'}.")
    spans = {}
    for name, given in (positions or {}).items():
        ends = [value_of(end) for end in (given.split("-") if isinstance(given, str) else as_list(given))]
        first, last = ends[0] if ends else None, ends[-1] if ends else None
        if not (len(ends) <= 2 and isinstance(first, int) and isinstance(last, int) and 0 < first <= last):
            raise DifAnchorError(
                f"positions= (--positions) gives {name!r} the characters {given!r}. Write one number, or the first "
                "and the last as in 9-16, counting from 1."
            )
        spans[str(name).strip()] = slice(first - 1, last)
    return spans


def files_of(source: Any) -> tuple[Path, ...]:
    return tuple(path.resolve() for path in _paths(source))


def load_source(source: Any, group: Any, request: Request) -> tuple[Table, Any]:
    """The table, and its group column or each row's label."""
    if request.sheet is not None and not any(map(has_sheets, _paths(source))):
        raise DifAnchorError("sheet= (--sheet) chooses from a workbook or an RData file, and this is neither.")
    if request.positions and not (_paths(source) and all(map(is_text, _paths(source)))):
        raise DifAnchorError("positions= (--positions) describes a text file, and this is none.")
    if request.header is not None and not any(map(has_header_rows, _paths(source))):
        raise DifAnchorError(
            "header= (--header) describes a text file or a workbook. Other sources name their columns."
        )
    if not isinstance(source, Mapping):
        return _load(source, request), group
    if group is not None:
        raise DifAnchorError(
            "A mapping is read as one source per group, so leave group= out. "
            "If it maps column names to values, pass pandas.DataFrame(mapping)."
        )
    if not 0 < len(source) <= MAX_GROUPS:
        raise DifAnchorError(f"The mapping holds {len(source):,} groups. Give a file for each of 2 to {MAX_GROUPS}.")
    return _stack(source, request)


def _paths(source: Any) -> list[Path]:
    parts = source.values() if isinstance(source, Mapping) else [source]
    return [as_path(part) for part in parts if isinstance(part, str | os.PathLike)]


def _load(source: Any, request: Request) -> Table:
    if isinstance(source, str | os.PathLike):
        return read_file(as_path(source), request)
    if isinstance(source, pd.DataFrame):
        return Table(source, tuple(map(column_name, source.columns.tolist())), own_index=source.index)
    if (polars := polars_if_used()) and isinstance(source, polars.DataFrame | polars.LazyFrame):
        return _from_polars(polars, source, request)
    if isinstance(source, np.ma.MaskedArray):
        source = np.where(np.ma.getmaskarray(source), np.array(None), source.data)
    array = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if array.ndim != 2:
        raise DifAnchorError(
            "The responses must be a path, a DataFrame, a 2-D array of persons x items, or a mapping from "
            f"group label to one of these; this {type(source).__name__} is none of them."
        )
    return Table(pd.DataFrame(array), tuple(f"item{number + 1}" for number in range(array.shape[1])))


def _from_polars(polars: ModuleType, source: Any, request: Request) -> Table:
    schema = source.collect_schema()
    columns, unread = request.choose([column_name(name) for name in schema])
    # Arrow has no 128-bit numbers, and only an Enum's categories have an order.
    as_text = [name for name, kind in schema.items() if str(kind).startswith(("Int128", "UInt128", "Categorical"))]
    plain = source.lazy().cast(dict.fromkeys(as_text, polars.String))
    frame = plain.select(polars.nth(columns)).collect().to_pandas()
    return Table(frame, tuple(map(column_name, frame.columns)), unread=unread)


def _stack(sources: Mapping[Any, Any], request: Request) -> tuple[Table, list[str]]:
    """One table from a source per group, with columns matched by name; and each row's group."""
    tables = {label: _load(source, request) for label, source in sources.items()}
    # A column keeps the letter case that it has in the first source.
    spelling: dict[str, str] = {}
    frames, labels, notes = [], list[str](), list[str]()
    value_labels: dict[str, Mapping[Value, str]] = {}
    for label, table in tables.items():
        named = [at for at, name in enumerate(table.names) if name]
        names = [spelling.setdefault(fold(table.names[at]), table.names[at]) for at in named]
        refuse_repeated(names)
        if table.frame.empty:
            raise DifAnchorError(f"The data of {label} has no rows. Check the file or the filter that made it.")
        places = [f"{table.row_word} {row} of {label}" for row in table.frame.index]
        frames.append(table.frame.iloc[:, named].set_axis(names, axis=1).set_axis(places))
        labels += [label_of(label)] * len(places)
        value_labels = {spelling.get(fold(name), name): own for name, own in table.value_labels.items()} | value_labels
        notes += table.notes
        if len(named) < len(table.names) and request.wanted is None:
            notes.append(Note("columns_unused", f"Columns without a name in the data of {label} were not used."))
    frame, parts = pd.concat(frames), tables.values()
    first_rows, *other_rows = (table.index.to_flat_index() for table in parts)
    stacked = Table(
        frame,
        tuple(frame.columns),
        row_word="",
        notes=tuple(notes),
        value_labels=value_labels,
        unread=tuple(dict.fromkeys(name for table in parts for name in table.unread if fold(name) not in spelling)),
        own_index=pd.MultiIndex.from_arrays([labels, first_rows.append(other_rows)], names=["source", "row"]),
        descriptions={name: text for table in parts for name, text in table.descriptions.items()},
        bundles={name: columns for table in parts for name, columns in table.bundles.items()},
    )
    return stacked, labels
