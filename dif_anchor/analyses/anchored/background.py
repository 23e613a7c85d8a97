"""Background variables as the predictors of a latent regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats, Indices
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.cells import label_of
from dif_anchor.text import counted, listing

MAX_LEVELS = 200
MAX_PREDICTORS = 1000


@dataclass(frozen=True, eq=False)
class Predictors:
    """Of some persons. Categories are kept as numbers, and spread into columns only for a few persons at a time."""

    numeric: Floats
    """Persons x columns, standardised. The first column is the constant."""
    levels: Indices
    """Persons x categorical variables: each person's level, numbered across all variables."""
    shares: Floats
    """The share of persons at each level."""

    @property
    def width(self) -> int:
        return int(self.numeric.shape[1]) + len(self.shares)

    @property
    def n_coefficients(self) -> int:
        """The levels of each variable add up to the constant."""
        return self.width - int(self.levels.shape[1])

    def take(self, persons: slice) -> "Predictors":
        return Predictors(self.numeric[persons], self.levels[persons], self.shares)

    def largest(self, coefficients: Floats) -> float:
        """The largest prediction in size."""
        of_numeric, of_levels = np.split(coefficients, [self.numeric.shape[1]])
        predictions = self.numeric @ of_numeric + of_levels[self.levels].sum(axis=1) - of_levels @ self.shares
        return float(np.abs(predictions).max())

    def matrix(self) -> Floats:
        """Persons x `width`."""
        indicators = np.zeros((len(self.levels), len(self.shares)))
        np.put_along_axis(indicators, self.levels, 1, axis=1)
        return np.hstack([self.numeric, indicators - self.shares])


@dataclass(frozen=True, eq=False)
class Background:
    """Each array has an entry per row of the input."""

    numeric: tuple[Floats, ...] = ()
    """NaN in a gap."""
    categorical: tuple[Indices, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.numeric or self.categorical)

    def predictors(self, rows: Indices, further: Floats | None) -> Predictors:
        """For the persons in these rows, without the variables that are constant there. `further` adds columns."""
        numeric = [*(own[rows] for own in self.numeric), *(() if further is None else further.T)]
        categorical = [*(own[rows] for own in self.categorical), *(np.isnan(own) for own in numeric)]
        numbered = [pd.factorize(own, sort=True)[0] for own in categorical if own.min() < own.max()]
        counts = [np.bincount(own) for own in numbered]
        firsts = np.cumsum([0, *map(len, counts)])[:-1]
        return Predictors(
            np.column_stack([np.ones(len(rows)), *(_standardised(own) for own in numeric if _varies(own))]),
            np.array(numbered, dtype=np.intp).reshape(-1, len(rows)).T + firsts,
            np.concatenate([[], *counts]) / len(rows),
        )


def _varies(values: Floats) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def _standardised(values: Floats) -> Floats:
    """A gap takes the mean. Its own category then gives it a mean of its own."""
    return np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))


def background_of(condition: Any, index: "pd.Index[Any]", scored: Indices, n_patterns: int | None) -> Background:
    """`index` and `n_patterns` are the responses'. Of the rows in `index`, `scored` get plausible values."""
    if condition is None:
        return Background()
    if not isinstance(condition, pd.DataFrame | pd.Series):
        raise DifAnchorError(
            "condition= takes a pandas DataFrame with a row per person and a column per background variable, such as "
            f"data[['age', 'school_type']], not a {type(condition).__name__}."
        )
    frame = pd.DataFrame(condition)
    frame = _aligned(frame, index, scored, repeated=len(frame) == n_patterns)
    numeric: dict[int, Floats] = {}
    categorical: dict[int, Indices] = {}
    gaps = []
    for at, (name, column) in enumerate(frame.infer_objects().items()):
        if n_gaps := int(column.iloc[scored].isna().sum()):
            gaps.append(f"{name} ({counted(n_gaps, 'person')})")
        if pd.api.types.is_any_real_numeric_dtype(column):
            numeric[at] = _numbers(str(name), column)
        else:
            categorical[at] = _levels(str(name), column)
    width = len(numeric) + sum(int(levels.max()) for levels in categorical.values())
    if width > MAX_PREDICTORS:
        raise DifAnchorError(
            f"condition= (--condition) makes {width:,} predictors; the limit is {MAX_PREDICTORS:,}. Keep the variables "
            "that you will analyse, and replace the others by their first principal components."
        )
    kinds = {"as numbers, with straight lines": list(numeric), "as categories": list(categorical)}
    used = "; ".join(f"{listing(frame.columns[own], 30)} {kind}" for kind, own in kinds.items() if own)
    notes = [Note("conditioned", f"Within each group, the plausible values are conditioned on {used}.")] * bool(used)
    if gaps:
        notes.append(Note("background_gaps", f"A gap counts as a category of its own in {listing(gaps, 30)}."))
    return Background(tuple(numeric.values()), tuple(categorical.values()), tuple(notes))


