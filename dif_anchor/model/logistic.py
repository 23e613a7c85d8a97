"""The mathematics of the logistic item models.

All of them reduce to one form. Each category boundary is a *line*, logit = slope * z + offset, which a
person gets right, gets wrong or does not meet, and

    log P(answers | z) = sum over lines met of (right * (logit + bonus) + log_wrong(z)).

The derivative of `log_wrong` by a line's logit is minus the chance of getting that line right.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, ndtri

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE, boundary_levels
from dif_anchor.model.posterior import personal_log_joint, shared_log_joint
from dif_anchor.model.quadrature import Quadrature

_LOGIT_PER_PROBIT = 1.7
# Chances are 0 or 1 long before this, and exponentials overflow soon after.
_MAX_LOGIT = 600.0
# In single precision they overflow soon after this.
_MAX_SINGLE_LOGIT = 80.0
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


@dataclass(frozen=True, eq=False)
class Logistic:
    """The two-parameter model on one test, and the base of every family's kernel."""

    owners: Indices
    """Each line's item."""
    further: Mapping[str, Floats] = field(default_factory=dict)
    """One group's values of the family's further blocks."""

    @cached_property
    def levels(self) -> Indices:
        """The lowest score that passes each line."""
        return boundary_levels(self.owners)

    @cached_property
    def coupled(self) -> tuple[Indices, Indices]:
        """The pairs of lines, the lower first, that depend on each other given z."""
        return np.arange(len(self.owners)), np.arange(len(self.owners))

    def encode(self, scores: Scores) -> Scores:
        """Persons x lines: 1 for right, 0 for wrong, `NO_RESPONSE` if not met."""
        return scores

    def at_nodes(self, logits: Floats) -> tuple[Floats, Floats]:
        """`log_wrong`, and the chance of getting each line right."""
        if logits.max(initial=0) > _MAX_SINGLE_LOGIT:
            return log_expit(-logits), expit(logits)
        odds = np.exp(logits)
        return -np.log1p(odds), odds / (1 + odds)

    def at_logits(self, logits: Floats) -> tuple[Floats, Floats]:
        """`at_nodes` for lines x any shape, safe for any logit."""
        log_wrong, right = self.at_nodes(logits.clip(-_MAX_LOGIT, _MAX_LOGIT).reshape(len(logits), -1))
        return log_wrong.reshape(logits.shape), right.reshape(logits.shape)

    def reached(self, logits: Floats) -> Floats:
        """For lines x any shape, the chance of the category above each line or a higher one."""
        return self.at_logits(logits)[1]

    def expected_scores(self, logits: Floats) -> Floats:
        """Items x any shape."""
        return self.by_item(self.reached(logits))

    def by_item(self, of_lines: Floats) -> Floats:
        """Add up the first axis within items."""
        firsts = np.flatnonzero(self.levels == 1)
        return of_lines if len(firsts) == len(of_lines) else np.add.reduceat(of_lines, firsts)

    def log_joint(self, scores: Scores, lines: Floats, grid: Quadrature) -> Floats:
        """Nodes x persons: the log density of the answers and z, up to a term per person.

        `scores` is persons x items. `lines` is (slopes, offsets) x lines x persons, or x 1 if all have the same.
        """
        answers = self.encode(scores).T
        correct = (answers == 1).astype(float)
        met = (answers != NO_RESPONSE).astype(float)
        log_wrong = self.at_logits(lines[0, ..., None] * grid.nodes + lines[1, ..., None])[0]
        if lines.shape[2] == 1:
            return shared_log_joint(lines[..., 0], correct, met, log_wrong[:, 0], grid)
        return personal_log_joint(lines, correct, met, log_wrong.transpose(1, 2, 0), grid)

    def greatest_pull(self, slopes: Floats, reached: Floats) -> Floats:
        """The most that any answers' log chance rises with z, from lines x any shape of slopes and of `reached`."""
        pull: Floats = (slopes * ((slopes > 0) - reached)).sum(axis=0)
        return pull

    def as_d(self) -> Floats | None:
        """The matrix that turns minus the intercepts into mirt's d; None if they are the same."""
        return None

    def peak_information(self, lines: Floats) -> Floats:
        """Per item, the most information that it gives about anybody."""
        return self.by_item(self.sharpness(lines)) / 4

    def sharpness(self, lines: Floats) -> Floats:
        """Per line, four times the most information that it gives about anybody. `lines` is 2 x any axes x lines."""
        sharpness: Floats = np.square(lines[0])
        return sharpness

    def bonus(self, offsets: Floats) -> Bonus | None:
        return None

    def start(self, scores: Scores, covariances: Floats) -> Floats:
        """Rough curves from each item's covariance with z. Further blocks keep the kernel's values."""
        return np.concatenate([self._rough_lines(self._marginals(scores), covariances), *self.further.values()])

    def _rough_lines(self, marginals: Marginals, covariances: Floats) -> Floats:
        """Slopes and offsets by the normal-ogive approximation."""
        reached = marginals.reached
        densities = np.exp(-(ndtri(reached) ** 2) / 2) / np.sqrt(2 * np.pi)
        loadings = np.clip(covariances / np.bincount(self.owners, densities), -0.9, 0.9)
        slopes = _LOGIT_PER_PROBIT * loadings / np.sqrt(1 - loadings**2)
        offsets = np.log(reached / (1 - reached)) * np.sqrt(1 + 0.35 * slopes**2)[self.owners]
        return np.concatenate([slopes, offsets])

    def _marginals(self, scores: Scores) -> Marginals:
        # Half a person in every category keeps all logits finite.
        counts = np.array([(scores == score).sum(axis=0) for score in range(self.levels.max() + 1)]) + 0.5
        counts[np.arange(len(counts))[:, None] > np.bincount(self.owners)] = 0
        shares = counts / counts.sum(axis=0)
        at_least = shares[::-1].cumsum(axis=0)[::-1]
        above = self.levels, self.owners
        return Marginals(shares[self.levels - 1, self.owners], shares[above], at_least[above])


