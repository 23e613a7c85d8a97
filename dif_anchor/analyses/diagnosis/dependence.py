"""Pairs of items that depend on each other beyond the trait.

Yen's Q3 is taken at an estimate of the trait, which both answers have pulled their way, so it lies below 0. In a short
test a dependent pair also gets the steepest slopes, which hides it and makes the other pairs look dependent. So pairs
are judged by the correlation that their residuals would have at the true trait, with the items' curves fitted anew.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr

from dif_anchor.arrays import Flags, Floats, Indices
from dif_anchor.method.checks.dimensions import LEAST_PAIR_PERSONS, ResidualSums
from dif_anchor.method.checks.evidence import Evidence, SampleEvidence
from dif_anchor.method.checks.score_tests import score_tests
from dif_anchor.method.comparison import LEVEL

# With three items the model fits any three correlations, and with four, two items look as the other two would.
LEAST_ITEMS = 5
# In a longer test, no pair has much say in the items' curves.
_SHORT_TEST = 20
_PERSONS_PER_PARAMETER = 3
_GREATEST_LOADING = 0.97
_MOST_ROUNDS = 500


@dataclass(frozen=True, eq=False)
class Dependence:
    """Per pair."""

    correlations: Floats
    """NaN if too few answered both."""
    dependent: Flags


def dependence_of(source: SampleEvidence, first: Indices, second: Indices, threshold: float) -> Dependence:
    """A pair is dependent if its correlation passes the threshold, and chance would not give that among so many."""
    evidence, population = source.kept(), source.population
    sums = ResidualSums.of(evidence, source.sample.weights_or_ones)
    known = (sums.persons[first, second] >= LEAST_PAIR_PERSONS) & (sums.squares[first, second] > 0)
    pairs = first[known], second[known]
    n_items = len(population.items)
    n_parameters = (n_items + len(population.slopes)) * population.slopes.shape[1]
    short = LEAST_ITEMS <= n_items <= _SHORT_TEST and _PERSONS_PER_PARAMETER * n_parameters <= len(source.sample.scores)
    correlations, dependent = np.full(len(first), np.nan), np.zeros(len(first), dtype=bool)
    if short and known.any():
        residual, p_values = _tested(evidence, source, pairs, sums)
        significant = p_values * len(p_values) <= LEVEL
        correlations[known], dependent[known] = _refitted(sums.loadings, residual, pairs, significant, threshold)
    else:
        correlations[known] = sums.scaled(sums.products)[pairs]
        p_values = ndtr(-sums.products[pairs] / np.sqrt(sums.squares[pairs]))
        dependent[known] = (correlations[known] > threshold) & (p_values * len(p_values) <= LEVEL)
    return Dependence(correlations, dependent)


def _tested(
    evidence: Iterable[Evidence], source: SampleEvidence, pairs: tuple[Indices, Indices], sums: ResidualSums
) -> tuple[Floats, Floats]:
    """Each pair's residual correlation under the fitted curves, and its one-sided score test with the curves free."""
    further = {"pairs": lambda chunk: chunk.residual_products(*pairs)}
    test = score_tests(evidence, further, source.responses, source.at).tests["pairs"]
    z = test.score / np.sqrt(np.abs(np.diag(test.covariance)) + 1e-12)
    p_values = ndtr(-z) if test.design_df is None else stdtr(test.design_df, -z)
    return test.score / np.sqrt(sums.variances[pairs] * sums.variances.T[pairs]), p_values


def _refitted(
    loadings: Floats, residual: Floats, pairs: tuple[Indices, Indices], significant: Flags, threshold: float
) -> tuple[Floats, Flags]:
    """The pairs' correlations and which are dependent, from a one-factor model of the items' own correlations.

    Of the significant pairs that would pass the threshold if left out of that fit, the one that helps it most is left
    out, until none remains. `loadings` are in units of the residuals' SDs.
    """
    sds = np.sqrt(1 + loadings**2)
    observed = (loadings[pairs[0]] * loadings[pairs[1]] + residual) / (sds[pairs[0]] * sds[pairs[1]])
    freed = np.zeros(len(observed), dtype=bool)
    while True:
        candidates = np.flatnonzero(significant & ~freed)
        # The first model is the present one, and each other also frees a candidate.
        fitted = ~(freed | (np.arange(len(freed)) == np.append(-1, candidates)[:, None]))
        correlations, misfits = _one_factor(observed, pairs, fitted, loadings / sds)
        passing = correlations[1 + np.arange(len(candidates)), candidates] > threshold
        if not passing.any():
            return correlations[0], freed & (correlations[0] > threshold)
        freed[candidates[np.where(passing, misfits[1:], np.inf).argmin()]] = True


def _one_factor(
    observed: Floats, pairs: tuple[Indices, Indices], fitted: Flags, start: Floats
) -> tuple[Floats, Floats]:
    """Models x pairs of residual correlations, and each model's squared misfit, by least squares on `fitted` pairs.

    Each loading moves halfway to sum r l / sum l^2 over its partners, which is its best value given theirs.
    """
    first, second = pairs
    used, targets = np.zeros((2, len(fitted), len(start), len(start)))
    used[:, first, second] = used[:, second, first] = fitted
    targets[:, first, second] = targets[:, second, first] = fitted * observed
    loadings = np.tile(start, (len(fitted), 1))
    for _ in range(_MOST_ROUNDS):
        best = (targets @ loadings[..., None] / (used @ loadings[..., None] ** 2 + 1e-12))[..., 0]
        step = (best.clip(-_GREATEST_LOADING, _GREATEST_LOADING) - loadings) / 2
        loadings += step
        if np.abs(step).max() < 1e-7:
            break
    gaps = observed - loadings[:, first] * loadings[:, second]
    unique = np.sqrt(1 - loadings**2)
    return (gaps / (unique[:, first] * unique[:, second])).clip(-1, 1), (gaps**2 * fitted).sum(axis=1)
