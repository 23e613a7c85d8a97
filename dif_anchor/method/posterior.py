"""What a fitted model says of persons: expected scores, and each person's posterior of the trait."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.backend import Fit
from dif_anchor.method.record import Estimates
from dif_anchor.model.layout import Layout
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.posterior import integrate
from dif_anchor.model.quadrature import MAX_REACH, Quadrature, grid_for
from dif_anchor.model.traits import CURVATURE, FLOOR_LOGIT, all_lowest, chance_of_floor, flexible_in
from dif_anchor.model.trend import Trend
from dif_anchor.threads import keep_working_memory

# Working arrays of this many numbers stay in the processor's cache.
_CHUNK_CELLS = 120_000
# The grid ends where every possible posterior has fallen below exp(-22) of its peak.
_LOG_DROP = 22.0


def expected_scores(estimates: Estimates, layout: Layout, theta: Floats) -> Floats:
    """Groups x items x theta, on the fit's own scale; NaN where a group never saw the item."""
    return np.array([layout.expected_scores(row, theta) for row in estimates.parameters])


def implied_boundary_weights(estimates: Estimates, layout: Layout, persons: Sequence[int]) -> Floats:
    """As a calibration's, but from the shares that the model implies, since a record holds no responses."""
    if len(layout.owners) == layout.n_items:
        return np.ones(layout.n_items)
    nodes, owners = np.linspace(-5, 5, 41), layout.owners
    density = np.exp(-(nodes**2) / 2)
    reached = []
    for row in np.nan_to_num(estimates.parameters[: len(persons)]):
        theta = np.sqrt(row[layout.variance]) * nodes
        logits = np.outer(row[layout.slopes][owners], theta) - row[layout.intercepts, None]
        reached.append(layout.kernel(row).reached(logits) @ density / density.sum())
    shares = np.average(reached, axis=0, weights=np.array(persons)[:, None] * layout.seen[: len(persons), owners])
    weights = shares * (1 - shares)
    return np.asarray(weights / layout.sum_by_item(weights)[owners], dtype=float)


@dataclass(frozen=True, eq=False)
class Population:
    """One sample's model, over the items that it saw, in its own standard-normal z.

    The last axis of the arrays has one entry for all persons. With a covariate it has one per row of the design,
    and after `at` one per person.
    """

    items: Indices
    model: Logistic
    slopes: Floats
    offsets: Floats
    """Both have a row per line: logit = slope * z + offset."""
    means: Floats
    sds: Floats
    trend: Trend | None = None
    """With a covariate, until `at` is taken."""

    @classmethod
    def of(cls, fit: Fit | Estimates, layout: Layout, sample: int) -> "Population":
        return cls.of_rows(fit.parameters if layout.one_sample else fit.parameters[[sample]], layout, sample)

    @classmethod
    def of_rows(cls, rows: Floats, layout: Layout, sample: int) -> "Population":
        """From the sample's own rows of parameters."""
        own = layout.within(sample)
        curves = rows[:, layout.curves][:, layout.used[sample]]
        means = rows[:, layout.mean]
        sds = np.sqrt(rows[:, layout.variance])
        curves[:, own.intercepts] = curves[:, own.slopes][:, own.owners] * means[:, None] - curves[:, own.intercepts]
        curves[:, own.slopes] *= sds[:, None]
        trend = Trend(own, curves) if layout.one_sample else None
        return cls(np.flatnonzero(layout.seen[sample]), own.kernel(curves[0]), *_lines(curves, own), means, sds, trend)

    def at(self, shares: Floats) -> "Population":
        """For persons x their `Covariate.shares`."""
        assert self.trend is not None
        layout, steps = self.trend.layout, shares[:, 1]
        curves = self.trend.at(steps)
        # Error variances change too. Those of several persons are items x persons.
        own = curves[0] if len(curves) == 1 else curves.T
        model = replace(self.model, further={name: own[layout.further[name]] for name in layout.family.residual_blocks})
        means = shares @ self.means + self.model.further.get(CURVATURE, 0.0) * steps**2
        return Population(self.items, model, *_lines(curves, layout), means, np.exp(shares @ np.log(self.sds)))

    def entries(self) -> Iterator[tuple[Logistic, Floats]]:
        """For each entry, its kernel and its (slopes, offsets) x lines."""
        for entry, lines in enumerate(np.stack([self.slopes, self.offsets]).transpose(2, 0, 1)):
            own = {name: values[:, entry] for name, values in self.model.further.items() if values.ndim > 1}
            yield replace(self.model, further=own) if own else self.model, lines

    def reached(self, z: Floats) -> Floats:
        """Lines x entries x nodes: the chance of reaching each category."""
        return self.model.reached(self.slopes[..., None] * z + self.offsets[..., None])


