"""The likelihoods under a floor, a flexible trait and a covariate, against formulas written out person by person."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, softmax

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, get_backend
from dif_anchor.method.calibration import calibrate, tie_items
from dif_anchor.model.layout import Layout
from dif_anchor.model.prior import log_prior_of
from dif_anchor.model.scaling import oriented
from dif_anchor.model.traits import flexible
from dif_anchor.simulation.drawing import answer, as_frame, random_items
from dif_anchor_native.separate import likelihood_of

NODES = np.linspace(-6, 6, 121)
NORMAL_WEIGHTS = softmax(-(NODES**2) / 2)


def answer_chances(model, scores, slopes, offsets, guessing=0.0):
    """Persons x nodes. `slopes` is persons x items, and `offsets` persons x items x boundaries; or 1 for persons."""
    logits = slopes[..., None, None] * NODES + offsets[..., None]
    if model == "gpcm":
        chances = softmax(np.pad(logits, [(0, 0), (0, 0), (1, 0), (0, 0)]).cumsum(axis=2), axis=2)
    else:
        reached = guessing + (1 - guessing) * expit(logits)
        chances = -np.diff(reached, axis=2, prepend=1, append=0)
    chosen = np.take_along_axis(chances, scores.clip(0)[..., None, None].astype(int), axis=2)[:, :, 0]
    return np.where(scores[..., None] < 0, 1, chosen).prod(axis=1)


def flexible_terms():
    """The cube and the fourth power, with parabolas beyond 1, less their regression on z and z^2."""
    size = np.abs(NODES)
    cube = np.sign(NODES) * np.where(size < 1, size**3, 3 * size**2 - 3 * size + 1)
    fourth = np.where(size < 1, size**4, 6 * size**2 - 8 * size + 3)
    terms = [NODES, NODES**2 - 1]
    for term, power, scale in ((cube, NODES**3 - 3 * NODES, 6), (fourth, NODES**4 - 6 * NODES**2 + 3, 12)):
        rest = term - np.polyval(np.polyfit(NODES, term, 2, w=NORMAL_WEIGHTS**0.5), NODES)
        terms.append(rest * scale / (NORMAL_WEIGHTS @ (rest * power)))
    return np.array(terms)


TERMS = flexible_terms()


def flexible_weights(skewness, tails):
    found = optimize.root(lambda c: TERMS @ softmax(c @ TERMS) - [0, 0, skewness, tails], [0, -0.5, 0, 0], tol=1e-13)
    return softmax(found.x @ TERMS)


def under_shape(trait, scores, chances, shape):
    """Each person's log-likelihood."""
    if trait == "flexible":
        return np.log(chances @ flexible_weights(*shape))
    share = expit(shape[0])
    return np.log(share * (scores <= 0).all(axis=1) + (1 - share) * chances @ NORMAL_WEIGHTS)


def along_covariate(model, scores, x, rows, bends):
    """Each person's log-likelihood. `rows` is 2 x (slopes, offsets, any error variances)."""
    x, n_items = x[:, None], scores.shape[1]
    slopes = rows[0, :n_items] * (rows[1, :n_items] / rows[0, :n_items]) ** x
    offsets = rows[:, n_items : 2 * n_items if model == "linear" else None].reshape(2, n_items, -1)
    mixed = offsets[0] + x[..., None] * (offsets[1] - offsets[0]) + (x**2 * bends)[..., None]
    if model == "grm":
        gaps = np.diff(offsets)
        places = np.pad(gaps[0] * (gaps[1] / gaps[0]) ** x[..., None], [(0, 0), (0, 0), (1, 0)]).cumsum(axis=2)
        mixed = places + (mixed - places).mean(axis=2, keepdims=True)
    if model != "linear":
        return np.log(answer_chances(model, scores, slopes, mixed) @ NORMAL_WEIGHTS)
    variances = rows[0, -n_items:] * (rows[1, -n_items:] / rows[0, -n_items:]) ** x
    logs = stats.norm.logpdf(scores[..., None], slopes[..., None] * NODES + mixed, np.sqrt(variances)[..., None])
    return np.log(np.exp(np.nansum(logs, axis=1)) @ NORMAL_WEIGHTS)


def frame_of(rng, traits, n_categories, n_items=5):
    scores = answer(rng, random_items(rng, [n_categories] * n_items), traits)
    scores[:, 1:][rng.random((len(traits), n_items - 1)) < 0.1] = np.nan
    return as_frame(scores)


def item_curves(rng, n_categories, n_items=5):
    offsets = rng.normal(0, 0.5, (n_items, 1)) - rng.uniform(0.7, 1.2, (n_items, n_categories - 1)).cumsum(axis=1) + 1
    return np.append(rng.uniform(0.8, 1.4, n_items), offsets)


