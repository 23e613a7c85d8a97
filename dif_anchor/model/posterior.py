"""The posterior of the trait on a quadrature, for the estimator, the covariate, scores and diagnostics alike.

With items as lines (see `logistic`), a person's answers and the node z have the joint log density

    log weight(z) + sum over lines of (correct * (slope * z + offset) + met * log_wrong(z)).

`correct` and `met` are lines x persons, as 0 and 1. Results are nodes x persons.
"""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.quadrature import Quadrature

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Incidence: TypeAlias = "Floats | csc_array[np.float64]"
"""Lines x persons, as 0 and 1."""

_UNDERFLOW = 1e-250
_LOWEST_LOG = -650.0
_MANY_NODES = 90
# The information multiplies four such exponentials, and a float ends at exp(709).
_LARGEST_EXPONENT = 160.0


class Posterior(NamedTuple):
    """`joint` is in proportion to each person's posterior, and `moments` holds its sums times z^0, z^1 and z^2."""

    joint: Floats
    moments: Floats
    log_scale: Floats | float
    """What was taken off each person's log density."""
    of_nodes: Floats | None = None
    """Only `by_powers` gives these: a factor for each node, which `joint` lacks and `moments` has."""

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


def shared_log_joint(
    lines: Floats, correct: Incidence, met: "Incidence | None", log_wrong: Floats, grid: Quadrature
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


def by_powers(lines: Floats, correct: Floats, log_wrong: Floats, grid: Quadrature) -> Posterior | None:
    """The posterior of persons who met every line, on evenly spaced nodes. None if the test is too long for floats.

    With s the sum of the slopes that a person got right, the joint density is exp(z s) times a factor for the node
    and one for the person. From node to node exp(z s) grows by one ratio, so products take the place of exponentials.
    """
    nodes, sums = grid.nodes, lines[0] @ correct
    lowest, highest = float(sums.min()), float(sums.max())
    middle = (lowest + highest) / 2
    if not (highest - middle) * nodes[-1] < _LARGEST_EXPONENT:
        return None
    sums -= middle
    joint = np.empty((len(nodes), len(sums)))
    np.exp(nodes[0] * sums, out=joint[0])
    ratio, filled = np.exp((nodes[1] - nodes[0]) * sums), 1
    while filled < len(nodes):
        rows = joint[filled : 2 * filled]
        np.multiply(joint[: len(rows)], ratio, out=rows)
        ratio *= ratio
        filled *= 2
    logs = grid.log_weights + middle * nodes + log_wrong.sum(axis=0)
    peak = logs.max()
    of_nodes = np.exp(logs - peak)
    return Posterior(joint, _row_by_row(grid.powers * of_nodes, joint), lines[1] @ correct + peak, of_nodes)


def _row_by_row(rows: Floats, matrix: Floats) -> Floats:
    """Their product, which BLAS takes twice as long over when it is given a few rows at once."""
    product: Floats = (rows[:, None] @ matrix)[:, 0]
    return product
