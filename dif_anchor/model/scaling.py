"""Between the common scale of a `Fit` and each group's own standard-normal scale.

A group's *curves* are its logits as lines in its own z = (theta - mean) / sd: every item's slope * sd, and every
boundary's *offset*, slope * mean - intercept. Further blocks are the same on both scales. A group's likelihood
depends on nothing else. A *standard* row has the layout's columns, with the curves, the mean, and the SD.
"""

from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.fit import Fit
from dif_anchor.model.jacobian import Jacobian
from dif_anchor.model.layout import Layout
from dif_anchor.model.traits import ODD_BLOCKS

_ROUNDING = 1e-14


def curves_of(fit: Fit, layout: Layout) -> Floats:
    """A row of curves per group; NaN where the group never saw the item."""
    slopes = fit.slopes * np.sqrt(fit.variances)[:, None]
    offsets = fit.slopes.take(layout.owners, axis=1) * fit.means[:, None] - fit.intercepts
    return np.concatenate([slopes, offsets, *fit.further.values()], axis=1)


def fit_from_rows(rows: Floats, layout: Layout, log_likelihood: float, converged: bool) -> Fit:
    """The fit, without a covariance, whose `parameters` are these."""
    return Fit(
        slopes=rows[:, layout.slopes],
        intercepts=rows[:, layout.intercepts],
        means=rows[:, layout.mean],
        variances=rows[:, layout.variance],
        log_likelihood=log_likelihood,
        converged=converged,
        further=layout.further_of(rows),
    )


def fit_from_curves(standard: Floats, layout: Layout, log_likelihood: float, converged: bool) -> Fit:
    """The fit, without a covariance, of these standard rows."""
    return fit_from_rows(rows_from_curves(standard, layout), layout, log_likelihood, converged)


def rows_from_curves(standard: Floats, layout: Layout) -> Floats:
    """`Fit.parameters`, from standard rows. Axes before the rows are kept."""
    means = standard[..., layout.mean, None]
    sds = standard[..., layout.variance, None]
    slopes = standard[..., layout.slopes] / sds
    rows = standard.copy()
    rows[..., layout.slopes] = slopes
    rows[..., layout.intercepts] = slopes.take(layout.owners, axis=-1) * means - standard[..., layout.intercepts]
    rows[..., layout.variance] **= 2
    np.copyto(rows[..., layout.curves], np.nan, where=~layout.used)
    return rows


def fit_jacobian(standard: Floats, jacobian: Jacobian) -> Jacobian:
    """The derivative of `Fit.parameters`, from the derivative of `standard`."""
    layout = jacobian.layout
    diagonal = jacobian.diagonal.copy()
    diagonal[:, layout.slopes] /= standard[:, layout.variance, None]
    diagonal[:, layout.intercepts] *= -1
    (_, of_offsets), *others = jacobian.by_slope
    of_intercepts = diagonal[:, layout.slopes][:, layout.owners] * standard[:, layout.mean, None] - of_offsets
    by_common = fit_derivative(standard, layout, jacobian.by_common)
    return Jacobian(layout, diagonal, ((layout.intercepts, of_intercepts), *others), jacobian.common, by_common)


def fit_derivative(standard: Floats, layout: Layout, jacobian: Floats) -> Floats:
    """As `fit_jacobian`, for a derivative by anything, given in full as rows x columns x anything."""
    mean = standard[:, layout.mean, None, None]
    sd = standard[:, layout.variance, None, None]
    d_mean = jacobian[:, layout.mean, None]
    d_sd = jacobian[:, layout.variance, None]
    slopes = standard[:, layout.slopes, None] / sd
    d_slopes = _less(jacobian[:, layout.slopes], slopes * d_sd) / sd
    d_shifts = (d_slopes * mean + slopes * d_mean).take(layout.owners, axis=1)
    d_intercepts = _less(d_shifts, jacobian[:, layout.intercepts])
    d_further = (jacobian[:, columns] for columns in layout.further.values())
    return np.concatenate([d_slopes, d_intercepts, *d_further, d_mean, 2 * sd * d_sd], axis=1)


def _less(first: Floats, second: Floats) -> Floats:
    """Their difference, and exactly 0 where only rounding parts them, so that a fixed parameter gets no error."""
    difference = first - second
    difference[np.abs(difference) < _ROUNDING * np.abs(first)] = 0
    return difference


def directions(slopes: Floats) -> Floats:
    """A sign per separately calibrated group that makes the scales agree and most slopes positive."""
    # Bounded, so that one runaway slope cannot outvote the rest.
    votes = np.tanh(np.where(np.isnan(slopes), 0.0, slopes))
    signs = np.zeros(len(votes))
    signs[0] = 1.0
    # Each round settles the groups that share items with those settled so far.
    while not signs.all():
        agreement = np.where(signs == 0, votes @ (signs @ votes), 0.0)
        if agreement.any():
            signs += np.sign(agreement)
        else:
            alone = np.flatnonzero(signs == 0)[0]
            signs[alone] = np.copysign(1.0, votes[alone].sum())
    return -signs if (signs @ votes).sum() < 0 else signs


def facing_of(constraints: Constraints, slopes: Floats) -> float:
    """-1 if the fixed items, which settle the scale's direction, point against these groups x items; else 1."""
    return -1.0 if sum(each.slope * slopes[:, each.item].sum() for each in constraints.fixed) < 0 else 1.0


def oriented(fit: Fit, constraints: Constraints, configural: Fit | None) -> Fit:
    """Turn the scales, whose direction the likelihood leaves open, to match the configural fit's."""
    if constraints.fixed:
        return fit
    if configural is None:
        signs = directions(fit.slopes)
    else:
        products = fit.slopes * configural.slopes
        if not (products < 0).any():
            return fit
        agreement = np.nansum(products, axis=1)
        if constraints.slopes or constraints.free_means:
            agreement[:] = agreement[0]
        signs = np.where(agreement < 0, -1.0, 1.0)
    if signs.min() > 0:
        return fit
    covariance = fit.factored_covariance
    if covariance is not None:
        ones = replace(
            fit,
            slopes=np.ones_like(fit.slopes),
            intercepts=np.ones_like(fit.intercepts),
            means=np.ones_like(fit.means),
            variances=np.ones_like(fit.variances),
            further={name: np.ones_like(values) for name, values in fit.further.items()},
        )
        factors = _turned(ones, signs).parameters
        covariance = covariance.transformed(factors[..., None] * np.eye(factors.shape[1]))
    return replace(_turned(fit, signs), covariance=covariance)


def _turned(fit: Fit, signs: Floats) -> Fit:
    further = {name: own * signs[:, None] if name in ODD_BLOCKS else own for name, own in fit.further.items()}
    # Adding 0 turns a mean of -0.0 into 0.0.
    return replace(fit, slopes=fit.slopes * signs[:, None], means=fit.means * signs + 0.0, further=further)
