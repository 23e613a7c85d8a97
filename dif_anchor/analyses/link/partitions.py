"""The model of item sets, for many partitions at once.

A cell is y = link of its set + error, with covariance V = B + scatter. Points are measured from their group's
median in units of the link's prior SD, so a link is standard normal and can be integrated out. A set then needs
only P = sum of V^-1 and h = sum of V^-1 y, and its log evidence is

    (h' (I + P)^-1 h - ln det (I + P)) / 2,

plus a term for each cell that does not depend on the partition.

Every array has the partitions along its last axis, the "rows". They stand for chains, groups and starts alike,
so one NumPy call moves an item in all of them.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import gammaln

from dif_anchor.arrays import Flags, Floats, Indices

# A cell's terms, along the first axis: the three entries of V^-1, the two of V^-1 y, and 1 if it is not empty.
PRECISION, PULL, COUNT = slice(0, 3), slice(3, 5), 5
IDENTITY = np.array([1.0, 0.0, 1.0])
_DIAGONAL = slice(0, 3, 2)
_MOST_STARTING_SETS = 49
_POLISHED_LEVELS = 10
_MOST_POLISHING_SWEEPS = 10


@dataclass(frozen=True)
class Restaurant:
    """The prior of a partition: an item joins a set of n with weight n - discount, or opens one of its own."""

    concentration: float | Floats
    """One for all rows, or for `weights` one per row."""
    discount: float = 0.0

    def weights(self, sizes: Floats) -> Floats:
        """Slots x rows. The empty slots share the weight of a new set."""
        empty = sizes == 0
        n_empty = empty.sum(axis=0, dtype=np.int16)
        opening = (self.concentration + self.discount * (len(sizes) - n_empty)) / n_empty
        weights: Floats = sizes - self.discount
        weights += empty * (opening + self.discount)
        return weights

    def log_probability(self, sizes: Floats) -> Floats:
        """Of each row's partition, up to a constant."""
        openings = np.log(self.concentration + self.discount * np.arange(len(sizes))).cumsum()
        joinings = gammaln(np.maximum(sizes, 1) - self.discount) - gammaln(1 - self.discount)
        return np.asarray(openings[(sizes > 0).sum(axis=0) - 1] + joinings.sum(axis=0), dtype=float)


def inverse(matrices: Floats) -> Floats:
    """Of symmetric 2 x 2 matrices, given by their three entries along the first axis."""
    first, cross, second = matrices
    return np.asarray(np.stack([second, -cross, first]) / (first * second - cross * cross), dtype=float)


def times(matrices: Floats, vectors: Floats) -> Floats:
    """Such matrices times vectors, whose two entries also lie along the first axis."""
    product: Floats = matrices[:2] * vectors[0]
    product += matrices[1:] * vectors[1]
    return product


def terms_of(points: Floats, precisions: Floats, present: Flags) -> Floats:
    """Terms x items x rows. An empty cell must have a precision of 0."""
    terms = np.empty((COUNT + 1, *np.broadcast_shapes(points.shape[1:], precisions.shape[1:])))
    terms[PRECISION] = precisions
    terms[PULL] = times(precisions, points)
    terms[COUNT] = present
    return terms


def log_evidence(sums: Floats) -> Floats:
    """Of sets, from the sums of their cells' terms. It is 0 for an empty set."""
    return _evidence_in_place(sums[:COUNT].copy())


def _evidence_in_place(sums: Floats) -> Floats:
    """It overwrites the sums, as most of the sampler's time is spent here.

    With a, c and b the entries of I + P, the second coordinate given the first has the precision b - c^2 / a
    and the pull h2 - h1 c / a. Each coordinate then adds (pull^2 / precision - ln precision) / 2.
    """
    sums[_DIAGONAL] += 1
    first, cross, second, pull_first, pull_second = sums[:COUNT]
    slope = cross / first
    second -= slope * cross
    pull_second -= slope * pull_first
    sums[PULL] **= 2
    sums[PULL] /= sums[_DIAGONAL]
    evidence: Floats = pull_first + pull_second
    evidence -= np.log(first * second)
    evidence /= 2
    return evidence


def sums_by_set(terms: Floats, labels: Indices, n_slots: int) -> Floats:
    """Terms x slots x rows."""
    n_rows = labels.shape[1]
    places = (labels * n_rows + np.arange(n_rows)).ravel()
    sums = [np.bincount(places, term.ravel(), n_slots * n_rows) for term in terms]
    return np.array(sums).reshape(len(terms), n_slots, n_rows)


