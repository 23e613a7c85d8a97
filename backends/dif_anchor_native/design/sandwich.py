"""The sandwich H^-1 B H^-1, whose meat B is the covariance of the gradient under the sample design."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import CONFIGURAL, Covariance
from dif_anchor.data.responses import Responses
from dif_anchor.data.survey import centred_in_strata
from dif_anchor.fitting.arrow import Inverse
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.covariance import root
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.prior import prior_at
from dif_anchor.model.slots import parameter_slots
from dif_anchor_native.design.nearby import CoarseGroup, scores_along
from dif_anchor_native.design.weightings import pattern_counts, weightings_of
from dif_anchor_native.guessing import GuessingLikelihood
from dif_anchor_native.likelihood import GroupLikelihood
from dif_anchor_native.separate import seen_scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Meat:
    """The summed outer products of rows of gradients."""

    apart: Sequence[Floats]
    """Empty, or for each sample its own rows."""
    together: Floats
    """Rows x samples x columns."""

    def shortened(self) -> "Meat":
        """The same, with no more rows `together` than those have entries."""
        if len(self.together) <= math.prod(self.together.shape[1:]):
            return self
        flat = self.together.reshape(len(self.together), -1)
        return Meat(self.apart, root(flat.T @ flat).reshape(-1, *self.together.shape[1:]))

    def covariance(self) -> Covariance:
        if not self.apart:
            return Covariance.summed(self.together)
        factor = np.ascontiguousarray(np.moveaxis(self.together, 0, -1))
        return Covariance(np.array([own.T @ own for own in self.apart]), factor, factor)

    def of_sums(self) -> Floats:
        """The covariance of the columns' sums over the samples."""
        rows: Floats = np.vstack([*self.apart, self.together.sum(axis=1)])
        return rows.T @ rows

    def between(self, ties: Ties, location: Floats, inverse: Inverse) -> Covariance:
        """The sandwich, of each sample's parameters. The columns must be the curves."""
        jacobian, rows = ties.standard(location)[1], [self.together]
        n_samples, width = self.together.shape[1:]
        # Independent samples keep their blocks, and so do many units, whose rows would take more room.
        if self.apart and (not len(ties.shape.shared) or sum(map(len, self.apart)) > width):
            return inverse.covariance().around(self.covariance().transformed(jacobian.of_curves.mT))
        for sample, own in enumerate(self.apart):
            rows.append(own[:, None] * np.eye(n_samples)[sample, :, None])
        steps = inverse(ties.pull_back(jacobian, np.concatenate(rows), None)[0])
        return Covariance.summed(np.pad(steps, ((0, 0), (0, 1)))[:, ties.shape.slots])


