"""Whether missing responses leave the items, and the groups, on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import MIN_ITEMS, Responses, Sample, given
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing

_THIN_ITEMS = 3
_THIN_PERSONS = 20
_PARTS_NAMED = 6
_BATCH_ROWS = 20_000
_LONG_CHAIN = 500_000


@dataclass(frozen=True)
class Connectivity:
    """`stranded` maps items that are tied to no others to the group in which that is so."""

    stranded: dict[str, str]
    notes: tuple[str, ...]


def check_connectivity(responses: Responses, *, describe: bool = True) -> Connectivity:
    """Refuse parts that share nothing, and describe thin links, which can take long."""
    names = np.array(responses.items, dtype=object)
    stranded: dict[str, str] = {}
    notes = [] if responses.covariate else _between_groups(responses)
    for sample in responses.samples:
        seen = sample.answered > 0
        # At least so many answered any two items.
        if 2 * sample.answered[seen].min() - len(sample.scores) >= min(_THIN_PERSONS, len(sample.scores)):
            continue
        together = _together(sample)
        parts = _parts(together > 0, seen)
        large = [part for part in parts if len(part) >= MIN_ITEMS]
        if len(large) > 1:
            described = parts_in_words(large, responses.items)
            raise DifAnchorError(
                f"In {sample.label}, the items fall into {len(large)} parts that no person links ({described}), "
                "so they share no scale. Analyse one part at a time with items= (--items)."
            )
        stranded |= {item: sample.label for part in parts if len(part) < MIN_ITEMS for item in names[part]}
        if describe and large and not stranded and (thin := _thin_link(sample, together, large[0], names)):
            notes.append(
                Note("thin_link", f"In {sample.label}, {thin}: a thin link, on which the common scale depends.")
            )
    return Connectivity(stranded, tuple(notes))


def connected_groups(holds: Flags) -> list[Indices]:
    """From groups x anything that they hold, the sets of groups that common things join, directly or through others."""
    if holds.all(axis=0).any():
        return [np.arange(len(holds))]
    held = holds.astype(np.float32)
    return _parts(held @ held.T > 0, np.ones(len(holds), dtype=bool))


def is_long_chain(responses: Responses) -> bool:
    """Whether there are so many items, and each group saw so few of them, that matrices over all would be a waste."""
    return bool(responses.seen.mean() < 1 / 3 and len(responses.groups) * len(responses.owners) ** 2 > _LONG_CHAIN)


def parts_in_words(parts: Sequence[Indices], names: Sequence[str]) -> str:
    described = [f"part {number}: {listing([names[at] for at in part], 5)}" for number, part in enumerate(parts, 1)]
    return "; ".join(described[:_PARTS_NAMED]) + ("; and more" if len(parts) > _PARTS_NAMED else "")


def _between_groups(responses: Responses) -> list[str]:
    """Refuse groups that no items connect, and describe each link that few items carry alone."""
    seen, groups = responses.seen, responses.groups
    if seen.all():
        return []
    names = np.array(responses.items, dtype=object)
    parts = connected_groups(seen)
    if len(parts) > 1:
        labels = [f"{label} ({listing(names[own], 3)})" for label, own in zip(groups, seen, strict=True)]
        raise DifAnchorError(
            f"The groups fall into {len(parts)} parts that share no usable item ({parts_in_words(parts, labels)}), so "
            "they cannot be compared. Check that common items have the same name in all, or choose one part with "
            "groups= (--groups)."
        )
    shared = seen.astype(np.float32) @ seen.T.astype(np.float32)
    if shared.min() > _THIN_ITEMS:
        return []
    # Imported late for the same reason as in `_parts`.
    from scipy.sparse.csgraph import minimum_spanning_tree

    # The strongest links that hold all groups together.
    notes: list[str] = []
    for ends in sorted(map(sorted, np.column_stack(minimum_spanning_tree(-np.triu(shared, 1)).nonzero()).tolist())):
        bridge = names[seen[ends].all(axis=0)]
        if len(bridge) <= _THIN_ITEMS and len(bridge) < seen[ends].any(axis=0).sum():
            overlap = f"{counted(len(bridge), 'item')} ({listing(bridge)})"
            pair = listing(groups[at] for at in ends)
            notes.append(Note("few_shared_items", f"{pair} share only {overlap}: a thin link."))
    return notes


def _together(sample: Sample) -> Floats:
    """Items x items: how many persons answered both."""
    total = np.zeros((sample.scores.shape[1],) * 2)
    for first in range(0, len(sample.scores), _BATCH_ROWS):
        answered = given(sample.scores[first : first + _BATCH_ROWS]).astype(np.float32)
        total += answered.T @ answered
    return total


def _parts(adjacent: Flags, among: Flags) -> list[Indices]:
    """The connected sets among some items or groups."""
    members = np.flatnonzero(among)
    within = adjacent[np.ix_(members, members)]
    if within.all():
        return [members] if len(members) else []
    # Imported here because sparse matrices add to every command's start.
    from scipy.sparse.csgraph import connected_components

    n_parts, part_of = connected_components(within, directed=False)
    return [members[part_of == part] for part in range(n_parts)]


def _thin_link(sample: Sample, together: Floats, part: Indices, names: np.ndarray) -> str | None:
    if together[np.ix_(part, part)].min() >= _THIN_PERSONS:
        return None
    among, adjacent = np.isin(np.arange(len(names)), part), together > 0
    # Beyond an item's own booklets lie other parts; the items that touch such a part are its only link.
    for near in np.unique(adjacent[part], axis=0):
        for far in _parts(adjacent, among & ~near):
            bridge = names[adjacent[far].any(axis=0) & near]
            if len(bridge) <= _THIN_ITEMS:
                overlap = f"{counted(len(bridge), 'item')} ({listing(bridge)})"
                return f"{listing(names[far], 5)} are tied to the other items by only {overlap}"
    answered = given(sample.scores)
    for side in _parts(together >= _THIN_PERSONS, among):
        if MIN_ITEMS <= len(side) <= len(part) - MIN_ITEMS:
            linking = int((answered[:, side].any(axis=1) & np.delete(answered, side, axis=1).any(axis=1)).sum())
            if linking < _THIN_PERSONS:
                return f"{listing(names[side], 5)} are tied to the other items by only {counted(linking, 'person')}"
    return None
