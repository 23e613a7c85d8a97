import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import dif_anchor as da
from dif_anchor.analyses.diagnosis import fit_indices
from dif_anchor.simulation import misfits
from dif_anchor.simulation.drawing import TrueContinuousItem, answer_in_groups, in_booklets, random_items, with_gaps
from tests.needs_r import require_r, rscript
from tests.support import has_note

COLUMNS = ["statistic", "statistic_df", "rmsea", "rmsea_lower", "rmsea_upper", "cfi", "srmr"]
CASES = [("2pl", 0), ("grm", 0), ("linear", 0), ("linear", 0.15)]


def flawed(model, missing):
    """With DIF and a dependent pair, so that no index is at its bound."""
    rng = np.random.default_rng(5)
    if model == "linear":
        items = random_items(rng, [2] * 6, TrueContinuousItem)
        shifted = [items[0].with_dif(0.5, 0.3), *items[1:]]
        frame = answer_in_groups(rng, {"A": (items, rng.normal(size=300)), "B": (shifted, rng.normal(0.4, 1.2, 200))})
    else:
        frame = misfits.sound(rng, 600, 6, 2 if model == "2pl" else 3, n_dif=2).frame[:1000]
    frame = frame.assign(q03=frame["q03"].mask(rng.random(len(frame)) < 0.3, frame["q04"])).set_index("group")
    frame[:] = with_gaps(rng, frame.to_numpy(), missing)
    return frame.reset_index()


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    require_r()
    cases = []
    for model, missing in CASES:
        frame = flawed(model, missing)
        fits = da.analyze(da.read_responses(frame, "group", continuous=model == "linear"), model=model).record.models
        parts = [{name: getattr(fit, name).tolist() for name in ("slopes", "d", "means", "variances")} for fit in fits]
        cases.append({"model": model, "data": frame.to_csv(index=False), "fits": parts})
    path = tmp_path_factory.mktemp("peer") / "cases.json"
    path.write_text(json.dumps(cases))
    return dict(zip(CASES, json.loads(rscript(Path(__file__).with_name("peer.R"), path)), strict=True))


@pytest.mark.r
@pytest.mark.parametrize(("model", "missing"), CASES)
def test_the_indices_are_those_of_mirt_and_lavaan(model, missing, peer):
    responses = da.read_responses(flawed(model, missing), "group", continuous=model == "linear")
    ours, theirs = da.diagnose(responses, model=model).fit_indices, np.array(peer[model, missing])
    exact = slice(None if model == "linear" else 1)
    assert ours[COLUMNS].to_numpy()[exact] == pytest.approx(theirs[exact, :-1], rel=1e-3, abs=1e-4)
    # mirt takes the moments' derivatives by a free mean or variance to be 0, which moves its M2 a little.
    assert list(ours["statistic"]) == pytest.approx(theirs[:, 0], rel=0.01)
    assert list(ours["statistic_df"]) == list(theirs[:, 1])
    assert list(ours["srmr"]) == pytest.approx(theirs[:, 6], abs=1e-4)
    assert list(ours["delta_rmsea"][1:]) == pytest.approx(np.diff(theirs[:, 2]), abs=5e-4)
    assert list(ours["chi2"][1:]) == pytest.approx(-2 * np.diff(theirs[:, -1]), abs=0.01)


@pytest.mark.r
@pytest.mark.parametrize("model", ["grm", "linear"])
def test_bfi_has_five_scales_and_one_dependent_pair_of_neuroticism_items(model):
    require_r()
    bfi = pd.read_csv(io.StringIO(rscript("-e", "write.csv(psych::bfi, row.names = FALSE)")))
    keywords = {"group": "gender", "continuous": model == "linear"}
    pairs = da.diagnose(da.read_responses(bfi, items="N*", **keywords), model=model).dependent_pairs
    assert pairs[["item", "other_item"]].to_numpy().tolist() == [["N1", "N2"]] * 2
    result = da.link(da.read_responses(bfi, items=list(bfi)[:25], **keywords), model=model)
    (failed,) = (check for check in result.record.checks if check.failed)
    assert failed.scales == tuple(tuple(f"{scale}{number}" for number in range(1, 6)) for scale in "ACENO")


def test_m2_keeps_its_distribution_with_gaps_and_booklets():
    p_values = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        frame = misfits.sound(rng, 700, 8).frame.set_index("group")
        frame[:] = with_gaps(rng, in_booklets(frame.to_numpy(), 4, (0, 1, 2)), 0.15)
        diagnosis = da.diagnose(da.read_responses(frame.reset_index(), "group"))
        p_values.append(diagnosis.fit_indices.loc["scalar", "statistic_p_value"])
    assert kstest(p_values, "uniform").pvalue > 0.05
    assert has_note(diagnosis, "missing completely at random")


def test_under_a_design_only_srmr_and_the_corrected_tests_are_given():
    frame = flawed("2pl", 0).assign(person=range(1000))
    plain = da.diagnose(da.read_responses(frame, "group", items="q*")).fit_indices
    diagnosis = da.diagnose(da.read_responses(pd.concat([frame] * 3), "group", items="q*", unit="person"))
    assert diagnosis.fit_indices[["statistic", "rmsea", "cfi"]].isna().all(axis=None)
    assert has_note(diagnosis, "no RMSEA or CFI", "simple random sample")
    assert list(diagnosis.fit_indices["srmr"]) == pytest.approx(list(plain["srmr"]), abs=1e-6)
    # Three copies of each person triple the likelihood ratio, and the correction takes that out again.
    assert diagnosis.fit_indices.loc["scalar", "chi2"] == pytest.approx(plain.loc["scalar", "chi2"], rel=0.1)


def test_a_test_past_the_limit_keeps_its_srmr(monkeypatch):
    monkeypatch.setattr(fit_indices, "MAX_MOMENTS", 20)
    diagnosis = da.diagnose(da.read_responses(flawed("2pl", 0), "group"))
    assert diagnosis.fit_indices["rmsea"].isna().all()
    assert diagnosis.fit_indices["srmr"].notna().all()
    assert has_note(diagnosis, "21 categories and pairs", "the limit is 20")


def test_a_covariate_has_tests_but_no_indices():
    diagnosis = da.diagnose(misfits.straight(np.random.default_rng(1), 500, 6).read())
    assert diagnosis.fit_indices[COLUMNS].isna().all(axis=None)
    assert diagnosis.fit_indices.loc["scalar", "df"] == 5
    assert has_note(diagnosis, "no fit indices", "covariate")
    assert "scalar against metric" in diagnosis.summary()


@pytest.mark.parametrize(
    ("scenario", "sizes", "plain", "right"),
    [
        (misfits.floor, (800, 6), "grm", "grm+floor"),
        (misfits.skew, (3000, 10), "2pl", "2pl+flexible"),
        (misfits.guessing, (4000, 10), "2pl", "3pl"),
    ],
)
def test_the_right_model_fits(scenario, sizes, plain, right):
    responses = scenario(np.random.default_rng(1), *sizes).read()
    wrong, fitting = (da.diagnose(responses, model=model) for model in (plain, right))
    p_values = [each.fit_indices.loc["scalar", "statistic_p_value"] for each in (wrong, fitting)]
    assert p_values[1] > max(p_values[0], 0.05)
    assert fitting.dependent_pairs.empty
    assert not fitting.item_fit["misfit"].any()
