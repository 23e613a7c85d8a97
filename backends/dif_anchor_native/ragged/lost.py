"""The information that persons with gaps lose by not knowing z: the summed posterior covariances of their scores.

At node z a person's score is (z, 1) * (x - P(z)) on the lines met. One way sums over pairs of lines, node by node. It
grows with the nodes and with the departures. The other, the `series`, needs narrow posteriors.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.information import weighted_gram
from dif_anchor_native.ragged.answers import RaggedAnswers
from dif_anchor_native.ragged.departures import Departures
from dif_anchor_native.ragged.series import SCATTER_COST, Covariances
from dif_anchor_native.ragged.sparse import Sparse

# In any array over pairs.
_MOST_FLOATS = 15_000_000
# One pattern in so many tells how wide the posteriors are.
_EVERY = 16


class BandPosteriors(NamedTuple):
    """Of some of a booklet's patterns, as patterns x a window's nodes."""

    patterns: Indices
    counts: Floats
    window: slice
    weights: Floats


def lost_with_gaps(answers: RaggedAnswers, grid: Quadrature, right: Floats, parts: Sequence[BandPosteriors]) -> Floats:
    """By the lines' slopes and then their offsets. An item's lines share a slope, so its first takes all."""
    summed = _by_series if _series_pays(answers, right, parts) else _by_pairs
    by_curves = summed(answers, grid, right, parts)
    firsts, n_items, n_lines = answers.firsts, len(answers.firsts), len(right)
    if n_items == n_lines:
        return by_curves
    lost = np.zeros((2 * n_lines, 2 * n_lines))
    lost[firsts[:, None], firsts] = by_curves[:n_items, :n_items]
    lost[firsts, n_lines:] = by_curves[:n_items, n_items:]
    lost[n_lines:, firsts] = by_curves[n_items:, :n_items]
    lost[n_lines:, n_lines:] = by_curves[n_items:, n_items:]
    return lost


def _series_pays(answers: RaggedAnswers, right: Floats, parts: Sequence[BandPosteriors]) -> bool:
    """By the measured nanoseconds that each way takes for a pattern."""
    size, width = answers.departures.lines.shape
    n_sums, n_cells = size**2 * right.shape[1] / 2, (len(answers.firsts) + len(answers.lines)) ** 2
    for_all = 1.1 * answers.departures.number * size + 2.2 * (1 + width) * n_sums
    by_pairs = for_all / len(answers.scores) + 0.04 * n_cells
    by_series = 5000 + 45 * answers.mean_entries + 0.06 * min(n_cells, SCATTER_COST * answers.mean_entries**2)
    by_series *= 1 + _bend(right, parts) ** 2
    return bool(max(n_sums, 3 * (size * width) ** 2) > _MOST_FLOATS or by_series < by_pairs)


def _bend(right: Floats, parts: Sequence[BandPosteriors]) -> float:
    """About how far the steepest logit moves over a posterior's SD. The further, the more terms the series needs."""
    logits_per_node = 4 * np.abs(np.diff(right)).max()
    peaks = np.concatenate([part.weights[::_EVERY].max(axis=1) for part in parts])
    return float(logits_per_node / (np.sqrt(2 * np.pi) * peaks.mean()))


def _by_series(answers: RaggedAnswers, grid: Quadrature, right: Floats, parts: Sequence[BandPosteriors]) -> Floats:
    states, nodes = answers.states, grid.nodes
    n_items, n_lines = len(answers.firsts), len(right)
    # For each of `entries`: its value at each node, less what does not vary with z, and its parameter.
    of_slopes = (states.n_right[:, None] - states.met.matrix @ right) * nodes
    table = np.concatenate([of_slopes, -right, np.zeros((1, len(nodes)))])
    parameters = np.concatenate([states.items, n_items + np.arange(n_lines + 1)])
    covariances = Covariances(table, parameters, nodes)
    for patterns, counts, window, weights in parts:
        covariances.add(answers.entries[patterns], counts, window, weights)
    return covariances.total()


