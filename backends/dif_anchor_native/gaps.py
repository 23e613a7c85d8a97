"""A pass over persons who each met lines of their own: through gaps in their answers, or under the graded model.

A posterior covers some 20 nodes, however many a long test needs. So in a large booklet, each band of persons is
integrated over its own *window* of nodes: those that its scouts cover. A posterior is log-concave, so if it has next to
no weight at the window's edges, it has less beyond. Those who fail that check, the *strays*, get the whole grid.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.model.posterior import Posterior
from dif_anchor_native.booklets import Booklet
from dif_anchor_native.cells import Cells
from dif_anchor_native.lost import Posteriors, lost_with_gaps
from dif_anchor_native.sparse import Ones
from dif_anchor_native.tables import Sums, Tables

# The posterior weight that a window's edge may have. The grid itself errs by a hundred times as much.
_EDGE_WEIGHT = 1e-9
# Scouts are few, so a window takes in all nodes where one has this log density, from its peak.
_SCOUTED_DEPTH = -29.0
_STRAYS_AT_ONCE = 1000
# For the information of a small booklet, a further band repays its overhead at so many more nodes x patterns.
_WEIGHTS_PER_BAND = 45_000
_LOWEST_LOG = -650.0
_FLOAT_RANGE = 1e250


def sum_with_gaps(booklet: Booklet, tables: Tables, *, information: bool) -> Sums:
    kept: list[Posteriors] | None = [] if information else None
    cells = booklet.cells
    sums = _sum_by_chunks(booklet, tables, kept) if cells is None else _sum_by_cells(booklet, cells, tables, kept)
    if kept is None:
        return sums
    assert booklet.answers is not None
    return sums._replace(lost=lost_with_gaps(booklet.answers, tables.grid, tables.right[booklet.lines, :, 0], kept))


def _sum_by_chunks(booklet: Booklet, tables: Tables, kept: list[Posteriors] | None) -> Sums:
    """With dense products over the whole grid, and all points at once."""
    n_lines = len(booklet.lines)
    _, n_nodes, n_points = tables.right.shape
    values, observed, everybody = np.zeros(n_points), np.zeros((n_points, n_lines)), np.zeros((n_nodes, n_points))
    takers = np.zeros((n_lines, n_nodes, n_points))
    first = 0
    for chunk, posterior in zip(booklet.chunks, tables.posteriors(booklet), strict=True):
        assert chunk.answered is not None
        if kept is not None:
            kept.extend(_narrowed(first, chunk.counts, posterior))
            first += len(chunk.patterns)
        moments = posterior.moments.reshape(len(posterior.moments), n_points, -1)
        share = chunk.counts / moments[0]
        values += np.vecdot(chunk.counts, posterior.log_likelihoods.reshape(n_points, -1))
        observed += (chunk.correct @ (share * moments[1]).T).T
        everybody += posterior.at_nodes(share)
        persons = posterior.joint
        persons *= share.ravel()
        takers += (chunk.answered @ persons.reshape(n_nodes * n_points, -1).T).reshape(takers.shape)
    return Sums(values, observed, everybody, takers, None)


def _narrowed(first: int, counts: Floats, posterior: Posterior) -> Iterator[Posteriors]:
    """Posteriors on the whole grid, in bands by their means, each over the nodes where any has weight."""
    weights = posterior.weights.T
    order = np.argsort(posterior.moments[1] / posterior.moments[0])
    for own in np.array_split(order, min(1 + weights.size // _WEIGHTS_PER_BAND, len(order))):
        of_band = weights[own]
        held = np.flatnonzero(~(np.ones(len(own)) @ of_band < _EDGE_WEIGHT / 10))
        window = slice(held[0], held[-1] + 1)
        yield Posteriors(first + own, counts[own], window, of_band[:, window])


def _sum_by_cells(booklet: Booklet, cells: Cells, tables: Tables, kept: list[Posteriors] | None) -> Sums:
    """With sparse products over windows, and one point after another."""
    grid, n_lines = tables.grid, len(booklet.lines)
    _, n_nodes, n_points = tables.right.shape
    counts = np.broadcast_to(booklet.counts, (n_points, booklet.counts.shape[-1]))
    values, by_rows = np.zeros(n_points), np.empty((n_points, 2 * n_lines + 1, n_nodes))
    # A trait with a shape of its own may give a posterior several peaks.
    integrate = _in_windows if booklet.grid is None else _whole
    for point in range(n_points):
        logits = tables.lines[:, point, booklet.lines].T @ grid.powers[1::-1]
        logs = cells.from_rows(np.concatenate([tables.log_wrong[booklet.lines, :, point], logits, [grid.log_weights]]))
        expected = np.zeros(logs.shape)
        for part in integrate(cells, logs, counts[point]):
            values[point] += part.counts @ (np.log(part.sums) + part.log_scale)
            if kept is not None:
                kept.append(Posteriors(part.patterns, part.counts, part.window, part.joint / part.sums[:, None]))
            persons = np.multiply(part.joint, (part.counts / part.sums)[:, None], out=part.joint)
            expected[:, part.window] += part.cells.transposed @ persons
        by_rows[point] = cells.to_rows(expected)
    takers, rights, everybody = by_rows[:, :n_lines], by_rows[:, n_lines:-1], by_rows[:, -1]
    return Sums(values, rights @ grid.nodes, everybody.T, takers.transpose(1, 2, 0), None)


class _Joint(NamedTuple):
    """Some patterns' joint densities of answers and z, as patterns x a window's nodes, each divided by a scale."""

    patterns: Indices
    cells: Ones
    counts: Floats
    window: slice
    joint: Floats
    sums: Floats
    log_scale: Floats | float


def _whole(cells: Cells, logs: Floats, counts: Floats) -> Iterator[_Joint]:
    return (_on_all_nodes(band.patterns, band.cells, logs, counts) for band in cells.bands)


def _on_all_nodes(patterns: Indices, own: Ones, logs: Floats, counts: Floats) -> _Joint:
    joint = own.matrix @ logs
    peaks = joint.max(axis=1)
    joint -= peaks[:, None]
    # An exponential that underflows takes ten times as long.
    np.exp(np.maximum(joint, _LOWEST_LOG, out=joint), out=joint)
    return _Joint(patterns, own, counts[patterns], slice(0, logs.shape[1]), joint, joint.sum(axis=1), peaks)


def _in_windows(cells: Cells, logs: Floats, counts: Floats) -> Iterator[_Joint]:
    """Each band, with its strays counted as 0, and then all strays. `logs` is cells x nodes."""
    n_nodes = logs.shape[1]
    scouted = (cells.scouts.matrix @ logs).reshape(len(cells.bands), -1, n_nodes)
    peaks = scouted.max(axis=2, keepdims=True)
    covered = (scouted - peaks > _SCOUTED_DEPTH).any(axis=1)
    lows, highs = covered.argmax(axis=1).tolist(), (n_nodes - covered[:, ::-1].argmax(axis=1)).tolist()
    ones = np.ones(n_nodes)
    strays = []
    for band, low, high, log_scale in zip(cells.bands, lows, highs, peaks.mean(axis=(1, 2)).tolist(), strict=True):
        own = logs[:, low:high].copy()
        own[: cells.n_first] -= log_scale
        joint = band.cells.matrix @ own
        with np.errstate(over="ignore"):
            sums = np.exp(joint, out=joint) @ ones[low:high]
        at_edges = (joint[:, 0] if low > 0 else 0.0) + (joint[:, -1] if high < n_nodes else 0.0)
        held = (at_edges < _EDGE_WEIGHT * sums) & (sums > 1 / _FLOAT_RANGE) & (sums < _FLOAT_RANGE)
        own_counts = counts[band.patterns]
        if not held.all():
            stray = np.flatnonzero(~held)
            strays.append(band.patterns[stray])
            joint[stray], sums[stray], own_counts[stray] = 0, 1, 0
        yield _Joint(band.patterns, band.cells, own_counts, slice(low, high), joint, sums, log_scale)
    if strays:
        patterns = np.concatenate(strays)
        for first in range(0, len(patterns), _STRAYS_AT_ONCE):
            some = patterns[first : first + _STRAYS_AT_ONCE]
            yield _on_all_nodes(some, cells.patterns.take(some), logs, counts)
