"""The sample design: which persons were drawn together, and how many degrees of freedom that leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dif_anchor.arrays import Floats, Indices

# Files round their weights, which gives dependent replicates a trace of variation of their own.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    """The units that were drawn independently, such as schools, in their strata. Both are numbered without gaps."""

    of_persons: tuple[Indices, ...]
    """For each sample, its persons' units."""
    strata: Indices
    """Each unit's stratum."""
    n_joined: int
    """How many of the given strata held a single unit, and were joined with a neighbour."""

    @classmethod
    def of(cls, sizes: Sequence[int], units: Sequence[Indices], strata: Sequence[Indices]) -> Self:
        """From each sample's size and, where given, its persons' units and strata. Without units, each person is one.

        Groups that share no unit were drawn apart, as countries are, and so never share a stratum.
        """
        unit_of = np.unique(np.concatenate(units), return_inverse=True)[1] if units else np.arange(sum(sizes))
        sample_of = np.repeat(np.arange(len(sizes)), sizes)
        populations = _populations(unit_of, sample_of) if units else sample_of
        given = np.zeros_like(populations)
        if strata:
            given[unit_of] = np.concatenate(strata)
        return cls(tuple(np.split(unit_of, np.cumsum(sizes)[:-1])), *_without_lonely_units(populations, given))

    @cached_property
    def stratum_sizes(self) -> Indices:
        return np.bincount(self.strata)

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.strata) - len(self.stratum_sizes)

    def variance_shares(self, sample: int, weights: Floats | None) -> Floats:
        """Two rows: each unit's expected part of the variance of a sample's estimates, and that raised for centring.

        A unit with the share p of the weight adds p * sum(p^2), as the variance of a mean falls with Kish's effective
        number of units, 1 / sum(p^2). Centring m units on their stratum's mean raises the squares by m / (m - 1).
        """
        totals = np.bincount(self.of_persons[sample], weights, len(self.strata))
        shares = totals / totals.sum()
        shares *= shares @ shares
        present = np.bincount(self.strata, totals > 0).clip(min=2)
        return np.array([shares, shares * np.sqrt(present / (present - 1))[self.strata]])


def _populations(unit_of: Indices, sample_of: Indices) -> Indices:
    """For each unit, the set of samples that it belongs to. Samples that share a unit are in one set."""
    # Imported here because sparse matrices add to every command's start.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_samples = int(sample_of.max()) + 1
    n_nodes = n_samples + int(unit_of.max()) + 1
    links = coo_array((np.ones(len(unit_of)), (sample_of, n_samples + unit_of)), shape=(n_nodes, n_nodes))
    return np.asarray(connected_components(links, directed=False)[1][n_samples:], dtype=np.intp)


def _without_lonely_units(populations: Indices, given: Indices) -> tuple[Indices, int]:
    """One unit shows no variance, so its stratum joins the next of its population, or the last one that before it."""
    span = int(given.max()) + 1
    keys, cell_of, sizes = np.unique(populations * span + given, return_inverse=True, return_counts=True)
    owners = keys // span
    is_last = np.append(owners[1:] != owners[:-1], True)
    starts = np.ones(len(keys), dtype=bool)
    for cell in np.flatnonzero(sizes == 1).tolist():
        if not starts[cell]:
            continue
        if not is_last[cell]:
            starts[cell + 1] = False
        elif cell and not is_last[cell - 1]:
            starts[cell] = False
    return (starts.cumsum() - 1)[cell_of], int(np.count_nonzero(sizes == 1))


def df_of_units(shares: Sequence[Floats]) -> float:
    """Satterthwaite's (sum v)^2 / sum v^2 over the units' `variance_shares` in some samples.

    The shares come from the design and not from the residuals, as in Bell and McCaffrey (2002). So a variance that
    is small by chance does not earn more degrees of freedom as well. Equal units give their number less the strata.
    """
    plain, raised = np.sum(shares, axis=0)
    return max(float(plain.sum() ** 2 / (raised @ raised)), 1.0)


def replicate_shares(weights: Floats, replicates: Floats) -> Floats:
    """Replicates x replicates: what `variance_shares` is to units. Its eigenvalues are the zones' shares."""
    changes = (replicates / weights[:, None] - 1) * np.sqrt(weights / weights.sum())[:, None]
    products: Floats = changes.T @ changes
    if np.trace(products) < _ROUNDING**2:
        return np.zeros_like(products)
    products /= np.trace(products)
    return products * (products**2).sum()


def df_of_replicates(shares: Sequence[Floats]) -> float:
    """As `df_of_units`, from the `replicate_shares` of some samples. Equal zones give their number."""
    total = np.sum(shares, axis=0)
    return float(np.trace(total) ** 2 / (total**2).sum()) if total.any() else 1.0


def replicate_rank(weights: Floats, replicates: Floats) -> int:
    """In how many independent ways the replicates vary the weights: no more than the design has zones."""
    changes = replicates / weights[:, None]
    changes -= 1
    sizes = np.linalg.eigvalsh(changes.T @ changes)
    return 0 if sizes[-1] < _ROUNDING else int(np.count_nonzero(sizes > _ROUNDING * sizes[-1]))


def centred_in_strata(totals: Floats, strata: Indices) -> Floats:
    """Each unit's row less its stratum's mean, times the root of m / (m - 1)."""
    _, stratum_of, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    sums = np.add.reduceat(totals[stratum_of.argsort(kind="stable")], sizes.cumsum() - sizes)
    deviations: Floats = totals - (sums / sizes[:, None])[stratum_of]
    deviations *= np.sqrt(sizes / (sizes - 1).clip(min=1))[stratum_of, None]
    return deviations
