"""SPSS, Stata and SAS, through pyreadstat."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.reading.cells import Declared, Value, value_of
from dif_anchor.reading.formats.opening import damaged, reading
from dif_anchor.reading.table import Request, Table, numbered

_TRANSPORT_RECORD_BYTES = 80


def mark_missing(column: "pd.Series[Any]", ranges: Iterable[tuple[Any, Any]], tags: Collection[Any] = ()) -> Any:
    """The column with its declared codes marked. Ranges include both ends; the tag 'a' is the code '.a'."""
    spans = [(value_of(low), value_of(high)) for low, high in ranges]
    cell_of_row, distinct = pd.factorize(column)
    cells = [Declared(f".{cell.lower()}") if cell in tags else _marked(cell, spans) for cell in distinct.tolist()]
    if not any(isinstance(cell, Declared) for cell in cells):
        return column
    category_of_cell, categories = pd.factorize(np.array(cells, dtype=object))
    return pd.Categorical.from_codes(np.append(category_of_cell, -1)[cell_of_row], pd.Index(categories, dtype=object))


def labels_by_code(labels: Mapping[Any, Any], tagged: bool = False) -> dict[Value, str]:
    """With `tagged`, a code that is text is the tag of a missing value."""
    return {
        value_of(f".{code}" if tagged and isinstance(code, str) else code): str(label) for code, label in labels.items()
    }


def _marked(cell: Any, spans: list[tuple[Value, Value]]) -> Any:
    value = value_of(cell)
    if isinstance(value, int | float | str) and any(_within(value, *span) for span in spans):
        return Declared(value)
    return cell


def _within(value: float | str, low: Value, high: Value) -> bool:
    if isinstance(value, int | float) and isinstance(low, int | float) and isinstance(high, int | float):
        return low <= value <= high
    return value == low


def read_statistical(path: Path, request: Request) -> Table:
    kind, reader = _reader(path.suffix.lower())
    if path.suffix.lower() == ".xpt" and path.stat().st_size % _TRANSPORT_RECORD_BYTES:
        # The format states no number of rows, so the library would read a cut file as a shorter one.
        raise damaged(path, kind, "it ends within a record")
    read = partial(reader, str(path), encoding=request.encoding, disable_datetime_conversion=True)
    with reading(path, kind):
        stored = read(metadataonly=True)[1].column_names
        columns, unread = request.choose(stored)
        frame, about = read(usecols=[stored[at] for at in columns])
        frame = pd.DataFrame({name: _column(frame[name], about) for name in frame.columns}, copy=False)
    tagged = path.suffix.lower() == ".dta"
    labels = {name: labels_by_code(own, tagged) for name, own in about.variable_value_labels.items()}
    return Table(numbered(frame), tuple(frame.columns), value_labels=labels, unread=unread)


def _reader(suffix: str) -> tuple[str, Callable[..., Any]]:
    import pyreadstat

    readers: dict[str, tuple[str, Callable[..., Any]]] = {
        ".dta": ("a Stata file", partial(pyreadstat.read_dta, user_missing=True)),
        ".sas7bdat": ("a SAS file", partial(pyreadstat.read_sas7bdat, user_missing=True)),
        ".xpt": ("a SAS transport file", pyreadstat.read_xport),
    }
    return readers.get(suffix, ("an SPSS file", partial(pyreadstat.read_sav, user_missing=True)))


def _column(column: "pd.Series[Any]", about: Any) -> Any:
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(column.name, ())]
    tags = about.missing_user_values.get(column.name, ())
    return mark_missing(column, ranges, tags) if ranges or tags else column
