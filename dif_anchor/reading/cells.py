"""One spelling for the many ways in which a value gets typed or stored."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Declared:
    """A code that its file declares to be missing. It stands in the cell, so that `recode` can still find it."""

    code: int | float | str

    def __repr__(self) -> str:
        return str(self.code)


Value: TypeAlias = int | float | str | Declared | None

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?")
_COMMA = re.compile(" ?, ?")
# Empty, or what R, Python, Excel, SAS, Stata and databases write for empty. Never a code that a study chose.
_EMPTY = {"", ".", "na", "nan", "n/a", "#n/a", "<na>", "null", "#null!"}
# R's integer NA, which reticulate and rpy2 pass on as a number.
R_MISSING = -(2**31)
_TRUTH = {"true": 1, "false": 0}


def value_of(cell: Any) -> Value:
    """1, 1.0, '1', ' 1,0' and TRUE are all 1. Other text is trimmed and case-folded; an empty cell is None."""
    if isinstance(cell, Real | np.bool_):
        number = float(cell)
        if number != number or number == R_MISSING:
            return None
        return int(number) if number.is_integer() else number
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, Declared):
        return cell
    text = fold(cell)
    if _NUMBER.fullmatch(text):
        return value_of(float(text.replace(",", ".")))
    return None if text in _EMPTY else _TRUTH.get(text, _COMMA.sub(", ", text))


def label_of(cell: Any) -> str:
    """A cell as the name of a group, person or item: as typed, but 1.0 is '1'."""
    if isinstance(cell, Real) and cell == R_MISSING:
        return ""
    whole = isinstance(cell, float | np.floating) and float(cell).is_integer()
    return str(int(cell)) if whole else str(cell).strip()


def has_levels(dtype: Any) -> bool:
    """Whether a column is a factor of the user's own, and not one that only serves to mark declared missing codes."""
    return isinstance(dtype, pd.CategoricalDtype) and not any(isinstance(own, Declared) for own in dtype.categories)


def fold(name: object) -> str:
    """A name without regard to letter case, spacing or the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def polars_if_used() -> ModuleType | None:
    """Whoever holds a Polars object has imported Polars, which is no dependency."""
    return sys.modules.get("polars")


def as_list(values: Any) -> list[Any]:
    """The values of an option that takes one or several."""
    if values is None:
        return []
    if isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    return list(values) if several else [values]
