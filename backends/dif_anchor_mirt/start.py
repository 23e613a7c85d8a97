"""Starting values for a constrained model, from mirt's own configural fit."""

from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.backend import Constraints, Fit
from dif_anchor.model.layout import Layout


def rescaled(configural: Fit, constraints: Constraints, layout: Layout) -> Fit:
    """The same curves, with each group moved onto the scale that its tied items imply.

    The tied parameters still differ between groups; mirt starts from their average.
    """
    slopes, intercepts = configural.slopes, configural.intercepts
    stretch, means = np.ones(len(slopes)), np.zeros(len(slopes))
    if constraints.free_variances:
        tied = np.abs(slopes[:, sorted(constraints.slopes)])
        stretch = _ratios(tied, tied[:1], default=1.0)
    slopes = slopes / stretch[:, None]
    of_boundaries = slopes[:, layout.owners]
    if constraints.free_means:
        pulls = of_boundaries * np.isin(layout.owners, sorted(constraints.intercepts))
        means = _ratios(pulls * (intercepts[0] - intercepts), pulls**2, default=0.0)
    intercepts = intercepts + of_boundaries * means[:, None]
    variances = configural.variances * stretch**2
    return replace(configural, slopes=slopes, intercepts=intercepts, means=means, variances=variances)


def _ratios(above: Floats, below: Floats, default: float) -> Floats:
    """For each group, the ratio of the two sums over the items that have both terms."""
    known = np.isfinite(above + below)
    top, bottom = np.where(known, above, 0).sum(axis=1), np.where(known, below, 0).sum(axis=1)
    ratios: Floats = np.divide(top, bottom, out=np.full(len(top), default), where=bottom > 0)
    return ratios
