"""Constraints as a map from free parameters onto each group's curves."""

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.fitting.arrow import Arrow, Shape
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.layout import Layout
from dif_anchor.model.slots import NOT_FREE, fixed_values, parameter_slots, tied_columns
from dif_anchor.model.traits import BENDS, CURVATURE

_TINY = 1e-300


class Ties:
    """One set of constraints on one data set.

    An item with a tie has parameters (a, b) on the common scale. Every other item keeps the
    parameters of its curve, which spares Newton's method a bent valley. In both cases the curve is

        slope = a * (1 + linked * (sd - 1)),   offset = a * mean * shifted - b

    where `linked` marks a group's items with any tie or a slope of 1, and `shifted` its tied intercepts.
    Further blocks pass unchanged, but under a curved trend a shifted item's bend is a * curvature.
    """

    def __init__(self, constraints: Constraints, layout: Layout) -> None:
        self._layout = layout
        self._slots = parameter_slots(constraints, layout)
        self._free = self._slots != NOT_FREE
        self.size = int(self._slots.max()) + 1
        self.shape = Shape(self._slots.reshape(len(layout.by_sample), -1), self.size)

        # What stands in the places that are not free.
        self._constants = np.zeros(self._slots.shape)
        self._constants[:, layout.variance] = 1
        if layout.unit_slopes:
            self._constants[:, layout.slopes] = layout.seen
        if constraints.fixed or layout.fixed:
            fixed = fixed_values(constraints, layout)
            np.copyto(self._constants, fixed, where=np.isfinite(fixed))

        tied = np.repeat(tied_columns(constraints, layout)[None], len(layout.seen), axis=0)
        for item, groups in constraints.apart:
            if len(groups) == 1:
                tied[min(groups), layout.columns_of(item)] = False
        self._tied_slopes = tied[:, layout.slopes].astype(float)
        self._shifted = tied[:, layout.intercepts].astype(float)
        self._linked = np.maximum(self._tied_slopes, self._shifted[:, layout.firsts] + layout.unit_slopes).clip(max=1)
        self._place_derivatives()

    def _place_derivatives(self) -> None:
        """Positions in the flattened jacobian, where each place of a row has a derivative by its sample's places."""
        layout = self._layout
        width = self.shape.slots.shape[1]
        places = np.arange(self._slots.size).reshape(self._slots.shape)
        of, by = places * width, places % width
        of_slope, of_offset = of[:, layout.slopes], of[:, layout.intercepts]
        by_a, by_mean, by_sd = by[:, layout.slopes], by[:, layout.mean, None], by[:, layout.variance, None]
        self._varying = np.concatenate(
            [of_slope + by_a, of_slope + by_sd, of_offset + by_a[:, layout.owners], of_offset + by_mean], axis=1
        )
        self._constant_jacobian = np.zeros(self._slots.size * width)
        self._constant_jacobian[of + by] = 1
        self._constant_jacobian[of_offset + by[:, layout.intercepts]] = -1
        # The map's own second derivatives: by a and sd in the slope, by a and mean in the offset.
        self._bent = np.concatenate([of_slope + by_sd, of_slope[:, layout.owners] + by_mean], axis=1).ravel()
        self._bending = np.concatenate([self._linked, self._shifted], axis=1)
        self._bent_curves = np.arange(layout.intercepts.stop)
        if layout.curved:
            bends = layout.further[BENDS]
            by_curvature = by[:, layout.further[CURVATURE]]
            self._varying_bends = np.concatenate([of[:, bends] + by_a, of[:, bends] + by_curvature], axis=1)
            self._bent = np.hstack([self._bent.reshape(len(of), -1), of_slope + by_curvature]).ravel()
            self._bending = np.hstack([self._bending, self._shifted[:, layout.firsts]])
            self._bent_curves = np.append(self._bent_curves, np.arange(layout.width)[bends])

    def standard(self, free: Floats) -> tuple[Floats, Floats]:
        """A row per group of curves, mean and SD; and each row's derivative by its sample's parameters."""
        layout = self._layout
        values = np.where(self._free, free[self._slots], self._constants)
        a, b = values[:, layout.slopes], values[:, layout.intercepts]
        own_a = a.take(layout.owners, axis=1)
        stretch = 1 + self._linked * (values[:, layout.variance, None] - 1)
        shift = self._shifted * values[:, layout.mean, None]
        jacobian = self._constant_jacobian.copy()
        jacobian[self._varying] = np.concatenate([stretch, a * self._linked, shift, own_a * self._shifted], axis=1)
        if layout.curved:
            shifted = self._shifted[:, layout.firsts]
            curvature = shifted * values[:, layout.further[CURVATURE]]
            jacobian[self._varying_bends] = np.concatenate([curvature, a * shifted], axis=1)
            values[:, layout.further[BENDS]] += a * curvature
        # In place, so that `values` now holds the curves.
        np.subtract(own_a * shift, b, out=b)
        a *= stretch
        return values, jacobian.reshape(*values.shape, -1)

    def of_curves(self, jacobian: Floats) -> Floats:
        """Samples x curves x parameters."""
        return jacobian[:, self._layout.curves].reshape(*self._layout.by_sample.shape, -1)

    def pull_back(
        self, jacobian: Floats, gradients: Floats, informations: Floats | None
    ) -> tuple[Floats, Arrow | None]:
        """The gradient J' g and the information J' I J - sum of g_k * Hessian(curve k), from each sample's g and I."""
        by_parameters = self.of_curves(jacobian)
        gradient = self.shape.total(gradients[:, None] @ by_parameters)
        if informations is None:
            return gradient, None
        matrices = by_parameters.mT @ informations @ by_parameters
        weights = gradients.reshape(len(jacobian), -1)[:, self._bent_curves] * self._bending
        bend = np.bincount(self._bent, weights.ravel(), matrices.size).reshape(matrices.shape)
        matrices -= bend
        matrices -= bend.mT
        return gradient, Arrow(self.shape, matrices)

    def nearest(self, curves: Floats, precisions: Floats) -> Floats:
        """Free parameters whose curves are roughly the given ones, and exactly if those obey the ties."""
        layout = self._layout
        slopes, offsets = curves[:, layout.slopes], curves[:, layout.intercepts]
        if layout.unit_slopes:
            sd = np.abs(slopes).max(axis=1, keepdims=True) + _TINY
        else:
            # log |slope| = log sd + log |a|
            weights = precisions[:, layout.slopes] * slopes**2 * self._tied_slopes
            known = np.log(np.abs(self._constants[:, layout.slopes]) + _TINY)
            logs = np.log(np.abs(slopes) + _TINY)
            sd = np.exp(self._moments(layout.variance, layout.slopes, logs, np.ones_like(logs), known, weights))
        a = slopes / (1 + self._linked * (sd - 1))
        a = np.where(self._free[:, layout.slopes], a, self._constants[:, layout.slopes])
        own_a = a.take(layout.owners, axis=1) * self._shifted
        # offset = a * mean - b
        weights = precisions[:, layout.intercepts] * self._shifted
        known = -self._constants[:, layout.intercepts]
        mean = self._moments(layout.mean, layout.intercepts, offsets, own_a, known, weights)

        values = np.concatenate([curves, mean, sd], axis=1)
        values[:, layout.slopes] = a
        values[:, layout.intercepts] = own_a * mean - offsets
        if layout.curved:
            # bend = a * curvature
            bends = layout.further[BENDS]
            pulls = own_a[:, layout.firsts] * precisions[:, bends]
            values[:, layout.further[CURVATURE]] = (pulls * curves[:, bends]).sum() / ((pulls * a).sum() + _TINY)
        trust = np.concatenate([precisions, np.ones((len(curves), 2))], axis=1) + 1e-12
        # One weight for all of an item's boundaries keeps their average in order.
        trust[:, layout.intercepts] = layout.sum_by_item(trust[:, layout.intercepts]).take(layout.owners, axis=1)
        slots = self._slots[self._free]
        return np.asarray(np.bincount(slots, (trust * values)[self._free]) / np.bincount(slots, trust[self._free]))

    def _moments(
        self, moment: int, columns: slice, observed: Floats, factors: Floats, known: Floats, weights: Floats
    ) -> Floats:
        """A column of each group's m, by weighted least squares on observed = factor * m + the parameter's own term.

        That term is `known` for a fixed parameter. m is 0 where the moment is not free, or nothing settles it.
        """
        free = self._free[:, moment]
        moments = np.zeros((len(free), 1))
        if not free.any():
            return moments
        slots = self._slots[:, columns]
        normal, right = _normal_equations(slots, observed - known * (slots == NOT_FREE), factors, weights)
        normal = normal[free][:, free]
        ridge = 1e-12 * (1 + normal.trace()) * np.eye(len(normal))
        moments[free, 0] = np.linalg.solve(normal + ridge, right[free])
        return moments


def _normal_equations(slots: Indices, observed: Floats, factors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of observed = factor * m[row] + e[slot], with every e eliminated. Without a slot, e is 0."""
    pulls = weights * factors
    rows, columns = ((slots != NOT_FREE) & (weights > 0)).nonzero()
    own = slots[rows, columns]
    totals = np.bincount(own, weights[rows, columns])
    sums = np.bincount(own, (weights * observed)[rows, columns])
    present = totals > 0
    by_slot = np.zeros((len(slots), int(present.sum())))
    by_slot[rows, present.cumsum()[own] - 1] = pulls[rows, columns]
    shares = by_slot / totals[present]
    normal = np.diag((pulls * factors).sum(axis=1)) - shares @ by_slot.T
    return normal, (pulls * observed).sum(axis=1) - shares @ sums[present]
