from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.simulation.drawing import answer, as_frame, random_items
from dif_anchor.simulation.scenarios import THREE_SETS, three_sets_over_age
from dif_anchor_native.covariate import CovariateLikelihood
from tests.support import Meddling, draw_scores, partition, plain_log_likelihood


def example():
    rng = np.random.default_rng(0)
    slopes, offsets = np.array([1.0, 1.6, -0.8, 1.3, 2.5]), rng.normal(size=5)
    curves = np.concatenate([slopes, offsets, slopes * np.exp(rng.normal(0, 0.2, 5)), offsets + rng.normal(0, 0.4, 5)])
    scores = draw_scores(rng, slopes, -offsets, 400, missing=0.2)
    return scores, rng.normal(size=400).round(1), rng.uniform(0.5, 2, 400), curves


def test_the_value_matches_the_textbook_formula():
    scores, x, _, curves = example()
    (a, d), (next_a, next_d) = curves.reshape(2, 2, -1)
    expected = sum(
        plain_log_likelihood(scores[x == at], a * (next_a / a) ** at, -d - (next_d - d) * at) for at in np.unique(x)
    )
    assert CovariateLikelihood(scores, x, np.column_stack([1 - x, x]))(curves, False).value == pytest.approx(
        expected, abs=2e-4
    )


def test_gradient_and_hessian_match_finite_differences():
    scores, x, weights, curves = example()
    likelihood, step = CovariateLikelihood(scores, x, np.column_stack([1 - x, x]), weights), 1e-5
    point = likelihood(curves, True)
    pairs = [(likelihood(curves + move, False), likelihood(curves - move, False)) for move in step * np.eye(20)]
    np.testing.assert_allclose(point.gradient, [(up.value - down.value) / (2 * step) for up, down in pairs], atol=1e-5)
    hessian = np.array([(up.gradient - down.gradient) / (2 * step) for up, down in pairs])
    np.testing.assert_allclose(point.information, -hessian, atol=1e-5)
    np.testing.assert_allclose(weights @ likelihood.pattern_scores(curves)[likelihood.pattern_of], point.gradient)


@pytest.mark.parametrize(
    ("settings", "design"),
    [
        ({}, {}),
        ({"model": "rasch"}, {}),
        ({"intercept_rule": "supplement"}, {}),
        ({"significance": 0.05}, {"unit": "school"}),
        ({}, {"weights": "weight", "jackknife": ("zone", "half")}),
    ],
)
def test_a_covariate_of_zeros_and_ones_gives_the_two_group_result(frame, settings, design):
    rows = np.arange(len(frame))
    frame = frame.assign(
        x=(frame["group"] == "B") * 1, school=rows % 150, weight=1.0, zone=rows % 4, half=rows // 4 % 2
    )
    frame = frame.iloc[:, [0, *range(4, 18)]]
    groups = da.analyze(da.read_responses(frame, "group", items="item*", **design), **settings)
    trend = da.analyze(da.read_responses(frame, covariate="x", origin=0, step=1, items="item*", **design), **settings)
    assert trend.clusters == groups.clusters
    pd.testing.assert_frame_equal(*(each.estimates.select_dtypes("number") for each in (trend, groups)), rtol=2e-3)
    pd.testing.assert_frame_equal(trend.invariance, groups.invariance, rtol=1e-3)


def test_the_sets_and_the_true_trend_are_recovered(tmp_path):
    result = da.analyze(da.read_responses(three_sets_over_age(5000, seed=1), covariate="age", origin=40, step=10))
    assert partition(result) == set(THREE_SETS)
    row = result.estimates.set_index("cluster").loc[result.items.loc["q00", "cluster"]]
    assert abs(row["mean_difference"] - 0.4) < 3 * row["mean_difference_se"]
    assert abs(row["variance_ratio"] - np.exp(0.2)) < 3 * row["variance_ratio_se"]
    assert "As age grows, the mean rises" in result.summary()
    result.save(tmp_path / "result.json")
    assert da.load(tmp_path / "result.json").summary() == result.summary()


@pytest.mark.parametrize(("origin", "step"), [(0, 1), (55, 0.1), (25, 30)])
def test_origin_and_step_only_rescale_the_answer(origin, step):
    frame, anchor = three_sets_over_age(1000, seed=2), sorted(THREE_SETS[0])
    first, second = (
        da.fit_anchored(da.read_responses(frame, covariate="age", origin=at, step=by), anchor).estimates.iloc[0]
        for at, by in ((40, 10), (origin, step))
    )
    sd_at_origin = first["variance_ratio"] ** ((origin - 40) / 20)
    assert second["log_likelihood"] == pytest.approx(first["log_likelihood"], abs=1e-4)
    assert second["variance_ratio"] ** (10 / step) == pytest.approx(first["variance_ratio"], rel=1e-3)
    assert second["mean_difference"] * sd_at_origin * 10 / step == pytest.approx(first["mean_difference"], rel=1e-3)


def test_what_cannot_take_a_covariate_is_refused_by_name():
    frame = three_sets_over_age(300, seed=1)
    responses = da.read_responses(frame, covariate="age")
    with pytest.raises(da.DifAnchorError, match="'meddling' does not support a covariate"):
        da.analyze(responses, backend=Meddling())
    with pytest.raises(da.DifAnchorError, match="no groups to pair"):
        da.analyze_pairs(responses)
    with pytest.raises(da.DifAnchorError, match="right/wrong items only, and not with q00"):
        da.analyze(da.read_responses(frame.assign(q00=frame["q00"] + frame["q01"]), covariate="age"), model="gpcm")


def test_a_design_with_a_second_contrast_recovers_a_curved_trend():
    rng = np.random.default_rng(2)
    x = rng.uniform(-1.7, 1.7, 2500)
    traits = 0.3 * x - 0.4 * x**2 + rng.normal(size=len(x))
    frame = as_frame(answer(rng, random_items(rng, [2] * 6), traits)).assign(age=x)
    straight = da.read_responses(frame, covariate="age", origin=0, step=1)
    responses = replace(straight, covariate=replace(straight.covariate, degree=2))
    assert responses.covariate.contrasts == ("age", "age^2")
    result = da.fit_anchored(responses, "q*")
    found = result.estimates
    assert list(found["group"]) == ["age = 1", "age^2"]
    assert (abs(found["mean_difference"] - [0.3, -0.4]) < 3 * found["mean_difference_se"]).all()
    assert (found["mean_difference_se"] < 0.05).all()
    assert np.polyfit(x, result.scores(responses)["eap"], 2)[:2] == pytest.approx([-0.4, 0.3], abs=0.1)
