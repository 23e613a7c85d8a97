"""Plausible values: draws from each person's posterior under a latent regression (Mislevy, 1991).

Within a group, z ~ N(x'beta, sigma^2) given the background x, and the item parameters are the fit's. Each set of
values has its own draw of beta and sigma, so that Rubin's rules carry their error.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dif_anchor.analyses.anchored.background import Background, Predictors
from dif_anchor.analyses.anchored.cohorts import Cohort, Likelihoods
from dif_anchor.arrays import Floats
from dif_anchor.data.screening import FEW_PERSONS
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.posterior import grid_of, posteriors
from dif_anchor.model.posterior import Posterior, integrate
from dif_anchor.model.quadrature import MAX_REACH, Quadrature, grid_for
from dif_anchor.text import counted
from dif_anchor.threads import one_blas_thread

PERSONS_PER_COEFFICIENT = 5
# Weak normal priors. They keep finite the mean of a rare category whose persons all have perfect scores, allow
# redundant predictors, and keep sigma above 0.
_COEFFICIENT_SD = 3.0
_LOG_SIGMA_SD = 1.0
_MOST_STEPS = 100
_LONGEST_STEP = 0.5
_CLOSE_ENOUGH = 0.05
"""A step, in standard errors."""
_PILOT_PERSONS = 25_000
_TAIL = 5.0


@dataclass(frozen=True, eq=False)
class Regression:
    coefficients: Floats
    """beta, and last of all log sigma."""
    covariance: Floats
    highest_mean: float = 0.0
    """The largest x'beta in size."""

    @classmethod
    def standard(cls, width: int) -> "Regression":
        """The group's own distribution, without error."""
        return cls(np.zeros(width + 1), np.zeros((width + 1, width + 1)))

    @property
    def variance(self) -> float:
        return float(np.exp(2 * self.coefficients[-1]))


@dataclass(frozen=True, eq=False)
class Conditioned:
    """Some persons' posteriors of z under a regression."""

    chunk: Likelihoods
    design: Floats
    expected: Floats
    """x'beta."""
    posterior: Posterior

    @property
    def moments(self) -> tuple[Floats, Floats]:
        """The posterior means and variances."""
        total, first, second = self.posterior.moments
        return first / total, np.maximum(second / total - (first / total) ** 2, 1e-12)


def plausible_values(cohort: Cohort, background: Background, n: int, rng: np.random.Generator) -> Floats:
    """Persons x n, on the common scale. A few new persons take the fitted distribution of their group."""
    if not len(cohort.rows):
        return np.empty((0, n))
    conditioned = bool(background.numeric or background.categorical)
    estimated = conditioned or len(cohort.rows) >= FEW_PERSONS
    predictors = background.predictors(cohort.rows, None if cohort.shares is None else cohort.shares[:, 1:])
    with one_blas_thread():
        regression = latent_regression(cohort, predictors) if estimated else Regression.standard(predictors.width)
        return _draw(cohort, predictors, regression, n, rng)


def values_under_shape(cohort: Cohort, background: Background, n: int, rng: np.random.Generator) -> Floats:
    """As `plausible_values`, from the posterior under the group's fitted floor or flexible trait. NaN at the floor.

    The error of the group's mean, 1 / sqrt(sum of 1 - v), moves a person by the share v, their posterior variance.
    """
    values, variances = np.empty((len(cohort.rows), n)), np.empty((len(cohort.rows), 1))
    information = 1.0
    for chunk in posteriors(cohort.population, cohort.scores, None):
        nodes = chunk.grid.nodes
        luck = rng.random((2, len(chunk.weights), n))
        z = nodes[0] + (nodes[1] - nodes[0]) * _positions(chunk.weights.T, luck[0])
        # Spreading each node over its cell has added spacing^2 / 12 to the variance.
        narrowing = chunk.sd / np.sqrt(chunk.sd**2 + (nodes[1] - nodes[0]) ** 2 / 12)
        z = chunk.mean[:, None] + (z - chunk.mean[:, None]) * narrowing[:, None]
        values[chunk.persons] = np.where(luck[1] < chunk.at_floor[:, None], np.nan, z)
        variances[chunk.persons, 0] = chunk.sd**2
        information += (1 - chunk.at_floor) @ (1 - chunk.sd**2).clip(0)
    if len(cohort.rows) >= FEW_PERSONS:
        values += variances * rng.normal(0, np.sqrt(np.mean(cohort.weights**2) / information), n)
    return cohort.population.means + cohort.population.sds * values


