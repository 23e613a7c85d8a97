"""What is each item model's own.

All of them reduce to one form. Each category boundary is a *line*, logit = slope * z + offset, which a
person gets right, gets wrong or does not meet, and

    log P(answers | z) = sum over lines met of (right * (logit + bonus) + log_wrong(z)).

The derivative of `log_wrong` by a line's logit is minus the chance of getting that line right.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE

_LOGIT_PER_PROBIT = 1.7
_PROBE = np.linspace(0, 1, 49)


class Bonus(NamedTuple):
    """A term that does not depend on z: per line, its value and derivatives by the gap to the next offset."""

    lines: Indices
    value: Floats
    slope: Floats
    curvature: Floats


class Marginals(NamedTuple):
    """What the answers alone say. Per line: the shares just below it, just above it, and anywhere above it."""

    below: Floats
    above: Floats
    reached: Floats
    covariances: Floats
    """Per item, an estimate of its score's covariance with z."""


@dataclass(frozen=True, eq=False)
class Logistic:
    """The two-parameter model. `owners` gives each line's item."""

    owners: Indices

    @cached_property
    def levels(self) -> Indices:
        """The lowest score that passes each line."""
        return np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners) + 1

    @cached_property
    def coupled(self) -> tuple[Indices, Indices]:
        """The pairs of lines, the lower first, that depend on each other given z."""
        return np.arange(len(self.owners)), np.arange(len(self.owners))

    def encode(self, scores: Scores) -> Scores:
        """Persons x lines: 1 for right, 0 for wrong, `NO_RESPONSE` if not met."""
        return scores

    def at_nodes(self, logits: Floats) -> tuple[Floats, Floats]:
        """`log_wrong`, and the chance of getting each line right."""
        odds = np.exp(logits)
        return -np.log1p(odds), odds / (1 + odds)

    def sharpness(self, lines: Floats) -> Floats:
        """Per line, four times the most information that it gives about anybody."""
        return np.asarray(lines[0] ** 2, dtype=float)

    def bonus(self, offsets: Floats) -> Bonus | None:
        return None

    def start(self, marginals: Marginals, densities: Floats) -> Floats:
        """Rough curves, by the normal-ogive approximation."""
        loadings = np.clip(marginals.covariances / np.bincount(self.owners, densities), -0.9, 0.9)
        slopes = _LOGIT_PER_PROBIT * loadings / np.sqrt(1 - loadings**2)
        logits = np.log(marginals.reached / (1 - marginals.reached))
        return np.concatenate([slopes, logits * np.sqrt(1 + 0.35 * slopes**2)[self.owners]])


class Graded(Logistic):
    """With cumulative chances P, the chance of a score is P(k) - P(k + 1) = P(k) (1 - P(k + 1)) (1 - exp(gap)).

    So a person gets one line right and the next one wrong, and meets none of the item's others.
    """

    def encode(self, scores: Scores) -> Scores:
        own = scores[:, self.owners]
        distance = own - self.levels.astype(np.int8)
        return np.where((distance == 0) | (distance == -1), distance + 1, NO_RESPONSE).astype(np.int8)

    def bonus(self, offsets: Floats) -> Bonus | None:
        inner = np.flatnonzero(self.owners[1:] == self.owners[:-1])
        gaps = offsets[inner + 1] - offsets[inner]
        slope = -1 / np.expm1(-gaps)
        return Bonus(inner, np.log(-np.expm1(gaps)), slope, slope * (1 - slope))


class PartialCredit(Logistic):
    """A score's log odds are the sum of the logits of the lines that it passes."""

    @cached_property
    def coupled(self) -> tuple[Indices, Indices]:
        lower, upper = np.triu(self.owners[:, None] == self.owners).nonzero()
        return lower, upper

    @cached_property
    def _items(self) -> Indices:
        """Each line's item, numbered without gaps."""
        return np.asarray(np.cumsum(self.levels == 1) - 1, dtype=np.intp)

    def encode(self, scores: Scores) -> Scores:
        own = scores[:, self.owners]
        return np.where(own == NO_RESPONSE, own, own >= self.levels.astype(np.int8)).astype(np.int8)

    def at_nodes(self, logits: Floats) -> tuple[Floats, Floats]:
        steps = np.full((self.levels.max() + 1, self._items[-1] + 1, logits.shape[1]), -np.inf)
        steps[0], steps[self.levels, self._items] = 0, logits
        log_odds = steps.cumsum(axis=0)
        peak = log_odds.max(axis=0)
        at_least = np.exp(log_odds - peak)[::-1].cumsum(axis=0)[::-1]
        log_wrong = np.zeros_like(logits)
        log_wrong[self.levels == 1] = -peak - np.log(at_least[0])
        return log_wrong, at_least[self.levels, self._items] / at_least[0, self._items]

    def sharpness(self, lines: Floats) -> Floats:
        firsts, offsets = np.flatnonzero(self.levels == 1), lines[1]
        # A score varies most somewhere between the item's boundaries, however far from z = 0 they lie.
        lowest, highest = (bound.reduceat(offsets, firsts)[self._items] for bound in (np.minimum, np.maximum))
        _, right = self.at_nodes((offsets - lowest)[:, None] - np.outer(highest - lowest, _PROBE))
        mean, square = np.add.reduceat([right, (2 * self.levels[:, None] - 1) * right], firsts, axis=1)
        sharpness = np.zeros(len(right))
        sharpness[firsts] = lines[0, firsts] ** 2 * np.maximum(4 * (square - mean**2).max(axis=1), 1)
        return sharpness

    def start(self, marginals: Marginals, densities: Floats) -> Floats:
        """Rough curves, from taking z to be normal within each score, with means in a straight line."""
        mean = np.bincount(self.owners, marginals.reached)
        variance = np.bincount(self.owners, (2 * self.levels - 1) * marginals.reached) - mean**2
        rise = np.clip(marginals.covariances / np.sqrt(variance), -0.85, 0.85) / np.sqrt(variance)
        slopes = rise / (1 - rise**2 * variance)
        middle = (slopes * rise)[self.owners] * (self.levels - 0.5 - mean[self.owners])
        return np.concatenate([slopes, np.log(marginals.above / marginals.below) - middle])
