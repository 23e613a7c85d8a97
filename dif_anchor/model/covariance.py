"""A covariance over all groups' parameters that grows only in line with the number of groups."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from dif_anchor.arrays import Floats, Indices

_SINGULAR = 1e-12
_ROUNDING = 1e-9

Entries: TypeAlias = Callable[[Indices, Indices], Floats]


class LinearMap(Protocol):
    """A matrix for each group, or whatever multiplies like that."""

    def __matmul__(self, matrices: Floats, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class SparseMap:
    """A `LinearMap` with few entries in each row. Both arrays are groups x rows x that number."""

    columns: Indices
    entries: Floats

    @classmethod
    def of(cls, matrices: Floats) -> Self:
        """From a matrix for each group, or one for all."""
        stack = matrices.reshape(-1, *matrices.shape[-2:])
        zero = stack == 0
        columns = zero.argsort(axis=2, kind="stable")[..., : max((~zero).sum(axis=2).max(), 1)]
        return cls(columns.copy(), np.take_along_axis(stack, columns, axis=2))

    def __matmul__(self, matrices: Floats) -> Floats:
        groups = np.arange(len(matrices))[:, None]
        product: Floats = self.entries[..., :1] * matrices[groups, self.columns[..., 0]]
        for at in range(1, self.columns.shape[2]):
            product += self.entries[..., at, None] * matrices[groups, self.columns[..., at]]
        return product


@dataclass(frozen=True, eq=False)
class Covariance:
    """Between groups g and h it is `left[g] @ right[h].T`, and within a group that plus `blocks[g]`.

    Groups depend on each other only through tied parameters, shared units or replicates, so the two
    factors are narrow. `numpy.asarray` gives the whole matrix, group by group.
    """

    blocks: Floats
    left: Floats
    right: Floats

    @classmethod
    def of(cls, matrix: Floats, n_groups: int) -> Self:
        size = len(matrix)
        width = size // n_groups
        factors = (factor.reshape(n_groups, width, size) for factor in (matrix, np.eye(size)))
        return cls(np.zeros((n_groups, width, width)), *factors)

    @classmethod
    def apart(cls, blocks: Floats) -> Self:
        """Of independent groups."""
        return cls(blocks, blocks[..., :0], blocks[..., :0])

    @classmethod
    def summed(cls, deviations: Floats) -> Self:
        """The summed outer products of deviations, given as any number x groups x parameters."""
        factor = np.ascontiguousarray(np.moveaxis(deviations, 0, -1))
        return cls(np.zeros((*factor.shape[:2], factor.shape[1])), factor, factor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        (n_groups, width, _), groups = self.blocks.shape, np.arange(len(self.blocks))
        matrix = _rows(self.left) @ _rows(self.right).T
        matrix.reshape(n_groups, width, n_groups, width)[groups, :, groups] += self.blocks
        return matrix

    @cached_property
    def within(self) -> Floats:
        """Groups x parameters x parameters."""
        within = self.left @ self.right.mT
        within += self.blocks
        return within

    def entries(self, first: Indices, second: Indices) -> Floats:
        """`within[:, first, second]`, without forming the rest."""
        factors = zip(self.left, self.right, strict=True)
        entries: Floats = np.array([np.vecdot(left[first], right[second]) for left, right in factors])
        return entries + self.blocks[:, first, second]

    @cached_property
    def variances(self) -> Floats:
        """Groups x parameters."""
        variances: Floats = self.blocks.diagonal(0, 1, 2) + np.vecdot(self.left, self.right)
        return variances

    def with_reference(self, column: int) -> Floats:
        """Groups x parameters: the covariance with one of the reference's parameters."""
        covariances: Floats = self.left @ self.right[0, column]
        covariances[0] += self.blocks[0, column]
        return covariances

    def restricted(self, columns: slice | Indices) -> "Covariance":
        """Of those of each group's parameters."""
        return Covariance(self.blocks[:, columns][..., columns], self.left[:, columns], self.right[:, columns])

    def transformed(self, own: LinearMap) -> "Covariance":
        """The covariance of `own[g] @ x[g]`. One matrix serves for all groups."""
        left = own @ self.left
        return Covariance(own @ (own @ self.blocks).mT, left, left if self.right is self.left else own @ self.right)

    def of_contrasts(self, own: Floats, of_reference: Floats) -> "Covariance":
        """The covariance of `own[g] @ x[g] + of_reference[g] @ x[0]` over the focal groups."""
        moved = self.transformed(own)
        # The reference's own block now reaches every group, so it moves into the factors.
        reach = np.broadcast_to(of_reference, (*moved.blocks.shape[:2], self.blocks.shape[1]))[1:]
        return Covariance(
            moved.blocks[1:],
            np.concatenate([moved.left[1:] + reach @ self.left[0], reach @ self.blocks[0]], axis=2),
            np.concatenate([moved.right[1:] + reach @ self.right[0], reach], axis=2),
        )

    def following(self, columns: slice | Indices, derivatives: Floats) -> "Covariance":
        """The covariance of `x[g] + derivatives[g] @ x[0][columns]`.

        With D the derivatives, S the reference's block at those columns, and K all its covariances with them, the
        blocks gain D S D' + K D' + D K'.
        """
        crossed = np.zeros(derivatives.shape)
        crossed[0] = self.blocks[0][:, columns]
        left = [self.left + derivatives @ self.left[0, columns], derivatives @ crossed[0, columns] + crossed]
        right = [self.right + derivatives @ self.right[0, columns], derivatives]
        return Covariance(self.blocks, np.dstack([*left, derivatives]), np.dstack([*right, crossed]))

    def plus(self, other: "Covariance", factor: float = 1.0) -> "Covariance":
        """This matrix plus a multiple of another."""
        return Covariance(
            self.blocks + factor * other.blocks,
            np.concatenate([self.left, factor * other.left], axis=2),
            np.concatenate([self.right, other.right], axis=2),
        )

    def with_one_factor(self) -> "Covariance":
        """The same matrix with `left` equal to `right`, as narrow as can be."""
        if np.array_equal(self.left, self.right):
            return self
        basis, triangle = np.linalg.qr(_rows(self.left))
        variances, axes = np.linalg.eigh(triangle @ (_rows(self.right).T @ basis))
        blocks, axes = self.blocks, basis @ axes
        if variances[0] < -_ROUNDING * np.abs(variances).max():
            # The part beyond the blocks is no covariance by itself, as in a sandwich over shared parameters.
            variances, axes = np.linalg.eigh(np.asarray(self))
            blocks = np.zeros_like(blocks)
        kept = variances > _SINGULAR * variances[-1]
        factor = (axes[:, kept] * np.sqrt(variances[kept])).reshape(*blocks.shape[:2], -1)
        return Covariance(blocks, factor, factor)

    def around(self, meat: "Covariance") -> "Covariance":
        """The sandwich: this matrix, times the meat, times this matrix."""
        pulled = meat.blocks @ self.right
        cross, core = self.blocks @ pulled, _rows(self.right).T @ _rows(pulled)
        return Covariance(
            self.blocks @ meat.blocks @ self.blocks,
            np.concatenate([cross + self.left @ core, self.left, self._times(meat.left)], axis=2),
            np.concatenate([self.left, cross, self._times(meat.right)], axis=2),
        )

    def product_traces(self, other: "Covariance") -> tuple[float, float]:
        """The traces of this matrix times another, and of that product's square, without forming either.

        The product is D + U W' with blocks D, so they are tr D + tr W'U, and tr D^2 + 2 tr W'DU + tr (W'U)^2.
        """
        blocks = self.blocks @ other.blocks
        left = np.concatenate([self._times(other.left), self.left], axis=2)
        right = np.concatenate([other.right, other.blocks @ self.right], axis=2)
        core = _rows(right).T @ _rows(left)
        trace = np.trace(blocks, axis1=1, axis2=2).sum() + np.trace(core)
        of_square = (blocks * blocks.mT).sum() + 2 * (right * (blocks @ left)).sum() + (core * core.T).sum()
        return float(trace), float(of_square)

    def distance(self, gaps: Floats) -> float:
        """Wald's statistic of groups x gaps; NaN if the covariance is singular, as with too few units."""
        if len(gaps) == 1 or not _regular(np.linalg.eigvalsh(self.blocks)):
            if not self.blocks.any() and self.left.shape[2] < gaps.size:
                return math.nan
            variances, axes = np.linalg.eigh(np.asarray(self))
            return float(((gaps.ravel() @ axes) ** 2 / variances).sum()) if _regular(variances) else math.nan
        # Woodbury's identity, which inverts only the blocks and a matrix as wide as the factors.
        solved = _rows(np.linalg.solve(self.blocks, np.concatenate([gaps[..., None], self.left], axis=2)))
        plain, reached = gaps.ravel() @ solved, _rows(self.right).T @ solved
        return float(plain[0] - plain[1:] @ np.linalg.solve(np.eye(len(reached)) + reached[:, 1:], reached[:, 0]))

    @cached_property
    def factor(self) -> Floats:
        """One factor that serves as both `left` and `right`. A configural fit's covariance has one."""
        if np.array_equal(self.left, self.right):
            return self.left
        return root(_rows(self.left) @ _rows(self.right).T).reshape(*self.blocks.shape[:2], -1)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        """Normal errors of a configural fit, as n x groups x parameters."""
        # The symmetric root times the draws, without forming that root.
        variances, axes = np.linalg.eigh(self.blocks)
        along_axes = axes.mT @ rng.standard_normal((*self.blocks.shape[:2], n))
        own = axes @ (np.sqrt(variances.clip(0))[..., None] * along_axes)
        return np.moveaxis(own + self.factor @ rng.standard_normal((self.factor.shape[2], n)), -1, 0)

    def _times(self, columns: Floats) -> Floats:
        return self.blocks @ columns + self.left @ (_rows(self.right).T @ _rows(columns))


@dataclass(frozen=True, eq=False)
class PendingCovariance:
    """A large covariance, of which only the part for each group's mean, variance and any curvature is at hand."""

    moments: Covariance
    whole: Callable[[], Covariance]
    entries: Entries | None = None
    """`Covariance.entries`, if there is a shorter way to those than through the whole."""
    bulky: bool = False
    """Whether it holds large matrices of its own, so that a result should take its entries now and let it go."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self.whole())


def root(matrices: Floats) -> Floats:
    """The symmetric root of covariances, singular or not. Unlike other roots, it follows any reordering."""
    variances, axes = np.linalg.eigh(matrices)
    roots: Floats = axes * np.sqrt(variances.clip(0))[..., None, :] @ axes.mT
    return roots


def _rows(stacked: Floats) -> Floats:
    return stacked.reshape(stacked.shape[0] * stacked.shape[1], stacked.shape[2])


def _regular(variances: np.ndarray) -> bool:
    return bool((variances[..., 0] > _SINGULAR * variances[..., -1]).all())
