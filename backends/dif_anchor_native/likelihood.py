"""One group's marginal log-likelihood and its first two derivatives, for any item model."""

from copy import copy

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.fitting.newton import Point
from dif_anchor.model.families import item_model
from dif_anchor.model.logistic import Bonus
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, Reach
from dif_anchor_native.blocks import Block, arrange
from dif_anchor_native.posterior import Curvature, block_grid, evaluate, pattern_gradients


class GroupLikelihood:
    """The log-likelihood of a standard-normal group, as an `Objective`.

    Its parameters are the curves, logit = slope * z + offset: a slope per item, then an offset per
    category boundary. `owners` gives each boundary's item; by default all items are binary.
    """

    def __init__(
        self, scores: Scores, model: str = "2pl", owners: Indices | None = None, weights: Floats | None = None
    ) -> None:
        self.n_items = scores.shape[1]
        self.model = item_model(model, np.arange(self.n_items) if owners is None else owners)
        self._blocks, self.pattern_of = arrange(scores, weights, self.model)
        # For each line's slope and then each line's offset, the parameter that it is.
        self._sources = np.concatenate([self.model.owners, self.n_items + np.arange(len(self.model.owners))])
        self._firsts = np.flatnonzero(np.diff(self._sources, prepend=-1))
        self._reach = Reach()

    def reweighted(self, weights: Floats) -> "GroupLikelihood":
        other, counts = copy(self), np.asarray(np.bincount(self.pattern_of, weights), dtype=float)
        other._blocks = [block.recounted(counts) for block in self._blocks]
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._at(curves, Curvature.EXACT if information else Curvature.NONE)

    def roughly(self, curves: Floats) -> Point[Floats]:
        """The exact value and gradient, with an information that costs little."""
        return self._at(curves, Curvature.ROUGH)

    def _at(self, curves: Floats, curvature: Curvature) -> Point[Floats]:
        lines = curves[self._sources].reshape(2, -1)
        if not np.abs(lines[0]).max() < IMPOSSIBLE_SLOPE:
            return Point(-np.inf, np.zeros_like(curves), None)
        point = self._over_blocks(lines, curvature)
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
        for block in self._blocks:
            own = lines[:, block.lines]
            grid = block_grid(block, own, self._reach.extent)
            for chunk in block.chunks:
                scores[:, block.lines[:, None], chunk.patterns] = pattern_gradients(block, chunk, own, grid)
                if bonus is not None:
                    correct = np.zeros((lines.shape[1], len(chunk.patterns)))
                    correct[block.lines] = chunk.correct
                    pull = correct[bonus.lines] * bonus.slope[:, None]
                    scores[1, bonus.lines[:, None], chunk.patterns] -= pull
                    scores[1, bonus.lines[:, None] + 1, chunk.patterns] += pull
        return self._by_curves(scores.reshape(lines.size, -1)).T

    def _by_curves(self, by_lines: Floats) -> Floats:
        """An item's lines share its slope, so their derivatives by it add up."""
        return np.add.reduceat(by_lines, self._firsts, axis=0)

    def _over_blocks(self, lines: Floats, curvature: Curvature) -> Point[Floats]:
        if len(self._blocks) == 1 and len(self._blocks[0].lines) == lines.shape[1]:
            return self._covered(self._blocks[0], lines, curvature)
        value, gradient = 0.0, np.zeros(lines.size)
        total = None if curvature is Curvature.NONE else np.zeros((lines.size, lines.size))
        for block in self._blocks:
            point = self._covered(block, lines[:, block.lines], curvature)
            own = np.concatenate([block.lines, lines.shape[1] + block.lines])
            value += point.value
            gradient[own] += point.gradient
            if total is not None:
                total[own[:, None], own] += point.information
        return Point(value, gradient, total)

    def _covered(self, block: Block, lines: Floats, curvature: Curvature) -> Point[Floats]:
        return self._reach.cover(lambda reach: evaluate(block, lines, block_grid(block, lines, reach), curvature))

    def _with_bonus(self, point: Point[Floats], bonus: Bonus) -> Point[Floats]:
        totals = np.zeros(len(self.model.owners))
        for block in self._blocks:
            totals[block.lines] += block.totals
        counts, lower = totals[bonus.lines], len(totals) + bonus.lines
        point.gradient[lower] -= counts * bonus.slope
        point.gradient[lower + 1] += counts * bonus.slope
        if point.information is not None:
            for rows, columns, sign in ((0, 0, -1), (1, 1, -1), (0, 1, 1), (1, 0, 1)):
                point.information[lower + rows, lower + columns] += sign * counts * bonus.curvature
        return point._replace(value=point.value + float(counts @ bonus.value))
