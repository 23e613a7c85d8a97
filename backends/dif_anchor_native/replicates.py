"""Refitting a model under every replicate weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.fitting.arrow import Inverse
from dif_anchor.fitting.joint import LinkedFitter, is_large
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.slots import NOT_FREE
from dif_anchor.progress import tracked
from dif_anchor_native.likelihood import GroupLikelihood

# Without a maximum, a refit drifts on until its gradient dies out. No true one ends this far from its start.
_ADRIFT = 5.0
# Nor does a true one take this many steps.
_REFIT_STEPS = 12
# What a refit may have left to go, as a share of the parameters' usual deviations under a replicate.
# A large model's refits start nearer, and end after one step with errors that are right to a few parts in a thousand.
_SETTLED, _SETTLED_IF_LARGE = 1e-5, 0.003
_CLOSING_RATE = 0.7
_NO_DEVIATION = 1e-9


@dataclass(frozen=True, eq=False)
class Replicates:
    likelihoods: Sequence[Likelihood]
    weights: Sequence[Floats]
    """For each sample, persons x replicates."""
    linked: LinkedFitter

    @cached_property
    def counts(self) -> list[Floats]:
        """For each sample, replicates x patterns: their persons' summed weights."""
        return [
            np.array([np.bincount(likelihood.pattern_of, own) for own in weights.T], dtype=float)
            for likelihood, weights in zip(self.likelihoods, self.weights, strict=True)
        ]

    def refitted(
        self, ties: Ties, centre: Floats, starts: Floats, nearer: Floats, guide: Inverse
    ) -> tuple[Floats, int]:
        """Replicates x free parameters, and the number that have no maximum and so keep their `starts`.

        `centre` and `guide` are the full sample's maximum and its inverse information. `nearer` are better guesses.
        """
        refits, settled = self._together(ties, centre, starts, nearer, guide)
        failed = 0
        for replicate in tracked(np.flatnonzero(~settled).tolist(), "replicates"):
            refit = self._alone(ties, centre, starts[replicate], guide, replicate)
            refits[replicate] = starts[replicate] if refit is None else refit
            failed += refit is None
        return refits, failed

    def _together(
        self, ties: Ties, centre: Floats, starts: Floats, nearer: Floats, guide: Inverse
    ) -> tuple[Floats, Flags]:
        """All replicates' steps on the full sample's information, and which of them these brought to their maximum.

        A start lies within a few percent of the way there, and each step shortens what is left by as much again.
        """
        locations, settled = nearer.copy(), np.zeros(len(starts), dtype=bool)
        layout = self.linked.layout
        if layout.prior is not None:
            return locations, settled
        deviations = np.sqrt(((starts - centre) ** 2).mean(axis=0)) + _NO_DEVIATION
        moving, last = np.arange(len(starts)), np.ones(len(starts))
        # How far a first step misses shows by how much any step does.
        least_rates = _sizes((nearer - starts) / deviations, ties)
        while len(moving):
            standard, jacobian = ties.standard(locations[moving])
            curves = standard[..., layout.curves].reshape(len(moving), *layout.by_sample.shape)
            gradients = np.zeros(curves.shape)
            for sample, used in enumerate(layout.by_sample):
                gradients[:, sample, used] = self._gradients(sample, curves[:, sample, used], moving)
            steps = guide(ties.pull_back(jacobian, gradients, None)[0])
            locations[moving] += steps
            sizes = _sizes(steps / deviations, ties)
            left = sizes * np.maximum(sizes / last, least_rates[moving])
            settled[moving] = left < (_SETTLED_IF_LARGE if is_large(layout) else _SETTLED)
            closing = ~settled[moving] & (sizes < _CLOSING_RATE * last)
            moving, last = moving[closing], sizes[closing]
        return locations, settled

    def _gradients(self, sample: int, curves: Floats, replicates: Indices) -> Floats:
        """One sample's, for each of these replicates at its row of curves; NaN where those are impossible."""
        if isinstance(likelihood := self.likelihoods[sample], GroupLikelihood):
            return likelihood.gradients(curves, self.counts[sample][replicates])
        points = [self._reweighted[sample][at](own, False) for at, own in zip(replicates, curves, strict=True)]
        return np.array([point.gradient if np.isfinite(point.value) else point.gradient * np.nan for point in points])

    @cached_property
    def _reweighted(self) -> list[list[Likelihood]]:
        """Samples x replicates."""
        pairs = zip(self.likelihoods, self.weights, strict=True)
        return [[likelihood.reweighted(own) for own in weights.T] for likelihood, weights in pairs]

    def _alone(self, ties: Ties, centre: Floats, start: Floats, guide: Inverse, replicate: int) -> Floats | None:
        """One replicate's maximum by a safeguarded search; None if it has none."""
        objectives = [own[replicate] for own in self._reweighted]
        refit = self.linked.climb(objectives, ties, start, guide, False, _REFIT_STEPS)
        if not np.isfinite(refit.value):
            refit = self.linked.climb(objectives, ties, centre, None, False, _REFIT_STEPS)
        return refit.location if refit.converged and np.abs(refit.location - start).max() <= _ADRIFT else None


def _sizes(steps: Floats, ties: Ties) -> Floats:
    """The size of each row of steps: the larger of its longest step in a mean or SD, and its mean of order four.

    The fourth power lets a single slow parameter count, such as that of a rare answer.
    """
    of_moments = np.abs(steps[:, ties.moment_slots[ties.moment_slots != NOT_FREE]]).max(axis=1, initial=0)
    sizes: Floats = np.maximum(np.square(np.square(steps)).mean(axis=1) ** 0.25, of_moments)
    return sizes
