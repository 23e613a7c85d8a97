"""The 3PL and the linear model through every analysis, against a known truth and closed forms."""

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.simulation.drawing import TrueItem, answer_in_groups, as_frame, random_items
from tests.method.further_models import ANCHOR, BIASED, MEANS, read, table_of

MODELS = pytest.mark.parametrize("model", ["3pl", "linear"])
WIDE = {"n_slope_clusters": 1, "n_intercept_clusters": 2}
DESIGNS = {
    "plain": {},
    "weights": {"weights": "weight"},
    "units": {"weights": "weight", "unit": "school"},
    "replicates": {"weights": "weight", "jackknife": ("zone", "half")},
}


def assert_near_the_truth(estimates):
    errors = estimates["mean_difference_se"]
    assert ((estimates["mean_difference"] - estimates["group"].map(MEANS)).abs() < 3 * errors).all()
    assert errors.between(0.02, 0.15).all()


def codes(result):
    return {note.code for note in result.notes}


def words(result):
    return " ".join(str(result.summary()).split())


@MODELS
@pytest.mark.parametrize("design", DESIGNS)
def test_three_groups_under_any_design_are_clustered_compared_linked_and_saved(model, design, tmp_path):
    result = da.analyze(read(table_of(model, 3), model, **DESIGNS[design]), model=model, **WIDE)
    assert list(result.clusters[2]) == BIASED
    assert_near_the_truth(result.estimates.query("cluster == 1"))
    assert result.invariance.loc["metric", "p_value"] > 0.001 > result.invariance.loc["scalar", "p_value"]
    result.save(tmp_path / "result.json")
    loaded = da.load(tmp_path / "result.json")
    pd.testing.assert_frame_equal(loaded.parameters, result.parameters)
    pd.testing.assert_frame_equal(loaded.invariance, result.invariance)
    np.testing.assert_allclose(loaded.record.configural_covariance, result.record.configural_covariance, atol=1e-9)
    assert_near_the_truth(loaded.link().estimates.groupby("group", as_index=False).first())


@MODELS
def test_pairs_sweep_and_bootstrap_repeat_the_analysis(model):
    frame = table_of(model, 3)
    two = read(frame, model, groups=["A", "B"])
    alone = da.analyze(two, model=model, **WIDE)
    paired = da.analyze_pairs(read(frame, model), model=model, **WIDE)["B"]
    pd.testing.assert_frame_equal(paired.estimates, alone.estimates, atol=1e-3)
    usual = {"3pl": 0.4, "linear": 0.2}[model]
    assert da.sweep(two, [0.2], model=model)[0.2, usual].clusters == da.analyze(two, model=model).clusters
    resampled = da.bootstrap(two, n_resamples=6, seed=1, n_jobs=1, model=model, **WIDE)
    assert resampled.co_clustering.loc["q03", "q01"] < 0.2 < resampled.co_clustering.loc["q03", "q04"]


@MODELS
def test_an_anchor_with_freed_cells_finds_their_dif_and_scores_persons(model):
    responses = read(table_of(model, 3), model)
    anchored = da.fit_anchored(responses, ANCHOR + BIASED, model=model, free=[(item, "B") for item in BIASED])
    assert_near_the_truth(anchored.estimates)
    found = anchored.item_dif.query("significant")
    assert list(zip(found["item"], found["group"], found["grade"], strict=True)) == [(i, "B", "large") for i in BIASED]
    # At the maximum, a group's mean is the average of its persons' posterior means.
    averages = anchored.scores(responses).groupby("group")["eap"].mean()
    assert list(averages) == pytest.approx(anchored.record.fit.means, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "phrases"),
    [
        ("3pl", ["one guessing parameter for all groups", "normal prior on its logit", "Guessing", "Muraki, E."]),
        (
            "linear",
            ["standardized over the pooled sample", "Error variance", "total answer (in item SDs)", "Jöreskog, K. G."],
        ),
    ],
)
def test_the_report_describes_the_model(model, phrases, tmp_path):
    da.analyze(read(table_of(model, size=500), model), model=model, **WIDE).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [phrase for phrase in phrases if phrase not in page] == []


