"""The lines that persons met, told by how they depart from the usual ones.

Each item has a usual set of lines that persons meet: all, none, or a graded item's commonest two. A *departure* is any
other set. Most persons have few, whether their gaps are rare or the rule, and a pass costs in proportion to those.
"""

from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE, count_flags


class Departures(NamedTuple):
    usual: Floats
    """For each line, 1 if it is usually met."""
    flags: Flags
    """Patterns x departures."""
    lines: Indices
    signs: Floats
    """Both are departures x the most lines that any changes: those lines, and 1 if it adds them or -1 if not."""
    number: int
    """Of all patterns together."""

    @classmethod
    def of(cls, by_item: Scores, coding: Scores, firsts: Indices, item_of: Indices) -> Self:
        """The arguments are those of `RaggedAnswers`."""
        # A run of an item's scores that meet the same lines is one set. It starts at a row of the coding.
        met = coding != NO_RESPONSE
        is_start = np.ones((len(firsts), len(met)), dtype=bool)
        is_start[:, 1:] = np.logical_or.reduceat(met[1:] != met[:-1], firsts, axis=1).T
        items, starts = is_start.nonzero()
        # Sets x patterns: who reaches the set's lowest score, but not that of the item's next.
        holders = by_item[items] >= (starts + NO_RESPONSE).astype(np.int8)[:, None]
        holders[:-1] &= ~holders[1:] | (items[1:] != items[:-1])[:, None]
        sizes = count_flags(holders)
        commonest = np.lexsort((-sizes, items))[starts == 0]
        sizes[commonest] = 0
        others = np.flatnonzero(sizes)

        usual = met[starts[commonest][item_of], np.arange(len(item_of))].astype(np.int8)
        changes = (met[starts[others]] - usual) * (items[others, None] == item_of)
        width = np.count_nonzero(changes, axis=1).max(initial=1)
        lines = (changes == 0).argsort(axis=1, kind="stable")[:, :width].copy()
        signs = changes[np.arange(len(others))[:, None], lines]
        return cls(usual.astype(float), holders[others].T.copy(), lines, signs.astype(float), int(sizes.sum()))
