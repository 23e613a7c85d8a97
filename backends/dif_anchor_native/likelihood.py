"""One group's marginal log-likelihood and its first two derivatives, for any items that reduce to lines."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Self

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.data.screening import FEW_PERSONS
from dif_anchor.model.families import family_of
from dif_anchor.model.likelihood import Point
from dif_anchor.model.logistic import Bonus, Logistic
from dif_anchor.model.posterior import Posterior, integrate, shared_log_joint
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, MAX_REACH, Quadrature, Reach, grid_for
from dif_anchor_native.booklets import Booklet, Chunk, arrange
from dif_anchor_native.information import known_information, lost_in_booklet, lost_with_gaps, rough_information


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
        self._firsts = np.flatnonzero(np.diff(self._sources, prepend=-1))
        # Far out on a covariate, even a mild trend makes a steep slope. Few persons can afford its fine grid.
        self._impossible_slope = IMPOSSIBLE_SLOPE * (10 if len(scores) < FEW_PERSONS else 1)

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._at(curves, Curvature.EXACT if information else Curvature.NONE)

    def roughly(self, curves: Floats) -> Point[Floats]:
        """The exact value and gradient, with an information that costs little."""
        return self._at(curves, Curvature.ROUGH)

    def _at(self, curves: Floats, curvature: Curvature) -> Point[Floats]:
        lines = curves[self._sources].reshape(2, -1)
        if not np.abs(lines[0]).max() < self._impossible_slope:
            return Point(-np.inf, np.zeros_like(curves), None)
        point = self._over_booklets(lines, curvature)
        if (bonus := self.model.bonus(lines[1])) is not None:
            point = self._with_bonus(point, bonus)
        if len(curves) == lines.size:
            return point
        matrix = None if point.information is None else self._by_curves(self._by_curves(point.information).T)
        return Point(point.value, self._by_curves(point.gradient), matrix)

    def pattern_scores(self, curves: Floats) -> Floats:
        """Patterns x parameters: the gradient of the log-likelihood of each pattern in `pattern_of`."""
        lines = curves[self._sources].reshape(2, -1)
        scores = np.zeros((*lines.shape, self.pattern_of.max() + 1))
        bonus = self.model.bonus(lines[1])
        for booklet in self._booklets:
            own = lines[:, booklet.lines]
            grid = booklet_grid(booklet, own, self._reach.extent)
            for chunk in booklet.chunks:
                scores[:, booklet.lines[:, None], chunk.patterns] = _pattern_gradients(booklet, chunk, own, grid)
                if bonus is not None:
                    correct = np.zeros((lines.shape[1], len(chunk.patterns)))
                    correct[booklet.lines] = chunk.correct
                    pull = correct[bonus.lines] * bonus.slope[:, None]
                    scores[1, bonus.lines[:, None], chunk.patterns] -= pull
                    scores[1, bonus.lines[:, None] + 1, chunk.patterns] += pull
        return self._by_curves(scores.reshape(lines.size, -1)).T

    def _posteriors(self, booklet: Booklet, curves: Floats) -> Iterator[Posterior]:
        lines = curves[self._sources].reshape(2, -1)[:, booklet.lines]
        grid = booklet_grid(booklet, lines, self._reach.extent)
        log_wrong = booklet.model.at_nodes(lines[::-1].T @ grid.powers[:2])[0]
        return (_posterior(chunk, lines, grid, log_wrong) for chunk in booklet.chunks)

    def _by_curves(self, by_lines: Floats) -> Floats:
        """An item's lines share its slope, so their derivatives by it add up."""
        return np.add.reduceat(by_lines, self._firsts, axis=0)

    def _over_booklets(self, lines: Floats, curvature: Curvature) -> Point[Floats]:
        if len(self._booklets) == 1 and len(self._booklets[0].lines) == lines.shape[1]:
            return self._covered(self._booklets[0], lines, curvature)
        value, gradient = 0.0, np.zeros(lines.size)
        total = None if curvature is Curvature.NONE else np.zeros((lines.size, lines.size))
        for booklet in self._booklets:
            point = self._covered(booklet, lines[:, booklet.lines], curvature)
            own = np.concatenate([booklet.lines, lines.shape[1] + booklet.lines])
            value += point.value
            gradient[own] += point.gradient
            if total is not None:
                total[own[:, None], own] += point.information
        return Point(value, gradient, total)

    def _covered(self, booklet: Booklet, lines: Floats, curvature: Curvature) -> Point[Floats]:
        return self._reach.cover(lambda reach: evaluate(booklet, lines, booklet_grid(booklet, lines, reach), curvature))

    def _with_bonus(self, point: Point[Floats], bonus: Bonus) -> Point[Floats]:
        totals = np.zeros(len(self.model.owners))
        for booklet in self._booklets:
            totals[booklet.lines] += booklet.totals
        counts, lower = totals[bonus.lines], len(totals) + bonus.lines
        point.gradient[lower] -= counts * bonus.slope
        point.gradient[lower + 1] += counts * bonus.slope
        if point.information is not None:
            for rows, columns, sign in ((0, 0, -1), (1, 1, -1), (0, 1, 1), (1, 0, 1)):
                point.information[lower + rows, lower + columns] += sign * counts * bonus.curvature
        return point._replace(value=point.value + float(counts @ bonus.value))


