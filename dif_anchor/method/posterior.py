"""Each person's posterior of the trait under a fitted model, a few thousand persons at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Floats, Indices, Scores
from dif_anchor.backend import Fit
from dif_anchor.data.responses import NO_RESPONSE
from dif_anchor.method.expected import at_logits
from dif_anchor.method.record import Estimates
from dif_anchor.model.families import item_model
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import MAX_REACH, Quadrature, grid_for

# Working arrays of this many numbers stay in the processor's cache.
_CHUNK_CELLS = 120_000
# The grid ends where every possible posterior has fallen below exp(-22) of its peak.
_LOG_DROP = 22.0


@dataclass(frozen=True, eq=False)
class Population:
    """One sample's model, over the items that it saw, in its own standard-normal z.

    The last axis of the arrays has one entry for all persons, or else an entry per value of a covariate.
    """

    items: Indices
    model: Logistic
    slopes: Floats
    offsets: Floats
    """Both have a row per line: logit = slope * z + offset."""
    means: Floats
    sds: Floats

    @classmethod
    def of(cls, fit: Fit | Estimates, model: str, owners: Indices, rows: list[int]) -> "Population":
        """`rows` holds a group's row of the fit, or a covariate's two."""
        seen = np.isfinite(fit.slopes[rows[0]])
        lines, means, sds = seen[owners], fit.means[rows], np.sqrt(fit.variances[rows])
        slopes, intercepts = fit.slopes[rows][:, owners[lines]].T, fit.intercepts[rows][:, lines].T
        own = item_model(model, (seen.cumsum() - 1)[owners[lines]])
        return cls(np.flatnonzero(seen), own, slopes * sds, slopes * means - intercepts, means, sds)

    def at(self, covariate: Floats) -> "Population":
        """From the origin and one step above it to these values: scales grow geometrically, locations linearly."""
        slopes, sds = (own[..., :1] * (own[..., 1:] / own[..., :1]) ** covariate for own in (self.slopes, self.sds))
        offsets, means = (own[..., :1] + np.diff(own) * covariate for own in (self.offsets, self.means))
        return replace(self, slopes=slopes, offsets=offsets, means=means, sds=sds)

    def at_nodes(self, z: Floats) -> tuple[Floats, Floats]:
        """Lines x entries x nodes: `log_wrong`, and the chance of reaching each category."""
        return at_logits(self.model, self.slopes[..., None] * z + self.offsets[..., None])


@dataclass(frozen=True, eq=False)
class Posteriors:
    """Some persons of a sample. `scores` is their items x persons, and `weights` persons x nodes."""

    persons: slice
    population: Population
    grid: Quadrature
    scores: Scores
    weights: Floats
    reached: Floats
    """Lines x entries x nodes."""

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean of z."""
        return self.weights @ self.grid.nodes

    @property
    def sd(self) -> Floats:
        variance: Floats = self.weights @ self.grid.powers[2] - self.mean**2
        return np.sqrt(variance)


def posteriors(population: Population, scores: Scores, covariate: Floats | None) -> Iterator[Posteriors]:
    """`scores` is persons x all items of the fit. All chunks share one grid."""
    extremes = population if covariate is None else population.at(np.linspace(covariate.min(), covariate.max(), 5))
    grid, n_lines = _grid(extremes), len(population.slopes)
    cells = max(n_lines, len(grid.nodes)) if covariate is None else n_lines * len(grid.nodes)
    size, own, tables = max(_CHUNK_CELLS // cells, 32), population, None
    for first in range(0, len(scores), size):
        persons = slice(first, first + size)
        if covariate is not None:
            own, tables = population.at(covariate[persons]), None
        tables = tables or own.at_nodes(grid.nodes)
        part = scores[persons].T[population.items]
        yield Posteriors(persons, own, grid, part, _weights(own, part, grid, tables[0]), tables[1])


def _weights(population: Population, scores: Scores, grid: Quadrature, log_wrong: Floats) -> Floats:
    """Offsets and bonuses of right answers do not depend on z, and so cancel."""
    answers = population.model.encode(scores.T).T
    met, right = (answers != NO_RESPONSE).astype(float), answers == 1
    if log_wrong.shape[1] == 1:
        log_joint = met.T @ log_wrong[:, 0] + np.outer(population.slopes[:, 0] @ right, grid.nodes)
    else:
        log_joint = np.einsum("lp,lpn->pn", met, log_wrong) + np.outer((population.slopes * right).sum(0), grid.nodes)
    log_joint += grid.log_weights
    log_joint -= log_joint.max(axis=1, keepdims=True)
    joint: Floats = np.exp(log_joint, out=log_joint)
    joint /= joint.sum(axis=1, keepdims=True)
    return joint


def _grid(population: Population) -> Quadrature:
    entries = np.stack([population.slopes, population.offsets]).transpose(2, 0, 1)
    sharpness = np.array([population.model.sharpness(lines) for lines in entries])
    reach = max(_reach(population), _reach(replace(population, slopes=-population.slopes)))
    # The RMSD squares sums of posteriors, and a squared posterior is as narrow as one of twice the precision.
    return grid_for(1 + 2 * sharpness.sum(axis=1).max() / 4, sharpness.max() ** 0.5, reach)


def _reach(population: Population) -> float:
    """How far up a posterior can lie: no answers pull harder than the best ones to all items."""
    z, slopes = np.arange(0, MAX_REACH + 0.25, 0.5), population.slopes[..., None]
    pull = (slopes * ((slopes > 0) - population.at_nodes(z)[1])).sum(axis=0) - z
    log_density = 0.5 * (pull.cumsum(axis=1) - pull / 2)
    held = log_density > np.maximum.accumulate(log_density, axis=1) - _LOG_DROP
    return float(z[held.any(axis=0)].max()) + 0.5
