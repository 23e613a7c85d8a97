"""One group's derivatives to the few digits that a design's errors need, above all at many points near a centre.

At a nearby point a person's posterior is in proportion to that at the centre, times the *tilt*

    exp(z * sum over right lines of the slope's change + sum over met lines of the change in log_wrong(z)).

The tilt is mild, so single precision holds it. Only differences from the gradient at the centre count, and in those
most of a quadrature's error cancels. So the grid is coarse, and persons get only the nodes at which they may be.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self, cast

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.posterior import integrate
from dif_anchor.model.quadrature import Reach, grid_for
from dif_anchor_native.likelihood import GroupLikelihood
from dif_anchor_native.ragged.blocks import Block, in_blocks, most

# The nodes' density, as a share of that in a fit.
_COARSENESS = 0.75
# A node at which no pattern of a batch has this much of its posterior is left out.
_UNLIKELY = 1e-6
# A point is not nearby if it moves the persons' posterior means, on average, by more than so many of their SDs.
_FARTHEST_SHIFT = 1.0
# Single precision slows down on numbers far smaller than this.
_TINY = 1e-20
# So many patterns at so many points fit the processor's cache.
_PATTERNS_AT_ONCE, _POINTS_AT_ONCE = 160, 128
# On a long test, fewer points go together, so that a table has at most this size.
_TABLE_ENTRIES = 2_000_000


@dataclass(frozen=True, eq=False)
class CoarseGroup:
    """A group's distinct patterns, in blocks. Curves are a slope per item, and then an offset per line."""

    model: Logistic
    blocks: list[Block]

    @classmethod
    def of(cls, likelihood: GroupLikelihood, scores: Scores) -> Self:
        """`scores` are its persons'."""
        return cls(likelihood.model, in_blocks(scores, likelihood.pattern_of, likelihood.model, np.float32))

    def totals(self, counts: Floats) -> Floats:
        """The right answers to each line, for each row of the patterns' counts."""
        totals = np.zeros((len(counts), len(self.model.owners)))
        for block in self.blocks:
            totals[:, block.lines] += counts[:, block.patterns] @ block.correct.T
        return totals

    def lines(self, curves: Floats) -> Floats:
        """(Slopes, offsets) x any rows x lines."""
        owners = self.model.owners
        return np.array([curves[..., owners], curves[..., -len(owners) :]])

    def posteriors(self, lines: Floats) -> tuple[Floats, list[Floats]]:
        """The rows z and 1 over the nodes at which anybody may be, and each block's nodes x patterns."""
        sharpness = self.model.sharpness(lines)
        information = most(self.blocks, sharpness) / 4

        def within(reach: float) -> tuple[tuple[Floats, list[Floats]], float]:
            grid = grid_for(information * _COARSENESS**2, sharpness.max() ** 0.5 * _COARSENESS, reach)
            log_wrong = self.model.at_nodes(lines.T @ grid.powers[1::-1])[0]
            posteriors = []
            for block in self.blocks:
                log_joint = np.outer(grid.nodes, lines[0, block.lines] @ block.correct)
                log_joint += block.summed(log_wrong[block.lines]) + grid.log_weights[:, None]
                posteriors.append(integrate(log_joint, grid).weights)
            return (grid.powers[1::-1], posteriors), max(float(each[[0, -1]].max()) for each in posteriors)

        powers, posteriors = Reach().cover(within)
        likely = np.max([each.max(axis=1) for each in posteriors], axis=0) > _UNLIKELY
        return powers[:, likely], [each[likely] for each in posteriors]


