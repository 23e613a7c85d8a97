"""The link that leaves DIF in as few items as it can (Asparouhov & Muthén, 2014)."""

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
    for smoothing in _SMOOTHING:
        point = minimize(
            alignment_loss,
            point,
            args=(separate, smoothing),
            method="L-BFGS-B",
            jac=True,
            bounds=bounds,
            options={"maxiter": 200, "ftol": 1e-14, "gtol": 1e-7},
        ).x
    return float(point[0]), float(point[1])


def alignment_loss(point: Floats, separate: Separate, smoothing: float) -> tuple[float, Floats]:
    """The loss at a mean and SD, and its gradient."""
    (mean, sd), (slopes, intercepts, focal_slopes, focal_intercepts) = point, separate.parameters
    linked = focal_slopes / sd
    gaps = np.array([slopes - linked, intercepts - focal_intercepts - mean * linked])
    squares = gaps**2 + smoothing
    losses = squares**0.25
    by_slopes, by_intercepts = (gaps * losses / (2 * squares)) @ linked
    return float(losses.sum()), np.array([-by_intercepts, (by_slopes + mean * by_intercepts) / sd])
