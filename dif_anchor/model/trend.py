"""How the items' curves change along a covariate.

A fit has the curves at the origin and one step on. Between and beyond those rows, each *coordinate* u is

    u(x) = (1 - x) u0 + x u1 + x^2 bend,

where only the offsets of a curved trend bend. Offsets are coordinates themselves. What must keep its sign enters by
its logarithm: slopes, error variances, and the gaps between a graded item's boundaries, which therefore never cross.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.model.layout import Layout
from dif_anchor.model.likelihood import Point
from dif_anchor.model.logistic import Graded
from dif_anchor.model.traits import BENDS


def terms_at(steps: Floats) -> Floats:
    """Places x 3: the factors of u0, u1 and the bend."""
    return np.column_stack([1 - steps, steps, steps**2])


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
        """3 x item curves: u0, u1 and the bend."""
        coordinates = np.zeros((3, self.width))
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

    def at(self, steps: Floats) -> Floats:
        """Places x item curves."""
        values = self._values_at(steps)
        return values if self._basis is None else values @ self._basis.T

    def by_coordinates(self, step: float, point: Point[Floats]) -> Point[Floats]:
        """From derivatives by the item curves at one place, those by u there. For a logarithm, dv = d2v = v."""
        factors = np.where(self.logged, self._values_at(np.array([step]))[0], 1.0)
        gradient, information = point.gradient, point.information
        if (basis := self._basis) is not None:
            gradient = gradient @ basis
            information = None if information is None else basis.T @ information @ basis
        gradient = gradient * factors
        if information is not None:
            information = information * np.outer(factors, factors) - np.diag(gradient * self.logged)
        return Point(point.value, gradient, information)

    def by_rows(self, point: Point[Floats]) -> Point[Floats]:
        """From derivatives by `coordinates`, those by `rows`, both flat. For u = log v, du = 1 / v and d2u = -du^2."""
        information = point.information
        if information is not None:
            of_logarithms = point.gradient * np.outer([1, 1, 0], self.logged).ravel()
            information = self._jacobian.T @ (information + np.diag(of_logarithms)) @ self._jacobian
        return Point(point.value, point.gradient @ self._jacobian, information)

    @cached_property
    def _jacobian(self) -> Floats:
        """Of `coordinates` by `rows`."""
        jacobian = np.zeros((3, self.width, *self.rows.shape))
        inverse = np.eye(self.width) if self._inverse is None else self._inverse
        for row, values in enumerate(self._values):
            jacobian[row, :, row, : self.width] = inverse / np.where(self.logged, values, 1.0)[:, None]
        if self.layout.curved:
            jacobian[2, :, 0, self.layout.further[BENDS]] = self._bending
        return jacobian.reshape(3 * self.width, -1)

    def _values_at(self, steps: Floats) -> Floats:
        values = terms_at(steps) @ self.coordinates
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
