"""Groups that are too small to calibrate beside the others, and so must not cost those their items."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from dif_anchor.arrays import Flags, Scores
from dif_anchor.data.responses import Responses
from dif_anchor.data.screening import constant_items, without_information
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.text import counted, listing

OTHER_GROUPS = "of other groups"
"""The reason for which the rows of a group that is not compared are dropped."""
_TINY_GROUP = 50
_SMALL_GROUP = 100


def small_groups(sizes: Iterable[int]) -> Flags:
    """Those with fewer than 100 persons, beside two groups that are more than twice as large."""
    persons = np.fromiter(sizes, dtype=np.intp)
    small: Flags = (persons < _SMALL_GROUP) & (2 * persons < _second_largest(persons))
    return small


def _second_largest(sizes: Iterable[int]) -> int:
    return sorted(sizes)[-2:][0]


def too_small(scores: Sequence[Scores]) -> Flags:
    """Which groups cannot be calibrated, as far as each group's persons x items show without a fit.

    These are the small groups with fewer than 50 persons, with less than a tenth of those of two others, or with an
    item that is constant in no larger group.
    """
    sizes = np.array([len(own) for own in scores])
    small = small_groups(sizes)
    if not small.any():
        return small
    constant = np.array([constant_items(own) for own in scores])
    spoils = (constant & ~constant[~small].any(axis=0)).any(axis=1)
    found: Flags = small & ((sizes < _TINY_GROUP) | (10 * sizes < _second_largest(sizes)) | spoils)
    return found


def set_aside_note(sizes: Iterable[tuple[str, int]], cause: str = "") -> Note:
    """From each group's label and size."""
    described = listing((f"{label!r} ({counted(size, 'person')})" for label, size in sizes), 12)
    return Note(
        "group_dropped",
        f"Set aside {described}: too few to calibrate beside the other groups{cause}. If a label is mistyped, correct "
        "it; to include a group all the same, list it in groups= (--groups).",
    )


def without_diverging_groups(responses: Responses, item: str, diverges: Flags) -> Responses | None:
    """The other groups, if the item `diverges` in small groups alone and those may go. Otherwise None."""
    if not diverges.any() or responses.covariate is not None:
        return None
    if (diverges & ~small_groups(responses.persons.values())).any():
        return None
    if responses.all_wanted:
        if not (diverges & ~too_small([sample.scores for sample in responses.samples])).any():
            raise _too_costly(responses, diverges, [item])
        return None
    sizes = list(compress(responses.persons.items(), diverges))
    exclusions = dict(responses.exclusions)
    exclusions[OTHER_GROUPS] = exclusions.get(OTHER_GROUPS, 0) + sum(size for _, size in sizes)
    return replace(
        responses.of_samples(list(compress(responses.samples, ~diverges))),
        notes=(*responses.notes, set_aside_note(sizes, f", as the estimates of {item} diverge there")),
        exclusions=tuple(exclusions.items()),
    )


def refuse_costly_groups(responses: Responses) -> None:
    """Refuse a tiny group that the user asked for, if everybody would lose an item that is of no use there."""
    small = too_small([sample.scores for sample in responses.samples])
    if not small.any():
        return
    lost_anyway = without_information(replace(responses, samples=tuple(compress(responses.samples, ~small))))
    if lost := [item for item in without_information(responses) if item not in lost_anyway]:
        raise _too_costly(responses, small, lost)


def _too_costly(responses: Responses, small: Flags, lost: Sequence[str]) -> DifAnchorError:
    sizes = (f"{label} ({counted(size, 'person')})" for label, size in compress(responses.persons.items(), small))
    return DifAnchorError(
        f"There are too few persons to calibrate {listing(sizes)}: {listing(lost)} would have to be removed for all "
        f"groups. Choose among the others with groups= (--groups): {listing(compress(responses.groups, ~small))}."
    )
