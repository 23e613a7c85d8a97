"""The marginal log-likelihood of items whose curves change with a covariate, as a sum of groups' likelihoods.

Persons with the same value are a group. Where there are many values, they are cut into panels. Within a panel, the
log-likelihood l(y, x) of any answers y is so smooth in x that a polynomial through a few *knots* gives it:

    l(y, x) = sum over knots k of L_k(x) l(y, x_k),    with Lagrange's polynomials L_k.

So each knot is a group in which everybody of the panel takes part, with the weight L_k(x). The knots are Gauss's for
the panel's own values, which makes the errors cancel in the sum.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.fitting.objective import Mapper
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Likelihood, Point
from dif_anchor.model.trend import Trend
from dif_anchor_native.shapes import Maker

# The bound on one person's error. Estimates then move by less than about as many standard errors.
_TOLERANCE = 1e-5
# How far, in SDs of the covariate, l stays analytic off the real line. Steeper trends take a later, finer entry.
_REACHES = (4.0, 2.0, 1.0, 0.5, 0.25)
_WIDTHS_PER_REACH = (2.0, 1.0, 0.5, 0.25, 0.1, 0.03)
# What a group costs before its first answer, counted in answers. Its tables and information grow with pairs of items.
_OVERHEAD, _OVERHEAD_PER_PAIR = 15_000, 5
_FARTHEST_SDS = 3.0
# Knots are summed in batches, whose informations have this many entries, or which have this many knots.
_ENTRIES_AT_ONCE, _FEWEST_AT_ONCE = 3_000_000, 6


@dataclass(frozen=True, eq=False)
class PersonPanel:
    """Some persons, their likelihood as one group, its knots, and persons x knots of Lagrange's polynomials."""

    persons: Indices
    likelihood: Likelihood
    knots: Floats
    polynomials: Floats


