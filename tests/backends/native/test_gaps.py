"""The passes over persons with gaps that large data take, against the plain pass and against finite differences."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dif_anchor.model.quadrature import Quadrature
from dif_anchor_native import GroupLikelihood, gaps
from tests.ordered import draw, draw_items

PLAIN = {"booklets._MANY_ANSWERS": np.inf, "ragged.lost._series_pays": lambda *_: False}
BANDS = {**PLAIN, "booklets._MANY_ANSWERS": 0, "ragged.bands._MOST_IN_BAND": 50, "gaps._STRAYS_AT_ONCE": 70}
SERIES = {
    **PLAIN,
    "ragged.lost._series_pays": lambda *_: True,
    "ragged.series._PERSONS_AT_ONCE": 100,
    "ragged.series._FEW_ENTRIES": 1,
    "ragged.series._ROWS_AT_ONCE": 250,
}


def forced(settings):
    stack = ExitStack()
    for name, value in settings.items():
        stack.enter_context(patch(f"dif_anchor_native.{name}", value))
    return stack


def example(model, n_categories, missing, seed=0, persons=300, steepness=1.0):
    """Some items are keyed in reverse, and one person answers nothing."""
    rng = np.random.default_rng(seed)
    slopes, intercepts = draw_items(rng, model, n_categories)
    slopes = slopes * steepness * rng.choice([-1, 1], len(slopes), p=[0.2, 0.8])
    scores = draw(rng, model, slopes, intercepts, rng.normal(size=persons), missing=missing)
    scores[0] = -1
    owners = np.repeat(np.arange(len(slopes)), np.array(n_categories) - 1)
    curves = np.concatenate([slopes, *(-own for own in intercepts)])
    return (scores, model, owners, rng.uniform(0.2, 2, persons)), curves


def assert_alike(found, expected, tolerance):
    for part, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(part, wanted, rtol=0, atol=tolerance)


EXAMPLES = st.builds(
    example,
    st.sampled_from(["gpcm", "grm"]),
    st.lists(st.sampled_from([2, 2, 3, 4, 9]), min_size=2, max_size=25),
    st.sampled_from([0, 0.2, 0.85]),
    st.integers(0, 999),
    steepness=st.sampled_from([0.05, 1, 3]),
)


@given(EXAMPLES, st.sampled_from([0, np.inf]), st.sampled_from([-29, -15, -0.1]))
def test_bands_and_windows_give_the_plain_pass_however_many_stray(case, dense_share, depth):
    data, curves = case
    with forced(PLAIN):
        plain = GroupLikelihood(*data)(curves, True)
    with forced(
        {**BANDS, "ragged.bands._FEW_FLAGS": 0, "ragged.bands._DENSE_SHARE": dense_share, "gaps._SCOUTED_DEPTH": depth}
    ):
        assert_alike(GroupLikelihood(*data)(curves, True), plain, 1e-6)


@given(EXAMPLES, st.sampled_from([0, np.inf]), st.sampled_from([(8, 14), (1, 2)]), st.booleans())
def test_the_series_gives_the_sum_over_pairs(case, scatter_cost, degrees, negative):
    (*data, weights), curves = case
    weights = weights - 0.7 * negative
    with forced(PLAIN):
        plain = GroupLikelihood(*data, weights)(curves, True)
    with forced({**SERIES, "ragged.series.SCATTER_COST": scatter_cost, "ragged.series._DEGREES": degrees}):
        assert_alike(GroupLikelihood(*data, weights)(curves, True), plain, 1e-5)


@pytest.mark.parametrize(
    ("model", "n_categories", "missing"),
    [("gpcm", [2] * 120, 0.1), ("gpcm", [2] * 300, 0.9), ("grm", [9] * 30, 0), ("gpcm", [2, 4, 7] * 12, 0.3)],
)
def test_large_data_have_the_derivatives_of_their_value(model, n_categories, missing):
    data, curves = example(model, n_categories, missing, persons=2000)
    likelihood = GroupLikelihood(*data)
    assert likelihood._booklets[-1].bands is not None
    point = likelihood(curves, True)
    for move in 1e-5 * np.eye(len(curves))[:: len(curves) // 12]:
        up, down = likelihood(curves + move, False), likelihood(curves - move, False)
        assert point.gradient @ move * 1e5 == pytest.approx((up.value - down.value) / 2e-5, abs=1e-5)
        np.testing.assert_allclose(point.information @ move * 1e5, (down.gradient - up.gradient) / 2e-5, atol=1e-5)


@given(EXAMPLES)
def test_the_sum_over_pairs_is_the_fall_of_the_gradient(case):
    data, curves = case
    move = 1e-6 * np.random.default_rng(0).uniform(-1, 1, len(curves))
    with forced({**PLAIN, "gaps._WEIGHTS_PER_BAND": 4000}):
        likelihood = GroupLikelihood(*data)
        point, up, down = (likelihood(curves + step * move, step == 0) for step in (0, 1, -1))
    np.testing.assert_allclose(point.information @ move * 1e6, (down.gradient - up.gradient) / 2e-6, 1e-7, 1e-5)


def test_a_long_test_needs_few_nodes_and_has_few_strays():
    data, curves = example("grm", [4] * 80, 0.1, persons=2000)
    with patch.object(gaps, "lost_with_gaps", wraps=gaps.lost_with_gaps) as spy:
        GroupLikelihood(*data)(curves, True)
    _, grid, _, parts = spy.call_args.args
    assert sum(part.weights.size for part in parts) < 0.45 * len(grid.nodes) * 2000


def test_tests_of_very_unequal_length_stay_within_the_range_of_floats():
    (scores, *data), curves = example("grm", [6] * 700, 0, persons=60, steepness=0.3)
    scores[::2, 3:] = -1
    with forced(PLAIN):
        plain = GroupLikelihood(scores, *data)(curves, False)
    with forced(BANDS):
        assert_alike(GroupLikelihood(scores, *data)(curves, False)[:2], plain[:2], 1e-6)


@pytest.mark.parametrize("settings", [BANDS, SERIES])
def test_a_trait_with_two_peaks_keeps_both(settings):
    data, curves = example("grm", [3] * 8, 0.6)
    nodes = np.linspace(-5, 5, 61)
    grid = Quadrature(nodes, -40 * (np.abs(nodes) - 1.5) ** 2, nodes ** np.arange(3.0)[:, None])
    with forced(PLAIN):
        plain = GroupLikelihood(*data).on(grid)(curves, True)
    with forced(settings):
        assert_alike(GroupLikelihood(*data).on(grid)(curves, True), plain, 1e-5)


def test_neither_row_order_nor_earlier_points_change_a_bit():
    (scores, model, owners, _), curves = example("grm", [5] * 20, 0.1, persons=1200)
    first, second = GroupLikelihood(scores, model, owners), GroupLikelihood(scores[::-1], model, owners)
    second(curves * 1.1, True)
    assert_alike(first(curves, True), second(curves, True), 0)
