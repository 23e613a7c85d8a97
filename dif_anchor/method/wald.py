"""Wald tests, which stay valid under a sample design.

Each compares the focal groups with the reference, so its gaps are `own @ x[g] + of_reference @ x[0]`
for small changes x in a fit's parameters.
"""

from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import Covariance, Fit
from dif_anchor.method.calibration import Calibration, tie_slopes
from dif_anchor.method.clustering import Cluster, distances
from dif_anchor.method.comparison import LEVEL, p_value
from dif_anchor.method.record import WaldTest
from dif_anchor.method.steps import intercept_shifts


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Estimates, as focal groups x anything, with their covariance."""

    values: Floats
    covariance: Covariance
    design_df: float | None

    def test_equal(self, columns: list[int]) -> WaldTest:
        """That in every focal group these values are all the same."""
        steps = np.diff(np.eye(self.values.shape[1])[columns], axis=0)
        statistic = self.covariance.transformed(steps).distance(self.values @ steps.T)
        df = len(self.values) * len(steps)
        return WaldTest(statistic, df, p_value(statistic, df, self.design_df))


def log_slope_ratios(calibration: Calibration, items: Cluster) -> Contrasts:
    """What step 1 tests."""
    fit = calibration.configural
    slopes = fit.slopes[:, items]
    own = _columns(fit)[list(items)] / slopes[..., None]
    return _contrasts(calibration, fit, np.log(slopes[1:] / slopes[0]), own, -own[0])


def implied_means(calibration: Calibration, cluster: Cluster, members: Cluster) -> Contrasts:
    """What step 2 tests, with the slopes of the cluster tied. Raises `FitError`."""
    fit, layout, items = calibration.fit(tie_slopes(cluster), errors=True), calibration.layout, list(members)
    slopes, columns = fit.slopes[0, items], _columns(fit)
    means = intercept_shifts(calibration, fit)[items].T / slopes
    averages = layout.sum_by_item(columns[layout.n_items : -2].T * calibration.boundary_weights).T[items]
    by_slopes = np.vstack([0 * slopes, means])[..., None] * columns[items]
    return _contrasts(calibration, fit, means, -averages / slopes[:, None], (averages - by_slopes) / slopes[:, None])


def uneven_shifts(calibration: Calibration) -> dict[int, float]:
    """The ordered items whose boundaries shift by significantly different amounts, each with their range.

    Without a covariance nothing can be tested, and every ordered item is listed.
    """
    layout, fit = calibration.layout, calibration.configural
    items = np.flatnonzero((np.bincount(layout.owners) > 1) & layout.seen.all(axis=0)).tolist()
    shifts, spreads = fit.intercepts[0] - fit.intercepts[1:], {}
    for item in items:
        boundaries = layout.boundaries(item)
        if fit.factored_covariance is not None:
            own = _columns(fit)[layout.n_items + boundaries]
            contrasts = _contrasts(calibration, fit, shifts[:, boundaries], -own, own)
            if contrasts.test_equal(list(range(len(boundaries)))).p_value > LEVEL:
                continue
        spreads[item] = float(distances(shifts[:, boundaries].T).max())
    return spreads


def _columns(fit: Fit) -> Floats:
    """Each row picks one of a group's parameters."""
    return np.eye(fit.slopes.shape[1] + fit.intercepts.shape[1] + 2)


def _contrasts(calibration: Calibration, fit: Fit, values: Floats, own: Floats, of_reference: Floats) -> Contrasts:
    assert fit.factored_covariance is not None
    return Contrasts(
        values, fit.factored_covariance.transformed(own, of_reference).focal(), calibration.responses.effective_df()
    )
