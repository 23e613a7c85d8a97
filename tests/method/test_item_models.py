"""Whole analyses of Rasch and ordered items, against simulated truth."""

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from tests.ordered import draw, draw_items
from tests.support import has_note, partition

MIXED = [4, 3, 2, 5, 4, 3, 2, 4, 3]
SETS = [range(4), range(4, 7), range(7, 9)]


def study(model, n_categories=MIXED, shifts=None, factors=1.0, persons=3000):
    """B is 0.5 higher and 1.2 times as spread. `shifts` maps items to what is added to their intercepts in B."""
    rng = np.random.default_rng(4)
    slopes, intercepts = draw_items(rng, model, n_categories)
    shifted = [own + (shifts or {}).get(item, 0) for item, own in enumerate(intercepts)]
    scores = {
        "A": draw(rng, model, slopes, intercepts, rng.normal(0, 1, persons)),
        "B": draw(rng, model, slopes * factors, shifted, rng.normal(0.5, 1.2, persons)),
    }
    return pd.concat(
        (pd.DataFrame(own).add_prefix("q").assign(group=label) for label, own in scores.items()), ignore_index=True
    )


def analyze(data, model, reading=None, **settings):
    return da.analyze(da.read_responses(data, "group", items="q*", **reading or {}), model=model, **settings)


def named(sets):
    return {frozenset(f"q{item}" for item in own) for own in sets}


@pytest.mark.parametrize("model", ["rasch", "pcm", "gpcm", "grm"])
def test_item_sets_and_the_true_difference_are_recovered(model):
    free_slopes = model in ("gpcm", "grm")
    shifts = dict.fromkeys(SETS[1], 1.0) | dict.fromkeys(SETS[2], 0 if free_slopes else -1.0)
    factors = np.where(np.isin(range(9), SETS[2]) & free_slopes, 1.8, 1)
    result = analyze(study(model, [2] * 9 if model == "rasch" else MIXED, shifts, factors, 12_000), model)
    assert partition(result) == named(SETS)
    row = result.estimates.iloc[0]
    assert abs(row["mean_difference"] - 0.5) < 3 * row["mean_difference_se"] < 0.1
    assert abs(row["variance_ratio"] - 1.44) < 3 * row["variance_ratio_se"] < 0.25


@pytest.mark.parametrize(
    ("model", "n_categories", "parameters", "df"),
    [("rasch", [2] * 9, 20, 8), ("pcm", MIXED, 44, 20), ("gpcm", MIXED, 60, 28), ("grm", MIXED, 60, 28)],
)
def test_degrees_of_freedom_of_the_scalar_test(model, n_categories, parameters, df):
    tests = analyze(study(model, n_categories), model).invariance
    assert (tests.loc["configural", "n_parameters"], tests.loc["scalar", "df"]) == (parameters, df)
    assert tests.loc["scalar", "p_value"] > 0.01


def test_a_rasch_anchor_of_one_item_gives_its_difference_in_difficulty():
    responses = da.read_responses(study("rasch", [2] * 9), "group")
    configural = da.analyze(responses, model="rasch").parameters.query("fit == 'configural' and item == 'q3'")
    row = da.fit_anchored(responses, ["q3"], model="rasch").estimates.iloc[0]
    assert row["mean_difference"] == pytest.approx(-configural["intercept"].diff().iloc[1], abs=1e-4)
    assert row["mean_difference_se"] == pytest.approx(np.hypot(*configural["intercept_se"]), rel=1e-3)
    assert (configural["slope"] == 1).all()


@pytest.mark.parametrize(("general", "binary"), [("gpcm", "2pl"), ("grm", "2pl"), ("pcm", "rasch")])
def test_with_binary_items_an_ordered_model_is_the_binary_one(frame, general, binary):
    responses = da.read_responses(frame, "group")
    pd.testing.assert_frame_equal(*(da.analyze(responses, model=model).estimates for model in (general, binary)))


