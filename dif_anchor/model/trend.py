"""How the items' curves change along a covariate.

A fit has the curves at the origin and one step on. Between and beyond those rows, each *coordinate* u is

    u(x) = (1 - x) u0 + x u1 + x^2 bend,

where only the offsets of a curved trend bend. Offsets are coordinates themselves. What must keep its sign enters by
its logarithm: slopes, error variances, and the gaps between a graded item's boundaries, which therefore never cross.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Point
from dif_anchor.model.logistic import Graded
from dif_anchor.model.traits import BENDS


@dataclass(frozen=True, eq=False)
class Trend:
    """`rows` is 2 x curves, in a layout whose items were all seen. *Item curves* are those less a curved trend's."""

    layout: Layout
    rows: Floats

    @cached_property
    def width(self) -> int:
        """Of the item curves."""
        return self.layout.further[BENDS].start if self.layout.curved else len(self.layout.items)

    @property
    def possible(self) -> bool:
        """Whether all that must keep its sign does."""
        return bool((self._values[0] * self._values[1])[self.logged].min() > 0)

    @cached_property
    def coordinates(self) -> Floats:
        """A row each of u0, u1 and, in a curved trend, the bend."""
        coordinates = np.zeros((2 + self.layout.curved, self.width))
        coordinates[:2] = self._values
        coordinates[:2, self.logged] = np.log(np.abs(self._values[:, self.logged]))
        if self.layout.curved:
            coordinates[2] = self._bending @ self.rows[0, self.layout.further[BENDS]]
        return coordinates

    @cached_property
    def logged(self) -> Flags:
        """Which coordinates are logarithms."""
        logged = np.ones(self.width, dtype=bool)
        logged[self.layout.intercepts] = False
        logged[self._gaps] = True
        return logged

    def terms_at(self, steps: Floats) -> Floats:
        """Places x the factors of u0, u1 and, if there is one, the bend."""
        return np.column_stack([1 - steps, steps, steps**2][: len(self.coordinates)])

    def at(self, steps: Floats) -> Floats:
        """Places x item curves."""
        values = self._values_at(steps)
        return values if self._basis is None else values @ self._basis.T

    def by_coordinates(self, steps: Floats, gradients: Floats) -> Floats:
        """From gradients by the item curves at these places, those by u there. For a logarithm, dv = v du."""
        return (gradients if self._basis is None else gradients @ self._basis) * self._factors(steps)

    def summed(self, steps: Floats, points: Sequence[Point[Floats]]) -> Point[Floats]:
        """From derivatives by the item curves at these places, those of their sum by `coordinates`, which stays flat.

        The information is the sum of (t t') kron (F I F - diag(gradient)), with t the terms and F the dv / du at a
        place. Only logarithms have the last part, as d2v = v.
        """
        terms = self.terms_at(steps)
        gradients = self.by_coordinates(steps, np.array([point.gradient for point in points]))
        total = Point[Floats](sum(point.value for point in points), (terms.T @ gradients).ravel(), None)
        if any(point.information is None for point in points):
            return total
        matrices = np.array([point.information for point in points])
        if self._basis is not None:
            matrices = self._basis.T @ matrices @ self._basis
        factors = self._factors(steps)
        matrices *= factors[:, None]
        matrices *= factors[..., None]
        np.einsum("kii->ki", matrices)[:] -= gradients * self.logged
        blocks = np.tensordot(terms[:, None] * terms[..., None], matrices, (0, 0))
        return total._replace(information=blocks.swapaxes(1, 2).reshape(len(total.gradient), -1))

    def by_rows(self, point: Point[Floats]) -> Point[Floats]:
        """From derivatives by `coordinates`, those by `rows`, both flat. For u = log v, du = 1 / v and d2u = -du^2."""
        information = point.information
        if information is not None:
            of_logarithms = np.zeros(len(information))
            of_logarithms[: 2 * self.width] = np.tile(self.logged, 2)
            information = self._pulled_back(self._pulled_back(information + np.diag(point.gradient * of_logarithms)).T)
        return Point(point.value, self._pulled_back(point.gradient), information)

    def _pulled_back(self, derivatives: Floats) -> Floats:
        """Along the last axis: times the Jacobian of `coordinates` by `rows`."""
        by_coordinates = derivatives.reshape(*derivatives.shape[:-1], -1, self.width)
        by_values = by_coordinates[..., :2, :] / np.where(self.logged, self._values, 1.0)
        by_rows = np.zeros((*derivatives.shape[:-1], *self.rows.shape))
        by_rows[..., : self.width] = by_values if self._inverse is None else np.tensordot(by_values, self._inverse, 1)
        if self.layout.curved:
            by_rows[..., 0, self.layout.further[BENDS]] = by_coordinates[..., 2, :] @ self._bending
        return by_rows.reshape(*derivatives.shape[:-1], -1)

    def _factors(self, steps: Floats) -> Floats:
        return np.where(self.logged, self._values_at(steps), 1.0)

    def _values_at(self, steps: Floats) -> Floats:
        values = self.terms_at(steps) @ self.coordinates
        values[:, self.logged] = np.sign(self._values[0, self.logged]) * np.exp(values[:, self.logged])
        return values

    @cached_property
    def _values(self) -> Floats:
        """The rows' item curves, with a graded item's offsets as their mean and their gaps."""
        curves = self.rows[:, : self.width]
        return curves if self._inverse is None else curves @ self._inverse.T

    @cached_property
    def _gaps(self) -> Indices:
        """The columns that hold the gap to the boundary below."""
        kernel = self.layout.family.items(self.layout.owners)
        upper = np.flatnonzero(kernel.levels > 1) if isinstance(kernel, Graded) else np.arange(0)
        return np.asarray(self.layout.intercepts.start + upper, dtype=np.intp)

    @cached_property
    def _inverse(self) -> Floats | None:
        """From item curves to `_values`; None if they are the same."""
        if not len(self._gaps):
            return None
        layout, inverse = self.layout, np.eye(self.width)
        inverse[self._gaps, self._gaps - 1] = -1
        owned = layout.owners == np.arange(layout.n_items)[:, None]
        inverse[layout.intercepts.start + layout.firsts, layout.intercepts] = owned / owned.sum(axis=1, keepdims=True)
        return inverse

    @cached_property
    def _basis(self) -> Floats | None:
        return None if self._inverse is None else np.linalg.inv(self._inverse)

    @cached_property
    def _bending(self) -> Floats:
        """Item curves x items: an item's bend moves all of its offsets alike."""
        layout = self.layout
        bending = np.zeros((self.width, layout.n_items))
        bending[layout.intercepts] = np.eye(layout.n_items)[layout.owners]
        bending[self._gaps] = 0
        return bending
