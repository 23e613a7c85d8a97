"""One group's marginal log-likelihood and its first two derivatives, for items that can be guessed.

Given z, a line has the chance K of being known and P = c + (1 - c) K of being right. With x for a right answer and
m for meeting the line, a person's score is

    by its logit: x K / P - m K,    by the logit of c: x c / P - m c.

So it is x and m times two tables over the nodes, and every sum over persons is a matrix product.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.model.guessing import Guessing, guessing_chances
from dif_anchor.model.likelihood import Point
from dif_anchor.model.posterior import Posterior, integrate
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE, Quadrature, grid_for
from dif_anchor_native.booklets import Booklet, Chunk
from dif_anchor_native.information import known_information
from dif_anchor_native.likelihood import ByBooklets, Curvature

_FEW_PERSONS_PER_PARAMETER = 10
# Beyond this, pairs are counted in single precision, which slows down on numbers far smaller than `_TINY`.
_MANY_FLAGS, _TINY = 30_000, 1e-25


class GuessingLikelihood(ByBooklets):
    """A `Likelihood` by a slope per item, an offset per boundary, and the logit of c per binary item."""

    def __init__(self, scores: Scores, kernel: Guessing, weights: Floats | None) -> None:
        super().__init__(scores, weights, kernel)
        self._kernel = kernel
        self._items = np.concatenate([np.arange(scores.shape[1]), kernel.owners, kernel.owners[kernel.guessable]])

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
        scores = np.zeros((self.pattern_of.max() + 1, 3 * len(self._kernel.owners)))
        for booklet in self._booklets:
            own, places = tables.of(booklet.lines), self._places(booklet)
            for chunk in booklet.chunks:
                scores[chunk.patterns[:, None], places] = own.scores(chunk, own.posterior(chunk).weights).T
        return self._by_curves(scores.T).T

    def scores_along(self, curves: Floats, directions: Floats) -> Floats:
        """`pattern_scores(curves) @ directions.T`, for a few directions."""
        tables, moves = self._tables(curves, self._reach.extent), self._lines(directions, 0.0)
        derivatives = np.einsum("dkl,tklq->tdlq", moves, tables.derivatives)
        along = _Lines(tables.grid, tables.at.log_odds, tables.at.log_wrong, *derivatives)
        scores = np.zeros((self.pattern_of.max() + 1, len(directions)))
        for booklet in self._booklets:
            own = along.of(booklet.lines)
            for chunk in booklet.chunks:
                by_lines = own.scores(chunk, own.posterior(chunk).weights)
                scores[chunk.patterns] = by_lines.reshape(len(directions), *chunk.correct.shape).sum(axis=1).T
        return scores

    def _posteriors(self, booklet: Booklet, curves: Floats) -> Iterator[Posterior]:
        return map(self._tables(curves, self._reach.extent).of(booklet.lines).posterior, booklet.chunks)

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
        for booklet in self._booklets:
            own = tables.of(booklet.lines)
            for chunk in booklet.chunks:
                posterior = own.posterior(chunk)
                value += float(chunk.counts @ posterior.log_likelihoods)
                persons = posterior.joint * (chunk.counts / posterior.moments[0])
                at_nodes = persons.sum(axis=1)
                everybody += at_nodes
                rights[booklet.lines] += chunk.correct @ persons.T
                takers[booklet.lines] += at_nodes if chunk.answered is None else chunk.answered @ persons.T
                if information is not None:
                    scores = own.scores(chunk, posterior.weights * np.sqrt(chunk.counts))
                    products = scores @ scores.T
                    if curvature is Curvature.EXACT:
                        products -= own.squares(chunk, persons)
                    information[np.ix_(*[self._places(booklet)] * 2)] += products
        if information is not None:
            if curvature is Curvature.EXACT:
                # Louis's identity: the information if z were known, less the posterior covariance of the score.
                information += tables.known_information(rights, takers)
            information = self._by_curves(self._by_curves(information).T)
        gradient = np.vecdot(tables.derivatives, expected[:, None]).sum(axis=0).ravel()
        return Point(value, self._by_curves(gradient), information), everybody[0] + everybody[-1]

    def _tables(self, curves: Floats, reach: float) -> "_GuessingTables":
        lines = self._lines(curves, -np.inf)
        if (grid := self._booklets[0].grid) is None:
            sharpness = self._kernel.sharpness(lines[:2])
            most = max(booklet.most(sharpness[booklet.lines]) for booklet in self._booklets)
            grid = grid_for(most / 4, sharpness.max() ** 0.5, reach)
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

    def _places(self, booklet: Booklet) -> Indices:
        """Its lines' slopes, offsets and guessing, among those of all lines."""
        return (booklet.lines + len(self._kernel.owners) * np.arange(3)[:, None]).ravel()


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

    def of(self, lines: Indices) -> "_Lines":
        return _Lines(self.grid, self.at.log_odds, self.at.log_wrong, *self.derivatives).of(lines)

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


