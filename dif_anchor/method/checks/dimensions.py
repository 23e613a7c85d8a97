"""Whether the items measure further traits, and which items measure which.

In units of the residuals' SDs, the fitted trait gives the items the covariances l l', and the residuals add S.
A further trait shows as a large eigenvalue of S.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dif_anchor.arrays import Floats, Indices
from dif_anchor.method.checks.evidence import Evidence

# Noise alone gives eigenvalues of up to twice the root of a row's summed variances (Wigner's law), and a little more.
_NOISE_EDGE = 2.3
# The least strength of a further trait beside the first. Two equal scales that correlate 0.8 give 0.11.
_LEAST_STRENGTH = 0.09
# Fewer items that hang together, or a smaller share of all that an even split would give, are a dependent set and not
# a scale. `diagnose` names those.
_LEAST_SCALE = 3
_LEAST_SHARE = 0.45
LEAST_PAIR_PERSONS = 20
_MOST_TRAITS = 12


@dataclass(frozen=True, eq=False)
class ResidualSums:
    """Items x items, over the persons who answered both. w is a person's weight and p their residuals' product."""

    persons: Floats
    products: Floats
    """The sum of w p."""
    squares: Floats
    """The sum of (w p)^2, which is the variance of `products`."""
    variances: Floats
    """The sum of w times the squared residual of the row's item."""
    trait: Floats
    """Per item: the sum of w times the expected score's covariance with z."""
    weight: Floats
    """Per item: the sum of w."""

    @classmethod
    def of(cls, evidence: Iterable[Evidence], weights: Floats) -> "ResidualSums":
        totals: Sequence[Floats | float] = [0.0] * 6
        for chunk in evidence:
            parts = _sums(chunk, weights[chunk.persons] * chunk.above_floor)
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
        return cls(*map(np.asarray, totals))

    @classmethod
    def empty(cls, n_items: int) -> "ResidualSums":
        return cls(*np.zeros((4, n_items, n_items)), *np.zeros((2, n_items)))

    def include(self, other: "ResidualSums", items: Indices) -> None:
        """Add the sums of a sample that saw these items."""
        cells = (..., ...) if len(items) == len(self.weight) else (items, np.ix_(items, items))
        for name, total in vars(self).items():
            total[cells[total.ndim - 1]] += getattr(other, name)

    @property
    def loadings(self) -> Floats:
        """On the fitted trait, in units of the residuals' SDs."""
        loadings: Floats = self.trait / np.sqrt(self.weight * np.diag(self.variances))
        return loadings

    def scaled(self, sums: Floats) -> Floats:
        """Sums of products as correlations; 0 for pairs that too few answered, and on the diagonal."""
        known = (self.persons >= LEAST_PAIR_PERSONS) & (self.variances > 0) & (self.variances.T > 0)
        np.fill_diagonal(known, False)
        return np.divide(sums, np.sqrt(self.variances * self.variances.T), out=np.zeros_like(sums), where=known)


def _sums(chunk: Evidence, weights: Floats) -> tuple[Floats, ...]:
    answered, residuals, doubts = chunk.answered, chunk.residuals * np.sqrt(weights), chunk.doubts * np.sqrt(weights)
    products = residuals @ residuals.T + doubts @ doubts.T
    squared = residuals**2
    if answered.all():
        persons = np.full_like(products, len(weights))
        variances = np.broadcast_to(products.diagonal()[:, None], products.shape)
    else:
        persons, variances = answered @ answered.T, (squared + doubts**2) @ answered.T
    weight = answered @ weights
    with_trait = chunk.model.by_item(chunk.reached @ (np.exp(chunk.log_weights) * chunk.nodes))
    return persons, products, squared @ squared.T, variances, with_trait * weight, weight


def scales_of(sums: ResidualSums) -> list[tuple[int, ...]]:
    """The items of each trait; none if there is only one."""
    loadings = sums.loadings
    values, vectors = np.linalg.eigh(sums.scaled(sums.products))
    noise = _NOISE_EDGE * np.sqrt((sums.scaled(np.sqrt(sums.squares)) ** 2).sum(axis=1).max())
    first = loadings @ loadings
    n_further = min(int(np.count_nonzero(values > max(noise, _LEAST_STRENGTH * first))), _MOST_TRAITS - 1)
    for count in range(n_further, 0, -1):
        factors = np.column_stack([loadings, vectors[:, -count:] * np.sqrt(values[-count:])])
        trait_of = np.abs(_varimax(factors)).argmax(axis=1)
        scales = sorted(tuple(np.flatnonzero(trait_of == trait).tolist()) for trait in range(count + 1))
        if min(map(len, scales)) >= max(_LEAST_SCALE, _LEAST_SHARE * len(loadings) / len(scales)):
            return scales
    return []


def _varimax(loadings: Floats) -> Floats:
    """Kaiser's rotation, in which every item counts alike. It turns two factors at a time by their best angle."""
    rotated = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
    for _ in range(100):
        largest_turn = 0.0
        for first, second in zip(*np.triu_indices(rotated.shape[1], 1), strict=True):
            plane = rotated[:, first] + 1j * rotated[:, second]
            angle = np.angle((plane**4).mean() - (plane**2).mean() ** 2) / 4
            plane *= np.exp(-1j * angle)
            rotated[:, first], rotated[:, second] = plane.real, plane.imag
            largest_turn = max(largest_turn, abs(angle))
        if largest_turn < 1e-6:
            break
    return rotated