@pytest.mark.parametrize("model", ["pcm", "gpcm", "grm"])
def test_reversing_every_item_mirrors_the_difference(model):
    data = study(model, shifts=dict.fromkeys(SETS[1], 1.0))
    forward, backward = analyze(data, model), analyze(data, model, {"reverse": "q*"})
    assert forward.clusters == backward.clusters
    np.testing.assert_allclose(forward.estimates["mean_difference"], -backward.estimates["mean_difference"], atol=1e-4)
    np.testing.assert_allclose(forward.items["intercept_dif"], -backward.items["intercept_dif"], atol=1e-4)


def test_an_ordered_item_s_shift_is_the_weighted_mean_over_its_boundaries():
    data = study("pcm", shifts={0: np.array([0.2, 0.3, 0.45])})
    result = analyze(data, "pcm", intercept_threshold=2, tied_items=["q2"])
    intercepts = result.parameters.query("fit == 'configural'").pivot(index=["item", "boundary"], columns="group")
    shifts = intercepts["intercept"].eval("B - A")
    shares = np.array([(data["q0"] >= score).mean() for score in (1, 2, 3)])
    expected = np.average(shifts["q0"], weights=shares * (1 - shares)) - shifts["q2"].item()
    assert result.items.loc["q0", "intercept_dif"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", ["pcm", "gpcm", "grm"])
def test_an_item_whose_boundaries_shift_unevenly_is_no_anchor(model):
    data = study(model, shifts={0: np.array([-0.5, 0, 0.5])}, persons=8000)
    result = analyze(data, model)
    assert result.items.index[result.items["cluster"].isna()].tolist() == ["q0"]
    assert has_note(result, "Left q0 out", "shift by different amounts")
    assert analyze(data, model, intercept_threshold=1.5).items["cluster"].notna().all()
    with pytest.raises(da.DifAnchorError, match="q0 cannot be tied"):
        analyze(data, model, tied_items=["q0"])


def test_uneven_shifts_that_may_be_noise_exclude_nothing():
    result = analyze(study("gpcm", persons=200), "gpcm")
    intercepts = result.parameters.query("fit == 'configural'").pivot(index=["item", "boundary"], columns="group")
    spreads = intercepts["intercept"].eval("B - A").groupby("item").agg(np.ptp)
    assert (spreads > 0.4).sum() >= 3
    assert result.items["cluster"].isna().sum() <= 1


@pytest.mark.parametrize("model", ["gpcm", "grm"])
@pytest.mark.parametrize(
    ("unused", "into", "codes"), [(4, 3, "0, 1, 2, 3+4"), (2, 1, "0, 1+2, 3, 4"), (0, 1, "0+1, 2, 3, 4")]
)
def test_a_category_that_one_group_never_used_is_merged_in_both(model, unused, into, codes):
    data = study(model, persons=800)
    by_hand = data.replace({"q3": {unused: into}})
    result = analyze(data.where(data["group"] == "A", by_hand), model)
    assert result.items.loc["q3", "codes"] == codes
    assert has_note(result, "Merged the codes", "q3", f"nobody chose {unused} in B")
    pd.testing.assert_frame_equal(result.estimates, analyze(by_hand, model).estimates)


def test_an_item_without_two_shared_categories_is_removed():
    data = study("grm", persons=800)
    data["q0"] = data["q0"] // 2 + 2 * (data["group"] == "B")
    assert has_note(analyze(data, "grm"), "Removed q0", "do not share two of its categories")


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_binary_models_refuse_ordered_items(model):
    with pytest.raises(da.DifAnchorError, match=r"'q0' has more than two codes.*'pcm', 'gpcm', 'grm' or '3pl'"):
        analyze(study("grm", persons=100), model)


def test_the_audit_and_the_domains_describe_the_input():
    data = study("grm", persons=800).astype({"q0": float})
    data.loc[::7, "q0"], data.loc[:2, "group"] = np.nan, None
    result = analyze(data, "grm", {"domains": {"q[0-3]": "worry", "q[4-7]": "panic"}})
    audit, by_group = result.audit.set_index(["group", "item"]), data.groupby("group")
    np.testing.assert_array_equal(audit["n_answered"], by_group.count().stack())
    np.testing.assert_allclose(audit["mean_score"], by_group.mean().stack())
    assert result.persons["count"].tolist() == [797, 800, 3]
    assert result.items["domain"].tolist() == ["worry"] * 4 + ["panic"] * 4 + [""]
    assert "worry (" in str(result.summary())
