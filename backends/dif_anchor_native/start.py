"""Starting values from the items' covariances."""

import numpy as np
from scipy.special import ndtri

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.fitting.arrow import cholesky
from dif_anchor.model.logistic import Logistic, Marginals

_ROUNDS = 6
_BATCH_ROWS = 10_000
# If one factor leaves another of this share of its strength, that one may fit better.
_RIVAL_TRAIT = 0.5


def starting_curves(scores: Scores, model: Logistic) -> list[Floats]:
    """One-factor solutions, which the item model turns into curves. Items that share two traits give several."""
    # Half a person in every category keeps all logits finite.
    counts = np.array([(scores == score).sum(axis=0) for score in range(model.levels.max() + 1)]) + 0.5
    counts[np.arange(len(counts))[:, None] > np.bincount(model.owners)] = 0
    shares = counts / counts.sum(axis=0)
    reached = shares[::-1].cumsum(axis=0)[::-1][model.levels, model.owners]
    below, above = shares[model.levels - 1, model.owners], shares[model.levels, model.owners]
    densities = np.exp(-(ndtri(reached) ** 2) / 2) / np.sqrt(2 * np.pi)
    factors = _factors(*_cross_products(scores))
    return [model.start(Marginals(below, above, reached, factor), densities) for factor in factors]


def _cross_products(scores: Scores) -> tuple[Floats, Floats]:
    """For each pair of items, the centred sum of products, and the persons who answered both."""
    products, sums, pairs = np.zeros((3, scores.shape[1], scores.shape[1]))
    for first in range(0, len(scores), _BATCH_ROWS):
        batch = scores[first : first + _BATCH_ROWS]
        # These sums are whole numbers small enough to be exact in single precision.
        values = np.maximum(batch, 0).astype(np.float32)
        products += values.T @ values
        if batch.min() == NO_RESPONSE:
            answered = (batch != NO_RESPONSE).astype(np.float32)
            sums, pairs = sums + values.T @ answered, pairs + answered.T @ answered
        else:
            sums, pairs = sums + values.sum(axis=0)[:, None], pairs + len(batch)
    return products - sums * sums.T / np.maximum(pairs, 1), pairs


def _factors(products: Floats, pairs: Floats) -> list[Floats]:
    """Vectors b for which pairs * b b' is close to the products, off the diagonal."""
    apart, sds = 1 - np.eye(len(pairs)), np.sqrt(products.diagonal() / pairs.diagonal()) + 1e-6
    products, pairs = products * apart, pairs * apart
    errors = np.outer(sds, sds) * np.sqrt(np.maximum(pairs, 1))
    strength, first = _leading(products / errors)
    # Signs come from the leading eigenvector, so that reverse-keyed items start on their own side.
    factor = np.where(first < 0, -0.3, 0.3)
    for _ in range(_ROUNDS):
        factor = (factor + products @ factor / (pairs @ factor**2 + 1e-12)) / 2
    left = (products - pairs * np.outer(factor, factor)) / errors
    # Positive definite just if no eigenvalue of what is left reaches that strength.
    if cholesky(_RIVAL_TRAIT * strength * (1 - apart) - left) is not None:
        return [factor]
    second = _leading(left)[1]
    # The likelihood may then peak at either trait. Both lie somewhere in the plane of the two axes.
    return [factor, *(0.6 * sds * axis / np.abs(axis).max() for axis in (first + second, first - second, second))]


def _leading(matrix: Floats) -> tuple[float, Floats]:
    sizes, axes = np.linalg.eigh(matrix)
    return sizes[-1], axes[:, -1] * np.copysign(1, axes[:, -1].sum())
