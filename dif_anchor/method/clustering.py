"""Splitting items by their values: optimal k-means for one focal group, complete linkage for more."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TypeAlias

import ckmeans
import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.settings import Criterion

Cluster: TypeAlias = tuple[int, ...]
"""Items by position, in rising order."""
Partition: TypeAlias = tuple[Cluster, ...]

MAX_CLUSTERS = 255


class Arrangement(ABC):
    """Items with a value per focal group. Each partition is computed once, however many thresholds ask for it."""

    def __init__(self, items: Sequence[int], values: Floats) -> None:
        self.items, self.values = tuple(items), values
        self._splits: dict[int, Partition] = {}

    def rows(self, items: Sequence[int]) -> list[int]:
        return [self._rows[item] for item in items]

    def partition(self, criterion: Criterion) -> Partition:
        """Under a threshold or a number of clusters."""
        return self.into(self.count(criterion))

    def count(self, criterion: Criterion) -> int:
        """How many clusters `partition` gives."""
        if criterion.threshold is not None:
            return self._fewest(criterion.threshold)
        assert criterion.n_clusters is not None
        return min(criterion.n_clusters, len(self.items))

    def into(self, k: int) -> Partition:
        """The best k clusters, from the lowest values to the highest."""
        if k not in self._splits:
            self._splits[k] = self._best(k)
        return self._splits[k]

    def margin(self, threshold: float) -> tuple[float, float]:
        """The thresholds that give the same partition: from the first up to, but not including, the second."""
        k = self._fewest(threshold)
        return self._widest(k), min(map(self._widest, range(1, k)), default=math.inf)

    def _fewest(self, threshold: float) -> int:
        # The widest range does not fall steadily with k, so every k is tried in turn.
        k = 1
        while self._widest(k) > threshold:
            k += 1
        return k

    @cached_property
    def _rows(self) -> dict[int, int]:
        return {item: row for row, item in enumerate(self.items)}

    @abstractmethod
    def _best(self, k: int) -> Partition:
        """The best partition into k."""

    @abstractmethod
    def _widest(self, k: int) -> float:
        """The largest distance within one of its clusters."""


class _Line(Arrangement):
    def __init__(self, items: Sequence[int], values: Floats) -> None:
        super().__init__(items, values)
        self._order = values[:, 0].argsort(kind="stable")
        self._sorted = values[self._order, 0]
        self._parts: dict[int, Sequence[Floats]] = {1: [self._sorted]}
        self._ranges: dict[int, float] = {}

    def _widest(self, k: int) -> float:
        if k not in self._ranges:
            self._ranges[k] = float(max([part[-1] - part[0] for part in self._runs(k)]))
        return self._ranges[k]

    def _best(self, k: int) -> Partition:
        ordered = [self.items[row] for row in self._order.tolist()]
        bounds = pairwise(accumulate(map(len, self._runs(k)), initial=0))
        return tuple(tuple(sorted(ordered[first:last])) for first, last in bounds)

    def _runs(self, k: int) -> Sequence[Floats]:
        if k > MAX_CLUSTERS:
            raise DifAnchorError(f"A step can form at most {MAX_CLUSTERS} clusters. Choose a larger threshold.")
        if k not in self._parts:
            self._parts[k] = ckmeans.ckmeans(self._sorted, k)
        return self._parts[k]


class _Tree(Arrangement):
    def __init__(self, items: Sequence[int], values: Floats) -> None:
        super().__init__(items, values)
        self._apart = distances(values)

    @cached_property
    def _joins(self) -> list[list[float]]:
        # Imported here because it adds to every command's start.
        from scipy.cluster.hierarchy import linkage

        apart = self._apart[~np.tri(len(self.items), dtype=bool)]
        return linkage(apart, "complete").tolist() if len(apart) else []

    def _widest(self, k: int) -> float:
        if k == len(self.items):
            return 0.0
        return float(self._apart.max()) if k == 1 else self._joins[-k][2]

    def _best(self, k: int) -> Partition:
        size = len(self.items)
        members = {row: [row] for row in range(size)}
        for name, join in enumerate(self._joins[: size - k], size):
            members[name] = members.pop(int(join[0])) + members.pop(int(join[1]))
        levels = self.values.sum(axis=1).tolist()
        ordered = sorted(members.values(), key=lambda rows: sum(levels[row] for row in rows) / len(rows))
        return tuple(tuple(sorted(self.items[row] for row in rows)) for rows in ordered)


def arrange(items: Sequence[int], values: Floats) -> Arrangement:
    """`values` is items x focal groups."""
    return (_Line if values.shape[1] == 1 else _Tree)(items, values)


def distances(values: Floats) -> Floats:
    """Items x items: the largest relative DIF over all pairs of groups. The reference's values are 0."""
    highest = np.zeros((len(values), len(values)))
    for own in values.T:
        np.maximum(highest, own[:, None] - own, out=highest)
    return highest + highest.T
