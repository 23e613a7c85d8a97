"""Under a chosen anchor: each other item's DIF, its test and its size, and what it all does to the test score."""

import math
from dataclasses import dataclass

import numpy as np

from dif_anchor.analyses.anchored.anchoring import Anchoring
from dif_anchor.arrays import Floats, Indices
from dif_anchor.backend import Covariance
from dif_anchor.method.comparison import adjusted, p_values
from dif_anchor.method.expected import by_item, item_curves
from dif_anchor.model.families import family_of, item_model
from dif_anchor.model.logistic import Logistic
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
GRADE_LIMITS = (0.4, 0.6, 1.0)
"""In logits, as in the German National Educational Panel Study (NEPS)."""


@dataclass(frozen=True, eq=False)
class Gaps:
    """Every method takes a `pair`: the reference's and the focal group's row of `Fit.parameters`."""

    model: Logistic
    boundary_weights: Floats

    def signed(self, pair: Floats) -> Floats:
        """`MEASURES` x items, focal minus reference; NaN for an item that either group never saw."""
        (slopes, intercepts), mean = self._items(pair), pair[1, -2]
        locations = by_item(self.model, (intercepts * self.boundary_weights).T).T
        logs = np.log(np.where(slopes > 0, slopes, np.nan))
        difficulties = locations / np.where(slopes == 0, np.nan, slopes)
        steepest = np.nanmax(np.abs(slopes) * np.bincount(self.model.owners)) * np.sqrt(pair[1, -1])
        differences, weights = self._score_differences(pair, steepest)
        shifts = np.diff([logs, locations, difficulties, locations - slopes * mean], axis=1)[:, 0]
        return np.vstack([shifts, differences @ weights])

    def unsigned(self, pair: Floats) -> tuple[Floats, float]:
        """The average absolute difference in expected score: of each item, and of the test's total."""
        differences, weights = self._score_differences(pair, _KINK_SLOPE)
        return np.abs(differences) @ weights, float(np.abs(np.nansum(differences, axis=0)) @ weights)

    def jacobian(self, pair: Floats) -> Floats:
        """`MEASURES` x items x the pair's entries, by central differences.

        No item's gap depends on another item, so one nudge serves the same parameter of all items.
        """
        owners, levels = self.model.owners, self.model.levels
        items = np.arange(owners[-1] + 1)
        owner = np.concatenate([items, owners])
        kinds = np.concatenate([0 * items, levels])
        nudges = [
            (owner[kinds == kind], side * pair.shape[1] + np.flatnonzero(kinds == kind))
            for side in (0, 1)
            for kind in range(levels.max() + 1)
        ]
        nudges += [(items, np.full(len(items), moment)) for moment in (pair.size - 2, pair.size - 1)]
        jacobian = np.zeros((len(MEASURES), len(items), pair.size))
        for moved, entries in nudges:
            step = np.zeros(pair.shape)
            step.flat[entries] = size = _STEP * (pair[1, -1] if entries[0] == pair.size - 1 else 1)
            jacobian[:, moved, entries] = (self.signed(pair + step) - self.signed(pair - step))[:, moved] / (2 * size)
        return jacobian

    def _items(self, pair: Floats) -> tuple[Floats, Floats]:
        n_items = self.model.owners[-1] + 1
        return pair[:, :n_items], pair[:, n_items:-2]

    def _score_differences(self, pair: Floats, steepest: float) -> tuple[Floats, Floats]:
        """Items x nodes, and the nodes' weights in the focal group's distribution."""
        grid = grid_for(0, steepest, _REACH)
        theta = pair[1, -2] + np.sqrt(pair[1, -1]) * grid.nodes
        reference, focal = (item_curves(self.model, *own, theta) for own in zip(*self._items(pair), strict=True))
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
    """The arrays have an entry per focal group and item outside the anchor that both it and the reference saw."""

    adjustment: str
    groups: Indices
    items: Indices
    values: Floats
    errors: Floats
    """Both have a row for each of `MEASURES`."""
    unsigned: Floats
    chi2: Floats
    df: Indices
    p_values: Floats
    totals: tuple[TotalEffect, ...]

    @property
    def p_adjusted(self) -> Floats:
        return adjusted(self.p_values, self.adjustment)

    @property
    def grades(self) -> list[str]:
        sizes = np.abs(self.values[MEASURES.index("logit_dif")])
        return [GRADES[grade] for grade in np.searchsorted(GRADE_LIMITS, sizes, side="right")]


