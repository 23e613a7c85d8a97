"""A ragged booklet's response patterns, in each of the forms that a pass over them wants."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.logistic import Logistic
from dif_anchor_native.cells import Cells, States
from dif_anchor_native.sparse import Ones, unrolled


class Departures(NamedTuple):
    """Each item has a usual set of lines that persons meet: all, none, or a graded item's commonest two.

    A departure is any other set. Most patterns have few.
    """

    usual: Floats
    """For each line, 1 if it is usually met."""
    flags: Flags
    """Patterns x departures."""
    lines: Indices
    signs: Floats
    """Both are departures x the most lines that any changes: those lines, and 1 if it adds them or -1 if not."""
    n_pairs: Indices
    """Each pattern's pairs of departures, counting each with itself."""


@dataclass(frozen=True, eq=False)
class Answers:
    """A ragged booklet's patterns. Each form of them is made when first needed, and all weightings share it."""

    scores: Scores
    """Patterns x all items of the test."""
    by_line: Scores
    model: Logistic
    """Of the whole test."""
    lines: Indices

    @cached_property
    def firsts(self) -> Indices:
        """The first line of each item that somebody answered. Only those items count here."""
        return np.flatnonzero(np.diff(self.model.owners[self.lines], prepend=-1))

    @cached_property
    def _item_of(self) -> Indices:
        return np.searchsorted(self.firsts, np.arange(len(self.lines)), side="right") - 1

    @cached_property
    def _by_item(self) -> Scores:
        return np.ascontiguousarray(self.scores.T[self.model.owners[self.lines[self.firsts]]])

    @cached_property
    def _coding(self) -> Scores:
        """A gap and then each score x lines: what `by_line` holds for it."""
        each_score = np.arange(NO_RESPONSE, self._by_item.max() + 1, dtype=np.int8)
        return self.model.encode(each_score[:, None].repeat(self.scores.shape[1], axis=1))[:, self.lines]

    @cached_property
    def states(self) -> States:
        by_item, item_of = self._by_item, self._item_of
        lowest = by_item.min(axis=1)
        sizes = by_item.max(axis=1).astype(np.intp) - lowest + 1
        own_items, places = unrolled(sizes)
        scores = lowest[own_items] + places
        # Each state with each line of its item.
        states, places = unrolled(np.bincount(item_of)[own_items])
        lines = self.firsts[own_items[states]] + places
        answers = self._coding[scores[states] - NO_RESPONSE, lines]
        met, right, everybody = answers != NO_RESPONSE, answers == 1, np.arange(sizes[0])
        n_lines = len(self.lines)
        owners = np.concatenate([states[met], states[right], everybody])
        rows = np.concatenate([lines[met], n_lines + lines[right], np.full(sizes[0], 2 * n_lines)])
        order = owners.argsort(kind="stable")
        matrix = Ones.of(np.bincount(owners, minlength=len(scores)), rows[order], 2 * n_lines + 1)
        return States(by_item - lowest[:, None], sizes.cumsum() - sizes, own_items, scores, matrix)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.states)

    @cached_property
    def entries(self) -> Indices:
        """Of each pattern's score: its states that are no gaps, and then its lines, numbered on from the states.

        Patterns x the most that any has. The rest of a row is filled with the number after the last.
        """
        states = self.states
        n_states, n_items = len(states.items), len(states.firsts)
        filler = n_states + len(self.lines)
        every = np.empty((len(self.scores), n_items + len(self.lines)), dtype=np.min_scalar_type(filler))
        every[:, :n_items] = (states.of_patterns + states.firsts.astype(np.int32)[:, None]).T
        every[:, n_items:] = np.arange(n_states, filler)
        present = np.vstack([self._by_item != NO_RESPONSE, self.by_line != NO_RESPONSE])
        sizes = present.sum(axis=0, dtype=np.int32)
        entries = np.full((len(sizes), sizes.max(initial=1)), filler, dtype=every.dtype)
        entries[np.arange(entries.shape[1]) < sizes[:, None]] = every.ravel().compress(present.T.ravel())
        return entries

    @cached_property
    def mean_entries(self) -> float:
        return sum(np.count_nonzero(each != NO_RESPONSE) for each in (self._by_item, self.by_line)) / len(self.scores)

    @cached_property
    def departures(self) -> Departures:
        # A run of an item's scores that meet the same lines is one set. It starts at a row of the coding.
        met = self._coding != NO_RESPONSE
        is_start = np.ones((len(self.firsts), len(met)), dtype=bool)
        is_start[:, 1:] = np.logical_or.reduceat(met[1:] != met[:-1], self.firsts, axis=1).T
        items, starts = is_start.nonzero()
        # Sets x patterns: who reaches the set's lowest score, but not that of the item's next.
        holders = self._by_item[items] >= (starts + NO_RESPONSE).astype(np.int8)[:, None]
        holders[:-1] &= ~holders[1:] | (items[1:] != items[:-1])[:, None]
        sizes = np.bitwise_count(np.packbits(holders, axis=1)).sum(axis=1, dtype=np.intp)
        commonest = np.lexsort((-sizes, items))[starts == 0]
        sizes[commonest] = 0
        others = np.flatnonzero(sizes)

        usual = met[starts[commonest][self._item_of], np.arange(len(self.lines))].astype(np.int8)
        changes = (met[starts[others]] - usual) * (items[others, None] == self._item_of)
        width = np.count_nonzero(changes, axis=1).max(initial=1)
        lines = (changes == 0).argsort(axis=1, kind="stable")[:, :width].copy()
        signs = changes[np.arange(len(others))[:, None], lines]
        flags = holders[others]
        own = flags.sum(axis=0, dtype=np.uint16).astype(np.intp)
        return Departures(usual.astype(float), flags.T.copy(), lines, signs.astype(float), own * (own + 1) // 2)
