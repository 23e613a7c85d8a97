"""Evenly spaced standard-normal quadrature, as fine as the items demand."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from dif_anchor.arrays import Floats

_START_REACH = 6.0
MAX_REACH = 24.0
# Expected persons at the outermost nodes. What lies beyond them is less, and bounds the error.
_EDGE_PERSONS = 1e-4
IMPOSSIBLE_SLOPE = 60.0
# The trapezoid rule errs by about exp(-2 pi^2 r^2) on a posterior whose SD is r spacings, and by
# about exp(-2 pi^2 / (slope * spacing)) on a logistic curve. These hold both near 1e-7 per person.
_SPACINGS_PER_SD = 0.9
_SLOPE_TIMES_SPACING = 0.9
_WIDEST_SPACING = 0.5
_ROUNDING = 1e-13

Answer = TypeVar("Answer")


@dataclass(frozen=True, eq=False)
class Quadrature:
    nodes: Floats
    log_weights: Floats
    powers: Floats
    """Rows z^0, z^1 and z^2."""

    @cached_property
    def reach(self) -> float:
        return float(max(-self.nodes[0], self.nodes[-1]))

    @cached_property
    def spacing(self) -> float | None:
        """None unless the nodes are evenly spaced."""
        gaps = np.diff(self.nodes)
        return float(gaps[0]) if np.ptp(gaps) < _ROUNDING else None

    @cached_property
    def by_line(self) -> Floats:
        """Nodes x (z, 1): a logit's derivatives by its line's slope and offset."""
        return np.ascontiguousarray(self.powers[1::-1].T)


@dataclass
class Reach:
    """How far one sample's grid extends. It only ever grows."""

    extent: float = _START_REACH

    def cover(self, evaluate: Callable[[float], tuple[Answer, float]]) -> Answer:
        """Widen the grid until it holds everybody. `evaluate` also gives the expected persons at its ends."""
        while True:
            answer, at_edges = evaluate(self.extent)
            if not at_edges > _EDGE_PERSONS or self.extent >= MAX_REACH:
                return answer
            self.extent += 1


def grid_for(information: float, steepest: float, reach: float, *, square: bool = False) -> Quadrature:
    """A grid on [-reach, reach] for items that give at most this much information about anybody.

    A `square` one has enough nodes to fill the last of its rows, so that nearby curves mostly get the same.
    """
    density = max(_SPACINGS_PER_SD * math.sqrt(1 + information), steepest / _SLOPE_TIMES_SPACING, 1 / _WIDEST_SPACING)
    size = math.ceil(2 * reach * density) + 1
    if square:
        size += -size % math.ceil(size**0.5)
    return _grid(size, reach)


@lru_cache(maxsize=256)
def _grid(size: int, reach: float) -> Quadrature:
    nodes, spacing = np.linspace(-reach, reach, size, retstep=True)
    log_weights = math.log(spacing / math.sqrt(2 * math.pi)) - nodes**2 / 2
    return Quadrature(nodes, log_weights, nodes ** np.arange(3.0)[:, None])