class _Lines(NamedTuple):
    """Tables of lines x nodes, for a pass over persons. The derivatives have several of them."""

    grid: Quadrature
    log_odds: Floats
    log_wrong: Floats
    if_right: Floats
    if_met: Floats

    def of(self, lines: Indices) -> "_Lines":
        if len(lines) == len(self.log_odds):
            return self
        return _Lines(self.grid, *(table.take(lines, axis=-2) for table in self[1:]))

    def posterior(self, chunk: Chunk) -> Posterior:
        posterior = integrate(self._log_joint(chunk), self.grid, from_peak=False)
        return integrate(self._log_joint(chunk), self.grid) if posterior.underflows else posterior

    def _log_joint(self, chunk: Chunk) -> Floats:
        log_joint: Floats = self.log_odds.T @ chunk.correct
        if chunk.answered is None:
            log_joint += (self.grid.log_weights + self.log_wrong.sum(axis=0))[:, None]
        else:
            log_joint += self.log_wrong.T @ chunk.answered + self.grid.log_weights[:, None]
        return log_joint

    def scores(self, chunk: Chunk, posterior: Floats) -> Floats:
        """Parameters x patterns: the posterior means of the score, by Fisher's identity."""
        scores = _rows(self.if_right) @ posterior
        by_kind = scores.reshape(-1, *chunk.correct.shape)
        by_kind *= chunk.correct
        expected = (_rows(self.if_met) @ posterior).reshape(by_kind.shape)
        by_kind += expected if chunk.answered is None else expected * chunk.answered
        return scores

    def squares(self, chunk: Chunk, persons: Floats) -> Floats:
        """The posterior mean of the score's outer product, summed. `persons` is posteriors times counts."""
        if chunk.answered is not None:
            flags = np.concatenate([chunk.correct, chunk.answered])
            return _pair_sums(flags, persons, np.concatenate([self.if_right, self.if_met], axis=1), len(chunk.correct))
        if_met = _rows(self.if_met)
        cross = _rows(self.if_right * (chunk.correct @ persons.T)) @ if_met.T
        both_met = if_met * persons.sum(axis=1) @ if_met.T
        squares: Floats = _pair_sums(chunk.correct, persons, self.if_right, len(chunk.correct))
        return squares + cross + cross.T + both_met


def _pair_sums(flags: Floats, persons: Floats, tables: Floats, n_lines: int) -> Floats:
    """The sum over patterns and nodes of persons * s s'.

    s is kinds x lines: each flag times its tables, summed over a line's flags, which lie `n_lines` apart.
    """
    n_kinds, n_flags, n_nodes = tables.shape
    tables = np.ascontiguousarray(tables.swapaxes(0, 1))
    everybody = flags @ persons.T
    precision = np.float32 if flags.size > _MANY_FLAGS else np.float64
    by_pattern = np.ascontiguousarray(np.maximum(persons.T, _TINY), dtype=precision)
    flags_by_pattern = np.ascontiguousarray(flags.T, dtype=precision)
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
