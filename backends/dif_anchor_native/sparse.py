"""Sparse matrices, built straight from their rows."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from dif_anchor.arrays import Floats, Indices

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

Sparse: TypeAlias = "csr_array[np.float64]"


def by_rows(sizes: Indices, columns: Indices, n_columns: int, values: Floats | None = None) -> Sparse:
    """From the number of entries in each row, and their columns and values, row by row. The values default to 1."""
    # Imported here because sparse matrices add to every command's start.
    from scipy.sparse import csr_array

    bounds = np.zeros(len(sizes) + 1, dtype=np.int32)
    sizes.cumsum(out=bounds[1:])
    parts = np.ones(len(columns)) if values is None else values, columns.astype(np.int32, copy=False), bounds
    return csr_array(parts, shape=(len(sizes), n_columns))


class Ones(NamedTuple):
    """A sparse matrix of 0 and 1. SciPy would build its transpose anew for every product."""

    matrix: Sparse
    transposed: "csc_array[np.float64]"

    @classmethod
    def of(cls, sizes: Indices, columns: Indices, n_columns: int) -> "Ones":
        matrix = by_rows(sizes, columns, n_columns)
        return cls(matrix, matrix.T)

    def take(self, rows: Indices) -> "Ones":
        matrix = self.matrix[rows]
        return Ones(matrix, matrix.T)


def unrolled(sizes: Indices) -> tuple[Indices, Indices]:
    """For rows of these sizes, each element's row and its place in that."""
    rows = np.arange(len(sizes)).repeat(sizes)
    return rows, np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]
