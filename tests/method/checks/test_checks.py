import pickle

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.method.calibration import calibrate
from dif_anchor.method.checks import checking, evidence
from dif_anchor.method.checks.thinning import thinned
from dif_anchor.simulation import misfits
from dif_anchor.simulation.drawing import (
    TrueContinuousItem,
    TrueItem,
    answer,
    answer_in_groups,
    as_frame,
    in_booklets,
    in_schools,
    random_items,
    with_gaps,
)
from tests.needs_r import rscript


def drawn(scenario, *sizes, seed=1, **keywords):
    return scenario(np.random.default_rng(seed), *sizes, **keywords)


def checks(responses, model="2pl"):
    return {check.name: check for check in checking.checks_of(calibrate(responses, model, "native", errors=False))}


def failed(responses, model="2pl"):
    return [name for name, check in checks(responses, model).items() if check.failed]


MISFITS = {
    "guessing": (misfits.guessing, (1500, 20), "2pl"),
    "floor": (misfits.floor, (600, 8), "grm"),
    "skew": (misfits.skew, (1000, 16), "2pl"),
    "dimensions": (misfits.scales, (800, 12), "2pl"),
    "curve": (misfits.inverted_u, (1200, 8), "2pl"),
}


@pytest.mark.parametrize("name", MISFITS)
@pytest.mark.parametrize("awkward", [False, True])
def test_each_misfit_fails_its_own_check_and_no_other(name, awkward):
    scenario, sizes, model = MISFITS[name]
    data, keywords, rng = drawn(scenario, *sizes), {}, np.random.default_rng(2)
    if awkward:
        items = list(data.frame.filter(like="q"))
        data.frame[items] = with_gaps(rng, data.frame[items].to_numpy(), 0.15)
        data.frame["weight"] = rng.uniform(0.5, 2, len(data.frame))
        keywords = {"weights": "weight"}
    assert failed(data.read(**keywords), model) == [name]


@pytest.mark.parametrize(
    ("model", "n_categories"), [("2pl", 2), ("rasch", 2), ("3pl", 2), ("grm", 5), ("gpcm", 3), ("grm+floor", 3)]
)
def test_dif_is_no_misfit(model, n_categories):
    assert not failed(drawn(misfits.sound, 800, 12, n_categories, n_dif=4).read(), model)


@pytest.mark.parametrize(
    ("name", "model"), [("guessing", "3pl"), ("floor", "grm+floor"), ("skew", "2pl+flexible")], ids=str
)
def test_the_advised_model_passes(name, model):
    scenario, sizes, _ = MISFITS[name]
    assert not failed(drawn(scenario, *sizes).read(), model)


def test_a_skewed_trait_in_all_groups_is_not_taken_for_guessing():
    rng = np.random.default_rng(3)
    items = random_items(rng, [2] * 16)
    groups = {label: (items, rng.exponential(size=1500) - shift) for label, shift in (("A", 1), ("B", 0.3))}
    found = checks(da.read_responses(answer_in_groups(rng, groups), "group"))
    assert found["guessing"].p_value < 1e-10
    assert [name for name, check in found.items() if check.failed] == ["skew"]


def test_guessing_passes_where_the_groups_are_alike():
    rng = np.random.default_rng(4)
    items = [item.with_dif(shift=rng.normal()) for item in random_items(rng, [2] * 20, guessing=0.2)]
    frame = answer_in_groups(rng, {label: (items, rng.normal(size=3000)) for label in "AB"})
    guessing = checks(da.read_responses(frame, "group"))["guessing"]
    assert guessing.p_value < 1e-10
    assert not guessing.failed


@pytest.mark.parametrize("room", [checking._MOST_CELLS, 1])
def test_one_skewed_group_among_many_in_booklets_is_named(room, monkeypatch):
    monkeypatch.setattr(checking, "_MOST_CELLS", room)
    rng = np.random.default_rng(5)
    items = random_items(rng, [3] * 28)
    traits = {label: rng.normal(size=2000) for label in "ABCDE"} | {"F": rng.exponential(size=2000)}
    frame = answer_in_groups(rng, {label: (items, own) for label, own in traits.items()}).set_index("group")
    frame[:] = in_booklets(frame.to_numpy())
    skew = checks(da.read_responses(frame.reset_index(), "group"), "grm")["skew"]
    assert (skew.failed, skew.groups) == (True, ("F",))


def test_the_tests_allow_for_sampling_units():
    """Copies of a person are no further evidence."""
    frame = drawn(misfits.skew, 600, 10).frame.assign(person=range(1200))
    once = checks(da.read_responses(frame, "group", items="q*"))["skew"].p_value
    thrice = checks(da.read_responses(pd.concat([frame] * 3), "group", items="q*", unit="person"))["skew"].p_value
    assert np.log(thrice) == pytest.approx(np.log(once), rel=0.15)


