"""Configural estimates made up for the tests, with no fit behind them."""

import numpy as np
from scipy.linalg import block_diag

from dif_anchor.analyses.rivals.selection import Separate


def rasch(intercepts, covariances, persons=1000):
    ones, zeros = np.ones(len(intercepts[0])), np.zeros_like(covariances[0])
    covariance = block_diag(zeros, covariances[0], zeros, covariances[1])
    return Separate(np.array([ones, intercepts[0], ones, intercepts[1]]), covariance, persons, unit_slopes=True)


def shifted(shifts, error=0.1):
    """Rasch items with independent errors; `error` is that of one item's shift."""
    return rasch([shifts, np.zeros(len(shifts))], [np.eye(len(shifts)) * error**2 / 2] * 2)


def without_dif(rng, n_items, mean=0.6, sd=1.3, error=0.05):
    """2PL items, with a covariance that is dense across the groups too."""
    slopes, intercepts = rng.uniform(0.7, 2, n_items), rng.normal(size=n_items)
    root = np.eye(4 * n_items) + rng.normal(size=(4 * n_items,) * 2) / np.sqrt(8 * n_items)
    parameters = np.array([slopes, intercepts, slopes * sd, intercepts - slopes * mean])
    return Separate(parameters, error**2 * root @ root.T, 1000)


def with_dif(seed, n_items):
    rng = np.random.default_rng(seed)
    separate = without_dif(rng, n_items)
    noise = rng.normal(0, 0.05, (4, n_items)) + rng.normal(0, 0.3, (4, n_items)) * (rng.random(n_items) < 0.4)
    parameters = separate.parameters + noise
    parameters[::2] = separate.parameters[::2] * np.exp(noise[::2])
    return Separate(parameters, separate.covariance, 1000)


def positions(flags):
    return np.flatnonzero(flags).tolist()