def _lines(curves: Floats, layout: Layout) -> tuple[Floats, Floats]:
    """Slopes and offsets as lines x rows."""
    return curves[:, layout.slopes][:, layout.owners].T, curves[:, layout.intercepts].T


@dataclass(frozen=True, eq=False)
class Posteriors:
    """Some persons of a sample. `scores` is their items x persons, and `weights` persons x nodes."""

    persons: slice
    population: Population
    grid: Quadrature
    scores: Scores
    weights: Floats
    at_floor: Floats
    """Each person's chance of being at the trait's floor, if it has one. `weights` are those above it."""

    @cached_property
    def reached(self) -> Floats:
        return self.population.reached(self.grid.nodes)

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean of z."""
        return self.weights @ self.grid.nodes

    @property
    def sd(self) -> Floats:
        variance: Floats = self.weights @ self.grid.powers[2] - self.mean**2
        return np.sqrt(variance)


def posteriors(
    population: Population, scores: Scores, shares: Floats | None, grid: Quadrature | None = None
) -> Iterator[Posteriors]:
    """`scores` is persons x all items of the fit, and `shares` is `Covariate.shares`. All chunks share one grid."""
    grid = grid or grid_of(population, shares)
    for persons, own, part in in_chunks(population, scores, shares, len(grid.nodes)):
        log_joint = own.model.log_joint(part.T, np.array([own.slopes, own.offsets]), grid)
        posterior = integrate(log_joint, grid)
        at_floor = np.zeros(part.shape[1])
        if (floor := own.model.further.get(FLOOR_LOGIT)) is not None:
            at_floor = all_lowest(part.T) * chance_of_floor(floor.item(), posterior.log_likelihoods)
        yield Posteriors(persons, own, grid, part, posterior.weights.T, at_floor)


def in_chunks(
    population: Population, scores: Scores, shares: Floats | None, n_nodes: int
) -> Iterator[tuple[slice, Population, Scores]]:
    """A few persons at a time, with their population and their scores as its items x persons."""
    keep_working_memory()
    n_lines = len(population.slopes)
    cells = max(n_lines, n_nodes) if shares is None else n_lines * n_nodes
    size = max(_CHUNK_CELLS // cells, 32)
    for first in range(0, len(scores), size):
        persons = slice(first, first + size)
        own = population if shares is None else population.at(shares[persons])
        yield persons, own, scores[persons].T[population.items]


def grid_of(population: Population, shares: Floats | None) -> Quadrature:
    """Fine and wide enough for any answers, and with a covariate for its most extreme persons."""
    if (shape := flexible_in(population.model.further)) is not None:
        return shape.grid
    if shares is not None:
        # Under a curved trend the items are hardest or easiest somewhere between the ends.
        population = population.at(np.linspace(shares[shares[:, 1].argmin()], shares[shares[:, 1].argmax()], 5))
    sharpness = np.array([kernel.sharpness(lines) for kernel, lines in population.entries()])
    reach = max(_reach(population), _reach(replace(population, slopes=-population.slopes)))
    # The RMSD squares sums of posteriors, and a squared posterior is as narrow as one of twice the precision.
    return grid_for(1 + 2 * sharpness.sum(axis=1).max() / 4, sharpness.max() ** 0.5, reach)


def _reach(population: Population) -> float:
    """How far up a posterior can lie: no answers pull harder than the best ones to all items."""
    z = np.arange(0, MAX_REACH + 0.25, 0.5)
    pull = population.model.greatest_pull(population.slopes[..., None], population.reached(z)) - z
    log_density = 0.5 * (pull.cumsum(axis=1) - pull / 2)
    held = log_density > np.maximum.accumulate(log_density, axis=1) - _LOG_DROP
    return float(z[held.any(axis=0)].max()) + 0.5
