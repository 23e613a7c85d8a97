from dataclasses import replace

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.analyses.analyze.averaging import average
from dif_anchor.backend import Capabilities
from dif_anchor.method.record import Anchor
from tests.support import Meddling


@pytest.mark.parametrize("weights", ["equal", "size", {1: 3, "2": 1.0, 3: 0}])
def test_moments_and_interval_are_those_of_draws_from_the_mixture(result, weights):
    table, rng = result.estimates.set_index("cluster"), np.random.default_rng(0)
    given = {"equal": np.ones(len(table)), "size": table["n_items"]}.get(str(weights), [3, 1] + [0] * (len(table) - 2))
    picked = table.iloc[rng.choice(len(table), 400_000, p=np.divide(given, np.sum(given)))]
    row = average(result.record, weights).iloc[0]
    for name in ("mean_difference", "standardized_difference"):
        draws = rng.normal(picked[name], picked[f"{name}_se"])
        expected = draws.mean(), draws.std(), *np.quantile(draws, [0.025, 0.975])
        assert [row[name + end] for end in ("", "_se", "_lower", "_upper")] == pytest.approx(expected, abs=0.008)
        assert row[f"{name}_between_variance"] == pytest.approx(picked[name].var(), rel=0.02)
        assert row[f"{name}_within_variance"] == pytest.approx((draws - picked[name]).var(), rel=0.02)
    logs = rng.normal(np.log(picked["variance_ratio"]), picked["variance_ratio_se"] / picked["variance_ratio"])
    expected = np.exp([logs.mean(), *np.quantile(logs, [0.025, 0.975])])
    assert [row["variance_ratio" + end] for end in ("", "_lower", "_upper")] == pytest.approx(expected, rel=0.015)


@pytest.mark.parametrize("n_units", [None, 12])
def test_all_weight_on_one_cluster_gives_its_row(frame, n_units):
    design = {"unit": np.arange(len(frame)) % n_units} if n_units else {}
    result = da.analyze(da.read_responses(frame, group="group", **design))
    row, own = average(result.record, {2: 5}).iloc[0], result.estimates.iloc[1]
    shared = [name for name in own.index if name in row and name not in ("group", "reference")]
    assert len(shared) == 12
    assert row[shared].tolist() == pytest.approx(own[shared].tolist())
    assert row["mean_difference_between_variance"] == 0


def test_weak_and_failed_clusters_stay_out_and_are_named(result):
    first, second, *rest = result.record.anchors
    weak = replace(second.estimates, moment_covariances=second.estimates.moment_covariances * 1e4)
    record = replace(result.record, anchors=(Anchor(first.items, None), Anchor(second.items, weak), *rest))
    row = average(record, "equal").iloc[0]
    assert (row["left_out"], row["n_clusters"]) == ("1 (failed), 2 (weak)", len(rest))
    assert row["mean_difference"] == pytest.approx(result.estimates["mean_difference"][2:].mean())
    with pytest.raises(da.DifAnchorError, match=r"unusable: 2 \(weak\)"):
        average(record, {2: 1})


def test_without_errors_only_the_choice_of_anchor_is_known(responses):
    result = da.analyze(responses, backend=Meddling(capabilities=Capabilities(covariance=False)))
    row = average(result.record, "equal").iloc[0]
    assert row["mean_difference_between_variance"] == pytest.approx(result.estimates["mean_difference"].var(ddof=0))
    assert row[["mean_difference_se", "mean_difference_lower", "variance_ratio_upper"]].isna().all()


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ("largest", "Give 'equal', 'size'"),
        ([1, 2], "a list with a weight for each cluster"),
        ({99: 1}, "no cluster 99"),
        ({1: -1}, "at least 0"),
        ({1: float("nan")}, "finite"),
        ({1: 0}, "no cluster has a weight"),
    ],
)
def test_bad_weights_are_refused(result, weights, words):
    with pytest.raises(da.DifAnchorError, match=words):
        average(result.record, weights)
