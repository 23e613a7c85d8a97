"""Which columns describe the persons: their group, and the sample design as the user states it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.errors import DifAnchorError
from dif_anchor.reading.cells import as_list, fold, value_of
from dif_anchor.reading.names import find_name, find_names, refuse_repeated
from dif_anchor.reading.table import Table
from dif_anchor.text import counted, listing

# Each zone is used both ways, so every deviation is counted twice.
_JACKKNIFE_MULTIPLIER = 0.5
_MOST_UNIT_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class Design:
    """`weights`, if any, and each of `units` and `strata` are a column's name or one value per row."""

    weights: Any
    units: list[Any]
    replicates: list[Any]
    jackknife: list[Any]
    multiplier: float
    strata: list[Any]


def _label_columns(given: Any) -> list[Any]:
    """A short list names several columns; anything else is one column, or one label per row."""
    if isinstance(given, list | tuple) and 0 < len(given) <= _MOST_UNIT_COLUMNS:
        return list(given)
    return [] if given is None else [given]


def make_design(
    weights: Any, unit: Any, replicate_weights: Any, jackknife: Any, multiplier: Any, strata: Any
) -> Design:
    replicates, pair = as_list(replicate_weights), as_list(jackknife)
    units = _label_columns(unit)
    if replicate_weights is not None and (not replicates or getattr(replicate_weights, "ndim", 1) > 1):
        raise DifAnchorError("replicate_weights= takes the names of columns, or a pattern such as 'W_FSTR*'.")
    if jackknife is not None and (len(pair) != 2 or str(pair[0]) == str(pair[1])):
        raise DifAnchorError("jackknife= (--jackknife) takes two columns, the zone and the half, as in JKZONE,JKREP.")
    if replicates and pair:
        raise DifAnchorError("Give replicate_weights= (--replicate-weights) or jackknife= (--jackknife), not both.")
    if (replicates or pair) and weights is None:
        raise DifAnchorError("Replicates vary the full sample's weights. Name those with weights= (--weights).")
    if multiplier is None:
        if replicates:
            raise DifAnchorError(
                "Replicate weights need replicate_multiplier= (--replicate-multiplier), the factor of their summed "
                "squared deviations. The study's manual gives it; for PISA's 80 replicates it is 0.05."
            )
        return Design(weights, units, replicates, pair, _JACKKNIFE_MULTIPLIER, _label_columns(strata))
    if not (replicates or pair):
        raise DifAnchorError("replicate_multiplier= has no effect without replicate_weights= or jackknife=.")
    factor = value_of(multiplier)
    if not isinstance(factor, int | float) or not 0 < factor < math.inf:
        raise DifAnchorError(f"replicate_multiplier= must be a positive number, not {multiplier!r}.")
    return Design(weights, units, replicates, pair, float(factor), _label_columns(strata))


@dataclass(frozen=True)
class Roles:
    """Positions in a table. `group` may be a covariate's."""

    group: int
    weights: int | None
    units: tuple[int, ...]
    jackknife: tuple[int, ...]
    replicates: tuple[int, ...]
    strata: tuple[int, ...]

    @property
    def design(self) -> list[int]:
        columns = self.weights, *self.units, *self.jackknife, *self.replicates, *self.strata
        return [at for at in columns if at is not None]


def is_name(column: Any) -> bool:
    return isinstance(column, str | int | np.integer)


def find_roles(table: Table, group: Any, design: Design, keyword: str) -> tuple[Table, Roles]:
    """Values that were given per row become columns of the table. `keyword` is 'group' or 'covariate'."""
    if group is None:
        raise DifAnchorError(
            "Name the group column with group= (--group), or a numeric one with covariate= (--covariate). "
            f"The columns are {listing(table.known, 12)}."
        )
    if table.frame.empty:
        raise DifAnchorError("The table has no rows of responses. Check the file or the filter that made it.")
    table, group_at = _locate(table, group, keyword, "label" if keyword == "group" else "value")
    table, weights = (table, None) if design.weights is None else _locate(table, design.weights, "weights", "value")
    table, units = _locate_labels(table, design.units, "unit")
    table, strata = _locate_labels(table, design.strata, "strata")
    jackknife = tuple(find_name(name, table.known, "jackknife column") for name in design.jackknife)
    # A pattern such as 'W_FST*' also matches the full weight.
    matched = find_names(design.replicates, table.known, "replicate weight column") if design.replicates else []
    replicates = tuple(at for at in matched if at not in (group_at, weights, *units))
    refuse_repeated([table.names[at] for at in replicates])
    if design.replicates and len(replicates) < 2:
        raise DifAnchorError(
            f"replicate_weights= (--replicate-weights) names {counted(len(replicates), 'replicate')}. "
            "Name all of the study's, for example with a pattern such as 'W_FSTR*'."
        )
    return table, Roles(group_at, weights, units, jackknife, replicates, strata)


def _locate_labels(table: Table, columns: list[Any], keyword: str) -> tuple[Table, tuple[int, ...]]:
    positions = []
    for column in columns:
        table, position = _locate(table, column, keyword, "label")
        positions.append(position)
    return table, tuple(positions)


def _locate(table: Table, column: Any, keyword: str, noun: str) -> tuple[Table, int]:
    if is_name(column):
        return table, find_name(column, table.known, f"{keyword} column")
    is_series = isinstance(column, pd.Series)
    values = column.array if is_series else np.array(as_list(column), dtype=object)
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
