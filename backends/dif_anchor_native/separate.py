"""Calibrating one sample alone. Every constrained fit starts from there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter

import numpy as np

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import Responses, Sample
from dif_anchor.fitting.checks import runaway
from dif_anchor.fitting.maxima import is_large
from dif_anchor.fitting.newton import MAX_STEPS, Maximum, Solver, closer, maximize, solver
from dif_anchor.fitting.objective import Mapper, with_prior
from dif_anchor.model.constraints import CONFIGURAL
from dif_anchor.model.families import family_of
from dif_anchor.model.guessing import Guessing
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Likelihood, Point
from dif_anchor.model.slots import parameter_slots
from dif_anchor.progress import working_on
from dif_anchor.threads import side_by_side
from dif_anchor_native.covariate import CovariateLikelihood
from dif_anchor_native.guessing import GuessingLikelihood
from dif_anchor_native.likelihood import GroupLikelihood
from dif_anchor_native.shapes import shaped_likelihood, shaped_starts

SAME_PEAK = 1e-3
# A smaller sample is done before a second thread has paid for itself.
CELLS_FOR_THREADS = 200_000
# Where a search that runs away is given up is partly chance, so only a clear lead counts between two of them.
_HIGHER_RIDGE = 10.0
_NO_SLOPE = 0.02
# In a large model, a further start is given up if after so many Newton steps it lags by more than this.
_TRIAL_STEPS, _WITHIN_REACH = 6, 100.0


def _expansion(layout: Layout) -> Floats:
    """Curves x free parameters. Unit slopes are all the row's SD, and a curved trend's bends are the same in both."""
    slots = parameter_slots(CONFIGURAL, layout).copy()
    if layout.unit_slopes:
        slots[:, layout.slopes] = slots[:, layout.variance, None]
    return np.asarray(slots[:, layout.curves].reshape(-1, 1) == np.arange(slots.max() + 1), dtype=float)


class _Search:
    """The search over a sample's curves."""

    def __init__(self, likelihood: Likelihood, layout: Layout) -> None:
        self.likelihood = likelihood
        self._layout = layout
        # A large model's fits all want the exact information, so a rough one would only take up room.
        self.always_exact = is_large(layout)
        self._expand = self._share = None
        if layout.unit_slopes or layout.curved:
            self._expand = _expansion(layout)
            # Copies only ever move together, so sharing out their joint information loses nothing.
            self._share = self._expand / self._expand.sum(axis=0)

    def near(self, curves: Floats, information: Floats | None, patience: int = MAX_STEPS) -> Maximum[Floats]:
        """The maximum with its exact information; but a small model keeps an `information` that it was given."""
        start, first = self._free(curves), None
        exact = information is None or self.always_exact
        if information is None:
            start, first = closer(lambda free: self._at(free, self.likelihood.roughly), start, 1)
            information = first.information
        else:
            information = self._reduced(Point(0.0, curves, information)).information
        maximum = self._climb(start, solver(information), first, exact, patience)
        return self._expanded(maximum, information if maximum.converged else None)

    def highest(self, starts: list[Floats]) -> Maximum[Floats]:
        """The end of the search from the first start, unless another leads to a higher maximum."""
        best = self.near(starts[0], None)
        if self._layout.one_sample and not best.converged:
            starts = [*starts, *self._across_zero(starts[0], best.location)]
        for start in starts[1:]:
            best = self.higher(best, start)
        return best

    def higher(self, best: Maximum[Floats], start: Floats) -> Maximum[Floats]:
        other = self.near(start, None, _TRIAL_STEPS if self.always_exact else MAX_STEPS)
        unfinished = self.always_exact and not (other.converged or runaway(self._rows(other.location), self._layout))
        if unfinished and other.value > best.value - _WITHIN_REACH:
            other = self.near(other.location, None)
        if other.converged:
            return other if other.value > best.value + SAME_PEAK else best
        return other if not best.converged and other.value > best.value + _HIGHER_RIDGE else best

    def _across_zero(self, start: Floats, end: Floats) -> list[Floats]:
        """Along a covariate no slope can change its sign, so one that ran into 0 gets a start on the other side."""
        turned = self._rows(start).copy()
        stuck = np.flatnonzero(np.abs(self._rows(end)[:, self._layout.slopes]).min(axis=0) < _NO_SLOPE)
        turned[:, stuck] = -np.copysign(0.2, turned[:, stuck])
        return [turned.ravel()] if len(stuck) and not self._layout.unit_slopes else []

    def confirmed(self, maximum: Maximum[Floats]) -> Maximum[Floats]:
        """The same maximum, with its exact information."""
        return self._expanded(self._climb(self._free(maximum.location), None, None, True, MAX_STEPS), None)

    def _climb(
        self, start: Floats, guide: Solver | None, first: Point[Floats] | None, exact: bool, patience: int
    ) -> Maximum[Floats]:
        return maximize(
            lambda free, information: self._at(free, lambda curves: self.likelihood(curves, information)),
            start,
            guide=guide,
            first=first,
            information=exact,
            patience=patience,
            hopeless=lambda free: runaway(self._rows(self._curves(free)), self._layout),
        )

    def _at(self, free: Floats, evaluate: Callable[[Floats], Point[Floats]]) -> Point[Floats]:
        curves = self._curves(free)
        return self._reduced(with_prior(evaluate(curves), curves, self._layout))

    def _rows(self, curves: Floats) -> Floats:
        return curves.reshape(self._layout.used.shape)

    def _free(self, curves: Floats) -> Floats:
        return curves if self._share is None else curves @ self._share

    def _curves(self, free: Floats) -> Floats:
        return free if self._expand is None else self._expand @ free

    def _reduced(self, point: Point[Floats]) -> Point[Floats]:
        if (expand := self._expand) is None:
            return point
        matrix = None if point.information is None else expand.T @ point.information @ expand
        return Point(point.value, point.gradient @ expand, matrix)

    def _expanded(self, maximum: Maximum[Floats], rough: Floats | None) -> Maximum[Floats]:
        matrix = rough if maximum.information is None else maximum.information
        if matrix is not None and self._share is not None:
            matrix = self._share @ matrix @ self._share.T
        return replace(maximum, location=self._curves(maximum.location), information=matrix)


