"""Calibrating samples that share parameters even in the configural model, as under one c per item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import Responses
from dif_anchor.fitting.checks import diverged
from dif_anchor.fitting.maxima import SeparateMaxima
from dif_anchor.fitting.newton import Maximum
from dif_anchor.fitting.objective import Mapper
from dif_anchor.fitting.search import TiedSearch
from dif_anchor.model.families import GENERALIZED_PARTIAL_CREDIT
from dif_anchor.model.guessing import Guessing
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Likelihood
from dif_anchor.model.traits import NORMAL
from dif_anchor_native.separate import SAME_PEAK, calibrate_apart, likelihood_of, seen_scores
from dif_anchor_native.shapes import shaped_starts


@dataclass(frozen=True, eq=False)
class Together:
    """The samples' likelihoods, and each one's part of the configural maximum."""

    responses: Responses
    layout: Layout
    mapper: Mapper
    likelihoods: Sequence[Likelihood]
    parts: Sequence[Maximum[Floats]] = ()

    @property
    def exact(self) -> bool:
        """The parts always have their exact information."""
        return True

    def maxima(self, *, exact: bool) -> list[Maximum[Floats]]:
        return list(self.parts)

    def searched_from(self, starts: Sequence[Floats]) -> "Together":
        """With the maximum that these curves, one array per sample, lead to, if that is the first or a higher one."""
        rough: list[Maximum[Floats]] = [Maximum(start, 0.0, False, None) for start in starts]
        roughly = [likelihood.roughly for likelihood in self.likelihoods]
        search = TiedSearch(self.likelihoods, SeparateMaxima(rough, self.layout), self.mapper, roughly=roughly)
        parts = search.configural_parts()
        if self.parts and not (parts[0].converged and _value(parts) > _value(self.parts) + SAME_PEAK):
            return self
        return replace(self, parts=parts)


def calibrate_together(responses: Responses, layout: Layout, mapper: Mapper, earlier: Together | None) -> Together:
    """`earlier` is the start if it is of the same groups and items."""
    positions = range(len(responses.samples))
    likelihoods = [likelihood_of(responses, position, layout.within(position)) for position in positions]
    found = Together(responses, layout, mapper, likelihoods)
    if earlier is not None and earlier.parts[0].converged and _alike(earlier.responses, responses):
        return found.searched_from([part.location for part in earlier.parts])
    # The model without guessing is quick, and its search knows about rival traits and routed tests.
    plain_layout = replace(layout, family=GENERALIZED_PARTIAL_CREDIT)
    plain = calibrate_apart(responses, plain_layout, mapper, None).maxima(exact=False)
    starts = [_start(plain[at].location, seen_scores(responses, at), layout.within(at)) for at in positions]
    if any(diverged(plain[at].location[None], plain_layout.within(at)) for at in positions):
        # Such an item must be removed first: the limits on guessed curves would only hide it.
        ends = [np.append(own.location, start[len(own.location) :]) for own, start in zip(plain, starts, strict=True)]
        return replace(found, parts=[Maximum(end, -np.inf, False, None) for end in ends])
    return found.searched_from(starts)


def _start(plain: Floats, scores: Scores, layout: Layout) -> Floats:
    """One sample's curves, from its maximum without guessing."""
    start = layout.typical.copy() if layout.family.trait == NORMAL.name else shaped_starts(scores, layout)[0]
    kernel = layout.kernel(layout.typical)
    curves = kernel.like(plain[layout.slopes], plain[layout.intercepts]) if isinstance(kernel, Guessing) else plain
    start[: len(curves)] = curves
    return start


def _value(parts: Sequence[Maximum[Floats]]) -> float:
    return sum(part.value for part in parts)


def _alike(one: Responses, other: Responses) -> bool:
    same_items = (one.groups, one.items, one.categories) == (other.groups, other.items, other.categories)
    return same_items and np.array_equal(one.seen, other.seen)
