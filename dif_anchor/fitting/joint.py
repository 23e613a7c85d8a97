"""Fitting constraints across groups, with the cheapest way to each fit's errors."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.fitting.arrow import Arrow
from dif_anchor.fitting.covariances import covariance_at, fit_covariance, moved_in_part, moved_to_fit, with_pending
from dif_anchor.fitting.item_errors import ProbedEntries
from dif_anchor.fitting.maxima import is_large
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.objective import JointObjective
from dif_anchor.fitting.probing import moment_rows, moment_units
from dif_anchor.fitting.search import TiedSearch
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.constraints import CONFIGURAL, Constraints
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.prior import log_prior
from dif_anchor.model.scaling import fit_from_curves
from dif_anchor.threads import numerics

_NO_SLOPE = 1e-3
# An information and its inverse cost about as much as one gradient for every so many curves.
_CURVES_PER_PROBE = 40


@dataclass(frozen=True, eq=False)
class LinkedFitter:
    """A `Fitter` that maximises the sum of the samples' objectives."""

    search: TiedSearch

    @property
    def layout(self) -> Layout:
        return self.search.layout

    def fit(self, constraints: Constraints, *, covariance: bool) -> Fit:
        layout = self.layout
        if constraints == CONFIGURAL and not layout.unit_slopes and not (covariance and layout.binds_curves):
            return self._side_by_side(covariance)
        if not covariance:
            ties, maximum, _ = self.search.solve(constraints, information=False)
            return fit_at(ties, maximum, None)
        if probing_pays(self.search, constraints) and (fit := self._probed(constraints)):
            return fit
        ties, maximum, _ = self.search.solve(constraints, information=True)
        may_wait = constraints != CONFIGURAL and not layout.one_sample
        if may_wait and maximum.converged and (information := maximum.information) and information.is_small:
            assert information.solver is not None
            units = moment_units(ties)
            moments = information.solver(units) @ units.T
            whole = partial(fit_covariance, ties, maximum.location, information)
            return with_pending(fit_at(ties, maximum, None), moments, whole)
        own = covariance_at(maximum)
        if own and may_wait and is_large(layout):
            return replace(fit_at(ties, maximum, None), covariance=moved_in_part(own, ties, maximum.location))
        return fit_at(ties, maximum, own)

    def _side_by_side(self, covariance: bool) -> Fit:
        """The separate maxima as the configural fit."""
        layout, separate = self.layout, self.search.separate
        standard = np.hstack([separate.curves, np.tile([0.0, 1.0], (len(separate.curves), 1))])
        fit = fit_from_curves(standard, layout, separate.value - log_prior(layout, standard), separate.converged)
        return replace(fit, covariance=separate.covariance()) if covariance else fit

    def _probed(self, constraints: Constraints) -> Fit | None:
        """With the errors of the means and variances from gradients alone; None if the guide is too poor for that."""
        ties, maximum, guide = self.search.solve(constraints, information=False)
        if maximum.last_gradient is None or guide is None:
            return fit_at(ties, maximum, covariance_at(maximum))
        objective = self.search.objective
        if (rows := moment_rows(objective, ties, maximum, guide)) is None:
            return None
        # These outlive the analysis, so they leave out the search and its matrices.
        whole = partial(_whole_covariance, objective, ties, maximum.location)
        entries = None
        may_pay = not self.layout.one_sample and ProbedEntries.may_pay(ties, len(self.layout.items))
        if may_pay and (inverted := self.search.separate.inverted):
            entries = ProbedEntries(objective, maximum.location, ties, inverted, whole)
        return with_pending(fit_at(ties, maximum, None), rows @ moment_units(ties).T, whole, entries)


def probing_pays(search: TiedSearch, constraints: Constraints) -> bool:
    """Whether probing the means and variances is far cheaper than the whole information."""
    layout = search.layout
    cheap = is_large(layout) and 2 * (len(layout.seen) - 1) * _CURVES_PER_PROBE <= len(layout.items)
    return cheap and search.separate.exact and constraints != CONFIGURAL


def fit_at(ties: Ties, maximum: Maximum[Arrow], covariance: Covariance | None) -> Fit:
    """`covariance` is that of each sample's parameters."""
    layout = ties.layout
    standard = ties.rows(maximum.location)
    # Along a covariate a slope cannot pass through 0. One that ends there was on its way, and not at a maximum.
    slopes = standard[:, layout.slopes]
    stuck = layout.one_sample and (slopes * np.sign(slopes[0])).min() < _NO_SLOPE
    log_likelihood = maximum.value - log_prior(layout, standard)
    fit = fit_from_curves(standard, layout, log_likelihood, maximum.converged and not stuck)
    if covariance is None:
        return fit
    return replace(fit, covariance=moved_to_fit(covariance, ties, maximum.location))


def _whole_covariance(objective: JointObjective, ties: Ties, location: Floats) -> Covariance:
    with numerics():
        return fit_covariance(ties, location, objective(ties, location, True).information)
