"""SPSS, Stata and SAS, through pyreadstat."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import accumulate
from pathlib import Path
from string import ascii_letters
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.reading.cells import Declared, Value, value_of
from dif_anchor.reading.formats.opening import damaged, reading
from dif_anchor.reading.table import Request, Table, numbered

_TRANSPORT_RECORD_BYTES = 80
_TRANSPORT_DATA = b"HEADER RECORD*******OBS"


def mark_missing(column: "pd.Series[Any]", ranges: Iterable[tuple[Any, Any]], tags: Collection[Any] = ()) -> Any:
    """The column with its declared codes marked. Ranges include both ends; the tag 'a' is the code '.a'."""
    spans = [(value_of(low), value_of(high)) for low, high in ranges]
    cell_of_row, distinct = pd.factorize(column)
    cells = [Declared(f".{cell.lower()}") if cell in tags else _marked(cell, spans) for cell in distinct.tolist()]
    if not any(isinstance(cell, Declared) for cell in cells):
        return column
    category_of_cell, categories = pd.factorize(np.array(cells, dtype=object))
    return pd.Categorical.from_codes(np.append(category_of_cell, -1)[cell_of_row], pd.Index(categories, dtype=object))


def with_tags(column: "pd.Series[Any]", tags: Any) -> "pd.Series[Any]":
    """The column with its tagged missing values marked. `tags` holds each cell's letter as a byte, or 0."""
    letters = [tag for tag in np.unique(tags).tolist() if chr(tag) in ascii_letters + "_"] if tags.any() else []
    if not letters:
        return column
    cells = column.to_numpy(dtype=object, copy=True)
    for tag in letters:
        cells[tags == tag] = Declared(f".{chr(tag).lower()}")
    return pd.Series(cells)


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
    suffix = path.suffix.lower()
    kind, reader = _reader(suffix, request.encoding)
    if suffix == ".xpt" and path.stat().st_size % _TRANSPORT_RECORD_BYTES:
        # The format states no number of rows, so the library would read a cut file as a shorter one.
        raise damaged(path, kind, "it ends within a record")
    read = partial(reader, str(path), disable_datetime_conversion=True)
    with reading(path, kind):
        whole = read(metadataonly=True)[1]
        columns, unread = request.choose(whole.column_names)
        frame, about = read(usecols=[whole.column_names[at] for at in columns])
        if suffix == ".xpt":
            frame = _with_transport_tags(frame, path, whole.variable_storage_width)
        frame = pd.DataFrame({name: _column(frame[name], about) for name in frame.columns}, copy=False)
    labels = {name: labels_by_code(own, suffix == ".dta") for name, own in about.variable_value_labels.items()}
    descriptions = {name: label for name, label in about.column_names_to_labels.items() if label}
    return Table(numbered(frame), tuple(frame.columns), value_labels=labels, unread=unread, descriptions=descriptions)


def _reader(suffix: str, encoding: str | None) -> tuple[str, Callable[..., Any]]:
    import pyreadstat

    readers: dict[str, tuple[str, Callable[..., Any]]] = {
        ".dta": ("a Stata file", partial(pyreadstat.read_dta, user_missing=True, encoding=encoding)),
        ".sas7bdat": ("a SAS file", partial(pyreadstat.read_sas7bdat, user_missing=True, encoding=encoding)),
        ".xpt": ("a SAS transport file", partial(pyreadstat.read_xport, encoding=encoding)),
        ".por": ("an SPSS portable file", _read_portable),
    }
    return readers.get(suffix, ("an SPSS file", partial(pyreadstat.read_sav, user_missing=True, encoding=encoding)))


def _read_portable(path: str, **options: Any) -> Any:
    """`read_por` alone lacks the option that keeps declared missing codes, so call the parser behind it."""
    from pyreadstat._readstat_parser import parser_entry_point

    return parser_entry_point(path, parser_format="por", user_missing=True, **options)


def _with_transport_tags(frame: pd.DataFrame, path: Path, widths: Mapping[str, int]) -> pd.DataFrame:
    """The library drops the tags of missing numbers. Rows have a fixed width, and a tag is its cell's first byte."""
    gaps = [name for name in frame.columns if frame[name].dtype.kind == "f" and frame[name].hasnans]
    if not gaps:
        return frame
    starts = dict(zip(widths, accumulate(widths.values(), initial=0), strict=False))
    with path.open("rb") as file:
        records = iter(partial(file.read, _TRANSPORT_RECORD_BYTES), b"")
        next(record for record in records if record.startswith(_TRANSPORT_DATA))
        rows = np.memmap(file, np.uint8, "r", file.tell(), (len(frame), sum(widths.values())))
        tags = rows[:, [starts[name] for name in gaps]].T
    tagged = {
        name: with_tags(frame[name], own * frame[name].isna().to_numpy()) for name, own in zip(gaps, tags, strict=True)
    }
    return frame.assign(**tagged)


def _column(column: "pd.Series[Any]", about: Any) -> Any:
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(column.name, ())]
    tags = about.missing_user_values.get(column.name, ())
    return mark_missing(column, ranges, tags) if ranges or tags else column
