"""The significance criterion, and the thresholds' margins."""

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.backend import Capabilities, Constraints
from dif_anchor.method.calibration import calibrate, tie_slopes
from dif_anchor.simulation.drawing import TrueItem, answer_in_groups
from dif_anchor.simulation.scenarios import THREE_SETS, three_sets_in_groups
from tests.support import Meddling, partition

STEPS = {"slope": "slope_cluster", "intercept": "cluster"}


@pytest.mark.parametrize("n_groups", [2, 3])
def test_significance_finds_the_sets_with_tests_close_to_likelihood_ratios(n_groups, tmp_path):
    responses = da.read_responses(three_sets_in_groups(n_groups, 6000, seed=5)[0], "group")
    result, calibration = da.analyze(responses, significance=0.01), calibrate(responses, "2pl", "native")
    assert partition(result) == set(THREE_SETS)
    tests = result.cluster_tests.set_index(["step", "cluster"])
    assert (tests["p_value"] >= 0.01).all()
    assert (tests["df"] == (tests["n_items"] - 1) * (n_groups - 1)).all()
    slopes, anchor = tie_slopes(range(8)), Constraints(frozenset(range(8)), frozenset(range(4)), True, True)
    ratios = -2 * np.diff(
        [calibration.fit(ties, errors=False).log_likelihood for ties in (Constraints(), slopes, anchor)]
    )
    found = [tests.loc[step, "chi2"][result.items.loc["q00", column]] for step, column in STEPS.items()]
    np.testing.assert_allclose(found, ratios, rtol=0.05)
    result.save(tmp_path / "result.json")
    pd.testing.assert_frame_equal(da.load(tmp_path / "result.json").cluster_tests, result.cluster_tests)


def test_step_2_arranges_the_items_by_the_values_that_it_tests():
    """Two sets of equal implied means. The paper's values would scatter the second, as they carry its slopes."""
    rng = np.random.default_rng(0)
    items = [TrueItem(slope, 0.0) for slope in np.linspace(0.6, 2.2, 13)]
    focal = [item.with_dif(0.5 * item.slope * (at % 2)) for at, item in enumerate(items)]
    frame = answer_in_groups(rng, {"A": (items, rng.normal(size=8000)), "B": (focal, rng.normal(0.5, 1, 8000))})
    result = da.analyze(da.read_responses(frame, "group"), significance=0.01, n_slope_clusters=1)
    assert list(result.clusters.values()) == [tuple(frame.columns[0:13:2]), tuple(frame.columns[1:13:2])]
    assert result.settings.intercept_rule == "difficulty"


def test_the_authors_later_rule_tests_equal_shifts():
    """Without DIF the shifts follow the slopes, and the implied means do not."""
    rng = np.random.default_rng(0)
    items = [TrueItem(slope, 0.0) for slope in (0.6, 0.6, 0.6, 1.8, 1.8, 1.8)]
    frame = answer_in_groups(rng, {"A": (items, rng.normal(size=3000)), "B": (items, rng.normal(1, 1, 3000))})
    responses, options = da.read_responses(frame, "group"), {"significance": 0.01, "n_slope_clusters": 1}
    assert len(da.analyze(responses, **options).clusters) == 1
    assert len(da.analyze(responses, intercept_rule="measurement_invariance", **options).clusters) == 2


@pytest.mark.parametrize(
    ("other", "step", "words"),
    [
        ("slope_threshold", "intercept", "intercepts split until"),
        ("intercept_threshold", "slope", "slopes split until"),
    ],
)
def test_significance_serves_the_step_that_has_no_threshold(responses, other, step, words):
    result = da.analyze(responses, significance=0.05, **{other: 0.5})
    assert set(result.cluster_tests["step"]) == {step}
    assert words in " ".join(str(result.summary()).split())


def test_rasch_has_no_slope_test(responses):
    assert set(da.analyze(responses, model="rasch", significance=0.05).cluster_tests["step"]) == {"intercept"}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"significance": 5}, "between 0 and 1"),
        ({"significance": 0.05, "slope_threshold": 0.2, "n_intercept_clusters": 2}, "none is left"),
        (
            {"significance": 0.05, "backend": Meddling(capabilities=Capabilities(covariance=False))},
            "no standard errors",
        ),
    ],
)
def test_what_cannot_be_tested_is_refused(responses, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.analyze(responses, **keywords)


def test_too_few_units_for_the_test_are_refused(frame):
    with pytest.raises(da.DifAnchorError, match="12 items cannot be tested"):
        da.analyze(da.read_responses(frame, "group", unit=np.arange(len(frame)) % 8), significance=0.05)


@pytest.mark.parametrize("n_groups", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_clusters_change_exactly_at_the_margins(n_groups, seed):
    responses = da.read_responses(three_sets_in_groups(n_groups, 900, seed)[0], "group")
    result = da.analyze(responses, slope_threshold=0.45)
    for step, (_, lower, upper) in result.margins.iterrows():
        values = lower - 1e-6, lower + 1e-6, upper - 1e-6, upper + 1e-6
        others = [da.analyze(responses, **{"slope_threshold": 0.45, f"{step}_threshold": value}) for value in values]
        same = [each.slope_clusters == result.slope_clusters and each.clusters == result.clusters for each in others]
        assert same == [False, True, True, False]
    assert "The clusters stay the same with any slope threshold from" in result.summary()
