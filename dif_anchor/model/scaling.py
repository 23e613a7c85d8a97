"""Between the common scale of a `Fit` and each group's own standard-normal scale.

A group's *curves* are its logits as lines in its own z = (theta - mean) / sd: first every item's
slope * sd, then every boundary's slope * mean - intercept. A group's likelihood depends on nothing else.
"""

from dataclasses import replace

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.fit import Fit
from dif_anchor.model.layout import Layout


def curves_of(fit: Fit, layout: Layout) -> Floats:
    """A row of curves per group; NaN where the group never saw the item."""
    offsets = fit.slopes.take(layout.owners, axis=1) * fit.means[:, None] - fit.intercepts
    return np.concatenate([fit.slopes * np.sqrt(fit.variances)[:, None], offsets], axis=1)


def fit_from_curves(standard: Floats, layout: Layout, log_likelihood: float, converged: bool) -> Fit:
    """Build a fit, without a covariance, from a row per group of curves, mean and SD."""
    n_items, means, sds = layout.n_items, standard[:, -2], standard[:, -1]
    slopes = standard[:, :n_items] / sds[:, None]
    intercepts = slopes.take(layout.owners, axis=1) * means[:, None] - standard[:, n_items:-2]
    slopes[~layout.seen] = intercepts[~layout.used[:, n_items:]] = np.nan
    return Fit(slopes, intercepts, means, sds**2, log_likelihood, converged)


def fit_derivative(standard: Floats, layout: Layout, jacobian: Floats) -> Floats:
    """The derivative of that fit's `parameters`, from the derivative of `standard` by anything."""
    n_items, mean, sd = layout.n_items, standard[:, -2, None, None], standard[:, -1, None, None]
    slopes, d_mean, d_sd = standard[:, :n_items, None] / sd, jacobian[:, -2:-1], jacobian[:, -1:]
    d_slopes = (jacobian[:, :n_items] - slopes * d_sd) / sd
    d_intercepts = (d_slopes * mean + slopes * d_mean).take(layout.owners, axis=1) - jacobian[:, n_items:-2]
    return np.concatenate([d_slopes, d_intercepts, d_mean, 2 * sd * d_sd], axis=1)


def directions(slopes: Floats) -> Floats:
    """A sign per separately calibrated group that makes the scales agree and most slopes positive."""
    # Bounded, so that one runaway slope cannot outvote the rest.
    votes = np.tanh(np.where(np.isnan(slopes), 0.0, slopes))
    signs = np.where(votes @ votes[0] < 0, -1.0, 1.0)
    return -signs if (signs @ votes).sum() < 0 else signs


def oriented(fit: Fit, constraints: Constraints, configural: Fit | None) -> Fit:
    """Turn the scales, whose direction the likelihood leaves open, to match the configural fit's."""
    if configural is None:
        signs = directions(fit.slopes)
    else:
        agreement = np.nansum(fit.slopes * configural.slopes, axis=1)
        turn_together = constraints.slopes or constraints.free_means
        signs = np.where((agreement[:1] if turn_together else agreement) < 0, -1.0, 1.0) * np.ones(len(agreement))
    if signs.min() > 0:
        return fit
    factors = np.ones_like(fit.parameters)
    factors[:, : fit.slopes.shape[1]] = signs[:, None]
    factors[:, -2] = signs
    covariance = fit.factored_covariance and fit.factored_covariance.transformed(
        factors[..., None] * np.eye(factors.shape[1])
    )
    return replace(fit, slopes=fit.slopes * signs[:, None], means=fit.means * signs + 0.0, covariance=covariance)