def assert_derivatives(likelihood, curves, weights):
    point, nudges = likelihood(curves, True), 1e-5 * np.eye(len(curves))
    pairs = [(likelihood(curves + nudge, False), likelihood(curves - nudge, False)) for nudge in nudges]
    np.testing.assert_allclose(point.gradient, [(up.value - down.value) / 2e-5 for up, down in pairs], atol=2e-4)
    falls = [(down.gradient - up.gradient) / 2e-5 for up, down in pairs]
    np.testing.assert_allclose(point.information, falls, atol=1e-3, rtol=1e-5)
    total = weights @ likelihood.pattern_scores(curves)[likelihood.pattern_of]
    np.testing.assert_allclose(total, point.gradient, atol=1e-5)


@pytest.mark.parametrize(("trait", "shape"), [("floor", [-1.0]), ("flexible", [0.6, -0.2])])
@pytest.mark.parametrize(("model", "n_categories"), [("2pl", 2), ("grm", 3), ("gpcm", 3), ("3pl", 2)])
def test_a_shaped_likelihood_has_the_textbook_value_and_its_derivatives(model, n_categories, trait, shape):
    rng = np.random.default_rng(0)
    responses = da.read_responses(frame_of(rng, rng.normal(size=300), n_categories))
    scores, weights, curves = responses.samples[0].scores, rng.lognormal(size=300), item_curves(rng, n_categories)
    guessing = 0.2 * (model == "3pl")
    chances = answer_chances(model, scores, curves[None, :5], curves[5:].reshape(1, 5, -1), guessing)
    curves = np.concatenate([curves, [np.log(0.25)] * 5 * (model == "3pl"), shape])
    likelihood = likelihood_of(responses, 0, Layout.of(responses, f"{model}+{trait}")).reweighted(weights)
    assert likelihood(curves, False).value == pytest.approx(
        weights @ under_shape(trait, scores, chances, shape), abs=1e-3
    )
    assert_derivatives(likelihood, curves, weights)


def test_a_flexible_trait_has_the_moments_asked_for_or_none():
    rng = np.random.default_rng(0)
    for skewness, tails in rng.uniform([-1.2, -0.3], [1.2, 1], (40, 2)).tolist():
        weights = np.exp(flexible(skewness, tails).grid.log_weights)
        np.testing.assert_allclose(weights @ NODES[:, None] ** np.arange(3), [1, 0, 1], atol=1e-7)
        np.testing.assert_allclose(TERMS[2:] @ weights, [skewness, tails], atol=1e-3)
    # Near a normal trait, the two are the skewness and half the excess kurtosis of a Gram-Charlier density.
    tilted = NORMAL_WEIGHTS * (1 + 0.2 / 6 * (NODES**3 - 3 * NODES) + 0.1 / 24 * (NODES**4 - 6 * NODES**2 + 3))
    np.testing.assert_allclose(TERMS[2:] @ tilted, [0.2, 0.05], atol=1e-3)
    np.testing.assert_allclose(np.exp(flexible(0.0, 0.0).grid.log_weights), NORMAL_WEIGHTS, atol=1e-6)
    with np.errstate(all="ignore"):
        assert flexible(7.0, 0.0) is None


@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize(("model", "n_categories"), [("2pl", 2), ("grm", 4), ("gpcm", 3), ("linear", 2)])
def test_a_covariates_likelihood_has_the_textbook_value_and_its_derivatives(model, n_categories, curved):
    rng = np.random.default_rng(1)
    x, weights, linear = rng.gamma(4, 0.4, 500) - 1.5, rng.lognormal(size=500), model == "linear"
    frame = frame_of(rng, rng.normal(size=500), n_categories, 3)
    frame += linear * rng.normal(size=frame.shape)
    responses = da.read_responses(frame, covariate=x, origin=0, step=1, curved=curved, continuous=linear)
    first = np.append(item_curves(rng, n_categories, 3), [1.0] * 3 * linear)
    rows, bends = np.array([first, first + rng.normal(0, 0.1, len(first))]), curved * rng.normal(0, 0.2, 3)
    curves = np.hstack([rows, np.tile([*bends, 0], (2, 1))] if curved else [rows]).ravel()
    likelihood = likelihood_of(responses, 0, Layout.of(responses, model)).reweighted(weights)
    expected = weights @ along_covariate(model, responses.samples[0].scores, x, rows, bends)
    assert likelihood(curves, False).value == pytest.approx(expected, abs=1e-3)
    assert_derivatives(likelihood, curves, weights)


@pytest.mark.parametrize("seed", range(8))
def test_the_knots_are_exact_enough_for_any_spread_of_values_and_any_steepness(seed):
    rng = np.random.default_rng(seed)
    x = [rng.normal(size=1500), rng.lognormal(size=1500), rng.integers(0, 60, 1500), rng.standard_t(3, 1500)][seed % 4]
    x = ((x - x.mean()) / x.std()).clip(-4, 4)
    steepness = 0.3 if seed < 4 else 1.5
    responses = da.read_responses(
        frame_of(rng, steepness * x + rng.normal(size=1500), 2), covariate=x, origin=0, step=1
    )
    first = item_curves(rng, 2)
    rows = np.array([first, first * np.append(rng.lognormal(0, 0.12, 5), np.ones(5))])
    rows[1, 5:] += rng.normal(steepness, steepness / 2, 5)
    value = likelihood_of(responses, 0, Layout.of(responses, "2pl"))(rows.ravel(), False).value
    assert value == pytest.approx(along_covariate("2pl", responses.samples[0].scores, x, rows, 0).sum(), abs=1e-3)


