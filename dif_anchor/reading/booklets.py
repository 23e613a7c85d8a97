"""Groups from the sets of items that persons answered, for a table that does not name their booklets."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from dif_anchor.arrays import Flags, Indices
from dif_anchor.errors import DifAnchorError
from dif_anchor.notes import Note
from dif_anchor.reading.groups import NO_GROUP, Grouping
from dif_anchor.text import counted, listing

_LEAST_PERSONS = 20
_MOST_UNPLACED = 0.1
_REMEDY = "Name a column of booklets with group= (--group), or score omitted answers as wrong with recode= (--recode)."


def assign_booklets(answered: Flags, items: Sequence[str], rows: Indices, n_rows: int) -> Grouping:
    """`answered` is persons x items, and `rows` holds each person's row of the table.

    A person belongs to the one booklet that holds all their answers.
    """
    patterns, pattern_of, counts = _distinct(answered)
    booklets = _booklets(patterns[counts >= _LEAST_PERSONS], items)
    if len(booklets) < 2:
        raise DifAnchorError(
            f"booklets= (--booklets) needs two different sets of items that {_LEAST_PERSONS} persons each answered in "
            f"full, neither a part of the other, and found {len(booklets)}. {_REMEDY}"
        )
    holding = _lies_in(patterns, booklets)
    placed = holding.sum(axis=1) == 1
    unplaced = int(counts[~placed & patterns.any(axis=1)].sum())
    if unplaced > _MOST_UNPLACED * len(answered):
        raise DifAnchorError(
            f"The answers of {counted(unplaced, 'person')} fit none or several of the {len(booklets)} booklets that "
            f"were found. {_REMEDY}"
        )
    membership = np.full(n_rows, NO_GROUP)
    membership[rows] = np.where(placed, holding.argmax(axis=1), NO_GROUP)[pattern_of]
    labels = tuple(f"B{number}" for number in range(1, len(booklets) + 1))
    contents = (sorted(compress(items, booklet)) for booklet in booklets)
    described = (
        f"{label} ({len(own)} items, {own[0]} to {own[-1]})" for label, own in zip(labels, contents, strict=True)
    )
    sentence = (
        f"Formed {len(labels)} booklets from the sets of items answered, and numbered them by their items' names: "
        f"{listing(described, len(labels))}."
    )
    return Grouping(labels, membership, (Note("groups_named", sentence),), lacking="a clear booklet")


def _distinct(answered: Flags) -> tuple[Flags, Indices, Indices]:
    """The distinct rows, each person's place among them, and their counts. As bytes, rows sort far faster."""
    packed = np.ascontiguousarray(np.packbits(answered, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, firsts, places, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    return answered[firsts], places, counts


def _booklets(common: Flags, items: Sequence[str]) -> Flags:
    """The patterns that are no part of another, in the order of their items' names."""
    whole = common[(_lies_in(common, common).sum(axis=1) == 1) & common.any(axis=1)]
    order = sorted(range(len(whole)), key=lambda booklet: sorted(compress(items, whole[booklet])))
    return np.asarray(whole[order], dtype=bool)


def _lies_in(patterns: Flags, others: Flags) -> Flags:
    """Patterns x others: whether the first has no item that the second lacks."""
    return np.asarray(patterns.astype(np.float32) @ (~others).T.astype(np.float32) == 0, dtype=bool)
