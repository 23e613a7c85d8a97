"""Who is analysed: the groups that stay, each group's sample, and the count of those who were left out."""

from dataclasses import replace
from itertools import compress

import numpy as np

from dif_anchor.arrays import Flags, Indices, Scores
from dif_anchor.data.responses import Sample
from dif_anchor.data.small_groups import OTHER_GROUPS, set_aside_note, small_groups, too_small
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.groups import NO_GROUP, OTHER_GROUP, Grouping, set_aside
from dif_anchor.reading.layouts import RawAnswers
from dif_anchor.reading.sampling import Sampling
from dif_anchor.text import counted, listing


def require_everybody(grouping: Grouping, rows: Indices, complaint: str) -> None:
    """Refuse a group that has none of these rows."""
    sizes = np.bincount(grouping.membership[rows], minlength=len(grouping.labels))
    if not sizes.all():
        raise DifAnchorError(f"Nobody in {grouping.labels[sizes.argmin()]} {complaint}")


def without_silent_groups(grouping: Grouping, answering: Indices) -> Grouping:
    """A country that did not take the test, or a footer in the group column, is no group. `answering` are rows."""
    heard = np.bincount(grouping.membership[answering], minlength=len(grouping.labels)) > 0
    if heard.all() or heard.sum() < 2:
        return grouping
    labels = np.array(grouping.labels, dtype=object)
    # The rows stay in a group only to be counted as having no response.
    membership = np.where(
        grouping.membership < 0, grouping.membership, (heard.cumsum() - 1).clip(0)[grouping.membership]
    )
    note = Note(
        "group_dropped",
        f"Left {listing(map(repr, labels[~heard]), 20)} out of the groups, as nobody there answered any item.",
    )
    return replace(grouping, labels=tuple(labels[heard]), membership=membership, notes=(*grouping.notes, note))


def without_small_groups(grouping: Grouping, scores: Scores, answering: Flags, rows: Indices) -> Grouping:
    """A handful of persons, or a mistyped label, is no group. `scores` are those of the persons in `rows`."""
    membership = np.where(answering, grouping.membership[rows], NO_GROUP)
    sizes = np.bincount(membership[answering], minlength=len(grouping.labels))
    if not small_groups(sizes).any():
        return grouping
    small = too_small([scores[membership == group] for group in range(len(sizes))])
    if not small.any():
        return grouping
    note = set_aside_note(compress(zip(grouping.labels, sizes.tolist(), strict=True), small))
    return set_aside(grouping, small, note)


def split_groups(
    grouping: Grouping, answers: RawAnswers, scores: Scores, answering: Flags, sampling: Sampling
) -> tuple[Sample, ...]:
    samples, membership = [], grouping.membership[answers.rows]
    for position, label in enumerate(grouping.labels):
        own = answering & (membership == position)
        persons = own.nonzero()[0]
        sample = Sample(label, _scores_of(persons, scores), rows=answers.positions[persons])
        samples.append(sampling.attach(sample, own[answering]))
    return tuple(samples)


def _scores_of(persons: Indices, scores: Scores) -> Scores:
    """Stored item by item. Most files are sorted by group, and a stretch of rows is copied far faster."""
    first, last = persons[0], persons[-1]
    if last - first == len(persons) - 1:
        return scores[first : last + 1].copy(order="F")
    return scores.T.take(persons, axis=1).T


def count_exclusions(
    grouping: Grouping, weightless: int, silent: int, long: bool
) -> tuple[tuple[tuple[str, int], ...], list[str]]:
    """The counts by reason, and their sentences."""
    person = "person" if long else "row"
    reasons = [
        (f"without {grouping.lacking}", int(np.count_nonzero(grouping.membership == NO_GROUP)), "row"),
        (OTHER_GROUPS, int(np.count_nonzero(grouping.membership == OTHER_GROUP)), "row"),
        ("with a weight of 0", weightless, person),
        ("with no response", silent, person),
    ]
    return (
        tuple((reason, count) for reason, count, _ in reasons if count),
        [Note("rows_dropped", f"Dropped {counted(count, noun)} {reason}.") for reason, count, noun in reasons if count],
    )
