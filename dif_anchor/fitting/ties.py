"""Constraints as a map from free parameters onto each group's curves."""

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.fitting.arrow import Arrow, Shape
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.layout import Layout


def _tied(constraints: Constraints, layout: Layout) -> tuple[Flags, Flags]:
    """For each item, whether its slope is tied, and whether its intercepts are."""
    slopes, intercepts = np.zeros((2, layout.n_items), dtype=bool)
    slopes[list(constraints.slopes)] = intercepts[list(constraints.intercepts)] = True
    return slopes, intercepts


def parameter_slots(constraints: Constraints, layout: Layout) -> Indices:
    """For each group's slopes, intercepts, mean and spread, the number of its free parameter; -1 if none."""
    free = np.zeros((len(layout.used), len(layout.items) + 2), dtype=bool)
    free[:, :-2] = layout.used
    free[1:, -2:] = constraints.free_means, constraints.free_variances
    if layout.unit_slopes:
        free[:, : layout.n_items], free[:, -1] = False, True
    slopes, intercepts = _tied(constraints, layout)
    tied = np.concatenate([slopes, intercepts[layout.owners]]).nonzero()[0]
    names = np.arange(free.size).reshape(free.shape)
    names[:, tied] = tied
    used = np.zeros(free.size, dtype=np.intp)
    used[names[free]] = 1
    return np.where(free, used.cumsum()[names] - 1, -1)


class Ties:
    """One set of constraints on one data set.

    An item with a tie has parameters (a, b) on the common scale. Every other item keeps the
    parameters of its curve, which spares Newton's method a bent valley. In both cases the curve is

        slope = a * (1 + linked * (sd - 1)),   offset = a * mean * shifted - b

    where `linked` marks the items with any tie or a slope of 1, and `shifted` the tied intercepts.
    """

    def __init__(self, constraints: Constraints, layout: Layout) -> None:
        self._constraints, self._layout, n_items = constraints, layout, layout.n_items
        self._slots = parameter_slots(constraints, layout)
        self.size = int(self._slots.max()) + 1
        # Two constants follow the free parameters: at -2 the 1 of a fixed SD or slope, at -1 a 0 for the rest.
        self._slots[self._slots[:, -1] < 0, -1] = -2
        if layout.unit_slopes:
            self._slots[:, :n_items][layout.seen] = -2
        slopes, intercepts = _tied(constraints, layout)
        self._linked = (slopes | intercepts | layout.unit_slopes).astype(float)
        self._shifted = intercepts[layout.owners].astype(float)
        self.shape = Shape(self._slots.reshape(len(layout.by_sample), -1), self.size)
        # A group's row of the derivative runs over its sample's parameters. These are positions in it, flattened.
        width, cells = self.shape.slots.shape[1], np.arange(self._slots.size).reshape(self._slots.shape)
        rows, columns = cells * width, cells % width
        of_slope, of_offset = rows[:, :n_items], rows[:, n_items:-2]
        a, own_a, mean, sd = columns[:, :n_items], columns[:, layout.owners], columns[:, -2:-1], columns[:, -1:]
        self._varying = np.concatenate([of_slope + a, of_slope + sd, of_offset + own_a, of_offset + mean], axis=1)
        self._bent = np.concatenate([of_slope + sd, rows[:, layout.owners] + mean], axis=1).ravel()
        self._bending = np.concatenate([self._linked, self._shifted])
        self._constant = np.zeros(self._slots.size * width)
        self._constant[of_offset + columns[:, n_items:-2]] = -1
        self._constant[rows[:, -2:] + columns[:, -2:]] = 1

    def standard(self, free: Floats) -> tuple[Floats, Floats]:
        """A row per group of curves, mean and SD; and each row's derivative by its sample's parameters."""
        values, n_items = np.concatenate([free, (1.0, 0.0)])[self._slots], len(self._linked)
        a, b = values[:, :n_items], values[:, n_items:-2]
        own_a = a.take(self._layout.owners, axis=1)
        stretch, shift = 1 + self._linked * (values[:, -1:] - 1), self._shifted * values[:, -2:-1]
        jacobian = self._constant.copy()
        jacobian[self._varying] = np.concatenate([stretch, a * self._linked, shift, own_a * self._shifted], axis=1)
        np.subtract(own_a * shift, b, out=b)
        a *= stretch
        return values, jacobian.reshape(*values.shape, -1)

    def of_curves(self, jacobian: Floats) -> Floats:
        """Samples x curves x parameters."""
        return jacobian[:, :-2].reshape(*self._layout.by_sample.shape, -1)

    def pull_back(
        self, jacobian: Floats, gradients: Floats, informations: Floats | None
    ) -> tuple[Floats, Arrow | None]:
        """The gradient and information by the free parameters, from those by each sample's curves."""
        by_parameters = self.of_curves(jacobian)
        gradient = self.shape.total(gradients[:, None] @ by_parameters)
        if informations is None:
            return gradient, None
        matrices = by_parameters.mT @ informations @ by_parameters
        # The map's own second derivatives: a with sd in the slope, a with mean in the offset.
        weights = gradients.reshape(len(jacobian), -1) * self._bending
        bend = np.bincount(self._bent, weights.ravel(), matrices.size).reshape(matrices.shape)
        matrices -= bend
        matrices -= bend.mT
        return gradient, Arrow(self.shape, matrices)

    def nearest(self, curves: Floats, precisions: Floats) -> Floats:
        """Free parameters whose curves are roughly the given ones, and exactly if those obey the ties."""
        layout, n_items = self._layout, len(self._linked)
        slopes, offsets = curves[:, :n_items], curves[:, n_items:]
        sd, mean = np.ones((len(curves), 1)), np.zeros((len(curves), 1))
        shared = precisions * precisions[0] / (precisions + precisions[0] + 1e-300)
        if layout.unit_slopes:
            sd = np.abs(slopes).max(axis=1, keepdims=True) + 1e-300
        elif self._constraints.free_variances:
            weights = shared[:, :n_items] * self._linked * np.abs(slopes * slopes[0])
            sd = _ratio(weights * np.abs(slopes), weights * np.abs(slopes[0]), default=1.0)
        a = layout.seen.astype(float) if layout.unit_slopes else slopes / (1 + self._linked * (sd - 1))
        own_a = a.take(layout.owners, axis=1) * self._shifted
        if self._constraints.free_means:
            weights = shared[:, n_items:] * own_a
            mean = _ratio(weights * (offsets - offsets[0]), weights * own_a, default=0.0)
        values = np.concatenate([a, own_a * mean - offsets, mean, sd], axis=1)
        # One weight for all of an item's boundaries keeps their average in order.
        of_offsets = layout.sum_by_item(precisions[:, n_items:]).take(layout.owners, axis=1)
        trust = np.concatenate([precisions[:, :n_items], of_offsets, np.ones((len(curves), 2))], axis=1) + 1e-12
        slots = self._slots.ravel() + 2
        totals, sums = np.bincount(slots, trust.ravel()), np.bincount(slots, (trust * values).ravel())
        return np.asarray(sums[2:] / totals[2:], dtype=float)


def _ratio(above: Floats, below: Floats, default: float) -> Floats:
    total = below.sum(axis=1, keepdims=True)
    ratio: Floats = np.divide(
        above.sum(axis=1, keepdims=True), total, out=np.full_like(total, default), where=total > 0
    )
    return ratio
