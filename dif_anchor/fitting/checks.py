"""The checks on every fit that a backend returns."""

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.errors import FitError
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of

MAX_SLOPE = 10.0
MAX_INTERCEPT = 30.0
# An item just within those limits may cross them under ties; only this far beyond is it running away.
RUNAWAY = 1.5
_NO_VARIANCE = 1e-6
_ROUNDING = 1e-12


def runaway(curves: Floats, n_items: int) -> bool:
    """Whether any of one or more groups' curves is past saving."""
    sizes = np.abs(curves)
    return bool(sizes[..., :n_items].max() > RUNAWAY * MAX_SLOPE or sizes.max() > RUNAWAY * MAX_INTERCEPT)


def vanished(variances: Floats) -> Flags:
    """Beside the largest, so that it does not matter which group's variance is fixed."""
    return variances < _NO_VARIANCE * max(float(variances.max()), 1.0)


def divergence(fit: Fit, layout: Layout) -> Floats:
    """Groups x items: the size of an item's curve as a share of the largest believable one."""
    sizes = np.abs(curves_of(fit, layout))
    offsets = np.maximum.reduceat(sizes[:, layout.n_items :], layout.firsts, axis=1)
    shares: Floats = np.fmax(np.fmax(sizes[:, : layout.n_items] / MAX_SLOPE, offsets / MAX_INTERCEPT), 0.0)
    return shares


def check_shape(fit: Fit, layout: Layout) -> None:
    """Raise `FitError` unless there is an estimate of every parameter."""
    shapes, groups = (fit.slopes.shape, fit.intercepts.shape, fit.means.shape, fit.variances.shape), len(layout.seen)
    if shapes != (layout.seen.shape, (groups, len(layout.owners)), (groups,), (groups,)):
        raise FitError("the backend returned estimates of the wrong shape")
    if not (np.isfinite(fit.parameters[:, :-2]) == layout.used).all():
        raise FitError("the backend returned no estimate for an item, or one for an item that a group never saw")
    if not (np.isfinite(fit.means + fit.variances).all() and fit.variances.min() > 0):
        raise FitError("the backend returned an impossible mean or variance")


def check_maximum(fit: Fit, layout: Layout, covariance: bool) -> None:
    """Raise `FitError` unless the fit can be a proper maximum."""
    if divergence(fit, layout).max() > RUNAWAY:
        raise FitError("an item's parameters diverged")
    if vanished(fit.variances).any():
        raise FitError("a group's variance shrank to 0")
    if not (fit.converged and np.isfinite(fit.log_likelihood)):
        raise FitError("the estimation did not converge")
    if covariance:
        n_groups, width = len(layout.used), len(layout.items) + 2
        misshapen = isinstance(fit.covariance, np.ndarray) and fit.covariance.shape != (n_groups * width,) * 2
        if (
            misshapen
            or fit.factored_covariance is None
            or fit.factored_covariance.blocks.shape != (n_groups, width, width)
        ):
            raise FitError("its standard errors could not be computed")
        if not (
            np.isfinite(fit.factored_covariance.within.sum())
            and fit.factored_covariance.within.diagonal(0, 1, 2).min() >= -_ROUNDING
        ):
            raise FitError("it did not end at a maximum, so it has no standard errors")
