"""A curved trend under each assumption. The link gives its slope at the origin, and its items give the curvature."""

import numpy as np

from dif_anchor.analyses.link.record import CANCELS_OUT, LARGEST_SET, TRUSTED, Answer, Findings
from dif_anchor.arrays import Floats
from dif_anchor.method.record import Curve, Dataset, Estimates
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.layout import Layout
from dif_anchor.model.traits import BENDS


def curves_of_answers(
    findings: Findings, data: Dataset, layout: Layout, fit: Estimates, covariance: Covariance | None, averaging: Floats
) -> tuple[Curve, ...]:
    """From a configural fit. `averaging` turns intercepts into each item's mean one."""
    if not layout.curved:
        return ()
    linked = [item for item, number in zip(findings.items, findings.cells.sets[1], strict=True) if number]
    members = {LARGEST_SET: findings.sets[0].items, CANCELS_OUT: linked, TRUSTED: findings.trusted}
    implied, jacobian = _implied(layout, fit, averaging)
    size = jacobian.shape[-1]
    matrix = np.zeros((size, size)) if covariance is None else np.asarray(covariance)
    curves = []
    for answer in findings.answers:
        own = np.isin(data.calibrated, members[answer.assumption])
        covariances = jacobian[:, None, own] @ matrix @ jacobian[:, own].mT
        curves.append(_pooled(answer, implied[own], covariances, fit.slopes[0, own], fit.df_of(1)))
    return tuple(curves)


def _implied(layout: Layout, fit: Estimates, averaging: Floats) -> tuple[Floats, Floats]:
    """The curvature bend / a that each item implies. And by both rows, the derivatives of shift / a and of that."""
    slopes, items = fit.slopes[0], np.arange(layout.n_items)
    implied = np.array([averaging @ (fit.intercepts[0] - fit.intercepts[1]), fit.further[BENDS][0]]) / slopes
    jacobian = np.zeros((2, layout.n_items, 2, layout.width))
    jacobian[0, :, 0, layout.intercepts] = averaging
    jacobian[0, :, 1, layout.intercepts] = -averaging
    jacobian[1, items, 0, layout.further[BENDS].start + items] = 1
    jacobian[:, items, 0, layout.slopes.start + items] = -implied
    return implied[1], jacobian.reshape(2, layout.n_items, -1) / slopes[:, None]


def _pooled(answer: Answer, curvatures: Floats, covariances: Floats, slopes: Floats, df: float | None) -> Curve:
    """`covariances` is 2 x 2 x items x items, of their implied slopes and curvatures.

    The items' curvatures are averaged: alike if DIF cancels out, and else with the weights a^2 of least squares on the
    bends. Their scatter beyond sampling error adds a linking error.
    """
    weights = slopes ** (0 if answer.assumption == CANCELS_OUT else 2)
    weights = weights / weights.sum()
    pooled = weights @ covariances @ weights
    correlation = pooled[0, 1] / np.sqrt(pooled[0, 0] * pooled[1, 1]) if pooled.any() else 0.0
    curvature = weights @ curvatures
    variance = pooled[1, 1]
    if len(weights) > 1:
        expected = weights @ covariances[1, 1].diagonal() - pooled[1, 1]
        scatter = max(weights @ (curvatures - curvature) ** 2 - expected, 0) / (1 - weights @ weights)
        variance += scatter * (weights @ weights)
    slope, slope_se = answer.comparisons[1, 0, :2]
    errors = np.array([slope_se, np.sqrt(variance)])
    return Curve(np.array([slope, curvature]), np.outer(errors, errors) * [[1, correlation], [correlation, 1]], df)
