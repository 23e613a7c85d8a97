import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import LocalCluster

import dif_anchor as da
from dif_anchor.analyses.bootstrap.resampling import scheme_for
from dif_anchor.backend import CONFIGURAL, GroupEstimates, from_calibrations
from dif_anchor.cli import main
from dif_anchor.errors import FitError
from dif_anchor.progress import DELAY_VARIABLE
from dif_anchor.simulation import Design, generate
from dif_anchor.simulation.scenarios import Scenario
from tests import ordered
from tests.support import Meddling, has_note


def bootstrap(responses, n_resamples, **settings):
    return da.bootstrap(responses, n_resamples=n_resamples, progress=False, **settings)


def assert_reruns_analyze(responses, **settings):
    """Each resample must hold what a whole analysis of the same draw finds."""
    boot = bootstrap(responses, 3, seed=5, **settings)
    assert boot.n_failed == 0
    for (number, rows), labels in zip(boot.resamples.groupby("resample"), boot.record.labels, strict=True):
        whole = da.analyze(scheme_for(responses).draw(np.random.default_rng([5, number])), **settings)
        found = [tuple(np.array(responses.items)[labels == label]) for label in range(1, labels.max() + 1)]
        assert set(found) == set(whole.clusters.values())
        assert len(found[0]) == len(whole.clusters[1])
        own = whole.estimates[whole.estimates["cluster"] == list(whole.clusters.values()).index(found[0]) + 1]
        names = ["mean_difference", "variance_ratio", "standardized_difference"]
        assert rows[names].to_numpy() == pytest.approx(own[names].to_numpy(), abs=1e-3)


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "rasch"}, {"significance": 0.05}, {"intercept_rule": "supplement", "n_slope_clusters": 2}],
)
def test_a_resample_is_a_whole_analysis(responses, settings):
    assert_reruns_analyze(responses, **settings)


@pytest.mark.parametrize("model", ["pcm", "gpcm", "grm"])
def test_ordered_items(model):
    rng, sizes = np.random.default_rng(1), [2, 3, 4, 3, 4, 3]
    items = ordered.draw_items(rng, model, sizes)
    scores = [ordered.draw(rng, model, *items, rng.normal(mean, 1, 500), missing=0.05) for mean in (0, 0.5)]
    assert_reruns_analyze(ordered.as_responses(scores, sizes), model=model)


@pytest.mark.parametrize("settings", [{}, {"significance": 0.05}])
def test_weights_and_units(frame, settings):
    design = {"weights": np.random.default_rng(0).uniform(0.3, 3, len(frame)), "unit": np.arange(len(frame)) % 80}
    assert_reruns_analyze(da.read_responses(frame, group="group", **design), **settings)


@pytest.mark.parametrize("design", [{"n_groups": 3}, {"covariate": True}])
def test_many_groups_and_a_covariate(design):
    assert_reruns_analyze(Scenario(n_items=6, persons=400, n_dif=2, **design).draw(np.random.default_rng(0)))


def test_without_a_choice_the_spread_is_the_standard_error():
    responses = generate(Design(a=0, b=0, set_sizes=(8, 0, 0, 0), persons=(600, 600)), seed=2).responses
    boot = bootstrap(responses, 300, slope_threshold=9, intercept_threshold=9)
    found, expected = boot.estimates.iloc[0], boot.result.estimates.iloc[0]
    assert found["mean_difference"] == expected["mean_difference"]
    for name in ("mean_difference", "variance_ratio", "standardized_difference"):
        error = expected[f"{name}_se"]
        assert found[f"{name}_se"] == pytest.approx(error, rel=0.12)
        for end in ("_lower", "_upper"):
            assert found[name + end] == pytest.approx(expected[name + end], abs=0.5 * error)


def test_two_equal_clusters_are_stable_and_the_interval_spans_both():
    responses = generate(Design(b=1.5, set_sizes=(4, 4, 0, 0), slope_range=(1, 1)), seed=0).responses
    boot = bootstrap(responses, 40, model="rasch", intercept_threshold=0.8)
    assert np.array_equal(boot.co_clustering, np.kron(np.eye(2), np.ones((4, 4))))
    assert boot.stability["recovered"].tolist() == [1, 1]
    assert boot.items["in_largest"].between(0.25, 0.75).all()
    row = boot.estimates.iloc[0]
    assert row["mean_difference_lower"] < -0.5 < 1 < row["mean_difference_upper"]
    assert has_note(boot, "equally large")


def test_the_seed_decides_and_neither_jobs_nor_column_order(frame, responses):
    alone = bootstrap(responses, 30, seed=1)
    assert bootstrap(responses, 30, seed=1, n_jobs=2).to_json() == alone.to_json()
    assert not np.array_equal(bootstrap(responses, 3, seed=2).record.differences, alone.record.differences[:3])
    turned = bootstrap(da.read_responses(frame[frame.columns[::-1]], group="group"), 30, seed=1)
    pd.testing.assert_frame_equal(turned.co_clustering.iloc[::-1, ::-1], alone.co_clustering)
    pd.testing.assert_frame_equal(turned.resamples, alone.resamples, atol=1e-3)


