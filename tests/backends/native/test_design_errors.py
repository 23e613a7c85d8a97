"""The shortcuts to errors under a sample design, against the plain computation."""

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.method.calibration import calibrate, tie_items
from dif_anchor.model.linear import LinearLikelihood
from dif_anchor.simulation.drawing import answer, answer_in_groups, as_frame, in_booklets, random_items, with_gaps
from dif_anchor.simulation.scenarios import items_of
from dif_anchor_native import GroupLikelihood
from dif_anchor_native.design.nearby import CoarseGroup, Nearby, scores_along
from dif_anchor_native.design.replicates import Replicates


@pytest.mark.parametrize("gaps", ["none", "booklets", "unfinished", "random"])
@pytest.mark.parametrize(("model", "n_items", "n_categories"), [("2pl", 150, 2), ("gpcm", 12, 3), ("grm", 12, 3)])
def test_nearby_gradients_differ_from_the_centre_s_as_the_exact_ones_do(model, n_items, n_categories, gaps):
    rng = np.random.default_rng(3)
    drawn = answer(rng, items_of(rng, model, [n_categories] * n_items), rng.normal(size=700))
    if gaps != "none":
        drawn = with_gaps(rng, drawn, 0.3) if gaps == "random" else in_booklets(drawn, 3, (0, 1))
    if gaps == "unfinished":
        drawn[np.arange(n_items) > rng.uniform(0.5, 2, (700, 1)) * n_items] = np.nan
    scores, owners = np.nan_to_num(drawn, nan=-1).astype(np.int8), np.arange(n_items).repeat(n_categories - 1)
    likelihood = GroupLikelihood(scores, model, owners)
    centre = np.append(np.full(n_items, 1.2), np.tile([0.5, -0.5], n_items)[: len(owners)])
    points = centre + rng.normal(0, 0.05, (3, len(centre)))
    weights = np.vstack([rng.choice([0.5, 1.5], (3, 700)), np.ones(700)])
    counts = np.array([np.bincount(likelihood.pattern_of, own) for own in weights])
    answers = CoarseGroup.of(likelihood, scores)
    along = likelihood.pattern_scores(centre) @ (points - centre).T
    np.testing.assert_allclose(scores_along(answers, centre, points - centre), along, atol=1e-3 * along.std())
    nearby = Nearby(answers, counts, answers.totals(counts), centre)
    *at_centre, plain = nearby.at_centre()
    for found, where in (at_centre, [centre] * 3), (nearby.gradients(points, np.arange(3)), points):
        exact = [likelihood.reweighted(weights[at])(where[at], False).gradient for at in range(3)]
        wanted = exact - likelihood(centre, False).gradient
        np.testing.assert_allclose(found - plain, wanted, atol=1e-3 * wanted.std())


def test_crossed_boundaries_give_no_gradient():
    scores = np.array([[0, 1], [1, 2], [2, 0]], dtype=np.int8)
    likelihood, centre = GroupLikelihood(scores, "grm", np.array([0, 0, 1, 1])), np.array([1.0, 1, 1, -1, 1, -1])
    answers, counts = CoarseGroup.of(likelihood, scores), np.ones((2, 3))
    nearby = Nearby(answers, counts, answers.totals(counts), centre)
    with np.errstate(invalid="ignore"):
        gradients = nearby.gradients(np.array([centre, centre * [1, 1, -1, -1, 1, 1]]), np.arange(2))
    assert np.isfinite(gradients).all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(("model", "n_items", "tolerance"), [("grm", 6, 2e-4), ("gpcm", 35, 0.004)])
def test_replicates_refitted_together_match_those_refitted_alone(model, n_items, tolerance, monkeypatch):
    rng = np.random.default_rng(7)
    scores = answer(rng, items_of(rng, model, [3] * n_items), rng.normal(size=1500))
    frame = as_frame(in_booklets(scores, 3, (0, 1)))
    design = {name: rng.integers(size, size=1500) for name, size in (("group", 2), ("zone", 12), ("half", 2))}
    responses = da.read_responses(frame.assign(**design, w=1.0), group="group", weights="w", jackknife=("zone", "half"))

    def variances():
        return calibrate(responses, model, "native").fit(tie_items([0, 1]), errors=True).covariance.variances

    together = variances()
    for each in GroupLikelihood, Nearby:
        monkeypatch.setattr(each, "gradients", lambda self, curves, _: np.full(curves.shape, np.nan))
    np.testing.assert_allclose(np.sqrt(together), np.sqrt(variances()), rtol=tolerance, atol=1e-9)


@pytest.mark.parametrize("design", [{"unit": "zone"}, {"jackknife": ("zone", "half")}])
def test_the_probed_sandwich_of_guessed_items_is_part_of_the_whole(design):
    rng = np.random.default_rng(9)
    items = random_items(rng, [2] * 34, guessing=0.2)
    frame = answer_in_groups(rng, {label: (items, rng.normal(size=1500)) for label in "AB"})
    frame = frame.assign(zone=rng.integers(60, size=3000), half=rng.integers(2, size=3000), w=rng.uniform(1, 2, 3000))
    responses = da.read_responses(frame, "group", items="q*", weights="w", **design)
    covariance = calibrate(responses, "3pl", "native").fit(tie_items([0, 1, 2]), errors=True).covariance
    np.testing.assert_allclose(covariance.moments.variances, covariance.whole().variances[:, -2:], rtol=0.004)


