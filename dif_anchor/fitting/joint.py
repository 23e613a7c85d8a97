"""Fitting constraints across groups, given each group's own objective and its separate maximum."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.errors import FitError
from dif_anchor.fitting.arrow import Arrow
from dif_anchor.fitting.checks import runaway, vanished
from dif_anchor.fitting.guide import Guide, Inverted
from dif_anchor.fitting.item_errors import ProbedEntries
from dif_anchor.fitting.lockstep import Lockstep, Search
from dif_anchor.fitting.newton import MAX_STEPS, Maximum, Objective, Solver, ascent, capped, closer, maximize, solver
from dif_anchor.fitting.objective import JointObjective, Mapper, apart, stacked
from dif_anchor.fitting.probing import moment_rows, moment_units
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.constraints import CONFIGURAL, Constraints
from dif_anchor.model.covariance import Covariance, Entries, PendingCovariance
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Point
from dif_anchor.model.prior import log_prior, prior_at
from dif_anchor.model.scaling import curves_of, directions, facing_of, fit_from_curves, fit_jacobian
from dif_anchor.threads import numerics

_NO_SLOPE = 1e-3
_ROUGH_STEPS = 2
# The largest change of a parameter in a short step, and in one that is too long to trust.
_NEAR, _FAR = 0.15, 0.5
_SETTLING_STEPS = 3
_MANY_CURVES = 100
# Ties that touch at most this share of the columns get a `Guide` from the informations inverted once.
_FEW_TOUCHED = 0.55
_MANY_GROUPS, _MANY_TOUCHED = 5, 0.3
# An information and its inverse cost about as much as one gradient for every so many curves.
_CURVES_PER_PROBE = 40
# So many entries of the samples' informations, over all fits, may be under way together.
_ENTRIES_AT_ONCE = 200_000

Solution: TypeAlias = tuple[Ties, Maximum[Arrow], Solver | None]
_Wanted: TypeAlias = tuple[Constraints, bool]


class _Cheaply(IntEnum):
    """What a search may ask for before its `Query`s: of the quadratics around the separate maxima, or `ROUGH`."""

    NEWTON = -4
    GAUSS_NEWTON = -3
    GRADIENT = -2
    ROUGH = -1


@dataclass(frozen=True, eq=False)
class LinkedFitter:
    """A `Fitter` that maximises the sum of the samples' objectives.

    Each objective, and each maximum, is over the curves of the items that its group has seen; with a
    covariate, over each row's curves in turn.
    Where the layout is not separable, the maxima are the samples' parts of the configural one: `configural_parts`.
    The maxima include the layout's prior, if it has one; the objectives do not.
    An objective must be the same with all slopes and odd blocks negated, because a group may be turned round.
    """

    objectives: Sequence[Objective[Floats]]
    separate: Sequence[Maximum[Floats]]
    layout: Layout
    mapper: Mapper = map
    starts: Mapping[Constraints, Fit] = field(default_factory=dict)
    """Where to start under some constraints, in place of the separate maxima. Each fit obeys its constraints."""
    facing: float = 1.0
    """-1 to start from the mirror image of the separate maxima, in which most slopes are negative."""
    exact: bool = False
    """Whether the separate maxima have their exact information, and not one that is only fit to guide steps."""
    roughly: Sequence[Callable[[Floats], Point[Floats]]] = ()
    """Each sample's `Likelihood.roughly`, if it has one."""

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        layout = self.layout
        if constraints == CONFIGURAL and not layout.unit_slopes and not (covariance and layout.binds_curves):
            return self._side_by_side(covariance)
        may_wait = covariance and constraints != CONFIGURAL and not layout.one_sample
        if covariance and self.probes(constraints) and (fit := self._with_pending_covariance(constraints)):
            return fit
        ties, maximum, _ = self.solve(constraints, information=covariance)
        if may_wait and maximum.converged and (information := maximum.information) and information.is_small:
            moments = information.covariance_of(slice(layout.mean, None))
            whole = partial(_fit_covariance, ties, maximum.location, information)
            return with_pending(self.report(ties, maximum, None), moments, whole)
        own = _covariance_at(maximum) if covariance else None
        if own and may_wait and is_large(layout):
            return replace(self.report(ties, maximum, None), covariance=_moved_in_part(own, ties, maximum.location))
        return self.report(ties, maximum, own)

    def _side_by_side(self, covariance: bool) -> Fit:
        """The separate maxima as the configural fit. Its intercepts are minus their offsets."""
        layout = self.layout
        standard = np.hstack([self._curves, np.tile([0.0, 1.0], (len(self._curves), 1))])
        value, converged = self._separately
        fit = fit_from_curves(standard, layout, value - log_prior(layout, standard), converged)
        if not (covariance and converged and self._inverted):
            return fit
        signs = layout.used.astype(float)
        signs[:, layout.intercepts] *= -1
        blocks = np.zeros((*standard.shape, layout.width))
        of_curves = blocks[:, layout.curves, layout.curves]
        np.multiply(self._inverted.covariances, signs[:, None], out=of_curves)
        of_curves *= signs[..., None]
        return replace(fit, covariance=Covariance.apart(blocks))

    def expect(self, many: Iterable[Constraints], *, information: bool) -> None:
        """These will be solved soon. Small ones then go together, which changes nothing but the time."""
        if self._lockstep.most > 1:
            self._lockstep.expect((each, information) for each in many if each != CONFIGURAL and not each.fixed)

    def solve(self, constraints: Constraints, *, information: bool) -> Solution:
        """The maximum over the free parameters, and the guide that the search for it had."""
        if facing_of(constraints, self._curves[:, self.layout.slopes]) < 0:
            return replace(self, facing=-self.facing).solve(constraints, information=information)
        if (given := self.starts.get(constraints)) is not None:
            ties = Ties.of(constraints, self.layout)
            location = ties.nearest(np.nan_to_num(curves_of(given, self.layout)), self.layout.used.astype(float))
            return ties, self.climb(self.objectives, ties, location, None, information), None
        value, converged = self._separately
        if constraints == CONFIGURAL:
            ties = Ties.of(constraints, self.layout)
            location = ties.nearest(self._curves, self._precisions)
            ((_, curvature),) = self._of_quadratics([ties], [location], _Cheaply.NEWTON)
            return ties, Maximum(location, value, converged, curvature), None
        if not converged:
            raise FitError("the groups could not be calibrated separately")
        return self._lockstep.end_of((constraints, information), self._begin, self._evaluate)

    def _begin(self, wanted: Sequence[_Wanted]) -> Iterator[tuple[Ties, Search[Solution]]]:
        many = [Ties.of(constraints, self.layout) for constraints, _ in wanted]
        curves, precisions = (np.concatenate([rows] * len(many)) for rows in (self._curves, self._precisions))
        starts = apart(many, Ties.together(many).nearest(curves, precisions), None)
        for ties, (rough, _), (_, information) in zip(many, starts, wanted, strict=True):
            yield ties, self._search(ties, rough, information)

    def _evaluate(self, many: Sequence[Ties], locations: Sequence[Floats], kind: int) -> Sequence[object]:
        if kind is _Cheaply.ROUGH:
            return self._rough.of_each(many, locations, True)
        if isinstance(kind, _Cheaply):
            return self._of_quadratics(many, locations, kind)
        return self._objective.of_each(many, locations, bool(kind))

    def _search(self, ties: Ties, rough: Floats, information: bool) -> Search[Solution]:
        climbing = partial(ascent, information=information, hopeless=partial(self._hopeless, ties))
        maximum: Maximum[Arrow]
        guide: Solver | None
        if information and self._strains_many_groups(ties):
            first = yield rough, _Cheaply.ROUGH
            if (guide := solver(first.information)) is not None:
                first = first._replace(information=None)
                maximum = yield from climbing(rough, guide=guide, first=first)
                if maximum.converged:
                    return ties, maximum, guide
        guide = self._updated_guide(ties, rough)
        gradient, curvature = yield rough, _Cheaply.GRADIENT if guide else _Cheaply.NEWTON
        guide = guide or solver(curvature)
        if guide is None and is_large(self.layout):
            # Far from the ties, their own bends can spoil the curvature. Gauss and Newton's leaves those out.
            _, curvature = yield rough, _Cheaply.GAUSS_NEWTON
            guide = solver(curvature)
        del curvature
        # Start towards the least distance from the separate maxima. A long step means that the ties are far from
        # true, where that quadratic may mislead.
        start, step = rough, None if guide is None else guide(gradient)
        if not isinstance(guide, Guide) and (step is None or np.abs(step).max() > _NEAR):
            start, step, guide = (yield from _settled(rough)) or (start, step, guide)
        if step is not None and np.abs(step).max() < _FAR:
            maximum = yield from climbing(start + step, guide=guide)
            if maximum.converged or (start is rough and np.isfinite(maximum.value)):
                return ties, maximum, guide
        guide = guide if is_large(self.layout) else None
        maximum = yield from climbing(rough, guide=guide)
        return ties, maximum, guide

    def _strains_many_groups(self, ties: Ties) -> bool:
        """Some group is then so far from its own maximum that the rough information at the start is a better guide."""
        many = len(self.roughly) >= _MANY_GROUPS and prior_at(self.layout, self._curves) is None
        return many and bool(ties.touched.mean() > _MANY_TOUCHED)

    def _of_quadratics(
        self, many: Sequence[Ties], locations: Sequence[Floats], kind: _Cheaply
    ) -> list[tuple[Floats, Arrow | None]]:
        """Each fit's gradient and curvature if every sample's log-likelihood were a quadratic."""
        ties, informations = Ties.together(many), self.informations
        standard, jacobian = ties.standard(np.concatenate(locations))
        gaps = self._curves - standard[:, self.layout.curves].reshape(len(many), *self._curves.shape)
        pulls = (informations @ gaps.reshape(len(many), len(informations), -1, 1)).reshape(-1, informations.shape[1])
        if kind is _Cheaply.GRADIENT:
            return apart(many, *ties.pull_back(jacobian, pulls, None))
        if len(many) > 1:
            informations = np.concatenate([informations] * len(many))
        return apart(many, *ties.pull_back(jacobian, pulls, informations, bends=kind is _Cheaply.NEWTON))

    def _updated_guide(self, ties: Ties, location: Floats) -> Guide | None:
        """None where a fresh factorization is cheaper."""
        if not is_large(self.layout) or self.layout.one_sample or ties.touched.mean() > _FEW_TOUCHED:
            return None
        return None if self._inverted is None else self._inverted.under(ties, ties.standard(location)[1])

    def probes(self, constraints: Constraints) -> bool:
        """Whether probing the means and variances is far cheaper than the whole information."""
        layout = self.layout
        cheap = is_large(layout) and 2 * (len(layout.seen) - 1) * _CURVES_PER_PROBE <= len(layout.items)
        return cheap and self.exact and constraints != CONFIGURAL

    def _with_pending_covariance(self, constraints: Constraints) -> Fit | None:
        ties, maximum, guide = self.solve(constraints, information=False)
        if maximum.last_gradient is None or guide is None:
            return self.report(ties, maximum, _covariance_at(maximum))
        if (rows := moment_rows(self._objective, ties, maximum, guide)) is None:
            return None
        # It outlives the analysis, so it leaves out the matrices.
        whole = partial(replace(self, separate=(), starts={})._covariance, ties, maximum.location)
        entries = None
        if not self.layout.one_sample and ProbedEntries.may_pay(ties, len(self.layout.items)) and self._inverted:
            entries = ProbedEntries(self._objective, maximum.location, ties, self._inverted, whole)
        return with_pending(self.report(ties, maximum, None), rows @ moment_units(ties).T, whole, entries)

    def _covariance(self, ties: Ties, location: Floats) -> Covariance:
        with numerics():
            return _fit_covariance(ties, location, self._objective(ties, location, True).information)

    def configural_parts(self) -> list[Maximum[Floats]]:
        """From `separate` as mere starts, the configural maximum as each sample's curves and exact information.

        The parts can stand in for separate maxima. Their gradients by the shared parameters are not 0, but cancel
        under any ties.
        """
        ties = Ties.of(CONFIGURAL, self.layout)
        start = ties.nearest(self._curves, self.layout.used.astype(float))
        start, first = closer(partial(self._rough, ties, information=True), start, _ROUGH_STEPS)
        objectives = [_Remembered(objective) for objective in self.objectives]
        maximum = self.climb(objectives, ties, start, solver(first.information), True)
        curves = ties.rows(maximum.location)[:, self.layout.curves]
        prior = prior_at(self.layout, curves)
        precisions = np.zeros(curves.shape) if prior is None else prior[1]
        parts = []
        for objective, own, of_prior, used in zip(objectives, curves, precisions, self.layout.used, strict=True):
            information = objective.information + np.diag(of_prior[used]) if maximum.converged else None
            parts.append(Maximum(own[used], maximum.value / len(curves), maximum.converged, information))
        return parts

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
            partial(JointObjective(objectives, self.layout, self.mapper), ties),
            start,
            guide=guide,
            information=information,
            patience=patience,
            hopeless=partial(self._hopeless, ties),
        )

    def report(self, ties: Ties, maximum: Maximum[Arrow], covariance: Covariance | None) -> Fit:
        """`covariance` is that of each sample's parameters."""
        standard = ties.rows(maximum.location)
        # Along a covariate a slope cannot pass through 0. One that ends there was on its way, and not at a maximum.
        slopes = standard[:, self.layout.slopes]
        stuck = self.layout.one_sample and (slopes * np.sign(slopes[0])).min() < _NO_SLOPE
        log_likelihood = maximum.value - log_prior(self.layout, standard)
        fit = fit_from_curves(standard, self.layout, log_likelihood, maximum.converged and not stuck)
        if covariance is None:
            return fit
        return replace(fit, covariance=moved_to_fit(covariance, ties, maximum.location))

    def _hopeless(self, ties: Ties, free: Floats) -> bool:
        standard = ties.rows(free)
        return runaway(standard, self.layout) or bool(vanished(standard[:, self.layout.variance] ** 2).any())

    @cached_property
    def _separately(self) -> tuple[float, bool]:
        """The configural model's value, and whether it converged."""
        return sum(each.value for each in self.separate), all(each.converged for each in self.separate)

    @cached_property
    def _objective(self) -> JointObjective:
        return JointObjective(self.objectives, self.layout, self.mapper)

    @cached_property
    def _rough(self) -> JointObjective:
        return JointObjective([partial(_as_objective, each) for each in self.roughly], self.layout, self.mapper)

    @cached_property
    def _lockstep(self) -> Lockstep[_Wanted, Ties, Solution]:
        layout = self.layout
        alone = is_large(layout) or layout.one_sample or prior_at(layout, self._curves) is not None
        return Lockstep(1 if alone else _ENTRIES_AT_ONCE // (layout.used.size * layout.width))

    @cached_property
    def _maxima(self) -> Floats:
        return stacked([maximum.location for maximum in self.separate], self.layout).reshape(self.layout.used.shape)

    @cached_property
    def _signs(self) -> Floats:
        """For each curve parameter, the sign that turns the separate maxima to point the same way."""
        signs = np.ones(self.layout.used.shape)
        signs[:, self.layout.slopes] = self.facing * directions(self._maxima[:, self.layout.slopes])[:, None]
        for block in self.layout.family.further:
            if block.odd:
                signs[:, self.layout.further[block.name]] = signs[:, :1]
        return signs

    @cached_property
    def _curves(self) -> Floats:
        return self._maxima * self._signs

    @cached_property
    def _precisions(self) -> Floats:
        return np.abs(self.informations.diagonal(0, 1, 2)).reshape(self._curves.shape)

    @cached_property
    def informations(self) -> Floats:
        """Samples x curves x curves, at the separate maxima."""
        # An unconverged group has no information; any matrix will do to place its estimates.
        own = [np.eye(len(each.location)) if each.information is None else each.information for each in self.separate]
        signs = self._signs.reshape(len(own), 1, -1)
        informations = stacked(own, self.layout)
        if signs.min() < 0:
            informations *= signs
            informations *= signs.mT
        return informations

    @cached_property
    def _inverted(self) -> Inverted | None:
        return Inverted.of(self.informations, self.layout)


def _settled(location: Floats) -> Search[tuple[Floats, Floats, Solver] | None]:
    """Gauss-Newton steps on the quadratics, until one is short: its start, itself and its solver. Or None."""
    for _ in range(_SETTLING_STEPS):
        gradient, curvature = yield location, _Cheaply.GAUSS_NEWTON
        if (guide := solver(curvature)) is None:
            break
        step = guide(gradient)
        if np.abs(step).max() < _NEAR:
            return location, step, guide
        location = location + capped(step, location)
    return None


def is_large(layout: Layout) -> bool:
    """Whether a sample's matrices cost more than the steps that avoid them."""
    return len(layout.items) >= _MANY_CURVES


def with_pending(fit: Fit, moments: Floats, whole: Callable[[], Covariance], entries: Entries | None = None) -> Fit:
    """`moments` is the covariance at each group's `Ties.moment_slots` in turn. A variance moves by twice its SD."""
    derivatives = np.ones(len(moments))
    derivatives.reshape(len(fit.variances), -1)[:, -1] = 2 * np.sqrt(fit.variances)
    at_hand = Covariance.of(moments * derivatives * derivatives[:, None], len(fit.variances))
    return replace(fit, covariance=PendingCovariance(at_hand, whole, entries))


def _moved_in_part(covariance: Covariance, ties: Ties, location: Floats) -> PendingCovariance:
    """From each sample's parameters to the fit's. Moving all of it would double the memory that many groups take."""
    standard, jacobian = ties.standard(location)
    to_fit, moments = fit_jacobian(standard, jacobian), slice(jacobian.layout.mean, None)
    return PendingCovariance(
        covariance.restricted(moments).transformed(to_fit.by_common[:, moments]),
        partial(covariance.transformed, to_fit),
        lambda first, second: to_fit.sandwich_entries(covariance.within, first, second),
        bulky=True,
    )


def moved_to_fit(covariance: Covariance | None, ties: Ties, location: Floats) -> Covariance:
    """From each sample's parameters to each row of the fit's. None, as from a singular information, gives NaN."""
    standard, jacobian = ties.standard(location)
    if covariance is None:
        return Covariance.apart(np.full((*standard.shape, standard.shape[1]), np.nan))
    moved = covariance.transformed(fit_jacobian(standard, jacobian))
    return Covariance.of(np.asarray(moved), len(standard)) if ties.layout.one_sample else moved


def _fit_covariance(ties: Ties, location: Floats, information: Arrow | None) -> Covariance:
    with numerics():
        inverse = None if information is None else information.inverse
        return moved_to_fit(None if inverse is None else inverse.covariance(), ties, location)


def _covariance_at(maximum: Maximum[Arrow]) -> Covariance | None:
    inverse = maximum.information.inverse if maximum.converged and maximum.information else None
    return None if inverse is None else inverse.covariance()


class _Remembered:
    """An objective that keeps the last information that it gave."""

    def __init__(self, objective: Objective[Floats]) -> None:
        self._objective = objective
        self.information = np.empty((0, 0))

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        point = self._objective(curves, information)
        if point.information is not None:
            self.information = point.information
        return point


def _as_objective(evaluate: Callable[[Floats], Point[Floats]], curves: Floats, information: bool) -> Point[Floats]:
    """`evaluate` gives its information whether or not that is asked for."""
    return evaluate(curves)
