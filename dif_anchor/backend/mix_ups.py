"""Checking one group's 2PL calibration against its responses, for the mistakes of carrying it between programs.

A mix-up is a second reading of the same numbers. It is named only where that reading fits the responses far better.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from dif_anchor.arrays import Floats, Scores
from dif_anchor.fitting.arrow import inverse
from dif_anchor.model.posterior import integrate, shared_log_joint
from dif_anchor.model.quadrature import grid_for

_NORMAL_TO_LOGISTIC = 1.702
_REACH = 7.0
_CHUNK_PERSONS = 5000
# The right reading must gain this much log-likelihood, and leave at most this share of its gain still to gain.
_LEAST_GAIN = 2.0
_SHARE_LEFT = 0.2
# Estimates of other persons or another scale fall short of the maximum by more than both of these. Rounding does not.
_SHORTFALL_PER_ITEM = 5.0
_SHORTFALL_PER_ANSWER = 0.003
# The right order of a covariance must have at most this share of the given one's mismatch, and this much less.
_SHARE_OF_MISMATCH = 0.5
_LEAST_MISMATCH = 0.003

_CURVE_READINGS: dict[str, Callable[[Floats, Floats], tuple[Floats, Floats]]] = {
    "has intercepts of the wrong sign, like mirt's d. Here logit P = slope * theta - intercept: give -d, and negate "
    "the covariances between slopes and intercepts": lambda a, d: (a, -d),
    "has difficulties in place of intercepts. Use GroupEstimates.from_difficulties()": lambda a, b: (a, a * b),
    "has intercepts in place of difficulties. Use GroupEstimates(), not from_difficulties()": lambda a, ab: (a, ab / a),
    "has mirt's d in place of difficulties. Give -d as the intercepts of GroupEstimates()": lambda a, ad: (a, -ad / a),
    "is on the normal-ogive scale. Multiply slopes and intercepts by 1.702, and the covariance by its square": (
        lambda a, b: (_NORMAL_TO_LOGISTIC * a, _NORMAL_TO_LOGISTIC * b)
    ),
}
_OTHER_RESPONSES = (
    "does not fit that group's responses. Check the groups' labels, the items' names and their scoring, and calibrate "
    "each group alone, with mean 0 and variance 1"
)
_INTERLEAVED = (
    "has a covariance that runs item by item (slope 1, intercept 1, slope 2, ...), like mirt's vcov. "
    "Put all slopes first, then all intercepts"
)
_UNTURNED = (
    "has a covariance of slopes and minus intercepts, like mirt's a1 and d. "
    "Negate the covariances between slopes and intercepts"
)


@dataclass(frozen=True, eq=False)
class _Evidence:
    """What the responses say about one set of item parameters."""

    log_likelihood: float
    shortfall: float
    """What one more EM cycle would gain, near the maximum: half of gradient' inverse(complete information) gradient."""
    information: Floats
    """The sum of the outer products of the persons' gradients, over all slopes, then all intercepts."""


def mix_up(scores: Scores, slopes: Floats, intercepts: Floats, covariance: Floats, columns: list[int]) -> str | None:
    """What is wrong with a calibration, as the rest of a sentence. `columns` are its items that `scores` holds."""
    evidence = _evidence(scores, slopes[columns], intercepts[columns])
    if problem := _wrong_curves(scores, slopes[columns], intercepts[columns], evidence):
        return problem
    # Items that were calibrated along with these, such as a duplicate, can move their estimates by any amount.
    whole = len(columns) == len(slopes)
    allowed = _SHORTFALL_PER_ITEM * len(columns) + _SHORTFALL_PER_ANSWER * np.count_nonzero(scores >= 0)
    if whole and evidence.shortfall > allowed:
        return _OTHER_RESPONSES
    readings = _covariance_readings(slopes, intercepts, covariance)
    return _wrong_covariance(readings, covariance, columns, evidence.information)


def _wrong_curves(scores: Scores, slopes: Floats, intercepts: Floats, given: _Evidence) -> str | None:
    # At the maximum no other reading can gain.
    if given.shortfall < _SHARE_LEFT * _LEAST_GAIN or not slopes.all():
        return None
    readings = {problem: _evidence(scores, *read(slopes, intercepts)) for problem, read in _CURVE_READINGS.items()}
    problem = max(readings, key=lambda name: readings[name].log_likelihood)
    gain = readings[problem].log_likelihood - given.log_likelihood
    return problem if gain > _LEAST_GAIN and readings[problem].shortfall < _SHARE_LEFT * gain else None


