"""Under a chosen anchor: each other item's DIF, its test and its size, and what it all does to the test score."""

import math
from dataclasses import dataclass

import numpy as np

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.backend import Covariance
from dif_anchor.method.comparison import LEVEL, adjusted, p_values
from dif_anchor.model.covariance import SparseMap
from dif_anchor.model.layout import Layout
from dif_anchor.model.quadrature import grid_for
from dif_anchor.notes import Note
from dif_anchor.text import listing
from dif_anchor.threads import one_blas_thread

MEASURES = ("slope_dif", "intercept_dif", "difficulty_dif", "logit_dif", "signed_effect")
_REACH = 7.0
_STEP = 1e-5
# An absolute value has a kink where two curves cross, so its average needs as fine a grid as this slope would.
_KINK_SLOPE = 100.0
GRADES = ("negligible", "small", "moderate", "large")
UNTESTED = "untested"
GRADE_LIMITS = (0.4, 0.6, 1.0)
"""In logits, as in the German National Educational Panel Study (NEPS)."""


@dataclass(frozen=True, eq=False)
class Gaps:
    """Every method takes a `pair`: the reference's and the focal group's row of `Fit.parameters`."""

    layout: Layout
    boundary_weights: Floats

    def signed(self, pair: Floats) -> Floats:
        """`MEASURES` x items, focal minus reference; NaN for an item that either group never saw."""
        layout = self.layout
        slopes = pair[:, layout.slopes]
        locations = layout.sum_by_item(pair[:, layout.intercepts] * self.boundary_weights)
        logs = np.log(np.where(slopes > 0, slopes, np.nan))
        difficulties = locations / np.where(slopes == 0, np.nan, slopes)
        steepest = np.nanmax(np.abs(slopes) * np.bincount(layout.owners)) * np.sqrt(pair[1, layout.variance])
        differences, weights = self._score_differences(pair, steepest)
        shifts = np.diff([logs, locations, difficulties, locations - slopes * pair[1, layout.mean]], axis=1)[:, 0]
        return np.vstack([shifts, differences @ weights])

    def unsigned(self, pair: Floats) -> tuple[Floats, float]:
        """The average absolute difference in expected score: of each item, and of the test's total."""
        differences, weights = self._score_differences(pair, _KINK_SLOPE)
        return np.abs(differences) @ weights, float(np.abs(np.nansum(differences, axis=0)) @ weights)

    def jacobian(self, pair: Floats) -> Floats:
        """`MEASURES` x items x the pair's entries, by central differences.

        No item's gap depends on another item, so one nudge serves the same parameter of all items.
        """
        layout = self.layout
        every_item = np.arange(layout.n_items)
        by_item = [np.flatnonzero(layout.items == item) for item in every_item]
        nudges = []
        for rank in range(max(map(len, by_item))):
            columns = np.array([own[rank] for own in by_item if rank < len(own)])
            nudges += [(layout.items[columns], row, columns, _STEP) for row in (0, 1)]
        for moment, size in ((layout.mean, _STEP), (layout.variance, _STEP * pair[1, layout.variance])):
            nudges.append((every_item, 1, np.full(layout.n_items, moment), size))
        jacobian = np.zeros((len(MEASURES), layout.n_items, *pair.shape))
        for moved, row, columns, size in nudges:
            step = np.zeros(pair.shape)
            step[row, columns] = size
            change = self.signed(pair + step) - self.signed(pair - step)
            jacobian[:, moved, row, columns] = change[:, moved] / (2 * size)
        return jacobian.reshape(len(MEASURES), layout.n_items, -1)

    def _score_differences(self, pair: Floats, steepest: float) -> tuple[Floats, Floats]:
        """Items x nodes, and the nodes' weights in the focal group's distribution."""
        grid = grid_for(0, steepest, _REACH)
        theta = pair[1, self.layout.mean] + np.sqrt(pair[1, self.layout.variance]) * grid.nodes
        reference, focal = (self.layout.expected_scores(row, theta) for row in pair)
        return focal - reference, np.exp(grid.log_weights)


@dataclass(frozen=True, eq=False)
class TotalEffect:
    """One focal group's expected total score on the items that it shares with the reference."""

    n_items: int
    max_score: int
    signed: float
    signed_error: float
    unsigned: float
    unsigned_sum: float


@dataclass(frozen=True, eq=False)
class Effects:
    """The arrays have an entry per group and item that is not tied there, against the first group that has it."""

    adjustment: str
    groups: Indices
    references: Indices
    items: Indices
    values: Floats
    errors: Floats
    """Both have a row for each of `MEASURES`."""
    unsigned: Floats
    chi2: Floats
    df: Indices
    p_values: Floats
    totals: tuple[TotalEffect, ...]
    intercept_scale: float

    @property
    def p_adjusted(self) -> Floats:
        return adjusted(self.p_values, self.adjustment)

    @property
    def grades(self) -> list[str]:
        return graded(np.abs(self.values[MEASURES.index("logit_dif")]) / self.intercept_scale, self.p_adjusted)


