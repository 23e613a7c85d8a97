"""Ready-made data with a known truth, beyond the paper's design. The tests and the benchmarks both draw from these."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Responses
from dif_anchor.reading.read import read_responses
from dif_anchor.simulation.drawing import (
    TrueItem,
    TruePartialCreditItem,
    answer,
    answer_binary,
    in_schools,
    random_items,
    with_gaps,
)

# By the name of the model to fit: the kind of item, and whether all slopes are 1.
TRUE_MODELS: dict[str, tuple[type[TrueItem], bool]] = {
    "2pl": (TruePartialCreditItem, False),
    "rasch": (TruePartialCreditItem, True),
    "grm": (TrueItem, False),
    "gpcm": (TruePartialCreditItem, False),
    "pcm": (TruePartialCreditItem, True),
}
MEAN_DIFFERENCE = 0.5
SD_RATIO = 1.2
SCHOOL_SIZE = 10
THREE_SETS = [frozenset(f"q{item:02}" for item in range(first, first + 4)) for first in (0, 4, 8)]


def items_of(rng: np.random.Generator, model: str, n_categories: list[int]) -> list[TrueItem]:
    kind, unit_slopes = TRUE_MODELS[model]
    return random_items(rng, n_categories, kind, unit_slopes=unit_slopes)


@dataclass(frozen=True)
class Scenario:
    """`persons` per group. The last `n_dif` items have DIF: all in intercept, and every other one in slope too.

    Each focal group, or each step of the covariate, has `MEAN_DIFFERENCE` and `SD_RATIO`.
    """

    model: str = "2pl"
    n_items: int = 24
    persons: int = 1000
    n_groups: int = 2
    schools: bool = False
    covariate: bool = False
    n_dif: int = 0
    intercept_dif: float = 0.8
    slope_dif: float = 0.5
    missing: float = 0.0

    def draw(self, rng: np.random.Generator) -> Responses:
        size = self.persons * self.n_groups
        groups = np.arange(size) // self.persons
        steps = rng.normal(size=size) if self.covariate else np.minimum(groups, 1.0)
        design: dict[str, Any] = {}
        if self.schools:
            # Every school holds all groups.
            design["unit"] = np.arange(size) % (size // SCHOOL_SIZE)
            standard, design["weights"] = in_schools(rng, design["unit"])
        else:
            standard = rng.normal(size=size)
        frame = self._answers(rng, steps, SD_RATIO**steps * standard)
        if self.covariate:
            return read_responses(frame.assign(x=steps), covariate="x", origin=0, step=1, **design)
        return read_responses(frame, group=groups, **design)

    def _answers(self, rng: np.random.Generator, steps: Floats, deviations: Floats) -> pd.DataFrame:
        n_categories = {"2pl": 2, "rasch": 2}.get(self.model, 4)
        slope_dif = 0.0 if TRUE_MODELS[self.model][1] else self.slope_dif
        columns = {}
        for position, item in enumerate(items_of(rng, self.model, [n_categories] * self.n_items)):
            has_dif = position >= self.n_items - self.n_dif
            # Slope DIF turns the curve about the group's mean.
            stretch = np.exp(-slope_dif * steps * has_dif * (position % 2))
            own = replace(item, shift=rng.normal(0, 0.7) + self.intercept_dif * steps * has_dif)
            traits = MEAN_DIFFERENCE * steps + stretch * deviations
            columns[f"item{position + 1:02}"] = with_gaps(rng, answer(rng, [own], traits), self.missing)[:, 0]
        return pd.DataFrame(columns)


def three_sets_in_groups(
    n_groups: int, persons: int, seed: int, dif: float = 1.0
) -> tuple[pd.DataFrame, Floats, Floats]:
    """A table with a `group` column, and each group's true mean and SD. Every third group has DIF."""
    rng = np.random.default_rng(seed)
    numbers = np.arange(n_groups)
    means = 0.6 * np.sin(numbers)
    sds = np.exp(0.15 * np.sin(2 * numbers))
    group = np.repeat(numbers, persons)
    shifts = dif * (group % 3 == 1)
    frame = _three_sets(rng, rng.normal(means[group], sds[group]), 0.6 * shifts, shifts, 0.0)
    return frame.assign(group=group), means, sds


def three_sets_over_age(persons: int, seed: int, curved: bool = False) -> pd.DataFrame:
    """Age has mean 40 and SD 10. In ten years the trait's mean grows by 0.4 and its log SD by 0.1.

    If `curved`, set 3's changing slopes multiply the trait's trend too, so its intercepts are not linear in age.
    """
    rng = np.random.default_rng(seed)
    x = rng.uniform(-(3**0.5), 3**0.5, persons)
    frame = _three_sets(rng, rng.normal(0.4 * x, np.exp(0.1 * x)), 0.35 * x, 0.6 * x, 0.0 if curved else 0.4 * x)
    return frame.assign(age=40 + 10 * x)


def _three_sets(
    rng: np.random.Generator, traits: Floats, log_slopes: Floats, shifts: Floats, pivots: float | Floats
) -> pd.DataFrame:
    """Set 1 has no DIF. Set 2 acts as if the trait were shifted. Set 3 has other slopes, turned about the pivots."""
    seen_by_set = traits, traits + shifts, pivots + (traits - pivots) * np.exp(log_slopes)
    slopes = np.tile([0.9, 1.1, 1.3, 1.5], 3)
    intercepts = np.linspace(-1, 1, 12)[np.arange(12) * 5 % 12]
    seen = np.column_stack(seen_by_set).repeat(4, axis=1)
    return pd.DataFrame(
        answer_binary(rng, slopes, intercepts, seen), columns=[f"q{at:02}" for at in range(12)], dtype=int
    )
