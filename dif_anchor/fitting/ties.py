"""Constraints as a map from free parameters onto each group's curves."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.fitting.arrow import Arrow, Shape
from dif_anchor.model.constraints import Constraints
from dif_anchor.model.jacobian import Jacobian
from dif_anchor.model.layout import Layout
from dif_anchor.model.slots import NOT_FREE, fixed_values, parameter_slots, tied_columns
from dif_anchor.model.traits import BENDS, CURVATURE

_TINY = 1e-300
# Positions among the common parameters.
_CURVATURE, _MEAN, _SD = -3, -2, -1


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

        # What stands in the places that are not free.
        self._constants = np.zeros(self._slots.shape)
        self._constants[:, layout.variance] = 1
        if layout.unit_slopes:
            self._constants[:, layout.slopes] = layout.seen
        if constraints.fixed or layout.fixed:
            fixed = fixed_values(constraints, layout)
            np.copyto(self._constants, fixed, where=np.isfinite(fixed))

        tied = np.empty(self._slots.shape)
        tied[:] = tied_columns(constraints, layout)
        for item, groups in constraints.apart:
            if len(groups) == 1:
                tied[min(groups), layout.columns_of(item)] = 0
        self._tied_slopes = tied[:, layout.slopes]
        self._shifted = tied[:, layout.intercepts]
        self._linked = np.maximum(self._tied_slopes, self._shifted[:, layout.firsts] if not layout.unit_slopes else 1)

        # The parameters that reach a whole row: the curvature if there is one, then the mean and the SD.
        self._common = slice(layout.further[CURVATURE].start if layout.curved else layout.mean, None)
        self._diagonal = np.ones(layout.width)
        self._diagonal[layout.intercepts] = -1
        self._diagonal[self._common] = 0
        self._by_common = np.zeros((layout.width, 2 + layout.curved))
        self._by_common[self._common] = np.eye(2 + layout.curved)

    @classmethod
    def together(cls, many: Sequence[Self]) -> Self:
        """Several fits of groups as one: the rows of each in turn, and its free parameters in turn."""
        if len(many) == 1:
            return many[0]
        joined = cls.__new__(cls)
        joined._layout, joined._common = many[0]._layout, many[0]._common
        joined._diagonal, joined._by_common = many[0]._diagonal, many[0]._by_common
        *firsts, joined.size = accumulate((ties.size for ties in many), initial=0)
        joined._free = np.concatenate([ties._free for ties in many])
        slots = np.concatenate([ties._slots for ties in many]) + np.repeat(firsts, len(many[0]._slots))[:, None]
        joined._slots = np.where(joined._free, slots, NOT_FREE)
        joined._constants = np.concatenate([ties._constants for ties in many])
        joined._tied_slopes = np.concatenate([ties._tied_slopes for ties in many])
        joined._shifted = np.concatenate([ties._shifted for ties in many])
        joined._linked = np.concatenate([ties._linked for ties in many])
        return joined

    @cached_property
    def shape(self) -> Shape:
        return Shape(self._slots.reshape(1, -1) if self._layout.one_sample else self._slots, self.size)

    @cached_property
    def touched(self) -> Flags:
        """Which columns are more than a group's own curve: the moments, and curves that some group ties or fixes."""
        layout = self._layout
        touched = ~self.shape.own.reshape(self._slots.shape)
        touched[:, layout.slopes] |= self._linked > 0
        touched[:, layout.intercepts] |= self._shifted > 0
        touched[:, layout.curves] &= layout.used
        touched[:, self._common] = True
        return np.asarray(touched.any(axis=0))

    @cached_property
    def moment_slots(self) -> Indices:
        """Rows x (mean, SD): the number of the free parameter, or `NOT_FREE`."""
        return self._slots[:, self._layout.mean :]

    def standard(self, free: Floats) -> tuple[Floats, Jacobian]:
        """A row per group of curves, mean and SD; and each row's derivative by its parameters.

        Further axes of `free` before the last are kept, for several points at once.
        """
        layout = self._layout
        values = np.where(self._free, free.take(self._slots, axis=-1), self._constants)
        a, b = values[..., layout.slopes], values[..., layout.intercepts]
        own_a = a.take(layout.owners, axis=-1)
        stretch = 1 + self._linked * (values[..., layout.variance, None] - 1)
        shift = self._shifted * values[..., layout.mean, None]
        diagonal = np.empty(values.shape)
        diagonal[:] = self._diagonal
        diagonal[..., layout.slopes] = stretch
        by_common = np.empty((*values.shape, self._by_common.shape[-1]))
        by_common[:] = self._by_common
        by_common[..., layout.intercepts, _MEAN] = own_a * self._shifted
        by_common[..., layout.slopes, _SD] = a * self._linked
        by_slope = [(layout.intercepts, shift)]
        if layout.curved:
            shifted, bends = self._shifted[:, layout.firsts], layout.further[BENDS]
            curvature = shifted * values[..., layout.further[CURVATURE]]
            by_slope.append((bends, curvature))
            by_common[..., bends, _CURVATURE] = a * shifted
            values[..., bends] += a * curvature
        # In place, so that `values` now holds the curves.
        np.subtract(own_a * shift, b, out=b)
        a *= stretch
        return values, Jacobian(layout, diagonal, tuple(by_slope), self._common, by_common)

    def pull_back(
        self, jacobian: Jacobian, gradients: Floats, informations: Floats | None, *, bends: bool = True
    ) -> tuple[Floats, Arrow | None]:
        """The gradient J' g and the information J' I J - sum of g_k * Hessian(curve k), from each sample's g and I.

        Without `bends` the sum is left out, as in Gauss and Newton's method.
        """
        of_curves = jacobian.of_curves
        gradient = self.shape.total(of_curves.transposed_times(gradients[..., None])[..., 0])
        if informations is None:
            return gradient, None
        matrices = of_curves.around(informations)
        if not bends:
            return gradient, Arrow(self.shape, matrices)
        # Each row's own block of its sample's matrix, as a view.
        n_samples, width = len(matrices), self._layout.width
        blocks = np.einsum("srirj->srij", matrices.reshape(n_samples, -1, width, matrices.shape[-1] // width, width))
        by_row = gradients.reshape(len(self._slots), -1)
        second = self._second_derivatives(by_row).reshape(*blocks.shape[:2], self._layout.n_items, -1)
        blocks[..., self._layout.slopes, self._common] -= second
        blocks[..., self._common, self._layout.slopes] -= second.mT
        return gradient, Arrow(self.shape, matrices)

    def _second_derivatives(self, gradients: Floats) -> Floats:
        """Rows x items x common parameters: the sum of g_k * Hessian(curve k), in which each a meets only those."""
        layout = self._layout
        second = np.empty((len(gradients), layout.n_items, self._by_common.shape[-1]))
        second[..., _MEAN] = layout.sum_by_item(gradients[:, layout.intercepts] * self._shifted)
        second[..., _SD] = gradients[:, layout.slopes] * self._linked
        if layout.curved:
            second[..., _CURVATURE] = gradients[:, layout.further[BENDS]] * self._shifted[:, layout.firsts]
        return second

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
        # Fits x groups x any, for ties that are `together`.
        by_fit = -1, len(self._layout.seen), observed.shape[1]
        free = self._free[:, moment].reshape(by_fit[:2])
        if not free.any():
            return np.zeros((free.size, 1))
        slots = self._slots[:, columns]
        terms = observed - known * (slots == NOT_FREE), factors, weights
        normal, right = _normal_equations(slots.reshape(by_fit), *(term.reshape(by_fit) for term in terms))
        normal *= free[:, None] & free[..., None]
        diagonal = np.einsum("kgg->kg", normal)
        diagonal += 1e-12 * (1 + diagonal.sum(axis=1, keepdims=True))
        return np.linalg.solve(normal, (right * free)[..., None]).reshape(-1, 1)


def _normal_equations(slots: Indices, observed: Floats, factors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of observed = factor * m[group] + e[slot], with every e eliminated. Without a slot, e is 0.

    The arguments are fits x groups x columns. Only places in one column can share a slot.
    """
    pulls = weights * factors
    # Fits x groups x groups x columns.
    same = (slots[:, :, None] == slots[:, None]) & (slots != NOT_FREE)[:, None]
    totals = (same * weights[:, None]).sum(axis=2)
    shared = same * np.divide(pulls, totals, out=np.zeros(totals.shape), where=totals > 0)[:, :, None]
    normal = -np.vecdot(shared, pulls[:, None])
    diagonal = np.einsum("kgg->kg", normal)
    diagonal += np.vecdot(pulls, factors)
    return normal, np.vecdot(pulls, observed) - np.vecdot(shared, (weights * observed)[:, None]).sum(axis=2)
