"""The derivative of one row of parameters by another, for all groups, without its zeros.

A parameter moves only with itself, with its item's slope, and with a few that reach the whole row, such as the mean
and the SD. So a product with the Jacobian costs a few passes over the other factor.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.model.layout import Layout

_MANY_ENTRIES = 200_000


@dataclass(frozen=True, eq=False)
class Jacobian:
    """It multiplies like samples x results x parameters. The results are a row's first columns, or all of them.

    Each array starts with rows x results, perhaps after further axes for several points at once.
    """

    layout: Layout
    diagonal: Floats
    by_slope: tuple[tuple[slice, Floats], ...]
    """Blocks of columns, the intercepts first, each with its derivatives by the slopes of its items."""
    common: slice | Indices
    by_common: Floats
    """The last axis runs over the `common` columns. A row's mean and variance have no derivatives but these."""

    @property
    def of_curves(self) -> "Jacobian":
        curves = self.layout.curves
        diagonal, by_common = self.diagonal[..., curves], self.by_common[..., curves, :]
        return Jacobian(self.layout, diagonal, self.by_slope, self.common, by_common)

    @property
    def mT(self) -> "_Transposed":  # noqa: N802
        return _Transposed(self)

    def __matmul__(self, matrices: Floats) -> Floats:
        return self._sample_by_sample(Jacobian._times, matrices)

    def transposed_times(self, matrices: Floats) -> Floats:
        return self._sample_by_sample(Jacobian._transposed_times, matrices)

    def around(self, matrices: Floats) -> Floats:
        """J' M J, for each sample's symmetric M."""
        return self._sample_by_sample(Jacobian._around, matrices)

    def _sample_by_sample(self, multiply: Callable[["Jacobian", Floats], Floats], matrices: Floats) -> Floats:
        """Large matrices go one at a time, so that the passes over each stay in the processor's cache."""
        if matrices.size < _MANY_ENTRIES or matrices.ndim != 3 or len(matrices) == 1:
            return multiply(self, matrices)
        products = (multiply(self._of_row(row), np.ascontiguousarray(own)) for row, own in enumerate(matrices))
        first = next(products)
        stacked = np.empty((len(matrices), *first.shape))
        stacked[0] = first
        for row, product in enumerate(products, start=1):
            stacked[row] = product
        return stacked

    def _of_row(self, row: int) -> "Jacobian":
        by_slope = tuple((block, derivatives[row]) for block, derivatives in self.by_slope)
        return Jacobian(self.layout, self.diagonal[row], by_slope, self.common, self.by_common[row])

    def _times(self, matrices: Floats) -> Floats:
        rows = self._by_rows(matrices)
        product = self.by_common @ rows[..., self.common, :]
        product += self.diagonal[..., None] * rows[..., : self.diagonal.shape[-1], :]
        for block, derivatives in self.by_slope:
            slopes = rows[..., self.layout.slopes, :]
            if derivatives.shape[-1] > self.layout.n_items:
                slopes = slopes.take(self.layout.owners, axis=-2)
            product[..., block, :] += derivatives[..., None] * slopes
        return self._by_samples(product)

    def _transposed_times(self, matrices: Floats) -> Floats:
        layout, rows = self.layout, self._by_rows(matrices)
        product = np.zeros((*rows.shape[:-2], layout.width, rows.shape[-1]))
        np.multiply(self.diagonal[..., None], rows, out=product[..., : rows.shape[-2], :])
        product[..., self.common, :] += self.by_common.mT @ rows
        for block, derivatives in self.by_slope:
            terms = derivatives[..., None] * rows[..., block, :]
            if derivatives.shape[-1] > layout.n_items:
                terms = np.add.reduceat(terms, layout.firsts, axis=-2)
            product[..., layout.slopes, :] += terms
        return self._by_samples(product)

    def _around(self, matrices: Floats) -> Floats:
        return self._transposed_times(np.ascontiguousarray(self._transposed_times(matrices).mT))

    def sandwich_entries(self, matrices: Floats, first: Indices, second: Indices) -> Floats:
        """Each row's (J M J')[first, second], from only the entries of its matrix M that those rest on."""
        layout, columns = self.layout, np.arange(self.layout.width)
        slopes, by_slope = np.zeros_like(columns), np.zeros(self.diagonal.shape)
        for block, derivatives in self.by_slope:
            slopes[block], by_slope[:, block] = layout.slopes.start + layout.items[block], derivatives
        # For each result, the few parameters that move it, and its derivatives by them.
        places = np.column_stack([columns, slopes, np.tile(columns[self.common], (layout.width, 1))])
        values = np.dstack([self.diagonal, by_slope, self.by_common])
        inner = matrices[:, places[first][..., :, None], places[second][..., None, :]]
        entries: Floats = np.vecdot(values[:, first], np.vecdot(inner, values[:, second, None]))
        return entries

    def _by_rows(self, matrices: Floats) -> Floats:
        """Along a covariate, one sample has the parameters of all rows."""
        if not self.layout.one_sample:
            return matrices
        n_rows = len(self.layout.seen)
        *points, n_samples, size, n_columns = matrices.shape
        return matrices.reshape(*points, n_rows, n_samples * size // n_rows, n_columns)

    def _by_samples(self, matrices: Floats) -> Floats:
        if not self.layout.one_sample:
            return matrices
        *points, n_rows, size, n_columns = matrices.shape
        return matrices.reshape(*points, 1, n_rows * size, n_columns)


@dataclass(frozen=True, eq=False)
class _Transposed:
    jacobian: Jacobian

    def __matmul__(self, matrices: Floats) -> Floats:
        return self.jacobian.transposed_times(matrices)
