"""A group's likelihood under a trait that is not normal, built on its likelihood under a normal one.

The shape's parameters follow the items' curves.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Self, TypeAlias

import numpy as np
from scipy.special import expit, log_expit, logit

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import given
from dif_anchor.model.families import family_of
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Likelihood, Point
from dif_anchor.model.posterior import integrate
from dif_anchor.model.quadrature import grid_for
from dif_anchor.model.traits import FLEXIBLE, FLOOR, Flexible, all_lowest, chance_of_floor, flexible
from dif_anchor_native.guessing import GuessingLikelihood
from dif_anchor_native.likelihood import GroupLikelihood
from dif_anchor_native.start import starting_curves

# Of the log weights, for the gradient's derivative by them. It balances rounding against curvature.
_NUDGE = 1e-6
_FLOOR_REACH = 9.0
_KEEP_EVERY = 10

Maker: TypeAlias = Callable[[Scores, Floats | None], Likelihood]
"""From scores and weights, their likelihood under a normal trait."""


def shaped_likelihood(make: Maker, scores: Scores, weights: Floats | None, layout: Layout) -> Likelihood:
    if layout.family.trait == FLOOR.name:
        return FloorLikelihood(make, scores, weights, layout)
    normal = make(scores, weights)
    if layout.family.trait == FLEXIBLE.name:
        assert isinstance(normal, GroupLikelihood | GuessingLikelihood)
        return FlexibleLikelihood(normal, weights)
    return normal


def shaped_starts(scores: Scores, layout: Layout) -> list[Floats]:
    """`starting_curves` and the shape's. Persons at a floor would make all items look steep, so most are left out."""
    of_items = replace(layout, family=family_of(layout.family.item_model))
    shape = layout.typical[len(of_items.items) :]
    if layout.family.trait == FLOOR.name:
        lowest = all_lowest(scores)
        # Some stay in, as above the floor such answers occur too.
        kept = ~lowest
        kept[np.flatnonzero(lowest)[::_KEEP_EVERY]] = True
        shape = np.full(1, logit((np.count_nonzero(~kept) + 0.5) / (len(scores) + 1)))
        if given(scores[kept]).any(axis=0).all():
            scores = scores[kept]
    return [np.append(start, shape) for start in starting_curves(scores, of_items)]


