import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from threadpoolctl import threadpool_info

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL
from dif_anchor.cli import main
from dif_anchor.method.defaults import INTERCEPT_RULES
from dif_anchor.parallel import Workers
from dif_anchor.progress import DELAY_VARIABLE
from dif_anchor.simulation import Design, Study, generate, run_study
from dif_anchor.simulation.outcomes import OUTCOMES, replicate
from dif_anchor.simulation.result import PAIR, pooled
from tests.support import Meddling, has_note

ONE_DIRECTION = {"c": [1], "d_slope": [1], "d_intercept": [1]}
SMALL = Study(
    a=[0.2, 0.5],
    b=[0.8],
    **ONE_DIRECTION,
    design=Design(set_sizes=(4, 2, 2, 2), persons=(600, 600)),
    slope_thresholds=[0.1, 0.4],
    intercept_thresholds=[0.2, 0.6],
    replications=12,
)
COMMAND = "simulate --a 0.2,0.5 --b 0.8 --c 1 --d-slope 1 --d-intercept 1 --set-sizes 4,2,2,2 --persons 600"
COMMAND += " --slope-thresholds 0.1,0.4 --intercept-thresholds 0.2,0.6"


def run(study, out=None, **keywords):
    return run_study(study, out, progress=False, figures=False, **keywords)


@pytest.fixture(scope="module")
def small():
    return run(SMALL).table


@pytest.mark.parametrize("rule", INTERCEPT_RULES)
def test_outcomes_are_those_of_a_focus_cluster_in_the_full_analysis(rule):
    study = replace(SMALL, intercept_rule=rule, design=replace(SMALL.design, sds=(2, 1.5), means=(-0.5, 1)))
    for condition in study.conditions:
        data = generate(study.design_of(condition), study.random_source(condition, 3))
        swept = da.sweep(data.responses, study.slope_thresholds, study.intercept_thresholds, intercept_rule=rule)
        for outcome, result in zip(replicate(study, condition, 3).outcomes.reshape(-1, 4), swept.values(), strict=True):
            hits = np.array([len(set(items) & set(data.responses.items[:4])) for items in result.clusters.values()])
            rows = result.estimates
            table = np.column_stack(
                [rows.n_items, hits / rows.n_items, rows.mean_difference - 0.75, np.log(rows.variance_ratio / 0.5625)]
            )
            assert np.abs(table[hits == hits.max()] - outcome).max(axis=1).min() < 1e-4


def test_means_and_monte_carlo_errors_match_pandas(small):
    raw = [replicate(SMALL, SMALL.conditions[1], number).outcomes[1, 0] for number in range(12)]
    raw, row = pd.DataFrame(raw, columns=OUTCOMES), small.iloc[6]
    np.testing.assert_allclose(row[list(OUTCOMES)], raw.mean())
    np.testing.assert_allclose(row[[f"{name}_se" for name in OUTCOMES]], raw.sem(), atol=1e-12)
    assert row["mean_rmse"] == pytest.approx((raw["mean_bias"] ** 2).mean() ** 0.5)
    both, rows = pooled(small, PAIR).iloc[0], small.iloc[[0, 4]]
    assert both["length_se"] == pytest.approx(np.hypot(*rows["length_se"]) / 2)
    assert both["mean_rmse"] == pytest.approx(np.hypot(*rows["mean_rmse"]) / 2**0.5)


def test_a_part_of_a_study_equals_that_part_of_the_whole(small):
    part = run(replace(SMALL, a=[0.5], slope_thresholds=[0.4])).table
    pd.testing.assert_frame_equal(part, small.iloc[6:].reset_index(drop=True), check_exact=True)
    assert not run(replace(SMALL, seed=1)).table.equals(small)


def test_the_number_of_jobs_does_not_matter(small):
    assert run(SMALL, n_jobs=2).table.equals(small)


