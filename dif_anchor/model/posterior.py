"""The posterior of the trait on a quadrature, for the estimator, the covariate, scores and diagnostics alike.

With items as lines (see `logistic`), a person's answers and the node z have the joint log density

    log weight(z) + sum over lines of (correct * (slope * z + offset) + met * log_wrong(z)).

`correct` and `met` are lines x persons, as 0 and 1. Results are nodes x persons.
"""

import math
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.quadrature import Quadrature

_UNDERFLOW = 1e-250
_LOWEST_LOG = -650.0
# Arithmetic slows down on numbers that underflow. Those this small can still be multiplied by a count or a chance.
_LOWEST_BELOW_PEAK = -600.0
_MANY_NODES = 90
# A float ends at exp(709), and two such exponentials may meet.
_LARGEST_EXPONENT = 280.0
_NO_CHANCE = -1e300


class Posterior(NamedTuple):
    """`joint` is in proportion to each person's posterior, and `moments` holds its sums times z^0, z^1 and z^2."""

    joint: Floats
    moments: Floats
    log_scale: Floats | float
    """What was taken off each person's log density."""

    @property
    def log_likelihoods(self) -> Floats:
        log_likelihoods: Floats = np.log(self.moments[0]) + self.log_scale
        return log_likelihoods

    @property
    def weights(self) -> Floats:
        """Each person's add up to 1."""
        weights: Floats = self.joint / self.moments[0]
        return weights

    @property
    def underflows(self) -> bool:
        return not self.moments[0].min() > _UNDERFLOW

    def at_nodes(self, share: Floats) -> Floats:
        """Nodes x points: the persons' joint densities, summed with the weights `share`, which is points x persons."""
        sums: Floats = np.vecdot(self.joint.reshape(len(self.joint), *share.shape), share)
        return sums


class Square(NamedTuple):
    """Nodes laid out in rows: z is its row's middle plus its column's distance. Uneven ones get one column."""

    grid: Quadrature
    n_columns: int
    long: bool
    """Whether exp(z s) could overflow, so that each person's largest row must be taken off first."""

    @classmethod
    def of(cls, grid: Quadrature, widest: float) -> Self:
        """For persons whose centred sums s are at most `widest` in size."""
        if (spacing := grid.spacing) is None:
            return cls(grid, 1, True)
        n_columns = math.ceil(len(grid.nodes) ** 0.5)
        if widest * spacing * n_columns / 2 > _LARGEST_EXPONENT:
            n_columns = math.ceil(2 * _LARGEST_EXPONENT / (widest * spacing))
        return cls(grid, n_columns, widest * grid.reach > _LARGEST_EXPONENT)

    def factors(self, logs: Floats) -> "Factors":
        """From the log of each node's factor, along the last axis."""
        rises, powers = _laid_out(self.grid, self.n_columns)
        if missing := powers[0].size - logs.shape[-1]:
            logs = np.concatenate([logs, np.full((*logs.shape[:-1], missing), -np.inf)], axis=-1)
        logs = logs.reshape(*logs.shape[:-1], *powers.shape[1:])
        peaks = logs.max(axis=-1 if self.long else (-2, -1), keepdims=True, initial=_NO_CHANCE)
        return Factors(self, rises, np.exp(logs - peaks)[..., None, :, :] * powers, peaks)


@lru_cache(maxsize=256)
def _laid_out(grid: Quadrature, n_columns: int) -> tuple[Floats, Floats]:
    """The rows' middles and then the columns' distances; and z^0 and z^1 as 2 x rows x columns."""
    distances = grid.nodes[:n_columns] - grid.nodes[:n_columns].mean()
    middles = grid.nodes[::n_columns] - distances[0]
    nodes = middles[:, None] + distances
    return np.append(middles, distances)[:, None], np.array([np.ones_like(nodes), nodes])


class Factors(NamedTuple):
    """The part of the joint density that is the same for all persons of a booklet."""

    square: Square
    rises: Floats
    values: Floats
    """Any axes x (z^0, z^1) x rows x columns, over exp(`peaks`)."""
    peaks: Floats

    def part(self, which: slice) -> "Factors":
        return Factors(self.square, self.rises, self.values[which], self.peaks[which])