def scores_along(group: CoarseGroup, curves: Floats, directions: Floats) -> Floats:
    """Patterns x directions: how fast each pattern's log-likelihood rises along each row of `directions`."""
    lines, moves = group.lines(curves), group.lines(directions)
    powers, posteriors = group.posteriors(lines)
    # Lines x directions x nodes: how fast -log_wrong rises.
    expected = group.model.at_nodes(lines.T @ powers)[1][:, None] * (moves.T @ powers)
    if (bonus := group.model.bonus(lines[1])) is not None:
        moves[1][:, bonus.lines] += np.diff(moves[1])[:, bonus.lines] * bonus.slope
    scores = np.empty((sum(len(block.patterns) for block in group.blocks), len(directions)))
    for block, posterior in zip(group.blocks, posteriors, strict=True):
        of_slopes, of_offsets = moves[..., block.lines] @ block.correct
        of_met = block.summed(expected[block.lines].reshape(len(block.lines), -1))
        of_met = (of_met.reshape(len(directions), len(posterior), -1) * posterior).sum(axis=1)
        scores[block.patterns] = (of_slopes * (powers[0] @ posterior) + of_offsets - of_met).T
    return scores


class _Placed(NamedTuple):
    """A block in the order of its patterns' traits, with their posteriors at the centre as nodes x patterns."""

    block: Block
    posterior: Floats
    batches: list[tuple[slice, slice]]
    """Nodes, and the patterns that may be there."""
    means: Floats
    sds: Floats

    @classmethod
    def of(cls, block: Block, posterior: Floats, nodes: Floats) -> Self:
        order = np.argsort(nodes @ posterior)
        posterior = posterior.take(order, axis=1)
        kept, batches = np.zeros_like(posterior), []
        n_batches = -(-len(order) // _PATTERNS_AT_ONCE)
        for first, last in pairwise(len(order) * cut // n_batches for cut in range(n_batches + 1)):
            likely = np.flatnonzero(posterior[:, first:last].max(axis=1) > _UNLIKELY)
            batch = slice(likely[0], likely[-1] + 1), slice(first, last)
            kept[batch] = np.maximum(posterior[batch], _TINY)
            batches.append(batch)
        means = nodes @ posterior
        sds = np.sqrt((np.square(nodes[:, None] - means) * posterior).sum(axis=0))
        return cls(block.part(order), kept / kept.sum(axis=0), batches, _single(means), _single(sds))


class Nearby:
    """The gradient by (slope, offset) is the posterior mean of (z, 1) * (answer - P(z)), summed over persons.

    `counts` has a row of the patterns' counts for each *weighting*, and `totals` is `group.totals(counts)`.
    """

    def __init__(self, group: CoarseGroup, counts: Floats, totals: Floats, centre: Floats) -> None:
        self._group = group
        self._model = group.model
        self._counts = counts
        self._totals = totals
        self._centre = group.lines(centre)
        self._powers, posteriors = group.posteriors(self._centre)
        self._log_wrong, self._right = self._model.at_nodes(self._centre.T @ self._powers)
        self._placed = [_Placed.of(*pair, self._powers[0]) for pair in zip(group.blocks, posteriors, strict=True)]

    def at_centre(self) -> Floats:
        """The gradient under each weighting."""
        counts = self._counts
        by_lines = np.zeros((2, len(self._right), len(counts)))
        for block, posterior, *_ in self._placed:
            own = counts[:, block.patterns].T
            by_lines[0, block.lines] += block.correct * (self._powers[0] @ posterior) @ own
            expected = self._right[block.lines] * self._powers[:, None]
            if block.met is None:
                by_lines[:, block.lines] -= expected @ (posterior @ own)
            else:
                by_lines[:, block.lines] -= expected @ posterior * block.met @ own
        return self._by_curves(by_lines, self._totals, np.tile(self._centre[1], (len(counts), 1)))

    def gradients(self, curves: Floats, weightings: Indices) -> Floats:
        """For each row of curves, the gradient under that weighting; NaN where those are impossible or not nearby."""
        most_points = min(_POINTS_AT_ONCE, 1 + _TABLE_ENTRIES // self._right.size)
        parts = np.array_split(np.arange(len(curves)), -(-len(curves) // most_points))
        return np.vstack([self._gradients(self._group.lines(curves[rows]), weightings[rows]) for rows in parts])

    def _gradients(self, lines: Floats, weightings: Indices) -> Floats:
        _, n_points, n_lines = lines.shape
        powers = _single(self._powers)
        logits = _single(lines.T).reshape(-1, 2) @ powers
        # Tables are lines x points x nodes.
        tables = self._model.at_nodes(logits.reshape(n_lines, -1))
        changes, right = (table.reshape(n_lines, n_points, -1) for table in tables)
        changes -= _single(self._log_wrong[:, None])
        steeper = _single(lines[0] - self._centre[0])
        counts = _single(self._counts[weightings])
        takers = np.zeros_like(right)
        by_lines = np.zeros((2, n_lines, n_points))
        shifts = np.zeros(n_points)
        for placed in self._placed:
            own, patterns = placed.block.lines, placed.block.patterns
            own_counts = counts[:, patterns]
            traits, persons = _sums(placed, steeper[:, own], changes[own], own_counts, powers)
            by_lines[0, own] += placed.block.correct @ traits.T
            takers[own] += persons
            shifts += np.abs(traits - own_counts * placed.means) @ (1 / placed.sds)
        by_lines[..., shifts > _FARTHEST_SHIFT * np.abs(counts).sum(axis=1)] = np.nan
        takers *= right
        by_lines -= (powers @ takers.reshape(n_lines * n_points, -1).T).reshape(by_lines.shape)
        return self._by_curves(by_lines, self._totals[weightings], lines[1])

    def _by_curves(self, by_lines: Floats, totals: Floats, offsets: Floats) -> Floats:
        """Rows of gradients. `by_lines` lacks the terms that depend on the right answers' `totals` alone."""
        by_offsets = by_lines[1].T + totals
        for row, own, counts in zip(by_offsets, offsets, totals, strict=True):
            if (bonus := self._model.bonus(own)) is None:
                break
            # Its value is NaN where a graded item's boundaries have crossed.
            pulls = counts[bonus.lines] * bonus.slope + 0 * bonus.value
            row[bonus.lines] -= pulls
            row[bonus.lines + 1] += pulls
        return np.hstack([self._model.by_item(by_lines[0]).T, by_offsets])


def _sums(placed: _Placed, steeper: Floats, changes: Floats, counts: Floats, powers: Floats) -> tuple[Floats, Floats]:
    """Over a block's patterns at each point, from its lines' changes in slope and in `log_wrong`.

    Points x patterns: the count times the posterior mean of z. Lines (or 1) x points x nodes: the expected takers.
    """
    (_, _, correct, met), posterior = placed.block, _single(placed.posterior)
    n_lines, n_points, n_nodes = changes.shape
    # The tilt's logarithm is of_nodes @ of_patterns, less what concerns lines that only some met.
    of_nodes = np.zeros((n_points, n_nodes, 2), dtype=np.float32)
    of_nodes[..., 0] = powers[0]
    if met is None:
        of_nodes[..., 1] = changes.sum(axis=0)
    of_patterns = np.ones((n_points, 2, correct.shape[1]), dtype=np.float32)
    of_patterns[:, 0] = steeper @ correct
    traits = np.empty_like(counts)
    takers = np.zeros_like(changes[:1] if met is None else changes)
    for nodes, patterns in placed.batches:
        joint = of_nodes[:, nodes] @ of_patterns[..., patterns]
        by_pattern = joint.reshape(-1, joint.shape[-1])
        if met is not None:
            by_pattern += changes[..., nodes].reshape(n_lines, -1).T @ met[:, patterns]
        np.exp(joint, out=joint)
        joint *= np.ascontiguousarray(posterior[nodes, patterns])
        moments = powers[:, nodes] @ joint
        share = counts[:, patterns] / moments[:, 1]
        traits[:, patterns] = share * moments[:, 0]
        if met is None:
            takers[0, :, nodes] += (joint @ share[..., None])[..., 0]
        else:
            joint *= share[:, None]
            takers[..., nodes] += (met[:, patterns] @ by_pattern.T).reshape(n_lines, n_points, -1)
    return traits, takers


def _single(values: Floats) -> Floats:
    """In single precision, which all that follows from them keeps."""
    return cast(Floats, values.astype(np.float32))
