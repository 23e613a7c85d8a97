"""Plausible values: draws from each person's posterior under a latent regression (Mislevy, 1991).

Within a group, z ~ N(x'beta, sigma^2) given the background x, and the item parameters are the fit's. Under a floor that
holds above it, and the logit of being at the floor is the group's own plus x'gamma. Each set of values has its own draw
of these coefficients, so that Rubin's rules carry their error.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from dif_anchor.analyses.anchored.background import Background, Predictors
from dif_anchor.analyses.anchored.cohorts import Cohort, Likelihoods
from dif_anchor.arrays import Floats
from dif_anchor.data.screening import FEW_PERSONS
from dif_anchor.errors import DifAnchorError
from dif_anchor.method.posterior import grid_of, posteriors
from dif_anchor.model.posterior import Posterior, integrate
from dif_anchor.model.quadrature import MAX_REACH, Quadrature, grid_for
from dif_anchor.model.traits import FLOOR_LOGIT, all_lowest, flexible_in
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
    width: int
    """Of x."""
    coefficients: Floats
    """beta, log sigma, and under a floor gamma."""
    covariance: Floats
    highest_mean: float = 0.0
    """The largest x'beta in size."""

    @classmethod
    def standard(cls, cohort: Cohort, width: int) -> "Regression":
        """The group's own distribution, without error."""
        size = width + 1 + (width if FLOOR_LOGIT in cohort.population.model.further else 0)
        return cls(width, np.zeros(size), np.zeros((size, size)))

    @property
    def variance(self) -> float:
        return float(np.exp(2 * self.coefficients[self.width]))


@dataclass(frozen=True, eq=False)
class Conditioned:
    """Some persons' posteriors of z under a regression. Under a floor, these are the posteriors above it."""

    chunk: Likelihoods
    design: Floats
    regression: Regression
    expected: Floats
    """x'beta."""
    posterior: Posterior
    spacing: float
    """Of the nodes."""

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The posterior means and variances."""
        total, first, second = self.posterior.moments
        return first / total, np.maximum(second / total - (first / total) ** 2, 1e-12)

    @cached_property
    def gradients(self) -> Floats:
        """Persons x (beta, log sigma), of the log likelihood above any floor.

        With the posterior mean m and variance v: x (m - x'beta) / sigma^2, and ((m - x'beta)^2 + v) / sigma^2 - 1.
        """
        means, variances = self.moments
        residuals, variance = means - self.expected, self.regression.variance
        by_log_sigma = (residuals**2 + variances) / variance - 1
        return np.column_stack([self.design * (residuals / variance)[:, None], by_log_sigma])

    @property
    def has_floor(self) -> bool:
        return FLOOR_LOGIT in self.chunk.population.model.further

    def floor_logits(self) -> tuple[Floats, Floats]:
        """Of being at the floor: given the background, and given the answers too. These differ by log L above it."""
        width, variance = self.regression.width, self.regression.variance
        of_group = self.chunk.population.model.further[FLOOR_LOGIT].item()
        prior = of_group + self.design @ self.regression.coefficients[width + 1 :]
        left_out = np.log(self.spacing / np.sqrt(2 * np.pi * variance)) - self.expected**2 / (2 * variance)
        log_likelihoods = self.posterior.log_likelihoods + left_out
        return prior, np.where(all_lowest(self.chunk.scores.T), prior - log_likelihoods, -np.inf)


def plausible_values(cohort: Cohort, background: Background, n: int, rng: np.random.Generator) -> Floats:
    """Persons x n, on the common scale; NaN at a floor. A few new persons take their group's fitted distribution."""
    if not len(cohort.rows):
        return np.empty((0, n))
    if flexible_in(cohort.population.model.further) is not None and background.is_empty:
        return _under_flexible_trait(cohort, n, rng)
    predictors = background.predictors(cohort.rows, None if cohort.shares is None else cohort.shares[:, 1:])
    with one_blas_thread():
        if background.is_empty and len(cohort.rows) < FEW_PERSONS:
            regression = Regression.standard(cohort, predictors.width)
        else:
            regression = latent_regression(cohort, predictors)
        return _draw(cohort, predictors, regression, n, rng)


