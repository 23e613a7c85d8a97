"""Everything that the compact forms do must equal plain algebra on the whole matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag

from dif_anchor.backend import Covariance
from dif_anchor.fitting.arrow import Arrow, Shape
from dif_anchor.model.covariance import SparseMap

SEEDS, GROUPS, RANKS = st.integers(0, 10_000), st.integers(1, 5), st.integers(0, 6)


def example(rng, n_groups, rank, width=4):
    roots, factor = rng.normal(size=(n_groups, width, 2 * width)), rng.normal(size=(n_groups, width, rank))
    flat = factor.reshape(n_groups * width, rank)
    return Covariance(roots @ roots.mT, factor * 4, factor / 4), block_diag(*roots @ roots.mT) + flat @ flat.T


@given(SEEDS, GROUPS, RANKS)
def test_parts_products_and_distances(seed, n_groups, rank):
    rng = np.random.default_rng(seed)
    (compact, whole), (meat, whole_meat) = example(rng, n_groups, rank), example(rng, n_groups, 6 - rank)
    own, of_reference = rng.normal(size=(2, n_groups, 3, 4))
    jacobian, gaps = block_diag(*own), rng.normal(size=(n_groups, 4))
    jacobian[:, :4] += of_reference.reshape(-1, 4)
    columns, pulls, shift = np.array([3, 1]), rng.normal(size=(n_groups, 4, 2)), np.eye(len(whole))
    shift[:, columns] += pulls.reshape(-1, 2)
    for form in (compact, Covariance.of(whole, n_groups)):
        np.testing.assert_allclose(form, whole, atol=1e-9)
        np.testing.assert_allclose(form.within[-1], whole[-4:, -4:], atol=1e-9)
        np.testing.assert_allclose(form.with_reference(2).ravel(), whole[2], atol=1e-9)
        expected = (jacobian @ whole @ jacobian.T)[3:, 3:]
        np.testing.assert_allclose(form.of_contrasts(own, of_reference), expected, atol=1e-8)
        np.testing.assert_allclose(form.following(columns, pulls), shift @ whole @ shift.T, atol=1e-8)
        np.testing.assert_allclose(form.around(meat), whole @ whole_meat @ whole, atol=1e-7)
        assert form.distance(gaps) == pytest.approx(gaps.ravel() @ np.linalg.solve(whole, gaps.ravel()))


def test_too_few_replicates_give_no_distance():
    deviations = np.random.default_rng(0).normal(size=(7, 2, 4))
    assert np.isnan(Covariance.summed(deviations).distance(np.ones((2, 4))))
    assert np.isnan(Covariance.summed(np.tile(deviations, (2, 1, 1))).distance(np.ones((2, 4))))


def test_draws_have_the_covariance():
    rng = np.random.default_rng(0)
    compact, whole = example(rng, 3, 2)
    errors = np.sqrt(np.outer(whole.diagonal(), whole.diagonal()))
    for form in (compact, Covariance.of(whole, 3)):
        assert (np.abs(np.cov(form.draw(rng, 40_000).reshape(40_000, -1).T) - whole) / errors).max() < 0.025


@given(SEEDS, st.integers(2, 5), st.integers(0, 5))
def test_elimination_by_blocks_solves_and_inverts(seed, n_samples, n_shared):
    rng = np.random.default_rng(seed)
    names = np.arange(n_samples * 5).reshape(n_samples, 5)
    names[:, :n_shared] = names[0, :n_shared]
    free = rng.random(names.shape) < 0.85
    free[0, 0] = True
    slots = np.where(free, np.searchsorted(np.unique(names[free]), names), -1)
    picks = (slots.reshape(-1, 1) == np.arange(slots.max() + 1)).astype(float)
    matrices, gradient = example(rng, n_samples, 0, 5)[0].blocks, rng.normal(size=picks.shape[1])
    expected = np.linalg.inv(picks.T @ block_diag(*matrices) @ picks)
    shape = Shape(slots, len(gradient))
    np.testing.assert_allclose(Arrow(shape, matrices).inverse(gradient), expected @ gradient, atol=1e-9)
    np.testing.assert_allclose(Arrow(shape, matrices).inverse.covariance(), picks @ expected @ picks.T, atol=1e-9)
    assert Arrow(shape, -matrices).inverse is None


@pytest.mark.parametrize("shape", [(5, 7), (3, 5, 7)])
@pytest.mark.parametrize("n_columns", [0, 4])
def test_a_sparse_map_multiplies_like_its_matrices(shape, n_columns):
    rng = np.random.default_rng(0)
    matrices, other = rng.normal(size=shape) * (rng.random(shape) < 0.3), rng.normal(size=(3, 7, n_columns))
    np.testing.assert_allclose(SparseMap.of(matrices) @ other, matrices @ other, atol=1e-14)
