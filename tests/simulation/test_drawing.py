"""The shared generator, against closed forms and values worked out by hand."""

import numpy as np
import pytest

from dif_anchor.simulation.drawing import (
    TrueContinuousItem,
    TrueItem,
    TruePartialCreditItem,
    answer,
    answer_in_groups,
    in_booklets,
    in_schools,
    with_gaps,
)

PERSONS = 100_000
LOG_3 = np.log(3)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("item", "shares"),
    [
        (TrueItem(2, 2 - LOG_3), [1 / 4, 3 / 4]),
        (TrueItem(2, 2, guessing=0.2), [0.4, 0.6]),
        (TrueItem(1, 2).with_dif(shift=LOG_3, log_slope=np.log(2)), [3 / 4, 1 / 4]),
        (TrueItem(2, [2 - LOG_3, 2 + LOG_3]), [1 / 4, 1 / 2, 1 / 4]),
        (TruePartialCreditItem(2, [2 - LOG_3, 2 + LOG_3]), [1 / 5, 3 / 5, 1 / 5]),
    ],
)
def test_the_shares_of_the_categories_at_a_trait_of_one(rng, item, shares):
    assert item.chances(np.ones(1))[0] == pytest.approx(shares)
    scores = answer(rng, [item], np.ones(PERSONS))[:, 0].astype(int)
    assert np.bincount(scores) / PERSONS == pytest.approx(shares, abs=0.006)


def test_a_continuous_item_is_a_line_with_a_normal_residual(rng):
    traits = rng.normal(size=PERSONS)
    scores = answer(rng, [TrueContinuousItem(0.8, -3, residual_sd=0.5)], traits)[:, 0]
    assert np.polyfit(traits, scores, 1) == pytest.approx([0.8, 3], abs=0.01)
    assert np.std(scores - 0.8 * traits) == pytest.approx(0.5, abs=0.01)


def test_dif_and_traits_may_differ_by_person_item_and_group(rng):
    sure = TrueItem(100, 0)
    assert answer(rng, [sure.with_dif(np.array([0, 200]))], np.ones(2)).tolist() == [[1], [0]]
    assert answer(rng, [sure, sure], np.array([[1, -1], [1, 1], [-1, -1]])).tolist() == [[1, 0], [1, 1], [0, 0]]
    frame = answer_in_groups(rng, {"A": ([sure], np.ones(2)), "B": ([sure.with_dif(200)], np.ones(1))})
    assert frame.to_dict("list") == {"q01": [1, 1, 0], "group": ["A", "A", "B"]}


def test_gaps_and_booklets(rng):
    assert np.isnan(with_gaps(rng, np.ones((PERSONS, 2)), 0.3)).mean() == pytest.approx(0.3, abs=0.005)
    seen = np.isfinite(in_booklets(np.ones((7, 7)))).astype(int)
    assert np.array_equal(seen.T @ seen, 1 + 2 * np.eye(7))


def test_a_schools_pupils_share_a_weight_and_part_of_the_trait(rng):
    traits, weights = in_schools(rng, np.arange(PERSONS) // 2, between=0.3, weight_log_sd=0.5)
    assert np.cov(traits[::2], traits[1::2]).ravel() == pytest.approx([1, 0.3, 0.3, 1], abs=0.02)
    assert np.array_equal(weights[::2], weights[1::2])
    assert np.log(weights).std() == pytest.approx(0.5, abs=0.01)