def test_a_dask_cluster_gives_the_same(responses):
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster:
        remote = bootstrap(responses, 3, scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 1
    assert remote.to_json() == bootstrap(responses, 3).to_json()


def test_items_that_resamples_lose_are_named(frame):
    # A single right answer in B is missing from a third of the resamples.
    frame.loc[frame["group"] == "B", "item02"] = 0
    totals = frame[frame["group"] == "B"].drop(columns="group").sum(axis=1)
    frame.loc[totals[totals == 9].index[0], "item02"] = 1
    boot = bootstrap(da.read_responses(frame, group="group"), 20, model="rasch")
    assert boot.items.query("left_out > 0").index.tolist() == ["item02"]
    assert has_note(boot, "in no cluster", f"item02 ({boot.items.loc['item02', 'left_out']:.0%})")


def test_a_resample_makes_one_anchored_fit_at_most(responses):
    backend = Meddling()
    da.analyze(responses, backend=backend)
    whole = len(backend.requests)
    bootstrap(responses, 10, backend=backend)
    assert 0 < sum(request.free_means for request in backend.requests[2 * whole :]) <= 10


def test_tied_items_that_meet_in_a_resample_do_not_fail_it(responses, result):
    tied = [items[0] for items in result.slope_clusters.values()]
    assert bootstrap(responses, 15, tied_items=tied).n_failed == 0


def failing(doomed, anchored=False):
    """A backend on which some resamples' configural or anchored fit fails. The full sample is number 0."""
    samples = []

    def change(constraints, fit):
        samples.extend([fit] * (constraints == CONFIGURAL))
        if len(samples) - 1 in doomed and constraints.free_means == anchored:
            raise FitError("it was told to")
        return fit

    return Meddling(change)


@pytest.mark.parametrize(("anchored", "clustered"), [(False, 4), (True, 6)])
def test_failed_resamples_are_counted_and_stay_out(responses, anchored, clustered):
    boot, sound = bootstrap(responses, 6, backend=failing({2, 5}, anchored)), bootstrap(responses, 6)
    assert boot.failures["resample"].tolist() == [2, 5]
    assert has_note(boot, "2 of 6 resamples failed", f"the {clustered} that gave clusters", "it was told to")
    assert len(boot.record.labels) == clustered
    others = sound.resamples.query("resample not in (2, 5)")["mean_difference"]
    assert boot.estimates.loc[0, ["mean_difference_se", "n_resamples"]].tolist() == pytest.approx(
        [others.std(), 4], abs=1e-4
    )


def test_nothing_but_failures_is_an_error(responses):
    with pytest.raises(da.DifAnchorError, match=r"All 3 resamples failed.*it was told to"):
        bootstrap(responses, 3, backend=failing({1, 2, 3}))


def test_imported_estimates_cannot_be_resampled(responses, result):
    fit = result.record.models[0]
    one = GroupEstimates(fit.slopes[0], fit.intercepts[0], 0.01 * np.eye(24), items=responses.items)
    backend = from_calibrations({"A": one, "B": replace(one, intercepts=fit.intercepts[1])})
    with pytest.raises(da.DifAnchorError, match="same estimates for every resample"):
        bootstrap(responses, 3, backend=backend)


@pytest.mark.parametrize(
    "bad", [{"n_resamples": 1}, {"n_resamples": 10**6}, {"seed": -1}, {"seed": 1.5}, {"n_jobs": 0}]
)
def test_bad_settings_are_refused(responses, bad):
    with pytest.raises(da.DifAnchorError, match="must be"):
        da.bootstrap(responses, **bad)


def test_the_command_prints_what_the_call_gives_and_writes_its_files(csv_file, responses, tmp_path, monkeypatch):
    monkeypatch.setenv(DELAY_VARIABLE, "0")
    monkeypatch.setattr("dif_anchor.progress._LOG_SECONDS", 0)
    command = ["bootstrap", str(csv_file), "--group", "group", "--n-resamples", "5", "--seed", "3"]
    run, expected = (
        CliRunner().invoke(main, [*command, "--out", str(tmp_path / "out")]),
        bootstrap(responses, 5, seed=3),
    )
    assert run.stdout.strip() == expected.summary(notes=False)
    assert "Resampling: 0 of 5 resamples" in run.stderr
    written = pd.read_csv(tmp_path / "out" / "co_clustering.csv", index_col="item")
    pd.testing.assert_frame_equal(written, expected.co_clustering)
    assert (tmp_path / "out" / "bootstrap.png").read_bytes().startswith(b"\x89PNG")
    printed = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert printed["co_clustering"]["item01"] == expected.co_clustering["item01"].to_dict()
    refused = CliRunner().invoke(main, [*command, "--plot", str(csv_file)])
    assert (refused.exit_code, "resamples" in refused.stderr.replace("n-resamples", "")) == (2, False)