@pytest.mark.parametrize("design", [{}, {"unit": "school"}])
@pytest.mark.parametrize("curved", [False, True])
def test_the_probed_moments_along_a_covariate_are_part_of_the_whole(curved, design):
    rng = np.random.default_rng(10)
    age = rng.uniform(-1, 1, 900).round(1)
    frame = as_frame(answer(rng, random_items(rng, [2] * 60), age + age**2 + rng.normal(size=900)))
    frame = frame.assign(age=age, school=np.arange(900) % 150)
    responses = da.read_responses(frame, covariate="age", curved=curved, items="q*", **design)
    covariance = calibrate(responses, "2pl", "native").fit(tie_items([0, 1, 2]), errors=True).covariance
    expected = covariance.whole().restricted(slice(-2 - curved, None))
    np.testing.assert_allclose(covariance.moments.variances, expected.variances, rtol=0.004)
    np.testing.assert_allclose(covariance.moments, expected, atol=0.004 * expected.variances.max())


@pytest.mark.parametrize(("model", "n_categories", "curved"), [("2pl", 2, True), ("grm", 3, False)])
def test_quick_refits_along_a_covariate_match_the_exact_ones(model, n_categories, curved, monkeypatch):
    rng = np.random.default_rng(11)
    age = rng.normal(size=1200)
    frame = as_frame(answer(rng, items_of(rng, model, [n_categories] * 10), age / 2 + rng.normal(size=1200)))
    frame = frame.assign(age=age, w=1.0, zone=rng.integers(10, size=1200), half=rng.integers(2, size=1200))
    responses = da.read_responses(frame, covariate="age", curved=curved, weights="w", jackknife=("zone", "half"))

    def errors(costly_from):
        monkeypatch.setattr("dif_anchor_native.design.replicates._COSTLY", costly_from)
        return np.sqrt(calibrate(responses, model, "native").fit(tie_items([0, 1]), errors=True).covariance.variances)

    quick, exact = errors(0), errors(np.inf)
    assert not np.array_equal(quick, exact)
    np.testing.assert_allclose(quick, exact, rtol=0.004, atol=1e-9)


@pytest.mark.parametrize("seed", [0, 3, 5])
def test_the_probed_sandwich_holds_under_very_unequal_weights(seed):
    rng = np.random.default_rng(seed)
    frame = as_frame(answer(rng, items_of(rng, "2pl", [2] * 50), rng.normal(size=600)))
    frame = frame.assign(group=np.arange(600) % 2, w=rng.lognormal(0, 1.2, 600))
    responses = da.read_responses(frame, "group", weights="w")
    covariance = calibrate(responses, "2pl", "native").fit(tie_items(range(20)), errors=True).covariance
    np.testing.assert_allclose(covariance.moments.variances, covariance.whole().variances[:, -2:], rtol=0.002)


@pytest.fixture
def replicated_scales():
    rng = np.random.default_rng(12)
    frame = as_frame(rng.normal(size=(400, 1)) + rng.normal(size=(400, 6)))
    design = {name: rng.integers(size, size=400) for name, size in (("group", 2), ("zone", 10), ("half", 2))}
    frame = frame.assign(**design, w=1.0)
    return da.read_responses(frame, "group", continuous=True, weights="w", jackknife=("zone", "half"))


def test_each_replicate_s_likelihood_is_made_once(replicated_scales, monkeypatch):
    made, reweighted = [], LinearLikelihood.reweighted
    monkeypatch.setattr(LinearLikelihood, "reweighted", lambda *given: made.append(1) or reweighted(*given))
    calibration = calibrate(replicated_scales, "linear", "native")
    for anchor in [0, 1], [2, 3, 4]:
        calibration.fit(tie_items(anchor), errors=True)
    assert len(made) == 2 * replicated_scales.samples[0].replicate_weights.shape[1]


def test_design_effects_need_no_refits(replicated_scales, monkeypatch):
    after_fit, alone = (calibrate(replicated_scales, "linear", "native") for _ in range(2))
    constraints = tie_items(range(6))
    after_fit.fit(constraints, errors=True)
    monkeypatch.delattr(Replicates, "refitted")
    assert alone.fitter.design_effects(constraints) == pytest.approx(after_fit.fitter.design_effects(constraints), 1e-4)


def test_a_point_that_moves_the_posteriors_far_is_left_to_the_exact_likelihood():
    rng = np.random.default_rng(13)
    scores = answer(rng, items_of(rng, "2pl", [2] * 150), rng.normal(size=300)).astype(np.int8)
    likelihood, centre = GroupLikelihood(scores, "2pl", np.arange(150)), np.repeat([1.2, 0.0], 150)
    answers, counts = CoarseGroup.of(likelihood, scores), np.ones((2, 300))
    points = centre + np.outer([0.05, 0.5], np.repeat([0, 1], 150))
    gradients = Nearby(answers, counts, answers.totals(counts), centre).gradients(points, np.arange(2))
    assert np.isfinite(gradients).all(axis=1).tolist() == [True, False]
