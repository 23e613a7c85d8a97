"""One group's marginal log-likelihood and its first two derivatives, for any items that reduce to lines."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.screening import FEW_PERSONS
from dif_anchor.model.families import family_of
from dif_anchor.model.likelihood import Point
from dif_anchor.model.logistic import Bonus, Logistic
from dif_anchor.model.posterior import Posterior, Powers
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, MAX_REACH, Quadrature, Reach, grid_for
from dif_anchor_native.booklets import Booklet, Chunk, arrange
from dif_anchor_native.gaps import sum_with_gaps
from dif_anchor_native.information import known_information, lost_in_booklet, rough_information
from dif_anchor_native.tables import Sums, Tables

# Points go through a booklet together until its patterns add up to this, which still fits the processor's cache.
_PATTERNS_AT_ONCE = 4000


class Curvature(Enum):
    """Which information an evaluation gives."""

    NONE = auto()
    ROUGH = auto()
    EXACT = auto()


class ByBooklets(ABC):
    """What the likelihoods that integrate booklet by booklet have in common."""

    def __init__(self, scores: Scores, weights: Floats | None, kernel: Logistic) -> None:
        self._booklets, self.pattern_of = arrange(scores, weights, kernel)
        self._reach = Reach()

    def reweighted(self, weights: Floats) -> Self:
        other = copy(self)
        counts = np.asarray(np.bincount(self.pattern_of, weights), dtype=float)
        other._booklets = [booklet.recounted(counts) for booklet in self._booklets]
        return other

    def on(self, grid: Quadrature) -> Self:
        """With these nodes and weights, in place of a normal trait's."""
        other = copy(self)
        other._booklets = [replace(booklet, grid=grid) for booklet in self._booklets]
        other._reach = Reach(MAX_REACH)
        return other

    def posterior_means(self, curves: Floats, values: Floats) -> Floats:
        """Rows x patterns, for rows of values at the nodes that `on` was given."""
        means = np.empty((len(values), self.pattern_of.max() + 1))
        for booklet in self._booklets:
            for chunk, posterior in zip(booklet.chunks, self._posteriors(booklet, curves), strict=True):
                means[:, chunk.patterns] = values @ posterior.joint / posterior.moments[0]
        return means

    @abstractmethod
    def __call__(self, curves: Floats, information: bool) -> Point[Floats]: ...

    @abstractmethod
    def pattern_scores(self, curves: Floats) -> Floats: ...

    @abstractmethod
    def _posteriors(self, booklet: Booklet, curves: Floats) -> Iterator[Posterior]:
        """One for each chunk."""