def _by_pairs(answers: RaggedAnswers, grid: Quadrature, right: Floats, parts: Sequence[BandPosteriors]) -> Floats:
    """With e = (z, 1) * P(z) on the lines met and y = (x, 0), the score is z y - e and a constant. Its covariance is

    E[e e'] - E[e] E[e]' - y d' - d y',    with d = Cov(z, e) - Var(z) y / 2.
    """
    n_items, n_lines = len(answers.firsts), len(right)
    sums = (
        Sparse.of(np.diff(answers.firsts, append=n_lines), np.arange(n_lines), n_lines) if n_items < n_lines else None
    )

    def by_item(of_lines: Floats) -> Floats:
        return of_lines if sums is None else sums.matrix @ of_lines

    plain, once, twice = _squares(answers.departures, grid.powers, right, parts)
    once = by_item(once)
    lost = np.vstack([np.hstack([by_item(by_item(twice).T), once]), np.hstack([once.T, plain])])

    cross = np.zeros((n_items, len(lost)))
    curves = (grid.powers[:, None] * right).reshape(3 * n_lines, -1)
    for patterns, counts, window, weights in parts:
        own = answers.by_line.take(patterns, axis=1)
        # The posterior means of z, z^2, and on the lines met of P, z P and z^2 P.
        mean, square = grid.powers[1:, window] @ weights.T
        means = (curves[:, window] @ weights.T).reshape(3, *own.shape)
        means *= (own != NO_RESPONSE).astype(float)
        expected = np.concatenate([by_item(means[1]), means[0]])
        lost -= weighted_gram(expected, counts)
        correct = by_item((own == 1).astype(float))
        moved = np.multiply(expected, -mean, out=expected)
        moved[:n_items] += by_item(means[2]) - (square - mean**2) / 2 * correct
        moved[n_items:] += means[1]
        cross += (correct * counts) @ moved.T
    lost[:n_items] -= cross
    lost[:, :n_items] -= cross.T
    return lost


def _squares(departures: Departures, powers: Floats, right: Floats, parts: Sequence[BandPosteriors]) -> Floats:
    """3 x lines x lines: the sum of E[z^k p p'] for k = 0, 1 and 2, with p for P(z) on the lines met.

    A person's p is the usual one plus the change of each departure. So it takes the expected persons at each node with
    each two departures, which are far fewer than those with each two lines.
    """
    (size, width), (n_lines, n_nodes) = departures.lines.shape, right.shape
    # Pairs of departures are numbered along the rows of a lower triangle.
    starts = np.arange(size + 1).cumsum()
    with_both, everybody = np.zeros((int(starts[-1]), n_nodes)), np.zeros(n_nodes)
    for patterns, counts, window, weights in parts:
        everybody[window] += counts @ weights
        flags = departures.flags.take(patterns, axis=0)
        with_both[:, window] += _with_both(flags, weights * counts[:, None], starts)

    # All that follows is half of the sum. Its transpose brings the rest, and doubles the diagonal.
    usual, changes = departures.usual[:, None] * right, departures.signs[..., None] * right[departures.lines]
    diagonal = starts[1:] - 1
    takers = np.zeros(right.shape)
    np.add.at(takers, departures.lines, with_both[diagonal, None] * changes)
    half = (takers + everybody / 2 * usual) * powers[:, None] @ usual.T
    with_both[diagonal] /= 2
    weighted = (powers[:, None] * changes[:, None]).reshape(size, 3 * width, n_nodes)
    between = np.zeros((size, 3 * width, size * width))
    for row, (first, last) in enumerate(pairwise(starts.tolist())):
        partners = (with_both[first:last, None] * changes[: row + 1]).reshape(-1, n_nodes)
        np.matmul(weighted[row], partners.T, out=between[row, :, : len(partners)])
    cells = (n_lines * departures.lines.reshape(-1, 1) + departures.lines.ravel()).ravel()
    for total, values in zip(half, between.reshape(size, 3, width * size * width).swapaxes(0, 1), strict=True):
        np.add.at(total.ravel(), cells, values.ravel())
    squares: Floats = half + half.mT
    return squares


def _with_both(flags: Flags, persons: Floats, starts: Indices) -> Floats:
    """Pairs of flags x nodes: the sum of `persons` over those who have both."""
    n_nodes = persons.shape[1]
    side_by_side = np.hstack([persons, flags])
    sums = np.empty((starts[-1], n_nodes))
    for holders, (first, last) in zip(flags.T.copy(), pairwise(starts.tolist()), strict=True):
        own = side_by_side.compress(holders, axis=0)
        np.matmul(own[:, n_nodes : n_nodes + last - first].T, own[:, :n_nodes], out=sums[first:last])
    return sums
