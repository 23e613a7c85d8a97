"""Which columns describe the persons: what they are compared by, who they are, and how they were sampled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import as_list, fold, label_of, polars_if_used, value_of
from dif_anchor.reading.names import find_name, find_names, named, refuse_repeated, rejoined
from dif_anchor.reading.table import Table
from dif_anchor.text import counted

# Each zone is used both ways, so every deviation is counted twice.
_JACKKNIFE_MULTIPLIER = 0.5
_MOST_LABEL_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class PersonColumns:
    """The keywords that name such columns, as the user gave them. Most may also hold one value per row."""

    group: Any = None
    covariate: Any = None
    id: Any = None
    frequencies: Any = None
    weights: Any = None
    unit: Any = None
    strata: Any = None
    replicate_weights: Any = None
    jackknife: Any = None
    replicate_multiplier: Any = None

    @property
    def label_names(self) -> list[str]:
        """The names of the columns whose cells name something, and so are read as typed."""
        keywords = self.group, self.covariate, self.id, self.unit, self.strata
        names = [name for given in keywords for name in _names_in(given)]
        return [*names, *(part.strip() for name in names if "," in name for part in name.split(","))]

    @property
    def names(self) -> list[str]:
        listed = *as_list(self.jackknife), *as_list(self.replicate_weights)
        numeric = [label_of(name) for name in (self.weights, self.frequencies, *listed) if _is_name(name)]
        return [*self.label_names, *numeric]

    @property
    def has_clusters(self) -> bool:
        """Whether some keyword says who was sampled together."""
        return any(given is not None for given in (self.unit, self.replicate_weights, self.jackknife))

    @property
    def multiplier(self) -> float:
        if self.replicate_multiplier is None:
            return _JACKKNIFE_MULTIPLIER
        factor = value_of(self.replicate_multiplier)
        if not isinstance(factor, int | float) or not 0 < factor < math.inf:
            raise DifAnchorError(f"replicate_multiplier= must be a positive number, not {self.replicate_multiplier!r}.")
        return float(factor)


def _is_name(column: Any) -> bool:
    """R passes a column's number as a float."""
    return isinstance(column, str | int | np.integer) or (isinstance(column, float) and column.is_integer())


def _names_in(given: Any) -> list[str]:
    """A short list may name several columns."""
    parts = given if isinstance(given, list | tuple) and len(given) <= _MOST_LABEL_COLUMNS else [given]
    return [label_of(part) for part in parts if _is_name(part)]


@dataclass(frozen=True)
class Roles:
    """Positions in a table. `compared` holds the group columns to cross, or a covariate, or nothing for one group."""

    compared: tuple[int, ...]
    ids: tuple[int, ...]
    frequencies: int | None
    weights: int | None
    units: tuple[int, ...]
    strata: tuple[int, ...]
    jackknife: tuple[int, ...]
    replicates: tuple[int, ...]
    others: tuple[int, ...] = ()

    @property
    def design(self) -> list[int]:
        columns = self.weights, *self.units, *self.jackknife, *self.replicates, *self.strata
        return [at for at in columns if at is not None]

    @property
    def taken(self) -> set[int]:
        """The columns that are no items."""
        return {
            at for at in (*self.compared, *self.ids, self.frequencies, *self.design, *self.others) if at is not None
        }

    def moved(self, position: Callable[[int], int]) -> "Roles":
        """The same roles in a table whose columns have other positions."""

        def move(own: Any) -> Any:
            return tuple(map(position, own)) if isinstance(own, tuple) else None if own is None else position(own)

        return Roles(*map(move, vars(self).values()))


def find_roles(table: Table, given: PersonColumns) -> tuple[Table, Roles]:
    """Values that were given per row become columns of the table."""
    _check_replication(given)
    if table.frame.empty:
        raise DifAnchorError("The table has no rows of responses. Check the file or the filter that made it.")
    table, groups = _locate_labels(table, given.group, "group")
    table, covariate = _locate_optional(table, given.covariate, "covariate")
    table, ids = _locate_labels(table, given.id, "id")
    table, frequencies = _locate_optional(table, given.frequencies, "frequencies")
    table, weights = _locate_optional(table, given.weights, "weights")
    table, units = _locate_labels(table, given.unit, "unit")
    table, strata = _locate_labels(table, given.strata, "strata")
    compared = groups if covariate is None else (covariate,)
    jackknife = tuple(find_name(name, table.known, "jackknife column") for name in as_list(given.jackknife))
    replicates = _find_replicates(table, as_list(given.replicate_weights), {*compared, weights, *units})
    return table, Roles(compared, ids, frequencies, weights, units, strata, jackknife, replicates)