def _covariance_readings(slopes: Floats, intercepts: Floats, covariance: Floats) -> dict[str, Floats]:
    size = len(slopes)
    order = np.arange(2 * size).reshape(size, 2).T.ravel()
    in_order = np.ix_(order, order)
    signs = np.repeat([1, -1], size)
    readings = {
        _INTERLEAVED: covariance[in_order],
        _UNTURNED: covariance * np.outer(signs, signs),
        f"{_INTERLEAVED}. It also {_UNTURNED}": covariance[in_order] * np.outer(signs, signs),
    }
    # The delta method never leaves all slopes uncorrelated with their intercepts, as a table of errors does.
    if slopes.all() and np.isfinite(covariance).all() and covariance.diagonal(size).any():
        # from_difficulties() has applied the delta method to the wrong order: undo it, sort, and apply it again.
        jacobian = np.diag(np.concatenate([np.ones(size), slopes])) + np.diag(intercepts / slopes, -size)
        of_difficulties = np.linalg.solve(jacobian, np.linalg.solve(jacobian, covariance).T)
        readings[f"{_INTERLEAVED}, or all difficulties"] = jacobian @ of_difficulties[in_order] @ jacobian.T
    return readings


def _wrong_covariance(
    readings: dict[str, Floats], covariance: Floats, columns: list[int], information: Floats
) -> str | None:
    kept = np.concatenate([columns, np.add(columns, len(covariance) // 2)])
    mismatches = {problem: _mismatch(own[np.ix_(kept, kept)], information) for problem, own in readings.items()}
    problem = min(mismatches, key=mismatches.__getitem__)
    given = _mismatch(covariance[np.ix_(kept, kept)], information)
    return problem if mismatches[problem] < min(_SHARE_OF_MISMATCH * given, given - _LEAST_MISMATCH) else None


def _mismatch(covariance: Floats, information: Floats) -> float:
    """The mean squared gap, within items, in log information and in its correlation. A common factor is free."""
    claimed = inverse((covariance + covariance.T) / 2) if np.isfinite(covariance).all() else None
    if claimed is None:
        return np.inf
    log_ratios = np.log(claimed.diagonal() / information.diagonal()) / 2
    return float(log_ratios.var() + np.mean((_within_items(claimed) - _within_items(information)) ** 2))


def _within_items(information: Floats) -> Floats:
    of_slopes, of_intercepts = information.diagonal().reshape(2, -1)
    correlations: Floats = information.diagonal(len(of_slopes)) / np.sqrt(of_slopes * of_intercepts)
    return correlations


def _evidence(scores: Scores, slopes: Floats, intercepts: Floats) -> _Evidence:
    """A person's gradient is the posterior mean of (z, -1) (score - P(z)) for each item answered."""
    grid = grid_for(float(slopes @ slopes) / 4, float(np.abs(slopes).max()), _REACH)
    z = grid.nodes
    lines = np.stack([slopes, -intercepts])
    logits = np.outer(slopes, z) - intercepts[:, None]
    chances = expit(logits)
    log_likelihood = 0.0
    gradient = np.zeros(2 * len(slopes))
    information = np.zeros((len(gradient), len(gradient)))
    takers = np.zeros(logits.shape)
    for first in range(0, len(scores), _CHUNK_PERSONS):
        part = scores[first : first + _CHUNK_PERSONS]
        right = (part == 1).astype(float)
        answered = (part >= 0).astype(float)
        integrated = integrate(shared_log_joint(lines, right.T, answered.T, log_expit(-logits), grid), grid)
        posterior = integrated.weights.T
        by_slopes = right * (posterior @ z)[:, None] - answered * (posterior @ (chances * z).T)
        by_intercepts = answered * (posterior @ chances.T) - right
        gradients = np.hstack([by_slopes, by_intercepts])
        log_likelihood += float(integrated.log_likelihoods.sum())
        gradient += gradients.sum(axis=0)
        information += gradients.T @ gradients
        takers += answered.T @ posterior
    directions = np.stack([z, -np.ones_like(z)])
    complete = np.einsum("iq,aq,bq->iab", takers * chances * (1 - chances), directions, directions)
    by_item = gradient.reshape(2, -1).T
    shortfall = np.einsum("ia,iab,ib->", by_item, np.linalg.pinv(complete), by_item) / 2
    return _Evidence(log_likelihood, float(shortfall), information)
