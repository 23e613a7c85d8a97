"""The covariance that a table's standard errors imply.

A table gives no covariances, but two kinds matter. An item's slope and intercepts move together, and all items move
with the sample's mean and SD, an error that does not shrink with more items. The item model supplies both:

    intercepts' error = m * (slope's error) + u,    cov(u) = J^-1 S J^-T / n.

Here p holds the shares of persons who reach each category, S is their covariance for one person, J their derivative
by the intercepts, and m = -J^-1 dp/da. Each item's n is the number of persons at which this gives the table's errors.
"""

from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.data.parameters import Parameters
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.guessing import GUESSING, guessing_logits
from dif_anchor.model.layout import Layout

_NODES = np.linspace(-5, 5, 41)
_DENSITY = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_NUDGE = 1e-5
_LEAST = 1e-12
# The slope's error is never taken to explain more of an intercept's variance than this, nor the sample's SD of its own.
_MOST_EXPLAINED = 0.9


@dataclass(frozen=True, eq=False)
class _ItemErrors:
    """What the model says of one item in one group."""

    with_slope: Floats
    """m."""
    per_person: Floats
    """cov(u) times n."""
    information: float
    persons: float
    """n; NaN if the table has no error for this item."""


def implied_covariance(table: Parameters, layout: Layout) -> tuple[Covariance, Floats]:
    """Over the layout's columns, on the table's own scales; and each group's implied persons.

    A group without errors gets zeros, and NaN persons. An item without one is taken to be as precise as most.
    """
    n_groups = len(table.groups)
    blocks = np.zeros((n_groups, layout.width, layout.width))
    shared = np.zeros((n_groups, layout.width, n_groups, 2))
    persons = np.full(n_groups, np.nan)
    for group in np.flatnonzero(table.has_errors).tolist():
        persons[group] = _fill(blocks[group], shared[group, :, group], table, layout, group)
    factor = shared.reshape(n_groups, layout.width, -1)
    return Covariance(blocks, factor, factor), persons


def _fill(block: Floats, shared: Floats, table: Parameters, layout: Layout, group: int) -> float:
    """One group's own errors and its loadings on the errors of its mean and its SD. Returns its persons."""
    items, slopes = np.flatnonzero(table.seen[group]).tolist(), table.slopes[group]
    slope_errors = np.nan_to_num(table.slope_errors[group]) * (not layout.unit_slopes)
    if slope_errors.any():
        lacking = np.isnan(table.slope_errors[group])
        slope_errors[lacking] = np.median(slope_errors[~lacking])
    variance = float(np.nan_to_num(table.variances[group], nan=1))
    theta = np.nan_to_num(table.means[group]) + np.sqrt(variance) * _NODES
    intercepts = table.intercepts[group]
    found = [_of_item(table, layout, group, item, intercepts, slope_errors[item], theta) for item in items]
    persons = float(np.nanmedian([each.persons for each in found]))
    for item, own in zip(items, found, strict=True):
        n = persons if np.isnan(own.persons) else own.persons
        slope, lines = layout.slopes.start + item, layout.intercepts.start + layout.boundaries(item)
        of_mean = slopes[item] * np.sqrt(variance / max(n, persons))
        of_sd = min(slopes[item] ** 2 / (2 * persons), _MOST_EXPLAINED * slope_errors[item] ** 2)
        shared[lines, 0], shared[slope, 1] = of_mean, np.sqrt(of_sd)
        block[slope, slope] = slope_errors[item] ** 2 - of_sd
        block[slope, lines] = block[lines, slope] = own.with_slope * block[slope, slope]
        along_slope = np.outer(own.with_slope, own.with_slope) * slope_errors[item] ** 2
        block[np.ix_(lines, lines)] = along_slope + own.per_person / n - of_mean**2
    if layout.unit_slopes and np.isfinite(table.variances[group]):
        # As for any variance that is measured with error: 2 (variance + 1 / information)^2 / persons.
        noise = 1 / sum(each.information for each in found)
        block[layout.variance, layout.variance] = 2 * (variance + noise) ** 2 / persons
    return persons


def _of_item(
    table: Parameters, layout: Layout, group: int, item: int, intercepts: Floats, slope_error: float, theta: Floats
) -> _ItemErrors:
    lines = layout.boundaries(item)
    size = len(lines)
    guessing = guessing_logits(table.guessing[group, [item] * (size == 1)])
    kernel = layout.family.items(np.zeros(size, dtype=np.intp), {GUESSING: guessing})
    # Lines x (as they are, with the slope nudged, with each intercept nudged) x nodes.
    logits = np.tile((table.slopes[group, item] * theta - intercepts[lines, None])[:, None], (1, size + 2, 1))
    logits[:, 1] += _NUDGE * theta
    logits[:, 2:] -= _NUDGE * np.eye(size)[..., None]
    shares = kernel.reached(logits) @ _DENSITY
    reached, derivatives = shares[:, 0], (shares[:, 1:] - shares[:, :1]) / _NUDGE
    inverse = np.linalg.inv(derivatives[:, 1:] - _LEAST * np.eye(size))
    with_slope = -inverse @ derivatives[:, 0]
    per_person = inverse @ (np.minimum.outer(reached, reached) - np.outer(reached, reached)) @ inverse.T

    # The table's errors are those of `combining` times the intercepts, less `centres` times the slope.
    errors, centres = table.errors[group, lines], np.zeros(size)
    combining = np.tri(size) if table.sums_boundaries(group) else np.eye(size)
    if table.forms[group] == "difficulty":
        errors, centres = errors * table.slopes[group, item], table.values[group, lines]
    explained = ((combining @ with_slope - centres) * slope_error) ** 2
    rest = np.maximum(errors**2 - explained, (1 - _MOST_EXPLAINED) * errors**2)
    persons = np.mean(np.diag(combining @ per_person @ combining.T) / np.maximum(rest, _LEAST))
    return _ItemErrors(with_slope, per_person, float(-derivatives[:, 1:].sum()), float(persons))
