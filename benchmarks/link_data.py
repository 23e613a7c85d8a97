"""The simulated data of the studies of `link`: patterns of DIF, and the groups that answer under them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import dif_anchor as da
from dif_anchor.simulation.drawing import TrueItem, answer, as_frame, in_schools

SHIFT, FLATTER = 0.6, -0.4


def _in_sets(*shares):
    """Sets that are harder, flatter, or both. The shares are of 24 items; the rest is clean."""

    def dif(rng, n_items):
        sizes = [round(share * n_items / 24) for share in shares]
        kinds = np.repeat([0, 1, 2, 3], [n_items - sum(sizes), *sizes])
        return np.array([0, SHIFT, 0, SHIFT])[kinds], np.array([0, 0, FLATTER, FLATTER])[kinds]

    return dif


def _one_by_one(share, most, slope_sd):
    def dif(rng, n_items):
        shifted = np.arange(n_items) >= n_items - round(share * n_items / 24)
        return shifted * rng.uniform(0.3, most, n_items), shifted * rng.normal(0, slope_sd, n_items)

    return dif


# Each gives the focal group's shifts of the intercepts and of the log slopes.
PATTERNS = {
    "No DIF": _in_sets(0, 0, 0),
    "Sets of 15 (clean), 3, 3, 3": _in_sets(3, 3, 3),
    "8 items, each its own shift": _one_by_one(8, 1.2, 0.25),
    "Sets of 10 (clean), 5, 5, 4": _in_sets(5, 5, 4),
    "14 items, each its own shift": _one_by_one(14, 1.5, 0.3),
    "Every item a little": lambda rng, n_items: (rng.normal(0, 0.3, n_items), rng.normal(0, 0.1, n_items)),
    "16 items, one shift": _in_sets(16, 0, 0),
}


@dataclass(frozen=True)
class TwoGroups:
    pattern: str
    persons: tuple[int, int] = (1000, 1000)
    n_items: int = 24
    n_categories: int = 2
    difference: float = 1.0
    schools: int = 0
    """Per group. Their pupils share a fifth of the trait's variance, and a lognormal weight."""

    def draw(self, rng):
        """The responses, and the items without DIF. Items are named at random, since names settle ties."""
        shifts, log_slopes = PATTERNS[self.pattern](rng, self.n_items)
        items = _items(rng, self.n_items, self.n_categories)
        tests = items, [item.with_dif(*dif) for item, *dif in zip(items, shifts, log_slopes, strict=True)]
        order, parts = rng.permutation(self.n_items), []
        for label, test, size, side in zip("AB", tests, self.persons, (-0.5, 0.5), strict=True):
            traits, design = rng.normal(size=size), {}
            if self.schools:
                school = np.arange(size) % self.schools
                traits, weights = in_schools(rng, school)
                design = {"school": [f"{label}{each}" for each in school], "weight": weights}
            scores = answer(rng, test, traits + side * self.difference)
            parts.append(as_frame(scores[:, order]).assign(group=label, **design))
        columns = {"unit": "school", "weights": "weight"} if self.schools else {}
        responses = da.read_responses(pd.concat(parts, ignore_index=True), "group", groups=["A", "B"], **columns)
        clean = ((shifts == 0) & (log_slopes == 0))[order]
        return responses, [item for item, is_clean in zip(responses.items, clean, strict=True) if is_clean]


@dataclass(frozen=True)
class ManyGroups:
    share: float = 0.0
    """Of each group's items, drawn anew, that are shifted by 0.4 to 1.2 in the group's own direction."""
    scatter: float = 0.0
    """The SD of a further shift in every cell."""
    n_groups: int = 20
    n_items: int = 20
    persons: int = 1000

    def draw(self, rng):
        """The responses, the groups' means about their average in SDs of an average group, and the shifted cells."""
        items, shape = _items(rng, self.n_items, 2), (self.n_groups, self.n_items)
        shifted = rng.random(shape).argsort(axis=1) < round(self.share * self.n_items)
        directions = rng.choice([-1, 1], (self.n_groups, 1))
        shifts = shifted * directions * rng.uniform(0.4, 1.2, shape) + rng.normal(0, self.scatter, shape)
        means, sds = rng.normal(0, 0.5, self.n_groups), rng.lognormal(0, 0.1, self.n_groups)
        parts = []
        for group, own in enumerate(shifts):
            test = [item.with_dif(shift) for item, shift in zip(items, own, strict=True)]
            traits = rng.normal(means[group], sds[group], self.persons)
            parts.append(as_frame(answer(rng, test, traits)).assign(group=f"g{group + 1:03}"))
        responses = da.read_responses(pd.concat(parts, ignore_index=True), "group")
        return responses, (means - means.mean()) / np.exp(np.log(sds).mean()), shifted


def _items(rng, n_items, n_categories):
    """Slopes as in the paper's simulation: normal about 1 with SD 0.25, and kept from 0.7 to 1.5."""
    slopes = rng.normal(1, 0.25, 10 * n_items)
    slopes = slopes[(slopes > 0.7) & (slopes < 1.5)][:n_items]
    if n_categories == 2:
        return [TrueItem(slope, rng.normal()) for slope in slopes]
    steps = 1.1 * (np.arange(n_categories - 1) - (n_categories - 2) / 2)
    return [TrueItem(1.5 * slope, rng.normal(0, 0.6) + steps) for slope in slopes]
