"""The fit of a linear model to one group's means and covariances, as lavaan defines it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import given

MAX_CELLS = 5_000_000
"""Of patterns of gaps times items squared, as each pattern has a covariance matrix of its own."""
_MOST_ROUNDS = 2000
_SETTLED = 1e-7


class Normal(NamedTuple):
    means: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class ContinuousAnswers:
    """Persons x items, with 0 for a gap."""

    values: Floats
    weights: Floats
    patterns: Flags
    """The different sets of items that persons answered."""
    pattern_of: Indices

    @classmethod
    def of(cls, scores: Floats, weights: Floats) -> Self:
        patterns, pattern_of = np.unique(given(scores), axis=0, return_inverse=True)
        return cls(np.nan_to_num(scores), weights, patterns, pattern_of)

    @property
    def too_large(self) -> bool:
        return bool(self.patterns.size * self.patterns.shape[1] > MAX_CELLS)

    @cached_property
    def met(self) -> Flags:
        """Items x items, in the upper triangle: whether anybody answered both."""
        return np.triu(self.patterns.T @ self.patterns)

    @property
    def n_moments(self) -> int:
        return int(self.met.sum()) + len(self.met)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, Floats]:
        """Per pattern: the weighted count, sums, and sums of products."""
        order = self.pattern_of.argsort(kind="stable")
        parts = np.split(order, np.bincount(self.pattern_of).cumsum()[:-1])
        weighted = [self.values[rows].T * self.weights[rows] for rows in parts]
        products = np.array([own @ self.values[rows] for own, rows in zip(weighted, parts, strict=True)])
        counts = np.bincount(self.pattern_of, self.weights).astype(float)
        return counts, np.array([own.sum(axis=1) for own in weighted]), products

    def _against(self, normal: Normal) -> tuple[float, Floats, Floats]:
        """The deviance, up to a constant; and the sums of K e and of K e e' K - K over persons.

        e is a person's answers less their means, and K the inverse of their covariance, with 0 for the gaps.
        """
        counts, sums, products = self._sums
        both = self.patterns[:, :, None] & self.patterns[:, None]
        padded = np.where(both, normal.covariance, np.eye(len(normal.means)))
        inverses = np.linalg.inv(padded) * both
        gaps = sums - counts[:, None] * normal.means
        scatter = products - sums[..., None] * normal.means - normal.means[:, None] * gaps[:, None]
        solved = inverses @ scatter
        deviance = counts @ np.linalg.slogdet(padded).logabsdet + np.trace(solved, axis1=1, axis2=2).sum()
        by_covariance = (solved @ inverses).sum(axis=0) - np.tensordot(counts, inverses, 1)
        return float(deviance), np.einsum("pij,pj->i", inverses, gaps), by_covariance

    def chi2(self, normal: Normal) -> float:
        """The likelihood ratio against the saturated model; NaN if that has no maximum."""
        return np.nan if self.saturated is None else self._against(normal)[0] - self._against(self.saturated)[0]

    @cached_property
    def independent(self) -> Normal:
        counts, sums, products = self._sums
        answered = counts @ self.patterns
        means = sums.sum(axis=0) / answered
        return Normal(means, np.diag(np.diag(products.sum(axis=0)) / answered - means**2))

    @cached_property
    def saturated(self) -> Normal | None:
        """The means and covariances of greatest likelihood, by EM; None if the covariance becomes singular."""
        normal, total = self.independent, self.weights.sum()
        for _ in range(_MOST_ROUNDS):
            means, covariance = normal
            _, by_means, by_covariance = self._against(normal)
            step = covariance @ by_means / total
            change = covariance @ by_covariance @ covariance / total - np.outer(step, step)
            normal = Normal(means + step, covariance + (change + change.T) / 2)
            if np.linalg.eigvalsh(normal.covariance)[0] < _SETTLED:
                return None
            if np.abs(change).max() < _SETTLED:
                return normal
        return None

    def srmr(self, normal: Normal) -> float:
        """Over the means, variances and covariances, each in units of the observed SDs (Bentler's form)."""
        if self.saturated is None:
            return np.nan
        sds = np.sqrt(np.diag(self.saturated.covariance))
        of_means = (self.saturated.means - normal.means) / sds
        of_covariances = (self.saturated.covariance - normal.covariance) / np.outer(sds, sds)
        return float(np.sqrt(np.mean(np.concatenate([of_means, of_covariances[self.met]]) ** 2)))
