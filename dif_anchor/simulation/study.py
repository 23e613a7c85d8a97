"""What a simulation study varies, and the seed of each of its data sets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from numbers import Real
from typing import NamedTuple

import numpy as np

from dif_anchor.backend import Backend
from dif_anchor.errors import DifAnchorError, is_whole
from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.method.settings import choice, threshold_grid
from dif_anchor.reading.cells import as_list
from dif_anchor.simulation.generator import Design

MAX_CONDITIONS = 1000
MAX_REPLICATIONS = 1_000_000


class Condition(NamedTuple):
    """The sizes and directions of DIF, as in `Design`."""

    a: float
    b: float
    c: float
    d_slope: float
    d_intercept: float


@dataclass(frozen=True, kw_only=True)
class Study:
    """Every combination of the listed DIF sizes and directions. The defaults are the paper's study.

    `design` gives all else: test length, sample sizes, and the distributions of traits and items.
    """

    a: Sequence[float] = (0.05, 0.2, 0.5)
    b: Sequence[float] = (0.1, 0.5, 0.8)
    c: Sequence[float] = (-1, 1)
    d_slope: Sequence[float] = (-1, 1)
    d_intercept: Sequence[float] = (-1, 1)
    design: Design = field(default_factory=Design)
    slope_thresholds: Sequence[float] = tuple(step / 50 for step in range(1, 21))
    intercept_thresholds: Sequence[float] = tuple(step / 20 for step in range(1, 21))
    replications: int = 200
    seed: int = 0
    intercept_rule: str = "paper"
    backend: str | Backend = "native"

    def __post_init__(self) -> None:
        slopes, intercepts = threshold_grid(self.slope_thresholds, self.intercept_thresholds)
        levels = {name: _levels(name, getattr(self, name)) for name in Condition._fields}
        grid = {"slope_thresholds": tuple(sorted(slopes)), "intercept_thresholds": tuple(sorted(intercepts))}
        rule = {"intercept_rule": choice("intercept rule", self.intercept_rule, INTERCEPT_RULES)}
        for name, value in (levels | grid | rule).items():
            object.__setattr__(self, name, value)
        if math.prod(map(len, levels.values())) > MAX_CONDITIONS:
            raise DifAnchorError(f"A study takes at most {MAX_CONDITIONS:,} conditions. List fewer levels.")
        if not is_whole(self.replications, 1, MAX_REPLICATIONS):
            raise DifAnchorError(f"replications must be from 1 to {MAX_REPLICATIONS:,}, not {self.replications!r}.")
        if not is_whole(self.seed, 0):
            raise DifAnchorError(f"The seed must be a whole number of at least 0, not {self.seed!r}.")
        for name in ("replications", "seed"):
            object.__setattr__(self, name, int(getattr(self, name)))
        for condition in self.conditions:
            self.design_of(condition)

    @property
    def conditions(self) -> list[Condition]:
        return [Condition(*levels) for levels in product(self.a, self.b, self.c, self.d_slope, self.d_intercept)]

    def design_of(self, condition: Condition) -> Design:
        return replace(self.design, **condition._asdict())

    def random_source(self, condition: Condition, replication: int) -> np.random.Generator:
        """Seeded by the condition's values, not its position, so a part of a study has the whole one's data."""
        key = np.array(condition, dtype="<f8").view("<u4").tolist()
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(*key, replication)))


def _levels(name: str, values: object) -> tuple[float, ...]:
    levels = as_list(values)
    if not levels or not all(isinstance(level, Real) for level in levels):
        raise DifAnchorError(f"{name} must list at least one number, not {values!r}.")
    # Adding zero turns -0.0, which has other bits and so another seed, into 0.0.
    return tuple(sorted({float(level) + 0.0 for level in levels}))
