from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigvalsh

from dif_anchor.model.posterior import Square
from dif_anchor_native import GroupLikelihood
from tests.support import draw_scores, plain_log_likelihood


def example(layout, n_items=9, persons=700, seed=0):
    rng = np.random.default_rng(seed)
    slopes, intercepts = rng.uniform(0.5, 2, n_items), rng.normal(size=n_items)
    scores = draw_scores(rng, slopes, intercepts, persons, missing={"gaps": 0.2, "sparse": 0.7}.get(layout, 0))
    if layout == "booklets":
        scores[: persons // 3, :3] = scores[persons // 3 : -40, -3:] = -1
        scores[-20:, 5] = -1
    return scores, np.concatenate([slopes, -intercepts]) + rng.normal(0, 0.1, 2 * n_items)


@pytest.mark.parametrize(
    ("layout", "n_items", "persons"),
    [
        ("complete", 9, 700),
        ("complete", 16, 4000),
        ("gaps", 9, 700),
        ("gaps", 14, 5000),
        ("sparse", 9, 700),
        ("booklets", 14, 900),
    ],
)
def test_gradient_and_hessian_match_finite_differences(layout, n_items, persons):
    scores, curves = example(layout, n_items, persons)
    likelihood, step = GroupLikelihood(scores), 1e-5
    point = likelihood(curves, True)
    pairs = [
        (likelihood(curves + move, False), likelihood(curves - move, False)) for move in step * np.eye(len(curves))
    ]
    np.testing.assert_allclose(point.gradient, [(up.value - down.value) / (2 * step) for up, down in pairs], atol=1e-5)
    hessian = np.array([(up.gradient - down.gradient) / (2 * step) for up, down in pairs])
    np.testing.assert_allclose(point.information, -hessian, atol=1e-5)


@given(st.sampled_from(["complete", "gaps", "sparse", "booklets"]), st.integers(7, 70), st.integers(0, 10_000))
def test_value_matches_the_textbook_formula(layout, n_items, seed):
    scores, curves = example(layout, n_items, 400, seed)
    expected = plain_log_likelihood(scores, curves[:n_items], -curves[n_items:])
    assert GroupLikelihood(scores)(curves, False).value == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("n_items", "slope", "offset"),
    [(5, 9.0, 0.0), (150, 2.0, 0.0), (60, 1.5, -10.0), (900, 0.3, 0.0)],
    ids=["steep", "long", "hard", "underflow"],
)
def test_the_grid_follows_the_items(n_items, slope, offset):
    rng = np.random.default_rng(1)
    slopes, intercepts = np.full(n_items, slope), rng.normal(size=n_items) - offset
    scores = draw_scores(rng, slopes, intercepts, 300)
    scores[0] = 1
    value = GroupLikelihood(scores)(np.concatenate([slopes, -intercepts]), True).value
    assert value == pytest.approx(plain_log_likelihood(scores, slopes, intercepts), abs=2e-4)


def test_row_order_does_not_change_a_single_bit():
    scores, curves = example("booklets", 14, 900)
    first, second = GroupLikelihood(scores)(curves, True), GroupLikelihood(scores[::-1])(curves, True)
    assert first.value == second.value
    assert np.array_equal(first.information, second.information)


@pytest.mark.parametrize("layout", ["complete", "gaps", "booklets"])
def test_the_rough_information_is_within_a_factor_of_two_in_every_direction(layout):
    rng = np.random.default_rng(0)
    slopes, intercepts = rng.uniform(0.6, 1.8, 20), rng.normal(size=20)
    scores = draw_scores(rng, slopes, intercepts, 5000, missing=0.2 * (layout == "gaps"))
    if layout == "booklets":
        scores[:2000, :7] = scores[2000:, -7:] = -1
    likelihood, curves = GroupLikelihood(scores), np.concatenate([slopes, -intercepts])
    rough, exact = likelihood.roughly(curves), likelihood(curves, True)
    assert rough.value == exact.value
    assert np.abs(np.log2(eigvalsh(rough.information, exact.information))).max() < 1


@given(st.integers(3, 150), st.floats(0.2, 3), st.floats(-6, 6), st.integers(0, 10_000))
def test_powers_give_what_exponentials_give(n_items, slope, offset, seed):
    scores, curves = example("complete", n_items, 200, seed)
    curves = np.concatenate([slope * curves[:n_items], offset + curves[n_items:]])
    quick = GroupLikelihood(scores)(curves, True)
    with patch.object(Square, "of", lambda grid, _: Square(grid, n_columns=1, long=True)):
        plain = GroupLikelihood(scores)(curves, True)
    assert quick.value == pytest.approx(plain.value, rel=1e-12)
    np.testing.assert_allclose(quick.gradient, plain.gradient, atol=1e-7)
    np.testing.assert_allclose(quick.information, plain.information, atol=1e-7)