class Powers(NamedTuple):
    """The posterior of persons who met every line, without any array of nodes x persons.

    With s the sum of the slopes that a person got right, the joint density is exp(z s) times a factor for the node
    and one for the person. On a `Square`, exp(z s) = by_row * by_column, so that sums over nodes or over persons are
    small matrix products. All arrays start with the same axes, such as points and booklets, and end with persons.
    """

    factors: Factors
    by_row: Floats
    by_column: Floats
    totals: Floats
    """The joint density's sum over the nodes, over exp(`log_scale`)."""
    means: Floats
    log_scale: Floats

    @classmethod
    def of(cls, factors: Factors, sums: Floats) -> Self:
        """`sums` is any axes x 1 x persons."""
        *axes, _, n_rows, n_columns = factors.values.shape
        powers = factors.rises * sums
        by_row, by_column = powers[..., :n_rows, :], powers[..., n_rows:, :]
        log_scale = factors.peaks[..., 0]
        if factors.square.long:
            by_row += factors.peaks
            log_scale = by_row.max(axis=-2)
            by_row -= log_scale[..., None, :]
            np.maximum(by_row, _LOWEST_LOG, out=by_row)
        np.exp(powers, out=powers)
        within_rows = (factors.values.reshape(*axes, -1, n_columns) @ by_column).reshape(*axes, 2, n_rows, -1)
        moments = np.einsum("...mrn,...rn->...mn", within_rows, by_row)
        totals = moments[..., 0, :]
        return cls(factors, by_row, by_column, totals, moments[..., 1, :] / totals, log_scale)

    @property
    def log_likelihoods(self) -> Floats:
        """Less the offsets of each person's right answers."""
        log_likelihoods: Floats = np.log(self.totals) + self.log_scale
        return log_likelihoods

    def at_nodes(self, counts: Floats) -> Floats:
        """Any axes x nodes: the expected persons."""
        rows = self.by_row * (counts / self.totals)[..., None, :]
        square: Floats = np.vecdot(rows[..., None, :], self.by_column[..., None, :, :])
        square *= self.factors.values[..., 0, :, :]
        return square.reshape(*square.shape[:-2], -1)[..., : len(self.factors.square.grid.nodes)]

    def weights(self) -> Floats:
        """Any axes x nodes x persons. Each person's add up to 1."""
        weights = self.factors.values[..., 0, :, :, None] * self.by_column[..., None, :, :]
        weights *= (self.by_row / self.totals[..., None, :])[..., None, :]
        by_node = weights.reshape(*weights.shape[:-3], -1, weights.shape[-1])
        return by_node[..., : len(self.factors.square.grid.nodes), :]


def shared_log_joint(lines: Floats, correct: Floats, met: Floats | None, log_wrong: Floats, grid: Quadrature) -> Floats:
    """Persons share `lines` (slopes, offsets) and `log_wrong` (lines x nodes). `met` is None if all are.

    For several points at once, `lines` is 2 x points x lines and `log_wrong` lines x nodes x points. The result then
    has all persons at the first point, then at the second, and so on.
    """
    n_lines, n_persons = correct.shape
    n_nodes, n_points = len(grid.nodes), lines[0].size // n_lines
    # Right answers enter only through the sums of their slopes and of their offsets.
    sums = np.zeros((2 + n_points, n_points, n_persons))
    sums[0] = lines[0] @ correct
    sums[1] = lines[1] @ correct
    sums[2:] = np.eye(n_points)[..., None]
    factors = np.empty((n_nodes, 2 + n_points))
    factors[:, :2] = grid.by_line
    factors[:, 2:] = grid.log_weights[:, None]
    if met is None:
        factors[:, 2:] += log_wrong.sum(axis=0).reshape(n_nodes, n_points)
        return factors @ sums.reshape(len(sums), -1)
    log_joint: Floats = (log_wrong.reshape(n_lines, -1).T @ met).reshape(n_nodes, -1)
    log_joint += factors @ sums.reshape(len(sums), -1)
    return log_joint


def personal_log_joint(lines: Floats, correct: Floats, met: Floats, log_wrong: Floats, grid: Quadrature) -> Floats:
    """Each person has curves of their own: `lines` is 2 x lines x persons, and `log_wrong` persons x nodes x lines."""
    log_joint: Floats = grid.powers[1::-1].T @ (lines * correct).sum(axis=1)
    log_joint += (log_wrong @ met.T[..., None])[..., 0].T
    log_joint += grid.log_weights[:, None]
    return log_joint


def integrate(log_joint: Floats, grid: Quadrature, *, from_peak: bool = True) -> Posterior:
    """Uses up `log_joint`. Without `from_peak` it saves two passes, but a very long test `underflows`."""
    peak: Floats | float = 0.0
    if from_peak:
        peak = log_joint.max(axis=0)
        log_joint -= peak
    if len(grid.nodes) > _MANY_NODES:
        # A long test rules out most nodes, and an exponential that underflows takes ten times as long.
        np.maximum(log_joint, _LOWEST_LOG, out=log_joint)
    joint = np.exp(log_joint, out=log_joint)
    return Posterior(joint, _row_by_row(grid.powers, joint), peak)


def exp_from_peak(logs: Floats, axis: int) -> Floats:
    """In place, turn logs into exp(log - peak). Gives the peaks along that axis."""
    peaks: Floats = logs.max(axis=axis)
    logs -= np.expand_dims(peaks, axis)
    np.exp(np.maximum(logs, _LOWEST_BELOW_PEAK, out=logs), out=logs)
    return peaks


def _row_by_row(rows: Floats, matrix: Floats) -> Floats:
    """Their product, one row at a time: BLAS takes twice as long when it is given a few rows at once."""
    product: Floats = (rows[:, None] @ matrix)[:, 0]
    return product
