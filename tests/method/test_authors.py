"""All slopes tied, and the runs of the authors' package measurementInvariance 0.3.2 on its own example."""

import inspect

import pandas as pd
import pytest

import dif_anchor as da
from tests.needs_r import rscript
from tests.support import partition

EXPORT = """
data(data.fims.Aus.Jpn.scored, package = "TAM")
columns <- c(paste0("M1PTI", c(1, 2, 3, 12, 14, 18, 23)), "country")
write.csv(data.fims.Aus.Jpn.scored[c(1:500, 5801:6300), columns], commandArgs(TRUE), row.names = FALSE)
"""


@pytest.mark.r
@pytest.mark.parametrize(
    ("options", "sets", "mean", "se", "variance_ratio", "log_likelihood"),
    [
        (
            {"tie_all_slopes": True, "intercept_threshold": 0.6},
            [(1, 2, 3), (12, 18), (14, 23)],
            *(0.7281, 0.1453, 0.9398, -3728.031),
        ),
        (
            {"model": "rasch", "intercept_threshold": 0.4},
            [(1, 2, 3), (12, 18), (14,), (23,)],
            *(0.8531, 0.1278, 0.8801 / 0.9464, -3750.113),
        ),
    ],
)
def test_the_authors_example_is_repeated(tmp_path, options, sets, mean, se, variance_ratio, log_likelihood):
    """They stop at mirt's default tolerance, a little short of the maximum."""
    rscript("-e", EXPORT, tmp_path / "fims.csv")
    responses = da.read_responses(tmp_path / "fims.csv", "country")
    result = da.analyze(responses, intercept_rule="measurement_invariance", **options)
    assert partition(result) == {frozenset(f"M1PTI{number}" for number in own) for own in sets}
    row = result.estimates.loc[0, ["mean_difference", "mean_difference_se", "variance_ratio", "log_likelihood"]]
    assert tuple(row) == pytest.approx((mean, se, variance_ratio, log_likelihood), abs=0.003)


def test_with_all_slopes_tied_one_anchor_item_only_moves_the_metric_model(responses, tmp_path):
    metric = da.analyze(responses).invariance.loc["metric"]
    result = da.fit_anchored(responses, responses.items[:1], tie_all_slopes=True)
    assert result.estimates["log_likelihood"][0] == pytest.approx(metric["log_likelihood"], abs=1e-4)
    assert result.record.fit.n_parameters == metric["n_parameters"]
    assert (result.item_dif["df"] == 1).all()
    assert result.item_dif["p_value"].notna().all()
    assert result.item_dif["slope_dif"].isna().all()
    result.save(tmp_path / "anchored.json")
    pd.testing.assert_frame_equal(da.load(tmp_path / "anchored.json").item_dif, result.item_dif)


def test_every_call_that_clusters_can_tie_all_slopes(responses):
    result = da.analyze(responses, tie_all_slopes=True)
    assert len(result.slope_clusters) == 1
    others = (
        da.fit_anchored(responses, result.clusters[1], tie_all_slopes=True),
        da.sweep(responses, [0.1], [0.4], tie_all_slopes=True)[0.1, 0.4],
        da.analyze_pairs(responses, tie_all_slopes=True)[responses.groups[1]],
    )
    for other in others:
        assert other.estimates["variance_ratio"][0] == pytest.approx(result.estimates["variance_ratio"][0], rel=1e-4)
    resampled = da.bootstrap(responses, 10, tie_all_slopes=True, progress=False).estimates
    assert resampled["variance_ratio_se"][0] == pytest.approx(result.estimates["variance_ratio_se"][0], rel=0.6)
    with pytest.raises(da.DifAnchorError, match="no slope step"):
        da.analyze(responses, tie_all_slopes=True, slope_threshold=0.3)


@pytest.mark.parametrize("call", [da.analyze, da.analyze_pairs, da.bootstrap, da.compare_anchors, da.validate])
def test_help_shows_the_shared_keywords_and_a_mistyped_one_is_named(call, responses):
    assert inspect.signature(call).parameters["intercept_rule"].default == "paper"
    assert "n_slope_clusters: A number of slope clusters" in call.__doc__
    with pytest.raises(TypeError, match="Did you mean 'slope_threshold'"):
        call(responses, slope_treshold=0.3)
