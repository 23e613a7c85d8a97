"""What each person's answers say for and against a fitted model: scores and residuals from one posterior pass.

By Fisher's identity, a person's score is the posterior mean of the score that they would have if z were known.
Arrays have a column per person.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dif_anchor.arrays import Flags, Floats, Indices, Scores
from dif_anchor.backend import Fit
from dif_anchor.data.responses import NO_RESPONSE, Responses, Sample, given
from dif_anchor.method.posterior import Population, posteriors
from dif_anchor.model.family import Answers
from dif_anchor.model.layout import Layout
from dif_anchor.model.linear import ERROR_VARIANCE
from dif_anchor.model.logistic import Logistic
from dif_anchor.model.quadrature import Quadrature, grid_for
from dif_anchor.model.traits import flexible_in

# The exact score for guessing, (y - P) / P, is ruled by a few lucky persons. Adding this to P tames it.
_TYPICAL_GUESSING = 0.1
_SHAPE_WIDTH = 1.3
_LEAST_CHANCE = 1e-12
# Tests need far less accuracy than estimates: nodes up to two posterior SDs apart, and no far tails.
_COARSENESS = 3.0
_REACH = 5.5
_FAR_BELOW = -600.0
# A covariate is rounded to this many SDs, so that persons can share their items' curves.
_COVARIATE_STEP = 0.1
# Up to this many answers, a sample's evidence is kept, and else it is computed anew for each use.
_KEPT_ANSWERS = 500_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """Of some persons who share their items' curves."""

    persons: slice | Indices
    covariate: float
    """Their distance from the covariate's mean, in its SDs; 0 without one."""
    model: Logistic
    slopes: Floats
    offsets: Floats
    """Both per line."""
    nodes: Floats
    log_weights: Floats
    reached: Floats
    """Lines x nodes."""
    scores: Scores
    posterior: Floats
    """Nodes x persons."""
    above_floor: Floats
    """Each person's chance of that, if the trait has a floor. All else here is given that."""

    @cached_property
    def answered(self) -> Floats:
        return np.asarray(given(self.scores), dtype=float)

    @cached_property
    def _correct(self) -> Floats:
        return np.asarray(self._answers == 1, dtype=float)

    @cached_property
    def _met(self) -> Floats:
        return np.asarray(self._answers != NO_RESPONSE, dtype=float)

    @cached_property
    def _answers(self) -> Scores:
        return self.model.encode(self.scores.T).T

    @cached_property
    def _moments(self) -> Floats:
        """The posterior means of z and z^2."""
        moments: Floats = np.array([self.nodes, self.nodes**2]) @ self.posterior
        return moments

    @cached_property
    def _mean_reached(self) -> Floats:
        return self._averaged(self.reached)

    def _averaged(self, table: Floats) -> Floats:
        """2 x rows x persons: the posterior means of a table over the nodes, and of z times it."""
        return (np.concatenate([table, table * self.nodes]) @ self.posterior).reshape(2, len(table), -1)

    @cached_property
    def guessing(self) -> Floats:
        """Per line, the chance that the model leaves to the weakest."""
        return self.model.reached(np.full((len(self.slopes), 1), _FAR_BELOW))[:, 0].round(12)

    @cached_property
    def curve_scores(self) -> Floats:
        """By each item's log slope, then by each line's offset.

        Given z, a line's logit has the score right - met * P. With a chance c of guessing, P is the chance without
        it, and a right answer counts only with the chance that it was no guess.
        """
        by_offset, by_slope = self._correct, self._correct * self._moments[0]
        without_guessing = self._mean_reached
        if self.guessing.any():
            knows = (self.reached - self.guessing[:, None]) / (1 - self.guessing[:, None])
            without_guessing = self._averaged(knows)
            by_offset, by_slope = self._correct * self._averaged(knows / self.reached.clip(_LEAST_CHANCE))
        by_offset = by_offset - self._met * without_guessing[0]
        by_slope -= self._met * without_guessing[1]
        if (bonus := self.model.bonus(self.offsets)) is not None:
            between = self._correct[bonus.lines] * bonus.slope[:, None]
            by_offset[bonus.lines] -= between
            by_offset[bonus.lines + 1] += between
        return np.concatenate([self.model.by_item(by_slope * self.slopes[:, None]), by_offset])

    @property
    def offset_scores(self) -> Floats:
        return self.curve_scores[len(self.scores) :][: len(self.offsets)]

    @property
    def mean_score(self) -> Floats:
        """By the trait's mean."""
        return self._moments[:1]

    @property
    def shape_scores(self) -> Floats:
        """By a third and a fourth power in the trait's log density, which leave its mean and variance alone.

        They are powers of a bounded function of z, as those of z itself are ruled by the few persons in the tails.
        """
        powers = np.tanh(self.nodes / _SHAPE_WIDTH) ** np.array([[3], [4]])
        hermite = np.array([self.nodes**0, self.nodes, (self.nodes**2 - 1) / np.sqrt(2)])
        powers -= powers * np.exp(self.log_weights) @ hermite.T @ hermite
        scores: Floats = powers @ self.posterior
        return scores

    @property
    def guessing_score(self) -> Floats:
        """By one chance of guessing for all binary items to which the model allows none."""
        guessable = (np.bincount(self.model.owners)[self.model.owners] == 1) & (self.guessing == 0)
        if not guessable.any():
            return np.zeros_like(self.mean_score)
        gain = guessable[:, None] / (_TYPICAL_GUESSING + (1 - _TYPICAL_GUESSING) * self.reached)
        at_nodes = gain.T @ self._correct - (gain * self.reached).T @ self._met
        score: Floats = np.einsum("np,np->p", at_nodes, self.posterior)[None]
        return score

    @cached_property
    def at_floor(self) -> Flags:
        """Who gave the lowest answer to every item that they answered."""
        lowest: Flags = self.scores.max(axis=0) == 0
        return lowest

    @property
    def floor_score(self) -> Floats:
        """By a share of persons who can only be `at_floor`: one over the model's chance of that, less 1."""
        log_lowest = np.log((1 - self.reached[self.model.levels == 1]).clip(_LEAST_CHANCE))
        chances = np.exp(self.answered[:, self.at_floor].T @ log_lowest + self.log_weights).sum(axis=1)
        score = np.full((1, len(self.at_floor)), -1.0)
        score[0, self.at_floor] += 1 / chances.clip(_LEAST_CHANCE)
        return score

    @cached_property
    def residuals(self) -> Floats:
        """Items x persons: the posterior mean of the score less its expectation; 0 without an answer."""
        residuals: Floats = np.where(self.answered, self.scores - self.model.by_item(self._mean_reached[0]), 0)
        return residuals

    @cached_property
    def doubts(self) -> Floats:
        """Items x persons: how far the expected score moves over one posterior SD of z.

        Two residuals' product has the posterior mean residual * residual + doubt * doubt, to first order. The second
        term is what Yen's Q3 lacks, and why it lies below 0.
        """
        mean, square = self._moments
        covariance = self.model.by_item(self._mean_reached[1] - mean * self._mean_reached[0])
        doubts: Floats = covariance / np.sqrt((square - mean**2).clip(_LEAST_CHANCE)) * self.answered
        return doubts

    def residual_products(self, first: Indices, second: Indices) -> Floats:
        """Pairs x persons: the posterior mean of the product of two items' residuals, exactly."""
        expected = self.model.by_item(self.reached)
        means = self.model.by_item(self._mean_reached[0])
        covariances = expected[first] * expected[second] @ self.posterior - means[first] * means[second]
        products: Floats = self.residuals[first] * self.residuals[second]
        products += covariances * self.answered[first] * self.answered[second]
        return products


