"""Whether missing responses leave the items, and the groups, on one scale."""

from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import MIN_ITEMS, NO_RESPONSE, Responses, Sample
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing

_THIN_ITEMS = 3
_THIN_PERSONS = 20
_BATCH_ROWS = 20_000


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
            described = "; ".join(f"part {at}: {listing(names[part], 5)}" for at, part in enumerate(large[:6], 1))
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


def _between_groups(responses: Responses) -> list[str]:
    notes, seen, reference = [], responses.seen, responses.groups[0]
    names = np.array(responses.items, dtype=object)
    for label, own in zip(responses.groups[1:], seen[1:], strict=True):
        shared = names[own & seen[0]]
        if not len(shared):
            raise DifAnchorError(
                f"{reference} ({listing(names[seen[0]], 5)}) and {label} ({listing(names[own], 5)}) share no "
                "usable item, so they cannot be compared. Check that common items have the same name in both."
            )
        if len(shared) <= _THIN_ITEMS and len(shared) < (own | seen[0]).sum():
            overlap = f"{counted(len(shared), 'item')} ({listing(shared)})"
            notes.append(Note("thin_link", f"{reference} and {label} share only {overlap}: a thin link."))
    return notes


def _together(sample: Sample) -> Floats:
    """Items x items: how many persons answered both."""
    total = np.zeros((sample.scores.shape[1],) * 2)
    for first in range(0, len(sample.scores), _BATCH_ROWS):
        answered = (sample.scores[first : first + _BATCH_ROWS] != NO_RESPONSE).astype(np.float32)
        total += answered.T @ answered
    return total


def _parts(adjacent: Flags, among: Flags) -> list[Indices]:
    """The connected sets among some items."""
    parts, left = [], among.copy()
    while left.any():
        reached = front = np.arange(len(left)) == left.argmax()
        while front.any():
            front = adjacent[front].any(axis=0) & left & ~reached
            reached = reached | front
        parts.append(np.flatnonzero(reached))
        left &= ~reached
    return parts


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
    answered = sample.scores != NO_RESPONSE
    for side in _parts(together >= _THIN_PERSONS, among):
        if MIN_ITEMS <= len(side) <= len(part) - MIN_ITEMS:
            linking = int((answered[:, side].any(axis=1) & np.delete(answered, side, axis=1).any(axis=1)).sum())
            if linking < _THIN_PERSONS:
                return f"{listing(names[side], 5)} are tied to the other items by only {counted(linking, 'person')}"
    return None
