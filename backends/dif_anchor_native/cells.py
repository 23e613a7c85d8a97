"""The answers of persons with gaps as sparse matrices, so that a pass costs in proportion to the answers given.

A *state* is one score on one item, or a gap in it. A *cell* is a state for each of a few neighbouring items, a *block*.
Whatever is a sum over a person's lines is then a sum over few cells:

    persons x nodes = (persons x cells) (cells x states) (states x rows) (rows x nodes).

The rows are each line as met, each line as right, and last one that everybody has once.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor_native.sparse import Ones, unrolled

# A cell's row of the tables costs as much as so many persons who have it.
_CELL_COST = 25
_ORDERING_ROUNDS = 2
# More bands have narrower windows, but each has its overhead. A large one would not fit the processor's cache.
_BAND_COST = 4000
_FEWEST_IN_BAND, _MOST_IN_BAND = 120, 1500
_SCOUTS_PER_BAND = 8


class States(NamedTuple):
    """They are numbered item by item, among the items that somebody answered."""

    of_patterns: Scores
    """Items x patterns, counted from each item's first."""
    firsts: Indices
    items: Indices
    scores: Indices
    rows: Ones


class Band(NamedTuple):
    patterns: Indices
    cells: Ones


class Cells:
    """The patterns by cells, in *bands* of like ability. A band's *scouts* are a few of it, from end to end."""

    def __init__(self, states: States) -> None:
        self._rows = states.rows
        self.patterns, self._states, self.n_first = _in_blocks(states)
        order = self._abilities(states).argsort()
        parts = [order[low:high] for low, high in pairwise(_cuts(len(order), self.patterns.matrix.nnz))]
        self.bands = [Band(part, self.patterns.take(part)) for part in parts]
        along = np.linspace(0, 1, _SCOUTS_PER_BAND)
        scouts = np.concatenate([part[(along * (len(part) - 1)).astype(int)] for part in parts])
        self.scouts = self.patterns.take(scouts)

    def from_rows(self, of_rows: Floats) -> Floats:
        """For each cell, the sum over its rows."""
        sums: Floats = self._states.matrix @ (self._rows.matrix @ of_rows)
        return sums

    def to_rows(self, of_cells: Floats) -> Floats:
        """For each row, the sum over the cells that have it."""
        sums: Floats = self._rows.transposed @ (self._states.transposed @ of_cells)
        return sums

    def totals(self, counts: Floats) -> Floats:
        """Right answers to each line, for a row of counts or several."""
        return self.to_rows(self.patterns.transposed @ counts.T)[self._rows.matrix.shape[1] // 2 : -1].T

    def most(self, of_lines: Floats) -> float:
        """The largest sum over the lines that anybody met."""
        of_rows = np.concatenate([of_lines, np.zeros(len(of_lines) + 1)])
        return float((self.patterns.matrix @ self.from_rows(of_rows)).max())

    def _abilities(self, states: States) -> Floats:
        """Rough factor scores, from the answers alone. Only speed depends on them."""

        def by_states(of_patterns: Floats) -> Floats:
            sums: Floats = self._states.transposed @ (self.patterns.transposed @ of_patterns) * given
            return sums

        def by_patterns(of_states: Floats) -> Floats:
            sums: Floats = self.patterns.matrix @ (self._states.matrix @ (of_states * given))
            return sums

        def item_means(sums: Floats) -> Floats:
            means: Floats = np.bincount(states.items, sums) / takers
            return means[states.items]

        given = states.scores != NO_RESPONSE
        counts = by_states(np.ones(states.of_patterns.shape[1]))
        takers = np.bincount(states.items, counts).clip(1)
        residuals = states.scores - item_means(counts * states.scores)
        residuals /= np.sqrt(item_means(counts * residuals**2)) + 1e-9
        loadings = np.ones(len(residuals))
        for _ in range(_ORDERING_ROUNDS):
            sums = by_patterns(loadings * residuals)
            loadings = item_means(by_states(sums / (sums.std() + 1e-9)) * residuals)
        abilities: Floats = by_patterns(loadings * residuals) / (1 + by_patterns(loadings**2))
        return abilities


def _in_blocks(states: States) -> tuple[Ones, Ones, int]:
    """Patterns x cells, cells x states, and the size of the first block, in which every pattern has a cell."""
    sizes, n_patterns = np.bincount(states.items), states.of_patterns.shape[1]
    has_gaps = states.scores[states.firsts] == NO_RESPONSE
    gap_shares = np.count_nonzero(states.of_patterns == 0, axis=1) / n_patterns * has_gaps
    starts = _block_starts(sizes.tolist(), gap_shares.tolist(), n_patterns)
    widths, n_cells = np.diff(starts, append=len(sizes)), np.multiply.reduceat(sizes, starts)

    # Within its block, a cell is a number with a digit for each item.
    codes = states.of_patterns[starts].astype(np.int32)
    units = np.ones(len(sizes), dtype=np.int32)
    for place in range(1, widths.max()):
        items = starts[widths > place] + place
        units[items] = units[items - 1] * sizes[items - 1]
        codes[widths > place] += units[items, None] * states.of_patterns[items]
    block_of, code_of = unrolled(n_cells)
    cells, places = unrolled(widths[block_of])
    items = starts[block_of[cells]] + places
    digits = code_of[cells] // units[items] % sizes[items]
    of_cells = Ones.of(widths[block_of], states.firsts[items] + digits, len(states.items))

    # A block of nothing but gaps adds nothing.
    kept = codes >= np.logical_and.reduceat(has_gaps, starts)[:, None]
    kept[0] = True
    codes += (n_cells.cumsum() - n_cells).astype(np.int32)[:, None]
    of_patterns = Ones.of(kept.sum(axis=0), codes.T.ravel().compress(kept.T.ravel()), len(block_of))
    return of_patterns, of_cells, int(n_cells[0])


def _block_starts(sizes: list[int], gap_shares: list[float], n_patterns: int) -> Indices:
    """A block takes in the next item if that lowers the cost per item: of its cells, and of those who answered any."""

    def cost(n_cells: int, empty_share: float) -> float:
        return _CELL_COST * n_cells + n_patterns * (1 - empty_share)

    starts, n_cells, empty_share = [0], sizes[0], gap_shares[0]
    for item in range(1, len(sizes)):
        width = item - starts[-1]
        joined = n_cells * sizes[item], empty_share * gap_shares[item]
        if cost(*joined) / (width + 1) < cost(n_cells, empty_share) / width:
            n_cells, empty_share = joined
        else:
            starts.append(item)
            n_cells, empty_share = sizes[item], gap_shares[item]
    return np.array(starts)


def _cuts(n_patterns: int, work: int) -> Indices:
    """Persons lie far apart in the tails, so the bands are smaller there: they halve the density's exponent."""
    n_bands = max(min(round((work / _BAND_COST) ** 0.5), n_patterns // _FEWEST_IN_BAND), n_patterns // _MOST_IN_BAND, 1)
    shares = ndtr(2**0.5 * ndtri(np.arange(n_bands + 1) / n_bands))
    return np.unique((n_patterns * shares).astype(np.intp))