def effects_of(anchoring: Anchoring, adjustment: str) -> Effects:
    data, fit = anchoring.data, anchoring.fit
    with one_blas_thread():
        by_group = [_against_reference(anchoring, group) for group in range(1, len(fit.means))]
    shared = np.isfinite(fit.slopes[1:] + fit.slopes[0])
    focal, items = np.nonzero(shared & ~np.isin(data.calibrated, anchoring.anchor))
    values, errors, unsigned, chi2 = (
        np.stack([columns[at] for columns, _ in by_group], axis=-2)[..., focal, items] for at in range(4)
    )
    df = np.bincount(data.owners)[items] + (not family_of(anchoring.model).unit_slopes)
    design_df = None if fit.design_df is None else np.array([fit.df_of(group + 1) for group in focal], dtype=float)
    chances = p_values(chi2, df, design_df)
    totals = tuple(total for _, total in by_group)
    return Effects(adjustment, focal + 1, items, values, errors, unsigned, chi2, df, chances, totals)


def effect_notes(anchoring: Anchoring, effects: Effects) -> list[str]:
    """Where there is no covariance at all, the calibration's notes have said so."""
    untested = np.unique(effects.items[np.isnan(effects.p_values)])
    if anchoring.covariance is None or not len(untested):
        return []
    return [
        Note(
            "item_untested",
            f"There is no test of {listing(anchoring.data.calibrated[item] for item in untested)}: the design has too "
            "few sampling units or replicates for the number of parameters to compare.",
        )
    ]


def _against_reference(anchoring: Anchoring, group: int) -> tuple[tuple[Floats, ...], TotalEffect]:
    """For all items: the measures, their errors, the unsigned effect and Wald's statistic."""
    fit, owners = anchoring.fit, np.array(anchoring.data.owners)
    gaps = Gaps(item_model(anchoring.model, owners), anchoring.boundary_weights)
    pair = np.column_stack([fit.slopes, fit.intercepts, fit.means, fit.variances])[[0, group]]
    values, (unsigned, of_total) = gaps.signed(pair), gaps.unsigned(pair)
    shared = np.isfinite(unsigned)
    errors, chi2, total_error = np.full_like(values, np.nan), np.full_like(unsigned, np.nan), math.nan
    if (whole := anchoring.covariance) is not None:
        covariance = np.asarray(Covariance(*(part[[0, group]] for part in (whole.blocks, whole.left, whole.right))))
        jacobian = gaps.jacobian(pair)
        errors, total_error = _errors(jacobian, covariance), float(_errors(jacobian[-1, shared].sum(0), covariance))
        for item in np.flatnonzero(shared & ~np.isin(anchoring.data.calibrated, anchoring.anchor)):
            slope = [] if family_of(anchoring.model).unit_slopes else [item]
            chi2[item] = _wald(pair, covariance, np.array([*slope, *len(shared) + np.flatnonzero(owners == item)]))
    if family_of(anchoring.model).unit_slopes:
        values[0] = errors[0] = np.nan
    sizes, signed = (int(shared.sum()), int(shared[owners].sum())), float(values[-1, shared].sum())
    total = TotalEffect(*sizes, signed, total_error, of_total, float(unsigned[shared].sum()))
    return (values, errors, unsigned, chi2), total


def _errors(jacobian: Floats, covariance: Floats) -> Floats:
    """The delta method, along the last axis."""
    return np.asarray(np.sqrt(np.abs((jacobian @ covariance * jacobian).sum(axis=-1))), dtype=float)


def _wald(pair: Floats, covariance: Floats, columns: Indices) -> float:
    """The test that these parameters are the same in both groups."""
    cells, contrasts = np.concatenate([columns, columns + pair.shape[1]]), np.kron([-1, 1], np.eye(len(columns)))
    spread = contrasts @ covariance[np.ix_(cells, cells)] @ contrasts.T
    return Covariance.apart(spread[None]).distance(np.diff(pair[:, columns], axis=0))
