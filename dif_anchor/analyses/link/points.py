"""Separate calibrations as points with errors: all that linking needs to know of the data.

Item i in group g is the point (ln a_ig, -b_ig / a_i), with slope a, intercept b, and a_i the item's common slope.
Without DIF that is a point of the item plus a point of the group, the group's link: its log SD and its mean.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.model.covariance import Covariance

_POLISHING_ROUNDS = 6
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Calibrations:
    """Groups x items, each group on its own scale and NaN in an empty cell. Items and groups may be in any order.

    An ordered item has one intercept here, its weighted mean. `covariance` runs over each group's log slopes and
    then its intercepts; None stands for parameters whose errors are unknown. With unit slopes `log_slopes` holds
    the group's log SD in every cell, and says nothing about any item.
    """

    groups: tuple[str, ...]
    items: tuple[str, ...]
    log_slopes: Floats
    intercepts: Floats
    covariance: Covariance | None
    unit_slopes: bool = False
    df: tuple[float, ...] = ()
    """Under a sample design, the degrees of freedom of each group's errors."""
    span: float = 1.0
    """How much of a contrast between two groups the rows lie apart. Only a covariate's step makes it other than 1."""
    slots: Indices | None = None
    """Each item's place in `covariance`, if items that no group has together share one, to keep it small."""

    @property
    def present(self) -> Flags:
        return np.asarray(np.isfinite(self.log_slopes) & np.isfinite(self.intercepts), dtype=bool)

    def places_of(self, items: Indices) -> Indices:
        """Where `covariance` holds these items' log slopes, and then their intercepts."""
        slots = np.arange(len(self.items)) if self.slots is None else self.slots
        return np.concatenate([slots[items], slots.max() + 1 + slots[items]])

    def of_groups(self, groups: Indices) -> "Calibrations":
        """Some of the groups, in the given order."""
        covariance = self.covariance
        return replace(
            self,
            groups=tuple(self.groups[group] for group in groups),
            log_slopes=self.log_slopes[groups],
            intercepts=self.intercepts[groups],
            covariance=covariance
            and Covariance(covariance.blocks[groups], covariance.left[groups], covariance.right[groups]),
            df=self.df and tuple(self.df[group] for group in groups),
        )

    def of(self, groups: Indices, items: Indices) -> "Calibrations":
        """Some of the groups and items, in the given order."""
        some = self.of_groups(groups)
        covariance = some.covariance
        if covariance is not None:
            kept = self.places_of(items)
            blocks = covariance.blocks[:, kept[:, None], kept]
            covariance = Covariance(blocks, covariance.left[:, kept], covariance.right[:, kept])
        return replace(
            some,
            items=tuple(self.items[item] for item in items),
            log_slopes=some.log_slopes[:, items],
            intercepts=some.intercepts[:, items],
            covariance=covariance,
            slots=None,
        )


@dataclass(frozen=True, eq=False)
class PointJacobians:
    """Of each group's points by its log slopes and intercepts, without the zeros. Each part is groups x items."""

    log_slope: Floats
    location_by_log_slope: Floats
    location_by_intercept: Floats

    def __matmul__(self, matrices: Floats) -> Floats:
        of_slopes, of_intercepts = np.split(matrices, 2, axis=-2)
        locations = self.location_by_log_slope[..., None] * of_slopes
        locations += self.location_by_intercept[..., None] * of_intercepts
        return np.concatenate([self.log_slope[..., None] * of_slopes, locations], axis=-2)


@dataclass(frozen=True, eq=False)
class Points:
    """Layers x items. A layer is a group, but two groups make one layer: the second less the first."""

    values: Floats
    """Layers x items x 2; NaN in an empty cell."""
    own: Floats
    """Layers x items x 2 x 2: each cell's own error, B."""
    shared: Floats
    """The error C that a layer's items share, from the sampling of persons; square, over layers x 2."""
    slopes: Floats
    """Each item's common slope."""
    weights: Floats
    """Each group's weight in the common slopes."""
    log_sd: tuple[float, float]
    """With unit slopes, the groups' log SDs averaged by these weights, and its error; links hold only differences."""
    df: Floats
    """Of each layer's errors; infinite without a sample design."""
    unit_slopes: bool
    errors_known: bool
    span: float
    jacobians: PointJacobians

    @property
    def present(self) -> Flags:
        return np.asarray(np.isfinite(self.values[..., 1]), dtype=bool)

    @property
    def variances(self) -> Floats:
        """Layers x items x 2: the diagonal of `own`."""
        return self.own.diagonal(axis1=2, axis2=3)


def name_order(names: Sequence[str]) -> Indices:
    """The positions that sort names as people do, item2 before item10."""

    def key(position: int) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]{1,18})", names[position])
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], names[position]

    return np.array(sorted(range(len(names)), key=key), dtype=np.intp)


