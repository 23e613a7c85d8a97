"""One group's marginal log-likelihood and its first two derivatives, for items that can be guessed.

Given z, a line has the chance K of being known and P = c + (1 - c) K of being right. With x for a right answer and
m for meeting the line, a person's score is

    by its logit: x K / P - m K,    by the logit of c: x c / P - m c.

So it is x and m times two tables over the nodes, and every sum over persons is a matrix product.
"""

from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.model.guessing import Guessing, guessing_chances
from dif_anchor.model.likelihood import Point
from dif_anchor.model.posterior import exp_from_peak
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, MAX_REACH, Quadrature, Reach, grid_for
from dif_anchor_native.booklets import pattern_numbers
from dif_anchor_native.information import known_information, weighted_gram
from dif_anchor_native.ragged.blocks import Block, in_blocks, most
from dif_anchor_native.sums import Curvature

_FEW_PERSONS_PER_PARAMETER = 10
_PATTERNS_IN_BAND = 800
# A band of more lines times patterns gets a window of nodes, and counts its pairs in single precision.
_MANY_FLAGS = 30_000
# Every so many nodes are tried. Those whose log density is this far below everybody's peak stay out of the window.
_STRIDE, _UNLIKELY = 4, 22.0
# Single precision slows down on numbers that underflow.
_TINY = 1e-25


class GuessingLikelihood:
    """A `Likelihood` by a slope per item, an offset per boundary, and the logit of c per binary item."""

    def __init__(self, scores: Scores, kernel: Guessing, weights: Floats | None) -> None:
        self.pattern_of = pattern_numbers(scores, kernel)
        blocks = in_blocks(scores, self.pattern_of, kernel, np.float64)
        self._bands = [band for block in blocks for band in _bands(block)]
        self._counts = np.bincount(self.pattern_of, weights).astype(float)
        self._grid: Quadrature | None = None
        self._reach = Reach()
        self._kernel = kernel
        self._items = np.concatenate([np.arange(scores.shape[1]), kernel.owners, kernel.owners[kernel.guessable]])

    def reweighted(self, weights: Floats) -> Self:
        other = copy(self)
        other._counts = np.bincount(self.pattern_of, weights).astype(float)
        return other

    def on(self, grid: Quadrature) -> Self:
        """With these nodes and weights, in place of a normal trait's."""
        other = copy(self)
        other._grid = grid
        other._reach = Reach(MAX_REACH)
        return other

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._at(curves, Curvature.EXACT if information else Curvature.NONE)

    def roughly(self, curves: Floats) -> Point[Floats]:
        """With the outer product of the persons' scores as the information, which is never indefinite."""
        point = self._at(curves, Curvature.ROUGH)
        if point.information is None or len(self.pattern_of) > _FEW_PERSONS_PER_PARAMETER * len(curves):
            return point
        # With few persons for each parameter, noise makes some steps several times too long. So the entries between
        # different items are halved.
        same_item = self._items[:, None] == self._items
        return point._replace(information=point.information * np.where(same_item, 1.0, 0.5))

    def pattern_scores(self, curves: Floats) -> Floats:
        tables = self._tables(curves, self._reach.extent)
        scores = np.zeros((len(self._counts), 3 * len(self._kernel.owners)))
        for band in self._bands:
            own = _Posteriors.of(band, tables)
            scores[band.patterns[:, None], self._places(band)] = own.scores(tables.derivatives).T
        return self._by_curves(scores.T).T

    def scores_along(self, curves: Floats, directions: Floats) -> Floats:
        """`pattern_scores(curves) @ directions.T`, for a few directions."""
        tables = self._tables(curves, self._reach.extent)
        derivatives = np.einsum("dkl,tklq->tdlq", self._lines(directions, 0.0), tables.derivatives)
        scores = np.zeros((len(self._counts), len(directions)))
        for band in self._bands:
            by_lines = _Posteriors.of(band, tables).scores(derivatives)
            scores[band.patterns] = by_lines.reshape(len(directions), *band.correct.shape).sum(axis=1).T
        return scores

    def posterior_means(self, curves: Floats, values: Floats) -> Floats:
        """Rows x patterns, for rows of values at the nodes that `on` was given."""
        tables = self._tables(curves, self._reach.extent)
        means = np.empty((len(values), len(self._counts)))
        for band in self._bands:
            own = _Posteriors.of(band, tables)
            means[:, band.patterns] = values[:, own.window] @ own.weights
        return means

    def _at(self, curves: Floats, curvature: Curvature) -> Point[Floats]:
        if not np.abs(curves[self._kernel.owners]).max() < IMPOSSIBLE_SLOPE:
            return Point(-np.inf, np.zeros_like(curves), None)
        return self._reach.cover(partial(self._evaluate, curves, curvature))

    def _evaluate(self, curves: Floats, curvature: Curvature, reach: float) -> tuple[Point[Floats], float]:
        """Also gives the expected persons at the grid's ends."""
        tables = self._tables(curves, reach)
        value = 0.0
        everybody = np.zeros(len(tables.grid.nodes))
        # Lines x nodes: the expected right answers, and the expected takers.
        rights, takers = expected = np.zeros((2, *tables.known.shape))
        information = None if curvature is Curvature.NONE else np.zeros((3 * len(rights), 3 * len(rights)))
        for band in self._bands:
            own, counts = _Posteriors.of(band, tables), self._counts[band.patterns]
            value += float(counts @ own.log_likelihoods)
            persons = own.weights * counts
            at_nodes = persons.sum(axis=1)
            everybody[own.window] += at_nodes
            rights[band.lines, own.window] += band.correct @ persons.T
            takers[band.lines, own.window] += at_nodes if band.met is None else band.met @ persons.T
            if information is not None:
                products = weighted_gram(own.scores(tables.derivatives), counts)
                if curvature is Curvature.EXACT:
                    products -= own.squares(tables.derivatives, persons)
                places = self._places(band)
                information[np.s_[:] if len(places) == len(information) else np.ix_(places, places)] += products
        if information is not None:
            if curvature is Curvature.EXACT:
                # Louis's identity: the information if z were known, less the posterior covariance of the score.
                information += tables.known_information(rights, takers)
            information = self._by_curves(self._by_curves(information).T)
        gradient = np.vecdot(tables.derivatives, expected[:, None]).sum(axis=0).ravel()
        return Point(value, self._by_curves(gradient), information), everybody[0] + everybody[-1]

    def _tables(self, curves: Floats, reach: float) -> "_GuessingTables":
        lines = self._lines(curves, -np.inf)
        if (grid := self._grid) is None:
            sharpness = self._kernel.sharpness(lines[:2])
            grid = grid_for(most(self._bands, sharpness) / 4, sharpness.max() ** 0.5, reach)
        return _GuessingTables(self._kernel, lines, grid)

    def _lines(self, curves: Floats, of_ordered: float) -> Floats:
        """Any rows x (slopes, offsets, guessing) x lines. An ordered item's lines get a stand-in for the last."""
        owners, guessable = self._kernel.owners, self._kernel.guessable
        offsets, guessing = np.split(curves[..., owners[-1] + 1 :], [len(owners)], axis=-1)
        lines = np.stack([curves[..., owners], offsets, np.full(offsets.shape, of_ordered)], axis=-2)
        lines[..., 2, guessable] = guessing
        return lines

    def _by_curves(self, by_lines: Floats) -> Floats:
        """Along the first axis. An item's lines share its slope, so their derivatives by it add up."""
        by_slopes, by_offsets, by_guessing = np.split(by_lines, 3)
        return np.concatenate([self._kernel.by_item(by_slopes), by_offsets, by_guessing[self._kernel.guessable]])

    def _places(self, band: Block) -> Indices:
        """Its lines' slopes, offsets and guessing, among those of all lines."""
        return (band.lines + len(self._kernel.owners) * np.arange(3)[:, None]).ravel()