# Guessing


def test_guessing_is_one_parameter_for_all_groups_and_its_error_widens_the_intervals():
    frame = table_of("3pl")
    estimated = da.fit_anchored(read(frame, "3pl"), ANCHOR, model="3pl")
    by_item = estimated.parameters.groupby("item")
    assert list(by_item["guessing"].nunique()) == [1] * 7 + [0]
    chances, errors = (by_item[column].first().dropna() for column in ("guessing", "guessing_se"))
    assert ((chances - 0.2).abs() < 3 * errors).all()
    fixed = da.fit_anchored(read(frame, "3pl", guessing=chances.to_dict()), ANCHOR, model="3pl")
    np.testing.assert_allclose(fixed.parameters["slope"], estimated.parameters["slope"], atol=1e-3)
    assert (fixed.parameters["guessing_se"].dropna() == 0).all()
    assert (fixed.parameters["slope_se"] < estimated.parameters["slope_se"]).all()
    assert fixed.record.fit.n_parameters == estimated.record.fit.n_parameters - 7


def test_guessing_fixed_at_zero_gives_the_partial_credit_model():
    responses = read(table_of("3pl"), "3pl", guessing=0)
    with_zeros, plain = (da.analyze(responses, model=model, **WIDE) for model in ("3pl", "gpcm"))
    pd.testing.assert_frame_equal(with_zeros.estimates, plain.estimates, atol=1e-3)
    pd.testing.assert_frame_equal(with_zeros.invariance, plain.invariance, atol=1e-2)
    assert (with_zeros.parameters["guessing"].dropna() == 0).all()
    assert "option_unused" in codes(plain) - codes(with_zeros)


def test_the_global_tests_compare_what_was_maximized():
    result = da.analyze(read(table_of("3pl"), "3pl"), model="3pl", **WIDE)
    tests = result.invariance
    chances = result.parameters.query("fit == 'scalar' and group == 'A'")["guessing"].dropna()
    assert tests.loc["scalar", "log_prior"] == pytest.approx(-(np.log(4 * chances / (1 - chances)) ** 2).sum() / 2)
    maximized = tests["log_likelihood"] + tests["log_prior"]
    np.testing.assert_allclose(tests["chi2"].iloc[1:], 2 * (maximized.iloc[0] - maximized.iloc[1:]))
    assert list(tests["df"].iloc[1:]) == [7, 15]


@pytest.mark.parametrize("design", DESIGNS)
def test_a_chance_that_the_answers_leave_open_keeps_the_error_of_its_prior(design):
    frame = table_of("3pl")
    frame["q07"] = np.where(np.arange(len(frame)) % 97, 1.0, frame["q01"])
    parameters = da.fit_anchored(read(frame, "3pl", **DESIGNS[design]), ANCHOR, model="3pl").parameters
    easy = parameters.query("item == 'q07'").iloc[0]
    assert easy["guessing_se"] / (easy["guessing"] * (1 - easy["guessing"])) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("guessing", [0, 0.25])
@pytest.mark.parametrize("seed", range(4))
def test_small_samples_with_or_without_guessing_lose_no_item_and_no_fit(seed, guessing):
    rng = np.random.default_rng(seed)
    items = random_items(rng, [2] * 15, guessing=guessing)
    frame = answer_in_groups(rng, {"A": (items, rng.normal(size=200)), "B": (items, rng.normal(-1, size=200))})
    assert not codes(da.analyze(read(frame, "3pl"), model="3pl", **WIDE)) & {"item_removed", "fit_failed"}


def test_an_item_that_is_a_step_is_held_and_named():
    rng = np.random.default_rng(1)
    items = [*random_items(rng, [2] * 12, guessing=0.2), TrueItem(200, 150, guessing=0.3)]
    frame = answer_in_groups(rng, {label: (items, rng.normal(size=1000)) for label in "AB"})
    result = da.analyze(read(frame, "3pl"), model="3pl", **WIDE)
    (note,) = (note for note in result.notes if note.code == "curve_held")
    assert "q13 in" in note
    assert 5 < result.parameters.query("fit == 'configural'")["slope"].max() < 10


