import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dif_anchor as da
from dif_anchor.analyses.anchored.effects import MEASURES, Gaps
from dif_anchor.backend import Capabilities
from dif_anchor.method.comparison import adjusted
from tests.analyses.anchored.cases import ANCHOR, MODELS, draw_frame, read
from tests.support import Meddling, has_note


@pytest.mark.parametrize("model", MODELS)
def test_the_items_with_dif_are_found_in_the_right_direction(model):
    result = da.fit_anchored(read(draw_frame(model, persons=(6000, 6000))), ANCHOR, model=model)
    table, unit_slopes = result.item_dif.set_index("item"), model in ("rasch", "pcm")
    assert list(table["p_adjusted"] < 0.001) == [False, False, True, not unit_slopes]
    assert list(table["significant"]) == list(table["p_adjusted"] <= 0.05)
    assert list(table["df"] + unit_slopes) == ([2] * 4 if model in ("2pl", "rasch") else [2, 3, 4, 3])
    harder, steeper = table.loc["q6"], table.loc["q7"]
    assert harder["logit_dif"] == pytest.approx(0.8, abs=3 * harder["logit_dif_se"])
    assert harder["signed_effect"] < -0.1
    assert list(table["grade"][:3]) == ["negligible", "negligible", "moderate"]
    if unit_slopes:
        assert table["slope_dif"].isna().all()
        assert list(table["difficulty_dif"]) == pytest.approx(list(table["logit_dif"]))
    else:
        assert steeper["slope_dif"] == pytest.approx(0.4, abs=3 * steeper["slope_dif_se"])
        assert steeper["unsigned_effect"] > abs(steeper["signed_effect"]) + 0.01
    total = result.test_dif.iloc[0]
    assert total["signed_effect"] == pytest.approx(table["signed_effect"].sum())
    assert abs(total["signed_effect"]) - 1e-6 <= total["unsigned_effect"] <= total["unsigned_item_sum"]


def test_gaps_are_those_of_the_parameter_table():
    result = da.fit_anchored(read(draw_frame("2pl")), ANCHOR)
    found, wide = result.item_dif, result.parameters.pivot(index="item", columns="group")[3:]
    for name in ("intercept", "difficulty"):
        assert list(found[f"{name}_dif"]) == pytest.approx(list(wide[name]["B"] - wide[name]["A"]))
    assert list(found["slope_dif"]) == pytest.approx(list(np.log(wide["slope"]["B"] / wide["slope"]["A"])))


@pytest.mark.parametrize("model", ["2pl", "gpcm", "grm"])
def test_errors_are_the_spread_over_draws_from_the_fits_covariance(model):
    result = da.fit_anchored(read(draw_frame(model, persons=(8000, 8000))), ANCHOR, model=model)
    record, fit = result.record, result.record.fit
    pair = np.column_stack([fit.slopes, fit.intercepts, fit.means, fit.variances])
    gaps = Gaps(record.layout, record.boundary_weights)
    # A small step along each principal axis adds up to the variance exactly, without sampling.
    variances, axes = np.linalg.eigh(np.asarray(record.covariance()))
    steps = 1e-3 * (axes * np.sqrt(variances.clip(0))).T.reshape(-1, *pair.shape)
    moves = np.array([gaps.signed(pair + step) - gaps.signed(pair) for step in steps]) / 1e-3
    errors = result.item_dif[[f"{name}_se" for name in MEASURES]].to_numpy().T
    assert errors == pytest.approx(np.linalg.norm(moves, axis=0)[:, 3:], rel=1e-3)
    assert result.test_dif["signed_effect_se"][0] == pytest.approx(np.linalg.norm(moves[:, -1].sum(axis=1)), rel=1e-3)


def test_under_a_design_the_tests_are_f_tests_on_its_errors():
    frame = draw_frame("rasch").assign(school=lambda frame: frame.index % 15)
    result = da.fit_anchored(read(frame, unit="school"), ANCHOR, model="rasch")
    table, df = result.item_dif, result.record.fit.df_of(1)
    assert df == pytest.approx(14, abs=0.01)
    assert list(table["p_value"]) == pytest.approx(2 * stats.t.sf(abs(table["logit_dif"] / table["logit_dif_se"]), df))
    twice = pd.concat([frame, frame])
    copied = da.fit_anchored(read(twice, unit="school"), ANCHOR, model="rasch").item_dif
    assert list(copied["chi2"]) == pytest.approx(list(table["chi2"]), rel=1e-4)


def test_an_item_with_more_parameters_than_the_design_can_test_has_no_p_value():
    frame = draw_frame("gpcm").assign(school=lambda frame: frame.index % 4)
    result = da.fit_anchored(read(frame, unit="school"), ANCHOR, model="gpcm")
    assert list(result.item_dif["significant"].isna()) == [False, False, True, False]
    assert has_note(result, "no test of q6")


def test_a_backend_without_errors_gives_the_same_sizes_and_no_tests():
    responses = read(draw_frame("2pl"))
    backend = Meddling(lambda _, fit: replace(fit, covariance=None), Capabilities(covariance=False))
    bare, full = da.fit_anchored(responses, ANCHOR, backend=backend), da.fit_anchored(responses, ANCHOR)
    sizes = [*MEASURES, "unsigned_effect"]
    pd.testing.assert_frame_equal(bare.item_dif[sizes], full.item_dif[sizes], atol=1e-4)
    assert bare.item_dif[["logit_dif_se", "p_adjusted", "significant"]].isna().all(axis=None)
    assert "No item could be tested" in bare.summary()
    assert json.loads(bare.to_json())["item_dif"][0]["significant"] is None


def test_unseen_items_are_not_compared_and_a_negative_slope_is():
    frame = draw_frame("2pl")
    focal = frame["group"] == "B"
    frame.loc[focal, "q4"], frame.loc[focal, "q5"] = np.nan, 1 - frame["q5"]
    result = da.fit_anchored(read(frame), ANCHOR)
    table = result.item_dif.set_index("item")
    assert list(table.index) == ["q5", "q6", "q7"]
    assert table.loc["q5", "significant"]
    assert list(table.columns[table.isna().any()]) == ["slope_dif", "slope_dif_se"]
    assert result.test_dif["n_items"][0] == 6
    assert result.test_dif.notna().all(axis=None)


def test_an_anchor_of_all_items_leaves_nothing_to_test():
    result = da.fit_anchored(read(draw_frame("2pl")), "q*")
    assert result.item_dif.empty
    assert result.test_dif["unsigned_effect"][0] == pytest.approx(0, abs=1e-12)
    assert "none is left to test" in result.summary()


def test_an_unknown_adjustment_is_refused(responses):
    with pytest.raises(da.DifAnchorError, match="Did you mean 'holm'"):
        da.fit_anchored(responses, "item01", adjust="holms")


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_adjustments_follow_their_definitions(values):
    p = np.array(values)
    holm = [max(min(1, other * (p >= other).sum()) for other in p if other <= own) for own in p]
    for method, expected in {"holm": holm, "bh": stats.false_discovery_control(p)}.items():
        assert adjusted(np.array([np.nan, *p]), method) == pytest.approx([np.nan, *expected], nan_ok=True)
