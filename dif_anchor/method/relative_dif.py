"""The relative DIF that the two steps cluster, and its covariance, from the fits of one calibration.

A contrast compares a focal group with the reference, so small changes x in a fit's parameters move it by
`own @ x[group] + of_reference @ x[0]`.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Fit
from dif_anchor.data.responses import boundary_levels
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.calibration import Calibration, tie_slopes
from dif_anchor.method.clustering import Cluster
from dif_anchor.method.comparison import LEVEL, adjusted
from dif_anchor.method.notes import unfit_for_anchoring
from dif_anchor.method.significance import INSTEAD_OF_TESTS, Contrasts
from dif_anchor.text import listing

_FEW_PERSONS = 5
# Sandwich errors make the tests of even shifts reject about twice as often in their far tail.
_UNEVEN_LEVEL_OF_DESIGNS = LEVEL / 2


class FittedDif:
    """A `RelativeDif` of real responses."""

    def __init__(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.names = calibration.responses.items
        self.items: Cluster = tuple(np.flatnonzero((calibration.configural.slopes > 0).all(axis=0)).tolist())
        if not self.items:
            raise DifAnchorError(_why_no_item_is_fit(calibration))

    def log_slope_ratios(self) -> Floats:
        """Centred on each group's median."""
        slopes = self.calibration.configural.slopes[:, self.items]
        ratios = np.log(slopes[1:] / slopes[0]).T
        return np.asarray(ratios - np.median(ratios, axis=0), dtype=float)

    def slope_contrasts(self) -> Contrasts:
        fit = self.calibration.configural
        own = self._of_slopes[list(self.items)] / fit.slopes[:, self.items, None]
        return self._contrasts(fit, self.log_slope_ratios().T, own, -own[0])

    def expect(self, clusters: Iterable[Cluster], *, contrasts: bool) -> None:
        self.calibration.expect(map(tie_slopes, clusters), errors=contrasts)

    def shifts(self, cluster: Cluster, members: Cluster, tied: int | None = None) -> tuple[Floats, Floats]:
        constraints = tie_slopes(cluster)
        if tied is not None:
            constraints = replace(constraints, intercepts=frozenset({tied}))
        return self._shifts(self.calibration.fit(constraints, errors=False), list(members))

    def shift_contrasts(self, cluster: Cluster, members: Cluster, *, per_slope: bool) -> Contrasts:
        calibration, items = self.calibration, list(members)
        fit = calibration.fit(tie_slopes(cluster), errors=True)
        shifts, slopes = self._shifts(fit, items)
        averages = calibration.layout.sum_by_item(self._of_intercepts.T * calibration.boundary_weights).T[items]
        if not per_slope:
            return self._contrasts(fit, shifts.T, -averages, averages)
        # For s = delta / a, ds = (d delta - s da) / a.
        means = shifts.T / slopes
        by_slopes = np.pad(means, ((1, 0), (0, 0)))[..., None] * self._of_slopes[items]
        return self._contrasts(fit, means, -averages / slopes[:, None], (averages - by_slopes) / slopes[:, None])

    @cached_property
    def unevenness(self) -> dict[int, float]:
        """The ordered items whose boundaries shift by significantly different amounts, each with its `uneven_size`.

        The tests allow for their number by Benjamini and Hochberg's rule, so that without DIF one data set in twenty
        has any such item. Without a covariance nothing can be tested, and every ordered item is listed.
        """
        items = list(self._comparable)
        if items and self.calibration.configural.factored_covariance is not None:
            p_values = adjusted(self._p_values_of_even_shifts, "bh")
            level = LEVEL if self._design_df is None else _UNEVEN_LEVEL_OF_DESIGNS
            items = [item for item, p_value in zip(items, p_values, strict=True) if p_value <= level]
        boundaries = {item: self._comparable[item] for item in items}
        return {
            item: uneven_size(self._boundary_shifts[:, own], self._precisions[own]) for item, own in boundaries.items()
        }

    @property
    def untested(self) -> list[int]:
        """The ordered items whose boundaries the sample design has too few units to compare."""
        if self.calibration.configural.factored_covariance is None:
            return []
        return list(compress(self._comparable, np.isnan(self._p_values_of_even_shifts)))

    @cached_property
    def _comparable(self) -> dict[int, Indices]:
        """The items that have two or more boundaries with a precision, each with those boundaries."""
        layout = self.calibration.layout
        if len(layout.owners) == layout.n_items:
            return {}
        boundaries = {item: np.flatnonzero((layout.owners == item) & (self._precisions > 0)) for item in self.items}
        return {item: own for item, own in boundaries.items() if len(own) > 1}

    @cached_property
    def _precisions(self) -> Floats:
        """Of each boundary's shift, roughly: 1 / sum (1 / persons below + 1 / persons above) over the groups.

        It is 0 where a group has hardly anybody on one side, as no normal approximation holds there.
        """
        layout = self.calibration.layout
        counts = np.array([sample.category_counts() for sample in self.calibration.responses.samples]).cumsum(axis=2)
        below = counts[:, layout.owners, boundary_levels(layout.owners) - 1]
        sides = np.concatenate([below, counts[:, layout.owners, -1] - below])
        return np.where(sides.min(axis=0) < _FEW_PERSONS, 0.0, 1 / (1 / sides.clip(min=1)).sum(axis=0))

    @cached_property
    def _boundary_shifts(self) -> Floats:
        """Focal groups x boundaries, in the configural fit."""
        intercepts = self.calibration.configural.intercepts
        return np.asarray(intercepts[0] - intercepts[1:], dtype=float)

    @cached_property
    def _p_values_of_even_shifts(self) -> Floats:
        p_values = []
        for boundaries in self._comparable.values():
            own = self._of_intercepts[boundaries]
            contrasts = self._contrasts(self.calibration.configural, self._boundary_shifts[:, boundaries], -own, own)
            p_values.append(contrasts.test_equal(list(range(len(boundaries)))).p_value)
        return np.array(p_values)

    def _shifts(self, fit: Fit, items: list[int]) -> tuple[Floats, Floats]:
        """An ordered item's shift is the weighted mean over its boundaries."""
        weighted = (fit.intercepts[0] - fit.intercepts[1:]) * self.calibration.boundary_weights
        return self.calibration.layout.sum_by_item(weighted).T[items], fit.slopes[0, items]

    @cached_property
    def _of_slopes(self) -> Floats:
        """Each row picks one slope from a group's parameters."""
        return np.eye(self.calibration.layout.width)[self.calibration.layout.slopes]

    @cached_property
    def _of_intercepts(self) -> Floats:
        return np.eye(self.calibration.layout.width)[self.calibration.layout.intercepts]

    def _contrasts(self, fit: Fit, values: Floats, own: Floats, of_reference: Floats) -> Contrasts:
        if fit.factored_covariance is None:
            raise DifAnchorError(
                f"The backend {self.calibration.backend.name!r} gives no standard errors for this data, so it cannot "
                f"test clusters. {INSTEAD_OF_TESTS}"
            )
        # An item's own contrasts rest on few parameters.
        used = np.flatnonzero((np.abs(own) + np.abs(of_reference)).reshape(-1, own.shape[-1]).any(axis=0))
        covariance = fit.factored_covariance.restricted(used).of_contrasts(own[..., used], of_reference[..., used])
        return Contrasts(values, covariance, self._design_df)

    @cached_property
    def _design_df(self) -> float | None:
        return self.calibration.responses.effective_df()


