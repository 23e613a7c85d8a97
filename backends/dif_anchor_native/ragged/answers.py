"""A ragged booklet's response patterns, in each of the forms that a pass over them wants."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.logistic import Logistic
from dif_anchor_native.ragged.bands import Bands
from dif_anchor_native.ragged.departures import Departures
from dif_anchor_native.ragged.sparse import Sparse, unrolled


class States(NamedTuple):
    """A state is one score on one item, or a gap in it. They are numbered item by item."""

    zeros: Indices
    """For each item, the number that its score 0 has."""
    items: Indices
    met: Sparse
    """States x lines."""
    n_right: Indices


@dataclass(frozen=True, eq=False)
class RaggedAnswers:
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
        sizes = self._by_item.max(axis=1).astype(np.intp) - NO_RESPONSE + 1
        items, rows = unrolled(sizes)
        # Each state with each line of its item.
        states, places = unrolled(np.bincount(self._item_of)[items])
        lines = self.firsts[items[states]] + places
        answers = self._coding[rows[states], lines]
        met = answers != NO_RESPONSE
        n_met, n_right = (np.bincount(states[own], minlength=len(items)) for own in (met, answers == 1))
        zeros = sizes.cumsum() - sizes - NO_RESPONSE
        return States(zeros, items, Sparse.of(n_met, lines[met], len(self.lines)), n_right)

    @cached_property
    def bands(self) -> Bands:
        return Bands(self._by_item, self.by_line, self.departures)

    @cached_property
    def entries(self) -> Indices:
        """Of each pattern's score: its states that are no gaps, and then its lines, numbered on from the states.

        Patterns x the most that any has. The rest of a row is filled with the number after the last.
        """
        states = self.states
        n_states, n_items = len(states.items), len(self.firsts)
        filler = n_states + len(self.lines)
        every = np.empty((len(self.scores), n_items + len(self.lines)), dtype=np.min_scalar_type(filler))
        every[:, :n_items] = (self._by_item + states.zeros.astype(np.int32)[:, None]).T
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
        return Departures.of(self._by_item, self._coding, self.firsts, self._item_of)
