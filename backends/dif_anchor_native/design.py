"""Design-based covariances: the sandwich over sampling units, refits under replicates, and design effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import CONFIGURAL, Constraints, Covariance, Fit
from dif_anchor.data.responses import Responses
from dif_anchor.data.survey import centred_in_strata
from dif_anchor.errors import FitError
from dif_anchor.fitting.arrow import Arrow, Inverse
from dif_anchor.fitting.checks import vanished
from dif_anchor.fitting.joint import LinkedFitter
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.covariance import root
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.prior import prior_at
from dif_anchor.model.scaling import rows_from_curves
from dif_anchor.model.slots import parameter_slots
from dif_anchor.text import counted
from dif_anchor_native.replicates import Replicates

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class SurveyErrors:
    responses: Responses
    likelihoods: Sequence[Likelihood]
    linked: LinkedFitter

    def report(self, ties: Ties, maximum: Maximum[Arrow]) -> Fit:
        """The fit at a maximum, with its design-based covariance."""
        inverse = None if maximum.information is None else maximum.information.inverse
        if inverse is None or vanished(ties.standard(maximum.location)[0][:, self.linked.layout.variance] ** 2).any():
            return self.linked.report(ties, maximum, None)
        # With guessing, a refit creeps along flat ridges. The sandwich over the replicates is its first Newton step.
        if self.responses.replication is not None and self.linked.layout.separable:
            return self._replicated(ties, maximum, inverse, self.responses.replication.multiplier)
        standard, jacobian = ties.standard(maximum.location)
        meat = self._meat(standard).transformed(jacobian.of_curves.mT)
        return self.linked.report(ties, maximum, inverse.covariance().around(meat))

    def design_effects(self, constraints: Constraints) -> tuple[float, float]:
        """The sum of a model's design effects against the configural one, and the sum of their squares.

        They are the eigenvalues of (C0 - C1) B. B is the gradient's covariance under the design, and C0 and C1 are
        the curves' covariances in the two models if the sample were a simple random one (Rao & Scott, 1984).
        """
        informations, free, meat = self._configural
        ties, maximum, _ = self.linked.solve(constraints, information=False)
        tied = _plain_covariance(ties, maximum.location, informations)
        return free.plus(tied, -1).product_traces(meat)

    @cached_property
    def _configural(self) -> tuple[Floats, Covariance, Covariance]:
        """At the configural maximum, by each sample's curves: the information, C0 and B."""
        ties, maximum, _ = self.linked.solve(CONFIGURAL, information=False)
        standard = ties.standard(maximum.location)[0]
        width = self.linked.layout.by_sample.shape[1]
        informations = np.zeros((len(self.likelihoods), width, width))
        for sample, (likelihood, curves, used) in enumerate(self._with_curves(standard)):
            informations[sample][np.ix_(used, used)] = likelihood(curves, True).information
        if (prior := prior_at(self.linked.layout, standard[:, self.linked.layout.curves])) is not None:
            informations += prior[1].reshape(-1, width, 1) * np.eye(width)
        return informations, _plain_covariance(ties, maximum.location, informations), self._meat(standard)

    def _meat(self, standard: Floats) -> Covariance:
        """The covariance of the gradient by each sample's curves."""
        of_persons = self._meat_of_persons(standard)
        of_prior = self._meat_of_prior(standard)
        return of_persons if of_prior is None else of_persons.plus(of_prior)

    def _meat_of_prior(self, standard: Floats) -> Covariance | None:
        """A prior counts as one more observation. Else a parameter that the answers leave open would seem certain."""
        layout = self.linked.layout
        prior = prior_at(layout, standard[:, layout.curves])
        if prior is None or not prior[1].any():
            return None
        precisions = prior[1]
        slots = parameter_slots(CONFIGURAL, layout)[:, layout.curves]
        # One observation for each parameter, which the groups that share it divide among them.
        shares = (slots == np.unique(slots[precisions > 0])[:, None, None]) * precisions
        gradients = shares / np.sqrt(shares.sum(axis=(1, 2), keepdims=True))
        return Covariance.summed(gradients.reshape(-1, *layout.by_sample.shape))

    def _meat_of_persons(self, standard: Floats) -> Covariance:
        """The sum over strata of m / (m - 1) * sum (u - mean u)(u - mean u)', for the m units' gradients u."""
        totals = self._score_totals(standard)
        if (replication := self.responses.replication) is not None:
            return Covariance.summed(np.stack(list(totals), axis=1) * np.sqrt(replication.multiplier))
        strata = self.responses.sampling_units.strata
        if sum(map(len, self._units)) == len(strata):
            # No unit is in two samples, so no stratum is.
            deviations = (centred_in_strata(own, strata[units]) for own, units in zip(totals, self._units, strict=True))
            return Covariance.apart(np.array([own.T @ own for own in deviations]))
        shape = self.linked.layout.by_sample.shape
        together = np.zeros((len(strata), *shape))
        for sample, (units, own) in enumerate(zip(self._units, totals, strict=True)):
            together[units, sample] = own
        flat = centred_in_strata(together.reshape(len(strata), -1), strata)
        if len(flat) > flat.shape[1]:
            flat = root(flat.T @ flat)
        return Covariance.summed(flat.reshape(-1, *shape))

    def _replicated(self, ties: Ties, maximum: Maximum[Arrow], guide: Inverse, multiplier: float) -> Fit:
        fit = self.linked.report(ties, maximum, None)
        standard, jacobian = ties.standard(maximum.location)
        refits, _, failed = self._replicates.refitted(ties, maximum.location, guide)
        deviations = rows_from_curves(ties.standard(refits)[0], self.linked.layout) - fit.parameters
        note = (
            f"A model had no maximum under {counted(failed, 'replicate weight')}, as when a replicate loses a rare "
            "answer. There its errors use one Newton step from the full sample's estimates in place of a refit."
        )
        covariance = Covariance.summed(np.nan_to_num(deviations) * np.sqrt(multiplier))
        if (meat := self._meat_of_prior(standard)) is not None:
            meat = meat.transformed(jacobian.of_curves.mT)
            of_prior = self.linked.report(ties, maximum, guide.covariance().around(meat)).factored_covariance
            assert of_prior is not None
            covariance = covariance.plus(of_prior)
        return replace(fit, covariance=covariance, notes=(note,) if failed else ())

    def _score_totals(self, standard: Floats) -> Iterator[Floats]:
        """For each sample, the gradient by its curves within each of its units, or its change under each replicate."""
        for (likelihood, curves, used), weights in zip(self._with_curves(standard), self._weights, strict=True):
            totals = np.zeros((weights.shape[0], len(used)))
            totals[:, used] = weights @ likelihood.pattern_scores(curves)
            yield totals

    def _with_curves(self, standard: Floats) -> Iterator[tuple[Likelihood, Floats, Flags]]:
        """Each sample's likelihood, the curves of the items that it saw, and which those are."""
        layout = self.linked.layout
        by_sample = standard[:, layout.curves].reshape(layout.by_sample.shape)
        for likelihood, curves, used in zip(self.likelihoods, by_sample, layout.by_sample, strict=True):
            yield likelihood, curves[used], used

    @cached_property
    def _replicates(self) -> Replicates:
        return Replicates(self.responses, self.likelihoods, self.linked)

    @cached_property
    def _units(self) -> list[Indices]:
        return [np.unique(own) for own in self.responses.sampling_units.of_persons]

    @cached_property
    def _weights(self) -> "list[Floats | csr_array]":
        """For each sample, units x patterns: their persons' summed weights; or replicates x patterns: the change."""
        # Imported here because sparse matrices add to every command's start.
        from scipy.sparse import csr_array

        matrices: list[Floats | csr_array] = []
        for at, (sample, likelihood) in enumerate(zip(self.responses.samples, self.likelihoods, strict=True)):
            patterns, weights = likelihood.pattern_of, sample.weights_or_ones
            if sample.replicate_weights is not None:
                matrices.append(self._replicates.counts[at][:-1] - self._replicates.counts[at][-1])
            else:
                rows = np.searchsorted(self._units[at], self.responses.sampling_units.of_persons[at])
                matrices.append(csr_array((weights, (rows, patterns))))
        return matrices


def _plain_covariance(ties: Ties, free: Floats, informations: Floats) -> Covariance:
    """J (J' H J)^-1 J': the curves' covariance under some ties, for their Jacobian J and the information H."""
    jacobian = ties.standard(free)[1].of_curves
    inverse = Arrow(ties.shape, jacobian.mT @ (jacobian.mT @ informations).mT).inverse
    if inverse is None:
        raise FitError("its information matrix is singular")
    return inverse.covariance().transformed(jacobian)
