"""The checks on every fit that a backend returns."""

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.errors import FitError
from dif_anchor.model.covariance import PendingCovariance
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import curves_of

MAX_SLOPE = 10.0
MAX_INTERCEPT = 30.0
# An item just within those limits may cross them under ties; only this far beyond is it running away.
RUNAWAY = 1.5
_NO_VARIANCE = 1e-6
_ROUNDING = 1e-12


def runaway(curves: Floats, layout: Layout) -> bool:
    """Whether any of these rows of curves is past saving."""
    return diverged(curves / RUNAWAY, layout)


def diverged(curves: Floats, layout: Layout) -> bool:
    """Whether any of these rows of curves is beyond belief."""
    sizes = np.abs(curves)
    return bool(sizes[:, layout.slopes].max() > MAX_SLOPE or sizes[:, layout.curves].max() > MAX_INTERCEPT)


def vanished(variances: Floats) -> Flags:
    """Beside the largest, so that it does not matter which group's variance is fixed."""
    return variances < _NO_VARIANCE * max(float(variances.max()), 1.0)


def divergence(fit: Fit, layout: Layout) -> Floats:
    """Groups x items: the size of an item's curve as a share of the largest believable one."""
    sizes = np.abs(curves_of(fit, layout))
    offsets = np.maximum.reduceat(sizes[:, layout.intercepts], layout.firsts, axis=1)
    shares: Floats = np.fmax(np.fmax(sizes[:, layout.slopes] / MAX_SLOPE, offsets / MAX_INTERCEPT), 0.0)
    return shares


def check_shape(fit: Fit, layout: Layout) -> None:
    """Raise `FitError` unless there is an estimate of every parameter."""
    n_rows = len(layout.seen)
    given = [fit.slopes, fit.intercepts, *fit.further.values()]
    expected = [layout.used[:, columns] for columns in (layout.slopes, layout.intercepts, *layout.further.values())]
    if (
        list(fit.further) != list(layout.further)
        or [block.shape for block in given] != [block.shape for block in expected]
        or not fit.means.shape == fit.variances.shape == (n_rows,)
    ):
        raise FitError("the backend returned estimates of the wrong shape")
    if not (np.isfinite(fit.parameters[:, layout.curves]) == layout.used).all():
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
        _check_covariance(fit, len(layout.seen), layout.width)


def _check_covariance(fit: Fit, n_rows: int, width: int) -> None:
    misshapen = isinstance(fit.covariance, np.ndarray) and fit.covariance.shape != (n_rows * width,) * 2
    if isinstance(fit.covariance, PendingCovariance):
        covariance, width = fit.moment_covariance, 2
    else:
        covariance = None if misshapen else fit.factored_covariance
    if covariance is None or covariance.blocks.shape != (n_rows, width, width):
        raise FitError("its standard errors could not be computed")
    if not (
        np.isfinite(covariance.blocks.sum() + covariance.variances.sum()) and covariance.variances.min() >= -_ROUNDING
    ):
        raise FitError("it did not end at a maximum, so it has no standard errors")