def uneven_size(shifts: Floats, precisions: Floats) -> float:
    """Twice the weighted SD of an item's shifts (focal groups x boundaries), in the pair of groups where it is largest.

    For two boundaries of equal precision that is their distance.
    """
    weights = precisions / precisions.sum()
    with_reference = np.pad(shifts, ((1, 0), (0, 0)))
    deviations = with_reference - (with_reference @ weights)[:, None]
    variances = (deviations[:, None] - deviations) ** 2 @ weights
    return 2 * float(np.sqrt(variances.max()))


def _why_no_item_is_fit(calibration: Calibration) -> str:
    responses = calibration.responses
    if not responses.seen.all(axis=0).any():
        return (
            "No item was answered in all groups, so none can be in a cluster. link (dif-anchor link) follows chains of "
            "shared items. For the clusters of one link, choose its two groups with groups= (--groups); analyze_pairs "
            "(--pairs) needs only items that each group shares with the reference."
        )
    reasons = unfit_for_anchoring(calibration).items()
    causes = listing((f"{responses.items[item]} ({reason})" for item, reason in reasons), 3)
    pairs = " analyze_pairs (--pairs) needs items that only two groups share." if len(responses.groups) > 2 else ""
    return f"No item has a positive slope in all groups, so none can be an anchor: {causes}.{pairs}"