@dataclass(eq=False)
class Partitions:
    """A partition in each row. A set lives in a slot, and `labels` is items x rows: the slot of each item."""

    terms: Floats
    labels: Indices
    sums: Floats
    evidence: Floats = field(init=False)
    """The `log_evidence` of the sums, kept up to date."""

    def __post_init__(self) -> None:
        self.evidence = log_evidence(self.sums)

    @classmethod
    def of(cls, terms: Floats, labels: Indices) -> Self:
        """The sets move to the first slots, since the work of a sweep grows with the last slot in use."""
        used = sums_by_set(terms[COUNT:], labels, int(labels.max()) + 1)[0] > 0
        slots = np.maximum(used.cumsum(axis=0) - 1, 0)
        labels = np.take_along_axis(slots, labels, axis=0)
        return cls(terms, labels, sums_by_set(terms, labels, int(labels.max()) + 2))

    @property
    def sizes(self) -> Floats:
        sizes: Floats = self.sums[COUNT]
        return sizes

    def score(self, prior: Restaurant) -> Floats:
        """Each row's log posterior, up to a constant."""
        return np.asarray(self.evidence.sum(axis=0) + prior.log_probability(self.sizes), dtype=float)

    def take_out(self, item: int) -> None:
        self._add(-self.terms[:, item], self.labels[item])

    def put_in(self, item: int, slots: Indices) -> None:
        self.labels[item] = slots
        self._add(self.terms[:, item], slots)

    def _add(self, terms: Floats, slots: Indices) -> None:
        places = slots * len(slots) + np.arange(len(slots))
        flat = self.sums.reshape(len(terms), -1)
        flat[:, places] = sums = flat.take(places, axis=1) + terms
        self.evidence.put(places, _evidence_in_place(sums))

    def keep(self, rows: Indices) -> None:
        """Go on with these rows, which may repeat."""
        self.terms = self.terms.take(rows, axis=-1)
        self.labels = self.labels.take(rows, axis=-1)
        self.sums = self.sums.take(rows, axis=-1)
        self.evidence = self.evidence.take(rows, axis=-1)

    def gains(self, item: int) -> Floats:
        """Slots x rows: the log evidence that each set would gain by an item that is in none."""
        if self.sizes.all(axis=0).any():
            self.sums = np.concatenate([self.sums, np.zeros_like(self.sums[:, :1])], axis=1)
            self.evidence = np.concatenate([self.evidence, np.zeros_like(self.evidence[:1])])
        gains = _evidence_in_place(self.sums[:COUNT] + self.terms[:COUNT, item, None])
        gains -= self.evidence
        return gains


def most_probable(points: Floats, terms: Floats, prior: Restaurant) -> Indices:
    """Items x rows: merge the best pair of sets again and again, polish the last levels, and keep the best."""
    levels = _merged_levels(terms, _starting_sets(points, terms[COUNT] > 0), prior)[-_POLISHED_LEVELS:]
    polished = _polished(Partitions.of(np.tile(terms, len(levels)), np.hstack(levels)), prior)
    n_rows = terms.shape[2]
    best = polished.score(prior).reshape(len(levels), n_rows).argmax(axis=0)
    return polished.labels[:, best * n_rows + np.arange(n_rows)]


def _starting_sets(points: Floats, present: Flags) -> Indices:
    """Single items or, so that long tests take linear time, the boxes of a grid with equal margins."""
    if len(present) <= _MOST_STARTING_SETS:
        return np.broadcast_to(np.arange(len(present))[:, None], present.shape).copy()
    side = int(_MOST_STARTING_SETS**0.5)
    ranks = np.where(present, points, np.inf).argsort(axis=1, kind="stable").argsort(axis=1)
    first, second = np.minimum(ranks * side // present.sum(axis=0), side - 1)
    return np.asarray(first * side + second, dtype=np.intp)


def _merged_levels(terms: Floats, labels: Indices, prior: Restaurant) -> list[Indices]:
    start = Partitions.of(terms, labels)
    sums, levels, rows = start.sums, [start.labels], np.arange(labels.shape[1])
    lower, upper = np.triu_indices(sums.shape[1], 1)

    def worth(of_sets: Floats) -> Floats:
        return np.asarray(log_evidence(of_sets) + gammaln(np.maximum(of_sets[COUNT], 1) - prior.discount), dtype=float)

    for _ in range(sums.shape[1] - 2):
        alone, used = worth(sums), sums[COUNT] > 0
        possible = used[lower] & used[upper]
        gains = np.where(possible, worth(sums[:, lower] + sums[:, upper]) - alone[lower] - alone[upper], -np.inf)
        best = gains.argmax(axis=0)
        kept = lower[best]
        # A row that is down to one set merges that with itself.
        gone = np.where(possible.any(axis=0), upper[best], kept)
        moved = sums[:, gone, rows]
        sums[:, gone, rows] = 0
        sums[:, kept, rows] += moved
        levels.append(np.where(levels[-1] == gone, kept, levels[-1]))
    return levels


def _polished(partitions: Partitions, prior: Restaurant) -> Partitions:
    """Move each item to its best set, until no move pays."""
    score = partitions.score(prior)
    for _ in range(_MOST_POLISHING_SWEEPS):
        for item in range(len(partitions.labels)):
            partitions.take_out(item)
            gains = partitions.gains(item)
            empty = partitions.sizes == 0
            weights = prior.weights(partitions.sizes) * np.where(empty, empty.sum(axis=0), 1)
            partitions.put_in(item, (gains + np.log(weights)).argmax(axis=0))
        before, score = score, partitions.score(prior)
        if np.allclose(score, before, rtol=0, atol=1e-6):
            break
    return partitions
