"""The information if z were known, and a rough one. What is lost by not knowing z is in `complete` and `lost`."""

from functools import lru_cache

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import Quadrature

# Between two slopes, a slope and an offset, and two offsets.
_POWERS_OF_Z = np.array([[2, 1], [1, 0]])


def answer_covariances(model: Logistic, expected: Floats, right: Floats) -> Floats:
    """Any axes x coupled lines x nodes: the covariance of their answers given z, summed over persons."""
    lower, upper = model.coupled
    covariances: Floats = expected.take(upper, axis=-2) * (1 - right.take(lower, axis=-2))
    return covariances


def known_information(model: Logistic, covariances: Floats, powers: Floats) -> Floats:
    """The information if z were known. `covariances` is any axes x coupled lines x nodes, summed over persons."""
    axes, size = covariances.shape[:-2], 2 * len(model.owners)
    known = np.zeros((*axes, size * size))
    known[..., _places(model)] = (covariances @ powers.T).take(_POWERS_OF_Z, axis=-1)[..., None, :, :, :]
    return known.reshape(*axes, size, size)


@lru_cache(maxsize=256)
def _places(model: Logistic) -> Indices:
    """In the flattened information: (as given, mirrored) x coupled lines x (slope, offset) x (slope, offset)."""
    n_lines, pairs = len(model.owners), np.array(model.coupled)[..., None, None]
    blocks = np.array([0, n_lines])
    places: Indices = (pairs + blocks[:, None]) * 2 * n_lines + pairs[::-1] + blocks
    return places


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


def weighted_gram(rows: Floats, counts: Floats) -> Floats:
    """The sum over columns c of count * c c'. At a covariate's knots, some counts are negative."""
    if counts.min() < 0:
        gram: Floats = (rows * counts[..., None, :]) @ rows.mT
        return gram
    return _gram(rows * np.sqrt(counts)[..., None, :])


def _gram(rows: Floats) -> Floats:
    return rows @ rows.mT
