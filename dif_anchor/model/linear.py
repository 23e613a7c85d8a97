"""The linear factor model for continuous items: x = slope * z + offset + e, with independent normal errors e.

A "logit" is here the expected answer itself. Error variances are not bounded at 0, as in lavaan: a bound would hide
a misfit, and would bias the tests.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import given
from dif_anchor.model.covariance import root
from dif_anchor.model.likelihood import Point
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import Quadrature

ERROR_VARIANCE = "error_variance"
LEAST_ERROR_VARIANCE = 0.005
"""A person's posterior needs positive error variances, so it takes this for any smaller one."""
# Answers are unbounded, so posteriors are given room as if they could lie this many SDs out.
_FARTHEST_PERSON = 8.0
_HIGHEST_START = 0.9
_CHUNK_ROWS = 2000


class Linear(Logistic):
    """The kernel. Its scores are real numbers, with NaN for a gap."""

    @cached_property
    def error_variances(self) -> Floats:
        return np.maximum(self.further[ERROR_VARIANCE], LEAST_ERROR_VARIANCE)

    def reached(self, logits: Floats) -> Floats:
        return logits

    def log_joint(self, scores: Scores, lines: Floats, grid: Quadrature) -> Floats:
        """It is quadratic in z: the sum over the answers of slope * (z (x - offset) - slope z^2 / 2) / variance."""
        answered = given(scores).T
        pulls = answered * lines[0] / self.error_variances.reshape(len(answered), -1)
        linear = (pulls * (np.where(answered, scores.T, 0) - lines[1])).sum(axis=0)
        quadratic = -(pulls * lines[0]).sum(axis=0) / 2
        log_joint: Floats = grid.powers[1:].T @ np.array([linear, quadratic]) + grid.log_weights[:, None]
        return log_joint

    def greatest_pull(self, slopes: Floats, reached: Floats) -> Floats:
        return np.full(reached.shape[1:], _FARTHEST_PERSON)

    def sharpness(self, lines: Floats) -> Floats:
        return np.asarray(4 * lines[0] ** 2 / self.error_variances, dtype=float)

    def start(self, scores: Scores, covariances: Floats) -> Floats:
        sds = np.nanstd(scores, axis=0)
        slopes = covariances.clip(-_HIGHEST_START * sds, _HIGHEST_START * sds)
        return np.concatenate([slopes, np.nanmean(scores, axis=0), sds**2 - slopes**2])


@dataclass(frozen=True, eq=False)
class _Rows:
    """Items x rows of answers, with 0 for a gap; where there is an answer; and each row's weight."""

    values: Floats
    answered: Floats
    weights: Floats


class _Solved:
    """Rows of answers x against their covariance S = diag(variances) + slopes slopes', by Woodbury's identity.

    Over a row's answered items, S^-1 = diag(precisions) - doubt * pulls pulls'. Arrays are items x rows.
    """

    def __init__(self, rows: _Rows, curves: Floats) -> None:
        slopes, offsets, self._variances = curves.reshape(3, -1)
        self._rows = rows
        self._gaps = rows.values - offsets[:, None]
        self.precisions = rows.answered / self._variances[:, None]
        self.pulls = self.precisions * slopes[:, None]
        self.doubt = 1 / (1 + slopes @ self.pulls)
        """The posterior variance of z."""
        self.trait = self.doubt * (self.pulls * self._gaps).sum(axis=0)
        """Its posterior mean."""
        self.errors = self.precisions * self._gaps - self.pulls * self.trait
        """S^-1 (x - offsets)."""

    @property
    def possible(self) -> bool:
        """Whether every S is positive definite: no variance is negative, or one is and so is the doubt."""
        n_negative = (self._variances <= 0).astype(float) @ self._rows.answered
        return bool((n_negative == (self.doubt < 0)).all())

    @property
    def log_likelihoods(self) -> Floats:
        log_determinants = np.log(2 * np.pi * np.abs(self._variances)) @ self._rows.answered - np.log(abs(self.doubt))
        return np.asarray(-(log_determinants + (self._gaps * self.errors).sum(axis=0)) / 2, dtype=float)

    @property
    def gradients(self) -> Floats:
        """Parameters x rows."""
        by_slopes = self.errors * self.trait - self.pulls * self.doubt
        by_variances = (self.errors**2 - self.precisions + self.pulls**2 * self.doubt) / 2
        return np.concatenate([by_slopes, self.errors, by_variances])

    def information(self) -> Floats:
        """Minus the Hessian, summed over rows. With K = S^-1, e = `errors`, k = K slopes, t = `trait`, v = `doubt`:

        slopes:    (t^2 + v) K + t (k e' + e k') - v e e' - k k'
        offsets:   t K + k e'                                     K
        variances: diag(e) (t K + k e') - diag(k) K               diag(e) K    diag(e) K diag(e) - K * K / 2
        """
        weights, errors, trait, doubt = self._rows.weights, self.errors, self.trait, self.doubt
        k = self.pulls * doubt

        def outer(left: Floats, right: Floats) -> Floats:
            return left * weights @ right.T

        def inverse(left: Floats | float, right: Floats | float = 1.0) -> Floats:
            """The sum of diag(left) K diag(right)."""
            return np.diag(self.precisions * left * right @ weights) - outer(k * left, self.pulls * right)

        squares = k * self.pulls
        of_squares = np.diag(self.precisions * (self.precisions - 2 * squares) @ weights) + outer(squares, squares)
        moved = outer(k * trait, errors)
        slopes = inverse(trait**2 + doubt) + moved + moved.T - outer(errors * doubt, errors) - outer(k, k)
        offsets_slopes = inverse(trait) + outer(k, errors)
        variances_slopes = inverse(errors * trait - k) + outer(errors * k, errors)
        variances_offsets = inverse(errors)
        return np.block(
            [
                [slopes, offsets_slopes.T, variances_slopes.T],
                [offsets_slopes, inverse(1.0), variances_offsets.T],
                [variances_slopes, variances_offsets, inverse(errors, errors) - of_squares / 2],
            ]
        )


