"""RData and rds. rdata parses the file, and only the columns that are needed are converted.

So whatever else a workspace holds, such as functions and fitted models, is never looked at.
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import Value
from dif_anchor.reading.formats.opening import choose_sheet, reading
from dif_anchor.reading.formats.statistical import labels_by_code, mark_missing, with_tags
from dif_anchor.reading.table import Request, Table, column_name, numbered, unbundled

R_ENDINGS = (".rdata", ".rda", ".rds")
_ATOMIC = ("LGL", "INT", "REAL", "STR")


@dataclass(frozen=True, eq=False)
class _RObject:
    """A node of the parsed file."""

    node: Any
    encoding: str

    @property
    def kind(self) -> str:
        return str(self.node.info.type.name)

    @cached_property
    def attributes(self) -> "dict[str, _RObject]":
        return dict(self._pairs(self.node.attributes))

    def attribute(self, name: str) -> list[Any]:
        found = self.attributes.get(name)
        return found.vector.tolist() if found and found.kind in _ATOMIC else []

    def inherits(self, name: str) -> bool:
        return name in self.attribute("class")

    def parts(self) -> "list[tuple[str, _RObject]]":
        """The objects of a workspace, or the elements of a list. Those without a name get their number."""
        if self.kind != "VEC":
            return list(self._pairs(self.node))
        names = self.attribute("names") or range(1, len(self.node.value) + 1)
        return [(column_name(name), replace(self, node=n)) for name, n in zip(names, self.node.value, strict=True)]

    def _pairs(self, node: Any) -> "Iterator[tuple[str, _RObject]]":
        while node is not None and node.info.type.name == "LIST" and node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            yield str(self._text(symbol.value)), replace(self, node=node.value[0])
            node = node.value[1]

    def _text(self, node: Any) -> Any:
        from rdata.conversion import convert_char

        return convert_char(node, default_encoding=self.encoding)

    @cached_property
    def vector(self) -> Any:
        if self.kind == "STR":
            return np.array([self._text(node) for node in self.node.value], dtype=object)
        values = self.node.value
        return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else values

    @property
    def is_matrix(self) -> bool:
        return self.kind in _ATOMIC and len(self.attribute("dim")) == 2 and not self.inherits("table")

    @property
    def column_names(self) -> list[str]:
        """Of a matrix; none if it has none."""
        names = self.attributes["dimnames"].parts()[1][1] if "dimnames" in self.attributes else None
        return [column_name(name) for name in names.vector] if names and names.kind == "STR" else []


@dataclass(frozen=True, eq=False)
class _Column:
    """A vector, or column `at` of a matrix. `bundle` names the data frame's column that it is part of."""

    name: str
    source: _RObject
    at: int | None = None
    bundle: str = ""


def read_r(path: Path, request: Request) -> Table:
    with reading(path, "an R data file"), warnings.catch_warnings():
        # The library warns of unusual endings.
        warnings.simplefilter("ignore", UserWarning)
        warnings.filterwarnings("error", "Exception while decoding")
        try:
            return _read(path, request)
        except UserWarning as error:
            raise DifAnchorError(
                f"{path} holds text in an encoding that it does not state. Name it with encoding= (--encoding)."
            ) from error


def labelled_frames(path: Path, encoding: str | None) -> dict[str, pd.DataFrame]:
    """Every table and named vector of a small file, whole and with its row names. A vector is a table of one row."""
    with reading(path, "an R data file"), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        frames = dict(_labelled(_parse(path, encoding), ""))
    if not frames:
        raise DifAnchorError(f"{path} holds no table. Of a model that mirt fitted, save coef() or mod2values().")
    return frames