class _GuessingTables:
    """All lines on one grid. `derivatives` is (if right, if met) x (slope, offset, guessing) x lines x nodes."""

    def __init__(self, model: Guessing, lines: Floats, grid: Quadrature) -> None:
        self.model = model
        self.grid = grid
        self.c = guessing_chances(lines[2])[:, None]
        self.at = model.guessed(lines[0, :, None] * grid.nodes + lines[1, :, None], self.c[:, 0])
        knows = self.at.knows
        per_right = np.divide(1, self.at.right, out=np.zeros_like(knows), where=self.c > 0)
        self.known = np.where(self.c > 0, knows * per_right, 1.0)
        self.lucky = self.c * per_right
        if_right = self.known * grid.nodes, self.known, self.lucky
        if_met = knows * -grid.nodes, -knows, np.broadcast_to(-self.c, knows.shape)
        self.derivatives = np.array([if_right, if_met])

    def log_joint(self, band: Block, nodes: slice) -> Floats:
        """Those nodes x the band's patterns."""
        log_joint: Floats = self.at.log_odds[band.lines, nodes].T @ band.correct
        log_joint += band.summed(self.at.log_wrong[band.lines, nodes]) + self.grid.log_weights[nodes, None]
        return log_joint

    def known_information(self, rights: Floats, takers: Floats) -> Floats:
        """The information if z were known, from lines x nodes of expected right answers and takers."""
        lower, upper = self.model.coupled
        knows = self.at.knows
        by_logits = takers[upper] * knows[upper] * (1 - knows[lower])
        by_logits[lower == upper] -= rights * self.known * (1 - self.known)
        between = (rights * self.lucky * (self.known - knows)) @ self.grid.powers[1::-1].T
        by_guessing = (takers * self.c * (1 - self.c) - rights * self.lucky * (1 - self.lucky)).sum(axis=1)
        border = np.concatenate([np.diag(between[:, 0]), np.diag(between[:, 1])])
        curves = known_information(self.model, by_logits, self.grid.powers)
        return np.block([[curves, border], [border.T, np.diag(by_guessing)]])


