"""The significance criterion, and the thresholds' margins."""

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.backend import Capabilities, Constraints
from dif_anchor.method.calibration import calibrate, tie_slopes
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
