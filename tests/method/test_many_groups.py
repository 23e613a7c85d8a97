from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
import dif_anchor_native.separate
from dif_anchor.method.anchoring import anchored_fit
from dif_anchor.method.calibration import calibrate, tie_items
from dif_anchor.method.clustering import arrange
from dif_anchor.method.settings import Criterion
from dif_anchor.simulation.scenarios import THREE_SETS, three_sets_in_groups
from tests.support import has_note, partition

WIDE = {"slope_threshold": 0.45, "intercept_threshold": 0.6}


@pytest.fixture(scope="module")
def four():
    return three_sets_in_groups(4, 1500, seed=2)[0]


@pytest.mark.parametrize("n_groups", [4, 20])
def test_the_sets_and_true_differences_are_recovered(n_groups):
    frame, means, sds = three_sets_in_groups(n_groups, 8000, seed=1)
    responses = da.read_responses(frame, "group")
    # The paper's values carry each item's slope, so they may split a set, but must not mix two.
    assert all(any(cluster <= own for own in THREE_SETS) for cluster in partition(da.analyze(responses, **WIDE)))
    result = da.analyze(responses, intercept_rule="difficulty", **WIDE)
    assert partition(result) == set(THREE_SETS)
    rows = result.estimates[result.estimates["cluster"] == result.items.loc["q00", "cluster"]]
    assert list(rows["group"]) == [str(group) for group in range(1, n_groups)]
    assert (np.abs(rows["mean_difference"] - means[1:]) < 3.5 * rows["mean_difference_se"]).all()
    assert (np.abs(rows["variance_ratio"] - sds[1:] ** 2) < 3.5 * rows["variance_ratio_se"]).all()
    assert result.invariance.loc["scalar", "df"] == 22 * (n_groups - 1)


@pytest.mark.parametrize("seed", range(10))
def test_no_pair_in_a_cluster_exceeds_the_threshold_in_any_pair_of_groups(seed):
    values = np.random.default_rng(seed).normal(size=(14, 3))
    every = np.column_stack([np.zeros(14), values])

    def widest(items):
        pairs = ((i, j, g, h) for i, j in combinations(items, 2) for g, h in combinations(range(4), 2))
        return max((abs(every[i, g] - every[i, h] - every[j, g] + every[j, h]) for i, j, g, h in pairs), default=0)

    clusters = arrange(range(14), values).partition(Criterion(2.5))
    assert sorted(item for cluster in clusters for item in cluster) == list(range(14))
    assert max(map(widest, clusters)) <= 2.5 < min(widest(a + b) for a, b in combinations(clusters, 2))


def test_the_partition_depends_on_no_order_and_no_reference(four):
    expected = partition(da.analyze(da.read_responses(four, "group")))
    assert 3 < len(expected) < 12
    for groups in ([2, 0, 3, 1], [3, 2, 1, 0]):
        assert partition(da.analyze(da.read_responses(four.iloc[::-1, ::-1], "group", groups=groups))) == expected


@pytest.mark.parametrize("design", [{}, {"unit": "school"}])
def test_a_single_item_anchor_equals_its_fit(four, design):
    responses = da.read_responses(four.assign(school=np.arange(len(four)) % 400), "group", items="q*", **design)
    calibration = calibrate(responses, "2pl", "native")
    closed, fitted = anchored_fit(calibration, (3,)), calibration.fit(tie_items([3]), errors=True)
    np.testing.assert_allclose(closed.parameters, fitted.parameters, atol=1e-4)
    np.testing.assert_allclose(closed.covariance, fitted.covariance, atol=1e-4)


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_under_equal_weights_the_wald_tests_are_close_to_the_likelihood_ratios(model):
    frame = three_sets_in_groups(5, 6000, seed=3, dif=0.0)[0]
    plain = da.analyze(da.read_responses(frame, "group"), model=model).invariance
    weighted = da.analyze(da.read_responses(frame, "group", weights=np.ones(len(frame))), model=model).invariance
    np.testing.assert_allclose(weighted["chi2"], plain["chi2"], rtol=0.1)


def test_tables_carry_the_group_and_survive_saving(four, tmp_path):
    result = da.analyze(da.read_responses(four, "group"), **WIDE)
    assert set(result.items.loc[sorted(THREE_SETS[2]), "slope_dif_group"]) == {"1"}
    assert set(result.relative_dif["group"]) == {"1", "2", "3"}
    assert set(result.parameters["group"]) == {"0", "1", "2", "3"}
    result.save(tmp_path / "result.json")
    loaded = da.load(tmp_path / "result.json")
    assert loaded.summary() == result.summary()
    pd.testing.assert_frame_equal(loaded.relative_dif, result.relative_dif)


def test_a_sweep_equals_its_analyses(four):
    responses = da.read_responses(four, "group")
    swept = da.sweep(responses, [0.2, 0.45], [0.6])
    pd.testing.assert_frame_equal(swept[0.45, 0.6].estimates, da.analyze(responses, **WIDE).estimates)
    assert "Group" in swept.summary()


def test_pairs_equal_two_group_analyses_and_calibrate_each_group_once(four, monkeypatch):
    built, original = [], dif_anchor_native.separate.GroupLikelihood
    monkeypatch.setattr(dif_anchor_native.separate, "GroupLikelihood", lambda *a: built.append(1) or original(*a))
    pairs = da.analyze_pairs(da.read_responses(four, "group"), **WIDE)
    assert len(built) == 4
    assert list(pairs) == ["1", "2", "3"]
    alone = da.analyze(da.read_responses(four, "group", groups=[0, 3]), **WIDE)
    pd.testing.assert_frame_equal(pairs[3].estimates, alone.estimates, atol=1e-6)
    assert list(pairs.estimates["group"].unique()) == list(pairs.memberships.columns) == ["1", "2", "3"]
    assert "0" not in pairs


def test_one_hopeless_group_stops_no_other_pair(four):
    frame = four.copy()
    frame.loc[frame["group"] == 2, "q00":"q09"] = 1
    pairs = da.analyze_pairs(da.read_responses(frame, "group"))
    assert list(pairs) == ["1", "3"]
    assert has_note(pairs, "2 could not be compared with 0", "usable items")
    with pytest.raises(da.DifAnchorError, match="no result for 2"):
        pairs[2]


def test_small_joint_clusters_point_to_pairs():
    assert has_note(da.analyze(da.read_responses(three_sets_in_groups(8, 400, seed=1)[0], "group")), "analyze_pairs")


def test_a_pair_has_only_the_degrees_of_freedom_of_its_own_zones(frame):
    frame = frame.assign(group=np.where(frame.index % 4 == 0, "C", frame["group"]), w=1.0, half=frame.index // 4 % 2)
    frame["zone"] = frame["group"] + (frame.index // 8 % 4).astype(str)
    options = {"items": "item*", "weights": "w", "jackknife": ("zone", "half")}
    wide = {"slope_threshold": 9, "intercept_threshold": 9}
    paired = da.analyze_pairs(da.read_responses(frame, "group", **options), **wide)["B"].estimates
    alone = da.analyze(da.read_responses(frame, "group", groups=["A", "B"], **options), **wide).estimates
    assert paired["mean_difference_upper"][0] == pytest.approx(alone["mean_difference_upper"][0], abs=1e-4)
