"""Which designs are chains, which pairs of their groups are linked, and which loops those links form.

`present` is groups x items throughout. A pair holds two groups' positions, the lower first.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import TypeAlias

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.data.responses import MIN_ITEMS

Pair: TypeAlias = tuple[int, int]
Route: TypeAlias = tuple[int, ...]
"""The groups around a loop; the last is linked to the first."""

_JOINT_PAIRS = 0.9
# A group with this many links gets a further one only for items that its links do not yet reach.
_ENOUGH_LINKS = 6
_ROUNDING = 1e-8


def is_chain(present: Flags) -> bool:
    """Whether the groups lack the common core of items that the joint model needs.

    That model tells a group's DIF from the item's common parameters, so it needs items that three or more groups saw.
    And its draws carry a group's place only slowly through others, so nearly all pairs must meet directly.
    """
    if len(present) < 3:
        return False
    seen_by = present.sum(axis=0)
    meeting = _counts(present)[np.triu_indices(len(present), 1)] >= MIN_ITEMS
    widely_seen, shared = (present[:, seen_by >= least].sum(axis=1) for least in (3, 2))
    return bool(meeting.mean() < _JOINT_PAIRS or (2 * widely_seen < shared).any())


def pairs_to_link(present: Flags) -> list[Pair]:
    """From the most shared items down, so that in the end every item connects all the groups that saw it.

    A pair that adds no such connection is linked only if it shares three items, and a group of it has few links.
    """
    counts, n_links, pairs = _counts(present), np.zeros(len(present), dtype=int), []
    # For each item, a label that the groups have in common which its links connect.
    parts = np.repeat(np.arange(len(present))[:, None], present.shape[1], axis=1)
    sharing = [pair for pair in combinations(range(len(present)), 2) if counts[pair]]
    for first, second in sorted(sharing, key=lambda pair: -counts[pair]):
        joined = present[first] & present[second] & (parts[first] != parts[second])
        if joined.any() or (counts[first, second] >= MIN_ITEMS and n_links[[first, second]].min() < _ENOUGH_LINKS):
            pairs.append((first, second))
            n_links[[first, second]] += 1
            parts = np.where(joined & (parts == parts[second]), parts[first], parts)
    return sorted(pairs)


def incidence(pairs: Sequence[Pair], n_groups: int) -> Floats:
    """Links x groups: a link measures its second group less its first."""
    groups = np.eye(n_groups)
    firsts, seconds = np.transpose(pairs)
    return np.asarray(groups[seconds] - groups[firsts], dtype=float)


def loops_of(pairs: Sequence[Pair], present: Flags) -> list[Route]:
    """The shortest loops from which all others follow.

    Three groups do not count as a loop if most items of each of their links are common to all three: those items
    close it whatever their DIF.
    """
    if len(pairs) < len(present):
        return []
    basis, loops = np.zeros((0, len(pairs))), []
    counts, linked = _counts(present), set(pairs)

    def closes_by_itself(three: Route) -> bool:
        return bool(2 * present[list(three)].all(axis=0).sum() > min(counts[pair] for pair in combinations(three, 2)))

    triangles = [(*pair, third) for pair in pairs for third in range(len(present)) if (pair[1], third) in linked]
    idle: set[Route] = {three for three in triangles if (three[0], three[2]) in linked and closes_by_itself(three)}
    for route in (*sorted(idle), *sorted(set(_short_loops(pairs, len(present))), key=lambda own: (len(own), own))):
        if len(basis) == len(pairs) - len(present) + 1:
            break
        signs = signs_along(route, pairs)
        new = signs - basis.T @ (basis @ signs)
        if new @ new > _ROUNDING:
            basis = np.vstack([basis, new / np.linalg.norm(new)])
            if route not in idle:
                loops.append(route)
    return loops


def signs_along(route: Route, pairs: Sequence[Pair]) -> Floats:
    """For each link, 1 if the route follows it, -1 if it runs against it, and else 0."""
    signs = np.zeros(len(pairs))
    for start, end in pairwise((*route, route[0])):
        signs[pairs.index((min(start, end), max(start, end)))] = 1 if start < end else -1
    return signs


def shortest_routes(pairs: Sequence[Pair], n_groups: int, start: int) -> dict[int, Route]:
    """The groups on a shortest way from `start` to each group that it reaches, both ends included."""
    neighbours: list[list[int]] = [[] for _ in range(n_groups)]
    for first, second in pairs:
        neighbours[first].append(second)
        neighbours[second].append(first)
    routes: dict[int, Route] = {start: (start,)}
    reached = [start]
    for group in reached:
        for neighbour in neighbours[group]:
            if neighbour not in routes:
                routes[neighbour] = (*routes[group], neighbour)
                reached.append(neighbour)
    return routes


def _short_loops(pairs: Sequence[Pair], n_groups: int) -> Iterator[Route]:
    """Horton's (1987) candidates: a link, and the shortest ways to its two ends from any one group."""
    for start in range(n_groups):
        routes = shortest_routes(pairs, n_groups, start)
        for first, second in pairs:
            around = routes[first] + routes[second][:0:-1]
            if len(set(around)) == len(around) > 2 and min(around) == start:
                yield around if around[1] < around[-1] else (start, *around[:0:-1])


def _counts(present: Flags) -> Floats:
    """Groups x groups: the items that both have."""
    held = present.astype(float)
    return np.asarray(held @ held.T, dtype=float)