def assert_is_the_maximum(objective, location, errors, value):
    """By differences of the textbook objective: Newton's step from there is nil, and its curvature gives the errors."""
    nudges = np.diag(0.02 * errors)
    ups, downs = (np.array([objective(location + sign * nudge) for nudge in nudges]) for sign in (1, -1))
    here, hessian = objective(location), np.zeros(nudges.shape)
    for row, column in zip(*np.tril_indices(len(location)), strict=True):
        both = objective(location + nudges[row] + nudges[column]) + objective(location - nudges[row] - nudges[column])
        second = both - ups[row] - downs[row] - ups[column] - downs[column] + 2 * here
        hessian[row, column] = hessian[column, row] = second / (2 * 0.02**2)
    assert here == pytest.approx(value, abs=1e-3)
    assert np.abs(np.linalg.solve(hessian, (ups - downs) / 0.04)).max() < 0.01
    np.testing.assert_allclose(np.linalg.inv(-hessian).diagonal(), 1, rtol=0.02)


@pytest.mark.parametrize("trait", ["floor", "flexible"])
def test_a_shaped_fit_is_the_textbook_maximum_and_its_errors_include_the_shape(trait):
    rng = np.random.default_rng(2)
    frame = frame_of(rng, rng.gamma(6, 0.4, 1600) - np.repeat([2.4, 2.0], 800), 2)
    frame[rng.random(1600) < 0.25 * (trait == "floor")] *= 0
    responses = da.read_responses(frame, group=np.repeat(["A", "B"], 800))
    calibration = calibrate(responses, f"2pl+{trait}", "native")
    fit, size = calibration.fit(tie_items(range(5)), errors=True), 1 + (trait == "flexible")
    centres, sds = {"floor": (-2, 4), "flexible": (0, np.array([1.5, 1.0]))}[trait]
    patterns = [np.unique(sample.scores, axis=0, return_counts=True) for sample in responses.samples]

    def objective(free):
        slopes, intercepts, shapes = free[:5], free[5:10], free[10:-2].reshape(2, size)
        total = -(((shapes - centres) / sds) ** 2).sum() / 2
        for (scores, counts), shape, (mean, variance) in zip(patterns, shapes, [(0, 1), free[-2:]], strict=True):
            offsets = (slopes * mean - intercepts)[None, :, None]
            total += counts @ under_shape(
                trait, scores, answer_chances("2pl", scores, slopes[None] * variance**0.5, offsets), shape
            )
        return total

    width = calibration.layout.width
    places = np.r_[: 10 + size, width + 10 : 2 * width]
    errors = np.sqrt(np.asarray(fit.covariance).diagonal()[places])
    value = fit.log_likelihood + log_prior_of(fit, calibration.layout)
    assert_is_the_maximum(objective, fit.parameters.ravel()[places], errors, value)


def test_a_curved_fit_is_the_textbook_maximum():
    rng = np.random.default_rng(3)
    x = rng.uniform(-2, 2, 400)
    frame = frame_of(rng, 0.3 * x - 0.3 * x**2 + rng.normal(size=400), 2, 4)
    responses = da.read_responses(frame, covariate=x, origin=0, step=1, curved=True)
    fit = calibrate(responses, "2pl", "native").fit(tie_items(range(3)), errors=True)

    def objective(free):
        slopes, intercepts, (bend, curvature, own_slope, own_intercept, mean, variance) = np.split(free, [4, 8])
        next_slopes, next_intercepts = np.append(slopes[:3], own_slope), np.append(intercepts[:3], own_intercept)
        rows = np.array(
            [[*slopes, *-intercepts], [*next_slopes * variance**0.5, *(next_slopes * mean - next_intercepts)]]
        )
        return along_covariate(
            "2pl", responses.samples[0].scores, x, rows, np.append(slopes[:3] * curvature, bend)
        ).sum()

    places = np.r_[:8, 11, 12, 15 + np.array([3, 7, 13, 14])]
    errors = np.sqrt(np.asarray(fit.covariance).diagonal()[places])
    assert_is_the_maximum(objective, fit.parameters.ravel()[places], errors, fit.log_likelihood)


def test_a_skewness_follows_the_trait_when_that_is_turned_round():
    rng = np.random.default_rng(4)
    frame = frame_of(rng, rng.exponential(size=2000) - 1, 3, 6)
    groups = np.repeat(["A", "B"], 1000)
    frame[groups == "B"] = 2 - frame[groups == "B"]
    fit = (
        get_backend("native")
        .prepare(da.read_responses(frame, group=groups), "grm+flexible")
        .fit(CONFIGURAL, covariance=True)
    )
    assert (fit.further["skewness"][:, 0] * [1, -1] > 0.7).all()
    mirrored = replace(fit, slopes=-fit.slopes, further=fit.further | {"skewness": -fit.further["skewness"]})
    np.testing.assert_array_equal(oriented(mirrored, CONFIGURAL, None).parameters, fit.parameters)
