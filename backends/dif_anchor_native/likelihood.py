"""One group's marginal log-likelihood and its first two derivatives, for any items that reduce to lines."""

from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.screening import FEW_PERSONS
from dif_anchor.model.families import family_of
from dif_anchor.model.likelihood import Point
from dif_anchor.model.logistic import Bonus
from dif_anchor.model.posterior import Posterior, Square
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, MAX_REACH, Quadrature, Reach, grid_for
from dif_anchor_native.booklets import Booklet, Chunk, arrange
from dif_anchor_native.complete import stacks_of
from dif_anchor_native.information import answer_covariances, known_information
from dif_anchor_native.sums import Curvature, GroupSums
from dif_anchor_native.tables import Tables

# Points go through a booklet together until its patterns add up to this, which still fits the processor's cache.
_PATTERNS_AT_ONCE = 4000


class GroupLikelihood:
    """The log-likelihood of a standard-normal group, as a `Likelihood`.

    Its parameters are the curves, logit = slope * z + offset: a slope per item, then an offset per
    category boundary. `owners` gives each boundary's item; by default all items are binary.
    """

    def __init__(
        self, scores: Scores, model: str = "2pl", owners: Indices | None = None, weights: Floats | None = None
    ) -> None:
        self.n_items = scores.shape[1]
        self.model = family_of(model).items(np.arange(self.n_items) if owners is None else owners)
        self._booklets, self.pattern_of = arrange(scores, weights, self.model)
        self._reach = Reach()
        # For each line's slope and then each line's offset, the parameter that it is.
        self._sources = np.concatenate([self.model.owners, self.n_items + np.arange(len(self.model.owners))])
        self._firsts = np.flatnonzero(np.diff(self.model.owners, prepend=-1))
        self._ragged = [booklet for booklet in self._booklets if booklet.ragged]
        self._stacks = stacks_of([each for each in self._booklets if not each.ragged], len(self.model.owners))
        # The stacks' booklets x lines: 1 where they were met.
        self._met = np.concatenate([np.empty((0, len(self.model.owners))), *(stack.met for stack in self._stacks)])
        # Far out on a covariate, even a mild trend makes a steep slope. Few persons can afford its fine grid.
        self._impossible_slope = IMPOSSIBLE_SLOPE * (10 if len(scores) < FEW_PERSONS else 1)

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self.at_each(curves[None], information)[0]

    def at_each(self, curves: Floats, information: bool) -> list[Point[Floats]]:
        """At each row of curves: to the last bit what a call gives, for less."""
        return self._at(curves, Curvature.EXACT if information else Curvature.NONE)

    def roughly(self, curves: Floats) -> Point[Floats]:
        """The exact value and gradient, with an information that costs little."""
        return self._at(curves[None], Curvature.ROUGH)[0]

    def gradients(self, curves: Floats, counts: Floats) -> Floats:
        """For each row of curves, the gradient under that row of the patterns' counts; NaN if they are impossible.

        The rows share one grid, so they must lie near each other.
        """
        gradients = np.full(curves.shape, np.nan)
        size = max(_PATTERNS_AT_ONCE // max(len(booklet.chunks[0].patterns) for booklet in self._booklets), 1)
        for first in range(0, len(curves), size):
            rows = slice(first, first + size)
            evaluate = partial(self._recounted(counts[rows])._on_one_grid, self._lines(curves[rows]))
            gradients[rows] = self._reach.cover(evaluate)
        return gradients

    def pattern_scores(self, curves: Floats) -> Floats:
        """Patterns x parameters: the gradient of the log-likelihood of each pattern in `pattern_of`."""
        tables = self._tables_at(curves)
        n_lines = len(self.model.owners)
        scores = np.zeros((self.pattern_of.max() + 1, 2 * n_lines))
        bonus = self.model.bonus(tables.lines[1, 0])
        for booklet in self._booklets:
            columns = np.concatenate([booklet.lines, n_lines + booklet.lines])
            for chunk, posterior in zip(booklet.chunks, tables.posteriors(booklet), strict=True):
                own = _pattern_gradients(chunk, posterior, tables.right[booklet.lines, :, 0], tables.grid)
                scores[chunk.patterns[:, None], columns] = own.T
                if bonus is not None:
                    correct = np.zeros((n_lines, len(chunk.patterns)))
                    correct[booklet.lines] = chunk.correct
                    pull = correct[bonus.lines].T * bonus.slope
                    scores[chunk.patterns[:, None], n_lines + bonus.lines] -= pull
                    scores[chunk.patterns[:, None], n_lines + bonus.lines + 1] += pull
        return self._by_curves(scores)

    def posterior_means(self, curves: Floats, values: Floats) -> Floats:
        """Rows x patterns, for rows of values at the nodes that `on` was given."""
        means = np.empty((len(values), self.pattern_of.max() + 1))
        tables = self._tables_at(curves)
        for booklet in self._booklets:
            for chunk, posterior in zip(booklet.chunks, tables.posteriors(booklet), strict=True):
                means[:, chunk.patterns] = values @ posterior.joint / posterior.moments[0]
        return means

    def reweighted(self, weights: Floats) -> Self:
        return self._recounted(np.asarray(np.bincount(self.pattern_of, weights), dtype=float))

    def on(self, grid: Quadrature) -> Self:
        """With these nodes and weights, in place of a normal trait's."""
        other = self._with_booklets([replace(booklet, grid=grid) for booklet in self._booklets])
        other._reach = Reach(MAX_REACH)
        return other

    def _lines(self, curves: Floats) -> Floats:
        """(Slopes, offsets) x points x lines, from the curves of one point or a row for each."""
        return curves.take(self._sources, axis=-1).reshape(-1, 2, len(self.model.owners)).swapaxes(0, 1)

    def _by_curves(self, by_lines: Floats, axis: int = -1) -> Floats:
        """An item's lines share its slope, so their derivatives by it add up."""
        if len(self.model.owners) == self.n_items:
            return by_lines
        by_slopes, by_offsets = np.split(by_lines, 2, axis)
        return np.concatenate([np.add.reduceat(by_slopes, self._firsts, axis), by_offsets], axis)

    def _recounted(self, counts: Floats) -> Self:
        other = self._with_booklets([booklet.recounted(counts) for booklet in self._booklets])
        other._stacks = [stack.recounted(counts) for stack in self._stacks]
        return other

    def _with_booklets(self, booklets: list[Booklet]) -> Self:
        other = copy(self)
        other._booklets = booklets
        other._ragged = [booklet for booklet in booklets if booklet.ragged]
        return other

    def _at(self, curves: Floats, curvature: Curvature) -> list[Point[Floats]]:
        return self._reach.cover(partial(self._each_on_its_grid, self._lines(curves), curvature))

    def _each_on_its_grid(self, lines: Floats, curvature: Curvature, reach: float) -> tuple[list[Point[Floats]], float]:
        """Also gives the most expected persons at a grid's ends."""
        squares, at_ends = self._squares(lines, reach), 0.0
        points: list[Point[Floats]] = [self._nowhere] * len(squares)
        for square in dict.fromkeys(filter(None, squares)):
            rows = [row for row, own in enumerate(squares) if own == square]
            found = self._evaluate(lines if len(rows) == len(squares) else lines[:, rows], square, curvature)
            at_ends = max(at_ends, found.at_ends)
            for at, row in enumerate(rows):
                information = None if found.informations is None else found.informations[at]
                points[row] = Point(float(found.values[at]), found.gradients[at], information)
        return points, at_ends

    def _on_one_grid(self, lines: Floats, reach: float) -> tuple[Floats, float]:
        if (square := self._squares(_steepest(lines)[:, None], reach)[0]) is None:
            return self._nowhere.gradient * np.nan, 0.0
        found = self._evaluate(lines, square, Curvature.NONE, apart=False)
        return np.where(np.isfinite(found.values)[:, None], found.gradients, np.nan), found.at_ends

    @cached_property
    def _nowhere(self) -> Point[Floats]:
        return Point(-np.inf, np.zeros(self.n_items + len(self.model.owners)), None)

    def _squares(self, lines: Floats, reach: float) -> list[Square | None]:
        """Each point's nodes; None if its slopes are impossible."""
        sizes = np.array([np.abs(lines[0]), self.model.sharpness(lines)])
        # For each point, the largest of any line, and the largest sum over anybody's lines.
        steepest, sharpest = sizes.max(axis=2).tolist()
        summed_slopes, most = np.vecdot(self._met, sizes[:, :, None]).max(axis=2, initial=0).tolist()
        squares: list[Square | None] = [None] * len(steepest)
        for at, sharpness in enumerate(sizes[1]):
            if steepest[at] < self._impossible_slope:
                own = max([most[at], *(booklet.most(sharpness[booklet.lines]) for booklet in self._ragged)])
                grid = self._booklets[0].grid or grid_for(own / 4, sharpest[at] ** 0.5, reach, square=not self._ragged)
                squares[at] = Square.of(grid, summed_slopes[at] / 2)
        return squares

    def _tables_at(self, curves: Floats) -> Tables:
        lines = self._lines(curves)
        (square,) = self._squares(lines, self._reach.extent)
        assert square is not None
        return self._tables(lines, square.grid)

    def _tables(self, lines: Floats, grid: Quadrature) -> Tables:
        slopes, offsets = lines.mT[..., None]
        logits = slopes * grid.nodes
        logits += offsets
        log_wrong, right = self.model.at_nodes(logits.reshape(len(logits), -1))
        return Tables(grid, lines, log_wrong.reshape(logits.shape).mT, right.reshape(logits.shape).mT)

    def _evaluate(self, lines: Floats, square: Square, curvature: Curvature, *, apart: bool = True) -> "_Derivatives":
        """Unless `apart`, persons with gaps take all points at once, which moves the last bits."""
        grid, tables = square.grid, self._tables(lines, square.grid)
        right = np.ascontiguousarray(tables.right.transpose(2, 0, 1))
        sums = GroupSums(tables, right, curvature)
        for stack in self._stacks:
            sums.add_stack(stack, square)
        for booklet in self._ragged:
            sums.add_ragged(booklet, apart=apart)
        # The gradient by (slope, offset) is the posterior mean of (z, 1) * (answer - P(z)), summed over persons.
        expected = sums.takers * right
        gradients = (sums.observed - (expected @ grid.by_line).mT).reshape(len(right), -1)
        values, matrices = sums.values, sums.matrices
        if matrices is not None and curvature is Curvature.EXACT:
            # Louis's identity: the information if z were known, less what is lost by not knowing it.
            covariances = answer_covariances(self.model, expected, right)
            matrices = known_information(self.model, covariances, grid.powers) - matrices
        for point, offsets in enumerate(lines[1]):
            if (bonus := self.model.bonus(offsets)) is not None:
                matrix = None if matrices is None else matrices[point]
                values[point] += _add_bonus(bonus, sums.observed[point, 1], gradients[point], matrix)
        informations = None if matrices is None else self._by_curves(self._by_curves(matrices, axis=-2))
        return _Derivatives(values, self._by_curves(gradients), informations, sums.at_ends)


class _Derivatives(NamedTuple):
    """Each point's log-likelihood and its derivatives by the curves."""

    values: Floats
    gradients: Floats
    informations: Floats | None
    at_ends: float
    """The most expected persons at the grid's ends."""


def _steepest(lines: Floats) -> Floats:
    """Each line's steepest slope at any point, and its offset at the first."""
    return np.array([np.abs(lines[0]).max(axis=0), lines[1, 0]])


def _add_bonus(bonus: Bonus, totals: Floats, gradient: Floats, information: Floats | None) -> float:
    """Add its derivatives in place, and give its value. `totals` holds the right answers to each line."""
    counts, lower = totals[bonus.lines], len(totals) + bonus.lines
    gradient[lower] -= counts * bonus.slope
    gradient[lower + 1] += counts * bonus.slope
    if information is not None:
        for rows, columns, sign in ((0, 0, -1), (1, 1, -1), (0, 1, 1), (1, 0, 1)):
            information[lower + rows, lower + columns] += sign * counts * bonus.curvature
    return float(counts @ bonus.value)


def _pattern_gradients(chunk: Chunk, posterior: Posterior, right: Floats, grid: Quadrature) -> Floats:
    """(Slopes, then offsets) x patterns: the gradient of each pattern's own log-likelihood."""
    joint, moments = posterior.joint, posterior.moments
    expected = np.array([right * grid.nodes, right]) @ joint * (1.0 if chunk.answered is None else chunk.answered)
    gradients: Floats = (chunk.correct * moments[1::-1, None] - expected) / moments[0]
    return gradients.reshape(-1, len(chunk.patterns))
