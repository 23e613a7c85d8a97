"""One group's marginal log-likelihood and its first two derivatives, for items that can be guessed.

Given z, a line has the chance K of being known and P = c + (1 - c) K of being right. With x for a right answer and
m for meeting the line, a person's score is

    by its logit: x K / P - m K,    by the logit of c: x c / P - m c.

So it is x and m times two tables over the nodes, and every sum over persons is a matrix product.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.model.guessing import Guessing, guessing_chances
from dif_anchor.model.likelihood import Point
from dif_anchor.model.posterior import Posterior, integrate
from dif_anchor.model.quadrature import IMPOSSIBLE_SLOPE
from dif_anchor_native.booklets import Booklet, Chunk
from dif_anchor_native.information import known_information
from dif_anchor_native.likelihood import ByBooklets, Curvature, booklet_grid

_FEW_PERSONS_PER_PARAMETER = 10


class GuessingLikelihood(ByBooklets):
    """A `Likelihood` by a slope per item, an offset per boundary, and the logit of c per binary item."""

    def __init__(self, scores: Scores, kernel: Guessing, weights: Floats | None) -> None:
        super().__init__(scores, weights, kernel)
        n_items = scores.shape[1]
        n_lines = len(kernel.owners)
        self._size = n_items + n_lines + len(kernel.guessable)
        # For each line's slope, offset and guessing, the parameter that it is. An ordered item's c is a spare one.
        self._sources = np.array([kernel.owners, n_items + np.arange(n_lines), np.full(n_lines, self._size)])
        self._sources[2, kernel.guessable] = np.arange(n_items + n_lines, self._size)
        self._items = np.concatenate([np.arange(n_items), kernel.owners, kernel.owners[kernel.guessable]])

    def __call__(self, curves: Floats, information: bool) -> Point[Floats]:
        return self._at(curves, Curvature.EXACT if information else Curvature.NONE)

    def roughly(self, curves: Floats) -> Point[Floats]:
        """With the outer product of the persons' scores as the information, which is never indefinite."""
        point = self._at(curves, Curvature.ROUGH)
        if point.information is None or len(self.pattern_of) > _FEW_PERSONS_PER_PARAMETER * self._size:
            return point
        # With few persons for each parameter, noise makes some steps several times too long. So the entries between
        # different items are halved.
        same_item = self._items[:, None] == self._items
        return point._replace(information=point.information * np.where(same_item, 1.0, 0.5))

    def pattern_scores(self, curves: Floats) -> Floats:
        scores = np.zeros((self._size + 1, self.pattern_of.max() + 1))
        for booklet in self._booklets:
            sources = self._sources[:, booklet.lines]
            tables = _GuessingTables(booklet, _with_spare(curves)[sources], self._reach.extent)
            for chunk in booklet.chunks:
                own = tables.scores(chunk, tables.posterior(chunk).weights)
                np.add.at(scores, (sources.reshape(-1, 1), chunk.patterns), own)
        return scores[:-1].T

    def _posteriors(self, booklet: Booklet, curves: Floats) -> Iterator[Posterior]:
        tables = _GuessingTables(booklet, _with_spare(curves)[self._sources[:, booklet.lines]], self._reach.extent)
        return map(tables.posterior, booklet.chunks)

    def _at(self, curves: Floats, curvature: Curvature) -> Point[Floats]:
        if not np.abs(curves[self._sources[0]]).max() < IMPOSSIBLE_SLOPE:
            return Point(-np.inf, np.zeros_like(curves), None)
        size = self._size + 1
        value = 0.0
        gradient = np.zeros(size)
        total = None if curvature is Curvature.NONE else np.zeros((size, size))
        for booklet in self._booklets:
            sources = self._sources[:, booklet.lines]
            point = self._reach.cover(partial(_evaluate, booklet, _with_spare(curves)[sources], curvature))
            value += point.value
            np.add.at(gradient, sources.ravel(), point.gradient)
            if total is not None and point.information is not None:
                np.add.at(total.ravel(), _cells(sources.ravel(), size), point.information.ravel())
        return Point(value, gradient[:-1], None if total is None else total[:-1, :-1])


def _with_spare(curves: Floats) -> Floats:
    return np.append(curves, -np.inf)


def _cells(sources: Indices, size: int) -> Indices:
    return (sources[:, None] * size + sources).ravel()


