"""Each item's DIF against an anchor without itself, from the two groups' separate calibrations.

If the focal group's trait t stands at mu + sigma t on the reference's scale, an item without DIF has the residuals

    a_focal - sigma a_reference = 0   and, at each boundary,   b_focal - b_reference + mu a_reference = 0.

The anchor's residuals give mu and sigma by minimum distance. That is close to the fit that ties the anchor, and it
leaves an item out without a new fit. Only items' own 2 x 2 covariances are inverted, so few sampling units suffice.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from dif_anchor.analyses.review.record import ItemGaps
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.method.calibration import Calibration
from dif_anchor.method.comparison import p_value
from dif_anchor.model.covariance import Covariance
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import NO_ITEM
from dif_anchor.model.quadrature import grid_for

_MOST_ROUNDS = 50
_CLOSE_ENOUGH = 1e-8
# An absolute value has a kink, so its average needs a fine grid.
_GRID = grid_for(0, 15, 6.0)


@dataclass(frozen=True, eq=False)
class GroupPair:
    """The reference and a focal group, over the items that both saw. Residuals run over slopes, then intercepts."""

    layout: Layout
    rows: Floats
    """Both groups' rows of parameters."""
    items: Indices
    owners: Indices
    """Each boundary's place in `items`."""
    boundary_weights: Floats
    estimates: Floats
    """The reference's slopes and intercepts, then the focal group's."""
    covariance: Floats
    df: float | None

    @classmethod
    def of(cls, calibration: Calibration, whole: Covariance, group: int, df: float | None) -> Self:
        layout, both = calibration.layout, [0, group]
        shared = layout.seen[both].all(axis=0)
        items, boundaries = np.flatnonzero(shared), np.flatnonzero(shared[layout.owners])
        columns = np.concatenate([layout.slopes.start + items, layout.intercepts.start + boundaries])
        blocks = whole.blocks[np.ix_(both, columns, columns)]
        covariance = Covariance(blocks, whole.left[both][:, columns], whole.right[both][:, columns])
        rows = calibration.configural.parameters[both]
        owners, weights = np.searchsorted(items, layout.owners[boundaries]), calibration.boundary_weights[boundaries]
        return cls(layout, rows, items, owners, weights, rows[:, columns].ravel(), np.asarray(covariance), df)

    @cached_property
    def slopes(self) -> Floats:
        """Both groups x items."""
        return self.rows[:, self.layout.slopes.start + self.items]

    def residuals(self, of_estimates: Floats, link: Floats) -> Floats:
        """The linear map from estimates to residuals, along the first axis. `link` is (mu, sigma)."""
        reference, focal = np.split(of_estimates, 2)
        slopes, intercepts = np.split(reference, [len(self.items)])
        expected = np.concatenate([link[1] * slopes, intercepts - link[0] * slopes[self.owners]])
        return np.asarray(focal - expected, dtype=float)

    def by_link(self, slopes: Floats) -> Floats:
        """Residuals x 2: their derivatives by mu and sigma, at these slopes of the reference."""
        derivatives = np.zeros((len(slopes) + len(self.owners), 2))
        derivatives[len(slopes) :, 0] = slopes[self.owners]
        derivatives[: len(slopes), 1] = -slopes
        return derivatives

    def averaged(self, of_residuals: Floats) -> Floats:
        """The first axis becomes items x 2: the slope, and the weighted mean of the intercepts."""
        slopes, intercepts = np.split(of_residuals, [len(self.items)])
        firsts = np.searchsorted(self.owners, np.arange(len(self.items)))
        means = np.add.reduceat((intercepts.T * self.boundary_weights).T, firsts)
        return np.stack([slopes, means], axis=1)


@dataclass(frozen=True, eq=False)
class Equations:
    """The estimating equations for the link, at one value of it: the sum over the anchor of D' V^-1 r is 0."""

    link: Floats
    residuals: Floats
    covariance: Floats
    """Of the residuals."""
    weights: Floats
    """2 x residuals: D' V^-1, and 0 outside the anchor."""
    slopes: Floats
    """The reference's, as if no item had DIF. Its own would bias sigma towards 0, as a noisy predictor does."""

    @classmethod
    def at(cls, pair: GroupPair, anchor: Flags, link: Floats) -> Self:
        items = np.arange(len(pair.items))
        residuals = pair.residuals(pair.estimates, link)
        with_estimates = pair.residuals(pair.covariance, link)
        covariance = pair.residuals(with_estimates.T, link)
        own = pair.averaged(pair.averaged(covariance).reshape(-1, len(covariance)).T).reshape(len(items), 2, -1, 2)
        precisions = np.linalg.pinv(own[items, :, items], hermitian=True)
        with_slopes = pair.averaged(with_estimates[:, items])[items, :, items]
        slopes = pair.slopes[0] - np.einsum("ic,icd,id->i", with_slopes, precisions, pair.averaged(residuals))
        of_items = pair.averaged(pair.by_link(slopes)).mT @ precisions * anchor[:, None, None]
        weights = np.hstack([of_items[..., 0].T, of_items[pair.owners, :, 1].T * pair.boundary_weights])
        return cls(link, residuals, covariance, weights, slopes)

    def influence(self, pair: GroupPair, without: Indices) -> Floats:
        """2 x residuals: the step from this link to the one that solves the equations, some residuals left out."""
        weights = self.weights.copy()
        weights[:, without] = 0
        if not weights.any():
            return np.full_like(weights, np.nan)
        # With unit slopes, sigma has no equation and stays 1.
        return np.asarray(-np.linalg.pinv(weights @ pair.by_link(pair.slopes[0])) @ weights, dtype=float)


