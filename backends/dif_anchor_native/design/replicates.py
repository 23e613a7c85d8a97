"""Refitting a model under every replicate weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import CONFIGURAL, Constraints
from dif_anchor.data.responses import Responses
from dif_anchor.errors import FitError
from dif_anchor.fitting.arrow import Inverse
from dif_anchor.fitting.maxima import is_large
from dif_anchor.fitting.search import TiedSearch
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.prior import prior_at
from dif_anchor.model.slots import NOT_FREE
from dif_anchor.progress import tracked
from dif_anchor_native.design.weightings import Near, Placing, exactly, quickly, recounted
from dif_anchor_native.separate import seen_scores

# Without a maximum, a refit drifts on until its gradient dies out. No true one ends this far from its start.
_ADRIFT = 5.0
# Nor does a true one take this many steps.
_REFIT_STEPS = 12
# What a refit may have left to go, as a share of the parameters' usual deviations under a replicate.
# Costly refits start nearer, and mostly end after one step with errors that are right to a few parts in a thousand.
_SETTLED, _SETTLED_IF_COSTLY = 1e-5, 0.0015
_USUAL_REPLICATES = 80
# The configural refits have no nearer start that shows their rate, and all others build on them.
_OF_CONFIGURAL = 0.2
# Fewer replicates than this move too far from the full sample for its coarse grid.
_FEW_REPLICATES = 20
# Replicates times patterns times curves.
_COSTLY = 3_000_000
_NO_DEVIATION = 1e-9


class Refits(NamedTuple):
    """Replicates x free parameters. A replicate that has no maximum keeps its first step."""

    locations: Floats
    first_steps: Floats
    n_failed: int


@dataclass(frozen=True, eq=False)
class Replicates:
    responses: Responses
    likelihoods: Sequence[Likelihood]
    counts: Sequence[Floats]
    """Each sample's `pattern_counts`."""
    search: TiedSearch

    def refitted(self, constraints: Constraints, centre: Floats, guide: Inverse) -> Refits:
        """`centre` and `guide` are the full sample's maximum and its inverse information."""
        ties = Ties.of(constraints, self.search.layout)
        if not self._costly:
            return self._refitted(ties, centre, guide, None, _SETTLED)
        if constraints == CONFIGURAL:
            return self._configural
        return self._refitted(ties, centre, guide, self._beyond_first_steps, self._tolerance)

    def _refitted(self, ties: Ties, centre: Floats, guide: Inverse, beyond: Floats | None, tolerance: float) -> Refits:
        layout = self.search.layout
        standard, jacobian = ties.standard(centre)
        by_sample = zip(standard[:, layout.curves].reshape(layout.by_sample.shape), layout.by_sample, strict=True)
        near = [placing(curves[used]) for placing, (curves, used) in zip(self._placings, by_sample, strict=True)]
        at_centre = self._with_prior([each.at_centre() for each in near], standard[None])
        # The full sample's gradient is 0 here, so what it shows is the error that all gradients nearby have.
        *_, error = pulls = ties.pull_back(jacobian, at_centre, None)[0]
        starts = centre + guide(pulls[:-1] - error)
        refits, settled = _together(
            lambda locations, replicates: self._gradients(ties, near, locations, replicates) - error,
            guide,
            partial(_sizes, ties, np.sqrt(((starts - centre) ** 2).mean(axis=0)) + _NO_DEVIATION),
            starts,
            starts if beyond is None else starts + guide(ties.pull_back(jacobian, beyond, None)[0]),
            tolerance,
        )
        failed = 0
        unsettled = np.flatnonzero(~settled).tolist()
        for replicate in tracked(unsettled, "replicates") if unsettled else ():
            refit = self._alone(ties, centre, starts[replicate], guide, replicate)
            refits[replicate] = starts[replicate] if refit is None else refit
            failed += refit is None
        return Refits(refits, starts, failed)

    def _gradients(self, ties: Ties, near: Sequence[Near], locations: Floats, replicates: Indices) -> Floats:
        """By the free parameters, for each of these replicates at its location."""
        layout = self.search.layout
        standard, jacobian = ties.standard(locations)
        curves = standard[..., layout.curves].reshape(len(locations), *layout.by_sample.shape)
        gradients = [
            near[sample].gradients(curves[:, sample, used], replicates) for sample, used in enumerate(layout.by_sample)
        ]
        return ties.pull_back(jacobian, self._with_prior(gradients, standard), None)[0]

    @cached_property
    def _costly(self) -> bool:
        layout = self.search.layout
        return is_large(layout) or sum(counts.size for counts in self.counts) * len(layout.items) > _COSTLY

    @property
    def _n_replicates(self) -> int:
        return len(self.counts[0]) - 1

    @property
    def _tolerance(self) -> float:
        """Of costly refits. Their errors cancel over many replicates."""
        return _SETTLED_IF_COSTLY * min(self._n_replicates / _USUAL_REPLICATES, 1)

    @cached_property
    def _beyond_first_steps(self) -> Floats:
        """Replicates x samples x curves: the gradient that would carry the configural first steps on to the refits.

        What a first step misses is mostly the same under any ties, above all for rare answers.
        """
        layout, refits = self.search.layout, self._configural
        ties = Ties.of(CONFIGURAL, layout)
        missed = (ties.rows(refits.locations) - ties.rows(refits.first_steps))[..., layout.curves]
        by_sample = missed.reshape(-1, *layout.by_sample.shape).transpose(1, 2, 0)
        return np.moveaxis(self.search.separate.informations @ by_sample, -1, 0)

    @cached_property
    def _configural(self) -> Refits:
        ties, maximum, _ = self.search.solve(CONFIGURAL, information=True)
        if maximum.information is None or (guide := maximum.information.inverse) is None:
            raise FitError("the configural model's information is singular")
        return self._refitted(ties, maximum.location, guide, None, self._tolerance * _OF_CONFIGURAL)

    @cached_property
    def _placings(self) -> list[Placing]:
        quick = self._costly and self._n_replicates >= _FEW_REPLICATES
        return [
            quickly(own, seen_scores(self.responses, at), counts) if quick else exactly(own, counts)
            for at, (own, counts) in enumerate(zip(self.likelihoods, self.counts, strict=True))
        ]

    def _with_prior(self, gradients: Sequence[Floats], standard: Floats) -> Floats:
        """Rows x samples x curves, from each sample's rows. `standard` is one point for all, or one for each."""
        layout = self.search.layout
        stacked = np.zeros((len(gradients[0]), *layout.by_sample.shape))
        for sample, (own, used) in enumerate(zip(gradients, layout.by_sample, strict=True)):
            stacked[:, sample, used] = own
        curves = standard[..., layout.curves]
        if (prior := prior_at(layout, curves)) is not None:
            centres, precisions = prior
            stacked -= (precisions * (curves - centres)).reshape(-1, *layout.by_sample.shape)
        return stacked

    def _alone(self, ties: Ties, centre: Floats, start: Floats, guide: Inverse, replicate: int) -> Floats | None:
        """One replicate's maximum by a safeguarded search; None if it has none."""
        pairs = zip(self.likelihoods, self.counts, strict=True)
        objectives = [recounted(likelihood, counts[replicate]) for likelihood, counts in pairs]
        refit = self.search.climb(objectives, ties, start, guide, False, _REFIT_STEPS)
        if not np.isfinite(refit.value):
            refit = self.search.climb(objectives, ties, centre, None, False, _REFIT_STEPS)
        return refit.location if refit.converged and np.abs(refit.location - start).max() <= _ADRIFT else None


