"""The sets that the points support: the most probable ones, and draws from their posterior.

Hundreds of short chains run side by side. They need next to no burn-in, because they start from a particle filter
that seats the items one by one under every scatter, and so weighs modes between which a chain would seldom move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from dif_anchor.analyses.link.cells import Cells
from dif_anchor.analyses.link.partitions import (
    COUNT,
    IDENTITY,
    PRECISION,
    PULL,
    Partitions,
    Restaurant,
    inverse,
    log_evidence,
    most_probable,
    sums_by_set,
    times,
)
from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.model.posterior import exp_from_peak
from dif_anchor.progress import tracked

SHOWN_SETS = Restaurant(1.0)
"""A set that is shown needs more evidence than one that the intervals allow for."""
SHOWN_WITHOUT_DIF = Restaurant(0.05)
"""And far more where the test of all items finds no DIF."""

_CONCENTRATIONS = np.geomspace(1 / 64, 8, 19)
_JUMP_SD = 1.0
_ALTERNATIONS = 3
_CHAINS = 384
_LONG_TEST = 64
_HOPELESS_LAG = 12.0


@dataclass(frozen=True)
class Effort:
    chains: int
    burn_in: int
    kept: int
    particles: int

    @classmethod
    def of(cls, n_items: int, n_layers: int) -> Self:
        """Item effects move slowly, so many groups get fewer and longer chains.

        In a long test the particles descend from a few, so their number bounds the precision, and not the chains'.
        """
        if n_layers == 1:
            chains = _CHAINS * _LONG_TEST // max(n_items, _LONG_TEST)
            return cls(chains=max(chains, _CHAINS // 4), burn_in=1, kept=12, particles=640)
        chains = max(12, 240 // n_layers)
        return cls(chains=chains, burn_in=20, kept=max(60, 1200 // chains), particles=max(chains, 16))


@dataclass(frozen=True, eq=False)
class Draws:
    labels: NDArray[np.int16]
    """Items x draws x layers."""
    sums: Floats
    """Terms x slots x draws x layers."""
    scatters: Indices
    """Each draw's place among `Cells.scatters`."""
    concentration: float
    """The median of those drawn."""
    residuals: Floats
    """The points less the mean of the item effects drawn."""

    def sums_of(self, slots: NDArray[np.integer[Any]]) -> Floats:
        """Terms x draws x layers, of one set in each draw and layer."""
        return np.take_along_axis(self.sums, slots[None, None], axis=1)[:, 0]


@dataclass(frozen=True, eq=False)
class Mode:
    """The most probable partitions. `labels` is items x layers."""

    labels: Indices
    residuals: Floats
    """The points less the item effects, as in `Cells`."""
    sums: Floats


def mode_of(cells: Cells, scatter: int, prior: Restaurant, residuals: Floats) -> Mode:
    """Searched for without chance. With many groups it takes turns with the item effects, from those in `residuals`."""
    scatters, residuals = np.array([scatter]), residuals[:, :, None]
    for _ in range(1 if cells.n_layers == 1 else _ALTERNATIONS):
        terms = cells.terms(scatters, residuals)
        partitions = Partitions.of(terms, most_probable(residuals[:, :, 0], terms, prior))
        for _ in range(0 if cells.n_layers == 1 else _ALTERNATIONS):
            residuals = _without_item_effects(cells, partitions, residuals, None)
            partitions = Partitions.of(cells.terms(scatters, residuals), partitions.labels)
    return Mode(partitions.labels, residuals[:, :, 0], partitions.sums)


