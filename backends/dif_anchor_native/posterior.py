"""One block's log-likelihood and its derivatives by the lines: all their slopes, then all their offsets."""

from enum import Enum, auto

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.fitting.newton import Point
from dif_anchor.model.quadrature import Quadrature, grid_for
from dif_anchor_native.blocks import Block, Chunk
from dif_anchor_native.information import known_information, lost_in_booklet, lost_with_gaps, rough_information

_UNDERFLOW = 1e-250


class Curvature(Enum):
    """Which information an evaluation gives."""

    NONE = auto()
    ROUGH = auto()
    EXACT = auto()


def block_grid(block: Block, lines: Floats, reach: float) -> Quadrature:
    sharpness = block.model.sharpness(lines)
    most = max(sharpness.sum() if c.answered is None else (sharpness @ c.answered).max() for c in block.chunks)
    return grid_for(most / 4, sharpness.max() ** 0.5, reach)


def evaluate(block: Block, lines: Floats, grid: Quadrature, curvature: Curvature) -> tuple[Point[Floats], float]:
    """Also gives the expected number of persons at the grid's two ends."""
    log_wrong, right = block.model.at_nodes(lines[::-1].T @ grid.powers[:2])
    value, everybody = 0.0, np.zeros(len(grid.nodes))
    observed, takers = np.zeros(len(right)), np.zeros_like(right)
    lost = np.zeros((lines.size, lines.size)) if curvature is Curvature.EXACT else None
    for chunk in block.chunks:
        joint, moments, log_marginal = _posterior(chunk, lines, grid, log_wrong)
        share = chunk.counts / moments[0]
        value += float(chunk.counts @ log_marginal)
        observed += chunk.correct @ (share * moments[1])
        persons = joint @ share
        everybody += persons
        takers += persons if chunk.answered is None else (chunk.answered * share) @ joint.T
        if lost is not None:
            lost += (lost_in_booklet if chunk.answered is None else lost_with_gaps)(chunk, grid, right, joint, moments)
    expected = takers * right
    gradient = np.concatenate([observed, block.totals]) - (grid.powers[1::-1] @ expected.T).ravel()
    information = None
    if curvature is not Curvature.NONE:
        lower, upper = block.model.coupled
        covariances = expected[upper] * (1 - right[lower])
        if lost is None:
            information = rough_information(block.model, covariances, everybody, lines[0], grid)
        else:
            # Louis's identity: the information if z were known, less what is lost by not knowing it.
            information = known_information(block.model, covariances, grid.powers) - lost
    return Point(value, gradient, information), everybody[0] + everybody[-1]


def pattern_gradients(block: Block, chunk: Chunk, lines: Floats, grid: Quadrature) -> Floats:
    """2 x lines x patterns: the gradient of each pattern's own log-likelihood."""
    log_wrong, right = block.model.at_nodes(lines[::-1].T @ grid.powers[:2])
    joint, moments, _ = _posterior(chunk, lines, grid, log_wrong)
    expected = np.array([right * grid.nodes, right]) @ joint * (1.0 if chunk.answered is None else chunk.answered)
    gradients: Floats = (chunk.correct * moments[1::-1, None] - expected) / moments[0]
    return gradients


def _posterior(
    chunk: Chunk, lines: Floats, grid: Quadrature, log_wrong: Floats, *, scaled: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Unnormalised posteriors (nodes x patterns), their moments of order 0 to 2, and the log-likelihoods.

    Only very long tests underflow, and need to be `scaled` by each pattern's peak.
    """
    # Right answers enter only through the sums of their slopes and of their offsets.
    sums = np.empty((3, len(chunk.counts)))
    np.matmul(lines, chunk.correct, out=sums[:2])
    sums[2] = 1
    base = grid.log_weights + log_wrong.sum(axis=0) if chunk.answered is None else grid.log_weights
    log_joint = np.array([grid.nodes, grid.powers[0], base]).T @ sums
    if chunk.answered is not None:
        log_joint += log_wrong.T @ chunk.answered
    peak = log_joint.max(axis=0) if scaled else 0.0
    if scaled:
        log_joint -= peak
    joint = np.exp(log_joint, out=log_joint)
    moments = grid.powers @ joint
    if scaled or moments[0].min() > _UNDERFLOW:
        return joint, moments, np.log(moments[0]) + peak
    return _posterior(chunk, lines, grid, log_wrong, scaled=True)
