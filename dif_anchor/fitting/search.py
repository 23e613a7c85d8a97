"""The search for the maximum under some ties, from the samples' separate maxima."""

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
from dif_anchor.fitting.guide import Guide
from dif_anchor.fitting.lockstep import Lockstep, Search
from dif_anchor.fitting.maxima import SeparateMaxima, is_large
from dif_anchor.fitting.newton import MAX_STEPS, Maximum, Objective, Solver, ascent, capped, closer, maximize, solver
from dif_anchor.fitting.objective import JointObjective, Mapper, apart
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.constraints import CONFIGURAL, Constraints
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Point
from dif_anchor.model.prior import prior_at
from dif_anchor.model.scaling import curves_of, facing_of

_ROUGH_STEPS = 2
# The largest change of a parameter in a short step, and in one that is too long to trust.
_NEAR, _FAR = 0.15, 0.5
_SETTLING_STEPS = 2
# Ties that touch at most this share of the columns get a `Guide` from the informations inverted once.
_FEW_TOUCHED = 0.55
# With so many groups, ties that touch more than this share of the columns strain some group.
_MANY_GROUPS, _MANY_TOUCHED = 5, 0.3
# So many entries of the samples' informations, over all fits, may be under way together.
_ENTRIES_AT_ONCE = 200_000

Solution: TypeAlias = tuple[Ties, Maximum[Arrow], Solver | None]
_Wanted: TypeAlias = tuple[Constraints, bool]


class _Cheaply(IntEnum):
    """What a search may ask for before its `Query`s: of the quadratics around the separate maxima, or `ROUGH`.

    These curvatures leave out the ties' own bends, which away from the maximum only mislead.
    """

    CURVATURE = -3
    GRADIENT = -2
    ROUGH = -1