def latent_regression(cohort: Cohort, predictors: Predictors) -> Regression:
    """Marginal maximum likelihood by Newton's method. A large sample starts from the answer of a part of it."""
    size = len(cohort.rows)
    needed = max(FEW_PERSONS, PERSONS_PER_COEFFICIENT * predictors.n_coefficients)
    if size < needed:
        raise DifAnchorError(
            f"{cohort.label} has {counted(size, 'person')} with answers, but a latent regression with "
            f"{counted(predictors.n_coefficients, 'coefficient')} needs {needed:,}. Use fewer variables or categories "
            "in condition= (--condition)."
        )
    regression = Regression.standard(predictors.width)
    if size > 2 * _PILOT_PERSONS:
        pilot = slice(None, None, size // _PILOT_PERSONS)
        regression = _maximised(cohort.take(pilot), predictors.take(pilot), regression)
    return _maximised(cohort, predictors, regression)


def _maximised(cohort: Cohort, predictors: Predictors, regression: Regression) -> Regression:
    precisions = np.append(np.full(predictors.width, _COEFFICIENT_SD**-2), _LOG_SIGMA_SD**-2)
    for _ in range(_MOST_STEPS):
        gradient, information, of_gradient = _derivatives(cohort, predictors, regression)
        gradient -= precisions * regression.coefficients
        inverse = np.linalg.inv(information + np.diag(precisions))
        step = inverse @ gradient
        coefficients = regression.coefficients + step / max(np.abs(step).max() / _LONGEST_STEP, 1)
        covariance = inverse @ (of_gradient + np.diag(precisions)) @ inverse
        regression = Regression(coefficients, covariance, predictors.largest(coefficients[:-1]))
        if step @ gradient < _CLOSE_ENOUGH**2 * len(step):
            return regression
    raise DifAnchorError(
        f"The latent regression in {cohort.label} did not converge. Look in condition= (--condition) for extreme "
        "values, such as a code for 'missing', and for variables that were computed from the answers."
    )


def _derivatives(cohort: Cohort, predictors: Predictors, regression: Regression) -> tuple[Floats, Floats, Floats]:
    """By beta and log sigma: the weighted gradient, the information, and the gradient's covariance.

    With a person's posterior mean m and variance v, the gradient is x (m - x'beta) / sigma^2 and
    ((m - x'beta)^2 + v) / sigma^2 - 1. With r = 1 - v / sigma^2, the information is r x x' / sigma^2 and 2 r^2.
    """
    variance = regression.variance
    gradient = np.zeros(predictors.width + 1)
    informations = np.zeros((2, len(gradient), len(gradient)))
    for part in _conditioned(cohort, predictors, regression, _grid(cohort, regression)):
        weights = cohort.weights[part.chunk.persons]
        means, variances = part.moments
        residuals = means - part.expected
        gradient[:-1] += (weights * residuals / variance) @ part.design
        gradient[-1] += weights @ ((residuals**2 + variances) / variance - 1)
        # Under guessing a posterior can be wider than its prior.
        reliabilities = np.maximum(1 - variances / variance, 0.01)
        for information, own in zip(informations, (weights, weights**2), strict=True):
            information[:-1, :-1] += part.design.T * (own * reliabilities / variance) @ part.design
            information[-1, -1] += 2 * own @ reliabilities**2
    return gradient, informations[0], informations[1]


def _grid(cohort: Cohort, regression: Regression) -> Quadrature:
    """The group's grid, made finer for a narrow prior and wider for a far one."""
    nodes = grid_of(cohort.population, cohort.shares).nodes
    reach = max(nodes[-1], min(regression.highest_mean + _TAIL * np.sqrt(regression.variance), MAX_REACH))
    return grid_for((nodes[1] - nodes[0]) ** -2 + 1 / regression.variance, 0, float(np.ceil(reach)))


def _conditioned(
    cohort: Cohort, predictors: Predictors, regression: Regression, grid: Quadrature
) -> Iterator[Conditioned]:
    # Up to a term per person, the log prior is (z x'beta - z^2 / 2) / sigma^2.
    by_node = np.column_stack([grid.nodes, -grid.powers[2] / 2]) / regression.variance
    for chunk in cohort.likelihoods(grid.nodes):
        design = predictors.take(chunk.persons).matrix()
        expected = design @ regression.coefficients[:-1]
        log_joint = chunk.logs
        log_joint += by_node @ np.array([expected, np.ones(len(expected))])
        yield Conditioned(chunk, design, expected, integrate(log_joint, grid))


def _draw(cohort: Cohort, predictors: Predictors, regression: Regression, n: int, rng: np.random.Generator) -> Floats:
    """One posterior per person serves all n values: each is then moved to where its own beta and sigma put it.

    That move is exact for a normal likelihood, whose precision is 1 / v - 1 / sigma^2, and it is small.
    """
    drawn = rng.multivariate_normal(regression.coefficients, regression.covariance, n, method="eigh")
    variance, drawn_variances = regression.variance, np.exp(2 * drawn[:, -1])
    grid = _grid(cohort, regression)
    spacing = grid.nodes[1] - grid.nodes[0]
    values = np.empty((len(cohort.rows), n))
    for part in _conditioned(cohort, predictors, regression, grid):
        means, variances = (own[:, None] for own in part.moments)
        z = grid.nodes[0] + spacing * _positions(part.posterior.joint, rng.random((len(means), n)))
        # Spreading each node over its cell has added spacing^2 / 12 to the variance.
        standard = (z - means) / np.sqrt(variances + spacing**2 / 12)
        moved_variances = 1 / np.maximum(1 / variances - 1 / variance + 1 / drawn_variances, 0.25 / variances)
        pulls = (means / variances - part.expected[:, None] / variance) + part.design @ drawn[
            :, :-1
        ].T / drawn_variances
        z = moved_variances * pulls + np.sqrt(moved_variances) * standard
        scale = part.chunk.population
        values[part.chunk.persons] = scale.means[:, None] + scale.sds[:, None] * z
    return values


def _positions(joint: Floats, luck: Floats) -> Floats:
    """Persons x draws, counted in nodes: the inverse of each distribution function, straight within a node's cell."""
    n_nodes, n_persons = joint.shape
    # Laid end to end, all persons' distribution functions are one rising sequence.
    rising = np.append(0, (joint / joint.sum(axis=0)).T.cumsum())
    persons = np.arange(n_persons)[:, None]
    positions = np.interp(persons + luck, rising, np.arange(len(rising))) - persons * n_nodes
    return np.asarray(positions.clip(0, n_nodes) - 0.5, dtype=float)
