"""Sparse matrices, built straight from their rows."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


class Sparse(NamedTuple):
    """SciPy would build the transpose anew for every product."""

    matrix: "csr_array[np.float64]"
    transposed: "csc_array[np.float64]"

    @classmethod
    def of(cls, sizes: Indices, columns: Indices, n_columns: int, values: Floats | None = None) -> Self:
        """From the number of entries in each row, and their columns and values, row by row. Values default to 1."""
        # Imported here because sparse matrices add to every command's start.
        from scipy.sparse import csr_array

        bounds = np.zeros(len(sizes) + 1, dtype=np.int32)
        sizes.cumsum(out=bounds[1:])
        parts = np.ones(len(columns)) if values is None else values, columns.astype(np.int32), bounds
        matrix = csr_array(parts, shape=(len(sizes), n_columns))
        return cls(matrix, matrix.T)


def flagged(flags: Flags) -> tuple[Indices, Indices]:
    """The number of flags in each row, and their columns, row by row."""
    cells = np.flatnonzero(flags)
    rows = cells // max(flags.shape[1], 1)
    return np.bincount(rows, minlength=len(flags)), cells - rows * flags.shape[1]


def unrolled(sizes: Indices) -> tuple[Indices, Indices]:
    """For rows of these sizes, each element's row and its place in that."""
    rows = np.arange(len(sizes)).repeat(sizes)
    return rows, np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]
