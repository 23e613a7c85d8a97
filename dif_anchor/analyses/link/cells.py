"""The model of the points, and the points in its units.

    point of item i in group g = item effect i + link of the set that holds i in g + error,

where the error's covariance is the cell's own B plus the scatter's diag((shape tau)^2, (tau a / a_i)^2), with a_i the
item's slope and a their geometric mean: the scatter is alike in logits. Two groups have one layer of points, and no
item effects.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dif_anchor.analyses.link.partitions import (
    COUNT,
    IDENTITY,
    PRECISION,
    PULL,
    Restaurant,
    inverse,
    terms_of,
    times,
)
from dif_anchor.analyses.link.points import Points, median_polish
from dif_anchor.arrays import Flags, Floats, Indices

LINK_SD = 0.7
"""The prior SD of a set's location about its group's median."""
SHAPE = 0.4
"""How large DIF in log slopes is beside DIF in location, in sets and in scatter alike. Many groups tell their own."""
LEAST_ERROR = np.array([0.025, 0.05])
"""A cell's error counts as at least this, so that huge samples do not split at differences that matter to nobody."""
NO_SCATTER_WEIGHT = 0.6

_SCATTERS = np.array([0, 0.1, 0.2, 0.3, 0.45, 0.7])
_FINE_SCATTERS = np.array([0, 0.05, 0.075, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.35, 0.45, 0.55, 0.7])
_LEAST_SHAPE, _MOST_SHAPE = 0.2, 1.0
_MANY_GROUPS = 8
_FITTING_ROUNDS = 20
_RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class Cells:
    """The points as the model takes them: ... x items x layers, less the medians, in units of the prior SDs."""

    points: Floats
    errors: Floats
    present: Flags
    centres: Floats
    """2 x layers, in the points' own units."""
    units: Floats
    scatters: Floats
    log_priors: Floats
    """Of the scatters."""
    reaches: Floats
    """How far the scatter moves each item's location, as a multiple of its SD."""
    unit_slopes: bool
    trusted: Flags
    """The items that stay together, and have no scatter."""

    @classmethod
    def of(cls, points: Points) -> Self:
        n_layers, n_items = points.present.shape
        values = points.values
        if n_layers > 1:
            values = values - median_polish(values)[1]
        centres = np.nanmedian(values, axis=1)
        shape = _shape_of(values - centres[:, None], points) if n_layers >= _MANY_GROUPS else SHAPE
        units = np.array([shape, 1]) * LINK_SD * points.span
        own = np.where(points.present[..., None, None], points.own, 1.0 * np.eye(2))
        variances = np.maximum(np.einsum("licc->lic", own), (LEAST_ERROR * points.span) ** 2) / units**2
        # Short of a perfect correlation, which very few sampling units can give.
        most = 0.99 * np.sqrt(variances.prod(axis=-1))
        cross = np.clip(own[..., 0, 1] / units.prod(), -most, most) * (not points.unit_slopes)
        scatters = _SCATTERS if n_layers == 1 else _FINE_SCATTERS
        priors = np.append(NO_SCATTER_WEIGHT, np.full(len(scatters) - 1, (1 - NO_SCATTER_WEIGHT) / (len(scatters) - 1)))
        # Where errors are unknown, the scatter has to stand in for them.
        first = 0 if points.errors_known else 1
        return cls(
            points=np.nan_to_num((values - centres[:, None]) / units).T,
            errors=np.stack([variances[..., 0].T, cross.T, variances[..., 1].T]),
            present=points.present.T,
            centres=centres.T,
            units=units,
            scatters=scatters[first:],
            log_priors=np.log(priors[first:]),
            reaches=np.exp(np.log(points.slopes).mean()) / points.slopes,
            unit_slopes=points.unit_slopes,
            trusted=np.zeros(n_items, dtype=bool),
        )

    def trusting(self, items: Flags) -> "Cells":
        return replace(self, trusted=items)

    @property
    def n_layers(self) -> int:
        return int(self.present.shape[1])

    @property
    def many(self) -> bool:
        """Whether there are groups enough to tell how many sets a group tends to have."""
        return self.n_layers >= _MANY_GROUPS

    @property
    def prior(self) -> Restaurant:
        """Of the drawn sets. It allows for many, since a set can pass unseen; many groups only start from it.

        In a short test, or without slopes, that would let a set of like items fall apart until another is the largest.
        """
        length = min(float(self.present.sum(axis=0).mean()) / 24, 1)
        return Restaurant(3 * length * (0.5 if self.unit_slopes else 1), 0.15)

    @cached_property
    def precisions(self) -> Floats:
        """3 x items x scatters x layers. With unit slopes, the first coordinate has none."""
        per_item = np.stack([np.ones(len(self.reaches)), np.zeros(len(self.reaches)), self.reaches**2]) * ~self.trusted
        added = per_item[..., None] * (self.scatters / LINK_SD) ** 2
        precisions = inverse(self.errors[:, :, None] + added[..., None]) * self.present[:, None]
        precisions[:2] *= not self.unit_slopes
        return precisions

    @cached_property
    def log_determinants(self) -> Floats:
        """Items x scatters: the sum over the item's cells of ln det V^-1."""
        first, cross, second = self.precisions
        determinants = second if self.unit_slopes else first * second - cross * cross
        return np.asarray(np.log(np.where(self.present[:, None], determinants, 1)).sum(axis=2), dtype=float)

    def terms(self, scatters: Indices, residuals: Floats) -> Floats:
        """For chains with these scatters and these points, 2 x items x chains x layers. A row per chain and layer."""
        terms = terms_of(residuals, self.precisions[:, :, scatters], self.present[:, None])
        return terms.reshape(*terms.shape[:2], -1)

    def log_densities(self, scatters: Indices, residuals: Floats, terms: Floats) -> Floats:
        """Items x chains: the part of the log likelihood that does not depend on the partition."""
        squares = (terms[PULL].reshape(2, len(self.present), len(scatters), -1) * residuals).sum(axis=(0, 3))
        return np.asarray((self.log_determinants[:, scatters] - squares) / 2, dtype=float)

    def links(self, sums: Floats) -> tuple[Floats, Floats]:
        """The estimate of sets' links and its covariance, from their sums: ... x layers, in the points' own units.

        The prior has no part in them, as it would pull a small set toward the others. An empty set gives NaN.
        """
        precisions = np.where(sums[COUNT] > 0, sums[PRECISION], np.nan)
        if self.unit_slopes:
            precisions[0] = 1
        covariances = inverse(precisions)
        covariances[0] *= not self.unit_slopes
        means = np.moveaxis(times(covariances, sums[PULL]), 0, -1) * self.units + self.centres.T
        return means, np.moveaxis(covariances, 0, -1) * self.units[[0, 0, 1]] * self.units[[0, 1, 1]]


