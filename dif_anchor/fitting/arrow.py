"""The information of several samples that share some parameters.

Each sample's own parameters meet only each other and the shared ones, so the matrix has the shape of
an arrowhead. Eliminating one block after another costs time in line with the number of samples.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.model.covariance import Covariance

# Up to this many free parameters, one factorization of the whole costs less than the bookkeeping of blocks.
_FEW_PARAMETERS = 160


def cholesky(matrix: Floats) -> Floats | None:
    """The lower factor, or None if the matrix is not positive definite."""
    factor: Floats
    factor, failed = lapack.dpotrf(matrix.T, lower=1)
    return None if failed or not math.isfinite(factor[-1, -1]) else factor


def solving(matrix: Floats) -> Callable[[Floats], Floats] | None:
    """The inverse times a vector, or times each row; None if the matrix is not positive definite."""
    factor = cholesky(matrix)
    return None if factor is None else lambda rows: lapack.dpotrs(factor, rows.T, lower=1)[0].T


def inverse(matrix: Floats) -> Floats | None:
    """The inverse, or None if the matrix is not positive definite."""
    factor = cholesky(matrix)
    if factor is None:
        return None
    root: Floats = lapack.dtrtri(factor, lower=1)[0]
    return root.T @ root


class Shape:
    """Which free parameters are shared. `slots` is samples x their parameters: its number, or below 0 if fixed."""

    def __init__(self, slots: Indices, size: int) -> None:
        self.size = size
        # Fixed parameters go to one more slot, which holds 0.
        self.slots = np.where(slots < 0, size, slots)

    @cached_property
    def _uses(self) -> Indices:
        uses = np.bincount(self.slots.ravel(), minlength=self.size + 1)
        uses[self.size] = 0
        return uses

    @cached_property
    def shared(self) -> Indices:
        return (self._uses > 1).nonzero()[0]

    @cached_property
    def own(self) -> Flags:
        own: Flags = self._uses[self.slots] == 1
        return own

    @cached_property
    def own_places(self) -> list[Indices]:
        return [flags.nonzero()[0] for flags in self.own]

    @cached_property
    def own_slots(self) -> Indices:
        """Samples x their own parameters, padded with the slot of fixed ones."""
        padded = np.full((len(self.slots), max(map(len, self.own_places))), self.size)
        for row, slots, places in zip(padded, self.slots, self.own_places, strict=True):
            row[: len(places)] = slots[places]
        return padded

    @cached_property
    def sharing(self) -> list[tuple[Indices, Indices]]:
        """For each sample, its places that hold a shared parameter, and which of `shared` those are."""
        places = (flags.nonzero()[0] for flags in ~self.own & (self.slots < self.size))
        return [(own, self.shared.searchsorted(slots[own])) for own, slots in zip(places, self.slots, strict=True)]

    def total(self, by_sample: Floats) -> Floats:
        """A gradient by the free parameters, from those by each sample's. Axes before those two are kept."""
        if by_sample.ndim > 2:
            return np.array([self.total(each) for each in by_sample])
        return np.asarray(np.bincount(self.slots.ravel(), by_sample.ravel(), self.size + 1)[:-1], dtype=float)

    def whole(self, matrices: Floats) -> Floats:
        """The same for a matrix."""
        total = np.bincount(self._cells, matrices.ravel(), (self.size + 1) ** 2)
        return np.asarray(total.reshape(self.size + 1, -1)[:-1, :-1], dtype=float)

    @cached_property
    def _cells(self) -> Indices:
        cells: Indices = self.slots[:, :, None] * (self.size + 1) + self.slots[:, None, :]
        return cells.ravel()

    def shared_rows(self, sample: int, matrix: Floats) -> Floats:
        """`shared` x columns, from the sample's parameters x columns."""
        places, shared = self.sharing[sample]
        rows = np.zeros((len(self.shared), matrix.shape[-1]))
        if len(self.slots) > 1:
            rows[shared] = matrix[places]
        else:
            # The one sample of a covariate holds each of them twice.
            np.add.at(rows, shared, matrix[places])
        return rows


@dataclass(frozen=True, eq=False)
class Inverse:
    """`following` is how each sample's own parameters follow the shared ones, and `corner` the covariance of those.

    `blocks` and `following` go by `Shape.own_slots`.
    """

    shape: Shape
    blocks: Floats
    following: Floats
    corner: Floats

    def __call__(self, gradient: Floats) -> Floats:
        """Newton's step; or a step for each row of gradients."""
        shape, gradients = self.shape, np.atleast_2d(gradient).T
        steps = np.zeros((shape.size + 1, gradients.shape[1]))
        steps[:-1] = gradients
        own = steps[shape.own_slots]
        shared = self.corner @ (gradients[shape.shared] + (self.following.mT @ own).sum(axis=0))
        steps[shape.own_slots] = self.blocks @ own + self.following @ shared
        steps[shape.shared] = shared
        return steps[:-1].T.reshape(gradient.shape)

    def covariance(self) -> Covariance:
        """Of all of each sample's parameters."""
        n_samples, width = self.shape.slots.shape
        blocks = np.zeros((n_samples, width, width))
        left, right = (np.zeros((n_samples, width, len(self.corner))) for _ in range(2))
        for sample, (own, (places, shared)) in enumerate(zip(self.shape.own_places, self.shape.sharing, strict=True)):
            blocks[sample][own[:, None], own] = self.blocks[sample, : len(own), : len(own)]
            right[sample, own] = following = self.following[sample, : len(own)]
            right[sample, places, shared] = 1
            left[sample, own] = following @ self.corner
            left[sample, places] = self.corner[shared]
        return Covariance(blocks, left, right)


@dataclass(frozen=True, eq=False)
class Arrow:
    """The sum of one matrix per sample, each over that sample's parameters."""

    shape: Shape
    matrices: Floats

    @property
    def is_small(self) -> bool:
        return 0 < self.shape.size <= _FEW_PARAMETERS

    @cached_property
    def solver(self) -> Callable[[Floats], Floats] | None:
        """What `inverse` does to gradients, by the cheapest way."""
        return solving(self.shape.whole(self.matrices)) if self.is_small else self.inverse

    @cached_property
    def inverse(self) -> Inverse | None:
        """None if the sum is not positive definite."""
        return self.inverted(inverse)

    def inverted(self, invert: Callable[[Floats], Floats | None]) -> Inverse | None:
        """With each sample's own block A and its border B to the shared parameters, whose block is D:

        following = -A^-1 B,   corner = (D - sum of B' A^-1 B)^-1,   inverse = A^-1 + following corner following'.
        """
        shape = self.shape
        complement = np.zeros((len(shape.shared), len(shape.shared)))
        n_samples, most = shape.own_slots.shape
        blocks, following = np.zeros((n_samples, most, most)), np.zeros((n_samples, most, len(shape.shared)))
        for sample, own in enumerate(shape.own_places):
            borders = shape.shared_rows(sample, self.matrices[sample]).T
            complement += shape.shared_rows(sample, borders)
            if not len(own):
                continue
            if (inverted := invert(self.matrices[sample].take(own, axis=0).take(own, axis=1))) is None:
                return None
            blocks[sample, : len(own), : len(own)] = inverted
            border = borders[own]
            following[sample, : len(own)] = moved = -(inverted @ border)
            complement += border.T @ moved
        corner = invert(complement) if len(complement) else complement
        return None if corner is None else Inverse(shape, blocks, following, corner)