def graded(sizes: Floats, p_adjusted: Floats) -> list[str]:
    """Above negligible only where DIF is both clear and large enough to matter."""
    steps = np.searchsorted(GRADE_LIMITS, sizes, side="right") * (p_adjusted <= LEVEL)
    return [UNTESTED if np.isnan(p_value) else GRADES[step] for step, p_value in zip(steps, p_adjusted, strict=True)]


def effects_of(anchoring: Anchoring, adjustment: str) -> Effects:
    data, fit, layout = anchoring.data, anchoring.fit, anchoring.layout
    freed = np.zeros_like(layout.seen)
    for item, group in anchoring.free:
        freed[data.groups.index(group), data.calibrated.index(item)] = True
    first = (layout.seen & ~freed).argmax(axis=0)
    later = layout.seen & (np.arange(len(freed))[:, None] > first)
    in_anchor = np.isin(data.calibrated, anchoring.anchor)
    tested = freed | (later & ~in_anchor)
    groups, items = np.nonzero(tested)
    references = first[items]

    values, errors = np.empty((2, len(MEASURES), len(items)))
    unsigned, chi2 = np.empty((2, len(items)))
    with_reference = [(0, group) for group in range(1, len(tested))]
    totals = {}
    with one_blas_thread():
        for rows in {*with_reference, *zip(references.tolist(), groups.tolist(), strict=True)}:
            own = (references == rows[0]) & (groups == rows[1])
            tied = in_anchor & ~freed[list(rows)].any(axis=0)
            found, totals[rows] = _compare(anchoring, layout, list(rows), items[own], tied)
            values[:, own], errors[:, own], unsigned[own], chi2[own] = found
    df = np.bincount(data.owners)[items] + anchoring.slopes_differ
    design_df = (
        None if fit.design_df is None else np.array([fit.df_of(group) for group in groups.tolist()], dtype=float)
    )
    chances = p_values(chi2, df, design_df)
    scale = layout.family.intercept_scale
    of_tests = tuple(totals[rows] for rows in with_reference)
    return Effects(adjustment, groups, references, items, values, errors, unsigned, chi2, df, chances, of_tests, scale)


def effect_notes(anchoring: Anchoring, effects: Effects) -> list[str]:
    """Where there is no covariance at all, the calibration's notes have said so."""
    untested = np.unique(effects.items[np.isnan(effects.p_values)])
    if anchoring.covariance() is None or not len(untested):
        return []
    return [
        Note(
            "item_untested",
            f"There is no test of {listing(anchoring.data.calibrated[item] for item in untested)}: the design has too "
            "few sampling units or replicates for the number of parameters to compare.",
        )
    ]


def _compare(
    anchoring: Anchoring, layout: Layout, rows: list[int], items: Indices, tied: Flags
) -> tuple[tuple[Floats, ...], TotalEffect]:
    """Between two groups: these items' measures, errors, unsigned effects and Wald statistics; and the total.

    The `tied` items add nothing to the total's error but rounding.
    """
    shared = layout.seen[rows].all(axis=0)
    gaps = Gaps(layout, anchoring.boundary_weights)
    pair = anchoring.fit.parameters[rows]
    values = gaps.signed(pair)
    unsigned, of_total = gaps.unsigned(pair)
    errors = np.full_like(values, np.nan)
    chi2 = np.full(len(items), np.nan)
    total_error = math.nan
    if (whole := anchoring.covariance()) is not None and shared.any():
        covariance = np.asarray(Covariance(whole.blocks[rows], whole.left[rows], whole.right[rows]))
        jacobian = gaps.jacobian(pair)
        errors = _errors(jacobian, covariance)
        total_error = float(_errors(jacobian[-1, shared & ~tied].sum(axis=0), covariance))
        tested = [
            layout.columns_of(item) if anchoring.slopes_differ else layout.intercepts.start + layout.boundaries(item)
            for item in items
        ]
        chi2[:] = [_wald(pair, covariance, columns) for columns in tested]
    if not anchoring.slopes_differ:
        values[0] = errors[0] = np.nan
    total = TotalEffect(0, 0, math.nan, math.nan, math.nan, math.nan)
    if shared.any():
        sizes = int(shared.sum()), int(shared[layout.owners].sum())
        total = TotalEffect(
            *sizes, float(values[-1, shared].sum()), total_error, of_total, float(unsigned[shared].sum())
        )
    return (values[:, items], errors[:, items], unsigned[items], chi2), total


def _errors(jacobian: Floats, covariance: Floats) -> Floats:
    """The delta method, along the last axis. An item's measures move with only a few of the parameters."""
    sparse = SparseMap.of(np.atleast_2d(jacobian))
    within = covariance[sparse.columns[..., None], sparse.columns[..., None, :]]
    variances = np.einsum("...i,...ij,...j->...", sparse.entries, within, sparse.entries)
    return np.asarray(np.sqrt(np.abs(variances)), dtype=float).reshape(jacobian.shape[:-1])


def _wald(pair: Floats, covariance: Floats, columns: Indices) -> float:
    """The test that these parameters are the same in both groups."""
    focal = columns + pair.shape[1]
    with_gaps = covariance[focal] - covariance[columns]
    of_gaps = with_gaps[:, focal] - with_gaps[:, columns]
    return Covariance.apart(of_gaps[None]).distance(np.diff(pair[:, columns], axis=0))
