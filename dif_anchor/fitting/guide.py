"""Newton's step under ties that touch few parameters, from each sample's information inverted once.

Let a sample's curves have the information H and the covariance C. Split them into the touched ones T and the rest U.
With P = C[T, T]^-1, block elimination gives all that a step needs without factoring H[U, U]:

    y = C g,  for the gradient g by U, padded with zeros
    the ties' own step d solves  (sum of J' P J) d = their gradient + sum of J' P y[T]
    U moves by  y + C[:, T] P (J d - y[T])

J is the derivative of T by the ties' parameters. So each set of ties costs a matrix only as large as T.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.fitting.arrow import Arrow, Inverse, Shape, inverse
from dif_anchor.fitting.ties import Ties
from dif_anchor.model.constraints import CONFIGURAL
from dif_anchor.model.jacobian import Jacobian
from dif_anchor.model.layout import Layout


@dataclass(frozen=True, eq=False)
class Inverted:
    """Each group's (H + diag(ridge))^-1.

    H is singular in the curves of unseen items, and may be in those that even the configural model ties or fixes.
    Only they get a ridge. They are never in U, so it comes off P again.
    """

    layout: Layout
    covariances: Floats
    ridge: Floats

    @classmethod
    def of(cls, informations: Floats, layout: Layout) -> Self | None:
        """None unless they are positive definite."""
        bound = ~layout.used
        if layout.binds_curves:
            bound |= Ties.of(CONFIGURAL, layout).touched[layout.curves]
        ridge = bound * (1 + np.abs(informations.diagonal(0, 1, 2)))
        covariances = np.empty_like(informations)
        for covariance, matrix, own in zip(covariances, informations, ridge, strict=True):
            if (inverted := inverse(matrix + np.diag(own) if own.any() else matrix)) is None:
                return None
            covariance[:] = inverted
        return cls(layout, covariances, ridge)

    def under(self, ties: Ties, jacobian: Jacobian) -> "Guide | None":
        places = np.flatnonzero(ties.touched)
        curves = places[places < self.layout.mean]
        rows = self.covariances[:, curves]
        precisions = np.linalg.inv(rows[..., curves])
        unit_steps = (np.arange(self.layout.width)[:, None] == places).astype(float)
        derivatives = (jacobian @ unit_steps)[:, curves]
        pulls = precisions @ derivatives - self.ridge[:, curves, None] * derivatives
        slots = ties.shape.slots[:, places]
        free = np.unique(slots[slots < ties.size])
        shape = Shape(np.where(slots < ties.size, np.searchsorted(free, slots), -1), len(free))
        if (solve := Arrow(shape, derivatives.mT @ pulls).inverse) is None:
            return None
        # An untouched parameter is its curve, or minus that.
        signs = (jacobian.diagonal * ~ties.touched)[:, self.layout.curves]
        own_slots = np.where(signs != 0, ties.shape.slots[:, self.layout.curves], ties.size)
        return Guide(self.covariances, own_slots, signs, curves, precisions @ rows, derivatives, free, solve)


@dataclass(frozen=True, eq=False)
class Guide:
    """A `Solver`. Arrays have an entry per group."""

    covariances: Floats
    own_slots: Indices
    """Each curve's free parameter if it is in U, and else one past the last."""
    signs: Floats
    touched: Indices
    regressions: Floats
    """P C[T, :]."""
    derivatives: Floats
    free: Indices
    """The ties' parameters, among all free ones."""
    solve: Inverse

    def __call__(self, gradient: Floats) -> Floats:
        """Newton's step; or a step for each row of gradients, for one pass over the covariances."""
        gradients, shape = np.atleast_2d(gradient), self.solve.shape
        own = _with_zero(gradients)[self.own_slots] * self.signs[..., None]
        alone = self.covariances @ own
        pulls = shape.total(np.moveaxis(self.derivatives.mT @ (self.regressions @ own), -1, 0))
        of_ties = self.solve(gradients[:, self.free] + pulls)
        moved = self.derivatives @ _with_zero(of_ties)[shape.slots]
        following = alone + self.regressions.mT @ (moved - alone[:, self.touched])
        steps = np.zeros((gradients.shape[1] + 1, len(gradients)))
        steps[self.own_slots] = following * self.signs[..., None]
        steps[self.free] = of_ties.T
        return steps[:-1].T.reshape(gradient.shape)


def _with_zero(rows: Floats) -> Floats:
    """As columns, with a last entry of 0 for the slot of fixed parameters."""
    return np.vstack([rows.T, np.zeros(len(rows))])