class FloorLikelihood:
    """With the share p at the floor, answers of chance L above it have (1 - p) L, plus p if they are all lowest.

    For those, let f be the chance of the floor and s the score of log L. Their score by the curves is (1 - f) s, and
    by the logit of p it is f - p.
    """

    def __init__(self, make: Maker, scores: Scores, weights: Floats | None, layout: Layout) -> None:
        self._layout = layout
        self._normal = make(scores, weights)
        self.pattern_of = self._normal.pattern_of
        self._persons = np.flatnonzero(all_lowest(scores))
        # The all-lowest patterns differ in their gaps alone, so they are few.
        self._patterns, firsts, self._lowest_of = np.unique(
            self.pattern_of[self._persons], return_index=True, return_inverse=True
        )
        self._scores = scores[self._persons[firsts]]
        self._lowest = make(self._scores, None) if len(firsts) else None
        self._weigh(np.ones(len(scores)) if weights is None else weights)

    def _weigh(self, weights: Floats) -> None:
        self._total = float(weights.sum())
        self._counts = np.bincount(self._lowest_of, weights[self._persons]).astype(float)
        others = weights.copy()
        others[self._persons] = 0
        self._normal = self._normal.reweighted(others)

    def reweighted(self, weights: Floats) -> Self:
        other = copy(self)
        other._weigh(weights)
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._with_floor(self._normal(curves[:-1], information), curves)

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self._with_floor(self._normal.roughly(curves[:-1]), curves)

    def pattern_scores(self, curves: Floats) -> Floats:
        floor = np.zeros(self.pattern_of.max() + 1)
        if self._lowest is not None:
            floor[self._patterns] = chance_of_floor(curves[-1], self._log_chances(curves))
        return np.column_stack(
            [self._normal.pattern_scores(curves[:-1]) * (1 - floor[:, None]), floor - expit(curves[-1])]
        )

    def _with_floor(self, others: Point[Floats], curves: Floats) -> Point[Floats]:
        if not np.isfinite(others.value):
            return Point(-np.inf, np.zeros_like(curves), None)
        log_odds = curves[-1]
        share = expit(log_odds)
        value = others.value + self._total * log_expit(-log_odds)
        gradient = np.append(others.gradient, -self._total * share)
        information = None
        if others.information is not None:
            information = np.pad(others.information, (0, 1))
            information[-1, -1] = self._total * share * (1 - share)
        if self._lowest is not None:
            log_chances = self._log_chances(curves)
            floor = chance_of_floor(log_odds, log_chances)
            above = self._lowest.reweighted(self._counts * (1 - floor))(curves[:-1], information is not None)
            value += self._counts @ np.logaddexp(log_odds, log_chances)
            gradient += np.append(above.gradient, self._counts @ floor)
            if information is not None and above.information is not None:
                # Louis's identity: not knowing who is at the floor loses f (1 - f) (s, -1) (s, -1)'.
                scores = self._lowest.pattern_scores(curves[:-1])[self._lowest.pattern_of]
                contrasts = np.column_stack([scores, -np.ones(len(scores))])
                information[:-1, :-1] += above.information
                information -= contrasts.T * (self._counts * floor * (1 - floor)) @ contrasts
        return Point(float(value), gradient, information)

    def _log_chances(self, curves: Floats) -> Floats:
        """log L of the all-lowest patterns."""
        layout = self._layout
        kernel = layout.kernel(curves)
        lines = np.array([curves[layout.slopes][layout.owners], curves[layout.intercepts]])
        sharpness = kernel.sharpness(lines)
        grid = grid_for(sharpness.sum() / 4, sharpness.max() ** 0.5, _FLOOR_REACH)
        return integrate(kernel.log_joint(self._scores, lines[..., None], grid), grid).log_likelihoods


class FlexibleLikelihood:
    """The score by the shape is the posterior mean of g, the gradient of the log weights (Fisher's identity)."""

    def __init__(self, normal: GroupLikelihood | GuessingLikelihood, weights: Floats | None) -> None:
        self._normal = normal
        self.pattern_of = normal.pattern_of
        self._counts = np.bincount(self.pattern_of, weights).astype(float)

    def reweighted(self, weights: Floats) -> "FlexibleLikelihood":
        return FlexibleLikelihood(self._normal.reweighted(weights), weights)

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        shape, items = flexible(*curves[-2:].tolist()), curves[:-2]
        if shape is None:
            return Point(-np.inf, np.zeros_like(curves), None)
        shaped = self._normal.on(shape.grid)
        point = shaped(items, information)
        if not np.isfinite(point.value):
            return Point(-np.inf, np.zeros_like(curves), None)
        squares = shape.hessians + shape.gradients[:, None] * shape.gradients
        means = shaped.posterior_means(items, np.vstack([shape.gradients, *squares]))
        scores, totals = means[:2], means @ self._counts
        gradient = np.append(point.gradient, totals[:2])
        if point.information is None:
            return Point(point.value, gradient, None)
        of_shape = scores * self._counts @ scores.T - totals[2:].reshape(2, 2)
        between = -self._gradient_by_shape(items, shape, point.gradient)
        return Point(point.value, gradient, np.block([[point.information, between.T], [between, of_shape]]))

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self(curves, True)

    def pattern_scores(self, curves: Floats) -> Floats:
        shape, items = flexible(*curves[-2:].tolist()), curves[:-2]
        assert shape is not None
        shaped = self._normal.on(shape.grid)
        return np.hstack([shaped.pattern_scores(items), shaped.posterior_means(items, shape.gradients).T])

    def _gradient_by_shape(self, items: Floats, shape: Flexible, gradient: Floats) -> Floats:
        """2 x curves, by differences, so that it needs nothing of the item model."""
        grids = (replace(shape.grid, log_weights=shape.grid.log_weights + _NUDGE * own) for own in shape.gradients)
        return np.array([self._normal.on(grid)(items, False).gradient - gradient for grid in grids]) / _NUDGE