def _check_replication(given: PersonColumns) -> None:
    replicates, pair = as_list(given.replicate_weights), as_list(given.jackknife)
    if given.replicate_weights is not None and (not replicates or getattr(given.replicate_weights, "ndim", 1) > 1):
        raise DifAnchorError("replicate_weights= takes the names of columns, or a pattern such as 'W_FSTR*'.")
    if given.jackknife is not None and (len(pair) != 2 or str(pair[0]) == str(pair[1])):
        raise DifAnchorError("jackknife= (--jackknife) takes two columns, the zone and the half, as in JKZONE,JKREP.")
    if replicates and pair:
        raise DifAnchorError("Give replicate_weights= (--replicate-weights) or jackknife= (--jackknife), not both.")
    if (replicates or pair) and given.weights is None:
        raise DifAnchorError("Replicates vary the full sample's weights. Name those with weights= (--weights).")
    if replicates and given.replicate_multiplier is None:
        raise DifAnchorError(
            "Replicate weights need replicate_multiplier= (--replicate-multiplier), the factor of their summed "
            "squared deviations. The study's manual gives it; for PISA's 80 replicates it is 0.05."
        )
    if given.replicate_multiplier is not None and not (replicates or pair):
        raise DifAnchorError("replicate_multiplier= has no effect without replicate_weights= or jackknife=.")


def _find_replicates(table: Table, entries: list[Any], taken: set[int | None]) -> tuple[int, ...]:
    if not entries:
        return ()
    # A pattern such as 'W_FST*' also matches the full weight.
    replicates = tuple(at for at in find_names(entries, table.known, "replicate weight column") if at not in taken)
    refuse_repeated([table.names[at] for at in replicates])
    if len(replicates) < 2:
        raise DifAnchorError(
            f"replicate_weights= (--replicate-weights) names {counted(len(replicates), 'replicate')}. "
            "Name all of the study's, for example with a pattern such as 'W_FSTR*'."
        )
    return replicates


def _locate_labels(table: Table, given: Any, keyword: str) -> tuple[Table, tuple[int, ...]]:
    positions = []
    for column in _label_columns(table, given):
        table, position = _locate(table, column, keyword, "label")
        positions.append(position)
    if len(set(positions)) < len(positions):
        raise DifAnchorError(f"{keyword}= (--{keyword}) names a column twice. Name each once.")
    return table, tuple(positions)


def _label_columns(table: Table, given: Any) -> list[Any]:
    """Several columns are a short list, or their names with commas. Anything else is one column, or a label per row."""
    if isinstance(given, str) and "," in given and not named(given.strip(), table.known):
        given = given.split(",")
    if not isinstance(given, list | tuple) or not 0 < len(given) <= _MOST_LABEL_COLUMNS:
        return [] if given is None else [given]
    if not all(map(_is_name, given)):
        return list(given) if any(np.ndim(part) for part in given) else [given]
    names = rejoined([label_of(part) for part in given], table.known)
    known = [bool(named(name, table.known)) for name in names]
    per_row = len(given) == len(table.frame) and not (all(known) and len(set(names)) == len(names))
    return [given] if per_row or (len(given) > 1 and not any(known)) else list(names)


def _locate_optional(table: Table, column: Any, keyword: str) -> tuple[Table, int | None]:
    return (table, None) if column is None else _locate(table, column, keyword, "value")


def _per_row(column: Any) -> Any:
    """As an array that keeps the order of a factor's levels."""
    if isinstance(column, pd.Series | pd.CategoricalIndex):
        return column.array
    if isinstance(column, pd.Categorical):
        return column
    if (polars := polars_if_used()) and isinstance(column, polars.Series) and column.dtype == polars.Enum:
        return column.to_pandas().array
    return np.array(as_list(column), dtype=object)


def _locate(table: Table, column: Any, keyword: str, noun: str) -> tuple[Table, int]:
    if _is_name(column):
        return table, find_name(column, table.known, f"{keyword} column")
    is_series = isinstance(column, pd.Series)
    values = _per_row(column)
    if values.shape != (len(table.frame),):
        raise DifAnchorError(
            f"{keyword}= has {counted(len(values), noun)} for {counted(len(table.frame), 'row')}. "
            f"Give one {noun} per row, or the name of a column."
        )
    index = table.frame.index
    if is_series and not column.index.equals(index) and set(column.index) == set(index):
        raise DifAnchorError(
            f"{keyword}= has the same index as the responses, but in another order, so it is unclear which {noun} "
            f"belongs to which row. Pass {keyword}.loc[responses.index] to match by index, or {keyword}.to_numpy() "
            "to match by position."
        )
    # A Series such as frame['country'] stands for its column, which is then no item.
    if is_series and str(column.name) in table.names and column.equals(table.frame.get(column.name)):
        return table, table.names.index(str(column.name))
    name = column.name if is_series and isinstance(column.name, str) else keyword
    return table.with_column(f"{keyword}=" if fold(name) in map(fold, table.known) else name, values), len(table.names)