# Continuous items


def test_the_units_of_continuous_items_do_not_matter_and_the_default_thresholds_are_in_item_sds():
    frame = table_of("linear")
    first = da.analyze(read(frame, "linear"), model="linear")
    frame["q02"], frame["q03"] = 1000 + 50 * frame["q02"], frame["q03"] / 1e4
    second = da.analyze(read(frame, "linear"), model="linear")
    pd.testing.assert_frame_equal(first.parameters, second.parameters, atol=1e-6)
    assert "slope threshold 0.2, intercept threshold 0.2" in words(first)
    assert list(first.invariance["df"].dropna().items()) == [("metric", 7), ("scalar", 14), ("strict", 22)]
    assert "Positive item SDs" in words(da.fit_anchored(read(frame, "linear"), ANCHOR, model="linear"))


def test_ratings_count_by_their_codes_also_when_reversed():
    frame = table_of("linear")
    frame.iloc[:, :8] = (frame.iloc[:, :8].round().clip(-2, 2) + 3).replace(5, 6)
    as_numbers = da.fit_anchored(read(frame, "linear"), ANCHOR, model="linear")
    ratings = read(frame.assign(q02=7 - frame["q02"]), "grm", reverse=["q02"])
    as_ratings = da.fit_anchored(ratings, ANCHOR, model="linear")
    pd.testing.assert_frame_equal(as_ratings.parameters, as_numbers.parameters, atol=1e-6)
    np.testing.assert_allclose(as_ratings.scores(ratings)["eap"], as_numbers.scores(read(frame, "linear"))["eap"])


def with_correlations(rng, first_second, first_third, second_third):
    """Three items with exactly these correlations."""
    noise = rng.normal(size=(300, 3))
    noise -= noise.mean(axis=0)
    wanted = [[1, first_second, first_third], [first_second, 1, second_third], [first_third, second_third, 1]]
    return as_frame(noise @ np.linalg.inv(np.linalg.cholesky(np.cov(noise.T))).T @ np.linalg.cholesky(wanted).T)


def test_a_negative_error_variance_is_that_of_the_closed_form_and_is_named():
    rng = np.random.default_rng(0)
    groups = (
        with_correlations(rng, 0.6, 0.6, 0.5).assign(group="A"),
        with_correlations(rng, 0.7, 0.7, 0.4).assign(group="B"),
    )
    responses = read(pd.concat(groups, ignore_index=True), "linear")
    result = da.analyze(responses, model="linear")
    variances = result.parameters.query("fit == 'configural' and item == 'q01'")["error_variance"]
    assert list(variances) == pytest.approx([1 - 0.36 / 0.5, 1 - 0.49 / 0.4], abs=0.002)
    assert "negative for q01 in B (a Heywood case)" in words(result)
    assert np.isfinite(da.fit_anchored(responses, ["q02"], model="linear").scores(responses)["eap_se"]).all()


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("parts", [["q02"], ["q01", "q02", "q03", "q04", "q05", "q06", "q07", "q08"]])
def test_an_item_that_follows_from_others_is_removed_by_name(parts, gaps):
    frame = table_of("linear", gaps=gaps)
    frame["q09"] = 3 * frame[parts].sum(axis=1, skipna=False) + 1
    assert "Removed q09" in words(da.analyze(read(frame, "linear"), model="linear"))


def test_what_does_not_go_together_is_refused_by_name():
    continuous = read(table_of("linear", size=100), "linear")
    with pytest.raises(da.DifAnchorError, match=r"read as real numbers. Choose model 'linear'"):
        da.analyze(continuous)
    with pytest.raises(da.DifAnchorError, match="'girth' does not support the model 'linear'"):
        da.analyze(continuous, model="linear", backend="girth")
    with pytest.raises(da.DifAnchorError, match="do not cover the model 'linear'"):
        da.compare_anchors(continuous, model="linear")
    with pytest.raises(da.DifAnchorError, match="'3pl' cannot be used with a covariate"):
        da.analyze(da.read_responses(table_of("3pl", size=100), covariate="weight", items="q*"), model="3pl")
