"""Each person's trait on an anchor's common scale: the posterior mean (EAP), or Warm's weighted likelihood estimate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from dif_anchor.analyses.anchored.cohorts import Cohort, Likelihoods
from dif_anchor.arrays import Floats, Indices
from dif_anchor.data.responses import given
from dif_anchor.method.posterior import Population, posteriors
from dif_anchor.threads import one_blas_thread

# The WLE is sought on nodes z = _BEND sinh(u / _BEND), for even steps of u: dense among the persons, and sparse
# far out, where only answers to a few flat items lead.
_BEND = 3.0
_FARTHEST = 40.0
_SLOPE_TIMES_STEP = 0.4
_WIDEST_STEP = 0.25
_NEIGHBOURS = np.arange(-3, 4)
_TO_POLYNOMIAL = np.linalg.inv(np.vander(_NEIGHBOURS, increasing=True))
_NEWTON_STEPS = 4
_NUDGE = 1e-3
# Far from all items, rounding error is all that is left of a chance and of the information.
_LEAST_CHANCE = 1e-12
_LEAST_INFORMATION = 1e-8


@dataclass(frozen=True, eq=False)
class Estimated:
    """A trait and its error for each person of a cohort."""

    traits: Floats
    errors: Floats


def posterior_means(cohort: Cohort) -> Estimated:
    found = Estimated(*np.empty((2, len(cohort.rows))))
    for chunk in posteriors(cohort.population, cohort.scores, cohort.shares):
        scale = chunk.population
        found.traits[chunk.persons] = scale.means + scale.sds * chunk.mean
        found.errors[chunk.persons] = scale.sds * chunk.sd
    return found


def chances_of_floor(cohort: Cohort) -> Floats:
    chunks = posteriors(cohort.population, cohort.scores, cohort.shares)
    return np.concatenate([np.empty(0), *(chunk.at_floor for chunk in chunks)])


def weighted_likelihood(cohort: Cohort) -> Estimated:
    """Warm (1989): the root of d log L / dz + J / (2 I), with the error 1 / sqrt(I).

    Over the categories of the answered items, I = sum P'^2 / P and J = sum P' P'' / P. Of several roots, as under
    guessing, it takes the one where the equation's integral is highest.
    """
    found = Estimated(*np.empty((2, len(cohort.rows))))
    step = min(_SLOPE_TIMES_STEP / np.abs(cohort.population.slopes).max(), _WIDEST_STEP)
    count = np.ceil(_BEND * np.arcsinh(_FARTHEST / _BEND) / step)
    u = step * np.arange(-count, count + 1)
    nodes = _BEND * np.sinh(u / _BEND)
    widths = step * np.cosh(u / _BEND)[:, None]
    of_items = None
    for chunk in cohort.likelihoods(nodes):
        scale = chunk.population
        if of_items is None or cohort.shares is not None:
            of_items = _normal_terms(scale, nodes) if chunk.scores.dtype.kind == "f" else _warm_terms(scale, nodes)
        information, skew = _of_answered(of_items, chunk)
        position, information = _peak(chunk.logs, skew / (2 * information) * widths, information)
        found.traits[chunk.persons] = scale.means + scale.sds * _BEND * np.sinh((u[0] + step * position) / _BEND)
        found.errors[chunk.persons] = scale.sds / np.sqrt(information)
    return found


def _warm_terms(population: Population, nodes: Floats) -> Floats:
    """I and J, each as items x entries x nodes, by central differences of the categories' chances."""
    model = population.model
    reached = np.array([population.reached(nodes + shift) for shift in (-_NUDGE, 0, _NUDGE)])
    lowest = model.levels == 1
    is_top = np.append(lowest[1:], True)

    def terms(chances: Floats) -> Floats:
        below, chance, above = chances
        slope = (above - below) / (2 * _NUDGE)
        curvature = (above - 2 * chance + below) / _NUDGE**2
        return np.asarray(np.array([slope, curvature]) * slope / np.maximum(chance, _LEAST_CHANCE), dtype=float)

    # Each line stands for the category above it. The lowest category has no line.
    upper = terms(reached - np.where(is_top[:, None, None], 0, np.roll(reached, -1, axis=1)))
    return np.array([model.by_item(own) for own in upper]) + terms(1 - reached[:, lowest])


def _normal_terms(population: Population, nodes: Floats) -> Floats:
    """As `_warm_terms` for continuous items, which tell the same about everybody, so that J = 0."""
    information = np.array([kernel.peak_information(lines) for kernel, lines in population.entries()]).T
    return np.array([information, 0 * information])[..., None].repeat(len(nodes), axis=-1)


def _of_answered(of_items: Floats, chunk: Likelihoods) -> Floats:
    """I and J as nodes x persons; or as nodes x 1, if all have the same."""
    answered = given(chunk.scores)
    if of_items.shape[2] > 1:
        sums = np.einsum("tipn,ip->tnp", of_items, answered)
    else:
        sums = of_items[:, :, 0].mT @ (answered[:, :1] if answered.all() else answered).astype(float)
    sums[0] += _LEAST_INFORMATION
    return np.asarray(sums, dtype=float)


def _peak(logs: Floats, pulls: Floats, information: Floats) -> tuple[Floats, Floats]:
    """Where logs + the integral of pulls is highest, counted in nodes, and the information there.

    The best node is refined by Newton's method, on polynomials through it and its neighbours.
    """
    best: Indices = (logs + (pulls.cumsum(axis=0) - pulls / 2)).argmax(axis=0)
    best = best.clip(_NEIGHBOURS[-1], len(logs) - 1 - _NEIGHBOURS[-1])

    def around(values: Floats) -> Floats:
        return np.take_along_axis(values, best + _NEIGHBOURS[:, None], axis=0)

    equation = _TO_POLYNOMIAL @ around(pulls)
    equation[:-1] += polyder(_TO_POLYNOMIAL @ around(logs))
    derivative = polyder(equation)
    offset = np.zeros(len(best))
    for _ in range(_NEWTON_STEPS):
        falling = np.minimum(polyval(offset, derivative, tensor=False), -_LEAST_CHANCE)
        offset = (offset - polyval(offset, equation, tensor=False) / falling).clip(-1, 1)
    log_information = polyval(offset, _TO_POLYNOMIAL @ np.log(around(information)), tensor=False)
    return best + offset, np.exp(log_information)


_ESTIMATORS: Mapping[str, Callable[[Cohort], Estimated]] = {"eap": posterior_means, "wle": weighted_likelihood}


def estimate(cohort: Cohort, method: str) -> Estimated:
    if not len(cohort.rows):
        return Estimated(np.empty(0), np.empty(0))
    with one_blas_thread():
        return _ESTIMATORS[method](cohort)


def reliability(found: Estimated, weights: Floats, method: str) -> float:
    """As in TAM. A WLE's variance is the trait's plus the error's, and an EAP's is the trait's less the error's."""
    if len(weights) < 2:
        return np.nan
    variance = float(np.cov(found.traits, aweights=weights))
    noise = float(np.average(found.errors**2, weights=weights))
    if method == "eap":
        return variance / (variance + noise)
    return 1 - noise / variance if variance > _LEAST_INFORMATION else np.nan