class Graded(Logistic):
    """With cumulative chances P, the chance of a score is P(k) - P(k + 1) = P(k) (1 - P(k + 1)) (1 - exp(gap)).

    So a person gets one line right and the next one wrong, and meets none of the item's others.
    """

    def encode(self, scores: Scores) -> Scores:
        own = scores[:, self.owners]
        distance = own - self.levels.astype(np.int8)
        answers: Scores = (distance == 0).astype(np.int8)
        answers += np.int8(NO_RESPONSE) * ((distance > 0) | (distance < -1))
        return answers

    def bonus(self, offsets: Floats) -> Bonus | None:
        inner = np.flatnonzero(self.owners[1:] == self.owners[:-1])
        gaps = offsets[inner + 1] - offsets[inner]
        slope = -1 / np.expm1(-gaps)
        return Bonus(inner, np.log(-np.expm1(gaps)), slope, slope * (1 - slope))

    def peak_information(self, lines: Floats) -> Floats:
        """However many categories it has, an item tells less than the logistic variable that they cut up."""
        peaks: Floats = np.minimum(super().peak_information(lines), lines[0, self.levels == 1] ** 2 / 3)
        return peaks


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
        # Scores x items x nodes. Loops over the scores are several times faster than `cumsum` along them.
        log_odds = np.full((self.levels.max() + 1, self._items[-1] + 1, logits.shape[1]), -np.inf, logits.dtype)
        log_odds[0] = 0
        log_odds[self.levels, self._items] = logits
        for lower, upper in pairwise(log_odds):
            upper += lower
        peak = log_odds.max(axis=0)
        log_odds -= peak
        at_least = np.exp(log_odds, out=log_odds)
        for upper, lower in pairwise(at_least[::-1]):
            lower += upper
        log_wrong = np.zeros_like(logits)
        log_wrong[self.levels == 1] = -peak - np.log(at_least[0])
        at_least[1:] /= at_least[0]
        return log_wrong, at_least[self.levels, self._items]

    def sharpness(self, lines: Floats) -> Floats:
        firsts = np.flatnonzero(self.levels == 1)
        offsets = lines[1].reshape(-1, len(self.owners)).T
        # A score varies most somewhere between the item's boundaries, however far from z = 0 they lie.
        lowest, highest = (bound.reduceat(offsets, firsts)[self._items] for bound in (np.minimum, np.maximum))
        logits = (offsets - lowest)[..., None] - (highest - lowest)[..., None] * _PROBE
        right = self.at_nodes(logits.reshape(len(logits), -1))[1]
        mean, square = np.add.reduceat([right, (2 * self.levels[:, None] - 1) * right], firsts, axis=1)
        variances = np.zeros(offsets.shape)
        variances[firsts] = np.maximum(4 * (square - mean**2).reshape(len(firsts), -1, len(_PROBE)).max(axis=2), 1)
        sharpness: Floats = lines[0] ** 2 * variances.T.reshape(lines[0].shape)
        return sharpness

    def as_d(self) -> Floats:
        """mirt's d adds up the boundaries below a category."""
        return np.asarray(np.tril(self.owners[:, None] == self.owners), dtype=float)

    def _rough_lines(self, marginals: Marginals, covariances: Floats) -> Floats:
        """From taking z to be normal within each score, with means in a straight line."""
        mean = np.bincount(self.owners, marginals.reached)
        variance = np.bincount(self.owners, (2 * self.levels - 1) * marginals.reached) - mean**2
        rise = np.clip(covariances / np.sqrt(variance), -0.85, 0.85) / np.sqrt(variance)
        slopes = rise / (1 - rise**2 * variance)
        middle = (slopes * rise)[self.owners] * (self.levels - 0.5 - mean[self.owners])
        return np.concatenate([slopes, np.log(marginals.above / marginals.below) - middle])
