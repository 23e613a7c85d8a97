"""A pass over booklets whose persons all met every line, for several booklets and several points at once.

Arrays start with points x booklets. No sum runs across points, so a point's result does not depend on its company.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.model.posterior import Powers, Square
from dif_anchor_native.booklets import Booklet
from dif_anchor_native.information import weighted_gram

# So many patterns, over booklets and points, go through together. Their arrays still fit the processor's cache.
_PATTERNS_AT_ONCE, _WITH_INFORMATION = 6000, 1000
# Booklets are padded to the size of their stack's largest, as long as this share of the cells is real.
_FILLED = 0.7
# Steep items need so many nodes that a matrix over their pairs would cost more than the persons do.
_MANY_NODES = 400


class _Layer(NamedTuple):
    """One chunk of each booklet. Padding has no right answer, and counts as nobody."""

    correct: Floats
    """Booklets x lines x patterns."""
    patterns: Indices
    """Booklets x patterns; -1 for padding."""
    counts: Floats
    """The same, perhaps for each point."""


@dataclass(frozen=True, eq=False)
class Stack:
    """One large booklet, or several small ones of about the same size."""

    booklets: Sequence[Booklet]
    lines: Indices
    """Booklets x their lines, padded with one past the last."""
    met: Floats
    """Booklets x all lines, as 0 and 1."""
    layers: Sequence[_Layer]

    @classmethod
    def of(cls, booklets: Sequence[Booklet], n_lines: int) -> Self:
        lines = _padded([booklet.lines for booklet in booklets], n_lines)
        met = np.zeros((len(booklets), n_lines))
        for row, booklet in zip(met, booklets, strict=True):
            row[booklet.lines] = 1
        layers = [
            _Layer(
                _padded([chunk.correct for chunk in chunks], 0),
                _padded([chunk.patterns for chunk in chunks], -1),
                _padded([chunk.counts for chunk in chunks], 0),
            )
            for chunks in zip(*(booklet.chunks for booklet in booklets), strict=True)
        ]
        return cls(booklets, lines, met, layers)

    def recounted(self, counts: Floats) -> Self:
        """With these counts of the group's patterns, or a row of them for each point."""
        own = (layer._replace(counts=counts[..., layer.patterns] * (layer.patterns >= 0)) for layer in self.layers)
        return replace(self, layers=list(own))

    @cached_property
    def totals(self) -> Floats:
        """The right answers to each of all lines, perhaps for each point."""
        return self.spread(np.sum([layer.correct @ layer.counts[..., None] for layer in self.layers], axis=0)[..., 0])

    @cached_property
    def whole(self) -> bool:
        """Whether it is one booklet of all lines."""
        return len(self.met) == 1 and bool(self.met.all())

    def gather(self, of_lines: Floats) -> Floats:
        """Points x booklets x their lines x any axes, from points x all lines x those."""
        if self.whole:
            return of_lines[:, None]
        return np.concatenate([of_lines, np.zeros_like(of_lines[:, :1])], axis=1).take(self.lines, axis=1)

    def spread(self, of_own: Floats) -> Floats:
        """Any axes x all lines: the sums over booklets."""
        if self.whole:
            return of_own[..., 0, :]
        placed = np.zeros((*of_own.shape[:-1], self.met.shape[1] + 1))
        placed[..., np.arange(len(self.lines))[:, None], self.lines] = of_own
        sums: Floats = placed.sum(axis=-2)[..., :-1]
        return sums


def stacks_of(booklets: Sequence[Booklet], n_lines: int) -> list[Stack]:
    runs: list[list[Booklet]] = []
    for booklet in sorted(booklets, key=lambda each: -each.chunks[0].correct.size):
        if runs and _stackable([*runs[-1], booklet]):
            runs[-1].append(booklet)
        else:
            runs.append([booklet])
    return [Stack.of(run, n_lines) for run in runs]


def _stackable(booklets: Sequence[Booklet]) -> bool:
    n_lines, n_patterns = zip(*(booklet.chunks[0].correct.shape for booklet in booklets), strict=True)
    columns = len(booklets) * max(n_patterns)
    filled = sum(booklet.chunks[0].correct.size for booklet in booklets) / (columns * max(n_lines))
    return all(len(booklet.chunks) == 1 for booklet in booklets) and columns <= _PATTERNS_AT_ONCE and filled >= _FILLED


