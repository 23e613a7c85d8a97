"""Fits with design-based covariances, by the sandwich or by refits under replicates; and design effects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import CONFIGURAL, Constraints, Covariance, Fit
from dif_anchor.data.responses import Responses
from dif_anchor.errors import FitError
from dif_anchor.fitting.arrow import Arrow, Inverse
from dif_anchor.fitting.checks import vanished
from dif_anchor.fitting.covariances import moved_to_fit, with_pending
from dif_anchor.fitting.joint import fit_at, probing_pays
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.objective import JointObjective
from dif_anchor.fitting.probing import moment_rows
from dif_anchor.fitting.search import TiedSearch
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.scaling import rows_from_curves
from dif_anchor.text import counted
from dif_anchor.threads import numerics
from dif_anchor_native.design.replicates import Replicates
from dif_anchor_native.design.sandwich import Meat, UnitScores


@dataclass(frozen=True, eq=False)
class SurveyErrors:
    """`search` must have the exact informations."""

    responses: Responses
    likelihoods: Sequence[Likelihood]
    search: TiedSearch
    _locations: dict[Constraints, Floats] = field(default_factory=dict)

    def fit(self, constraints: Constraints) -> Fit:
        search = self.search
        probing = not self._refits and probing_pays(search, constraints)
        ties, maximum, guide = search.solve(constraints, information=not probing)
        self._locations[constraints] = maximum.location
        standard = ties.rows(maximum.location)
        if not maximum.converged or vanished(standard[:, search.layout.variance] ** 2).any():
            return fit_at(ties, maximum, None)
        information = maximum.information
        if probing:
            if (rows := moment_rows(self.search.objective, ties, maximum, guide, sandwich=True)) is not None:
                return self._pending(ties, maximum, rows)
            information = information or self.search.objective(ties, maximum.location, True).information
        if information is None or (inverse := information.inverse) is None:
            return fit_at(ties, maximum, None)
        if self._refits:
            return self._replicated(constraints, maximum, inverse)
        return fit_at(ties, maximum, self._scores.meat(standard).between(ties, maximum.location, inverse))

    def design_effects(self, constraints: Constraints) -> tuple[float, float]:
        """The sum of a model's design effects against the configural one, and the sum of their squares.

        They are the eigenvalues of (C0 - C1) B. B is the gradient's covariance under the design, and C0 and C1 are
        the curves' covariances in the two models if the sample were a simple random one (Rao & Scott, 1984).
        """
        if constraints not in self._locations:
            self._locations[constraints] = self.search.solve(constraints, information=False)[1].location
        free, meat = self._configural
        tied = self._plain_covariance(Ties.of(constraints, self.search.layout), self._locations[constraints])
        return free.plus(tied, -1).product_traces(meat)

    @cached_property
    def _configural(self) -> tuple[Covariance, Covariance]:
        """At the configural maximum, by each sample's curves: C0 and B."""
        ties, maximum, _ = self.search.solve(CONFIGURAL, information=False)
        meat = self._scores.meat(ties.rows(maximum.location))
        return self._plain_covariance(ties, maximum.location), meat.covariance()

    def _plain_covariance(self, ties: Ties, location: Floats) -> Covariance:
        """J (J' H J)^-1 J': the curves' covariance under some ties, for their Jacobian J and the configural H."""
        jacobian = ties.standard(location)[1].of_curves
        inverse = Arrow(ties.shape, jacobian.around(self.search.separate.informations)).inverse
        if inverse is None:
            raise FitError("its information matrix is singular")
        return inverse.covariance().transformed(jacobian)

    def _pending(self, ties: Ties, maximum: Maximum[Arrow], rows: Floats) -> Fit:
        """The moments' sandwich needs only their `rows` of the inverse information."""
        standard, jacobian = ties.standard(maximum.location)
        directions = jacobian.of_curves @ np.pad(rows.T, ((0, 1), (0, 0)))[ties.shape.slots]
        moments = self._scores.covariance_along(standard, directions)
        whole = partial(_whole_sandwich, self.search.objective, self._scores, ties, maximum.location)
        return with_pending(fit_at(ties, maximum, None), moments, whole)

    def _replicated(self, constraints: Constraints, maximum: Maximum[Arrow], inverse: Inverse) -> Fit:
        assert self.responses.replication is not None
        ties = Ties.of(constraints, self.search.layout)
        fit = fit_at(ties, maximum, None)
        refits, _, failed = self._replicates.refitted(constraints, maximum.location, inverse)
        deviations = rows_from_curves(ties.rows(refits), self.search.layout) - fit.parameters
        note = (
            f"A model had no maximum under {counted(failed, 'replicate weight')}, as when a replicate loses a rare "
            "answer. There its errors use one Newton step from the full sample's estimates in place of a refit."
        )
        covariance = Covariance.summed(np.nan_to_num(deviations) * np.sqrt(self.responses.replication.multiplier))
        if len(of_prior := self._scores.rows_of_prior(ties.rows(maximum.location))):
            sandwich = Meat((), of_prior).between(ties, maximum.location, inverse)
            covariance = covariance.plus(moved_to_fit(sandwich, ties, maximum.location))
        return replace(fit, covariance=covariance, notes=(note,) if failed else ())

    @property
    def _refits(self) -> bool:
        """With guessing, a refit creeps along flat ridges. The sandwich over the replicates is its first step."""
        return self.responses.replication is not None and self.search.layout.separable

    @cached_property
    def _scores(self) -> UnitScores:
        return UnitScores(self.responses, self.likelihoods, self.search.layout)

    @cached_property
    def _replicates(self) -> Replicates:
        return Replicates(self.responses, self.likelihoods, self._scores.counts, self.search)


def _whole_sandwich(objective: JointObjective, scores: UnitScores, ties: Ties, location: Floats) -> Covariance:
    """Of the fit's parameters; NaN if the information turns out to be singular."""
    with numerics():
        information = objective(ties, location, True).information
        if information is None or information.inverse is None:
            return moved_to_fit(None, ties, location)
        sandwich = scores.meat(ties.rows(location)).between(ties, location, information.inverse)
        return moved_to_fit(sandwich, ties, location)