def median_polish(table: Floats) -> tuple[Floats, Floats]:
    """Robust effects of the rows and of the columns of a table with gaps; further axes are taken one by one."""
    rows = np.nanmedian(table - np.nanmean(table, axis=0), axis=1)
    for _ in range(_POLISHING_ROUNDS):
        columns = np.nanmedian(table - rows[:, None], axis=0)
        rows = np.nanmedian(table - columns, axis=1)
    return rows, columns


def points_of(calibrations: Calibrations) -> Points:
    """Every item must be present in at least two groups."""
    present, covariance = calibrations.present, calibrations.covariance
    n_groups, n_items = present.shape
    log_slopes = np.where(present, calibrations.log_slopes, np.nan)
    # A small group's slopes would bring their noise into every group's points, so precise groups weigh more.
    variances = np.where(present, 0 if covariance is None else covariance.variances[:, :n_items], np.nan)
    typical_variances = np.maximum(np.nanmedian(variances, axis=1), _LEAST_VARIANCE)
    weights = 1 / typical_variances
    weights /= weights.sum()
    shares = present * weights[:, None] / (weights @ present)
    typical = median_polish(log_slopes)[0]
    slopes = np.exp(np.nansum(shares * (log_slopes - (typical - weights @ typical)[:, None]), axis=0))
    if calibrations.unit_slopes:
        slopes = np.ones(n_items)
    values = np.stack([log_slopes, np.where(present, -calibrations.intercepts / slopes, np.nan)], axis=-1)
    jacobians = _jacobians(values[..., 1], slopes, shares * (not calibrations.unit_slopes), present)
    if n_groups == 2:
        values = values[1:] - values[:1]
    if covariance is None:
        own, shared = np.zeros((*values.shape, 2)), np.zeros((2 * len(values),) * 2)
    else:
        own, shared = _split(_of_layers(covariance.transformed(jacobians)), np.isfinite(values[..., 1]))
    df = np.array(calibrations.df or [np.inf] * n_groups, dtype=float)
    df = df.min(keepdims=True) if n_groups == 2 else df
    # The inverse of a 2 x 2 covariance from df degrees of freedom is too large by df / (df - 3), and would split sets.
    own *= (1 + 3 / np.maximum(df - 3, 1))[:, None, None, None]
    log_sd = float(weights @ np.nanmean(log_slopes, axis=1)), float(np.sqrt(weights**2 @ typical_variances))
    known = calibrations.covariance is not None
    return Points(
        values, own, shared, slopes, weights, log_sd, df, calibrations.unit_slopes, known, calibrations.span, jacobians
    )


def _of_layers(of_groups: Covariance) -> Covariance:
    if len(of_groups.blocks) != 2:
        return of_groups
    left, right = (np.diff(factor, axis=0) for factor in (of_groups.left, of_groups.right))
    return Covariance(of_groups.blocks.sum(axis=0, keepdims=True), left, right)


def _jacobians(locations: Floats, slopes: Floats, shares: Floats, present: Flags) -> PointJacobians:
    """An error in the common slope stretches the distance between the item's locations.

    With two groups, the distance is the group's own from the weighted mean, over one less its share. With more, a
    share is small. The group's typical distance stands in for each item's. Otherwise an item that is far by chance
    would weigh less, and the link would be biased toward 0.
    """
    distances = np.nanmedian(locations - np.nansum(shares * locations, axis=0), axis=1, keepdims=True)
    by_log_slope = -distances * shares / np.maximum(1 - shares, _LEAST_VARIANCE)
    return PointJacobians(present.astype(float), by_log_slope, -1 * present / slopes)


def _split(covariance: Covariance, present: Flags) -> tuple[Floats, Floats]:
    """B and C, without inverting anything, since few sampling units leave the covariance singular.

    With m the precision-weighted mean of a layer's points and w an item's weight in it,
    B = cov(y - m) / (1 - w), and C = cov(m) - sum of w^2 B.
    """
    n_layers, n_items = present.shape
    within = covariance.within.reshape(n_layers, 2, n_items, 2, n_items)
    own = total = np.einsum("lcidi->licd", within)
    # The first round weighs by the whole variance, and the second by the items' own.
    for _ in range(2):
        weights = present[..., None] / np.maximum(np.einsum("licc->lic", own), _LEAST_VARIANCE)
        weights /= weights.sum(axis=1, keepdims=True)
        with_mean = np.einsum("lcidj,ljd->licd", within, weights)
        of_mean = np.einsum("licd,lic->lcd", with_mean, weights)
        remainder = np.sqrt(np.maximum(1 - weights, _LEAST_VARIANCE))
        own = (total - with_mean - with_mean.mT + of_mean[:, None]) / (remainder[..., None] * remainder[..., None, :])
    averaging = np.einsum("cd,lic->lcdi", np.eye(2), weights).reshape(n_layers, 2, 2 * n_items)
    of_own = np.einsum("lic,lid,licd->lcd", weights, weights, own)
    shared = np.asarray(covariance.transformed(averaging)) - np.asarray(Covariance.apart(of_own))
    return own, shared