@dataclass(frozen=True, eq=False)
class Calibrated:
    sample: Sample
    items: tuple[tuple[str, tuple[int, ...]], ...]
    """The names and categories of the items that the sample saw."""
    search: _Search
    found: Maximum[Floats]
    borrowed: bool = False
    """Whether its information is that of similar data, and so serves only to guide steps."""

    @cached_property
    def exact(self) -> Maximum[Floats]:
        return self.search.confirmed(self.found) if self.borrowed and self.found.converged else self.found

    def searched_from(self, curves: Floats) -> "Calibrated":
        """With the maximum that these curves lead to, if that is higher."""
        return replace(self, found=self.search.higher(self.found, curves))


def calibrate_sample(responses: Responses, position: int, layout: Layout, earlier: Calibrated | None) -> Calibrated:
    """`earlier` is kept if it is of the same data, and is the start if it is of the same items."""
    sample, seen = responses.samples[position], layout.seen[position]
    items = tuple((responses.items[item], responses.categories[item]) for item in seen.nonzero()[0])
    if earlier is None or earlier.items != items or not earlier.found.converged:
        earlier = None
    elif _same(earlier.sample, sample):
        return earlier
    scores = seen_scores(responses, position)
    own = layout.within(position)
    search = _Search(likelihood_of(responses, position, own), own)
    if earlier is not None:
        found = search.near(earlier.exact.location, earlier.exact.information)
        return Calibrated(sample, items, search, found, borrowed=not search.always_exact)
    starts = shaped_starts(scores, own)
    if own.unit_slopes:
        # They leave no choice of trait.
        starts = starts[:1]
        starts[0][own.slopes] = max(abs(float(np.median(starts[0][own.slopes]))), 0.3)
    elif own.one_sample and len(starts) > 1:
        starts = [_most_promising(starts, scores, sample.weights, own)]
    return Calibrated(sample, items, search, search.highest([np.tile(start, len(own.seen)) for start in starts]))


def _most_promising(starts: list[Floats], scores: Scores, weights: Floats | None, layout: Layout) -> Floats:
    """Several searches along a covariate would take too long, so the starts compete without it."""
    pooled = replace(layout, family=family_of(layout.family.name), seen=layout.seen[:1], one_sample=False)
    search = _Search(_normal_likelihood(pooled, scores, weights), pooled)
    values = np.array([search.near(start[pooled.curves], None).value for start in starts])
    return starts[int(np.argmax(values > values.max() - SAME_PEAK))]


def seen_scores(responses: Responses, position: int) -> Scores:
    scores, seen = responses.samples[position].scores, responses.seen[position]
    return scores if seen.all() else scores[:, seen]


def likelihood_of(responses: Responses, position: int, layout: Layout) -> Likelihood:
    """`layout` is that of the sample alone."""
    sample, scores = responses.samples[position], seen_scores(responses, position)
    make = partial(_normal_likelihood, layout)
    if sample.covariate is not None:
        mapper: Mapper = side_by_side if scores.size > CELLS_FOR_THREADS else map
        return CovariateLikelihood.of(make, scores, sample.covariate, sample.weights_or_ones, layout, mapper)
    return shaped_likelihood(make, scores, sample.weights, layout)


def _normal_likelihood(layout: Layout, scores: Scores, weights: Floats | None) -> Likelihood:
    if layout.family.likelihood is not None:
        return layout.family.likelihood(scores, layout.owners, weights)
    if isinstance(kernel := layout.family.items(layout.owners), Guessing):
        return GuessingLikelihood(scores, kernel, weights)
    return GroupLikelihood(scores, layout.family.name, layout.owners, weights)


def _same(one: Sample, other: Sample) -> bool:
    pairs = (one.scores, other.scores), (one.weights, other.weights), (one.covariate, other.covariate)
    return all(
        first is second if first is None or second is None else np.array_equal(first, second, equal_nan=True)
        for first, second in pairs
    )


@dataclass(frozen=True, eq=False)
class Apart:
    """Samples that share no parameter in the configural model."""

    samples: Sequence[Calibrated]
    mapper: Mapper

    @property
    def likelihoods(self) -> list[Likelihood]:
        return [each.search.likelihood for each in self.samples]

    @property
    def exact(self) -> bool:
        """Whether the exact informations are at hand."""
        return not any(each.borrowed for each in self.samples)

    def maxima(self, *, exact: bool) -> list[Maximum[Floats]]:
        if exact:
            return list(self.mapper(attrgetter("exact"), self.samples))
        return [each.found for each in self.samples]

    def searched_from(self, starts: Sequence[Floats]) -> "Apart":
        return replace(self, samples=[each.searched_from(own) for each, own in zip(self.samples, starts, strict=True)])


def calibrate_apart(responses: Responses, layout: Layout, mapper: Mapper, earlier: Apart | None) -> Apart:
    known = {} if earlier is None else {each.sample.label: each for each in earlier.samples}

    def calibrate(position: int, sample: Sample) -> Calibrated:
        calibrated = calibrate_sample(responses, position, layout, known.get(sample.label))
        advance(1)
        return calibrated

    with working_on("groups", len(responses.samples)) as advance:
        return Apart(list(mapper(calibrate, range(len(responses.samples)), responses.samples)), mapper)