class _PersonPanels:
    """One sample's panels for each of `_REACHES`, made when first needed. All weightings of the sample share them."""

    def __init__(self, make: Maker, scores: Scores, steps: Floats) -> None:
        self._make = make
        self._scores = scores
        self._steps = steps
        self._levels, self._level_of = np.unique(steps, return_inverse=True)
        self._sd = float(steps.std())
        self._ends = (steps.mean() + _FARTHEST_SDS * self._sd * np.array([-1, 1])).clip(steps.min(), steps.max())
        self._made: dict[float, list[PersonPanel]] = {}

    def reach_for(self, trend: Trend) -> float:
        """A logistic curve has poles pi logits off the real line, and a normal integral ends at pi / 4 in log scale."""
        origin, step, *bend = trend.coordinates
        rates = np.abs(step - origin + 2 * self._ends[:, None] * sum(bend)).max(axis=0) * self._sd
        fastest = float((rates * np.where(trend.logged, 4, 1)).max()) / math.pi
        return next((reach for reach in _REACHES if reach * fastest <= 1), _REACHES[-1])

    def __getitem__(self, reach: float) -> list[PersonPanel]:
        if reach not in self._made:
            self._made[reach] = list(self._cheapest(reach))
        return self._made[reach]

    def _cheapest(self, reach: float) -> Iterator[PersonPanel]:
        """Narrow panels need fewer knots, but there are more of them, and fewer persons in one share their answers."""
        plans = [(np.arange(len(self._levels)), 1), *(self._plan(reach, width) for width in _WIDTHS_PER_REACH)]
        panel_of_level, n_knots = min(plans, key=lambda plan: self._cost(*plan))
        panel_of = panel_of_level[self._level_of]
        order = panel_of.argsort(kind="stable")
        for persons in np.split(order, np.bincount(panel_of).cumsum()[:-1]):
            knots, polynomials = _gauss_knots(self._steps[persons], n_knots)
            yield PersonPanel(persons, self._make(self._scores[persons], None), knots, polynomials)

    def _plan(self, reach: float, width: float) -> tuple[Indices, int]:
        """Each level's panel, and the knots in one. Every knot divides the error by Bernstein's rho."""
        span = self._levels[-1] - self._levels[0]
        count = math.ceil(span / (width * reach * self._sd))
        positions = np.minimum((self._levels - self._levels[0]) / span * count, count - 1).astype(np.intp)
        log_rho = math.asinh(2 * reach * self._sd * count / span)
        return np.unique(positions, return_inverse=True)[1], math.ceil(-math.log(_TOLERANCE) / log_rho)

    def _cost(self, panel_of_level: Indices, n_knots: int) -> float:
        n_levels = np.bincount(panel_of_level)
        size, n_items = self._scores.shape
        n_patterns = np.bincount(np.unique(panel_of_level[self._level_of] * size + self._pattern_of) // size)
        overhead = _OVERHEAD + _OVERHEAD_PER_PAIR * n_items**2
        return float(np.minimum(n_levels, n_knots) @ (n_patterns * n_items + overhead))

    @cached_property
    def _pattern_of(self) -> Indices:
        return self._make(self._scores, None).pattern_of


def _gauss_knots(steps: Floats, most: int) -> tuple[Floats, Floats]:
    """The knots of Gauss's rule for these values, by Golub and Welsch (1969), and `PersonPanel.polynomials`."""
    levels = np.unique(steps)
    if len(levels) <= most:
        return levels, (steps[:, None] == levels).astype(float)
    standard = (2 * steps - levels[0] - levels[-1]) / (levels[-1] - levels[0])
    orthonormal = np.linalg.qr(np.polynomial.chebyshev.chebvander(standard, most - 1))[0]
    knots, axes = np.linalg.eigh(orthonormal.T * steps @ orthonormal)
    polynomials = orthonormal @ axes
    return knots, polynomials * polynomials.sum(axis=0)


class CovariateLikelihood:
    """A `Likelihood` over the curves at the origin, and then those one step on. Each person is a pattern."""

    def __init__(self, panels: _PersonPanels, weights: Floats, layout: Layout, mapper: Mapper) -> None:
        self.pattern_of = np.arange(len(weights))
        self._panels = panels
        self._weights = weights
        self._layout = layout
        self._mapper = mapper
        self._groups: dict[float, list[Likelihood]] = {}

    @classmethod
    def of(
        cls, make: Maker, scores: Scores, steps: Floats, weights: Floats, layout: Layout, mapper: Mapper = map
    ) -> "CovariateLikelihood":
        return cls(_PersonPanels(make, scores, steps), weights, layout, mapper)

    def reweighted(self, weights: Floats) -> "CovariateLikelihood":
        return CovariateLikelihood(self._panels, weights, self._layout, self._mapper)

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._summed(curves, lambda group, own: group(own, information))

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self._summed(curves, lambda group, own: group.roughly(own))

    def trend(self, curves: Floats) -> Trend:
        return Trend(self._layout, curves.reshape(2, -1))

    def panels_for(self, trend: Trend) -> list[PersonPanel]:
        return self._panels[self._panels.reach_for(trend)]

    def pattern_scores(self, curves: Floats) -> Floats:
        trend = self.trend(curves)
        scores = np.empty((len(self._weights), len(curves)))
        for panel in self.panels_for(trend):
            by_curves = [panel.likelihood.pattern_scores(own) for own in trend.at(panel.knots)]
            at_knots = trend.by_coordinates(panel.knots, np.stack(by_curves, axis=1))[panel.likelihood.pattern_of]
            totals = (trend.terms_at(panel.knots).T * panel.polynomials[:, None]) @ at_knots
            scores[panel.persons] = trend.by_rows(Point(0.0, totals.reshape(len(totals), -1), None)).gradient
        return scores

    def _summed(self, curves: Floats, evaluate: Callable[[Likelihood, Floats], Point[Floats]]) -> Point[Floats]:
        trend = self.trend(curves)
        impossible = Point[Floats](-np.inf, np.zeros_like(curves), None)
        if not trend.possible:
            return impossible
        reach = self._panels.reach_for(trend)
        knots = np.concatenate([panel.knots for panel in self._panels[reach]])
        groups, at_knots = self._at_knots(reach), trend.at(knots)
        total = None
        size = max(_ENTRIES_AT_ONCE // trend.width**2, _FEWEST_AT_ONCE)
        for own in (slice(first, first + size) for first in range(0, len(knots), size)):
            points: list[Point[Floats]] = list(self._mapper(evaluate, groups[own], at_knots[own]))
            if not np.isfinite([point.value for point in points]).all():
                return impossible
            part = trend.summed(knots[own], points)
            total = part if total is None else _plus(total, part)
        assert total is not None
        return trend.by_rows(total)

    def _at_knots(self, reach: float) -> list[Likelihood]:
        if reach not in self._groups:
            self._groups[reach] = [
                panel.likelihood.reweighted(self._weights[panel.persons] * polynomial)
                for panel in self._panels[reach]
                for polynomial in panel.polynomials.T
            ]
        return self._groups[reach]


def _plus(one: Point[Floats], other: Point[Floats]) -> Point[Floats]:
    information = None if one.information is None or other.information is None else one.information + other.information
    return Point(one.value + other.value, one.gradient + other.gradient, information)
