"""RData and rds, through rdata."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.formats.opening import choose_sheet, reading
from dif_anchor.reading.formats.statistical import labels_by_code, mark_missing
from dif_anchor.reading.table import Request, Table, column_name, numbered


@dataclass(frozen=True, eq=False)
class _Frame:
    """A data frame whose columns are not yet converted, since most may not be needed."""

    columns: list[tuple[str, Any]]


@dataclass(frozen=True, eq=False)
class _Labelled:
    """A column that R's haven read from SPSS or Stata."""

    values: Any
    labels: Mapping[Any, str]
    missing: list[tuple[Any, Any]]


def read_r(path: Path, request: Request) -> Table:
    with reading(path, "an R data file"):
        frames = dict(_frames(_load(path, request.encoding), ""))
        if not frames:
            raise DifAnchorError(f"{path} holds no data frame, and no matrix with column names. Save one in it.")
        headers = {name: [column for column, _ in frame.columns] for name, frame in frames.items()}
        chosen, notes = choose_sheet(path, headers, request, "data frame")
        positions, unread = request.choose(headers[chosen])
        columns = [frames[chosen].columns[at] for at in positions]
        frame = pd.DataFrame({at: _values(*column) for at, column in enumerate(columns)}, copy=False)
    labels = {name: labels_by_code(column.labels) for name, column in columns if isinstance(column, _Labelled)}
    return Table(numbered(frame), tuple(name for name, _ in columns), "row", notes, labels, unread)


def _load(path: Path, encoding: str | None) -> Any:
    import rdata

    constructors: dict[str | bytes, Any] = {
        "data.frame": _frame,
        **dict.fromkeys(("factor", "ordered"), _factor),
        **dict.fromkeys(("haven_labelled", "labelled"), _labelled),
    }
    with warnings.catch_warnings():
        # The library warns of each class that it reads as its parent, such as a tibble, and of unusual endings.
        warnings.simplefilter("ignore", UserWarning)
        warnings.filterwarnings("error", "Exception while decoding")
        parsed = rdata.parser.parse_file(path)
        try:
            return rdata.conversion.convert(
                parsed, constructors, default_encoding=encoding or parsed.extra.encoding or "utf-8"
            )
        except UserWarning as error:
            raise DifAnchorError(
                f"{path} holds text in an encoding that it does not state. Name it with encoding= (--encoding)."
            ) from error


def _frames(content: Any, name: str) -> Iterator[tuple[str, _Frame]]:
    """Data frames and matrices, also those in named lists, which R would call `list$frame`."""
    if isinstance(content, _Frame):
        yield name, content
    elif isinstance(content, Mapping):
        for part, inner in content.items():
            yield from _frames(inner, f"{name}${part}" if name else str(part))
    # The library gives a matrix with names as an xarray.DataArray.
    elif len(getattr(content, "dims", ())) == 2 and content.dims[1] in content.coords:
        names = map(column_name, content.coords[content.dims[1]].values)
        yield name, _Frame(list(zip(names, content.values.T, strict=True)))


def _frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> _Frame:
    names = [column_name(name) for name in attributes["names"]]
    if len(columns) < len(names):
        raise DifAnchorError("Two columns of a data frame have the same name. Give each a name of its own.")
    return _Frame(list(zip(names, columns.values(), strict=True)))


def _factor(numbers: Any, attributes: Mapping[str, Any]) -> Any:
    """A factor's values are its levels. The numbers behind them say only how the levels were sorted."""
    levels = np.array([None, *attributes["levels"].tolist()], dtype=object)
    return pd.Categorical(levels[np.ma.filled(numbers, 0)], pd.Index(levels).dropna().unique())


def _labelled(values: Any, attributes: Mapping[str, Any]) -> _Labelled:
    missing = [(code, code) for code in np.asarray(attributes.get("na_values", ())).tolist()]
    if "na_range" in attributes:
        missing.append(tuple(np.asarray(attributes["na_range"]).tolist()))
    codes: Any = attributes.get("labels")
    named = getattr(codes, "coords", {})
    labels = dict(zip(codes.values.tolist(), named[codes.dims[0]].values.tolist(), strict=True)) if named else {}
    return _Labelled(values, labels, missing)


def _values(name: str, column: Any) -> Any:
    if isinstance(column, _Labelled):
        return mark_missing(pd.Series(_values(name, column.values)), column.missing)
    if isinstance(column, pd.Categorical):
        return column
    if getattr(column, "ndim", 0) != 1 and getattr(column, "shape", ())[1:] != (1,):
        raise DifAnchorError(
            f"Column {name!r} is itself a list or a table. Spread it over plain columns, or name the items with "
            "items= (--items)."
        )
    return (np.ma.filled(column.astype(float), np.nan) if np.ma.isMaskedArray(column) else np.asarray(column)).ravel()
