"""The marginal log-likelihood of binary items whose curves change with a covariate x.

The parameters are the curves at x = 0 and at x = 1. In between and beyond, offsets and the logarithms
of slopes are linear in x. Every person has curves of their own, so unlike a group's likelihood this one
needs arrays over persons, nodes and items, and takes few persons at a time.
"""

from copy import copy
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from dif_anchor.arrays import Floats, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.fitting.newton import Point
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, Reach, grid_for

# Persons times items. With some 40 nodes each, a chunk's arrays stay in the processor's cache.
_CHUNK_CELLS = 1500
# Nodes with less of a person's posterior add nothing to the information that a float can hold.
_NEGLIGIBLE = 1e-12
# So many SDs out, even a mild trend makes a steep slope. These few persons get chunks, and so grids, of their own.
_FAR_OUT = 3.0
_IMPOSSIBLE_SLOPES = IMPOSSIBLE_SLOPE * np.array([10, 1, 1, 10])
_OVERFLOWING_LOGIT = 400.0


class _Terms(NamedTuple):
    """Of some patterns. Derivatives are by log slopes and offsets, at x = 0 and then at x = 1."""

    log_likelihoods: Floats
    scores: Floats
    information: Floats | None


class CovariateLikelihood:
    """An `Objective` over the slopes and offsets at x = 0, then those at x = 1."""

    def __init__(self, scores: Scores, covariate: Floats, weights: Floats | None = None) -> None:
        self.n_items = scores.shape[1]
        self.model = Logistic(np.arange(self.n_items))
        levels, level_of = np.unique(covariate, return_inverse=True)
        keys = np.column_stack([level_of.astype(">u4")[:, None].view(np.int8), scores])
        # Sorted by x, so that a chunk's persons need much the same grid.
        _, rows, self.pattern_of = np.unique(
            np.ascontiguousarray(keys).view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        self._scores, x = scores[rows], levels[level_of[rows]]
        self._shares = np.column_stack([1 - x, x])
        self._counts = np.bincount(self.pattern_of, weights).astype(float)
        size = max(_CHUNK_CELLS // self.n_items, 8)
        low, high = np.searchsorted(x, covariate.mean() + covariate.std() * np.array([-_FAR_OUT, _FAR_OUT]))
        self._chunks = [slice(*ends) for ends in pairwise(sorted({*range(0, len(x), size), low, high, len(x)}))]
        self._outermost = self._shares[[0, low, high - 1, -1]]
        self._reach = Reach()

    def reweighted(self, weights: Floats) -> "CovariateLikelihood":
        other = copy(self)
        other._counts = np.bincount(self.pattern_of, weights).astype(float)
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        slopes = curves.reshape(2, 2, -1)[:, 0]
        steepest = np.exp(self._outermost @ np.log(np.abs(slopes))).max(axis=1)
        if not ((slopes[0] * slopes[1]).min() > 0 and (steepest < _IMPOSSIBLE_SLOPES).all()):
            return Point(-np.inf, np.zeros_like(curves), None)
        value, gradient, matrix = 0.0, np.zeros_like(curves), np.zeros((len(curves), len(curves)))
        for chunk in self._chunks:
            terms = self._reach.cover(partial(self._terms, curves, chunk, information))
            value += float(self._counts[chunk] @ terms.log_likelihoods)
            gradient += self._counts[chunk] @ terms.scores
            if terms.information is not None:
                matrix += terms.information
        by_logs, is_slope = _by_logarithms(curves), np.tile(np.repeat([1, 0], self.n_items), 2)
        matrix = (matrix + np.diag(gradient * is_slope)) * np.outer(by_logs, by_logs)
        return Point(value, gradient * by_logs, matrix if information else None)

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self(curves, True)

    def pattern_scores(self, curves: Floats) -> Floats:
        """Patterns x parameters: the gradient of the log-likelihood of each pattern in `pattern_of`."""
        scores = [self._terms(curves, chunk, False, self._reach.extent)[0].scores for chunk in self._chunks]
        return np.concatenate(scores) * _by_logarithms(curves)

    def _terms(self, curves: Floats, chunk: slice, information: bool, reach: float) -> tuple[_Terms, float]:
        (ends, offsets), shares, counts = (
            curves.reshape(2, 2, -1).swapaxes(0, 1),
            self._shares[chunk],
            self._counts[chunk],
        )
        correct, answered = (self._scores[chunk] == 1).astype(float), (self._scores[chunk] != NO_RESPONSE).astype(float)
        slopes = np.sign(ends[0]) * np.exp(shares @ np.log(np.abs(ends))) * answered
        grid = grid_for((slopes**2).sum(axis=1).max() / 4, np.abs(slopes).max(), reach)
        lines = np.stack([shares @ offsets, slopes], axis=1)
        logits = grid.powers[:2].T @ lines
        if np.abs(slopes).max() * reach < _OVERFLOWING_LOGIT:
            log_wrong, right = self.model.at_nodes(logits)
        else:
            log_wrong, right = log_expit(-logits), expit(logits)
        log_joint = (lines @ correct[..., None])[..., 0] @ grid.powers[:2] + grid.log_weights
        log_joint += (log_wrong @ answered[..., None])[..., 0]
        peak = log_joint.max(axis=1)
        posterior = np.exp(log_joint - peak[:, None])
        marginal = posterior.sum(axis=1)
        posterior /= marginal[:, None]
        # Persons x (z^2, z, 1) x nodes, and how each person's logits move with a log slope and an offset.
        moments, moves = posterior[:, None] * grid.powers[::-1], np.stack([slopes, answered], axis=1)
        own = (moments[:, 1:].sum(axis=2)[..., None] * correct[:, None] - moments[:, 1:] @ right) * moves
        scores = (shares[..., None, None] * own[:, None]).reshape(len(own), -1)
        matrix = None
        if information:
            known = _known(moments @ (right * (1 - right)), moves, own[:, 0], shares, counts)
            # Louis's identity: less the posterior covariance of each person's score.
            persons, nodes = (posterior > _NEGLIGIBLE).nonzero()
            residuals = (correct[persons] - right[persons, nodes])[:, None] * moves[persons]
            residuals[:, 0] *= grid.nodes[nodes, None]
            residuals -= own[persons]
            weights = shares[persons] * np.sqrt(counts[persons] * posterior[persons, nodes])[:, None]
            spread = (weights[..., None] * residuals.reshape(len(persons), 1, -1)).reshape(len(persons), -1)
            matrix = known - spread.T @ spread
        at_edges = float(counts @ (posterior[:, 0] + posterior[:, -1])) * len(self._chunks)
        return _Terms(np.log(marginal) + peak, scores, matrix), at_edges


def _known(variances: Floats, moves: Floats, slope_scores: Floats, shares: Floats, counts: Floats) -> Floats:
    """The information if z were known, from each answer's variance times z^2, z and 1."""
    own = variances[:, [[0, 1], [1, 2]]] * moves[:, :, None] * moves[:, None]
    own[:, 0, 0] -= slope_scores
    n_items = own.shape[-1]
    totals = np.tensordot(counts[:, None, None] * shares[..., None] * shares[:, None], own, (0, 0))
    matrix, items = np.zeros((4, n_items, 4, n_items)), np.arange(n_items)
    matrix[:, items, :, items] = totals.transpose(4, 0, 2, 1, 3).reshape(n_items, 4, 4)
    return matrix.reshape(4 * n_items, -1)


def _by_logarithms(curves: Floats) -> Floats:
    """The derivative of the log slopes and the offsets by the curves."""
    factors = np.ones((2, 2, len(curves) // 4))
    factors[:, 0] = 1 / curves.reshape(factors.shape)[:, 0]
    return factors.ravel()
