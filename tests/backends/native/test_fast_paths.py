"""Every shortcut for large data, against the plain computation."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.backend import Constraints
from dif_anchor.fitting import item_errors
from dif_anchor.fitting.guide import Inverted
from dif_anchor.fitting.probing import probed_rows
from dif_anchor.fitting.ties import Ties
from dif_anchor.method.anchoring import anchored_fit
from dif_anchor.method.calibration import calibrate, tie_items, tie_slopes
from dif_anchor.model.covariance import PendingCovariance
from dif_anchor.model.families import family_of
from dif_anchor.model.layout import Layout
from dif_anchor.model.scaling import fit_jacobian, rows_from_curves
from dif_anchor.simulation.scenarios import Scenario

TIES = [
    tie_items([0, 2]),
    tie_items([0, 2, 3], free=[(2, 1)]),
    tie_slopes([1, 2]),
    Constraints(frozenset({0, 1}), frozenset({1}), free_variances=True),
]


def small_layout(model):
    seen = np.ones((3, 5), dtype=bool)
    seen[1, 4] = False
    return Layout(family_of(model), seen, np.array([0, 1, 1, 2, 3, 3, 3, 4]))


def by_differences(function, at):
    """With a last axis for the argument."""
    return np.stack([(function(at + step) - function(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))], axis=-1)


def random_point(ties, layout, rng):
    """Free parameters, and for each sample a gradient and an information by the curves that it saw."""
    roots = rng.normal(size=(*layout.used.shape, 40)) * layout.used[..., None]
    return rng.uniform(0.7, 1.4, ties.size), rng.normal(size=layout.used.shape) * layout.used, roots @ roots.mT


@pytest.mark.parametrize("constraints", TIES)
def test_the_sparse_jacobian_gives_the_derivatives(constraints):
    layout, rng = small_layout("gpcm"), np.random.default_rng(1)
    ties = Ties.of(constraints, layout)
    free, gradients, informations = random_point(ties, layout, rng)
    centre = ties.rows(free)[:, layout.curves]

    def quadratic(at):
        gaps = ties.rows(at)[:, layout.curves] - centre
        return (gaps * (gradients - np.vecdot(informations, gaps[:, None]) / 2)).sum()

    standard, jacobian = ties.standard(free)
    gradient, arrow = ties.pull_back(jacobian, gradients, informations)
    picks = (ties.shape.slots[..., None] == np.arange(ties.size)).astype(float)
    hessian = by_differences(lambda at: by_differences(quadratic, at), free)
    np.testing.assert_allclose(gradient, by_differences(quadratic, free), atol=1e-6)
    np.testing.assert_allclose((picks.mT @ arrow.matrices @ picks).sum(axis=0), -hessian, atol=1e-4)

    of_fit = fit_jacobian(standard, jacobian)
    expected = by_differences(lambda at: rows_from_curves(ties.rows(at), layout), free)
    np.testing.assert_allclose(of_fit @ picks, np.nan_to_num(expected), atol=1e-8)
    first, second = rng.integers(layout.width, size=(2, 30))
    whole = of_fit @ (of_fit @ arrow.matrices).mT
    np.testing.assert_allclose(
        of_fit.sandwich_entries(arrow.matrices, first, second), whole[:, first, second], atol=1e-9
    )


@pytest.mark.parametrize("model", ["gpcm", "pcm", "3pl"])
@pytest.mark.parametrize("constraints", TIES)
def test_the_updated_guide_takes_the_step_of_a_fresh_factorization(model, constraints):
    layout, rng = small_layout(model), np.random.default_rng(2)
    ties = Ties.of(constraints, layout)
    free, gradients, informations = random_point(ties, layout, rng)
    jacobian, gradient = ties.standard(free)[1], rng.normal(size=ties.size)
    fresh = ties.pull_back(jacobian, 0 * gradients, informations)[1].inverse
    updated = Inverted.of(informations, layout).under(ties, jacobian)
    np.testing.assert_allclose(updated(gradient), fresh(gradient), atol=1e-9)


def test_probing_finds_the_inverse_or_gives_up():
    rng = np.random.default_rng(3)
    roots, slots, origin = rng.normal(size=(60, 1200)), np.array([4, 50]), np.zeros(60)
    information = roots @ roots.T
    found = probed_rows(lambda at: -information @ at, origin, origin, lambda gradient: gradient / 1200, slots)
    expected = np.linalg.inv(information)[slots]
    np.testing.assert_allclose(found[:, slots], expected[:, slots], atol=1e-3 * expected.max())
    np.testing.assert_allclose(found, expected, atol=1e-2 * expected.max())
    assert probed_rows(lambda at: information @ at, origin, origin, lambda gradient: gradient, slots) is None


@pytest.fixture
def plainly(monkeypatch):
    """Turns off all that only large models get."""

    def switch():
        monkeypatch.setattr("dif_anchor.fitting.maxima._MANY_CURVES", np.inf)
        monkeypatch.setattr("dif_anchor.fitting.newton._MANY_PARAMETERS", np.inf)

    return switch


def assert_alike(found, expected, names):
    for name in names:
        errors = expected[f"{name}_se"]
        assert (abs(found[name] - expected[name]) <= 0.003 * errors + 1e-9).all()
        np.testing.assert_allclose(found[f"{name}_se"], errors, rtol=0.003, atol=1e-7)


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(n_items=52, persons=400, n_dif=12),
        Scenario("rasch", n_items=52, persons=300, n_dif=12, missing=0.2),
        Scenario("grm", n_items=26, persons=300, n_dif=6),
        Scenario(n_items=80, persons=300, n_groups=3, n_dif=12),
        Scenario(n_items=50, persons=300, n_groups=5, n_dif=12),
        Scenario(n_items=52, persons=400, n_dif=12, schools=True),
        Scenario("grm", n_items=26, persons=400, n_dif=6, missing=0.2, schools=True),
    ],
)
def test_a_long_test_gives_the_answers_of_plain_fits(scenario, plainly):
    responses, options = scenario.draw(np.random.default_rng(4)), {"model": scenario.model, "intercept_threshold": 0.8}
    pending = calibrate(responses, scenario.model, "native").fit(tie_items([0, 1, 2]), errors=True).covariance
    assert isinstance(pending, PendingCovariance)
    fast = da.analyze(responses, **options)
    plainly()
    plain = da.analyze(responses, **options)
    assert fast.clusters == plain.clusters
    assert_alike(fast.estimates, plain.estimates, ["mean_difference", "variance_ratio"])
    assert_alike(fast.parameters, plain.parameters, ["slope", "intercept", "d", "difficulty"])


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(n_items=100, persons=2000, n_groups=3, n_dif=12),
        Scenario("rasch", n_items=100, persons=2000, n_dif=12, missing=0.2),
        Scenario("gpcm", n_items=60, persons=2000, n_dif=6),
    ],
)
def test_probed_item_errors_are_the_exact_ones_or_give_way_to_them(scenario, monkeypatch):
    monkeypatch.setattr(item_errors, "_FEWEST_CURVES", 0)
    monkeypatch.setattr(item_errors, "_CURVES_PER_PROBE", 1)
    # Tests as short as these would often give way.
    monkeypatch.setattr(item_errors, "_TOLERANCE", 4e-3)
    calibration = calibrate(scenario.draw(np.random.default_rng(7)), scenario.model, "native")
    pending = calibration.fit(tie_items([6, 7]), errors=True).covariance
    columns = np.flatnonzero(pending.whole().variances[0, :-2] > 0)
    sds = np.sqrt(pending.whole().variances)
    for others in (columns, np.roll(columns, calibration.layout.n_items)):
        exact = pending.whole().entries(columns, others)
        gaps = (pending.entries(columns, others) - exact) / (sds[:, columns] * sds[:, others])
        assert 1e-9 < np.abs(gaps).max() < item_errors._TOLERANCE
    monkeypatch.setattr(item_errors, "_TOLERANCE", 0)
    np.testing.assert_array_equal(replace(pending.entries)(columns, others), exact)


def test_errors_that_wait_are_pickled_and_saved_without_any_person(tmp_path):
    result = da.analyze(Scenario(n_items=52, persons=300).draw(np.random.default_rng(5)), n_slope_clusters=1)
    pickled = pickle.dumps(result)
    assert b"dif_anchor_native" not in pickled
    assert b"Sample" not in pickled
    result.save(tmp_path / "result.json")
    for other in pickle.loads(pickled), da.load(tmp_path / "result.json"):
        pd.testing.assert_frame_equal(other.parameters, result.parameters)


@pytest.mark.parametrize("schools", [False, True])
def test_one_item_moves_the_covariance_alike_in_part_and_in_whole(schools):
    responses = Scenario(n_items=30, persons=200, n_groups=6, schools=schools).draw(np.random.default_rng(6))
    calibration = calibrate(responses, "2pl", "native")
    fast = anchored_fit(calibration, (7,))
    plain = replace(fast, covariance=fast.covariance.whole())
    assert isinstance(fast.covariance, PendingCovariance)
    first, second = np.triu_indices(calibration.layout.width)
    np.testing.assert_allclose(fast.covariances(first, second), plain.covariance.within[:, first, second], atol=1e-10)
    np.testing.assert_allclose(fast.moment_covariance, plain.moment_covariance, atol=1e-12)
