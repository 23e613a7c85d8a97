"""The information that persons with gaps lose by not knowing z: the summed posterior covariances of their scores.

At node z a person's score is (z, 1) * (x - P(z)) on the lines met. A short test sums over each pair of lines, node by
node. That grows with lines^2 * nodes, so a long test takes the `series`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.cells import Answers
from dif_anchor_native.information import weighted_gram
from dif_anchor_native.series import add_covariances

_MANY_LINES = 64


class Posteriors(NamedTuple):
    """Of some of a booklet's patterns, as patterns x a window's nodes."""

    patterns: Indices
    counts: Floats
    window: slice
    weights: Floats


def lost_with_gaps(answers: Answers, grid: Quadrature, right: Floats, parts: Sequence[Posteriors]) -> Floats:
    """By the lines' slopes and then their offsets. An item's lines share a slope, so only their sum counts."""
    if len(right) > _MANY_LINES:
        return _by_series(answers, grid.nodes, right, parts)
    return _by_pairs(answers.by_line, grid.powers, right, parts)


def _by_series(answers: Answers, nodes: Floats, right: Floats, parts: Sequence[Posteriors]) -> Floats:
    states, n_lines = answers.states, len(right)
    n_items = len(states.firsts)
    # For each of `entries`: its value at each node, less what does not vary with z, and its parameter.
    zeros = np.zeros((1, len(nodes)))
    of_slopes = states.rows.matrix @ np.concatenate([-right, np.ones_like(right), zeros]) * nodes
    table = np.concatenate([of_slopes, -right, zeros])
    parameters = np.concatenate([states.items, n_items + np.arange(n_lines + 1)])
    total = np.zeros((n_items + n_lines + 1,) * 2)
    for patterns, counts, window, weights in parts:
        add_covariances(total, table[:, window], answers.entries[patterns], parameters, weights, nodes[window], counts)
    total = total[:-1, :-1]
    total = np.where(np.tri(len(total), dtype=bool), total.T, total)
    if n_items == n_lines:
        return total
    firsts = np.flatnonzero(np.diff(answers.model.owners[answers.lines], prepend=-1))
    lost = np.zeros((2 * n_lines, 2 * n_lines))
    lost[firsts[:, None], firsts] = total[:n_items, :n_items]
    lost[firsts, n_lines:] = total[:n_items, n_items:]
    lost[n_lines:, firsts] = total[n_items:, :n_items]
    lost[n_lines:, n_lines:] = total[n_items:, n_items:]
    return lost


def _by_pairs(by_line: Scores, powers: Floats, right: Floats, parts: Sequence[Posteriors]) -> Floats:
    """With e = (z, 1) * P(z) on the lines met and y = (x, 0), the score is z y - e and a constant. Its covariance is

    E[e e'] - E[e] E[e]' - y d' - d y',    with d = Cov(z, e) - Var(z) y / 2.
    """
    n_lines = len(right)
    lost, cross = np.zeros((2 * n_lines, 2 * n_lines)), np.zeros((n_lines, 2 * n_lines))
    both = np.zeros((n_lines, *right.shape))
    # z^2 P, z P and P, so that each two in turn are z e and e.
    curves = (powers[::-1, None] * right).reshape(3 * n_lines, -1)
    for patterns, counts, window, weights in parts:
        own = by_line.take(patterns, axis=1)
        met, correct = own != NO_RESPONSE, (own == 1).astype(float)
        mean, square = powers[1:, window] @ weights.T
        means = curves[:, window] @ weights.T
        means.reshape(3, *met.shape)[...] *= met.astype(float)
        lost -= weighted_gram(means[n_lines:], counts)
        moved = means[: 2 * n_lines] - mean * means[n_lines:]
        moved[:n_lines] -= (square - mean**2) / 2 * correct
        correct *= counts
        cross += correct @ moved.T
        both[..., window] += _takers_of_pairs(met, weights * counts[:, None])
    both *= right
    lower = np.tril(((right[:, None] * powers) @ both.mT).swapaxes(0, 1))
    plain, once, twice = lower + np.tril(lower, -1).mT
    lost += np.block([[twice, once], [once, plain]])
    lost[:n_lines] -= cross
    lost[:, :n_lines] -= cross.T
    return lost


def _takers_of_pairs(met: Flags, persons: Floats) -> Floats:
    """Lines x lines x nodes: the expected persons who met both. Only the lower triangle holds."""
    n_lines, n_nodes = len(met), persons.shape[1]
    side_by_side = np.empty((len(persons), n_nodes + n_lines))
    side_by_side[:, :n_nodes], side_by_side[:, n_nodes:] = persons, met.T
    # Sum over those who met a line, or subtract those who did not: whichever are fewer.
    common = 2 * np.count_nonzero(met, axis=1) > len(persons)
    both = np.zeros((n_lines, n_lines, n_nodes))
    for line, fewer in enumerate(met != common[:, None]):
        own = side_by_side.compress(fewer, axis=0)
        np.matmul(own[:, n_nodes : n_nodes + line + 1].T, own[:, :n_nodes], out=both[line, : line + 1])
    return np.subtract(side_by_side[:, n_nodes:].T @ persons, both, out=both, where=common[:, None, None])