def blas_threads(_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_tasks_run_on_one_blas_thread_and_the_limit_is_lifted(n_jobs):
    before = blas_threads(None)
    with Workers(n_jobs).map(blas_threads, range(3)) as answers:
        assert list(answers) == [{1}] * 3
    assert blas_threads(None) == before


def test_a_dask_cluster_gives_the_same_study(small):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        assert run(SMALL, scheduler=cluster.scheduler_address).table.equals(small)
        assert cluster.scheduler.n_tasks >= 4


def stored_rows(folder):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{folder}/study.sqlite?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM replications").fetchone()[0]
    return 0


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(tmp_path, monkeypatch):
    arguments = [*COMMAND.split(), "--replications", "50", "--jobs", "1", "--out", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "dif_anchor", *arguments]) as process:
        while not stored_rows(tmp_path):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    study, made = replace(SMALL, replications=50), []
    expected = run(study).table
    monkeypatch.setattr("dif_anchor.simulation.runner.replicate", lambda *task: made.append(task) or replicate(*task))
    assert run(study, tmp_path).table.equals(expected)
    assert 0 < len(made) <= 90
    assert stored_rows(tmp_path) == 100


def test_a_study_can_be_extended_and_read_in_part(tmp_path, small):
    first = run(replace(SMALL, replications=5), tmp_path).table
    assert run(SMALL, tmp_path).table.equals(small)
    assert run(replace(SMALL, replications=5), tmp_path).table.equals(first)


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"a": [0.2]}, {"intercept_rule": "difficulty"}, {"design": Design()}, {"backend": Meddling()}],
)
def test_a_folder_from_other_settings_is_refused_and_left_alone(tmp_path, change):
    run(replace(SMALL, replications=1), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(da.DifAnchorError, match="other settings"):
        run(replace(SMALL, **change), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("name", "message"), [("summary.csv", "other files"), ("study.sqlite", "damaged")])
def test_a_folder_with_other_files_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text("somebody's work" * 20)
    with pytest.raises(da.DifAnchorError, match=message):
        run(SMALL, tmp_path)


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda asked: asked.free_means, "anchored fit failed"),
        (lambda asked: asked != CONFIGURAL, "step 2 failed"),
        (lambda asked: True, "could not calibrate"),
    ],
)
def test_failed_fits_are_counted_and_shown(tmp_path, fails, words):
    backend = Meddling(lambda asked, fit: replace(fit, converged=not fails(asked)))
    result = run(
        replace(SMALL, a=[0.5], slope_thresholds=[9], intercept_thresholds=[9], replications=3, backend=backend),
        tmp_path,
    )
    assert result.table.loc[0, ["n_analysed", "n_failed"]].tolist() == [0, 3]
    assert result.table[list(OUTCOMES)].isna().all(axis=None)
    assert has_note(result, "In 3 data sets", words)
    assert "failed in 3 of 3" in " ".join(result.summary().split())
    assert words in (tmp_path / "problems.csv").read_text()
    assert result.plot("length").axes


def test_the_command_writes_the_table_and_the_heat_maps(tmp_path, small, monkeypatch):
    monkeypatch.setenv(DELAY_VARIABLE, "0")
    done = CliRunner().invoke(main, [*COMMAND.split(), "--replications", "12", "--jobs", "1", "--out", str(tmp_path)])
    assert done.exit_code == 0
    assert "24 of 24 data sets, time left" in done.stderr
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), small, check_dtype=False)
    assert list(small.columns[:9]) == ["a", "b", "c", "d_slope", "d_intercept", *PAIR, "length", "length_se"]
    assert len(list((tmp_path / "figures").glob("*.png"))) == 4


@pytest.mark.parametrize(
    "option",
    [
        "--replications 0",
        "--jobs 0",
        "--a nan",
        "--persons 1,2,3",
        "--items 2",
        "--seed -1",
        "--backend none",
        "--slope-thresholds -1",
    ],
)
def test_a_wrong_option_exits_with_2_and_writes_nothing(tmp_path, option):
    done = CliRunner().invoke(main, ["simulate", *option.split(), "--out", str(tmp_path / "study")])
    assert done.exit_code == 2
    assert not list(tmp_path.iterdir())


def test_a_heat_map_shows_its_conditions_table():
    result = run(replace(SMALL, replications=2))
    drawn = result.plot("mean_bias").axes[0].collections[1].get_array()
    np.testing.assert_array_equal(drawn.T.ravel(), result.table.query("a == 0.5")["mean_bias"])


def test_the_default_study_is_the_papers():
    study = Study()
    assert (len(study.conditions), study.replications) == (72, 200)
    np.testing.assert_allclose(
        [study.slope_thresholds, study.intercept_thresholds], [np.linspace(0.02, 0.4, 20), np.linspace(0.05, 1, 20)]
    )