def _under_flexible_trait(cohort: Cohort, n: int, rng: np.random.Generator) -> Floats:
    """From the posterior under the group's fitted shape.

    The error of the group's mean, 1 / sqrt(sum of 1 - v), moves a person by the share v, their posterior variance.
    """
    values = np.empty((len(cohort.rows), n))
    variances = np.empty((len(cohort.rows), 1))
    for chunk in posteriors(cohort.population, cohort.scores, None):
        means, sds = chunk.mean[:, None], chunk.sd[:, None]
        values[chunk.persons] = means + sds * _standard_draws(chunk.weights.T, chunk.grid, means, sds**2, n, rng)
        variances[chunk.persons] = sds**2
    if len(cohort.rows) >= FEW_PERSONS:
        information = 1 + (1 - variances).clip(0).sum()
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
    regression = Regression.standard(cohort, predictors.width)
    if size > 2 * _PILOT_PERSONS:
        pilot = slice(None, None, size // _PILOT_PERSONS)
        regression = _maximised(cohort.take(pilot), predictors.take(pilot), regression)
    return _maximised(cohort, predictors, regression)


def _maximised(cohort: Cohort, predictors: Predictors, regression: Regression) -> Regression:
    width = regression.width
    precisions = np.full(len(regression.coefficients), _COEFFICIENT_SD**-2)
    precisions[width] = _LOG_SIGMA_SD**-2
    for _ in range(_MOST_STEPS):
        gradient, information, of_gradient = _derivatives(cohort, predictors, regression)
        gradient -= precisions * regression.coefficients
        inverse = np.linalg.inv(information + np.diag(precisions))
        step = inverse @ gradient
        coefficients = regression.coefficients + step / max(np.abs(step).max() / _LONGEST_STEP, 1)
        covariance = inverse @ (of_gradient + np.diag(precisions)) @ inverse
        regression = Regression(width, coefficients, covariance, predictors.largest(coefficients[:width]))
        if step @ gradient < _CLOSE_ENOUGH**2 * len(step):
            return regression
    raise DifAnchorError(
        f"The latent regression in {cohort.label} did not converge. Look in condition= (--condition) for extreme "
        "values, such as a code for 'missing', and for variables that were computed from the answers."
    )


def _derivatives(cohort: Cohort, predictors: Predictors, regression: Regression) -> tuple[Floats, Floats, Floats]:
    """By the coefficients: the weighted gradient, the information, and the gradient's covariance."""
    size = len(regression.coefficients)
    gradient = np.zeros(size)
    informations = np.zeros((2, size, size))
    for part in _conditioned(cohort, predictors, regression, _grid(cohort, regression)):
        weights = cohort.weights[part.chunk.persons]
        if part.has_floor:
            prior, at_floor = map(expit, part.floor_logits())
            gradient += np.append(weights * (1 - at_floor) @ part.gradients, weights * (at_floor - prior) @ part.design)
            informations += [_information_with_floor(part, own, prior, at_floor) for own in (weights, weights**2)]
        else:
            gradient += weights @ part.gradients
            informations += [_information(part, own) for own in (weights, weights**2)]
    if size > regression.width + 1:
        # Away from its maximum, the likelihood of a mixture need not be concave.
        values, vectors = np.linalg.eigh(informations)
        informations = vectors * np.abs(values)[:, None] @ vectors.mT
    return gradient, informations[0], informations[1]


def _information(part: Conditioned, weights: Floats) -> Floats:
    """With the reliability r = 1 - v / sigma^2, a person gives r x x' / sigma^2 on beta and 2 r^2 on log sigma."""
    variance = part.regression.variance
    # Under guessing a posterior can be wider than its prior.
    reliabilities = np.maximum(1 - part.moments[1] / variance, 0.01)
    of_beta = part.design.T * (weights * reliabilities / variance) @ part.design
    return np.asarray(block_diag(of_beta, 2 * weights @ reliabilities**2), dtype=float)


def _information_with_floor(part: Conditioned, weights: Floats, prior: Floats, at_floor: Floats) -> Floats:
    """Louis (1982): as if it were known who is at the floor, less the variance of the gradient over that doubt."""
    of_gamma = part.design.T * (weights * prior * (1 - prior)) @ part.design
    if_known = block_diag(_information(part, weights * (1 - at_floor)), of_gamma)
    changes = np.hstack([-part.gradients, part.design])
    return np.asarray(if_known - changes.T * (weights * at_floor * (1 - at_floor)) @ changes, dtype=float)


def _grid(cohort: Cohort, regression: Regression) -> Quadrature:
    """The group's grid, made finer for a narrow prior and wider for a far one."""
    grid = grid_of(cohort.population, cohort.shares)
    reach = max(grid.nodes[-1], min(regression.highest_mean + _TAIL * np.sqrt(regression.variance), MAX_REACH))
    return grid_for(_spacing(grid) ** -2 + 1 / regression.variance, 0, float(np.ceil(reach)))


def _spacing(grid: Quadrature) -> float:
    return float(grid.nodes[1] - grid.nodes[0])


def _conditioned(
    cohort: Cohort, predictors: Predictors, regression: Regression, grid: Quadrature
) -> Iterator[Conditioned]:
    # Up to a term per person, the log prior is (z x'beta - z^2 / 2) / sigma^2.
    by_node = np.column_stack([grid.nodes, -grid.powers[2] / 2]) / regression.variance
    for chunk in cohort.likelihoods(grid.nodes):
        design = predictors.take(chunk.persons).matrix()
        expected = design @ regression.coefficients[: regression.width]
        log_joint = chunk.logs
        log_joint += by_node @ np.array([expected, np.ones(len(expected))])
        yield Conditioned(chunk, design, regression, expected, integrate(log_joint, grid), _spacing(grid))


def _draw(cohort: Cohort, predictors: Predictors, regression: Regression, n: int, rng: np.random.Generator) -> Floats:
    """One posterior per person serves all n values: each is then moved to where its own beta and sigma put it.

    That move is exact for a normal likelihood, whose precision is 1 / v - 1 / sigma^2, and it is small.
    """
    width, variance = regression.width, regression.variance
    drawn = rng.multivariate_normal(regression.coefficients, regression.covariance, n, method="eigh")
    drawn_variances = np.exp(2 * drawn[:, width])
    grid = _grid(cohort, regression)
    values = np.empty((len(cohort.rows), n))
    for part in _conditioned(cohort, predictors, regression, grid):
        means, variances = (own[:, None] for own in part.moments)
        standard = _standard_draws(part.posterior.joint, grid, means, variances, n, rng)
        moved_variances = 1 / np.maximum(1 / variances - 1 / variance + 1 / drawn_variances, 0.25 / variances)
        pull_of_answers = means / variances - part.expected[:, None] / variance
        pull_of_prior = part.design @ drawn[:, :width].T / drawn_variances
        z = moved_variances * (pull_of_answers + pull_of_prior) + np.sqrt(moved_variances) * standard
        if part.has_floor:
            moves = np.hstack([-part.gradients, part.design]) @ (drawn - regression.coefficients).T
            z[rng.random(z.shape) < expit(part.floor_logits()[1][:, None] + moves)] = np.nan
        scale = part.chunk.population
        values[part.chunk.persons] = scale.means[:, None] + scale.sds[:, None] * z
    return values


def _standard_draws(
    joint: Floats, grid: Quadrature, means: Floats, variances: Floats, n: int, rng: np.random.Generator
) -> Floats:
    """Persons x n draws from posteriors with these moments (persons x 1), put on a mean of 0 and a variance of 1."""
    spacing = _spacing(grid)
    z = grid.nodes[0] + spacing * _positions(joint, rng.random((len(means), n)))
    # Spreading each node over its cell has added spacing^2 / 12 to the variance.
    return np.asarray((z - means) / np.sqrt(variances + spacing**2 / 12), dtype=float)


def _positions(joint: Floats, luck: Floats) -> Floats:
    """Persons x draws, counted in nodes: the inverse of each distribution function, straight within a node's cell."""
    n_nodes, n_persons = joint.shape
    # Laid end to end, all persons' distribution functions are one rising sequence.
    rising = np.append(0, (joint / joint.sum(axis=0)).T.cumsum())
    persons = np.arange(n_persons)[:, None]
    positions = np.interp(persons + luck, rising, np.arange(len(rising))) - persons * n_nodes
    return np.asarray(positions.clip(0, n_nodes) - 0.5, dtype=float)
