"""Constraints as a map from free parameters onto each group's curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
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


@dataclass(frozen=True, eq=False)
class Ties:
    """One set of constraints on one data set.

    An item with a tie has parameters (a, b) on the common scale. Every other item keeps the
    parameters of its curve, which spares Newton's method a bent valley. In both cases the curve is

        slope = a * (1 + linked * (sd - 1)),   offset = a * mean * shifted - b

    where `linked` marks a group's items with any tie or a slope of 1, and `shifted` its tied intercepts.
    Further blocks pass unchanged, but under a curved trend a shifted item's bend is a * curvature.
    """

    layout: Layout
    slots: Indices
    """Rows x columns: the number of the free parameter that stands there, or `NOT_FREE`."""
    size: int
    constants: Floats
    """What stands in the places that are not free."""
    tied_slopes: Floats
    shifted: Floats
    linked: Floats

    @classmethod
    def of(cls, constraints: Constraints, layout: Layout) -> Self:
        slots = parameter_slots(constraints, layout)
        constants = np.zeros(slots.shape)
        constants[:, layout.variance] = 1
        if layout.unit_slopes:
            constants[:, layout.slopes] = layout.seen
        if constraints.fixed or layout.fixed:
            fixed = fixed_values(constraints, layout)
            np.copyto(constants, fixed, where=np.isfinite(fixed))

        tied = np.empty(slots.shape)
        tied[:] = tied_columns(constraints, layout)
        for item, groups in constraints.apart:
            if len(groups) == 1:
                tied[min(groups), layout.columns_of(item)] = 0
        tied_slopes, shifted = tied[:, layout.slopes], tied[:, layout.intercepts]
        linked = np.maximum(tied_slopes, 1 if layout.unit_slopes else shifted.take(layout.firsts, axis=1))
        return cls(layout, slots, int(slots.max()) + 1, constants, tied_slopes, shifted, linked)

    @staticmethod
    def together(many: Sequence["Ties"]) -> "Ties":
        """Several fits of groups as one: the rows of each in turn, and its free parameters in turn."""
        return many[0] if len(many) == 1 else _joined(tuple(many))

    @cached_property
    def _free(self) -> Flags:
        free: Flags = self.slots != NOT_FREE
        return free

    @property
    def _common(self) -> slice:
        """The parameters that reach a whole row: the curvature if there is one, then the mean and the SD."""
        layout = self.layout
        return slice(layout.further[CURVATURE].start if layout.curved else layout.mean, None)

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.slots.reshape(1, -1) if self.layout.one_sample else self.slots, self.size)

    @cached_property
    def touched(self) -> Flags:
        """Which columns are more than a group's own curve: the moments, and curves that some group ties or fixes."""
        layout = self.layout
        touched = ~self.shape.own.reshape(self.slots.shape)
        touched[:, layout.slopes] |= self.linked > 0
        touched[:, layout.intercepts] |= self.shifted > 0
        touched[:, layout.curves] &= layout.used
        touched[:, self._common] = True
        return np.asarray(touched.any(axis=0))

    @cached_property
    def moment_slots(self) -> Indices:
        """Rows x (any curvature, mean, SD): the number of the free parameter, or `NOT_FREE`."""
        return self.slots[:, self._common]

    def rows(self, free: Floats) -> Floats:
        """A row per group of curves, mean and SD. Axes of `free` before the last are kept, for several points."""
        return self._to_curves(self._placed(free))

    def standard(self, free: Floats) -> tuple[Floats, Jacobian]:
        """The `rows`, and each one's derivative by its parameters."""
        values = self._placed(free)
        jacobian = self._jacobian(values)
        return self._to_curves(values), jacobian

    def _placed(self, free: Floats) -> Floats:
        return np.where(self._free, free.take(self.slots, axis=-1), self.constants)

    def _to_curves(self, values: Floats) -> Floats:
        """In place."""
        layout = self.layout
        a, b = values[..., layout.slopes], values[..., layout.intercepts]
        if layout.curved:
            values[..., layout.further[BENDS]] += a * self._curvature(values)
        np.subtract(a.take(layout.owners, axis=-1) * self._shift(values), b, out=b)
        a *= self._stretch(values)
        return values

    def _jacobian(self, values: Floats) -> Jacobian:
        layout, common = self.layout, self._common
        a = values[..., layout.slopes]
        diagonal = np.zeros(values.shape)
        diagonal[..., layout.slopes] = self._stretch(values)
        diagonal[..., layout.intercepts] = -1
        diagonal[..., layout.intercepts.stop : common.start] = 1
        by_common = np.zeros((*values.shape, 2 + layout.curved))
        by_common[..., common, :] = np.identity(2 + layout.curved)
        by_common[..., layout.intercepts, _MEAN] = a.take(layout.owners, axis=-1) * self.shifted
        by_common[..., layout.slopes, _SD] = a * self.linked
        by_slope = [(layout.intercepts, self._shift(values))]
        if layout.curved:
            by_slope.append((layout.further[BENDS], self._curvature(values)))
            by_common[..., layout.further[BENDS], _CURVATURE] = a * self.shifted[:, layout.firsts]
        return Jacobian(layout, diagonal, tuple(by_slope), common, by_common)

    def _stretch(self, values: Floats) -> Floats:
        return 1 + self.linked * (values[..., self.layout.variance, None] - 1)

    def _shift(self, values: Floats) -> Floats:
        return self.shifted * values[..., self.layout.mean, None]

    def _curvature(self, values: Floats) -> Floats:
        return self.shifted[:, self.layout.firsts] * values[..., self.layout.further[CURVATURE]]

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
        n_samples, width = len(matrices), self.layout.width
        blocks = np.einsum("srirj->srij", matrices.reshape(n_samples, -1, width, matrices.shape[-1] // width, width))
        by_row = gradients.reshape(len(self.slots), -1)
        second = self._second_derivatives(by_row).reshape(*blocks.shape[:2], self.layout.n_items, -1)
        blocks[..., self.layout.slopes, self._common] -= second
        blocks[..., self._common, self.layout.slopes] -= second.mT
        return gradient, Arrow(self.shape, matrices)

    def _second_derivatives(self, gradients: Floats) -> Floats:
        """Rows x items x common parameters: the sum of g_k * Hessian(curve k), in which each a meets only those."""
        layout = self.layout
        second = np.empty((len(gradients), layout.n_items, 2 + layout.curved))
        second[..., _MEAN] = layout.sum_by_item(gradients[:, layout.intercepts] * self.shifted)
        second[..., _SD] = gradients[:, layout.slopes] * self.linked
        if layout.curved:
            second[..., _CURVATURE] = gradients[:, layout.further[BENDS]] * self.shifted[:, layout.firsts]
        return second

    def nearest(self, curves: Floats, precisions: Floats) -> Floats:
        """Free parameters whose curves are roughly the given ones, and exactly if those obey the ties."""
        layout = self.layout
        slopes, offsets = curves[:, layout.slopes], curves[:, layout.intercepts]
        if layout.unit_slopes:
            sd = np.abs(slopes).max(axis=1, keepdims=True) + _TINY
        else:
            # log |slope| = log sd + log |a|
            weights = precisions[:, layout.slopes] * slopes**2 * self.tied_slopes
            known = np.log(np.abs(self.constants[:, layout.slopes]) + _TINY)
            logs = np.log(np.abs(slopes) + _TINY)
            sd = np.exp(self._moments(layout.variance, layout.slopes, logs, np.ones_like(logs), known, weights))
        a = slopes / (1 + self.linked * (sd - 1))
        a = np.where(self._free[:, layout.slopes], a, self.constants[:, layout.slopes])
        own_a = a.take(layout.owners, axis=1) * self.shifted
        # offset = a * mean - b
        weights = precisions[:, layout.intercepts] * self.shifted
        known = -self.constants[:, layout.intercepts]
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
        slots = self.slots[self._free]
        return np.asarray(np.bincount(slots, (trust * values)[self._free]) / np.bincount(slots, trust[self._free]))

    def _moments(
        self, moment: int, columns: slice, observed: Floats, factors: Floats, known: Floats, weights: Floats
    ) -> Floats:
        """A column of each group's m, by weighted least squares on observed = factor * m + the parameter's own term.

        That term is `known` for a fixed parameter. m is 0 where the moment is not free, or nothing settles it.
        """
        # Fits x groups x any, for ties that are `together`.
        by_fit = -1, len(self.layout.seen), observed.shape[1]
        free = self._free[:, moment].reshape(by_fit[:2])
        if not free.any():
            return np.zeros((free.size, 1))
        slots = self.slots[:, columns]
        terms = observed - known * (slots == NOT_FREE), factors, weights
        normal, right = _normal_equations(slots.reshape(by_fit), *(term.reshape(by_fit) for term in terms))
        normal *= free[:, None] & free[..., None]
        diagonal = np.einsum("kgg->kg", normal)
        diagonal += 1e-12 * (1 + diagonal.sum(axis=1, keepdims=True))
        return np.linalg.solve(normal, (right * free)[..., None]).reshape(-1, 1)


@lru_cache(maxsize=2)
def _joined(many: tuple[Ties, ...]) -> Ties:
    """Kept, because the same fits mostly ask again."""
    *firsts, size = accumulate((ties.size for ties in many), initial=0)
    slots = np.array([ties.slots for ties in many])
    slots += (slots != NOT_FREE) * np.array(firsts)[:, None, None]
    arrays = zip(*((ties.constants, ties.tied_slopes, ties.shifted, ties.linked) for ties in many), strict=True)
    return Ties(many[0].layout, slots.reshape(-1, slots.shape[-1]), size, *map(np.concatenate, arrays))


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