class GroupLikelihood(ByBooklets):
    """The log-likelihood of a standard-normal group, as a `Likelihood`.

    Its parameters are the curves, logit = slope * z + offset: a slope per item, then an offset per
    category boundary. `owners` gives each boundary's item; by default all items are binary.
    """

    def __init__(
        self, scores: Scores, model: str = "2pl", owners: Indices | None = None, weights: Floats | None = None
    ) -> None:
        self.n_items = scores.shape[1]
        self.model = family_of(model).items(np.arange(self.n_items) if owners is None else owners)
        super().__init__(scores, weights, self.model)
        # For each line's slope and then each line's offset, the parameter that it is.
        self._sources = np.concatenate([self.model.owners, self.n_items + np.arange(len(self.model.owners))])
        self._firsts = np.flatnonzero(np.diff(self.model.owners, prepend=-1))
        # Booklets x lines: 1 where all of the booklet's persons met the line.
        self._met_by_all = np.zeros((len(self._booklets), len(self.model.owners)))
        for row, booklet in zip(self._met_by_all, self._booklets, strict=True):
            row[booklet.lines] = not booklet.ragged
        # Far out on a covariate, even a mild trend makes a steep slope. Few persons can afford its fine grid.
        self._impossible_slope = IMPOSSIBLE_SLOPE * (10 if len(scores) < FEW_PERSONS else 1)

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._at(curves, Curvature.EXACT if information else Curvature.NONE)

    def roughly(self, curves: Floats) -> Point[Floats]:
        """The exact value and gradient, with an information that costs little."""
        return self._at(curves, Curvature.ROUGH)

    def gradients(self, curves: Floats, counts: Floats) -> Floats:
        """For each row of curves, the gradient under that row of the patterns' counts; NaN if they are impossible.

        The rows share one grid, so they must lie near each other.
        """
        lines = self._lines(curves)
        if not np.abs(lines[0]).max() < self._impossible_slope:
            return np.full(curves.shape, np.nan)
        gradients = np.empty(curves.shape)
        size = max(_PATTERNS_AT_ONCE // max(len(booklet.chunks[0].patterns) for booklet in self._booklets), 1)
        for first in range(0, len(curves), size):
            rows = slice(first, first + size)
            booklets = [booklet.recounted(counts[rows]) for booklet in self._booklets]
            values, by_lines, _ = self._reach.cover(partial(self._evaluate, booklets, lines[:, rows], Curvature.NONE))
            gradients[rows] = np.where(np.isfinite(values), self._by_curves(by_lines.T), np.nan).T
        return gradients

    def pattern_scores(self, curves: Floats) -> Floats:
        """Patterns x parameters: the gradient of the log-likelihood of each pattern in `pattern_of`."""
        tables = self._tables(self._lines(curves), self._reach.extent)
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
        return self._by_curves(scores, axis=1)

    def _posteriors(self, booklet: Booklet, curves: Floats) -> Iterator[Posterior]:
        return self._tables(self._lines(curves), self._reach.extent).posteriors(booklet)

    def _lines(self, curves: Floats) -> Floats:
        """(Slopes, offsets) x points x lines, from the curves of one point or a row for each."""
        return curves.take(self._sources, axis=-1).reshape(-1, 2, len(self.model.owners)).swapaxes(0, 1)

    def _by_curves(self, by_lines: Floats, axis: int = 0) -> Floats:
        """An item's lines share its slope, so their derivatives by it add up."""
        if len(self.model.owners) == self.n_items:
            return by_lines
        by_slopes, by_offsets = np.split(by_lines, 2, axis)
        return np.concatenate([np.add.reduceat(by_slopes, self._firsts, axis), by_offsets], axis)

    def _at(self, curves: Floats, curvature: Curvature) -> Point[Floats]:
        lines = self._lines(curves)
        if not np.abs(lines[0]).max() < self._impossible_slope:
            return Point(-np.inf, np.zeros_like(curves), None)
        values, gradients, information = self._reach.cover(partial(self._evaluate, self._booklets, lines, curvature))
        if information is not None:
            information = self._by_curves(self._by_curves(information), axis=1)
        return Point(float(values[0]), self._by_curves(gradients[0]), information)

    def _tables(self, lines: Floats, reach: float) -> Tables:
        # Several points need a grid for each line's steepest slope. Their offsets hardly bear on that.
        sharpness = self.model.sharpness(lines[:, 0] if lines.shape[1] == 1 else _steepest(lines))
        most = max(booklet.most(sharpness[booklet.lines]) for booklet in self._booklets)
        grid = self._booklets[0].grid or _grid_for(most, sharpness, reach)
        logits = grid.powers[1::-1].T @ lines.transpose(2, 0, 1)
        log_wrong, right = self.model.at_nodes(logits.reshape(len(logits), -1))
        return Tables(grid, lines, log_wrong.reshape(logits.shape), right.reshape(logits.shape))

    def _evaluate(
        self, booklets: Sequence[Booklet], lines: Floats, curvature: Curvature, reach: float
    ) -> tuple["_Derivatives", float]:
        """By all lines' slopes and then all their offsets. Also gives the expected persons at the grid's ends."""
        tables = self._tables(lines, reach)
        grid, right = tables.grid, tables.right
        _, n_points, n_lines = lines.shape
        values = np.zeros(n_points)
        observed = np.zeros((n_points, 2, n_lines))
        everybody = np.empty((len(booklets), *right.shape[1:]))
        takers = np.zeros(right.shape)
        parts = []
        for at, booklet in enumerate(booklets):
            own = slice(None) if len(booklet.lines) == n_lines else booklet.lines
            summed = sum_with_gaps if booklet.ragged else sum_over
            sums = summed(booklet, tables, information=curvature is Curvature.EXACT)
            values += sums.values
            observed[:, 0, own] += sums.observed
            observed[:, 1, own] += booklet.totals
            everybody[at] = sums.everybody
            if sums.takers is not None:
                takers[own] = sums.takers
            if sums.lost is not None:
                parts.append((booklet.lines, sums.lost))
            elif curvature is Curvature.ROUGH:
                parts.append((booklet.lines, _rough_information(booklet, tables, sums)))
        takers += (self._met_by_all.T @ everybody.reshape(len(booklets), -1)).reshape(right.shape)
        # The gradient by (slope, offset) is the posterior mean of (z, 1) * (answer - P(z)), summed over persons.
        expected = takers * right
        gradients = (observed - (grid.powers[1::-1] @ expected).T).reshape(n_points, -1)
        matrix = _placed(parts, n_lines) if parts else None
        if matrix is not None and curvature is Curvature.EXACT:
            # Louis's identity: the information if z were known, less what is lost by not knowing it.
            covariances = _covariances(self.model, expected[..., 0], right[..., 0])
            matrix = known_information(self.model, covariances, grid.powers) - matrix
        for point in range(n_points):
            if (bonus := self.model.bonus(lines[1, point])) is not None:
                values[point] += _add_bonus(bonus, observed[point, 1], gradients[point], matrix)
        at_ends = np.abs(everybody[:, 0] + everybody[:, -1]).max()
        return _Derivatives(values, gradients, matrix), float(at_ends)


class _Derivatives(NamedTuple):
    """Each point's log-likelihood and its gradient. Only a single point can have an information."""

    values: Floats
    gradients: Floats
    information: Floats | None


def sum_over(booklet: Booklet, tables: Tables, *, information: bool) -> Sums:
    """For a booklet whose persons all met every line."""
    grid, n_lines = tables.grid, len(booklet.lines)
    _, n_nodes, n_points = tables.right.shape
    values, observed, everybody = np.zeros(n_points), np.zeros((n_points, n_lines)), np.zeros((n_nodes, n_points))
    total = None
    own = tables.of(booklet)
    for chunk in booklet.chunks:
        powers = Powers.of(own.lines, chunk.correct, own.log_wrong, grid) if booklet.grid is None else None
        posterior: Posterior | Powers
        if information:
            posterior = (powers and powers.whole(grid)) or own.posterior(chunk)
            lost = lost_in_booklet(chunk, grid, tables.right[booklet.lines, :, 0], posterior)
            total = lost if total is None else total + lost
        else:
            posterior = powers or own.posterior(chunk)
        moments = posterior.moments.reshape(len(posterior.moments), n_points, -1)
        share = chunk.counts / moments[0]
        values += np.vecdot(chunk.counts, posterior.log_likelihoods.reshape(n_points, -1))
        observed += (chunk.rights @ (share * moments[1]).T).T
        everybody += posterior.at_nodes(share)
    return Sums(values, observed, everybody, None, total)


def _rough_information(booklet: Booklet, tables: Tables, sums: Sums) -> Floats:
    right, slopes = tables.right[booklet.lines, :, 0], tables.lines[0, 0, booklet.lines]
    takers = sums.everybody if sums.takers is None else sums.takers
    covariances = _covariances(booklet.model, takers[..., 0] * right, right)
    return rough_information(booklet.model, covariances.clip(0), sums.everybody[:, 0].clip(0), slopes, tables.grid)


def _steepest(lines: Floats) -> Floats:
    """Each line's steepest slope at any point, and its offset at the first."""
    return np.array([np.abs(lines[0]).max(axis=0), lines[1, 0]])


def _placed(parts: Sequence[tuple[Indices, Floats]], n_lines: int) -> Floats:
    """The sum of matrices, each over the slopes and offsets of some lines."""
    if len(parts) == 1 and len(parts[0][0]) == n_lines:
        return parts[0][1]
    total = np.zeros((2 * n_lines, 2 * n_lines))
    for lines, matrix in parts:
        own = np.concatenate([lines, n_lines + lines])
        total[own[:, None], own] += matrix
    return total


def _covariances(model: Logistic, expected: Floats, right: Floats) -> Floats:
    """Coupled lines x nodes: the covariance of their answers given z, summed over persons."""
    lower, upper = model.coupled
    covariances: Floats = expected[upper] * (1 - right[lower])
    return covariances


def _add_bonus(bonus: Bonus, totals: Floats, gradient: Floats, information: Floats | None) -> float:
    """Add its derivatives in place, and give its value. `totals` holds the right answers to each line."""
    counts, lower = totals[bonus.lines], len(totals) + bonus.lines
    gradient[lower] -= counts * bonus.slope
    gradient[lower + 1] += counts * bonus.slope
    if information is not None:
        for rows, columns, sign in ((0, 0, -1), (1, 1, -1), (0, 1, 1), (1, 0, 1)):
            information[lower + rows, lower + columns] += sign * counts * bonus.curvature
    return float(counts @ bonus.value)


def booklet_grid(booklet: Booklet, lines: Floats, reach: float) -> Quadrature:
    if booklet.grid is not None:
        return booklet.grid
    sharpness = booklet.model.sharpness(lines)
    return _grid_for(booklet.most(sharpness), sharpness, reach)


def _grid_for(most: float, sharpness: Floats, reach: float) -> Quadrature:
    """`most` is the largest sum of sharpness over anybody's lines."""
    return grid_for(most / 4, sharpness.max() ** 0.5, reach)


def _pattern_gradients(chunk: Chunk, posterior: Posterior, right: Floats, grid: Quadrature) -> Floats:
    """(Slopes, then offsets) x patterns: the gradient of each pattern's own log-likelihood."""
    joint, moments = posterior.joint, posterior.moments
    expected = np.array([right * grid.nodes, right]) @ joint * (1.0 if chunk.answered is None else chunk.answered)
    gradients: Floats = (chunk.correct * moments[1::-1, None] - expected) / moments[0]
    return gradients.reshape(-1, len(chunk.patterns))