@dataclass(frozen=True, eq=False)
class TiedSearch:
    """The objectives go by the same curves as the maxima, but lack the prior.

    Each must be the same with all slopes and odd blocks negated, because a group may be turned round.
    """

    objectives: Sequence[Objective[Floats]]
    separate: SeparateMaxima
    mapper: Mapper = map
    starts: Mapping[Constraints, Fit] = field(default_factory=dict)
    """Where to start under some constraints, in place of the separate maxima. Each fit obeys its constraints."""
    roughly: Sequence[Callable[[Floats], Point[Floats]]] = ()
    """Each sample's `Likelihood.roughly`, if it has one."""

    @property
    def layout(self) -> Layout:
        return self.separate.layout

    def expect(self, many: Iterable[Constraints], *, information: bool) -> None:
        """These will be solved soon. Small ones then go together, which changes nothing but the time."""
        if self._lockstep.most > 1:
            self._lockstep.expect((each, information) for each in many if each != CONFIGURAL and not each.fixed)

    def solve(self, constraints: Constraints, *, information: bool) -> Solution:
        """The maximum over the free parameters, and the guide that the search for it had."""
        if facing_of(constraints, self.separate.curves[:, self.layout.slopes]) < 0:
            mirrored = replace(self.separate, facing=-self.separate.facing)
            return replace(self, separate=mirrored).solve(constraints, information=information)
        if (given := self.starts.get(constraints)) is not None:
            ties = Ties.of(constraints, self.layout)
            location = ties.nearest(np.nan_to_num(curves_of(given, self.layout)), self.layout.used.astype(float))
            return ties, self.climb(self.objectives, ties, location, None, information), None
        value, converged = self.separate.value, self.separate.converged
        if constraints == CONFIGURAL:
            ties = Ties.of(constraints, self.layout)
            location = ties.nearest(self.separate.curves, self.separate.precisions)
            ((_, curvature),) = self._of_quadratics([ties], [location], _Cheaply.CURVATURE)
            return ties, Maximum(location, value, converged, curvature), None
        if not converged:
            raise FitError("the groups could not be calibrated separately")
        return self._lockstep.end_of((constraints, information), self._begin, self._evaluate)

    def _begin(self, wanted: Sequence[_Wanted]) -> Iterator[tuple[Ties, Search[Solution]]]:
        many = [Ties.of(constraints, self.layout) for constraints, _ in wanted]
        curves = np.concatenate([self.separate.curves] * len(many))
        precisions = np.concatenate([self.separate.precisions] * len(many))
        starts = apart(many, Ties.together(many).nearest(curves, precisions), None)
        for ties, (rough, _), (_, information) in zip(many, starts, wanted, strict=True):
            yield ties, self._search(ties, rough, information)

    def _evaluate(self, many: Sequence[Ties], locations: Sequence[Floats], kind: int) -> Sequence[object]:
        if kind is _Cheaply.ROUGH:
            return self._rough.of_each(many, locations, True)
        if isinstance(kind, _Cheaply):
            return self._of_quadratics(many, locations, kind)
        return self.objective.of_each(many, locations, bool(kind))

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
        gradient, curvature = yield rough, _Cheaply.GRADIENT if guide else _Cheaply.CURVATURE
        guide = guide or solver(curvature)
        del curvature
        # Start towards the least distance from the separate maxima. A long step means that the ties are far from
        # true, where that quadratic may mislead.
        start, step = rough, None if guide is None else guide(gradient)
        if step is not None and np.abs(step).max() > _NEAR and not isinstance(guide, Guide):
            start, step, guide = (yield from _settled(rough + capped(step, rough))) or (start, step, guide)
        if step is not None and np.abs(step).max() < _FAR:
            maximum = yield from climbing(start + step, guide=guide)
            if maximum.converged or (start is rough and np.isfinite(maximum.value)):
                return ties, maximum, guide
        guide = guide if is_large(self.layout) else None
        maximum = yield from climbing(rough, guide=guide)
        return ties, maximum, guide

    def _strains_many_groups(self, ties: Ties) -> bool:
        """Some group is then so far from its own maximum that the rough information at the start is a better guide."""
        many = len(self.roughly) >= _MANY_GROUPS and prior_at(self.layout, self.separate.curves) is None
        return many and bool(ties.touched.mean() > _MANY_TOUCHED)

    def _of_quadratics(
        self, many: Sequence[Ties], locations: Sequence[Floats], kind: _Cheaply
    ) -> list[tuple[Floats, Arrow | None]]:
        """Each fit's gradient and curvature if every sample's log-likelihood were a quadratic."""
        ties, informations = Ties.together(many), self.separate.informations
        standard, jacobian = ties.standard(np.concatenate(locations))
        gaps = self.separate.curves - standard[:, self.layout.curves].reshape(len(many), *self.separate.curves.shape)
        pulls = (informations @ gaps.reshape(len(many), len(informations), -1, 1)).reshape(-1, informations.shape[1])
        if kind is _Cheaply.GRADIENT:
            return apart(many, *ties.pull_back(jacobian, pulls, None))
        if len(many) > 1:
            informations = np.concatenate([informations] * len(many))
        return apart(many, *ties.pull_back(jacobian, pulls, informations, bends=False))

    def _updated_guide(self, ties: Ties, location: Floats) -> Guide | None:
        """None where a fresh factorization is cheaper."""
        if not is_large(self.layout) or self.layout.one_sample or ties.touched.mean() > _FEW_TOUCHED:
            return None
        inverted = self.separate.inverted
        return None if inverted is None else inverted.under(ties, ties.standard(location)[1])

    def configural_parts(self) -> list[Maximum[Floats]]:
        """From `separate` as mere starts, the configural maximum as each sample's curves and exact information.

        The parts can stand in for separate maxima. Their gradients by the shared parameters are not 0, but cancel
        under any ties.
        """
        ties = Ties.of(CONFIGURAL, self.layout)
        start = ties.nearest(self.separate.curves, self.layout.used.astype(float))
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

    def _hopeless(self, ties: Ties, free: Floats) -> bool:
        standard = ties.rows(free)
        return runaway(standard, self.layout) or bool(vanished(standard[:, self.layout.variance] ** 2).any())

    @cached_property
    def objective(self) -> JointObjective:
        return JointObjective(self.objectives, self.layout, self.mapper)

    @cached_property
    def _rough(self) -> JointObjective:
        objectives = [partial(_as_objective, each) for each in self.roughly]
        return JointObjective(objectives, self.layout, self.mapper, bends=False)

    @cached_property
    def _lockstep(self) -> Lockstep[_Wanted, Ties, Solution]:
        layout = self.layout
        alone = is_large(layout) or layout.one_sample or prior_at(layout, self.separate.curves) is not None
        return Lockstep(1 if alone else _ENTRIES_AT_ONCE // (layout.used.size * layout.width))


def _settled(location: Floats) -> Search[tuple[Floats, Floats, Solver] | None]:
    """Gauss-Newton steps on the quadratics, until one is short: its start, itself and its solver. Or None."""
    for _ in range(_SETTLING_STEPS):
        gradient, curvature = yield location, _Cheaply.CURVATURE
        if (guide := solver(curvature)) is None:
            break
        step = guide(gradient)
        if np.abs(step).max() < _NEAR:
            return location, step, guide
        location = location + capped(step, location)
    return None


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
