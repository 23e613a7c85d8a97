import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.simulation import misfits
from dif_anchor.simulation.scenarios import THREE_SETS, three_sets_over_age
from tests.support import Meddling, partition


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
    assert "the change in the mean per step of 10 in age is 0." in " ".join(result.summary().split())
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
    with pytest.raises(da.DifAnchorError, match="'3pl' cannot be used with a covariate"):
        da.analyze(responses, model="3pl")
    with pytest.raises(da.DifAnchorError, match="'floor' cannot be used with a covariate"):
        da.analyze(responses, trait="floor")


@pytest.mark.parametrize("model", ["grm", "gpcm", "pcm", "linear"])
def test_with_ratings_too_zeros_and_ones_give_the_two_group_result(model):
    frame = misfits.sound(np.random.default_rng(0), 600, 6, 4, n_dif=2).frame
    by_group = da.read_responses(frame, "group")
    by_value = da.read_responses(frame, covariate=1 * (frame["group"] == "B"), origin=0, step=1, items="q*")
    groups, trend = (da.analyze(responses, model=model) for responses in (by_group, by_value))
    assert trend.clusters == groups.clusters
    # A sandwich counts n / (n - 1) within each sample, which a small p-value magnifies.
    tests = [each.invariance.drop(columns=["p_value"] * (model == "linear")) for each in (trend, groups)]
    for tables in ((trend.estimates, groups.estimates), tests):
        pd.testing.assert_frame_equal(*(table.select_dtypes("number") for table in tables), rtol=2e-3)
    for method in ("eap", "wle"):
        found = (da.fit_anchored(own, "q0[3-6]", model=model).scores(own, method) for own in (by_group, by_value))
        np.testing.assert_allclose(*(scores.filter(like=method) for scores in found), atol=1e-3)


@pytest.mark.parametrize("model", ["grm", "linear"])
def test_the_true_trend_of_ratings_is_recovered(model):
    responses = misfits.straight(np.random.default_rng(1), 2500, 8, 5).read()
    for found in (da.link(responses, model=model), da.fit_anchored(responses, "q0[1-4]", model=model)):
        row = found.estimates.iloc[0]
        assert abs(row["mean_difference"] - misfits.DIFFERENCE) < 3 * row["mean_difference_se"] < 0.12


@pytest.mark.parametrize("model", ["grm", "gpcm"])
def test_a_category_that_is_too_rare_for_a_trend_is_merged(model):
    frame = misfits.straight(np.random.default_rng(2), 600, 5, 3).frame
    frame.loc[frame["x"].nsmallest(2).index, "q01"] = 3
    frame["q02"] += (frame["x"] > 0.3) & (frame["q02"] == 2) & (frame.index % 2 == 0)
    result = da.fit_anchored(da.read_responses(frame, covariate="x"), "q0[3-5]", model=model)
    assert "Merged the codes 2 and 3 of q01 for everybody, because nobody chose 3 at high values of x." in result.notes
    assert list(np.bincount(result.record.data.owners)) == [2, 3, 2, 2, 2]
