"""One sample's gradients under all its *weightings*: each replicate's weights, and last its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol, TypeAlias

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import Sample
from dif_anchor.model.likelihood import Likelihood, Point
from dif_anchor.model.trend import Trend
from dif_anchor_native.covariate import CovariateLikelihood, PersonPanel
from dif_anchor_native.design.nearby import CoarseGroup, Nearby
from dif_anchor_native.likelihood import GroupLikelihood


class Near(Protocol):
    """The gradients near a centre. They may all be off by the same."""

    def at_centre(self) -> Floats:
        """Under each weighting."""
        ...

    def gradients(self, curves: Floats, weightings: Indices) -> Floats:
        """At each row of curves under that weighting; NaN where the curves are impossible."""
        ...


Placing: TypeAlias = Callable[[Floats], Near]
"""Takes the centre's curves."""


def weightings_of(sample: Sample) -> Floats:
    """Persons x weightings."""
    assert sample.replicate_weights is not None
    return np.column_stack([sample.replicate_weights, sample.weights_or_ones])


def pattern_counts(likelihood: Likelihood, weights: Floats) -> Floats:
    """Weightings x patterns, from persons x weightings."""
    n_weightings = weights.shape[1]
    cells = likelihood.pattern_of[:, None] * n_weightings + np.arange(n_weightings)
    return np.ascontiguousarray(np.bincount(cells.ravel(), weights.ravel()).reshape(-1, n_weightings).T, dtype=float)


def recounted(likelihood: Likelihood, counts: Floats) -> Likelihood:
    """Persons of one pattern are alike, so they may as well share its count evenly."""
    return likelihood.reweighted((counts / np.bincount(likelihood.pattern_of))[likelihood.pattern_of])


def exactly(likelihood: Likelihood, counts: Floats) -> Placing:
    # Every step of every fit needs them, and a linear model's take longer to make than to evaluate.
    under = cache(lambda weighting: recounted(likelihood, counts[weighting]))
    return partial(_Exactly, likelihood, counts, under)


def quickly(likelihood: Likelihood, scores: Scores, counts: Floats) -> Placing:
    """To a few digits, if the likelihood allows that."""
    if isinstance(likelihood, GroupLikelihood):
        return _tilted(CoarseGroup.of(likelihood, scores), counts)
    if not isinstance(likelihood, CovariateLikelihood):
        return exactly(likelihood, counts)

    @cache
    def at_knots(panel: PersonPanel) -> list[Placing]:
        group, weights = panel.likelihood, counts[:, panel.persons].T
        by_knot = (pattern_counts(group, weights * polynomial[:, None]) for polynomial in panel.polynomials.T)
        if not isinstance(group, GroupLikelihood):
            return [exactly(group, own) for own in by_knot]
        coarse = CoarseGroup.of(group, scores[panel.persons])
        return [_tilted(coarse, own) for own in by_knot]

    def along_covariate(centre: Floats) -> Near:
        panels = likelihood.panels_for(likelihood.trend(centre))
        knots = np.concatenate([panel.knots for panel in panels])
        placings = [placing for panel in panels for placing in at_knots(panel)]
        pairs = zip(placings, likelihood.trend(centre).at(knots), strict=True)
        return _AlongCovariate(likelihood.trend, centre, knots, [placing(curves) for placing, curves in pairs])

    return along_covariate


def _tilted(coarse: CoarseGroup, counts: Floats) -> Placing:
    return partial(Nearby, coarse, counts, coarse.totals(counts))


@dataclass(frozen=True, eq=False)
class _Exactly:
    likelihood: Likelihood
    counts: Floats
    under: Callable[[int], Likelihood]
    """The likelihood under a weighting."""
    centre: Floats

    def at_centre(self) -> Floats:
        return self.counts @ self.likelihood.pattern_scores(self.centre)

    def gradients(self, curves: Floats, weightings: Indices) -> Floats:
        likelihood = self.likelihood
        if isinstance(likelihood, GroupLikelihood):
            return likelihood.gradients(curves, self.counts[weightings])
        points = [self.under(at)(own, False) for at, own in zip(weightings.tolist(), curves, strict=True)]
        return np.array([point.gradient if np.isfinite(point.value) else point.gradient * np.nan for point in points])


@dataclass(frozen=True, eq=False)
class _AlongCovariate:
    """Each of the centre's knots is a group, which takes all weightings at once."""

    trend_of: Callable[[Floats], Trend]
    centre: Floats
    knots: Floats
    groups: Sequence[Near]

    def at_centre(self) -> Floats:
        return self._by_rows(self.trend_of(self.centre), np.stack([each.at_centre() for each in self.groups], axis=1))

    def gradients(self, curves: Floats, weightings: Indices) -> Floats:
        trends = [self.trend_of(own) for own in curves]
        at_knots = np.stack([trend.at(self.knots) for trend in trends], axis=1)
        pairs = zip(self.groups, at_knots, strict=True)
        by_curves = np.stack([group.gradients(own, weightings) for group, own in pairs], axis=1)
        gradients = np.array([self._by_rows(*pair) for pair in zip(trends, by_curves, strict=True)])
        gradients[[not trend.possible for trend in trends]] = np.nan
        return gradients

    def _by_rows(self, trend: Trend, by_curves: Floats) -> Floats:
        """From any rows x knots x item curves."""
        totals = trend.terms_at(self.knots).T @ trend.by_coordinates(self.knots, by_curves)
        return trend.by_rows(Point(0.0, totals.reshape(*totals.shape[:-2], -1), None)).gradient
