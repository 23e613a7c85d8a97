"""One group's first and second moments, observed and under a model.

The moments are the share of persons who reach each category, and then the mean product of each pair's scores. With
binary items they are those of M2 (Maydeu-Olivares & Joe, 2006), and with ordered ones those of C2 (Cai & Monroe, 2014).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.method.checks.dimensions import LEAST_PAIR_PERSONS
from dif_anchor.model.logistic import Logistic

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Observed:
    """Each moment is over the persons who answered its items. Pairs that too few answered have none."""

    scores: Scores
    """Persons x items."""
    model: Logistic
    first: Indices
    second: Indices
    moments: Floats
    correlations: Floats
    """Of each pair."""

    @classmethod
    def of(cls, scores: Scores, weights: Floats, model: Logistic) -> Self:
        n_items = scores.shape[1]
        sums = np.zeros((5, n_items, n_items))
        reached = np.zeros(len(model.owners))
        size = _CHUNK_CELLS // len(model.owners)
        for start in range(0, len(scores), size):
            part, own = scores[start : start + size], weights[start : start + size]
            answered, values = (part != NO_RESPONSE).astype(float), part.clip(0).astype(float)
            weighted = values.T * own
            sums[0] += answered.T @ answered
            sums[1:4] += np.array([answered.T * own, weighted, weighted * values.T]) @ answered
            sums[4] += weighted @ values
            reached += own @ (part[:, model.owners] >= model.levels)
        first, second = np.triu(sums[0] >= LEAST_PAIR_PERSONS, 1).nonzero()
        x, xx, xy = sums[2:, first, second] / sums[1, first, second]
        y, yy = sums[2:4, second, first] / sums[1, first, second]
        spread = np.sqrt(np.abs((xx - x**2) * (yy - y**2)))
        correlations = np.divide(xy - x * y, spread, out=np.full_like(xy, np.nan), where=spread > 1e-12)
        shares = reached / np.diag(sums[1])[model.owners]
        return cls(scores, model, first, second, np.concatenate([shares, xy]), correlations)

    @cached_property
    def _persons(self) -> Floats | float:
        """Moments x moments: how many persons answered the items of both. One number if everybody answered all."""
        patterns, counts = np.unique(self.scores != NO_RESPONSE, axis=0, return_counts=True)
        if patterns.all():
            return float(len(self.scores))
        persons = np.zeros((len(self.moments), len(self.moments)))
        size = _CHUNK_CELLS // len(self.moments)
        for start in range(0, len(patterns), size):
            part = patterns[start : start + size]
            has = np.hstack([part[:, self.model.owners], part[:, self.first] & part[:, self.second]])
            rooted = has * np.sqrt(counts[start : start + size, None])
            persons += rooted.T @ rooted
        return persons

    @property
    def mean_persons(self) -> float:
        """Per moment."""
        return float(np.diag(np.atleast_2d(self._persons)).mean())

    def of_means(self, covariance: Floats) -> Floats:
        """The moments' covariance from one person's: n_ab / (n_a n_b) times it, if gaps are completely at random."""
        persons = np.atleast_2d(self._persons)
        covariance *= persons / np.outer(np.diag(persons), np.diag(persons))
        return covariance


@dataclass(frozen=True, eq=False)
class Implied:
    """What a model says of the same moments."""

    observed: Observed
    reached: Floats
    """Lines x nodes."""
    weights: Floats
    """Of the nodes."""

    @cached_property
    def _expected(self) -> Floats:
        return self.observed.model.by_item(self.reached)

    @cached_property
    def moments(self) -> Floats:
        products = self._expected * self.weights @ self._expected.T
        return np.concatenate([self.reached @ self.weights, products[self.observed.first, self.observed.second]])

    def by_items(self, change: Floats) -> Floats:
        """Moments x items: how they move, to first order, if that item's lines alone take this change of `reached`."""
        first, second, model = self.observed.first, self.observed.second, self.observed.model
        n_lines = len(model.owners)
        moves = np.zeros((n_lines + len(first), len(self._expected)))
        moves[np.arange(n_lines), model.owners] = change @ self.weights
        products = model.by_item(change) * self.weights @ self._expected.T
        pairs = n_lines + np.arange(len(first))
        moves[pairs, first], moves[pairs, second] = products[first, second], products[second, first]
        return moves

    @cached_property
    def _variances(self) -> Floats:
        """Items x nodes: of the scores."""
        model = self.observed.model
        return model.by_item((2 * model.levels[:, None] - 1) * self.reached) - self._expected**2

    @property
    def correlations(self) -> Floats:
        deviations = self._expected - (self._expected @ self.weights)[:, None]
        covariance = deviations * self.weights @ deviations.T
        sds = np.sqrt(np.diag(covariance) + self._variances @ self.weights)
        correlations: Floats = (covariance / np.outer(sds, sds))[self.observed.first, self.observed.second]
        return correlations

    def covariance(self) -> Floats:
        """Of one person's moments: that of their means given z, plus the mean of their covariance given z.

        Given z, two moments covary only through an item j that both hold. For the pairs (j, k) and (j, m) that is
        var(j) E(k) E(m), and for a pair with itself also var(j) var(k).
        """
        first, second, owners = self.observed.first, self.observed.second, self.observed.model.owners
        expected, weights = self._expected, self.weights
        deviations = np.concatenate([self.reached, expected[first] * expected[second]]) - self.moments[:, None]
        deviations *= np.sqrt(weights)
        covariance: Floats = deviations @ deviations.T
        for item in range(len(expected)):
            lines, pairs = np.flatnonzero(owners == item), np.flatnonzero((first == item) | (second == item))
            own = self.reached[lines]
            within = np.minimum(own[:, None], own) - own[:, None] * own
            partners = expected[first[pairs] + second[pairs] - item]
            across = within.sum(axis=1) * weights @ partners.T
            between = partners * (self._variances[item] * weights) @ partners.T
            rows = np.concatenate([lines, len(owners) + pairs])
            covariance[np.ix_(rows, rows)] += np.block([[within @ weights, across], [across.T, between]])
        of_pairs = len(owners) + np.arange(len(first))
        covariance[of_pairs, of_pairs] += (self._variances[first] * self._variances[second]) @ weights
        return covariance
