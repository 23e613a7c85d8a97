"""The posterior of the trait on a quadrature, for the estimator, the covariate, scores and diagnostics alike.

With items as lines (see `logistic`), a person's answers and the node z have the joint log density

    log weight(z) + sum over lines of (correct * (slope * z + offset) + met * log_wrong(z)).

`correct` and `met` are lines x persons, as 0 and 1. Results are nodes x persons.
"""

import math
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.quadrature import Quadrature
from dif_anchor.model.sparse import SparseIncidence

Incidence: TypeAlias = Floats | SparseIncidence
"""Lines x persons, as 0 and 1."""

_UNDERFLOW = 1e-250
_LOWEST_LOG = -650.0
_MANY_NODES = 90
# A float ends at exp(709). A gradient has one such exponential at a time, and the information multiplies four.
_LARGEST_EXPONENT, _LARGEST_IN_INFORMATION = 600.0, 160.0


class Posterior(NamedTuple):
    """`joint` is in proportion to each person's posterior, and `moments` holds its sums times z^0, z^1 and z^2."""

    joint: Floats
    moments: Floats
    log_scale: Floats | float
    """What was taken off each person's log density."""
    of_nodes: Floats | None = None
    """Only `Powers.whole` gives these: a factor for each node, which `joint` lacks and `moments` has."""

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
        return sums if self.of_nodes is None else sums * self.of_nodes[:, None]


class Powers(NamedTuple):
    """The posterior of persons who met every line, on evenly spaced nodes, without any array of nodes x persons.

    With s the sum of the slopes that a person got right, the joint density is exp(z s) times a factor for the node
    and one for the person. Lay the nodes out in a square: z is its row's first node plus its column's distance from
    that. Then exp(z s) = by_row * by_column, and sums over nodes or over persons are small matrix products.
    """

    by_row: Floats
    by_column: Floats
    """Points x the square's rows x persons, and the same for its columns."""
    of_nodes: Floats
    """Points x nodes."""
    moments: Floats
    """As in a `Posterior`, but only the first two."""
    log_scale: Floats
    largest_exponent: float

    @classmethod
    def of(cls, lines: Floats, correct: Floats, log_wrong: Floats, grid: Quadrature) -> Self | None:
        """The arguments are those of `shared_log_joint` for several points. None if the test is too long for floats."""
        nodes, sums = grid.nodes, lines[0] @ correct
        lowest, highest = float(sums.min()), float(sums.max())
        middle = (lowest + highest) / 2
        largest = (highest - middle) * nodes[-1]
        logs = log_wrong.sum(axis=0).T + (grid.log_weights + middle * nodes)
        peaks = logs.max(axis=1, keepdims=True)
        logs -= peaks
        if not (largest < _LARGEST_EXPONENT and logs.min() > -_LARGEST_EXPONENT):
            return None
        n_columns = math.ceil(len(nodes) ** 0.5)
        firsts = nodes[::n_columns]
        powers = np.concatenate([firsts, nodes[:n_columns] - nodes[0]])[:, None] * (sums - middle)[:, None]
        np.exp(powers, out=powers)
        by_row, by_column = powers[:, : len(firsts)], powers[:, len(firsts) :]
        of_nodes = np.exp(logs)
        square = np.zeros((len(sums), 2, len(firsts) * n_columns))
        square[..., : len(nodes)] = of_nodes[:, None] * grid.powers[:2]
        within_rows = square.reshape(len(sums), -1, n_columns) @ by_column
        moments = np.einsum("kmrn,krn->mkn", within_rows.reshape(len(sums), 2, len(firsts), -1), by_row)
        return cls(by_row, by_column, of_nodes, moments.reshape(2, -1), (lines[1] @ correct + peaks).ravel(), largest)

    @property
    def log_likelihoods(self) -> Floats:
        log_likelihoods: Floats = np.log(self.moments[0]) + self.log_scale
        return log_likelihoods

    def at_nodes(self, share: Floats) -> Floats:
        """As `Posterior.at_nodes`."""
        square = np.vecdot((self.by_row * share[:, None])[:, :, None], self.by_column[:, None])
        sums: Floats = square.reshape(len(share), -1)[:, : self.of_nodes.shape[1]] * self.of_nodes
        return sums.T

    def whole(self, grid: Quadrature) -> Posterior | None:
        """At a single point, for its information. None if the test is too long for that."""
        if self.largest_exponent > _LARGEST_IN_INFORMATION:
            return None
        square = self.by_row[0, :, None] * self.by_column[0]
        joint, of_nodes = square.reshape(-1, square.shape[-1])[: len(grid.nodes)], self.of_nodes[0]
        return Posterior(joint, np.vstack([self.moments, grid.powers[2] * of_nodes @ joint]), self.log_scale, of_nodes)


def shared_log_joint(
    lines: Floats, correct: Incidence, met: Incidence | None, log_wrong: Floats, grid: Quadrature
) -> Floats:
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
    factors[:, :2] = grid.powers[1::-1].T
    factors[:, 2:] = grid.log_weights[:, None]
    if met is None:
        factors[:, 2:] += log_wrong.sum(axis=0).reshape(n_nodes, n_points)
        return factors @ sums.reshape(len(sums), -1)
    log_joint: Floats = (log_wrong.reshape(n_lines, -1).T @ met).reshape(n_nodes, -1)
    # A sparse product comes person by person, and adding across orders is slow.
    log_joint += np.matmul(factors, sums.reshape(len(sums), -1), out=np.empty_like(log_joint))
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


def _row_by_row(rows: Floats, matrix: Floats) -> Floats:
    """Their product, one row at a time: BLAS takes twice as long when it is given a few rows at once."""
    product: Floats = (rows[:, None] @ matrix)[:, 0]
    return product
