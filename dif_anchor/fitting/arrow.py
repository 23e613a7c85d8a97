"""The information of several samples that share some parameters.

Each sample's own parameters meet only each other and the shared ones, so the matrix has the shape of
an arrowhead. Eliminating one block after another costs time in line with the number of samples.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from dif_anchor.arrays import Floats, Indices
from dif_anchor.model.covariance import Covariance


def cholesky(matrix: Floats) -> Floats | None:
    """The lower factor, or None if the matrix is not positive definite."""
    factor: Floats
    factor, failed = lapack.dpotrf(matrix.T, lower=1)
    return None if failed or not np.isfinite(factor[-1, -1]) else factor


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
        uses = np.bincount(self.slots.ravel(), minlength=size + 1)
        uses[size] = 0
        self.shared = (uses > 1).nonzero()[0]
        own = uses[self.slots] == 1
        self.own_slots = np.where(own, slots, size)
        self.own = own.astype(float)[..., None]
        self.own_pairs = self.own * self.own.mT
        self.padding = np.eye(slots.shape[1]) * (1 - self.own)
        self.embedding = (self.slots[..., None] == self.shared).astype(float)

    def total(self, by_sample: Floats) -> Floats:
        """A gradient by the free parameters, from those by each sample's."""
        return np.asarray(np.bincount(self.slots.ravel(), by_sample.ravel(), self.size + 1)[:-1], dtype=float)


@dataclass(frozen=True, eq=False)
class Inverse:
    """`following` is how each sample's parameters follow the shared ones, and `corner` the covariance of those."""

    shape: Shape
    blocks: Floats
    following: Floats
    corner: Floats

    def __call__(self, gradient: Floats) -> Floats:
        """Newton's step."""
        shape = self.shape
        step = np.zeros(shape.size + 1)
        step[:-1] = gradient
        own = step[shape.own_slots]
        shared = self.corner @ (gradient[shape.shared] + own.ravel() @ self.following.reshape(own.size, -1))
        step[shape.slots] = (self.blocks @ own[..., None])[..., 0] + self.following @ shared
        return step[:-1]

    def covariance(self) -> Covariance:
        return Covariance(self.blocks, self.following @ self.corner, self.following)


@dataclass(frozen=True, eq=False)
class Arrow:
    """The sum of one matrix per sample, each over that sample's parameters."""

    shape: Shape
    matrices: Floats

    @cached_property
    def inverse(self) -> Inverse | None:
        """None if the sum is not positive definite."""
        return self.inverted(inverse)

    def inverted(self, invert: Callable[[Floats], Floats | None]) -> Inverse | None:
        """With each sample's own block A and its border B to the shared parameters, whose block is D:

        following = -A^-1 B,   corner = (D - sum of B' A^-1 B)^-1,   inverse = A^-1 + following corner following'.
        """
        shape = self.shape
        blocks = self.matrices * shape.own_pairs + shape.padding
        for sample, block in enumerate(blocks):
            if (inverted := invert(block)) is None:
                return None
            blocks[sample] = inverted
        blocks *= shape.own_pairs
        border = self.matrices @ shape.embedding
        following = shape.embedding - blocks @ border
        corner: Floats | None = np.empty((0, 0))
        if size := len(shape.shared):
            corner = invert(following.reshape(-1, size).T @ border.reshape(-1, size))
        return None if corner is None else Inverse(shape, blocks, following, corner)