def draw(cells: Cells, rng: np.random.Generator) -> Draws:
    """Collapsed Gibbs draws of the partitions, with the item effects and the scatter drawn between the sweeps."""
    effort = Effort.of(*cells.present.shape)
    prior = cells.prior
    labels, scatters = _Filter.run(cells, prior, effort.particles, rng).starts(effort.chains, rng)
    residuals = np.repeat(cells.points[:, :, None], effort.chains, axis=2)
    terms = cells.terms(scatters, residuals)
    kept, concentrations, centred = [], [], []
    for sweep in tracked(range(effort.burn_in + effort.kept), "sweeps"):
        partitions = Partitions.of(terms, labels)
        residuals[1] -= _sweep(cells, partitions, prior, rng)[..., None]
        labels = partitions.labels
        if sweep >= effort.burn_in:
            kept.append((labels.astype(np.int16), partitions.sums, scatters))
            concentrations.append(np.asarray(prior.concentration))
            centred.append(residuals.mean(axis=2))
        if cells.many:
            prior = _next_prior(cells, partitions, rng)
        if cells.n_layers > 1:
            residuals = _without_item_effects(cells, partitions, residuals, rng)
        scatters, terms = _next_scatters(cells, scatters, residuals, labels, rng)
    n_slots = max(sums.shape[1] for _, sums, _ in kept)
    # Filled in place: padded copies would be the largest thing in memory.
    all_sums = np.zeros((len(partitions.sums), n_slots, len(kept), partitions.sums.shape[2]))
    for place, (_, sums, _) in enumerate(kept):
        all_sums[:, : sums.shape[1], place] = sums
    return Draws(
        np.hstack([each for each, _, _ in kept]).reshape(len(labels), -1, cells.n_layers),
        all_sums.reshape(len(all_sums), n_slots, -1, cells.n_layers),
        np.concatenate([each for _, _, each in kept]),
        float(np.median(concentrations)),
        np.mean(centred, axis=0) if cells.n_layers > 1 else cells.points,
    )


def likeliest_scatter(cells: Cells, prior: Restaurant, rng: np.random.Generator) -> int:
    """Its place among the scatters. Only for one layer, where the filter has no item effects to take as known."""
    filters = _Filter.run(cells, prior, _CHAINS, rng)
    return int(filters.scatters[filters.posterior.argmax()])