def _shape_of(residuals: Floats, points: Points) -> float:
    """From the variance of the cells beyond their errors, in log slopes and in location."""
    excess = np.nanmean(residuals**2 - points.variances, axis=(0, 1))
    of_slopes, of_locations = np.maximum(excess, LEAST_ERROR**2)
    return float(np.clip(np.sqrt(of_slopes / of_locations), _LEAST_SHAPE, _MOST_SHAPE))


def misfit(cells: Cells, items: Flags) -> tuple[float, int]:
    """Wald's statistic that these items form one set without scatter in every group, and its degrees of freedom."""
    cells = cells.trusting(items)
    present = cells.present[items]
    precisions, residuals = cells.precisions[:, items, 0], cells.points[:, items]
    # Generalised least squares, by turns for the links and for the item effects.
    for axis in (1,) if cells.n_layers == 1 else (1, 2) * _FITTING_ROUNDS:
        total = precisions.sum(axis=axis, keepdims=True) + _RIDGE * IDENTITY[:, None, None]
        residuals = residuals - times(inverse(total), times(precisions, residuals).sum(axis=axis, keepdims=True))
    n_effects = present.any(axis=0).sum() + (len(present) - 1) * (cells.n_layers > 1)
    df = int(present.sum() - n_effects) * (1 if cells.unit_slopes else 2)
    return float((residuals * times(precisions, residuals)).sum()), df