class _GuessingTables:
    """A booklet's lines on its grid. Tables of derivatives are (slope, offset, guessing) x lines x nodes."""

    def __init__(self, booklet: Booklet, lines: Floats, reach: float) -> None:
        assert isinstance(booklet.model, Guessing)
        self.model = booklet.model
        self.grid = booklet_grid(booklet, lines[:2], reach)
        nodes = self.grid.nodes
        self.c = guessing_chances(lines[2])[:, None]
        self.at = self.model.guessed(lines[0, :, None] * nodes + lines[1, :, None], self.c[:, 0])
        per_right = np.divide(1, self.at.right, out=np.zeros_like(self.at.right), where=self.c > 0)
        self.known = np.where(self.c > 0, self.at.knows * per_right, 1.0)
        self.lucky = self.c * per_right
        self.if_right = np.array([self.known * nodes, self.known, self.lucky])
        self.if_met = -np.array([self.at.knows * nodes, self.at.knows, np.broadcast_to(self.c, self.known.shape)])

    def posterior(self, chunk: Chunk) -> Posterior:
        posterior = integrate(self._log_joint(chunk), self.grid, from_peak=False)
        return integrate(self._log_joint(chunk), self.grid) if posterior.underflows else posterior

    def _log_joint(self, chunk: Chunk) -> Floats:
        log_joint: Floats = self.at.log_odds.T @ chunk.correct
        if chunk.answered is None:
            log_joint += (self.grid.log_weights + self.at.log_wrong.sum(axis=0))[:, None]
        else:
            log_joint += self.at.log_wrong.T @ chunk.answered + self.grid.log_weights[:, None]
        return log_joint

    def scores(self, chunk: Chunk, posterior: Floats) -> Floats:
        """Parameters x patterns: the posterior means of the score, by Fisher's identity."""
        scores = _rows(self.if_right) @ posterior
        by_kind = scores.reshape(3, *chunk.correct.shape)
        by_kind *= chunk.correct
        expected = (_rows(self.if_met) @ posterior).reshape(by_kind.shape)
        by_kind += expected if chunk.answered is None else expected * chunk.answered
        return scores

    def squares(self, chunk: Chunk, persons: Floats) -> Floats:
        """The posterior mean of the score's outer product, summed. `persons` is posteriors times counts."""
        if chunk.answered is not None:
            flags = np.concatenate([chunk.correct, chunk.answered])
            pairs = _pair_sums(flags, persons, np.concatenate([self.if_right, self.if_met], axis=1))
            size = 3 * len(chunk.correct)
            return pairs.reshape(3, 2, size // 3, 3, 2, size // 3).sum(axis=(1, 4)).reshape(size, size)
        if_met = _rows(self.if_met)
        cross = _rows(self.if_right * (chunk.correct @ persons.T)) @ if_met.T
        both_met = if_met * persons.sum(axis=1) @ if_met.T
        squares: Floats = _pair_sums(chunk.correct, persons, self.if_right) + cross + cross.T + both_met
        return squares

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


def _evaluate(booklet: Booklet, lines: Floats, curvature: Curvature, reach: float) -> tuple[Point[Floats], float]:
    """One booklet, by its lines' slopes, offsets and guessing; and the expected persons at the grid's ends."""
    tables = _GuessingTables(booklet, lines, reach)
    value = 0.0
    everybody = np.zeros(len(tables.grid.nodes))
    rights, takers = np.zeros((2, *tables.known.shape))
    information = None if curvature is Curvature.NONE else np.zeros((lines.size, lines.size))
    for chunk in booklet.chunks:
        posterior = tables.posterior(chunk)
        value += float(chunk.counts @ posterior.log_likelihoods)
        if information is not None:
            scores = tables.scores(chunk, posterior.weights * np.sqrt(chunk.counts))
            information += scores @ scores.T
        persons = posterior.joint
        persons *= chunk.counts / posterior.moments[0]
        at_nodes = persons.sum(axis=1)
        everybody += at_nodes
        rights += chunk.correct @ persons.T
        takers += at_nodes if chunk.answered is None else chunk.answered @ persons.T
        if information is not None and curvature is Curvature.EXACT:
            information -= tables.squares(chunk, persons)
    if information is not None and curvature is Curvature.EXACT:
        # Louis's identity: the information if z were known, less the posterior covariance of the score.
        information += tables.known_information(rights, takers)
    gradient = (rights * tables.if_right + takers * tables.if_met).sum(axis=2).ravel()
    return Point(value, gradient, information), everybody[0] + everybody[-1]


def _pair_sums(flags: Floats, persons: Floats, tables: Floats) -> Floats:
    """The sum over patterns and nodes of persons * s s', where s is kinds x flags: each flag times its tables."""
    n_kinds, n_flags, _ = tables.shape
    everybody = flags @ persons.T
    by_pattern = np.ascontiguousarray(persons.T)
    flags_by_pattern = np.ascontiguousarray(flags.T)
    # Sum over those with a flag, or subtract those without it: whichever are fewer.
    common = 2 * flags.sum(axis=1) > flags.shape[1]
    fewer = flags != common[:, None]
    sums = np.zeros((n_kinds, n_flags, n_kinds, n_flags))
    for flag, subtract in enumerate(common.tolist()):
        rows = fewer[flag].nonzero()[0]
        both = flags_by_pattern.take(rows, axis=0)[:, : flag + 1].T @ by_pattern.take(rows, axis=0)
        if subtract:
            np.subtract(everybody[: flag + 1], both, out=both)
        # The transpose that is added at the end brings the other half.
        both[flag] /= 2
        sums[:, : flag + 1, :, flag] = (tables[:, : flag + 1] * both) @ tables[:, flag].T
    half = sums.reshape(n_kinds * n_flags, -1)
    return half + half.T


def _rows(tables: Floats) -> Floats:
    return tables.reshape(-1, tables.shape[2])
