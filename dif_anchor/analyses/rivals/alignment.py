"""The link that leaves DIF in as few items as it can (Asparouhov & Muthén, 2014)."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from dif_anchor.analyses.rivals.selection import Separate
from dif_anchor.arrays import Floats

SMALLEST_SD = 0.01
# The loss has many local minima. Sharpening it step by step follows the one that the smooth loss leads to.
_SMOOTHING = np.logspace(0, -3, 7)


def alignment(separate: Separate) -> tuple[float, float]:
    """The focal group's mean and SD. For Rasch items the SD stays at 1."""
    slope, intercept, focal_slope, focal_intercept = np.median(separate.parameters, axis=1)
    point = np.array([intercept - focal_intercept, max(focal_slope / slope, SMALLEST_SD)])
    bounds = [(None, None), (1.0, 1.0) if separate.unit_slopes else (SMALLEST_SD, None)]
    mean, sd = _descend(alignment_loss, point, separate, bounds)
    return float(mean), float(sd)


def alignment_of_many(slopes: Floats, intercepts: Floats, unit_slopes: bool) -> tuple[Floats, Floats]:
    """Each group's mean and SD, from groups x items with NaN in an empty cell.

    It compares log slopes, as sirt's meth=2 does. Plain ones would all look alike if the SDs grew together.
    """
    n_focal = len(slopes) - 1
    centres, typical = np.nanmedian(intercepts, axis=1), np.log(np.nanmedian(slopes, axis=1))
    point = np.concatenate([centres[0] - centres[1:], typical[1:] - typical[0]])
    bounds = [(None, None)] * n_focal + [(0.0, 0.0) if unit_slopes else (np.log(SMALLEST_SD), None)] * n_focal
    means, log_sds = np.pad(
        _descend(pairwise_loss, point, (slopes, intercepts), bounds).reshape(2, -1), ((0, 0), (1, 0))
    )
    return means, np.exp(log_sds)


def pairwise_loss(point: Floats, parameters: tuple[Floats, Floats], smoothing: float) -> tuple[float, Floats]:
    """Over all pairs of groups, at the focal groups' means and log SDs; and its gradient."""
    (means, log_sds), (slopes, intercepts) = np.pad(point.reshape(2, -1, 1), ((0, 0), (1, 0), (0, 0))), parameters
    linked = slopes / np.exp(log_sds)
    aligned = np.array([np.log(linked), intercepts + means * linked])
    gaps = np.nan_to_num(aligned[:, :, None] - aligned[:, None])
    squares = gaps**2 + smoothing
    losses = np.sqrt(np.sqrt(squares))
    by_log_slopes, by_intercepts = (gaps * losses / (2 * squares)).sum(axis=2)
    by_means = np.nansum(by_intercepts * linked, axis=1)
    by_log_sds = -by_log_slopes.sum(axis=1) - means[:, 0] * by_means
    return float(losses.sum() / 2), np.concatenate([by_means[1:], by_log_sds[1:]])


def _descend(loss: Any, point: Floats, data: object, bounds: Any) -> Floats:
    options: Any = {"maxiter": 200, "ftol": 1e-14, "gtol": 1e-7}
    for smoothing in _SMOOTHING:
        point = minimize(loss, point, (data, smoothing), method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
    return point


def alignment_loss(point: Floats, separate: Separate, smoothing: float) -> tuple[float, Floats]:
    """The loss at a mean and SD, and its gradient."""
    (mean, sd), (slopes, intercepts, focal_slopes, focal_intercepts) = point, separate.parameters
    linked = focal_slopes / sd
    gaps = np.array([slopes - linked, intercepts - focal_intercepts - mean * linked])
    squares = gaps**2 + smoothing
    losses = squares**0.25
    by_slopes, by_intercepts = (gaps * losses / (2 * squares)) @ linked
    return float(losses.sum()), np.array([-by_intercepts, (by_slopes + mean * by_intercepts) / sd])