@dataclass(frozen=True, eq=False)
class UnitScores:
    """The gradients within sampling units, or their changes under replicates, at any standard rows."""

    responses: Responses
    likelihoods: Sequence[Likelihood]
    layout: Layout

    @cached_property
    def counts(self) -> list[Floats]:
        """Under replicates, each sample's `pattern_counts`."""
        pairs = zip(self.likelihoods, self.responses.samples, strict=True)
        return [pattern_counts(likelihood, weightings_of(sample)) for likelihood, sample in pairs]

    def meat(self, standard: Floats) -> Meat:
        """By each sample's curves."""
        totals = []
        for sample, (curves, used) in enumerate(self._seen(standard)):
            totals.append(np.zeros((self._weights[sample].shape[0], len(used))))
            totals[sample][:, used] = self._weights[sample] @ self.likelihoods[sample].pattern_scores(curves)
        return self._meat_of(totals, self.rows_of_prior(standard)).shortened()

    def covariance_along(self, standard: Floats, directions: Floats) -> Floats:
        """D' B D, for a few directions D as samples x curves x directions."""
        totals = [
            self._weights[sample] @ self._scores_along(sample, curves, directions[sample, used].T)
            for sample, (curves, used) in enumerate(self._seen(standard))
        ]
        of_prior = self.rows_of_prior(standard).swapaxes(0, 1) @ directions
        return self._meat_of(totals, of_prior.swapaxes(0, 1)).of_sums()

    def rows_of_prior(self, standard: Floats) -> Floats:
        """A prior counts as one more observation. Else a parameter that the answers leave open would seem certain."""
        layout = self.layout
        if (prior := prior_at(layout, standard[:, layout.curves])) is None:
            return np.zeros((0, *layout.by_sample.shape))
        precisions = prior[1]
        slots = parameter_slots(CONFIGURAL, layout)[:, layout.curves]
        # One observation for each parameter, which the groups that share it divide among them.
        shares = (slots == np.unique(slots[precisions > 0])[:, None, None]) * precisions
        gradients: Floats = shares / np.sqrt(shares.sum(axis=(1, 2), keepdims=True))
        return gradients.reshape(len(gradients), *layout.by_sample.shape)

    def _meat_of(self, totals: Sequence[Floats], of_prior: Floats) -> Meat:
        """The sum over strata of m / (m - 1) * sum (u - mean u)(u - mean u)', for the m units' totals u."""
        if (replication := self.responses.replication) is not None:
            return Meat((), np.concatenate([np.stack(totals, axis=1) * np.sqrt(replication.multiplier), of_prior]))
        strata = self.responses.sampling_units.strata
        if sum(map(len, self._units)) == len(strata):
            # No unit is in two samples, so no stratum is.
            pairs = zip(totals, self._units, strict=True)
            return Meat([centred_in_strata(own, strata[units]) for own, units in pairs], of_prior)
        together = np.zeros((len(strata), *of_prior.shape[1:]))
        for sample, (units, own) in enumerate(zip(self._units, totals, strict=True)):
            together[units, sample] = own
        flat = centred_in_strata(together.reshape(len(strata), -1), strata)
        return Meat((), np.concatenate([flat.reshape(together.shape), of_prior]))

    def _scores_along(self, sample: int, curves: Floats, directions: Floats) -> Floats:
        """Patterns x rows of `directions`."""
        if (coarse := self._coarse[sample]) is not None:
            return scores_along(coarse, curves, directions)
        if isinstance(likelihood := self.likelihoods[sample], GuessingLikelihood):
            return likelihood.scores_along(curves, directions)
        return likelihood.pattern_scores(curves) @ directions.T

    def _seen(self, standard: Floats) -> Iterator[tuple[Floats, Flags]]:
        """Each sample's curves of the items that it saw, and which those are."""
        by_sample = standard[:, self.layout.curves].reshape(self.layout.by_sample.shape)
        return ((curves[used], used) for curves, used in zip(by_sample, self.layout.by_sample, strict=True))

    @cached_property
    def _coarse(self) -> list[CoarseGroup | None]:
        return [
            CoarseGroup.of(own, seen_scores(self.responses, at)) if isinstance(own, GroupLikelihood) else None
            for at, own in enumerate(self.likelihoods)
        ]

    @cached_property
    def _units(self) -> list[Indices]:
        return [np.unique(own) for own in self.responses.sampling_units.of_persons]

    @cached_property
    def _weights(self) -> "Sequence[Floats | csr_array]":
        """For each sample, units x patterns: their persons' summed weights; or replicates x patterns: the change."""
        if self.responses.replication is not None:
            return [counts[:-1] - counts[-1] for counts in self.counts]
        # Imported here because sparse matrices add to every command's start.
        from scipy.sparse import csr_array

        matrices = []
        for at, (sample, likelihood) in enumerate(zip(self.responses.samples, self.likelihoods, strict=True)):
            rows = np.searchsorted(self._units[at], self.responses.sampling_units.of_persons[at])
            matrices.append(csr_array((sample.weights_or_ones, (rows, likelihood.pattern_of))))
        return matrices
