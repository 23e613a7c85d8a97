"""Adding up the passes over a group's booklets, complete or ragged."""

from enum import Enum, auto
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.model.posterior import Square
from dif_anchor_native.booklets import Booklet
from dif_anchor_native.complete import Stack, sum_over
from dif_anchor_native.gaps import sum_with_gaps
from dif_anchor_native.information import answer_covariances, rough_information
from dif_anchor_native.tables import Tables


class Curvature(Enum):
    """Which information an evaluation gives."""

    NONE = auto()
    ROUGH = auto()
    EXACT = auto()


class GroupSums:
    """Arrays start with the points, and go by all lines' slopes and then all their offsets."""

    def __init__(self, tables: Tables, right: Floats, curvature: Curvature) -> None:
        n_points, n_lines, _ = right.shape
        self._tables, self._right, self._curvature = tables, right, curvature
        self.values = np.zeros(n_points)
        self.observed = np.zeros((n_points, 2, n_lines))
        self.takers = np.zeros(right.shape)
        # The rough information; or, of the exact one, what is lost by not knowing z.
        self.matrices: Floats | None = None
        self.at_ends = 0.0

    def add_stack(self, stack: Stack, square: Square) -> None:
        slopes, offsets = self._tables.lines
        exact = self._curvature is Curvature.EXACT
        sums = sum_over(stack, square, slopes, self._log_wrong, self._right if exact else None)
        self.values += sums.values + np.vecdot(offsets, stack.totals)
        self.observed[:, 0] += sums.observed
        self.observed[:, 1] += stack.totals
        self.takers += sums.everybody if stack.whole else stack.met.T @ sums.everybody
        self._note_ends(sums.everybody)
        for at, booklet in enumerate(stack.booklets):
            if sums.lost is not None:
                self._place(booklet, slice(None), _unpadded(sums.lost[:, at], len(booklet.lines)))
            elif self._curvature is Curvature.ROUGH:
                self._place_rough(booklet, sums.everybody[0, at], sums.everybody[0, at])

    def add_ragged(self, booklet: Booklet, *, apart: bool) -> None:
        if apart and len(self.values) > 1:
            for point in range(len(self.values)):
                self._add_ragged_at(booklet, slice(point, point + 1), self._tables.at(point))
        else:
            self._add_ragged_at(booklet, slice(None), self._tables)

    def _add_ragged_at(self, booklet: Booklet, points: slice, tables: Tables) -> None:
        sums = sum_with_gaps(booklet, tables, information=self._curvature is Curvature.EXACT)
        own = slice(None) if len(booklet.lines) == self.observed.shape[-1] else booklet.lines
        self.values[points] += sums.values
        self.observed[points, 0, own] += sums.observed
        self.observed[points, 1, own] += booklet.totals
        self.takers[points, own] += sums.takers.transpose(2, 0, 1)
        self._note_ends(sums.everybody.T)
        if sums.lost is not None:
            self._place(booklet, points, sums.lost[None])
        elif self._curvature is Curvature.ROUGH:
            self._place_rough(booklet, sums.everybody[:, 0], sums.takers[..., 0])

    @cached_property
    def _log_wrong(self) -> Floats:
        return np.ascontiguousarray(self._tables.log_wrong.transpose(2, 0, 1))

    def _note_ends(self, everybody: Floats) -> None:
        self.at_ends = max(self.at_ends, float(np.abs(everybody[..., 0] + everybody[..., -1]).max()))

    def _place_rough(self, booklet: Booklet, everybody: Floats, takers: Floats) -> None:
        right, slopes = self._right[0, booklet.lines], self._tables.lines[0, 0, booklet.lines]
        covariances = np.maximum(answer_covariances(booklet.model, takers * right, right), 0)
        rough = rough_information(booklet.model, covariances, np.maximum(everybody, 0), slopes, self._tables.grid)
        self._place(booklet, slice(None), rough[None])

    def _place(self, booklet: Booklet, points: slice, matrices: Floats) -> None:
        n_points, _, n_lines = self.observed.shape
        shape = n_points, 2 * n_lines, 2 * n_lines
        if self.matrices is None and matrices.shape == shape:
            self.matrices = matrices
            return
        if self.matrices is None:
            self.matrices = np.zeros(shape)
        if len(booklet.lines) == n_lines:
            self.matrices[points] += matrices
        else:
            own = np.concatenate([booklet.lines, n_lines + booklet.lines])
            self.matrices[points, own[:, None], own] += matrices


def _unpadded(matrices: Floats, n_lines: int) -> Floats:
    """Over the slopes and offsets of the first lines alone."""
    padded = matrices.shape[-1] // 2
    blocks = matrices.reshape(-1, 2, padded, 2, padded)[:, :, :n_lines, :, :n_lines]
    return blocks.reshape(-1, 2 * n_lines, 2 * n_lines)