def _labelled(content: _RObject, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    if content.inherits("data.frame") or content.is_matrix:
        rows = content.attributes["dimnames"].parts()[0][1] if "dimnames" in content.attributes else None
        rows = rows or content.attributes.get("row.names")
        frame = pd.DataFrame({column.name: _values(column) for column in _columns(content)})
        yield name, frame.set_axis(list(rows.vector)) if rows and rows.kind == "STR" else frame
    elif content.kind == "REAL" and content.attribute("names"):
        yield name, pd.DataFrame([content.vector], columns=content.attribute("names"))
    else:
        for part, inner in content.parts():
            yield from _labelled(inner, f"{name}${part}" if name else part)


def _read(path: Path, request: Request) -> Table:
    content = _parse(path, request.encoding)
    # A fitted model holds copies of the data, which count only if asked for, or if there is no other.
    found = dict(_tables(content, "", in_models=request.sheet is not None)) or dict(
        _tables(content, "", in_models=True)
    )
    # A matrix without names is the data only where there is nothing better.
    named = {name: table for name, table in found.items() if not table.is_matrix or table.column_names}
    tables = {name: _columns(table) for name, table in (named if named and not request.sheet else found).items()}
    if not tables:
        raise DifAnchorError(f"{path} holds no data frame and no matrix. Save one in it.")
    headers = {name: [column.name for column in columns] for name, columns in tables.items()}
    chosen, notes = choose_sheet(path, headers, request, "data frame")
    bundles: dict[str, tuple[str, ...]] = {}
    for column in tables[chosen]:
        if column.bundle:
            bundles[column.bundle] = (*bundles.get(column.bundle, ()), column.name)
    if request.wanted is not None:
        request = replace(request, wanted=tuple(unbundled(request.wanted, bundles)))
    positions, unread = request.choose(headers[chosen])
    columns = [tables[chosen][at] for at in positions]
    return Table(
        numbered(pd.DataFrame({at: _values(column) for at, column in enumerate(columns)}, copy=False)),
        tuple(column.name for column in columns),
        notes=notes,
        value_labels={column.name: labels for column in columns if (labels := _value_labels(column.source))},
        unread=unread,
        descriptions={column.name: str(label) for column in columns for label in column.source.attribute("label")},
        bundles=bundles,
    )


def _parse(path: Path, encoding: str | None) -> _RObject:
    from dif_anchor.reading.formats.r_parser import parse_r

    try:
        parsed = parse_r(path.read_bytes())
    except (NotImplementedError, RecursionError, ValueError) as error:
        # The library has no type of error for an object that it does not know.
        if not isinstance(error, RecursionError) and "RObjectType" not in str(error):
            raise
        raise DifAnchorError(
            f"{path} holds something that only R can unpack, such as a reference class or a thousand objects. "
            "In R, save the data frame alone with saveRDS."
        ) from error
    return _RObject(parsed.object, encoding or parsed.extra.encoding or "utf-8")


def _tables(content: _RObject, name: str, *, in_models: bool) -> Iterator[tuple[str, _RObject]]:
    """Data frames and matrices, also those in lists, as `list$frame`. A model is a list with a class."""
    if content.inherits("data.frame") or content.is_matrix:
        yield name, content
    elif in_models or not content.attribute("class"):
        for part, inner in content.parts():
            yield from _tables(inner, f"{name}${part}" if name else part, in_models=in_models)


def _columns(table: _RObject) -> list[_Column]:
    """The columns of a matrix within a data frame keep their names, or are 'resp.name' where those repeat."""
    if table.is_matrix:
        names = table.column_names or [f"item{at + 1}" for at in range(table.attribute("dim")[1])]
        return [_Column(name, table, at) for at, name in enumerate(names)]
    columns = []
    for name, part in table.parts():
        if part.inherits("data.frame") or (part.is_matrix and part.attribute("dim")[1] > 1):
            columns += [replace(inner, bundle=name) for inner in _columns(part)]
        else:
            columns.append(_Column(name, part))
    uses = Counter(column.name for column in columns)
    return [
        replace(column, name=f"{column.bundle}.{column.name}") if column.bundle and uses[column.name] > 1 else column
        for column in columns
    ]


def _values(column: _Column) -> Any:
    source = column.source
    if source.kind not in _ATOMIC or len(source.attribute("dim")) > 2:
        raise DifAnchorError(
            f"Column {column.name!r} is itself a list or a table. Spread it over plain columns, or name the items "
            "with items= (--items)."
        )
    values = source.vector if column.at is None else source.vector.reshape(source.attribute("dim")[1], -1)[column.at]
    if source.inherits("factor"):
        # A factor's values are its levels. The numbers behind them say only how the levels are ordered.
        levels = np.array([None, *source.attribute("levels")], dtype=object)
        cells = levels[np.nan_to_num(values).astype(np.intp)]
        return pd.Categorical(cells, pd.Index(levels).dropna().unique(), ordered=source.inherits("ordered"))
    if source.inherits("integer64"):
        # bit64 stores whole numbers in the bits of doubles, and the smallest stands for NA.
        whole = np.ascontiguousarray(values, dtype=np.float64).view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)
    ranges: list[Any] = [(code, code) for code in source.attribute("na_values")]
    if span := source.attribute("na_range"):
        ranges.append(span)
    cells = with_tags(pd.Series(values), _tags(values)) if source.kind == "REAL" else pd.Series(values)
    return mark_missing(cells, ranges) if ranges else cells


def _tags(values: Any) -> Any:
    """haven keeps the letter of a tagged missing value in bits 32 to 39 of the NA. 0 for other cells."""
    bits = np.ascontiguousarray(values, dtype=np.float64).view(np.uint64)
    return np.where(np.isnan(values), bits >> 32 & 0xFF, 0)


def _value_labels(source: _RObject) -> dict[Value, str]:
    """As the packages haven and foreign store them."""
    codes = source.attributes.get("labels") or source.attributes.get("value.labels")
    if codes is None or codes.kind not in _ATOMIC or source.inherits("factor") or source.is_matrix:
        return {}
    return labels_by_code(dict(zip(codes.vector.tolist(), codes.attribute("names"), strict=False)))
