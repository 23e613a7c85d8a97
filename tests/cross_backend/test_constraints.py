"""Chains of forms, items tied in some groups, and fixed items: against the truth, and mirt against native."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.backend import CONFIGURAL, Capabilities, Constraints, FixedItem, get_backend
from dif_anchor.cli import main
from dif_anchor.method.calibration import calibrate, tie_slopes
from dif_anchor.simulation.drawing import TrueItem, TruePartialCreditItem, answer_in_groups, random_items
from tests.support import has_note

MEANS = {"A": 0.0, "B": 0.5, "C": 1.0, "D": 1.4}
FORMS = {"A": range(6), "B": range(2, 9), "C": range(6, 13), "D": range(9, 15)}
SHARED = [f"q{item:02}" for item in range(3, 14)]
FREE = [("q03", "B"), ("q13", "D")]


def items_of(model):
    sizes = [2] * 15 if model in ("2pl", "rasch") else [2, 3, 2] * 5
    kind = TruePartialCreditItem if model == "gpcm" else TrueItem
    return random_items(np.random.default_rng(4), sizes, kind, unit_slopes=model == "rasch")


def frame_of(model, forms=FORMS, size=1000):
    """Each cell of FREE is harder by a logit."""
    rng, groups = np.random.default_rng(5), {}
    for group, mean in MEANS.items():
        own = [item.with_dif(1.0 * ((f"q{at + 1:02}", group) in FREE)) for at, item in enumerate(items_of(model))]
        groups[group] = own, rng.normal(mean, size=size)
    frame = answer_in_groups(rng, groups)
    for group, form in forms.items():
        frame.loc[frame["group"] == group, [f"q{at + 1:02}" for at in range(15) if at not in form]] = np.nan
    return frame


def read(model, forms=FORMS, **reading):
    return da.read_responses(frame_of(model, forms), group="group", **reading)


def bank(model, sign=1):
    """The first ten items at their true values, on a scale whose origin is 0.3 lower."""
    items = enumerate(items_of(model)[:10])
    fixed = tuple(FixedItem(at, sign * item.slope, tuple(item.intercepts + 0.3 * item.slope)) for at, item in items)
    tied, apart = frozenset({10, 11}), frozenset({(2, frozenset({1}))})
    return Constraints(tied, tied, True, True, apart=apart, fixed=fixed, free_reference=True)


@pytest.mark.parametrize("model", ["2pl", "rasch", "gpcm", "grm"])
def test_a_chain_of_forms_recovers_every_mean_and_each_drift(model):
    result = da.fit_anchored(read(model), SHARED, free=FREE, model=model)
    found = result.estimates
    assert (abs(found["mean_difference"] - [0.5, 1.0, 1.4]) < 3 * found["mean_difference_se"]).all()
    assert found["mean_difference_se"].is_monotonic_increasing
    drift = result.item_dif
    assert drift[["item", "group", "reference"]].to_numpy().tolist() == [["q03", "B", "A"], ["q13", "D", "C"]]
    assert (abs(drift["intercept_dif"] - 1) < 3 * drift["intercept_dif_se"]).all()


def test_an_item_that_is_free_in_one_group_still_ties_the_others(tmp_path):
    result = da.fit_anchored(read("2pl", {}), "q*", free=[*FREE, ("q05", "A")])
    distinct = result.parameters.groupby("item")["intercept"].agg(lambda own: own.round(8).nunique())
    assert distinct[distinct > 1].to_dict() == {"q03": 2, "q05": 2, "q13": 2}
    assert result.record.fit.n_parameters == 2 * (15 + 3 + 3)
    rows = result.item_dif[["item", "group", "reference", "significant"]].to_numpy().tolist()
    assert rows == [["q05", "A", "B", False], ["q03", "B", "A", True], ["q13", "D", "A", True]]
    assert "q03 in B, q05 in A and q13 in D" in " ".join(str(result.summary()).split())
    result.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(da.load(tmp_path / "fit.json").item_dif, result.item_dif, rtol=1e-9)


def test_the_command_frees_cells_as_the_call_does(tmp_path):
    frame_of("2pl", {}).to_csv(tmp_path / "forms.csv", index=False)
    options = "--group", "group", "--anchor", "q*", "--free", *FREE[0], "--free", *FREE[1]
    done = CliRunner().invoke(main, ["anchor", str(tmp_path / "forms.csv"), *options])
    assert "parameters of their own: q03 in B and q13 in D." in " ".join(done.stdout.split())


def test_a_reverse_keyed_link_keeps_the_far_end_of_a_chain_on_the_scale():
    """Most of the last form is reversed, so that on its own it would point the other way."""
    plain = calibrate(read("2pl"), "2pl", "native").configural
    turned = calibrate(read("2pl", reverse=["q10", "q11", "q14", "q15"]), "2pl", "native").configural
    np.testing.assert_allclose(turned.slopes[:, 11], plain.slopes[:, 11], atol=1e-3)


def test_the_global_tests_tie_each_item_across_the_groups_that_saw_it():
    result = da.analyze(read("2pl", {"A": range(10)}))
    assert list(result.invariance["df"][1:]) == [10 * 3 + 5 * 2 - 3, 2 * (10 * 3 + 5 * 2 - 3)]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("groups", [["A", "B", "C", "D"], ["A", "B"]])
def test_fixed_items_put_every_group_on_their_scale(sign, groups):
    responses = read("gpcm", {}, groups=groups)
    fit = calibrate(responses, "gpcm", "native").fit(bank("gpcm", sign), errors=True)
    errors = np.sqrt(fit.factored_covariance.within[:, -2, -2])
    assert (abs(sign * fit.means - 0.3 - [MEANS[group] for group in groups]) < 3 * errors).all()
    assert fit.slopes[0, :10].tolist() == pytest.approx([each.slope for each in bank("gpcm", sign).fixed])


@pytest.mark.r
@pytest.mark.parametrize(("model", "fixed"), [("2pl", False), ("rasch", True), ("gpcm", True)])
def test_mirt_agrees_with_native(model, fixed):
    responses = da.read_responses(frame_of(model, size=500), group="group", groups=["A", "B", "C"])
    ties = bank(model) if fixed else replace(bank(model), fixed=(), free_reference=False)
    if not fixed:
        ties = replace(ties, slopes=frozenset(range(2, 9)), intercepts=frozenset(range(2, 9)))
    native, mirt = (calibrate(responses, model, name, configural_errors=False) for name in ("native", "mirt"))
    ours, theirs = native.fit(ties, errors=True), mirt.fit(ties, errors=True)
    errors = np.sqrt(np.asarray(ours.covariance).diagonal())
    assert (np.abs(np.nan_to_num(ours.parameters - theirs.parameters)).ravel() <= 0.02 * errors + 1e-9).all()
    np.testing.assert_allclose(np.sqrt(np.asarray(theirs.covariance).diagonal()), errors, rtol=0.02, atol=1e-9)
    assert theirs.log_likelihood == pytest.approx(ours.log_likelihood, abs=0.01)


def test_what_nothing_connects_is_refused_with_its_parts():
    with pytest.raises(da.DifAnchorError, match=r"2 parts .*part 1: A \(q01.* and B .*; part 2: C \(q10.* and D "):
        da.fit_anchored(read("2pl", FORMS | {"C": range(9, 13)}), SHARED)
    with pytest.raises(da.DifAnchorError, match=r"anchor does not link .*part 1: A and B; part 2: C and D"):
        da.fit_anchored(read("2pl"), ["q04", "q07", "q11"], free=[("q07", "C")])


def test_an_item_that_falls_in_one_group_of_a_chain_is_refused_by_that_cause():
    frame = frame_of("2pl")
    frame.loc[frame["group"] == "C", "q08"] = 1 - frame["q08"]
    responses = da.read_responses(frame, group="group")
    with pytest.raises(da.DifAnchorError, match=r"q08 cannot be an anchor item, as its slope is not positive in C\."):
        da.fit_anchored(responses, SHARED)
    result = da.fit_anchored(responses, "q*", free=[("q08", "C")])
    assert has_note(result, "Left q01, q02, q08, q14 and q15 out of the anchor")


def test_one_group_alone_is_placed_on_the_scale_of_fixed_items():
    responses = read("2pl", {})
    alone = replace(responses, samples=responses.samples[2:3])
    ties = replace(bank("2pl"), slopes=frozenset(), intercepts=frozenset(), apart=frozenset())
    fit = get_backend("native").prepare(alone, "2pl").fit(ties, covariance=True)
    assert fit.converged
    assert abs(fit.means[0] - 0.3 - MEANS["C"]) < 3 * np.asarray(fit.covariance)[-2, -2] ** 0.5 < 0.2


@pytest.mark.r
def test_mirt_searches_again_from_a_restricted_fit():
    """From a mirror image of the metric model it must reach the mirror image of its first configural fit."""
    fitter = get_backend("mirt").prepare(read("2pl", {}, groups=["A", "B"], items="q0[1-6]"), "2pl")
    first, metric = (fitter.fit(ties, covariance=False) for ties in (CONFIGURAL, tie_slopes(range(6))))
    fitter.search_from(replace(metric, slopes=-metric.slopes), CONFIGURAL)
    np.testing.assert_allclose(fitter.fit(CONFIGURAL, covariance=False).slopes, -first.slopes, atol=1e-3)


@pytest.mark.parametrize(
    ("free", "complaint"),
    [(["q03", "B"], "takes pairs"), ([("q03", "Z")], "no group 'Z'"), ([("r1", "B")], "no item to free 'r1'")],
)
def test_a_mistake_in_free_is_named(free, complaint):
    with pytest.raises(da.DifAnchorError, match=complaint):
        da.fit_anchored(read("2pl"), SHARED, free=free)


def test_a_backend_that_does_not_declare_a_kind_of_constraint_never_gets_it():
    able = Capabilities(many_groups=True)
    plain = SimpleNamespace(name="plain", version="1", capabilities=able, prepare=get_backend("native").prepare)
    assert da.fit_anchored(read("2pl"), SHARED, free=FREE, backend=plain).anchor == tuple(SHARED[1:-1])
    with pytest.raises(da.DifAnchorError, match="'plain' does not support items that are tied in only some groups"):
        da.fit_anchored(read("2pl", {}), SHARED, free=FREE, backend=plain)
    with pytest.raises(da.DifAnchorError, match="fixed items"):
        calibrate(read("2pl"), "2pl", plain).fit(bank("2pl"), errors=False)