class _Posteriors(NamedTuple):
    """Of a band's patterns, over the `window` of nodes at which any of them may be."""

    band: Block
    window: slice
    weights: Floats
    log_likelihoods: Floats

    @classmethod
    def of(cls, band: Block, tables: _GuessingTables) -> Self:
        window = slice(None)
        if band.correct.size > _MANY_FLAGS:
            sampled = tables.log_joint(band, slice(None, None, _STRIDE))
            # Written so that NaN counts as likely.
            likely = np.flatnonzero(~(sampled < sampled.max(axis=0) - _UNLIKELY).all(axis=1))
            window = slice(max((likely[0] - 1) * _STRIDE + 1, 0), (likely[-1] + 1) * _STRIDE)
        joint = tables.log_joint(band, window)
        peaks = exp_from_peak(joint, axis=0)
        sums = joint.sum(axis=0)
        joint /= sums
        return cls(band, window, joint, np.log(sums) + peaks)

    def scores(self, derivatives: Floats) -> Floats:
        """Parameters x patterns: the posterior means of the score, by Fisher's identity."""
        band, (if_right, if_met) = self.band, self._own(derivatives)
        scores = _rows(if_right) @ self.weights
        by_kind = scores.reshape(-1, *band.correct.shape)
        by_kind *= band.correct
        expected = (_rows(if_met) @ self.weights).reshape(by_kind.shape)
        by_kind += expected if band.met is None else expected * band.met
        return scores

    def squares(self, derivatives: Floats, persons: Floats) -> Floats:
        """The posterior mean of the score's outer product, summed. `persons` is `weights` times the counts."""
        (_, lines, correct, met), (if_right, if_met) = self.band, self._own(derivatives)
        if met is not None:
            return _pair_sums(np.vstack([correct, met]), persons, np.hstack([if_right, if_met]), len(lines))
        # A product of x t + u with its like is x x' t t' and twice (x t + u / 2) u'.
        half = _rows(if_right * (correct @ persons.T) + if_met * (persons.sum(axis=1) / 2)) @ _rows(if_met).T
        squares: Floats = _pair_sums(correct, persons, if_right, len(lines)) + half + half.T
        return squares

    def _own(self, derivatives: Floats) -> Floats:
        return derivatives[..., self.window].take(self.band.lines, axis=2)


def _bands(block: Block) -> list[Block]:
    """Its patterns in parts of like ability, as far as their shares of right answers tell. Only speed depends on it."""
    met = np.ones((len(block.lines), 1)) if block.met is None else block.met
    shares = block.correct.mean(axis=1) / np.maximum(met.mean(axis=1), _TINY)
    surplus = (block.correct.sum(axis=0) - shares @ met) / np.maximum(met.sum(axis=0), 1)
    order = np.argsort(surplus, kind="stable")
    return [block.part(own) for own in np.array_split(order, -(-len(order) // _PATTERNS_IN_BAND))]


def _pair_sums(flags: Floats, persons: Floats, tables: Floats, n_lines: int) -> Floats:
    """The sum over patterns and nodes of persons * s s'.

    s is kinds x lines: each flag times its tables, summed over a line's flags, which lie `n_lines` apart.
    """
    n_kinds, n_flags, n_nodes = tables.shape
    tables = np.ascontiguousarray(tables.swapaxes(0, 1))
    everybody = flags @ persons.T
    precision = np.float32 if flags.size > _MANY_FLAGS else np.float64
    by_pattern: Floats = np.ascontiguousarray(np.maximum(persons.T, _TINY), dtype=precision)
    flags_by_pattern: Floats = np.ascontiguousarray(flags.T, dtype=precision)
    # Sum over those with a flag, or subtract those without it: whichever are fewer.
    common = 2 * flags.sum(axis=1) > flags.shape[1]
    fewer = flags != common[:, None]
    # In booklets, most pairs never occur.
    occur = np.tril(flags_by_pattern.T @ flags_by_pattern + np.eye(n_flags) > 0)
    sums = np.zeros((n_lines, n_flags, n_kinds, n_kinds))
    for flag, subtract in enumerate(common.tolist()):
        rows = fewer[flag].nonzero()[0]
        partners = occur[flag].nonzero()[0]
        others = slice(flag + 1) if 2 * len(partners) > flag else partners
        both = flags_by_pattern.take(rows, axis=0)[:, others].T @ by_pattern.take(rows, axis=0)
        if subtract:
            both = everybody[others] - both
        # The transpose that is added at the end brings the other half.
        both[-1] /= 2
        products = (tables[others] * both[:, None]).reshape(-1, n_nodes) @ tables[flag].T
        sums[flag % n_lines, others] += products.reshape(-1, n_kinds, n_kinds)
    by_lines = sums.reshape(n_lines, -1, n_lines, n_kinds, n_kinds).sum(axis=1)
    half = by_lines.transpose(3, 0, 2, 1).reshape(n_kinds * n_lines, -1)
    return half + half.T


def _rows(tables: Floats) -> Floats:
    return tables.reshape(-1, tables.shape[2])
