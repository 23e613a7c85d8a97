"""The posterior of the trait on a quadrature, for the estimator, the covariate, scores and diagnostics alike.

With items as lines (see `logistic`), a person's answers and the node z have the joint log density

    log weight(z) + sum over lines of (correct * (slope * z + offset) + met * log_wrong(z)).

`correct` and `met` are lines x persons, as 0 and 1. Results are nodes x persons.
"""

from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.quadrature import Quadrature

_UNDERFLOW = 1e-250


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


def shared_log_joint(lines: Floats, correct: Floats, met: Floats | None, log_wrong: Floats, grid: Quadrature) -> Floats:
    """Persons share `lines` (slopes, offsets) and `log_wrong` (lines x nodes). `met` is None if all are."""
    # Right answers enter only through the sums of their slopes and of their offsets.
    sums = np.empty((3, correct.shape[1]))
    np.matmul(lines, correct, out=sums[:2])
    sums[2] = 1
    base = grid.log_weights + log_wrong.sum(axis=0) if met is None else grid.log_weights
    log_joint: Floats = np.array([grid.nodes, grid.powers[0], base]).T @ sums
    if met is not None:
        log_joint += log_wrong.T @ met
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
    joint = np.exp(log_joint, out=log_joint)
    return Posterior(joint, grid.powers @ joint, peak)