def _padded(arrays: Sequence[np.ndarray], padding: int) -> np.ndarray:
    if len(arrays) == 1:
        return arrays[0][None]
    shape = map(max, zip(*(array.shape for array in arrays), strict=True))
    stacked = np.full((len(arrays), *shape), padding, dtype=arrays[0].dtype)
    for place, array in zip(stacked, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return stacked


class StackSums(NamedTuple):
    values: Floats
    """Each point's log-likelihood, less the offsets of the right answers."""
    observed: Floats
    """Points x all lines: right answers times the posterior mean of z."""
    everybody: Floats
    """Points x booklets x nodes: the expected persons."""
    lost: Floats | None
    """Points x booklets x their slopes and offsets, twice: the information that is lost by not knowing z."""


def sum_over(stack: Stack, square: Square, slopes: Floats, log_wrong: Floats, right: Floats | None) -> StackSums:
    """`slopes` is points x lines, and the others points x lines x nodes. `right` is only for the information."""
    grid, own = square.grid, stack.gather(slopes)[..., None, :]
    # Sums count from the middle of their range, which halves the exponents.
    middles = own.sum(axis=-1, keepdims=True) / 2
    logs = stack.met @ log_wrong + grid.log_weights + middles[..., 0] * grid.nodes
    factors = square.factors(logs)
    values, observed, everybody = np.zeros(logs.shape[:2]), np.zeros(own.shape), np.zeros(logs.shape)
    spreads = None if right is None else _Spreads(stack.gather(right), logs, square)
    for correct, _, all_counts in stack.layers:
        size = max((_WITH_INFORMATION if spreads else _PATTERNS_AT_ONCE) // correct[:, 0].size, 1)
        for first in range(0, len(slopes), size):
            points = slice(first, first + size)
            counts = all_counts if all_counts.ndim == 2 else all_counts[points]
            powers = Powers.of(factors.part(points), own[points] @ correct - middles[points])
            values[points] += np.vecdot(counts, powers.log_likelihoods)
            observed[points] += (counts * powers.means)[..., None, :] @ correct.mT
            everybody[points] += powers.at_nodes(counts)
            if spreads:
                spreads.add(points, correct, counts, powers)
    lost = None if spreads is None else spreads.lost(everybody)
    return StackSums(values.sum(axis=1), stack.spread(observed[..., 0, :]), everybody, lost)


class _Spreads:
    """The sums over persons behind the lost information (see `information`). All answered the same lines, so those
    can be taken node by node. With n a person's count, w the posterior weights and x the answers, they are

        of_answers = sum of n var(z) x x',   cross = sum of n x (w (z - mean z))',   between = sum of n w w'.
    """

    def __init__(self, right: Floats, logs: Floats, square: Square) -> None:
        *axes, n_lines, n_nodes = right.shape
        self._expectation = np.concatenate([right * square.grid.nodes, right], axis=-2)
        self._logs, self._grid = logs, square.grid
        self._of_answers = np.zeros((*axes, n_lines, n_lines))
        self._cross = np.zeros((*axes, n_lines, n_nodes))
        # On evenly spaced nodes, two diagonals of `between` hold it all.
        # Else it is summed with the expectation on both sides.
        self._even = square.n_columns > 1 and n_nodes < _MANY_NODES
        self._between = np.zeros((*axes, 2 * n_nodes - 1) if self._even else (*axes, 2 * n_lines, 2 * n_lines))

    def add(self, points: slice, correct: Floats, counts: Floats, powers: Powers) -> None:
        weights, nodes = powers.weights(), self._grid.nodes
        persons = weights * counts[..., None, :]
        if self._even:
            self._between[points, :, 0::2] += np.vecdot(persons, weights)
            self._between[points, :, 1::2] += np.vecdot(persons[..., 1:, :], weights[..., :-1, :])
        else:
            self._between[points] += weighted_gram(self._expectation[points] @ weights, counts)
        persons *= np.subtract(nodes[:, None], powers.means[..., None, :], out=weights)
        self._cross[points] += correct @ persons.mT
        self._of_answers[points] += weighted_gram(correct, nodes @ persons)

    def lost(self, everybody: Floats) -> Floats:
        expectation = self._expectation
        weighted = expectation * everybody[..., None, :]
        if self._even:
            weighted -= expectation @ _from_diagonals(self._between, self._logs)
        lost: Floats = weighted @ expectation.mT
        if not self._even:
            lost -= self._between
        cross, n_lines = self._cross @ expectation.mT, self._cross.shape[-2]
        lost[..., :n_lines, :n_lines] += self._of_answers
        lost[..., :n_lines, :] -= cross
        lost[..., :n_lines] -= cross.mT
        return lost


def _from_diagonals(by_sum: Floats, logs: Floats) -> Floats:
    """But for the nodes' own factors, w(z) w(z') depends on z + z' alone. Those are log-concave: none overflows."""
    sums, lower, upper = _node_pairs(logs.shape[-1])
    of_middles = logs.take(lower, axis=-1) + logs.take(upper, axis=-1)
    exponents = logs[..., None] + logs[..., None, :] - of_middles.take(sums, axis=-1)
    between: Floats = by_sum.take(sums, axis=-1) * np.exp(exponents, out=exponents)
    return between


@lru_cache(maxsize=32)
def _node_pairs(n_nodes: int) -> tuple[Indices, Indices, Indices]:
    """Each pair's summed places; and for each such sum, the two nearest nodes that have it."""
    places, sums = np.arange(n_nodes), np.arange(2 * n_nodes - 1)
    return places[:, None] + places, sums // 2, (sums + 1) // 2