def item_gaps(pair: GroupPair, anchor: Flags) -> ItemGaps:
    link = np.array([0, np.median(pair.slopes[1, anchor] / pair.slopes[0, anchor])])
    for _ in range(_MOST_ROUNDS):
        equations = Equations.at(pair, anchor, link)
        step = equations.influence(pair, np.arange(0)) @ equations.residuals
        if not np.abs(step).max() > _CLOSE_ENOUGH:
            break
        link = link + step
    found = [_gap(pair, equations, item) for item in range(len(pair.items))]
    return ItemGaps(*(np.array([own.get(field.name, np.nan) for own in found]) for field in fields(ItemGaps)))


def _gap(pair: GroupPair, equations: Equations, item: int) -> dict[str, float]:
    """One item's entries of `ItemGaps`.

    With the residuals r_a and r_b, the item is harder by r_b - r_a t at the focal trait t. The shift is taken at the t
    where that has the least error, which is where both groups answer the item most tellingly.
    """
    boundaries = np.flatnonzero(pair.owners == item)
    columns = np.append(item, len(pair.items) + boundaries)
    influence = equations.influence(pair, columns)
    if np.isnan(influence).any():
        return {}
    step = influence @ equations.residuals
    mean, sd = equations.link + step
    residuals = equations.residuals[columns] + pair.by_link(pair.slopes[0])[columns] @ step
    jacobian = pair.by_link(equations.slopes)[columns] @ influence
    jacobian[np.arange(len(columns)), columns] += 1
    covariance = jacobian @ equations.covariance @ jacobian.T

    free_slope = not pair.layout.unit_slopes
    weights = pair.boundary_weights[boundaries]
    trait = weights @ covariance[0, 1:] / covariance[0, 0] if free_slope else 0.0
    to_shift = np.append(-trait, weights)
    shift = to_shift @ residuals
    unit = np.eye(len(columns))
    to_shape = np.vstack([unit[:1] if free_slope else unit[:0], np.diff(unit[1:], axis=0)])

    traits, shares = np.sqrt(pair.rows[1, pair.layout.variance]) * _GRID.nodes, np.exp(_GRID.log_weights)
    gains = _expected(pair, 1, item, traits) - _expected(pair, 0, item, mean + sd * traits)
    found = {
        "means": mean,
        "sds": sd,
        "shifts": shift,
        "shift_errors": np.sqrt(to_shift @ covariance @ to_shift),
        "shift_p_values": _wald(to_shift[None], residuals, covariance, pair.df),
        "shapes": _shape(pair, item, residuals, traits),
        "shape_p_values": _wald(to_shape, residuals, covariance, pair.df),
        "signed_effects": gains @ shares,
        "unsigned_effects": np.abs(gains) @ shares,
    }
    reference, focal = pair.slopes[:, item] * [sd, 1]
    if free_slope and reference * focal > 0:
        found["log_slope_ratios"] = np.log(focal / reference)
        found["log_slope_ratio_errors"] = np.sqrt(covariance[0, 0] / (reference * focal))
    return found


def _shape(pair: GroupPair, item: int, residuals: Floats, traits: Floats) -> float:
    """The mean absolute deviation of the gap in logits, over the boundaries and the focal group's persons.

    A person counts by p (1 - p) midway between the curves, since a gap does no harm where all answer alike.
    """
    layout, focal = pair.layout, pair.rows[1]
    gaps = residuals[1:, None] - residuals[0] * traits
    weights = np.broadcast_to(np.exp(_GRID.log_weights), gaps.shape)
    if layout.family.answers is not Answers.CONTINUOUS:
        intercepts = focal[layout.intercepts][layout.boundaries(int(pair.items[item]))]
        midway = pair.slopes[1, item] * traits - intercepts[:, None] + gaps / 2
        weights = weights * expit(midway) * expit(-midway)
    return float(np.average(np.abs(gaps - np.average(gaps, weights=weights)), weights=weights))


def _expected(pair: GroupPair, side: int, item: int, traits: Floats) -> Floats:
    return expected_score(pair.layout, pair.rows[side], int(pair.items[item]), traits)


def expected_score(layout: Layout, row: Floats, item: int, traits: Floats) -> Floats:
    """Of one item, without the cost of all the others."""
    alone = Layout(layout.family, np.ones((1, 1), dtype=bool), np.zeros(len(layout.boundaries(item)), dtype=np.intp))
    kept = np.isin(layout.items, [item, NO_ITEM])
    return np.asarray(alone.expected_scores(row[layout.curves][kept], traits)[0], dtype=float)


def _wald(contrasts: Floats, residuals: Floats, covariance: Floats, df: float | None) -> float:
    if not len(contrasts):
        return np.nan
    chi2 = Covariance.apart((contrasts @ covariance @ contrasts.T)[None]).distance((contrasts @ residuals)[None])
    return p_value(chi2, len(contrasts), df)
