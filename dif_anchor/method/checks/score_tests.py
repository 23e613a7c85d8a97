"""Score tests of a fitted model against richer ones, within one sample.

With s the scores of the model's own parameters and u those of the further ones, B = (sum s s')^-1 sum s u' gives the
efficient score e = u - B's. One Newton step then estimates the further parameters as (sum e e')^-1 sum e, and moves the
model's own by -B times that.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from dif_anchor.arrays import Floats
from dif_anchor.data.responses import Responses
from dif_anchor.data.survey import centred_in_strata
from dif_anchor.method.checks.evidence import Evidence
from dif_anchor.method.comparison import p_value

_RIDGE = 1e-8
# Added to the information of each item parameter, which a rare category can leave with next to none.
_STEADYING = 0.003
# With fewer persons per parameter, B fits those in rare categories so closely that the tests would reject too often.
_MANY_PERSONS = 12
_MOST_LEVERAGE = 0.99

Scorer = Callable[[Evidence], Floats]
"""From some persons' evidence, their scores: parameters x persons."""


@dataclass(frozen=True, eq=False)
class ScoreTest:
    """Of one richer model in one sample."""

    score: Floats
    information: Floats
    """Both are those of the efficient score."""
    covariance: Floats
    """Of `score`, under the sample design."""
    pull: Floats
    """B: how far the model's own parameters fall for each unit of the further ones."""
    design_df: float | None

    @cached_property
    def estimate(self) -> Floats:
        return solved(self.information, self.score)

    @cached_property
    def chi2(self) -> float:
        return float(self.score @ solved(self.covariance, self.score))

    @property
    def p_value(self) -> float:
        return p_value(self.chi2, len(self.score), self.design_df)


@dataclass(frozen=True, eq=False)
class SampleTests:
    information: Floats
    """Of the model's own parameters."""
    tests: Mapping[str, ScoreTest]
    mean_design_effect: float
    """Of the trait's mean."""


def score_tests(
    evidence: Iterable[Evidence], further: Mapping[str, Scorer], responses: Responses, at: int
) -> SampleTests:
    """Test the sample `at`. Under a sample design or with few persons, `evidence` is gone through twice."""
    weights = responses.samples[at].weights_or_ones
    own: Scorer = partial(_own_scores, degree=0 if responses.covariate is None else responses.covariate.degree)
    products = totals = np.zeros(1)
    for chunk in evidence:
        parts = [scorer(chunk) for scorer in (own, *further.values())]
        rooted = np.sqrt(weights[chunk.persons])
        scores = np.concatenate(parts)
        scores *= rooted * chunk.above_floor
        products = products + scores @ scores.T
        totals = totals + scores @ rooted
    n_own = len(parts[0])
    own_information = products[:n_own, :n_own] + _STEADYING * np.eye(n_own)
    pull = solved(own_information, products[:n_own, n_own:])
    score = totals[n_own:] - totals[:n_own] @ pull
    information = products[n_own:, n_own:] - products[n_own:, :n_own] @ pull
    # As in any regression, fitting B has used up part of the residuals.
    covariance = information * len(weights) / max(len(weights) - n_own, 1)
    mean_design_effect = 1.0
    few_persons = len(weights) < _MANY_PERSONS * n_own
    if few_persons or responses.design_df is not None:
        inverse = solved(own_information, np.eye(n_own)) if few_persons else None
        efficient = np.empty((len(weights), len(score) + 1))
        for chunk in evidence:
            of_own = own(chunk)
            scores = np.concatenate([scorer(chunk) for scorer in further.values()]) - pull.T @ of_own
            if inverse is not None:
                # Each person's efficient score, as it would be if B had been fitted without them.
                leverage = np.einsum("ip,ip->p", inverse @ of_own, of_own) * weights[chunk.persons]
                scores /= 1 - leverage.clip(max=_MOST_LEVERAGE)
            efficient[chunk.persons] = (np.concatenate([scores, chunk.mean_score]) * chunk.above_floor).T
        covariance = design_covariance(efficient, responses, at)
        mean_design_effect = covariance[-1, -1] / (weights @ efficient[:, -1] ** 2)
    design_df = responses.group_df[at] if responses.group_df else None
    tests = {
        name: ScoreTest(score[rows], information[rows, rows], covariance[rows, rows], pull[:, rows], design_df)
        for name, rows in zip(further, _slices(parts[1:]), strict=True)
    }
    return SampleTests(own_information, tests, float(mean_design_effect))


def _own_scores(chunk: Evidence, degree: int) -> Floats:
    """By the curves, and by their change with each power of a covariate. Only the offsets have curved trends."""
    scores = chunk.curve_scores
    trends = [(chunk.offset_scores if power > 1 else scores) * chunk.covariate**power for power in range(1, degree + 1)]
    return np.concatenate([scores, *trends]) if trends else scores


def design_covariance(values: Floats, responses: Responses, at: int) -> Floats:
    """The covariance of the weighted sums of persons x values in the sample `at`, under the design."""
    sample = responses.samples[at]
    weights = sample.weights_or_ones
    if sample.replicate_weights is not None and responses.replication is not None:
        deviations = (sample.replicate_weights.T @ values - weights @ values) * responses.replication.multiplier**0.5
    elif responses.design_df is None:
        deviations = values
    else:
        design = responses.sampling_units
        units, unit_of = np.unique(design.of_persons[at], return_inverse=True)
        totals = np.column_stack([np.bincount(unit_of, weights * column) for column in values.T])
        deviations = centred_in_strata(totals, design.strata[units])
    covariance: Floats = deviations.T @ deviations
    return covariance


def solved(matrix: Floats, right: Floats) -> Floats:
    """For a matrix of summed squares and products, which may be singular and whose rows may differ widely in scale."""
    ridge = _RIDGE * np.abs(matrix.diagonal()) + _RIDGE**2
    if len(matrix) == 1:
        return np.asarray(right / (matrix[0, 0] + ridge[0]), dtype=float)
    return np.asarray(np.linalg.solve(matrix + np.diag(ridge), right), dtype=float)


def _slices(parts: Sequence[Floats]) -> list[slice]:
    ends = accumulate(map(len, parts))
    return [slice(end - len(part), end) for part, end in zip(parts, ends, strict=True)]
