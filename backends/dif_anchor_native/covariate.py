"""The marginal log-likelihood of binary items whose curves change with a covariate.

The parameters are the curves of the design's rows. A person's offsets, and the logarithms of their slopes, are those
of the rows times the person's *shares*. Every person has curves of their own, so unlike a group's likelihood this
one needs arrays over persons, nodes and items, and takes few persons at a time.
"""

from copy import copy
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.likelihood import NEGLIGIBLE, Point
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.posterior import integrate, personal_log_joint
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, Reach, grid_for

# Persons times items. With some 40 nodes each, a chunk's arrays stay in the processor's cache.
_CHUNK_CELLS = 1500
# So many SDs out, even a mild trend makes a steep slope. These few persons get chunks, and so grids, of their own.
_FAR_OUT = 3.0
_FAR_OUT_STEEPNESS = 10
_OVERFLOWING_LOGIT = 400.0


class _Terms(NamedTuple):
    """Of some patterns. Derivatives are by log slopes and offsets, row after row."""

    log_likelihoods: Floats
    scores: Floats
    information: Floats | None


class CovariateLikelihood:
    """A `Likelihood` over each row's slopes and offsets in turn. `shares` is persons x rows."""

    def __init__(self, scores: Scores, covariate: Floats, shares: Floats, weights: Floats | None = None) -> None:
        self._n_items = scores.shape[1]
        self._kernel = Logistic(np.arange(self._n_items))
        level_of = np.unique(covariate, return_inverse=True)[1]
        keys = np.column_stack([level_of.astype(">u4")[:, None].view(np.int8), scores])
        # Sorted by the covariate, so that a chunk's persons need much the same grid.
        _, persons, self.pattern_of = np.unique(
            np.ascontiguousarray(keys).view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        self._scores = scores[persons]
        self._shares = shares[persons]
        self._counts = np.bincount(self.pattern_of, weights).astype(float)
        size = max(_CHUNK_CELLS // self._n_items, 8)
        usual = covariate.mean() + covariate.std() * np.array([-_FAR_OUT, _FAR_OUT])
        low, high = np.searchsorted(covariate[persons], usual)
        cuts = sorted({*range(0, len(persons), size), low, high, len(persons)})
        self._chunks = [slice(*ends) for ends in pairwise(cuts)]
        self._impossible_slopes = np.full(len(persons), IMPOSSIBLE_SLOPE * _FAR_OUT_STEEPNESS)
        self._impossible_slopes[low:high] = IMPOSSIBLE_SLOPE
        self._reach = Reach()

    def reweighted(self, weights: Floats) -> Self:
        other = copy(self)
        other._counts = np.bincount(self.pattern_of, weights).astype(float)
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        slopes = self._by_row(curves)[0]
        steepest = np.exp((self._shares @ np.log(np.abs(slopes))).max(axis=1))
        if not ((slopes * slopes[0]).min() > 0 and (steepest < self._impossible_slopes).all()):
            return Point(-np.inf, np.zeros_like(curves), None)
        value = 0.0
        gradient = np.zeros_like(curves)
        matrix = np.zeros((len(curves), len(curves)))
        for chunk in self._chunks:
            terms = self._reach.cover(partial(self._terms, curves, chunk, information))
            value += float(self._counts[chunk] @ terms.log_likelihoods)
            gradient += self._counts[chunk] @ terms.scores
            if terms.information is not None:
                matrix += terms.information
        # From log slopes to slopes: d log a = da / a, and its second derivative is -1 / a^2.
        factors = self._by_logarithms(curves)
        is_slope = np.tile(np.repeat([1, 0], self._n_items), len(slopes))
        matrix = (matrix + np.diag(gradient * is_slope)) * np.outer(factors, factors)
        return Point(value, gradient * factors, matrix if information else None)

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self(curves, True)

    def pattern_scores(self, curves: Floats) -> Floats:
        scores = [self._terms(curves, chunk, False, self._reach.extent)[0].scores for chunk in self._chunks]
        return np.concatenate(scores) * self._by_logarithms(curves)

    def _by_row(self, curves: Floats) -> Floats:
        """(Slopes, offsets) x rows x items, as a view."""
        return curves.reshape(-1, 2, self._n_items).swapaxes(0, 1)

    def _by_logarithms(self, curves: Floats) -> Floats:
        """The derivative of the log slopes and the offsets by the curves."""
        factors = np.ones_like(curves)
        self._by_row(factors)[0] = 1 / self._by_row(curves)[0]
        return factors

    def _terms(self, curves: Floats, chunk: slice, information: bool, reach: float) -> tuple[_Terms, float]:
        """Also gives the expected number of persons at the grid's ends, if all chunks were like this one."""
        shares, counts = self._shares[chunk], self._counts[chunk]
        correct = (self._scores[chunk] == 1).astype(float)
        answered = (self._scores[chunk] != NO_RESPONSE).astype(float)
        row_slopes, row_offsets = self._by_row(curves)
        slopes = np.sign(row_slopes[0]) * np.exp(shares @ np.log(np.abs(row_slopes))) * answered
        grid = grid_for((slopes**2).sum(axis=1).max() / 4, np.abs(slopes).max(), reach)
        lines = np.stack([slopes, shares @ row_offsets], axis=1)
        logits = np.ascontiguousarray(grid.powers[1::-1].T) @ lines
        if np.abs(slopes).max() * reach < _OVERFLOWING_LOGIT:
            log_wrong, right = self._kernel.at_nodes(logits)
        else:
            log_wrong, right = log_expit(-logits), expit(logits)
        log_joint = personal_log_joint(lines.transpose(1, 2, 0), correct.T, answered.T, log_wrong, grid)
        posterior = integrate(log_joint, grid)
        weights = np.ascontiguousarray(posterior.weights.T)

        # Persons x (z^2, z, 1) x nodes, and how each person's logits move with a log slope and an offset.
        moments = weights[:, None] * grid.powers[::-1]
        moves = np.stack([slopes, answered], axis=1)
        # A person's score by their own log slopes and offsets: the posterior mean of (z, 1) * (answer - P(z)) * moves.
        own = (moments[:, 1:].sum(axis=2)[..., None] * correct[:, None] - moments[:, 1:] @ right) * moves
        scores = (shares[..., None, None] * own[:, None]).reshape(len(own), -1)
        matrix = None
        if information:
            known = _known(moments @ (right * (1 - right)), moves, own[:, 0], shares, counts)
            # Louis's identity: less the posterior covariance of each person's score.
            persons, nodes = (weights > NEGLIGIBLE).nonzero()
            residuals = (correct[persons] - right[persons, nodes])[:, None] * moves[persons]
            residuals[:, 0] *= grid.nodes[nodes, None]
            residuals -= own[persons]
            factors = shares[persons] * np.sqrt(counts[persons] * weights[persons, nodes])[:, None]
            deviations = (factors[..., None] * residuals.reshape(len(persons), 1, -1)).reshape(len(persons), -1)
            matrix = known - deviations.T @ deviations
        at_edges = float(counts @ (weights[:, 0] + weights[:, -1])) * len(self._chunks)
        return _Terms(posterior.log_likelihoods, scores, matrix), at_edges


def _known(variances: Floats, moves: Floats, slope_scores: Floats, shares: Floats, counts: Floats) -> Floats:
    """The information if z were known, from each answer's variance times z^2, z and 1."""
    own = variances[:, [[0, 1], [1, 2]]] * moves[:, :, None] * moves[:, None]
    own[:, 0, 0] -= slope_scores
    n_items, per_item = own.shape[-1], 2 * shares.shape[1]
    totals = np.tensordot(counts[:, None, None] * shares[..., None] * shares[:, None], own, (0, 0))
    matrix = np.zeros((per_item, n_items, per_item, n_items))
    items = np.arange(n_items)
    matrix[:, items, :, items] = totals.transpose(4, 0, 2, 1, 3).reshape(n_items, per_item, per_item)
    return matrix.reshape(per_item * n_items, -1)
