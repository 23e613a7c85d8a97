"""Fits, points and booklets that go together give what each gives alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dif_anchor as da
from dif_anchor.fitting.lockstep import Lockstep
from dif_anchor.fitting.objective import JointObjective
from dif_anchor.method.calibration import calibrate, tie_items, tie_slopes
from dif_anchor.simulation.drawing import answer, in_booklets, with_gaps
from dif_anchor.simulation.scenarios import Scenario, items_of
from dif_anchor_native import GroupLikelihood
from tests.support import plain_log_likelihood

TIES = [tie_items(range(10)), tie_slopes(range(10)), tie_items([0, 1]), tie_items([2, 3, 9]), tie_slopes([4, 5])]


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(n_items=10, persons=400, n_dif=4),
        Scenario(n_items=10, persons=600, n_dif=4, missing=0.03),
        Scenario(n_items=10, persons=300, n_dif=4, n_groups=5),
        Scenario("rasch", n_items=10, persons=300, n_dif=4),
        Scenario("gpcm", n_items=10, persons=300, n_dif=4),
        Scenario("grm", n_items=10, persons=300, n_dif=4, schools=True),
    ],
)
def test_expected_fits_share_their_evaluations_and_end_on_the_same_bits(scenario, monkeypatch):
    responses, sizes, of_each = scenario.draw(np.random.default_rng(1)), [], JointObjective.of_each

    def counting(self, many, *others):
        sizes.append(len(many))
        return of_each(self, many, *others)

    monkeypatch.setattr(JointObjective, "of_each", counting)
    alone = [calibrate(responses, scenario.model, "native").fit(ties, errors=True) for ties in TIES]
    assert max(sizes) == 1
    calibration = calibrate(responses, scenario.model, "native")
    calibration.expect(TIES, errors=True)
    for ties, expected in reversed(list(zip(TIES, alone, strict=True))):
        fit = calibration.fit(ties, errors=True)
        assert fit.log_likelihood == expected.log_likelihood
        assert np.array_equal(fit.parameters, expected.parameters)
        assert np.array_equal(fit.covariance, expected.covariance)
    assert max(sizes) > 2


def test_a_search_that_leaves_the_bounds_does_not_disturb_its_company():
    calibration = calibrate(Scenario(n_items=10, persons=300).draw(np.random.default_rng(2)), "2pl", "native")
    search = calibration.fitter._search
    ties, maximum, _ = search.solve(tie_items([0, 1]), information=False)
    objective, sd = search.objective, ties.moment_slots[1, 1]
    for impossible in -1.0, 1e3:
        astray = maximum.location.copy()
        astray[sd] = impossible
        lost, kept = objective.of_each([ties, ties], [astray, maximum.location], True)
        assert lost.value == -np.inf
        assert np.array_equal(kept.information.matrices, objective(ties, maximum.location, True).information.matrices)


@given(st.lists(st.lists(st.integers(0, 2), max_size=5), min_size=1, max_size=7), st.integers(1, 4), st.randoms())
def test_every_search_gets_its_own_answers_in_any_order_and_only_so_many_run(plans, most, random):
    def search(key):
        answers = []
        for step, kind in enumerate(plans[key]):
            answers.append((yield step, kind))
        return answers

    def evaluate(keys, steps, kind):
        assert len(keys) <= most + 1
        return [(key, step, kind) for key, step in zip(keys, steps, strict=True)]

    lockstep, keys = Lockstep(most), list(range(len(plans)))
    lockstep.expect(keys[1:])
    random.shuffle(keys)
    for key in keys:
        end = lockstep.end_of(key, lambda wanted: [(each, search(each)) for each in wanted], evaluate)
        assert end == [(key, step, kind) for step, kind in enumerate(plans[key])]


def booklets_of_unequal_size(model, seed):
    rng = np.random.default_rng(seed)
    categories = [2] * 29 if model == "2pl" else rng.integers(2, 5, 29)
    items = items_of(rng, model, categories)
    drawn = in_booklets(answer(rng, items, rng.normal(size=1500)))[rng.random(1500) < 0.85]
    drawn[:60] = with_gaps(rng, drawn[:60], 0.2)
    owners = np.arange(29).repeat(np.subtract(categories, 1))
    curves = np.append(rng.uniform(0.5, 2, 29), rng.normal(size=len(owners)))
    return np.nan_to_num(drawn, nan=-1).astype(np.int8), owners, curves, rng.uniform(0.5, 2, len(drawn))


@settings(max_examples=10)
@given(st.sampled_from(["2pl", "gpcm"]), st.integers(0, 10_000))
def test_stacked_booklets_give_what_each_gives(model, seed):
    scores, owners, curves, weights = booklets_of_unequal_size(model, seed)
    stacked = GroupLikelihood(scores, model, owners).reweighted(weights)
    assert max(len(stack.booklets) for stack in stacked._stacks) > 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dif_anchor_native.complete._FILLED", 2)
        apart = GroupLikelihood(scores, model, owners, weights)
    assert max(len(stack.booklets) for stack in apart._stacks) == 1
    for found, expected in zip(stacked(curves, True), apart(curves, True), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    np.testing.assert_allclose(stacked.roughly(curves).information, apart.roughly(curves).information, atol=1e-9)


@pytest.mark.parametrize("model", ["2pl", "gpcm"])
def test_points_on_different_grids_and_an_impossible_one_go_together(model):
    scores, owners, curves, _ = booklets_of_unequal_size(model, 3)
    likelihood, rows = GroupLikelihood(scores, model, owners), np.outer([1, 1.001, 1.7, 100, 0.999], curves)
    for point, row in zip(likelihood.at_each(rows, True), rows, strict=True):
        for found, expected in zip(point, likelihood(row, True), strict=True):
            assert np.array_equal(found, expected)


@pytest.mark.parametrize(("n_items", "slope"), [(400, 1.5), (1000, 2.0), (300, 9.0)])
def test_a_long_test_neither_overflows_nor_loses_its_extreme_persons(n_items, slope):
    rng = np.random.default_rng(4)
    slopes, intercepts = slope * rng.uniform(0.7, 1.3, n_items), slope * rng.normal(size=n_items)
    traits = np.append(rng.normal(size=40), [-3.5, 3.5])
    scores = (rng.logistic(size=(42, n_items)) < np.outer(traits, slopes) - intercepts).astype(np.int8)
    likelihood, curves = GroupLikelihood(scores), np.append(slopes, -intercepts)
    point, direction = likelihood(curves, True), 1e-6 * rng.normal(size=2 * n_items)
    assert point.value == pytest.approx(plain_log_likelihood(scores, slopes, intercepts), abs=1e-4)
    fall = likelihood(curves - direction, False).gradient - likelihood(curves + direction, False).gradient
    np.testing.assert_allclose(point.information @ direction, fall / 2, atol=1e-10)


def test_many_groups_reach_the_same_global_models_by_either_guide(monkeypatch):
    responses = Scenario(n_items=12, persons=300, n_groups=6, n_dif=5).draw(np.random.default_rng(5))
    rough = da.analyze(responses).parameters
    monkeypatch.setattr("dif_anchor.fitting.search._MANY_GROUPS", np.inf)
    plain = da.analyze(responses).parameters
    for name in "slope", "intercept":
        assert (abs(rough[name] - plain[name]) <= 0.001 * plain[f"{name}_se"] + 1e-12).all()
        np.testing.assert_allclose(rough[f"{name}_se"], plain[f"{name}_se"], rtol=0.001, atol=1e-9)