class LinearEvidence(Evidence):
    """Of continuous items. They have no guessing and no floor, and their estimates hold for a trait of any shape."""

    @cached_property
    def curve_scores(self) -> Floats:
        """By each log slope, offset and error variance, up to a factor per item."""
        mean, square = self._moments
        by_slope = self.residuals * mean - self.doubts * np.sqrt(np.abs(square - mean**2))
        variances = self.model.further[ERROR_VARIANCE][:, None] * self.answered
        return np.concatenate([by_slope, self.residuals, self.residuals**2 + self.doubts**2 - variances])


@dataclass(frozen=True, eq=False)
class SampleEvidence:
    """The evidence of the sample `at`, a few thousand persons at a time. It can be gone through more than once."""

    responses: Responses
    at: int
    layout: Layout
    fit: Fit

    @property
    def sample(self) -> Sample:
        return self.responses.samples[self.at]

    @cached_property
    def population(self) -> Population:
        return Population.of(self.fit, self.layout, self.at)

    def kept(self) -> Iterable[Evidence]:
        return list(self) if self.sample.scores.size <= _KEPT_ANSWERS else self

    def __iter__(self) -> Iterator[Evidence]:
        scores = self.sample.scores
        kind = LinearEvidence if self.layout.family.answers is Answers.CONTINUOUS else Evidence
        for rows, distance, population in self._alike():
            for chunk in posteriors(population, scores if rows is None else scores[rows], None, _coarse(population)):
                yield kind(
                    persons=chunk.persons if rows is None else rows[chunk.persons],
                    covariate=distance,
                    model=population.model,
                    slopes=population.slopes[:, 0],
                    offsets=population.offsets[:, 0],
                    nodes=chunk.grid.nodes,
                    log_weights=chunk.grid.log_weights,
                    reached=chunk.reached[:, 0],
                    scores=np.ascontiguousarray(chunk.scores),
                    posterior=chunk.weights.T,
                    above_floor=1 - chunk.at_floor,
                )

    def along(self, distance: float) -> Population:
        """The model for persons so many SDs from the covariate's mean."""
        centre, spread = self._centre_and_spread
        covariate = self.responses.covariate
        steps = np.array([centre + distance * spread])
        return self.population if covariate is None else self.population.at(covariate.shares(steps))

    @cached_property
    def _centre_and_spread(self) -> tuple[float, float]:
        values, weights = np.asarray(self.sample.covariate), self.sample.weights
        centre = np.average(values, weights=weights)
        return float(centre), float(np.sqrt(np.average((values - centre) ** 2, weights=weights)))

    def _alike(self) -> Iterator[tuple[Indices | None, float, Population]]:
        """The rows of persons who share their curves (None for all), their `Evidence.covariate`, and those curves."""
        if self.sample.covariate is None:
            yield None, 0.0, self.population
            return
        centre, spread = self._centre_and_spread
        distances = (self.sample.covariate - centre) / spread
        bins = np.round(distances / _COVARIATE_STEP)
        for each in np.unique(bins):
            rows = np.flatnonzero(bins == each)
            distance = float(distances[rows].mean())
            yield rows, distance, self.along(distance)


def _coarse(population: Population) -> Quadrature | None:
    """None for a flexible trait, which has its own nodes."""
    if flexible_in(population.model.further) is not None:
        return None
    lines = np.array([population.slopes[:, 0], population.offsets[:, 0]])
    information = population.model.peak_information(lines).sum()
    return grid_for(information / _COARSENESS, np.abs(lines[0]).max() / 2, _REACH)
