"""The information lost by not knowing z in a long test with gaps, where posteriors are narrow.

Let q_0 = 1, q_1, ... be the polynomials that are orthonormal under a person's posterior. By Parseval's identity, the
posterior covariance of the person's score s(z) is

    sum over k > 0 of c_k c_k',    with the *terms* c_k = E[q_k(z) s(z)].

Across a narrow posterior the score is almost a straight line, so a few terms hold it all. What they leave is itself a
covariance, whose trace, E|s|^2 - sum of |c_k|^2, is known and bounds the error. Those for whom it stays too large get
one term for each node, sqrt(w(z)) (s(z) - c_0), which is exact.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Floats, Indices

# The variance that may be left out, for each entry of a person's score. An entry's information is about 0.2.
_TOLERANCE = 4e-10
# Each is tried on those who need more terms than the one before.
_DEGREES = (8, 14)
_PERSONS_AT_ONCE = 512
_FEW_ENTRIES = 40
# So many floats stay in the processor's cache.
_CACHED = 80_000
# Adding a product into its place in a matrix takes as long as so many products in a Gram matrix.
SCATTER_COST = 20
# A Gram matrix of fewer rows spends much of its time on being mirrored and added.
_ROWS_AT_ONCE = 2000
_ADD = {1: np.add, -1: np.subtract}


class _Terms(NamedTuple):
    """Of some persons, each scaled by the root of its count."""

    places: Indices
    """Persons x entries: their parameters."""
    values: Floats
    """Persons x terms x entries."""
    needed: Indices
    """How many terms each needs."""
    n_leading: int
    """So many of them are large."""


class Covariances:
    """Adds up each person's count times the posterior covariance of their score.

    A score's entries are rows of `table`, whose places `parameters` gives, in rising order. The last row is 0, and
    fills up short scores.
    """

    def __init__(self, table: Floats, parameters: Indices, nodes: Floats) -> None:
        self._table, self._parameters, self._nodes = table, parameters, nodes
        # Only its upper triangle holds.
        self._total = np.zeros((parameters[-1] + 1,) * 2)
        self._waiting: defaultdict[tuple[int, type], list[Floats]] = defaultdict(list)

    def add(self, entries: Indices, counts: Floats, window: slice, weights: Floats) -> None:
        """`entries` is persons x rows of the table, and `weights` persons x the window's nodes."""
        table, nodes = np.ascontiguousarray(self._table[:, window]), self._nodes[window]
        sizes = np.count_nonzero(entries < len(table) - 1, axis=1)
        order = sizes.argsort(kind="stable")
        # At a covariate's knots, some counts are negative.
        for sign in (1, -1):
            persons = order[(sign * counts[order] > 0) & (sizes[order] > 0)]
            for degree in (*_DEGREES, None):
                wide = [persons[:0]]
                for own in _batches(persons, sizes):
                    rows = entries[own, : sizes[own[-1]]]
                    values, needed = _terms(table, rows, weights[own], nodes, degree)
                    values *= np.sqrt(sign * counts[own, None, None])
                    wide.append(own[needed < 0])
                    few = SCATTER_COST * rows.shape[1] ** 2 < self._total.size
                    add = self._add_scattered if few else self._add_as_rows
                    add(_Terms(self._parameters.take(rows), values, needed, 1 if degree else len(nodes)), sign)
                persons = np.concatenate(wide)

    def total(self) -> Floats:
        for sign, precision in list(self._waiting):
            self._add_gram(sign, precision)
        total = self._total[:-1, :-1]
        return np.where(np.tri(len(total), dtype=bool), total.T, total)

    def _add_scattered(self, terms: _Terms, sign: int) -> None:
        """Each person's own small matrix, in strips from the diagonal on."""
        n_persons, n_entries = terms.places.shape
        height = -(-n_entries // 4)
        step = max(_CACHED // (2 * height * n_entries), 1)
        for first in range(0, n_persons, step):
            own, values = terms.places[first : first + step], terms.values[first : first + step]
            for low in range(0, n_entries, height):
                products = values[..., low : low + height].mT @ values[..., low:]
                cells = len(self._total) * own[:, low : low + height, None] + own[:, None, low:]
                _ADD[sign].at(self._total.ravel(), cells.ravel(), products.ravel())

    def _add_as_rows(self, terms: _Terms, sign: int) -> None:
        """Each term as a dense row. After the leading ones they are so small that single precision serves."""
        persons, degrees = (np.arange(terms.values.shape[1]) < terms.needed[:, None]).nonzero()
        leading = degrees < terms.n_leading
        for own, precision in ((leading, np.float64), (~leading, np.float32)):
            rows: Floats = np.zeros((np.count_nonzero(own), len(self._total)), dtype=precision)
            cells = terms.places[persons[own]] + len(self._total) * np.arange(len(rows))[:, None]
            rows.ravel()[cells] = terms.values[persons[own], degrees[own]]
            self._waiting[sign, precision].append(rows)
            if sum(map(len, self._waiting[sign, precision])) >= _ROWS_AT_ONCE:
                self._add_gram(sign, precision)

    def _add_gram(self, sign: int, precision: type) -> None:
        rows = np.concatenate(self._waiting.pop((sign, precision)))
        _ADD[sign](self._total, rows.T @ rows, out=self._total)


def _batches(persons: Indices, sizes: Indices) -> Iterator[Indices]:
    """From persons in the order of their sizes. All of a batch are filled up to its last, so it ends at a leap."""
    while len(persons):
        n_alike = np.searchsorted(sizes[persons], 2 * sizes[persons[0]] + _FEW_ENTRIES)
        length = -(-n_alike // -(-n_alike // _PERSONS_AT_ONCE))
        yield persons[:length]
        persons = persons[length:]


def _terms(table: Floats, rows: Indices, weights: Floats, nodes: Floats, degree: int | None) -> tuple[Floats, Indices]:
    """Persons x terms x entries, and how many terms each needs. Where the degree is too low, they are 0 and -1."""
    if degree is None:
        scores = table.take(rows, axis=0).mT
        scores -= weights[:, None] @ scores
        scores *= np.sqrt(weights)[..., None]
        return scores, np.full(len(rows), len(nodes))
    values, left = _series(table, rows, weights, nodes, degree)
    needed = np.count_nonzero(left > _TOLERANCE * rows.shape[1], axis=1)
    values[needed > degree] = 0
    needed[needed > degree] = -1
    return values[:, 1 : max(needed.max(), 0) + 1], needed


def _series(table: Floats, entries: Indices, weights: Floats, nodes: Floats, degree: int) -> tuple[Floats, Floats]:
    """Persons x terms x entries, from c_0 on; and persons x terms of the variance that is left after each."""
    n_persons, n_entries = entries.shape
    basis = _weighted_polynomials(np.ascontiguousarray(weights.T), nodes, degree)
    basis = np.ascontiguousarray(basis.reshape(-1, n_persons).T).reshape(n_persons, degree + 1, -1)
    values, squares = np.empty((n_persons, degree + 1, n_entries)), np.empty(weights.shape)
    step = max(_CACHED // (n_entries * len(nodes)), 1)
    for first in range(0, n_persons, step):
        own = slice(first, first + step)
        scores = table.take(entries[own], axis=0)
        np.matmul(basis[own], scores.mT, out=values[own])
        np.matmul(np.ones(n_entries), np.square(scores, out=scores), out=squares[own])
    return values, np.vecdot(squares, weights)[:, None] - np.vecdot(values, values).cumsum(axis=1)


def _weighted_polynomials(weights: Floats, nodes: Floats, degree: int) -> Floats:
    """Degrees x nodes x persons of w q_k, by Stieltjes's recurrence b_k q_k = (z - a_k) q_(k-1) - b_(k-1) q_(k-2)."""
    # It runs on sqrt(w) q_k, whose sums of squares are the norms. The last stands for degree -1.
    values = np.zeros((degree + 2, *weights.shape))
    roots = np.sqrt(weights, out=values[0]).copy()
    norms = np.zeros(weights.shape[1])
    for k in range(1, degree + 1):
        new = np.multiply(values[k - 1], nodes[:, None], out=values[k])
        new -= np.einsum("np,np->p", new, values[k - 1]) * values[k - 1]
        new -= norms * values[k - 2]
        norms = np.sqrt(np.einsum("np,np->p", new, new))
        new *= 1 / (norms + 1e-100)
    values *= roots
    return values[:-1]
