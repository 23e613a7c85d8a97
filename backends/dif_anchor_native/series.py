"""The information lost by not knowing z in a long test with gaps, where posteriors are narrow.

Let q_0 = 1, q_1, ... be the polynomials that are orthonormal under a person's posterior. By Parseval's identity, the
posterior covariance of the person's score s(z) is

    sum over k > 0 of c_k c_k',    with the *terms* c_k = E[q_k(z) s(z)].

Across a narrow posterior the score is almost a straight line, so a few terms hold it all. What they leave is itself a
covariance, whose trace, E|s|^2 - sum of |c_k|^2, is known and bounds the error. Those for whom it stays too large get
one term for each node, sqrt(w(z)) (s(z) - c_0), which is exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Floats, Indices

# The variance that may be left out, for each entry of a person's score. An entry's information is about 0.2.
_TOLERANCE = 4e-10
# Those who need more terms than the one are tried with the other.
_DEGREES = (7, 13)
_PERSONS_AT_ONCE = 512
# So many floats stay in the processor's cache.
_CACHED = 80_000
# Adding a product into its place in a matrix takes as long as so many products in a Gram matrix.
_SCATTER_COST = 20


class _Terms(NamedTuple):
    """Of some persons, each scaled by the root of its count."""

    persons: Indices
    values: Floats
    """Persons x terms x entries."""
    needed: Indices
    """How many terms each needs."""
    n_leading: int
    """So many of them are large."""


def add_covariances(
    total: Floats, table: Floats, entries: Indices, parameters: Indices, weights: Floats, nodes: Floats, counts: Floats
) -> None:
    """Add each person's count times the posterior covariance of their score. Only the upper triangle holds.

    `entries` gives the rows of `table` that make up each score, and `parameters` each row's place in `total`, in
    rising order. `weights` is persons x nodes.
    """
    add = _add_scattered if _SCATTER_COST * entries.shape[1] ** 2 < total.size else _add_grams
    table = np.ascontiguousarray(table)
    # At a covariate's knots, some counts are negative.
    for sign in (1, -1):
        persons = np.flatnonzero(sign * counts > 0)
        for terms in _terms(table, entries, weights, nodes, np.abs(counts), persons):
            add(total, parameters.take(entries[terms.persons]), terms, sign)


def _terms(
    table: Floats, entries: Indices, weights: Floats, nodes: Floats, counts: Floats, persons: Indices
) -> Iterator[_Terms]:
    for degree in _DEGREES:
        wide = [persons[:0]]
        for own in _batches(persons):
            values, left = _series(table, entries[own], weights[own], nodes, degree)
            needed = np.count_nonzero(left > _TOLERANCE * entries.shape[1], axis=1)
            done = needed <= degree
            wide.append(own[~done])
            if done.any():
                values = values[done, 1 : needed[done].max() + 1]
                values *= np.sqrt(counts[own[done], None, None])
                yield _Terms(own[done], values, needed[done], 1)
        persons = np.concatenate(wide)
    for own in _batches(persons):
        scores = table.take(entries[own], axis=0).mT
        scores -= weights[own, None] @ scores
        scores *= np.sqrt(weights[own] * counts[own, None])[..., None]
        yield _Terms(own, scores, np.full(len(own), len(nodes)), len(nodes))


def _batches(persons: Indices) -> list[Indices]:
    return np.array_split(persons, -(-len(persons) // _PERSONS_AT_ONCE)) if len(persons) else []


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


def _add_scattered(total: Floats, places: Indices, terms: _Terms, sign: int) -> None:
    """Each person's own small matrix, in strips from the diagonal on."""
    n_entries = places.shape[1]
    height = -(-n_entries // 4)
    step = max(_CACHED // (2 * height * n_entries), 1)
    for first in range(0, len(places), step):
        own, values = places[first : first + step], terms.values[first : first + step]
        for low in range(0, n_entries, height):
            products = values[..., low : low + height].mT @ values[..., low:]
            cells = len(total) * own[:, low : low + height, None] + own[:, None, low:]
            (np.add if sign > 0 else np.subtract).at(total.ravel(), cells.ravel(), products.ravel())


def _add_grams(total: Floats, places: Indices, terms: _Terms, sign: int) -> None:
    """Each term as a dense row. After the leading ones they are so small that single precision keeps `_TOLERANCE`."""
    persons, degrees = (np.arange(terms.values.shape[1]) < terms.needed[:, None]).nonzero()
    leading = degrees < terms.n_leading
    for own, precision in ((leading, np.float64), (~leading, np.float32)):
        rows: Floats = np.zeros((np.count_nonzero(own), len(total)), dtype=precision)
        cells = places[persons[own]] + len(total) * np.arange(len(rows))[:, None]
        rows.ravel()[cells] = terms.values[persons[own], degrees[own]]
        (np.add if sign > 0 else np.subtract)(total, rows.T @ rows, out=total)