def _sweep(cells: Cells, partitions: Partitions, prior: Restaurant, rng: np.random.Generator) -> Floats:
    """Seat every item anew. Gives, as items x chains, how far the item effects have jumped in location on the way."""
    n_items, n_rows = partitions.labels.shape
    jumps = np.zeros((n_items, n_rows // cells.n_layers))
    for item in np.flatnonzero(~cells.trusted).tolist():
        partitions.take_out(item)
        if cells.n_layers == 1 or cells.many:
            chances, _ = _chances(partitions, item, prior)
        else:
            chances, jumps[item] = _chances_after_jump(partitions, item, prior, cells.n_layers, rng)
        partitions.put_in(item, _choose(chances, rng))
    return jumps


def _chances(partitions: Partitions, item: int, prior: Restaurant) -> tuple[Floats, Floats]:
    """The cumulative chances of the slots for an item that is in none, and the log of their total before scaling."""
    chances = partitions.gains(item)
    peaks = exp_from_peak(chances, axis=0)
    chances *= prior.weights(partitions.sizes)
    # Row by row, which is several times faster than `cumsum` along a short first axis.
    for before, row in pairwise(chances):
        row += before
    return chances, peaks + np.log(chances[-1])


def _chances_after_jump(
    partitions: Partitions, item: int, prior: Restaurant, n_layers: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A Metropolis step of each chain's item effect, summed over the sets that the item could then join.

    In few groups, half of an item's cells can pass for the clean ones as well as the other half. Draws of the effect
    given the sets would never get from one reading to the other. Gives the chances, and each chain's jump in location.
    """
    chances, totals = _chances(partitions, item, prior)
    terms = partitions.terms[:, item]
    pulls, (_, cross, second) = terms[PULL].copy(), terms[PRECISION]
    jumps = rng.normal(0, _JUMP_SD, len(totals) // n_layers)
    steps = np.repeat(jumps, n_layers)
    terms[PULL] -= np.stack([cross, second]) * steps
    new_chances, new_totals = _chances(partitions, item, prior)
    # The last two terms are the change in -y' V^-1 y / 2, which the sets' evidence leaves out.
    gains = new_totals - totals + steps * pulls[1] - steps**2 * second / 2
    accepted = gains.reshape(len(jumps), -1).sum(axis=1) > -rng.exponential(size=len(jumps))
    rows = np.repeat(accepted, n_layers)
    terms[PULL] = np.where(rows, terms[PULL], pulls)
    return np.where(rows, new_chances, chances), jumps * accepted


def _choose(cumulative: Floats, rng: np.random.Generator) -> Indices:
    passed = cumulative < rng.random(cumulative.shape[1]) * cumulative[-1]
    return np.asarray(passed.sum(axis=0, dtype=np.int16), dtype=np.intp)


def _resampled(weights: Floats, n: int, rng: np.random.Generator) -> Indices:
    """Systematic resampling within each row of weights, as positions in the flattened array."""
    ends = (weights / weights.sum(axis=1, keepdims=True)).cumsum()
    starts = np.arange(len(weights))[:, None]
    places = np.searchsorted(ends, starts + (np.arange(n) + rng.random(starts.shape)) / n)
    return np.asarray(places.clip(starts * weights.shape[1], (starts + 1) * weights.shape[1] - 1), dtype=np.intp)


@dataclass(frozen=True, eq=False)
class _Filter:
    """One particle filter for each scatter and layer. Their particles are the rows, filter by filter."""

    cells: Cells
    n_particles: int
    history: list[tuple[int, Indices, Indices]]
    """For each item in the order of seating: each particle's parent, and the slot that it gave the item."""
    scatters: Indices
    """Those whose filters ran to the end."""
    posterior: Floats
    """Of these, up to a factor."""

    @classmethod
    def run(cls, cells: Cells, prior: Restaurant, n: int, rng: np.random.Generator) -> Self:
        scatters, points = np.arange(len(cells.scatters)), cells.points[:, :, None]
        terms = cells.terms(scatters, points)
        densities = cells.log_densities(scatters, points, terms)
        terms = terms.reshape(*terms.shape[:2], len(scatters), cells.n_layers)
        trusted = terms[:, cells.trusted].sum(axis=1)
        # The scatters' log posterior after each item.
        course = [cells.log_priors + densities[cells.trusted].sum(axis=0) + log_evidence(trusted).sum(axis=1)]
        sums = np.repeat(trusted.reshape(len(trusted), 1, -1), n, axis=2)
        partitions = Partitions(np.empty(0), np.zeros((1, sums.shape[2]), dtype=np.intp), sums)
        history = []
        for item in tracked(rng.permutation(np.flatnonzero(~cells.trusted)).tolist(), "items"):
            # Only the item in hand is held for every particle.
            partitions.terms = np.repeat(terms[:, item, scatters], n).reshape(len(terms), 1, -1)
            chances, totals = _chances(partitions, 0, prior)
            totals = totals.reshape(-1, n)
            peaks = totals.max(axis=1)
            weights = np.exp(totals - peaks[:, None])
            gains = (peaks + np.log(weights.mean(axis=1))).reshape(len(scatters), -1).sum(axis=1)
            course.append(np.full(len(cells.scatters), -np.inf))
            course[-1][scatters] = course[-2][scatters] + densities[item, scatters] + gains
            going_on = ~_hopeless(course, scatters)
            scatters, parents = (
                scatters[going_on],
                _resampled(weights, n, rng).reshape(len(scatters), -1)[going_on].ravel(),
            )
            partitions.keep(parents)
            slots = _choose(chances.take(parents, axis=1), rng)
            partitions.put_in(0, slots)
            history.append((item, parents, slots))
        return cls(cells, n, history, scatters, np.exp(course[-1] - course[-1].max())[scatters])

    def starts(self, n_chains: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """The labels and the scatter of each chain."""
        n_items, n_layers = self.cells.present.shape
        drawn = _resampled(self.posterior[None], n_chains, rng)[0]
        filters = drawn[:, None] * n_layers + np.arange(n_layers)
        particles = (filters * self.n_particles + rng.permutation(self.n_particles)[:n_chains, None]).ravel()
        labels = np.zeros((n_items, len(particles)), dtype=np.intp)
        for item, parents, slots in reversed(self.history):
            labels[item] = slots[particles]
            particles = parents[particles]
        return labels, self.scatters[drawn]


def _hopeless(course: Sequence[Floats], scatters: Indices) -> Flags:
    """Which scatters lie far behind the best, and have fallen further over the latter half of the items so far.

    One that needs many sets pays for those early and then catches up, so being behind is not enough.
    """
    if len(course) <= _LONG_TEST + 1:
        return np.zeros(len(scatters), dtype=bool)
    now, halfway = course[-1][scatters], course[len(course) // 2][scatters]
    best = now.argmax()
    return np.asarray(now[best] - now > np.maximum(halfway[best] - halfway, 0) + _HOPELESS_LAG)


def _next_prior(cells: Cells, partitions: Partitions, rng: np.random.Generator) -> Restaurant:
    """Each chain's concentration a, whose likelihood is a^sets x the product of Gamma(a) / Gamma(a + items)."""
    n_sets = (partitions.sizes > 0).sum(axis=0).reshape(-1, cells.n_layers).sum(axis=1)
    grid = _CONCENTRATIONS[:, None]
    alike = (gammaln(grid) - gammaln(grid + cells.present.sum(axis=0))).sum(axis=1)
    logs = np.log(grid) * n_sets + alike[:, None]
    drawn = _CONCENTRATIONS[(logs + rng.gumbel(size=logs.shape)).argmax(axis=0)]
    return Restaurant(np.repeat(drawn, cells.n_layers))


def _next_scatters(
    cells: Cells, scatters: Indices, residuals: Floats, labels: Indices, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """A Metropolis step of each chain to a neighbouring scatter, and the terms that follow."""
    proposed = (scatters + rng.choice([-1, 1], len(scatters))).clip(0, len(cells.scatters) - 1)

    def weighed(places: Indices) -> tuple[Floats, Floats]:
        terms = cells.terms(places, residuals)
        evidence = log_evidence(sums_by_set(terms[:COUNT], labels, int(labels.max()) + 1)).sum(axis=0)
        rest = cells.log_priors[places] + cells.log_densities(places, residuals, terms).sum(axis=0)
        return terms, evidence.reshape(len(places), -1).sum(axis=1) + rest

    (terms, old), (new_terms, new) = weighed(scatters), weighed(proposed)
    moved = (new - old > -rng.exponential(size=len(scatters))) & (proposed != scatters)
    rows = np.flatnonzero(np.repeat(moved, cells.n_layers))
    terms[..., rows] = new_terms[..., rows]
    return np.where(moved, proposed, scatters), terms


def _without_item_effects(
    cells: Cells, partitions: Partitions, residuals: Floats, rng: np.random.Generator | None
) -> Floats:
    """Draw the sets' links, and given them the item effects. Without `rng`, take the best of both.

    The link of a set of one stays integrated out. Otherwise it and its item's effect would hold each other in place.
    """
    identity = IDENTITY[:, None, None]
    sums = partitions.sums
    links = _normal(sums[PRECISION] + identity, sums[PULL], rng)
    rows = np.arange(partitions.labels.shape[1])
    alone = partitions.sizes[partitions.labels, rows] == 1
    gaps = residuals.reshape(2, len(alone), -1) - np.where(alone, 0, links[:, partitions.labels, rows])
    # (V + I)^-1 = I - (V^-1 + I)^-1
    own = partitions.terms[PRECISION]
    precisions = np.where(alone, identity - inverse(own + identity), own)
    precision, pull = (
        each.reshape(len(each), *residuals.shape[1:]).sum(axis=-1) for each in (precisions, times(precisions, gaps))
    )
    precision[0] += cells.unit_slopes
    moves = _normal(precision, pull, rng)
    moves[0] *= not cells.unit_slopes
    return np.asarray(residuals - moves[..., None], dtype=float)


def _normal(precisions: Floats, pulls: Floats, rng: np.random.Generator | None) -> Floats:
    covariances = inverse(precisions)
    means = times(covariances, pulls)
    return means if rng is None else means + correlated(covariances, rng.standard_normal(means.shape))


def correlated(covariances: Floats, normals: Floats) -> Floats:
    """Standard normal pairs times the Cholesky factors of 2 x 2 covariances, all along the first axis."""
    first, cross, second = covariances
    root = np.sqrt(first)
    shared = cross / np.where(root > 0, root, 1)
    return np.stack([root * normals[0], shared * normals[0] + np.sqrt(second - shared**2) * normals[1]])
