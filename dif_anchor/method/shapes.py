"""What a fit says beyond means and variances: the shape of each group's trait, and the curve along a covariate."""

import numpy as np

from dif_anchor.backend import Fit
from dif_anchor.data.responses import Responses
from dif_anchor.method.record import Curve, Estimates, TraitShape
from dif_anchor.model.layout import Layout
from dif_anchor.model.traits import CURVATURE, FLOOR_LOGIT, SKEWNESS


def shape_of(fit: Fit, layout: Layout, responses: Responses) -> TraitShape | None:
    """None for a normal trait."""
    name = next((name for name in (FLOOR_LOGIT, SKEWNESS) if name in layout.further), None)
    if name is None:
        return None
    column, covariance = layout.further[name].start, fit.factored_covariance
    variances = with_reference = np.full(len(fit.means), np.nan)
    if covariance is not None:
        variances = covariance.within[:, column, column]
        with_reference = covariance.with_reference(column)[:, column]
    return TraitShape(
        name, fit.further[name][:, 0], variances, with_reference, responses.group_df, responses.comparison_df
    )


def curve_of(fit: Fit, layout: Layout, df: float | None) -> Curve:
    """Of a fit with a curved trend."""
    columns = np.array([layout.mean, layout.further[CURVATURE].start]) - layout.width
    covariance = fit.covariance_of_last(-columns.min())
    within = np.full((2, 2), np.nan) if covariance is None else covariance.within[1][np.ix_(columns, columns)]
    return Curve(fit.parameters[1, columns], within, df)


def trend_of(estimates: Estimates) -> Curve:
    """The mean along a covariate, curved or straight."""
    if estimates.curve is not None:
        return estimates.curve
    se = np.sqrt(np.abs(estimates.moment_covariances[1, 0, 0]))
    return Curve.straight(estimates.means[1], se, estimates.df_of(1))
