"""Fitting constraints across groups, given each group's own objective and its separate maximum."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import Any, TypeAlias

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.errors import FitError
from dif_anchor.fitting.arrow import Arrow
from dif_anchor.fitting.checks import runaway, vanished
from dif_anchor.fitting.newton import MAX_STEPS, Maximum, Objective, Point, Solver, maximize, solver
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.constraints import CONFIGURAL, Constraints
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import directions, fit_derivative, fit_from_curves

_NO_SLOPE = 1e-3

Mapper: TypeAlias = Callable[..., Iterable[Any]]
"""`map`, or its like on threads."""


@dataclass(frozen=True, eq=False)
class LinkedFitter:
    """A `Fitter` that maximises the sum of the samples' objectives.

    Each objective, and each maximum, is over the curves of the items that its group has seen; with a
    covariate, over both groups' curves in turn.
    An objective must be the same with all slopes negated, because a group may be turned round.
    """

    objectives: Sequence[Objective[Floats]]
    separate: Sequence[Maximum[Floats]]
    layout: Layout
    mapper: Mapper = map

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        if constraints == CONFIGURAL and not covariance and not self.layout.unit_slopes:
            standard = np.hstack([self._curves, np.tile([0.0, 1.0], (len(self._curves), 1))])
            return fit_from_curves(standard, self.layout, *self._separately)
        ties, maximum = self.solve(constraints, information=covariance)
        inverse = maximum.information.inverse if covariance and maximum.converged and maximum.information else None
        return self.report(ties, maximum, None if inverse is None else inverse.covariance())

    def solve(self, constraints: Constraints, *, information: bool) -> tuple[Ties, Maximum[Arrow]]:
        """The maximum over the free parameters."""
        ties = Ties(constraints, self.layout)
        rough = ties.nearest(self._curves, self._precisions)
        value, converged = self._separately
        standard, jacobian = ties.standard(rough)
        gaps = (self._curves - standard[:, :-2]).reshape(len(self.separate), -1, 1)
        gradient, curvature = ties.pull_back(jacobian, (self._informations @ gaps)[..., 0], self._informations)
        if constraints == CONFIGURAL:
            return ties, Maximum(rough, value, converged, curvature)
        if not converged:
            raise FitError("the groups could not be calibrated separately")
        # Start one step towards the least distance from the separate maxima. A long step means that
        # the ties are far from true, where that quadratic misleads.
        guide = solver(curvature)
        if guide is not None and np.abs(step := guide(gradient)).max() < 0.5:
            maximum = self.climb(self.objectives, ties, rough + step, guide, information)
            if np.isfinite(maximum.value):
                return ties, maximum
        return ties, self.climb(self.objectives, ties, rough, None, information)

    def climb(
        self,
        objectives: Sequence[Objective[Floats]],
        ties: Ties,
        start: Floats,
        guide: Solver | None,
        information: bool,
        patience: int = MAX_STEPS,
    ) -> Maximum[Arrow]:
        return maximize(
            partial(self._joint, objectives, ties),
            start,
            guide=guide,
            information=information,
            patience=patience,
            hopeless=lambda free: self._hopeless(ties.standard(free)[0]),
        )

    def report(self, ties: Ties, maximum: Maximum[Arrow], covariance: Covariance | None) -> Fit:
        """`covariance` is that of each sample's parameters."""
        standard, jacobian = ties.standard(maximum.location)
        # Along a covariate a slope cannot pass through 0. One that ends there was on its way, and not at a maximum.
        slopes = standard[:, : self.layout.n_items]
        stuck = self.layout.one_sample and (slopes * np.sign(slopes[0])).min() < _NO_SLOPE
        fit = fit_from_curves(standard, self.layout, maximum.value, maximum.converged and not stuck)
        if covariance is None:
            return fit
        moved = covariance.transformed(fit_derivative(standard, self.layout, jacobian).reshape(covariance.blocks.shape))
        return replace(fit, covariance=np.asarray(moved) if self.layout.one_sample else moved)

    def _hopeless(self, standard: Floats) -> bool:
        return runaway(standard[:, :-2], self.layout.n_items) or bool(vanished(standard[:, -1] ** 2).any())

    @cached_property
    def _separately(self) -> tuple[float, bool]:
        """The configural model's value, and whether it converged."""
        return sum(each.value for each in self.separate), all(each.converged for each in self.separate)

    @cached_property
    def _positions(self) -> list[slice | Flags]:
        return [slice(None) if used.all() else used for used in self.layout.by_sample]

    @cached_property
    def _maxima(self) -> Floats:
        return self._spread([maximum.location for maximum in self.separate]).reshape(self.layout.used.shape)

    @cached_property
    def _signs(self) -> Floats:
        """For each curve parameter, the sign that turns the separate maxima to point the same way."""
        signs, n_items = np.ones(self.layout.used.shape), self.layout.n_items
        signs[:, :n_items] = directions(self._maxima[:, :n_items])[:, None]
        return signs

    @cached_property
    def _curves(self) -> Floats:
        return self._maxima * self._signs

    @cached_property
    def _precisions(self) -> Floats:
        return np.abs(self._informations.diagonal(0, 1, 2)).reshape(self._curves.shape)

    @cached_property
    def _informations(self) -> Floats:
        # An unconverged group has no information; any matrix will do to place its estimates.
        own = [np.eye(len(m.location)) if m.information is None else m.information for m in self.separate]
        signs = self._signs.reshape(len(own), 1, -1)
        return self._spread(own) * signs * signs.mT

    def _spread(self, arrays: Sequence[Floats]) -> Floats:
        """Stack the samples' vectors or matrices, with zeros for unseen items."""
        rank, used = arrays[0].ndim, self.layout.by_sample
        if all(len(array) == used.shape[1] for array in arrays):
            return np.array(arrays)
        stacked = np.zeros((len(arrays), *[used.shape[1]] * rank))
        for group, array in enumerate(arrays):
            stacked[group][np.ix_(*[used[group]] * rank)] = array
        return stacked

    def _joint(self, objectives: Sequence[Objective[Floats]], ties: Ties, free: Floats, second: bool) -> Point[Arrow]:
        standard, jacobian = ties.standard(free)
        if standard[:, -1].min() <= 0:
            return Point(-np.inf, free, None)
        by_sample = standard[:, :-2].reshape(len(objectives), -1)
        curves = (own[positions] for own, positions in zip(by_sample, self._positions, strict=True))
        points: list[Point[Floats]] = list(self.mapper(call, objectives, curves, [second] * len(objectives)))
        informations = [point.information for point in points if point.information is not None]
        gradient, information = ties.pull_back(
            jacobian,
            self._spread([point.gradient for point in points]),
            self._spread(informations) if len(informations) == len(points) else None,
        )
        return Point(sum(point.value for point in points), gradient, information)