def _together(
    gradients_at: Callable[[Floats, Indices], Floats],
    guide: Inverse,
    size_of: Callable[[Floats], Floats],
    starts: Floats,
    nearer: Floats,
    tolerance: float,
) -> tuple[Floats, Flags]:
    """Where all replicates' steps lead from `nearer`, and which of them these brought to their maximum.

    A start lies within a few percent of the way there, and each step shortens what is left by as much again.
    """
    locations, settled = nearer.copy(), np.zeros(len(starts), dtype=bool)
    moving, last = np.arange(len(starts)), np.ones(len(starts))
    # How far a first step misses shows by how much any step does.
    least_rates = size_of(nearer - starts)
    history: list[tuple[Floats, Floats]] = []
    while len(moving) and len(history) < _REFIT_STEPS:
        gradients = gradients_at(locations[moving], moving)
        steps = _corrected(guide, history, gradients)
        locations[moving] += steps
        sizes = size_of(steps)
        near_start = np.abs(locations[moving] - starts[moving]).max(axis=1) <= _ADRIFT
        settled[moving] = near_start & (sizes * np.maximum(sizes / last, least_rates[moving]) < tolerance)
        going = near_start & ~settled[moving]
        history = [(step[going], gradient[going]) for step, gradient in (*history, (steps, gradients))]
        moving, last = moving[going], sizes[going]
    return locations, settled


def _corrected(guide: Inverse, history: Sequence[tuple[Floats, Floats]], gradients: Floats) -> Floats:
    """Each row's step by the BFGS method, from its earlier steps and the gradients where those began.

    The full sample's information is far off for an item whose rare answer a replicate doubles or drops.
    """
    rest, later, corrections = gradients, gradients, []
    for step, earlier in reversed(history):
        fall, later = earlier - later, earlier
        curvatures = np.vecdot(step, fall)[:, None]
        scaled = step * np.divide(1, curvatures, out=np.zeros_like(curvatures), where=curvatures > 0)
        share = np.vecdot(scaled, rest)[:, None]
        rest = rest - share * fall
        corrections.append((share * step, fall, scaled))
    steps = guide(rest)
    for along, fall, scaled in reversed(corrections):
        steps += along - np.vecdot(fall, steps)[:, None] * scaled
    return steps


def _sizes(ties: Ties, deviations: Floats, steps: Floats) -> Floats:
    """For each row, in `deviations`: the larger of its longest step in a mean or SD, and its mean of order four.

    The fourth power lets a single slow parameter count, such as that of a rare answer.
    """
    steps = steps / deviations
    of_moments = np.abs(steps[:, ties.moment_slots[ties.moment_slots != NOT_FREE]]).max(axis=1, initial=0)
    sizes: Floats = np.maximum(np.square(np.square(steps)).mean(axis=1) ** 0.25, of_moments)
    return sizes
