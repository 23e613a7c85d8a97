"""Two ways to run mirt: to the maximum, or as its defaults have it."""

from dataclasses import dataclass, field, replace

import numpy as np

from dif_anchor.backend import CONFIGURAL, Constraints, Fit
from dif_anchor.errors import FitError
from dif_anchor.fitting.checks import RUNAWAY, divergence
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of, facing_of, fit_from_curves, oriented
from dif_anchor.text import listing
from dif_anchor_mirt.grid import MIRT_GRID, MirtGrid, grid_for
from dif_anchor_mirt.translation import Model, Problem

# EM runs in rounds of growing length. Between them the grid is renewed, and a runaway item ends the fit.
_FIRST_ROUND = 100
# One Newton step per M-step reaches the same maximum in half the time. Should it not, mirt's own M-step takes over.
_NEWTON_CYCLES = 1500
# Beyond this many parameters, inverting their Hessian in every cycle costs more than it saves.
_NEWTON_PARAMETERS = 300
# mirt's grid is too narrow to ignore once it holds less of a group than this many standard deviations.
_TOLERABLE_REACH = 4.0


@dataclass(frozen=True, eq=False)
class TightFitter:
    problem: Problem
    tolerance: float
    max_cycles: int
    _maxima: dict[Constraints, tuple[Fit, MirtGrid]] = field(default_factory=dict)

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        fit, grid = self._maximum(constraints)
        if not (covariance and fit.converged and self.problem.simple_sample):
            return fit
        evaluated = Model(self.problem, constraints).evaluate(fit, grid)
        return replace(fit, covariance=evaluated.covariance, notes=(*fit.notes, *evaluated.notes))

    def search_from(self, start: Fit, constraints: Constraints) -> None:
        start = _rescaled(start, constraints, self.problem.layout)
        self._maxima[constraints] = self._climb(Model(self.problem, constraints), start)

    def _maximum(self, constraints: Constraints) -> tuple[Fit, MirtGrid]:
        if constraints not in self._maxima:
            self._maxima[constraints] = self._climb(Model(self.problem, constraints), self._start(constraints))
        return self._maxima[constraints]

    def _start(self, constraints: Constraints) -> Fit | None:
        if constraints == CONFIGURAL:
            return None
        configural, _ = self._maximum(CONFIGURAL)
        if not configural.converged:
            raise FitError("the groups could not be calibrated separately")
        return _rescaled(oriented(configural, CONFIGURAL, None), constraints, self.problem.layout)

    def _climb(self, model: Model, fit: Fit | None) -> tuple[Fit, MirtGrid]:
        """A fit counts as converged only on a grid that serves its final estimates."""
        layout = self.problem.layout
        grid = MIRT_GRID if fit is None else grid_for(fit, layout)
        newton = model.size <= _NEWTON_PARAMETERS
        spent = 0
        while True:
            cycles = min(spent + _FIRST_ROUND, self.max_cycles - spent)
            newton = newton and spent < _NEWTON_CYCLES
            try:
                fit = model.improve(fit, grid, self.tolerance, cycles, newton=newton)
            except FitError:
                if not newton:
                    raise
                # mirt does not check a Newton step, which can put a graded item's intercepts out of order.
                newton = False
                continue
            spent += cycles
            if fit.converged and grid.serves(fit, layout):
                return fit, grid
            if divergence(fit, layout).max() > RUNAWAY or spent >= self.max_cycles:
                return replace(fit, converged=False), grid
            if not grid.serves(fit, layout):
                grid = grid_for(fit, layout)


def _rescaled(fit: Fit, constraints: Constraints, layout: Layout) -> Fit:
    """A start that obeys the constraints: about the same curves, with each group on the scale that its ties imply."""
    curves = np.nan_to_num(curves_of(fit, layout))
    curves[:, layout.slopes] *= facing_of(constraints, curves[:, layout.slopes])
    ties = Ties.of(constraints, layout)
    standard = ties.rows(ties.nearest(curves, layout.used.astype(float)))
    return fit_from_curves(standard, layout, fit.log_likelihood, converged=False)


@dataclass(frozen=True, eq=False)
class DefaultFitter:
    problem: Problem

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        fit = Model(self.problem, constraints).fit_with_defaults(covariance=covariance and self.problem.simple_sample)
        labels = self.problem.responses.groups
        cut = [
            f"group {labels[group]} (mean {fit.means[group]:.2f}, variance {fit.variances[group]:.2f})"
            for group in MIRT_GRID.cuts_off(fit, _TOLERABLE_REACH).nonzero()[0]
        ]
        note = (
            f"In one fit mirt's default grid, from {MIRT_GRID.lower:g} to {MIRT_GRID.upper:g}, cuts off "
            f"{listing(cut)}, so its estimates can be far from the maximum. The backend 'mirt' widens the grid."
        )
        return replace(fit, notes=(*fit.notes, note)) if cut else fit
