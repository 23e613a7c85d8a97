"""Constraints on one layout: which parameters are free, which are the same, and whether that settles the scale."""

from functools import lru_cache

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.connectivity import connected_groups
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.layout import Layout
from dif_anchor.model.traits import BENDS, CURVATURE

NOT_FREE = -1


def tied_columns(constraints: Constraints, layout: Layout) -> Flags:
    """For each column of the layout, whether it is tied across groups or fixed."""
    slopes, intercepts = np.zeros((2, layout.n_items), dtype=bool)
    fixed = [each.item for each in constraints.fixed]
    slopes[[*constraints.slopes, *fixed]] = True
    intercepts[[*constraints.intercepts, *fixed]] = True
    tied = np.zeros(layout.width, dtype=bool)
    tied[layout.slopes] = slopes
    tied[layout.intercepts] = intercepts[layout.owners]
    for block in layout.family.further:
        tied[layout.further[block.name]] = block.shared or block.name in constraints.further
    return tied


def fixed_values(constraints: Constraints, layout: Layout) -> Floats:
    """Rows x columns: the values of the fixed items and further parameters where they hold, and NaN elsewhere."""
    values = np.full((len(layout.seen), layout.width), np.nan)
    if not (constraints.fixed or layout.fixed):
        return values
    for each in constraints.fixed:
        values[:, layout.slopes.start + each.item] = each.slope
        values[:, layout.intercepts.start + layout.boundaries(each.item)] = each.intercepts
    for item, groups in constraints.apart:
        values[np.ix_(sorted(groups), np.flatnonzero(layout.items == item))] = np.nan
    np.copyto(values[:, layout.curves], layout.known, where=~np.isnan(layout.known))
    values[:, layout.curves][~layout.used] = np.nan
    return values


@lru_cache(maxsize=32)
def parameter_slots(constraints: Constraints, layout: Layout) -> Indices:
    """Rows x columns: the number of the free parameter that stands there, or `NOT_FREE`."""
    free = np.zeros((len(layout.seen), layout.width), dtype=bool)
    free[:, layout.curves] = layout.used
    freed = slice(0 if constraints.free_reference else 1, None)
    free[freed, layout.mean] = constraints.free_means
    free[freed, layout.variance] = constraints.free_variances
    if layout.unit_slopes:
        free[:, layout.slopes] = False
        free[:, layout.variance] = True
    if layout.curved:
        free[:, layout.further[BENDS]] &= ~np.isin(np.arange(layout.n_items), list(constraints.intercepts))
        free[:, layout.further[CURVATURE]] = constraints.free_means
    if constraints.fixed or layout.fixed:
        free &= np.isnan(fixed_values(constraints, layout))

    # Places that hold the same parameter get the same name: a tie takes its column's, all others a place of their own.
    tied = tied_columns(constraints, layout)
    places = layout.width + np.arange(free.size).reshape(free.shape)
    names = np.where(tied, np.arange(layout.width), places)
    if layout.turns is not None:
        columns = np.flatnonzero(tied)
        names[:, columns] = places[layout.turns[:, columns], columns]
    for item, groups in constraints.apart:
        columns = layout.columns_of(item)
        columns = columns[tied[columns]]
        names[np.ix_(sorted(groups), columns)] = places[min(groups), columns]
    # Parameters are numbered by the first place of each, or for a tie by its place in the first row.
    order = np.where(names < layout.width, 2 * names, 2 * (names - layout.width) + 1)
    taken = np.zeros(2 * free.size, dtype=np.intp)
    taken[order[free]] = 1
    slots = np.where(free, taken.cumsum()[order] - 1, NOT_FREE)
    slots.setflags(write=False)
    return slots


def count_parameters(constraints: Constraints, layout: Layout) -> int:
    return int(parameter_slots(constraints, layout).max()) + 1


def unconnected_parts(constraints: Constraints, layout: Layout) -> list[Indices]:
    """If the ties leave a free mean or variance open, the sets of groups that do share a scale; else nothing."""
    slots = parameter_slots(constraints, layout)
    fixed = np.isfinite(fixed_values(constraints, layout))
    settled_by = []
    if constraints.free_variances and not layout.unit_slopes:
        settled_by.append(layout.slopes)
    if constraints.free_means:
        settled_by.append(layout.intercepts)
    for columns in settled_by:
        own = slots[:, columns]
        shared = np.flatnonzero(np.bincount(own[own != NOT_FREE]) > 1)
        has_origin = fixed[:, columns].any(axis=1)
        has_origin[0] |= not constraints.free_reference
        holds = np.column_stack([has_origin, holdings(own, shared)])
        parts = connected_groups(holds)
        if len(parts) > 1 or not has_origin.any():
            return parts
    return []


def holdings(slots: Indices, wanted: Indices) -> Flags:
    """Rows x wanted slots: whether the row has that parameter."""
    holds = np.zeros((len(slots), int(slots.max()) + 2), dtype=bool)
    holds[np.arange(len(slots))[:, None], slots] = True
    return holds[:, wanted]
