"""Design-based covariances: the sandwich over sampling units, or refits under replicate weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Covariance, Fit
from dif_anchor.data.responses import Responses
from dif_anchor.fitting.arrow import Arrow
from dif_anchor.fitting.checks import vanished
from dif_anchor.fitting.joint import LinkedFitter
from dif_anchor.fitting.newton import Maximum, Solver
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.covariance import root
from dif_anchor.text import counted
from dif_anchor_native.covariate import CovariateLikelihood
from dif_anchor_native.likelihood import GroupLikelihood

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Without a maximum, a refit drifts on until its gradient dies out. No true one ends this far from its start.
_ADRIFT = 5.0
# Nor does a true one take this many steps.
_REFIT_STEPS = 12


@dataclass(frozen=True, eq=False)
class SurveyErrors:
    responses: Responses
    likelihoods: Sequence[GroupLikelihood | CovariateLikelihood]
    linked: LinkedFitter

    def report(self, ties: Ties, maximum: Maximum[Arrow]) -> Fit:
        """The fit at a maximum, with its design-based covariance."""
        inverse = None if maximum.information is None else maximum.information.inverse
        if inverse is None or vanished(ties.standard(maximum.location)[0][:, -1] ** 2).any():
            return self.linked.report(ties, maximum, None)
        if self.responses.replication is not None:
            return self._replicated(ties, maximum, inverse, self.responses.replication.multiplier)
        return self.linked.report(ties, maximum, inverse.covariance().around(self._meat(ties, maximum.location)))

    def _meat(self, ties: Ties, free: Floats) -> Covariance:
        """The covariance of the gradient by each sample's parameters, from how it varies between units."""
        n_units = max(int(units[-1]) for units in self._units) + 1
        scale, totals = n_units / (n_units - 1), self._score_totals(ties, free)
        if sum(map(len, self._units)) == n_units:
            return Covariance.apart(np.array([scale * own.T @ own for own in totals]))
        together = np.zeros((n_units, *ties.shape.slots.shape))
        for sample, (units, own) in enumerate(zip(self._units, totals, strict=True)):
            together[units, sample] = own * np.sqrt(scale)
        if n_units > together[0].size:
            flat = together.reshape(n_units, -1)
            together = root(flat.T @ flat).reshape(-1, *together.shape[1:])
        return Covariance.summed(together)

    def _replicated(self, ties: Ties, maximum: Maximum[Arrow], guide: Solver, multiplier: float) -> Fit:
        fit, deviations, failed = self.linked.report(ties, maximum, None), [], 0
        gradients = np.stack(list(self._score_totals(ties, maximum.location)), axis=1)
        for objectives, gradient in zip(self._replicates, gradients, strict=True):
            start = maximum.location + guide(ties.shape.total(gradient))
            refit = self.linked.climb(objectives, ties, start, guide, False, _REFIT_STEPS)
            if not np.isfinite(refit.value):
                refit = self.linked.climb(objectives, ties, maximum.location, None, False, _REFIT_STEPS)
            if not refit.converged or np.abs(refit.location - start).max() > _ADRIFT:
                refit, failed = replace(refit, location=start), failed + 1
            deviations.append(self.linked.report(ties, refit, None).parameters - fit.parameters)
        note = (
            f"A model had no maximum under {counted(failed, 'replicate weight')}, as when a replicate loses a rare "
            "answer. There its errors use one Newton step from the full sample's estimates in place of a refit."
        )
        covariance = Covariance.summed(np.nan_to_num(deviations) * np.sqrt(multiplier))
        return replace(fit, covariance=covariance, notes=(note,) if failed else ())

    def _score_totals(self, ties: Ties, free: Floats) -> Iterator[Floats]:
        """For each sample, the gradient by its parameters within each of its units, or else under each replicate."""
        standard, jacobian = ties.standard(free)
        seen = self.linked.layout.by_sample
        parts = self.likelihoods, self._weights, standard[:, :-2].reshape(seen.shape), ties.of_curves(jacobian), seen
        for likelihood, weights, curves, by_parameters, used in zip(*parts, strict=True):
            yield weights @ likelihood.pattern_scores(curves[used]) @ by_parameters[used]

    @cached_property
    def _replicates(self) -> list[list[GroupLikelihood | CovariateLikelihood]]:
        samples = self.responses.samples
        columns = (sample.replicate_weights.T for sample in samples if sample.replicate_weights is not None)
        return [
            [likelihood.reweighted(weights) for likelihood, weights in zip(self.likelihoods, own, strict=True)]
            for own in zip(*columns, strict=True)
        ]

    @cached_property
    def _unit_of(self) -> list[Indices]:
        """For each sample, its persons' units, numbered without gaps. Without units, each person is one."""
        ends = np.cumsum([len(sample.scores) for sample in self.responses.samples])
        named = [sample.units for sample in self.responses.samples if sample.units is not None]
        units = np.unique(np.concatenate(named), return_inverse=True)[1] if named else np.arange(ends[-1])
        return np.split(units, ends[:-1])

    @cached_property
    def _units(self) -> list[Indices]:
        return [np.unique(own) for own in self._unit_of]

    @cached_property
    def _weights(self) -> "list[Floats | csr_array]":
        """For each sample, its units or the replicates x patterns: the summed weights of their persons."""
        # Imported here because sparse matrices add to every command's start.
        from scipy.sparse import csr_array

        matrices: list[Floats | csr_array] = []
        for at, (sample, likelihood) in enumerate(zip(self.responses.samples, self.likelihoods, strict=True)):
            patterns = likelihood.pattern_of
            if sample.replicate_weights is not None:
                counts = [np.bincount(patterns, own) for own in sample.replicate_weights.T]
                matrices.append(np.array(counts, dtype=float))
            else:
                weights = np.ones(len(patterns)) if sample.weights is None else sample.weights
                matrices.append(csr_array((weights, (np.searchsorted(self._units[at], self._unit_of[at]), patterns))))
        return matrices
