"""Which lines each person met or got right, where those are few."""

from typing import TYPE_CHECKING, Self

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class SparseIncidence:
    """Lines x persons, as 0 and 1: a product of sparse factors, which multiplies like an array from either side."""

    # So that an array on the left leaves the product to this class.
    __array_ufunc__ = None

    def __init__(self, *factors: Flags) -> None:
        self.shape = len(factors[0]), factors[-1].shape[1]
        self._factors = [_compressed(factor) for factor in factors]
        # SciPy would build these anew for every product from the left.
        self._transposed = [factor.T for factor in self._factors]

    @classmethod
    def by_items(cls, flags: Flags, owners: Indices) -> Self:
        """As (lines x sets) (sets x persons), for the sets of one item's lines that occur.

        A person then has one entry for an item, however many of its lines are flagged.
        """
        items = np.unique(owners)
        if len(items) == len(owners):
            return cls(flags)
        members, holders = [], []
        for item in items:
            own = owners == item
            bits = 2 ** np.arange(np.count_nonzero(own))
            # Each person's set, as a binary number.
            codes = bits @ flags[own]
            sets = np.unique(codes[codes > 0])
            lines = np.zeros((len(owners), len(sets)), dtype=bool)
            lines[own] = bits[:, None] & sets
            members.append(lines)
            holders.append(codes == sets[:, None])
        return cls(np.hstack(members), np.vstack(holders))

    def __matmul__(self, other: Floats) -> Floats:
        for factor in reversed(self._factors):
            other = factor @ other
        return other

    def __rmatmul__(self, other: Floats) -> Floats:
        product = other.T
        for factor in self._transposed:
            product = factor @ product
        return product.T


def _compressed(flags: Flags) -> "csc_array[np.float64]":
    # Imported here because sparse matrices add to every command's start.
    from scipy.sparse import csc_array

    return csc_array(flags).astype(np.float64)