def test_schools_raise_no_alarm():
    rng = np.random.default_rng(6)
    school = np.arange(2000) // 25
    traits, weights = in_schools(rng, school)
    frame = as_frame(answer(rng, random_items(rng, [2] * 15), traits))
    frame = frame.assign(group=school // 40, school=school, weight=weights)
    assert not failed(da.read_responses(frame, "group", unit="school", weights="weight"))


def test_unequal_slopes_under_the_rasch_model_are_no_scales():
    rng = np.random.default_rng(3)
    items = [TrueItem(slope, rng.normal(0, 0.7)) for slope in [0.3, 2.0] * 7]
    frame = answer_in_groups(rng, {label: (items, rng.normal(size=2000)) for label in "AB"})
    assert not checks(da.read_responses(frame, "group"), "rasch")["dimensions"].failed
    assert len(checks(drawn(misfits.scales, 800, 12).read(), "rasch")["dimensions"].scales) == 2


def test_continuous_items_are_checked_for_scales_alone():
    rng = np.random.default_rng(7)
    items = random_items(rng, [2] * 9, TrueContinuousItem)
    traits = rng.normal(size=(800, 3)) + 0.5 * rng.normal(size=(800, 1))
    for columns, n_scales in ((np.arange(9) // 3, 3), (np.zeros(9, int), 0)):
        frame = as_frame(with_gaps(rng, answer(rng, items, traits[:, columns]), 0.1)).assign(group=[1, 2] * 400)
        (check,) = checks(da.read_responses(frame, "group", continuous=True), "linear").values()
        assert check.scales == (("q01", "q02", "q03"), ("q04", "q05", "q06"), ("q07", "q08", "q09"))[:n_scales]


def test_order_reference_and_chunks_change_nothing(monkeypatch):
    frame = drawn(misfits.skew, 150, 45).frame
    plain = checks(da.read_responses(frame, "group"))
    monkeypatch.setattr(evidence, "_KEPT_ANSWERS", 0)
    turned = checks(da.read_responses(frame.iloc[::-1, ::-1], "group", groups=["B", "A"]))
    for name, check in plain.items():
        assert turned[name].failed == check.failed
        assert turned[name].p_value == pytest.approx(check.p_value, rel=1e-3, nan_ok=True)


@pytest.mark.parametrize(("model", "n_categories"), [("2pl", 2), ("3pl", 2), ("grm", 4), ("gpcm", 4)])
def test_the_persons_scores_add_up_to_nothing_at_the_maximum(model, n_categories):
    fitted = calibrate(drawn(misfits.sound, 500, 6, n_categories).read(), model, "native", errors=False)
    source = evidence.SampleEvidence(fitted.responses, 1, fitted.layout, fitted.configural)
    scores = np.hstack([chunk.curve_scores for chunk in source])
    assert np.abs(scores.sum(axis=1)).max() < 0.01
    assert (scores.std(axis=1) > 0.05).all()


def test_the_part_of_a_large_sample_does_not_depend_on_the_order():
    frame = drawn(misfits.skew, 5000, 12).frame
    plain, turned = (thinned(da.read_responses(each, "group")) for each in (frame, frame.iloc[::-1, ::-1]))
    assert plain.persons == {"A": 2000, "B": 2000}
    for one, other in zip(plain.samples, turned.samples, strict=True):
        assert sorted(one.scores.tolist()) == sorted(other.scores[:, ::-1].tolist())
    assert failed(da.read_responses(frame, "group")) == ["skew"]


def test_checks_run_once_when_first_read_and_then_hold_no_responses(monkeypatch):
    runs, run_checks = [], checking.run_checks
    monkeypatch.setattr(checking, "run_checks", lambda *fitted: runs.append(1) or run_checks(*fitted))
    responses = drawn(misfits.sound, 300, 6).read()
    result = da.analyze(responses)
    da.bootstrap(responses, n_resamples=20, seed=1)
    assert not runs
    assert b"Responses" not in pickle.dumps(result)
    assert list(result.checks.index) == ["guessing", "floor", "skew", "dimensions"]
    assert len(runs) == 1


@pytest.mark.r
def test_the_slight_skew_of_many_large_countries_does_not_matter(tmp_path):
    """In PISA 2006 a flexible trait moves no country by half of its standard error."""
    path = tmp_path / "pisa.csv"
    code = (
        'data("data.pisa2006Read", package = "sirt"); d <- data.pisa2006Read;'
        'write.csv(d[grep("^(cnt|R[0-9])", names(d))], commandArgs(TRUE), row.names = FALSE)'
    )
    rscript("-e", code, path)
    skew = checks(da.read_responses(path, "cnt"))["skew"]
    assert skew.p_value < 1e-6
    assert not skew.failed