def _numbers(name: str, column: "pd.Series[Any]") -> Floats:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        raise DifAnchorError(f"The background variable {name} holds an infinite value. Correct it, or leave a gap.")
    return values


def _levels(name: str, column: "pd.Series[Any]") -> Indices:
    """A gap is the level -1."""
    levels, distinct = pd.factorize(column)
    if len(distinct) > MAX_LEVELS:
        raise DifAnchorError(
            f"The background variable {name} is not numeric and has {len(distinct):,} different values, such as "
            f"{listing(map(repr, map(str, distinct[:3])))}; a categorical one may have {MAX_LEVELS}. Turn it into "
            "numbers, join categories, or leave it out. For schools, give each school's mean score."
        )
    return np.asarray(levels, dtype=np.intp)


def _aligned(frame: pd.DataFrame, index: "pd.Index[Any]", scored: Indices, *, repeated: bool) -> pd.DataFrame:
    """With a row for each of the input: by the persons' labels where both have some, and else by position.

    If `repeated`, a row stands for all persons with its label.
    """
    names = [name for name in index.names if name is not None]
    if len(names) == index.nlevels and set(names) <= set(frame.columns):
        frame = frame.set_index(names)
    if frame.index.equals(index):
        return frame
    if not repeated and len(frame) == len(index) and _by_position(frame.index, index):
        return frame
    ours, theirs = _as_text(index), _as_text(frame.index)
    if not (theirs.is_unique and (repeated or ours.is_unique)) or (names and not any(frame.index.names)):
        raise DifAnchorError(
            f"condition= has {counted(len(frame), 'row')} and the responses {len(index):,}, and no labels match "
            "them one to one. Give both the same rows, or read the responses with id= and keep that column in "
            "condition=."
        )
    positions = theirs.get_indexer(ours)
    if len(absent := scored[positions[scored] < 0]):
        raise DifAnchorError(
            f"condition= has no row for {counted(len(absent), 'person')}: {listing(index[absent[:4]], 3)}. Add "
            "them, with gaps where nothing is known."
        )
    return frame.iloc[positions]


def _by_position(theirs: "pd.Index[Any]", ours: "pd.Index[Any]") -> bool:
    """Whether the labels of as many rows say nothing about who is who. Row numbers are never taken for ids."""
    if any(ours.names):
        return not any(theirs.names) and theirs.is_monotonic_increasing
    counted_rows = pd.RangeIndex(len(ours))
    reordered = not any(theirs.names) and theirs.nlevels == 1 and counted_rows.isin(theirs).all()
    return (ours.equals(counted_rows) and not reordered) or (
        theirs.equals(counted_rows) and not counted_rows.isin(ours.to_flat_index()).all()
    )


def _as_text(index: "pd.Index[Any]") -> "pd.Index[Any]":
    """A file's ids are kept as typed, while pandas reads them as numbers."""
    levels = [map(label_of, index.get_level_values(level).tolist()) for level in range(index.nlevels)]
    return pd.Index(["\0".join(labels) for labels in zip(*levels, strict=True)], dtype=object)