def booklet_grid(booklet: Booklet, lines: Floats, reach: float) -> Quadrature:
    if booklet.grid is not None:
        return booklet.grid
    sharpness = booklet.model.sharpness(lines)
    most = max(sharpness.sum() if c.answered is None else (sharpness @ c.answered).max() for c in booklet.chunks)
    return grid_for(most / 4, sharpness.max() ** 0.5, reach)


def evaluate(booklet: Booklet, lines: Floats, grid: Quadrature, curvature: Curvature) -> tuple[Point[Floats], float]:
    """One booklet, by all its lines' slopes and then all their offsets; and the expected persons at the grid's ends."""
    log_wrong, right = booklet.model.at_nodes(lines[::-1].T @ grid.powers[:2])
    value = 0.0
    # Expected persons at each node: all of them, and those who met each line.
    everybody = np.zeros(len(grid.nodes))
    takers = np.zeros_like(right)
    # Per line, the sum of right answers times the posterior mean of z.
    observed = np.zeros(len(right))
    lost = np.zeros((lines.size, lines.size)) if curvature is Curvature.EXACT else None
    for chunk in booklet.chunks:
        posterior = _posterior(chunk, lines, grid, log_wrong)
        joint, moments = posterior.joint, posterior.moments
        share = chunk.counts / moments[0]
        value += float(chunk.counts @ posterior.log_likelihoods)
        observed += chunk.correct @ (share * moments[1])
        persons = joint @ share
        everybody += persons
        takers += persons if chunk.answered is None else (chunk.answered * share) @ joint.T
        if lost is not None:
            lost += (lost_in_booklet if chunk.answered is None else lost_with_gaps)(chunk, grid, right, joint, moments)
    # The gradient by (slope, offset) is the posterior mean of (z, 1) * (answer - P(z)), summed over persons.
    expected = takers * right
    gradient = np.concatenate([observed, booklet.totals]) - (grid.powers[1::-1] @ expected.T).ravel()
    information = None
    if curvature is not Curvature.NONE:
        lower, upper = booklet.model.coupled
        covariances = expected[upper] * (1 - right[lower])
        if lost is None:
            information = rough_information(booklet.model, covariances.clip(0), everybody.clip(0), lines[0], grid)
        else:
            # Louis's identity: the information if z were known, less what is lost by not knowing it.
            information = known_information(booklet.model, covariances, grid.powers) - lost
    return Point(value, gradient, information), abs(everybody[0]) + abs(everybody[-1])


def _pattern_gradients(booklet: Booklet, chunk: Chunk, lines: Floats, grid: Quadrature) -> Floats:
    """2 x lines x patterns: the gradient of each pattern's own log-likelihood."""
    log_wrong, right = booklet.model.at_nodes(lines[::-1].T @ grid.powers[:2])
    joint, moments, _ = _posterior(chunk, lines, grid, log_wrong)
    expected = np.array([right * grid.nodes, right]) @ joint * (1.0 if chunk.answered is None else chunk.answered)
    gradients: Floats = (chunk.correct * moments[1::-1, None] - expected) / moments[0]
    return gradients


def _posterior(chunk: Chunk, lines: Floats, grid: Quadrature, log_wrong: Floats) -> Posterior:
    log_joint = partial(shared_log_joint, lines, chunk.correct, chunk.answered, log_wrong, grid)
    posterior = integrate(log_joint(), grid, from_peak=False)
    return integrate(log_joint(), grid) if posterior.underflows else posterior
