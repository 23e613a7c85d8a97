"""Data that a 2PL or graded model with a normal trait does not fit, each with the truth and the model that does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Responses
from dif_anchor.reading.read import read_responses
from dif_anchor.simulation.drawing import TrueItem, answer, answer_in_groups, as_frame, random_items

DIFFERENCE = 0.5


@dataclass(frozen=True, eq=False)
class Drawn:
    """A user's table, with a column `group` or else `x`; and the true difference, or the trend's slope at 0."""

    frame: pd.DataFrame
    difference: float

    def read(self, **keywords: object) -> Responses:
        role = {"group": "group"} if "group" in self.frame else {"covariate": "x", "origin": 0, "step": 1}
        return read_responses(self.frame, items="q*", **role, **keywords)  # type: ignore[arg-type]


def _spread_out(rng: np.random.Generator, n_items: int, n_categories: int, guessing: float = 0.0) -> list[TrueItem]:
    """Items whose difficulties vary as in a school test."""
    items = random_items(rng, [n_categories] * n_items, guessing=guessing)
    return [item.with_dif(shift=rng.normal(0, 0.9)) for item in items]


def _two_groups(rng: np.random.Generator, items: list[TrueItem], reference: Floats, focal: Floats) -> pd.DataFrame:
    return answer_in_groups(rng, {"A": (items, reference), "B": (items, focal)})


def sound(rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 2, n_dif: int = 0) -> Drawn:
    """The model holds. The first `n_dif` items are 0.6 logits harder in the focal group."""
    items = _spread_out(rng, n_items, n_categories)
    shifted = [item.with_dif(shift=0.6 * (at < n_dif)) for at, item in enumerate(items)]
    groups = {"A": (items, rng.normal(size=persons)), "B": (shifted, rng.normal(DIFFERENCE, 1, persons))}
    return Drawn(answer_in_groups(rng, groups), DIFFERENCE)


def guessing(rng: np.random.Generator, persons: int, n_items: int) -> Drawn:
    """Multiple-choice items like those of TIMSS, and a focal group that is 1 to 1.5 SDs weaker."""
    slopes = rng.lognormal(np.log(1.9), 0.25, n_items)
    intercepts = slopes * rng.normal(0.1, 0.6, n_items)
    chances = rng.uniform(0.1, 0.3, n_items)
    items = [TrueItem(a, b, guessing=c) for a, b, c in zip(slopes, intercepts, chances, strict=True)]
    difference = -rng.uniform(1, 1.5)
    return Drawn(_two_groups(rng, items, rng.normal(size=persons), rng.normal(difference, 1, persons)), difference)


def floor(rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 4) -> Drawn:
    """In each group, 30% to 50% of the persons give the lowest answer to everything. The others differ."""
    items = _spread_out(rng, n_items, n_categories)
    frame = _two_groups(rng, items, rng.normal(size=persons), rng.normal(DIFFERENCE, 1, persons))
    at_floor = rng.random(2 * persons) < np.repeat(rng.uniform(0.3, 0.5, 2), persons)
    frame.loc[at_floor, frame.columns != "group"] = 0
    return Drawn(frame, DIFFERENCE)


def skew(rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 2) -> Drawn:
    """The focal group's trait is exponential, with an SD of 1."""
    focal = rng.exponential(size=persons) - 1 + DIFFERENCE
    return Drawn(_two_groups(rng, _spread_out(rng, n_items, n_categories), rng.normal(size=persons), focal), DIFFERENCE)


def scales(
    rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 2, n_scales: int = 2, r: float = 0.5
) -> Drawn:
    """The items take turns in measuring several traits, which correlate `r`."""
    traits = np.sqrt(r) * rng.normal(size=(2 * persons, 1)) + np.sqrt(1 - r) * rng.normal(size=(2 * persons, n_scales))
    traits[persons:] += DIFFERENCE
    scores = answer(rng, _spread_out(rng, n_items, n_categories), traits[:, np.arange(n_items) % n_scales])
    return Drawn(as_frame(scores).assign(group=np.repeat(["A", "B"], persons)), DIFFERENCE)


def _along(rng: np.random.Generator, x: Floats, items: list[TrueItem], slope: float, bend: float = 0.0) -> Drawn:
    frame = as_frame(answer(rng, items, slope * x + bend * x**2 + rng.normal(size=len(x))))
    return Drawn(frame.assign(x=x), slope)


def straight(rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 2) -> Drawn:
    """The model holds along a covariate."""
    return _along(rng, rng.normal(size=persons), _spread_out(rng, n_items, n_categories), DIFFERENCE)


def inverted_u(rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 2) -> Drawn:
    """The trait's mean peaks at a covariate's origin, which lies below its middle."""
    x = rng.uniform(-1.5, 2.5, persons)
    return _along(rng, x, _spread_out(rng, n_items, n_categories), 0.0, bend=-0.3)


def slope_dif(rng: np.random.Generator, persons: int, n_items: int, n_categories: int = 2) -> Drawn:
    """Along a covariate, the log slopes of the last third of the items rise by 0.4 a step."""
    x = rng.normal(size=persons)
    items = _spread_out(rng, n_items, n_categories)
    steeper = [item.with_dif(log_slope=0.4 * x * (at >= n_items * 2 / 3)) for at, item in enumerate(items)]
    return _along(rng, x, steeper, DIFFERENCE)
