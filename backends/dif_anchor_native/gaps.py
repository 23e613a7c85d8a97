"""A pass over persons who each met lines of their own: through gaps in their answers, or under the graded model.

A posterior covers some 20 nodes, however many a long test needs. So in a large booklet, each band of persons is
integrated over its own *window* of nodes: those that its scouts cover. A posterior is log-concave, so if it has next to
no weight at the window's edges, it has less beyond. Those who fail that check, the *strays*, get the whole grid.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dif_anchor.arrays import Flags, Floats
from dif_anchor.model.posterior import Posterior, exp_from_peak
from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native.booklets import Booklet
from dif_anchor_native.ragged.bands import Band, Bands
from dif_anchor_native.ragged.lost import BandPosteriors, lost_with_gaps
from dif_anchor_native.tables import Sums, Tables

# The posterior weight that a window's edge may have. The grid itself errs by a hundred times as much.
_EDGE_WEIGHT = 1e-9
# Scouts are few, so a window takes in all nodes where one has this log density, from its peak.
_SCOUTED_DEPTH = -29.0
_STRAYS_AT_ONCE = 1000
# For the information of a small booklet, a further band repays its overhead at so many more nodes x patterns.
_WEIGHTS_PER_BAND = 45_000
_FLOAT_RANGE = 1e250
_ALL = slice(None)


def sum_with_gaps(booklet: Booklet, tables: Tables, *, information: bool) -> Sums:
    kept: list[BandPosteriors] | None = [] if information else None
    bands = booklet.bands
    sums = _sum_by_chunks(booklet, tables, kept) if bands is None else _sum_by_bands(booklet, bands, tables, kept)
    if kept is None:
        return sums
    assert booklet.answers is not None
    right = tables.right[booklet.lines, :, 0]
    return sums._replace(lost=lost_with_gaps(booklet.answers, tables.grid, right, list(map(_narrowed, kept))))


def _sum_by_chunks(booklet: Booklet, tables: Tables, kept: list[BandPosteriors] | None) -> Sums:
    """With dense products over the whole grid, and all points at once."""
    n_lines = len(booklet.lines)
    _, n_nodes, n_points = tables.right.shape
    values, observed, everybody = np.zeros(n_points), np.zeros((n_points, n_lines)), np.zeros((n_nodes, n_points))
    takers = np.zeros((n_lines, n_nodes, n_points))
    first = 0
    for chunk, posterior in zip(booklet.chunks, tables.posteriors(booklet), strict=True):
        assert chunk.answered is not None
        if kept is not None:
            kept.extend(_in_order(first, chunk.counts, posterior))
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


def _in_order(first: int, counts: Floats, posterior: Posterior) -> Iterator[BandPosteriors]:
    """A chunk's posteriors in bands, by their means."""
    weights = posterior.weights.T
    order = np.argsort(posterior.moments[1] / posterior.moments[0])
    for own in np.array_split(order, min(1 + weights.size // _WEIGHTS_PER_BAND, len(order))):
        yield BandPosteriors(first + own, counts[own], _ALL, weights[own])


def _narrowed(part: BandPosteriors) -> BandPosteriors:
    """To the nodes where any has weight."""
    held = ~(np.ones(len(part.weights)) @ part.weights < _EDGE_WEIGHT / 10)
    low, high, start = held.argmax(), len(held) - held[::-1].argmax(), part.window.start or 0
    return part._replace(window=slice(start + low, start + high), weights=part.weights[:, low:high])


def _sum_by_bands(booklet: Booklet, bands: Bands, tables: Tables, kept: list[BandPosteriors] | None) -> Sums:
    """With sparse products over windows, and one point after another."""
    grid, n_lines, n_patterns = tables.grid, len(booklet.lines), booklet.counts.shape[-1]
    _, n_nodes, n_points = tables.right.shape
    values, observed, everybody = np.zeros(n_points), np.zeros((n_points, n_lines)), np.zeros((n_points, n_nodes))
    takers = np.empty((n_points, n_lines, n_nodes))
    own = tables.of(booklet)
    for point, counts in enumerate(np.broadcast_to(booklet.counts, (n_points, n_patterns))):
        logs = _LogJoint(bands, own.lines[:, point], own.log_wrong[..., point], grid)
        departed, traits = np.zeros(logs.changes.shape), np.zeros(n_patterns)
        # A trait with a shape of its own may give a posterior several peaks.
        parts = _in_windows(bands, logs) if booklet.grid is None else map(logs.on_all_nodes, bands.each)
        for band, window, joint, sums, log_scale, held in parts:
            own_counts = counts[band.patterns] * held
            values[point] += own_counts @ (np.log(sums) + log_scale)
            if kept is not None:
                kept.append(BandPosteriors(band.patterns, own_counts, window, joint / sums[:, None]))
            share = own_counts / sums
            everybody[point, window] += share @ joint
            joint *= share[:, None]
            traits[band.patterns] += joint @ grid.nodes[window]
            departed[:, window] += band.transposed @ joint
        observed[point] = bands.of_rights(traits)
        np.multiply(bands.usual[:, None], everybody[point], out=takers[point])
        takers[point] += bands.changes.transposed @ departed
    return Sums(values, observed, everybody.T, takers.transpose(1, 2, 0), None)


class _Joint(NamedTuple):
    """A band's joint densities of answers and z, as patterns x a window's nodes, each divided by a scale."""

    band: Band
    window: slice
    joint: Floats
    sums: Floats
    log_scale: Floats | float
    held: Flags | bool
    """False for strays, which count elsewhere."""


class _LogJoint:
    """At one point, log joint = log weight(z) + usual log_wrong(z) + s z + t + the departures' changes to log_wrong(z).

    Here s and t are the sums of the slopes and offsets that a pattern got right.
    """

    def __init__(self, bands: Bands, lines: Floats, log_wrong: Floats, grid: Quadrature) -> None:
        self.changes = bands.changes.matrix @ log_wrong
        self._of_nodes = np.vstack([grid.powers[1::-1], grid.log_weights + bands.usual @ log_wrong])
        slopes, offsets = map(bands.over_rights, lines)
        self._of_patterns = np.column_stack([slopes, offsets, np.ones_like(slopes)])

    def of(self, band: Band, window: slice, log_scale: float = 0.0) -> Floats:
        of_nodes = self._of_nodes[:, window].copy()
        of_nodes[-1] -= log_scale
        logs: Floats = band.departures @ self.changes[:, window]
        logs += self._of_patterns.take(band.patterns, axis=0) @ of_nodes
        return logs

    def on_all_nodes(self, band: Band) -> _Joint:
        joint = self.of(band, _ALL)
        peaks = exp_from_peak(joint, axis=1)
        return _Joint(band, _ALL, joint, joint.sum(axis=1), peaks, True)


def _in_windows(bands: Bands, logs: _LogJoint) -> Iterator[_Joint]:
    """Each band, and then the strays of all."""
    n_nodes = logs.changes.shape[1]
    scouted = logs.of(bands.scouts, _ALL).reshape(len(bands.each), -1, n_nodes)
    peaks = scouted.max(axis=2, keepdims=True)
    covered = (scouted - peaks > _SCOUTED_DEPTH).any(axis=1)
    lows, highs = covered.argmax(axis=1).tolist(), (n_nodes - covered[:, ::-1].argmax(axis=1)).tolist()
    ones = np.ones(n_nodes)
    strays = []
    for band, low, high, log_scale in zip(bands.each, lows, highs, peaks.mean(axis=(1, 2)).tolist(), strict=True):
        joint = logs.of(band, slice(low, high), log_scale)
        with np.errstate(over="ignore"):
            sums = np.exp(joint, out=joint) @ ones[low:high]
        at_edges = (joint[:, 0] if low > 0 else 0.0) + (joint[:, -1] if high < n_nodes else 0.0)
        held = (at_edges < _EDGE_WEIGHT * sums) & (sums > 1 / _FLOAT_RANGE) & (sums < _FLOAT_RANGE)
        if not held.all():
            stray = np.flatnonzero(~held)
            strays.append(band.patterns[stray])
            joint[stray], sums[stray] = 0, 1
        yield _Joint(band, slice(low, high), joint, sums, log_scale, held)
    if strays:
        patterns = np.concatenate(strays)
        for first in range(0, len(patterns), _STRAYS_AT_ONCE):
            yield logs.on_all_nodes(bands.band_of(patterns[first : first + _STRAYS_AT_ONCE]))
