"""The data-generating design of Pohl & Schulze (2020), with every number a parameter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dif_anchor.arrays import Floats, Indices
from dif_anchor.data.responses import MAX_ITEMS, MIN_ITEMS, NO_RESPONSE, Responses, Sample
from dif_anchor.errors import DifAnchorError, is_whole
from dif_anchor.simulation.drawing import answer_binary

GROUPS = ("A", "B")
MAX_CELLS = 500_000_000
_BATCH_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class Design:
    """Two groups, A (the reference) and B, and four sets of items. The defaults are the paper's, at its largest DIF.

    In the focal group, set 1 is unchanged; set 2 has `b` added to its intercepts; set 3 has `a * c`
    added to its log slopes; and set 4 has `a * c * d_slope` and `b * d_intercept` added to both.
    """

    a: float = 0.5
    b: float = 0.8
    c: float = 1
    d_slope: float = 1
    d_intercept: float = 1
    set_sizes: tuple[int, int, int, int] = (6, 6, 6, 6)
    persons: tuple[int, int] = (1000, 1000)
    means: tuple[float, float] = (-0.5, 0.5)
    sds: tuple[float, float] = (1.0, 1.0)
    slope_mean: float = 1.0
    slope_sd: float = 0.25
    """Slopes are normal, truncated to `slope_range`. An infinite SD makes them uniform on it."""
    slope_range: tuple[float, float] = (0.7, 1.5)
    intercept_mean: float = 0.0
    intercept_sd: float = 1.0
    missing_rate: float = 0.0
    """The share of responses that are missing completely at random."""

    def __post_init__(self) -> None:
        shifts = self.a, self.b, self.c, self.d_slope, self.d_intercept
        for name in ("set_sizes", "persons"):
            if all(is_whole(count, 0) for count in getattr(self, name)):
                object.__setattr__(self, name, tuple(map(int, getattr(self, name))))
        n_items = sum(self.set_sizes)
        demands = {
            "set_sizes must be four whole numbers, the first at least 1": _counts(self.set_sizes, 4, 0)
            and self.set_sizes[0] > 0,
            f"set_sizes must add up to between {MIN_ITEMS} and {MAX_ITEMS:,} items": MIN_ITEMS <= n_items <= MAX_ITEMS,
            "persons must be two whole numbers of at least 1": _counts(self.persons, 2, 1),
            f"persons times items must not exceed {MAX_CELLS:,}": sum(self.persons) * n_items <= MAX_CELLS,
            "a, b, c, d_slope and d_intercept must lie between -5 and 5": all(abs(shift) <= 5 for shift in shifts),
            "means must be two finite numbers": len(self.means) == 2 and all(map(math.isfinite, self.means)),
            "sds must be two positive numbers": len(self.sds) == 2 and all(0 < sd < math.inf for sd in self.sds),
            "slope_range must be two positive numbers, the lower first": len(self.slope_range) == 2
            and 0 < self.slope_range[0] <= self.slope_range[1] < math.inf,
            "slope_sd must be positive, and slope_mean finite": self.slope_sd > 0 and math.isfinite(self.slope_mean),
            "intercept_sd must be at least 0, and intercept_mean finite": 0 <= self.intercept_sd < math.inf
            and math.isfinite(self.intercept_mean),
            "missing_rate must be at least 0 and below 1": 0 <= self.missing_rate < 1,
        }
        for demand, met in demands.items():
            if not met:
                raise DifAnchorError(f"In the simulation design, {demand}.")

    @property
    def mean_difference(self) -> float:
        """The true difference, in the reference group's standard deviations."""
        return (self.means[1] - self.means[0]) / self.sds[0]

    @property
    def variance_ratio(self) -> float:
        return (self.sds[1] / self.sds[0]) ** 2


def _counts(values: Sequence[int], length: int, least: int) -> bool:
    return len(values) == length and all(is_whole(value, least) for value in values)


@dataclass(frozen=True, eq=False)
class SimulatedData:
    """Responses with their truth. `slopes` and `intercepts` are groups x items; `sets` runs from 1 to 4."""

    responses: Responses
    sets: Indices
    slopes: Floats
    intercepts: Floats

    def frame(self) -> pd.DataFrame:
        """The responses as a user would hold them: a `group` column, then a column per item."""
        scores = np.concatenate([sample.scores for sample in self.responses.samples]).astype(np.int64)
        gaps = scores == NO_RESPONSE
        frame = pd.DataFrame(np.where(gaps, np.nan, scores) if gaps.any() else scores, columns=self.responses.items)
        frame.insert(0, "group", np.repeat(GROUPS, list(self.responses.persons.values())))
        return frame


def generate(design: Design | None = None, seed: int | Sequence[int] | np.random.Generator = 0) -> SimulatedData:
    """Draw item parameters, then persons, then their responses."""
    design, rng = design or Design(), np.random.default_rng(int(seed) if is_whole(seed, 0) else seed)
    sets = np.repeat(np.arange(4), design.set_sizes)
    log_slope_shifts = design.a * design.c * np.array([0, 0, 1, design.d_slope])[sets]
    intercept_shifts = design.b * np.array([0, 1, 0, design.d_intercept])[sets]
    slopes = _draw_slopes(design, rng.random(len(sets))) * np.exp(np.outer([0, 1], log_slope_shifts))
    intercepts = rng.normal(design.intercept_mean, design.intercept_sd, len(sets)) + np.outer([0, 1], intercept_shifts)
    samples = []
    for group, label in enumerate(GROUPS):
        traits = rng.normal(design.means[group], design.sds[group], design.persons[group])
        scores = np.empty((len(traits), len(sets)), dtype=np.int8)
        for rows in (slice(first, first + _BATCH_ROWS) for first in range(0, len(traits), _BATCH_ROWS)):
            scores[rows] = answer_binary(rng, slopes[group], intercepts[group], traits[rows])
            if design.missing_rate:
                scores[rows][rng.random(scores[rows].shape) < design.missing_rate] = NO_RESPONSE
        samples.append(Sample(label, scores[scores.max(axis=1) != NO_RESPONSE]))
    items = tuple(f"item{number + 1:0{len(str(len(sets)))}}" for number in range(len(sets)))
    return SimulatedData(Responses(items, tuple(samples), ((0, 1),) * len(sets)), sets + 1, slopes, intercepts)


def _draw_slopes(design: Design, uniform: Floats) -> Floats:
    low, high = design.slope_range
    if math.isinf(design.slope_sd):
        return low + uniform * (high - low)
    below, above = ndtr((np.array(design.slope_range) - design.slope_mean) / design.slope_sd)
    slopes: Floats = design.slope_mean + design.slope_sd * ndtri(below + uniform * (above - below))
    return slopes.clip(low, high)