class LinearLikelihood:
    """The normal log-likelihood of the answers that each person gave, as a `Likelihood`.

    Its parameters are the slopes, the offsets and the error variances.
    """

    def __init__(self, scores: Scores, owners: Indices, weights: Floats | None) -> None:
        answered = given(scores)
        self.pattern_of = np.arange(len(scores))
        self._values = np.where(answered, scores, 0.0)
        self._answered = answered
        self._booklets = _large_booklets(answered)
        self._chunks = self._condensed(np.ones(len(scores)) if weights is None else weights)

    def reweighted(self, weights: Floats) -> Self:
        other = copy(self)
        other._chunks = self._condensed(weights)
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        value = 0.0
        gradient = np.zeros(len(curves))
        total = np.zeros((len(curves), len(curves))) if information else None
        for rows in self._chunks:
            solved = _Solved(rows, curves)
            if not solved.possible:
                return Point(-np.inf, gradient, None)
            value += float(solved.log_likelihoods @ rows.weights)
            gradient += solved.gradients @ rows.weights
            if total is not None:
                total += solved.information()
        return Point(value, gradient, total)

    def roughly(self, curves: Floats) -> Point[Floats]:
        return self(curves, True)

    def pattern_scores(self, curves: Floats) -> Floats:
        chunks = _in_chunks(self._values, self._answered, np.ones(len(self._values)))
        return np.hstack([_Solved(rows, curves).gradients for rows in chunks]).T

    def _condensed(self, weights: Floats) -> list[_Rows]:
        """Persons who answered the same items count only by their mean and covariance, so a few rows stand for them."""
        alone = np.ones(len(weights), dtype=bool)
        parts = []
        for persons in self._booklets:
            alone[persons] = False
            # At a covariate's knots some weights are negative. Those need rows of their own.
            for own in (weights[persons].clip(min=0), weights[persons].clip(max=0)):
                if not (total := own.sum()):
                    continue
                values = _with_same_moments(self._values[persons], own / total)
                answered = np.broadcast_to(self._answered[persons[0]], values.shape)
                parts.append((values, answered, np.full(len(values), total / len(values))))
        parts.append((self._values[alone], self._answered[alone], weights[alone]))
        return _in_chunks(*map(np.concatenate, zip(*parts, strict=True)))


def _large_booklets(answered: Flags) -> list[Indices]:
    """The sets of persons who answered the same items, and are more than the rows that would stand for them."""
    packed = np.ascontiguousarray(np.packbits(answered, axis=1))
    _, booklet_of, sizes = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True, return_counts=True)
    return [np.flatnonzero(booklet_of == booklet) for booklet in np.flatnonzero(sizes > 4 * answered.shape[1])]


def _with_same_moments(values: Floats, shares: Floats) -> Floats:
    """Two equally weighted rows per item that have the mean and the covariance of these persons."""
    mean = shares @ values
    centred = values - mean
    steps = root(centred.T * shares @ centred * len(mean))
    return np.concatenate([mean + steps, mean - steps])


def _in_chunks(values: Floats, answered: Flags, weights: Floats) -> list[_Rows]:
    cuts = (slice(first, first + _CHUNK_ROWS) for first in range(0, len(values), _CHUNK_ROWS))
    return [_Rows(values[cut].T.copy(), answered[cut].T.astype(float, order="C"), weights[cut]) for cut in cuts]
