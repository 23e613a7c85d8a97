"""A large ragged booklet as sparse matrices, with its patterns in *bands* of like ability."""

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor_native.ragged.departures import Departures
from dif_anchor_native.ragged.sparse import Sparse, flagged

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

# More bands have narrower windows, but each has its overhead, and a large one would not fit the processor's cache.
# Costs are counted in departures.
_BAND_COST = 6000
_PATTERN_COST = 5
_FEWEST_IN_BAND, _MOST_IN_BAND = 120, 1500
_SCOUTS_PER_BAND = 8
# Dense products win below this size, or above this share.
_FEW_FLAGS, _DENSE_SHARE = 20_000, 0.25
_ORDERING_ROUNDS = 3
_ORDERING_PATTERNS = 1000
# Bytes x their 8 bits.
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(float)


class Band(NamedTuple):
    patterns: Indices
    departures: "Floats | csr_array[np.float64]"
    """Patterns x departures."""
    transposed: "Floats | csc_array[np.float64]"


class Bands:
    """A band's *scouts* are a few of its patterns, from end to end."""

    def __init__(self, by_item: Scores, by_line: Scores, departures: Departures) -> None:
        self.usual = departures.usual
        self._flags = departures.flags
        changed = departures.signs != 0
        parts = departures.lines[changed], len(by_line), departures.signs[changed]
        self.changes = Sparse.of(changed.sum(axis=1), *parts)
        """Departures x lines."""

        # Eight lines' right answers are one byte, and each value of each byte is a column.
        packed = np.packbits(np.ascontiguousarray(by_line.T) == 1, axis=1)
        sizes, places = flagged(packed > 0)
        self._rights = Sparse.of(sizes, len(_BITS) * places + packed[packed > 0], len(_BITS) * packed.shape[1])

        order = _abilities(by_item).argsort()
        # The information's work grows with the lines, however few the departures.
        work = max(departures.number, by_line.size // 8) + _PATTERN_COST * len(order)
        cuts = _cuts(len(order), work)
        self.each = [self.band_of(order[low:high]) for low, high in pairwise(cuts)]
        along = np.linspace(0, 1, _SCOUTS_PER_BAND)
        self.scouts = self.band_of(order[(cuts[:-1, None] + (np.diff(cuts)[:, None] - 1) * along).astype(int).ravel()])

    def band_of(self, patterns: Indices) -> Band:
        flags = self._flags.take(patterns, axis=0)
        if flags.size > _FEW_FLAGS and np.count_nonzero(flags) < _DENSE_SHARE * flags.size:
            return Band(patterns, *Sparse.of(*flagged(flags), flags.shape[1]))
        dense = flags.astype(float)
        return Band(patterns, dense, dense.T)

    def over_rights(self, of_lines: Floats) -> Floats:
        """For each pattern, the sum over the lines that it got right."""
        padded = np.zeros(self._rights.matrix.shape[1] // len(_BITS) * 8)
        padded[: len(of_lines)] = of_lines
        sums: Floats = self._rights.matrix @ (padded.reshape(-1, 8) @ _BITS.T).ravel()
        return sums

    def of_rights(self, of_patterns: Floats) -> Floats:
        """For each line, the sum over the patterns that got it right. There may be a first axis."""
        by_bytes = (self._rights.transposed @ of_patterns.T).T
        sums: Floats = (by_bytes.reshape(-1, len(_BITS)) @ _BITS).reshape(*of_patterns.shape[:-1], -1)
        return sums[..., : len(self.usual)]

    def most(self, of_lines: Floats) -> float:
        """The largest sum over the lines that anybody met."""
        changes = self.changes.matrix @ of_lines
        return float(self.usual @ of_lines + max((band.departures @ changes).max() for band in self.each))


def _abilities(by_item: Scores) -> Floats:
    """Rough factor scores, with loadings from some of the patterns. Only speed depends on them."""
    some = np.ascontiguousarray(by_item[:, :: max(by_item.shape[1] // _ORDERING_PATTERNS, 1)])
    given = (some != NO_RESPONSE).astype(np.float32)
    takers = given.sum(axis=1).clip(1)
    means = np.vecdot(given, some.astype(np.float32)) / takers
    residuals = given * (some - means[:, None])
    sds = np.sqrt(np.vecdot(residuals, residuals) / takers) + 1e-3
    loadings = np.ones_like(sds)
    for _ in range(_ORDERING_ROUNDS):
        sums = loadings / sds @ residuals
        loadings = residuals @ (sums / (sums.std() + 1e-6)) / (takers * sds)
    weights = loadings / sds
    if_given = np.array([weights * (means - NO_RESPONSE), loadings**2])
    abilities = []
    for scores in np.array_split(by_item, -(-by_item.shape[1] // _MOST_IN_BAND), axis=1):
        # A gap becomes 0.
        raised = weights @ (scores - NO_RESPONSE).astype(np.float32)
        expected, precision = if_given @ (scores != NO_RESPONSE).astype(np.float32)
        abilities.append((raised - expected) / (1 + precision))
    return np.concatenate(abilities, dtype=float)


def _cuts(n_patterns: int, work: int) -> Indices:
    """Persons lie far apart in the tails, so the bands are smaller there: they halve the density's exponent."""
    by_work = min(round((work / _BAND_COST) ** 0.5), n_patterns // _FEWEST_IN_BAND)
    n_bands = max(by_work, n_patterns // _MOST_IN_BAND, 1)
    shares = ndtr(2**0.5 * ndtri(np.arange(n_bands + 1) / n_bands))
    return np.unique((n_patterns * shares).astype(np.intp))
