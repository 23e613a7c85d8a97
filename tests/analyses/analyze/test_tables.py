import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.presentation.tables import cluster_rows, estimates_table
from tests.support import Meddling


def test_every_table_names_the_reference(frame):
    result = da.analyze(da.read_responses(frame, "group", groups=["B", "A"]))
    for table in (result.estimates, result.items, result.parameters, result.relative_dif):
        assert set(table["reference"]) == {"B"}
    assert set(result.estimates["group"]) == {"A"}
    assert result.estimates.loc[0, "mean_difference"] < 0


def test_the_estimates_by_columns_are_those_by_rows_with_a_design_and_a_failed_fit(frame):
    rng = np.random.default_rng(0)
    three = frame.assign(group=frame["group"].where(rng.random(len(frame)) < 0.7, "C"))
    record = da.analyze(da.read_responses(three, "group", unit=rng.integers(20, size=len(frame)))).record
    first, *others = record.anchors
    record = replace(record, anchors=(replace(first, estimates=None), *others))
    table = estimates_table(record)
    assert table["mean_difference"].isna().tolist() == [True] * 2 + [False] * 2 * len(others) != [True] * 2
    pd.testing.assert_frame_equal(table, pd.DataFrame(cluster_rows(record)), rtol=1e-12)


def test_parameters_come_in_all_three_conventions(result):
    table = result.parameters
    assert set(table["fit"]) == {"configural", "metric", "scalar", *(f"cluster {number}" for number in result.clusters)}
    np.testing.assert_allclose(table["d"], -table["intercept"])
    np.testing.assert_allclose(table["difficulty"] * table["slope"], table["intercept"])
    assert (table.filter(like="_se") > 0).all(axis=None)


def test_the_difficultys_error_matches_draws_from_the_covariance(result):
    row, fit = result.parameters.iloc[0], result.record.models[0]
    centre, shrunk = [row["slope"], row["intercept"]], fit.item_errors().covariances[0, 0] / 1e4
    slopes, intercepts = np.random.default_rng(0).multivariate_normal(centre, shrunk, 100_000).T
    assert row["difficulty_se"] == pytest.approx(100 * np.std(intercepts / slopes), rel=0.01)


def test_no_pair_within_a_cluster_exceeds_the_thresholds(result):
    pairs, cluster = result.relative_dif, result.items["cluster"]
    within = pairs[pairs["item"].map(cluster) == pairs["other_item"].map(cluster)].groupby("step")["relative_dif"].max()
    assert 0 < within["slope"] <= 0.2
    assert 0 < within["intercept"] <= 0.4
    assert result.items["slope_dif"].median() == pytest.approx(0, abs=1e-12)


def test_a_result_is_frozen_and_can_be_pickled(result):
    before, table = result.to_json(), result.estimates
    table.iloc[:, 4:8] = 0.0
    result.clusters.clear()
    with pytest.raises(FrozenInstanceError):
        result.record = None
    assert pickle.loads(pickle.dumps(result)).to_json() == before


def test_fit_anchored_repeats_a_clusters_row(responses, result):
    for number, items in result.clusters.items():
        expected = result.estimates.query(f"cluster == {number}").drop(columns="cluster").reset_index(drop=True)
        assert da.fit_anchored(responses, anchor=items).estimates.equals(expected)


def test_an_empty_anchor_is_refused(responses):
    with pytest.raises(da.DifAnchorError, match="anchor is empty"):
        da.fit_anchored(responses, [])


def test_a_sweep_equals_its_analyses_and_makes_each_fit_once(responses):
    backend, slopes, intercepts = Meddling(), np.arange(0.1, 0.65, 0.1), [0.1, 0.4, 5]
    swept = da.sweep(responses, slope_thresholds=slopes, intercept_thresholds=intercepts, backend=backend)
    assert len(backend.requests) == len(set(backend.requests))
    assert swept.memberships.shape == (12, 18)
    for pair, result in swept.items():
        alone = da.analyze(responses, slope_threshold=pair[0], intercept_threshold=pair[1])
        assert result.estimates.equals(alone.estimates)
        assert swept.memberships[pair].tolist() == alone.items["cluster"].tolist()
    assert (0.3, 0.4) in swept
    assert (0.35, 0.4) not in swept
    with pytest.raises(da.DifAnchorError, match="no thresholds"):
        swept[0.35, 0.4]
