"""What no R package checks: the 2PL forms, purification, sample designs and degenerate estimates."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime, minimize

from dif_anchor.analyses.rivals import selection
from dif_anchor.analyses.rivals.alignment import alignment
from dif_anchor.analyses.rivals.regularization import lasso_path, regularization, regularization_path
from dif_anchor.analyses.rivals.selection import (
    ItemTests,
    NoAnswerError,
    Separate,
    against_the_rest,
    link,
    pairwise_tests,
    residuals,
    wald_tests,
)
from tests.analyses.rivals.estimates import positions, shifted, with_dif, without_dif

seeds, sizes = st.integers(0, 10_000), st.integers(3, 12)


def anchors(separate):
    pairs = pairwise_tests(separate)
    return {
        "all_other": selection.all_other(separate),
        "purification": selection.purification(separate),
        "single_anchor": selection.single_anchor(pairs),
        "forward": selection.forward(separate, pairs, "mtt"),
        "gini": selection.gini(separate, pairs),
        "regularization": regularization(separate),
    }


def moved(separate, parameters):
    return replace(separate, parameters=parameters.reshape(4, -1))


@given(seeds, sizes)
def test_without_dif_every_link_is_the_truth(seed, n_items):
    separate = without_dif(np.random.default_rng(seed), n_items, mean=0.6, sd=1.3)
    links = link(separate, np.tri(n_items, dtype=bool))
    assert_allclose(links.means, 0.6)
    assert_allclose(links.sds, 1.3)
    assert_allclose(residuals(separate, links), 0, atol=1e-12)
    assert_allclose(alignment(separate), [0.6, 1.3], atol=1e-6)
    assert not selection.gini_indices(separate).any()
    assert all(anchors(separate)[name].all() for name in ("all_other", "purification", "regularization"))


@pytest.mark.parametrize("item", [0, 1])
def test_wald_statistic_is_the_numerical_delta_methods(item):
    separate, sets = with_dif(1, 6), np.array([[True, False, True, True, False, False]])

    def gaps(parameters):
        own = moved(separate, parameters)
        return residuals(own, link(own, sets))[0, item]

    at = separate.parameters.ravel()
    jacobian = approx_fprime(at, gaps)
    statistic = gaps(at) @ np.linalg.solve(jacobian @ separate.covariance @ jacobian.T, gaps(at))
    tests = wald_tests(separate, sets)
    assert tests.sizes[0, item] ** 2 == pytest.approx(statistic, rel=1e-5)
    assert tests.p_values[0, item] == pytest.approx(stats.chi2.sf(statistic, 2), rel=1e-4)


def test_p_values_are_uniform_when_the_covariance_is_estimated_from_few_units():
    rng, p_values = np.random.default_rng(0), []
    truth = without_dif(rng, 4, error=0.01)
    root = np.linalg.cholesky(truth.covariance)
    for _ in range(1000):
        error, *deviations = rng.normal(size=(6, 16)) @ root.T
        drawn = moved(truth, truth.parameters.ravel() + error)
        drawn = replace(drawn, covariance=np.transpose(deviations) @ deviations / 5, design_df=5)
        p_values.append(wald_tests(drawn, np.array([[False, True, True, True]])).p_values[0, 0])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_batches_change_nothing(monkeypatch):
    separate = with_dif(2, 7)
    whole = pairwise_tests(separate).sizes
    monkeypatch.setattr(selection, "_BATCH_CELLS", 20)
    assert_allclose(pairwise_tests(separate).sizes, whole)


def test_an_anchors_only_member_has_no_test():
    tests = against_the_rest(shifted([0, 0.1, 1]), np.array([True, False, False]))
    assert_allclose(tests.sizes, [np.nan, 0.1 / np.sqrt(0.02), 1 / np.sqrt(0.02)])
    assert tests.passed.tolist() == [True, True, False]


def test_purification_takes_back_what_dif_items_had_pushed_out():
    separate = shifted([-0.1, -0.05, 0, 0, 0.05, 0.1, 0.7, 0.9])
    assert positions(selection.all_other(separate)) == [4, 5]
    assert positions(selection.purification(separate)) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("rounds", "kept"),
    [
        ([{0, 1}, {1, 2, 3}, {2, 3, 4}, {0, 2, 3}, {1, 2, 3}], [2, 3]),
        ([{0, 1}, set(range(8))], [0, 1]),
        ([{0, 1}, set()], []),
        ([{bit for bit in range(8) if number >> bit & 1} for number in range(1, 51)], [4, 5]),
    ],
    ids=["cycle", "back to all", "empty", "round limit"],
)
def test_how_purification_ends(rounds, kept, monkeypatch):
    script = (ItemTests(np.zeros(8), np.isin(np.arange(8), list(each)) * 1.0) for each in rounds)
    monkeypatch.setattr(selection, "against_the_rest", lambda *_: next(script))
    assert positions(selection.purification(shifted(np.zeros(8)))) == kept
    assert next(script, None) is None


@given(seeds, sizes, st.floats(0.05, 0.9))
def test_lasso_path_frees_what_a_general_optimiser_frees(seed, n, share):
    rng = np.random.default_rng(seed)
    # Correlated and singular, so that entries also leave the path again.
    design = rng.normal(size=(n - 1, n)) + rng.normal(size=(n - 1, 1))
    design /= np.linalg.norm(design, axis=0)
    precision, values = design.T @ design, rng.normal(size=n)
    penalty = share * np.abs(precision @ values).max()

    def loss(parts):
        gaps = values - parts[:n] + parts[n:]
        pull = precision @ gaps
        return gaps @ pull / 2 + penalty * parts.sum(), penalty + np.concatenate([-pull, pull])

    parts = minimize(loss, np.zeros(2 * n), jac=True, bounds=[(0, None)] * 2 * n, tol=1e-14).x
    ((free, misfit),) = lasso_path(precision, values, np.array([penalty]))
    assert positions(free) == positions(np.abs(parts[:n] - parts[n:]) > 1e-6)
    left = design @ values - design[:, free] @ np.linalg.lstsq(design[:, free], design @ values)[0]
    assert misfit == pytest.approx(left @ left, abs=1e-8)


def test_lasso_misfit_with_nothing_free_is_the_wald_statistic_of_no_dif():
    separate = with_dif(3, 5)

    def contrasts(parameters):
        links = link(moved(separate, parameters), np.eye(5, dtype=bool))
        return np.diff([links.means, np.log(links.sds)]).ravel()

    at = separate.parameters.ravel()
    jacobian = approx_fprime(at, contrasts)
    statistic = contrasts(at) @ np.linalg.solve(jacobian @ separate.covariance @ jacobian.T, contrasts(at))
    assert regularization_path(separate).bics[0] == pytest.approx(statistic, rel=1e-5)
    assert regularization_path(replace(separate, design_df=14)).bics[0] == pytest.approx(statistic / 2, rel=1e-5)


def test_clear_dif_of_either_kind_is_kept_out_of_every_anchor():
    separate = without_dif(np.random.default_rng(4), 12, error=0.02)
    separate.parameters[2, 0] *= 1.8
    separate.parameters[3, 1] += 1
    found = anchors(separate)
    assert not any(anchor[:2].any() for anchor in found.values())
    assert positions(found["regularization"]) == list(range(2, 12))


@given(seeds, sizes)
def test_order_of_items_changes_no_answer(seed, n_items):
    separate, order = with_dif(seed, n_items), np.random.default_rng(seed).permutation(n_items)
    cells = np.arange(4 * n_items).reshape(4, -1)[:, order].ravel()
    shuffled = Separate(separate.parameters[:, order], separate.covariance[np.ix_(cells, cells)], separate.persons)
    expected = {name: positions(anchor[order]) for name, anchor in anchors(separate).items()}
    assert {name: positions(anchor) for name, anchor in anchors(shuffled).items()} == expected
    assert_allclose(alignment(shuffled), alignment(separate), atol=1e-5)


@pytest.mark.parametrize("shifts", [[0, 0, 0, 0], [0, 0, 0, 1, 1], [-1, 0, 0, 0, 1]])
def test_exact_ties_go_to_the_first_item(shifts):
    found = anchors(shifted(shifts))
    assert positions(found["single_anchor"]) == positions(found["gini"]) == [shifts.index(0)]
    assert positions(found["regularization"]) == positions(np.equal(shifts, 0))


@pytest.mark.parametrize("method", [pairwise_tests, regularization])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"covariance": None}, "no standard errors"),
        ({"covariance": np.zeros((16, 16))}, "singular"),
        ({"design_df": 1}, "degrees of freedom"),
    ],
)
def test_unusable_covariances_give_no_answer(method, change, reason):
    with pytest.raises(NoAnswerError, match=reason):
        method(replace(with_dif(0, 4), **change))
