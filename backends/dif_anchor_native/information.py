"""A booklet's information.

Most of the work is the part lost by not knowing z: the summed posterior covariances of persons' scores.
At node z a person's score is (z, 1) * (x - P(z)) on the items answered. Its covariance has three
parts: of z * x, of the expectation (z, 1) * P(z), and between the two. None needs an array over
persons, items and nodes at once.
"""

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.posterior import Posterior
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.booklets import Chunk

# Between two slopes, a slope and an offset, and two offsets.
_POWERS_OF_Z = np.array([[2, 1], [1, 0]])


def known_information(model: Logistic, covariances: Floats, powers: Floats) -> Floats:
    """The information if z were known. `covariances` is coupled lines x nodes, summed over persons."""
    (lower, upper), n_lines = model.coupled, len(model.owners)
    known = np.zeros((2, n_lines, 2, n_lines))
    known[:, lower, :, upper] = known[:, upper, :, lower] = (covariances @ powers.T).take(_POWERS_OF_Z, axis=1)
    return known.reshape(2 * n_lines, -1)


def rough_information(
    model: Logistic, covariances: Floats, persons: Floats, slopes: Floats, grid: Quadrature
) -> Floats:
    """Near each node, that of a linear factor model. It needs no pass over persons, and is fit only to guide steps."""
    lower, upper = model.coupled
    weights = np.zeros((len(slopes), len(lower)))
    pairs = np.arange(len(lower))
    weights[lower, pairs] = slopes[upper]
    weights[upper, pairs] = slopes[lower]
    # How the expected answers rise with z, and the persons' summed posterior precision, at each node.
    rises = weights @ covariances
    precisions = persons + slopes @ rises + 1e-300
    variances = persons / precisions
    rises /= np.sqrt(precisions)
    # Not knowing z costs the slopes a share `variances` of their information, but their common scale less than that.
    powers = grid.powers - np.outer([0, 0, 1], variances)
    information = known_information(model, covariances, powers) - _gram(np.concatenate([rises * grid.nodes, rises]))
    information[: len(slopes), : len(slopes)] += 2 * _gram(rises * np.sqrt(variances))
    return information


def lost_in_booklet(chunk: Chunk, grid: Quadrature, right: Floats, posterior: Posterior) -> Floats:
    """All persons answered the same items, so sums over persons can be taken node by node."""
    joint, moments = posterior.joint, posterior.moments
    share = chunk.counts / moments[0]
    if posterior.of_nodes is None:
        of_nodes, between_nodes = np.ones(len(joint)), weighted_gram(joint, chunk.counts, 1 / moments[0])
    else:
        of_nodes, between_nodes = posterior.of_nodes, _gram_of_powers(joint, share / moments[0])
    expectation = np.concatenate([right * grid.nodes, right])
    weighted = expectation * of_nodes
    of_expectation = (expectation * (joint @ share) - weighted @ between_nodes) @ weighted.T
    cross = chunk.correct @ centred(chunk, grid, joint, moments).T @ weighted.T
    return assemble(chunk, moments, of_expectation, cross)


def _gram_of_powers(powers: Floats, weights: Floats) -> Floats:
    """The weighted sum of exp(z s) exp(z' s) depends on z + z' alone, so its first row and last column hold it all."""
    by_sum = np.concatenate([powers @ (powers[0] * weights), powers[1:] @ (powers[-1] * weights)])
    places = np.arange(len(powers))
    gram: Floats = by_sum[places[:, None] + places]
    return gram


def centred(chunk: Chunk, grid: Quadrature, joint: Floats, moments: Floats) -> Floats:
    """Posterior weights times each node's distance from the posterior mean, times the counts."""
    share = chunk.counts / moments[0]
    centred: Floats = grid.powers[:2].T @ np.array([-share * (moments[1] / moments[0]), share])
    centred *= joint
    return centred


def assemble(chunk: Chunk, moments: Floats, of_expectation: Floats, cross: Floats) -> Floats:
    """The sum of the three parts, made in place in `of_expectation`."""
    mean, square = moments[1:] / moments[0]
    n_lines = len(cross)
    of_expectation[:n_lines, :n_lines] += weighted_gram(chunk.correct, chunk.counts, np.abs(square - mean**2) ** 0.5)
    of_expectation[:n_lines] -= cross
    of_expectation[:, :n_lines] -= cross.T
    return of_expectation


def weighted_gram(rows: Floats, counts: Floats, scales: Floats) -> Floats:
    """The sum over columns c of count * scale^2 * c c'. At a covariate's knots, some counts are negative."""
    scaled = rows * (np.sqrt(np.abs(counts)) * scales)
    negative = counts < 0
    return _gram(scaled) - 2 * _gram(scaled[:, negative]) if negative.any() else _gram(scaled)


def _gram(rows: Floats) -> Floats:
    return rows @ rows.T
