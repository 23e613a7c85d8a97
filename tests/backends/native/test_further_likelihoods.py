"""The likelihoods of guessed and of continuous items, against their definitions and their own differences."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal, norm

from dif_anchor.model.families import family_of
from dif_anchor.model.guessing import NO_GUESSING
from dif_anchor.model.linear import LinearLikelihood
from dif_anchor.simulation.drawing import answer, random_items, with_gaps
from dif_anchor_native.guessing import GuessingLikelihood

N_PERSONS = 400
GAPS = ["none", "scattered", "booklets"]


def gaps_of(kind, rng, n_items):
    gaps = np.zeros((N_PERSONS, n_items), dtype=bool)
    if kind == "scattered":
        gaps[:, 1:] = rng.random((N_PERSONS, n_items - 1)) < 0.25
    if kind == "booklets":
        gaps[:180, :2] = gaps[180:370, -1] = gaps[370:, 3] = True
    return gaps


def guessed(n_categories, gaps):
    """A likelihood, curves, the persons' weights, and each person's log-likelihood by the textbook."""
    rng = np.random.default_rng(1)
    sizes = np.array(n_categories)
    owners = np.repeat(np.arange(len(sizes)), sizes - 1)
    scores = np.where(gaps_of(gaps, rng, len(sizes)), -1, rng.integers(0, sizes, (N_PERSONS, len(sizes))))
    slopes, offsets = rng.uniform(-0.5, 2, len(sizes)), rng.normal(size=len(owners))
    guesses = np.append(NO_GUESSING, rng.normal(-1.4, 0.7, (sizes == 2).sum() - 1))
    z = np.linspace(-9, 9, 301)
    log_joint = np.tile(norm.logpdf(z) + np.log(z[1] - z[0]), (N_PERSONS, 1))
    chances_of_guessing = iter(expit(guesses))
    for item, slope in enumerate(slopes):
        chances = softmax(np.vstack([0 * z, slope * z + offsets[owners == item, None]]).cumsum(axis=0), axis=0)
        if len(chances) == 2:
            c = next(chances_of_guessing)
            chances = (1 - c) * chances + [[0], [c]]
        log_joint += np.log(np.vstack([chances, 1 + 0 * z]))[scores[:, item]]
    weights = rng.lognormal(0, 0.5, N_PERSONS)
    likelihood = GuessingLikelihood(scores.astype(np.int8), family_of("3pl").items(owners), weights)
    return likelihood, np.concatenate([slopes, offsets, guesses]), weights, logsumexp(log_joint, axis=1)


def linear(least_variance, gaps):
    rng = np.random.default_rng(2)
    values = np.where(gaps_of(gaps, rng, 5), np.nan, rng.exponential(size=(N_PERSONS, 5)))
    slopes, offsets = np.array([1.1, 0.5, -0.4, 0.7, 0.6]), rng.normal(1, 0.2, 5)
    variances = np.array([least_variance, 0.8, 0.7, 0.5, 1.2])
    covariance = np.outer(slopes, slopes) + np.diag(variances)
    each = [
        multivariate_normal.logpdf(row[has], offsets[has], covariance[np.ix_(has, has)])
        for row, has in zip(values, ~np.isnan(values), strict=True)
    ]
    weights = rng.lognormal(0, 0.5, N_PERSONS)
    likelihood = LinearLikelihood(values, np.arange(5), weights)
    return likelihood, np.concatenate([slopes, offsets, variances]), weights, np.array(each)


CASES = {
    "binary": lambda gaps: guessed([2] * 11, gaps),
    "mixed": lambda gaps: guessed([2, 3, 2, 2, 4, 2, 2, 2, 2, 3], gaps),
    "linear": lambda gaps: linear(0.3, gaps),
    "negative variance": lambda gaps: linear(-0.05, gaps),
}


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("case", CASES)
def test_value_and_derivatives_are_those_of_the_definition(case, gaps):
    likelihood, curves, weights, each = CASES[case](gaps)
    point = likelihood(curves, True)
    assert point.value == pytest.approx(weights @ each, abs=1e-3)
    nudged = [[likelihood(curves + sign * nudge, False) for sign in (1, -1)] for nudge in 1e-6 * np.eye(len(curves))]
    np.testing.assert_allclose(point.gradient, [(a.value - b.value) / 2e-6 for a, b in nudged], atol=1e-4)
    np.testing.assert_allclose(point.information, [(b.gradient - a.gradient) / 2e-6 for a, b in nudged], atol=1e-3)


@pytest.mark.parametrize("gaps", GAPS)
@pytest.mark.parametrize("case", CASES)
def test_other_weights_give_the_sum_of_the_persons_own_values_and_scores(case, gaps):
    likelihood, curves, _, each = CASES[case](gaps)
    weights = np.random.default_rng(3).integers(0, 3, N_PERSONS) * (np.arange(N_PERSONS) >= 180.0)
    point = likelihood.reweighted(1.0 * weights).roughly(curves)
    assert point.value == pytest.approx(weights @ each, abs=1e-3)
    scores = likelihood.pattern_scores(curves)[likelihood.pattern_of]
    np.testing.assert_allclose(point.gradient, weights @ scores, atol=1e-5)


@pytest.mark.parametrize("gaps", GAPS)
def test_guessed_scores_along_directions_are_the_scores_times_those(gaps):
    likelihood, curves, *_ = CASES["mixed"](gaps)
    directions = np.random.default_rng(4).normal(size=(2, len(curves)))
    expected = likelihood.pattern_scores(curves) @ directions.T
    np.testing.assert_allclose(likelihood.scores_along(curves, directions), expected, atol=1e-12)


def test_the_information_of_guessed_items_holds_where_most_pairs_never_meet():
    rng = np.random.default_rng(5)
    scores = rng.integers(0, 2, (90, 12), dtype=np.int8)
    scores[(np.arange(12) - rng.integers(12, size=(90, 1))) % 12 > 2] = -1
    likelihood = GuessingLikelihood(scores, family_of("3pl").items(np.arange(12)), None)
    curves = rng.normal(np.repeat([1, 0, -1.4], 12), 0.3)
    falls = [
        likelihood(curves - own, False).gradient - likelihood(curves + own, False).gradient for own in 1e-6 * np.eye(36)
    ]
    np.testing.assert_allclose(likelihood(curves, True).information, np.array(falls) / 2e-6, atol=1e-5)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_windows_of_nodes_lose_nothing_of_guessed_items(missing, monkeypatch):
    rng = np.random.default_rng(6)
    drawn = with_gaps(rng, answer(rng, random_items(rng, [2] * 70, guessing=0.2), rng.normal(size=1700)), missing)
    likelihood = GuessingLikelihood(
        np.nan_to_num(drawn, nan=-1).astype(np.int8), family_of("3pl").items(np.arange(70)), None
    )
    curves = rng.normal(np.repeat([1.5, 0, -1.4], 70), 0.3)
    found = likelihood(curves, True)
    monkeypatch.setattr("dif_anchor_native.guessing._MANY_FLAGS", np.inf)
    plain = likelihood(curves, True)
    assert found.value == pytest.approx(plain.value, abs=1e-6)
    np.testing.assert_allclose(found.gradient, plain.gradient, atol=1e-6)
    np.testing.assert_allclose(found.information, plain.information, atol=1e-3)


@pytest.mark.parametrize("variances", [[-2, 0.8, 0.7, 0.5, 1.2], [-0.01, -0.01, 0.7, 0.5, 1.2]])
def test_error_variances_that_give_no_covariance_are_impossible(variances):
    likelihood, curves, *_ = linear(0.3, "none")
    assert likelihood(np.append(curves[:10], variances), True).value == -np.inf
