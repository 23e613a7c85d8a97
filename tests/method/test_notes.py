"""What the notes say of items that run the other way, lack answers or have rare categories."""

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.method.relative_dif import uneven_size
from dif_anchor.simulation.drawing import TrueItem, answer_in_groups, random_items
from tests.support import has_note


def drawn(slopes, focal_slopes=None, groups="AB"):
    rng = np.random.default_rng(1)
    tests = [[TrueItem(slope, 0.0) for slope in own] for own in (slopes, *[focal_slopes or slopes] * (len(groups) - 1))]
    return answer_in_groups(
        rng, {label: (items, rng.normal(size=1500)) for label, items in zip(groups, tests, strict=True)}
    )


def analyzed(frame, **options):
    return da.analyze(da.read_responses(frame, "group"), **options)


def words(result):
    return " ".join(str(result.summary()).split())


def test_one_reversed_item_gets_the_advice_to_reverse_it():
    result = analyzed(drawn([1.2] * 5 + [-1.2]))
    assert has_note(result, "Left q06 out", "reverse=")
    assert has_note(result, "rises with the scores of q01, q02, q03, q04 and q05, and falls with those of q06")
    assert not has_note(result, "cannot tell")


def test_with_as_many_reversed_items_as_others_neither_half_is_blamed():
    result = analyzed(drawn([1.0] * 3 + [-1.6] * 3))
    assert has_note(result, "rises with the scores of q04, q05 and q06", "the sign of every difference rests on")
    assert has_note(result, "Left q01, q02 and q03 out")
    assert not has_note(result, "Left", "reverse")


def test_a_slope_near_0_is_not_taken_for_a_reversed_one():
    result = analyzed(drawn([1.2] * 5 + [-0.03]))
    assert has_note(result, "Left q06 out", "nor clearly negative")
    assert not has_note(result, "reverse")


def test_an_item_reversed_in_one_group_alone_cannot_be_mended_by_reversing_it():
    result = analyzed(drawn([1.2] * 6, [1.2] * 5 + [-1.2]))
    assert has_note(result, "Left q06 out", "negative in B but positive in A")
    assert not has_note(result, "reverse")


def test_an_item_that_only_a_third_group_answered_is_not_said_to_have_no_answers():
    frame = drawn([1.2] * 6, groups="ABC")
    frame.loc[frame["group"] != "C", "q06"] = np.nan
    pair = da.analyze_pairs(da.read_responses(frame, "group"))["B"]
    assert has_note(pair, "Removed q06", "nobody in A and B answered it")
    assert "5 items: q01, q02, q03, q04, q05 (after removing q06)" in words(pair)


def test_pairs_do_not_give_the_first_pair_s_units_as_everybody_s():
    frame = drawn([1.2] * 4, groups="ABC")
    frame["school"] = frame["group"] + (frame.index % np.where(frame["group"] == "C", 50, 40)).astype(str)
    pairs = da.analyze_pairs(da.read_responses(frame, "group", unit="school"))
    assert "Sample design: sampling units." in words(pairs)
    assert "Sample design: 90 sampling units." in words(pairs["C"])


def test_the_largest_of_equal_clusters_does_not_depend_on_the_order_of_columns():
    frame = drawn([1.2] * 6, [0.7] * 3 + [2.0] * 3)
    options = {"n_slope_clusters": 2, "n_intercept_clusters": 1}
    forward, backward = analyzed(frame, **options), analyzed(frame.iloc[:, ::-1], **options)
    assert set(backward.clusters[1]) == {"q04", "q05", "q06"}
    assert set(forward.record.largest.items) == set(backward.record.largest.items) == {"q01", "q02", "q03"}
    resampled = [
        da.bootstrap(da.read_responses(own, "group"), 3, progress=False, **options).estimates["variance_ratio"][0]
        for own in (frame, frame.iloc[:, ::-1])
    ]
    assert resampled == pytest.approx([forward.estimates["variance_ratio"][0]] * 2, rel=1e-4)


def symptoms(seed, persons=400):
    """No DIF, and few answers in the highest of five categories."""
    rng = np.random.default_rng(seed)
    items = [item.with_dif(2.2, 0.4) for item in random_items(rng, [5] * 12)]
    return answer_in_groups(rng, {"A": (items, rng.normal(size=persons)), "B": (items, rng.normal(-0.6, 1, persons))})


def test_merged_categories_get_one_note():
    frame = symptoms(0, 2000)
    frame.loc[frame["group"] == "B", ["q01", "q02", "q03"]] = frame[["q01", "q02", "q03"]].clip(upper=3)
    (note,) = (note for note in analyzed(frame, model="grm").notes if "Merged" in note)
    assert "the codes 3 and 4 of q01, q02 and q03" in note


def test_without_dif_few_data_sets_lose_an_item_to_uneven_shifts():
    options = {"model": "grm", "n_slope_clusters": 1, "n_intercept_clusters": 1}
    assert sum(has_note(analyzed(symptoms(seed), **options), "shift by different") for seed in range(60)) <= 6


def test_unevenness_is_the_distance_of_two_boundaries_and_discounts_an_imprecise_one():
    assert uneven_size(np.array([[0.2, 0.9]]), np.ones(2)) == pytest.approx(0.7)
    assert uneven_size(np.array([[0.0, 0.5], [0.0, -0.5]]), np.ones(2)) == pytest.approx(1.0)
    assert uneven_size(np.array([[0.2, 0.2, 1.2]]), np.array([100.0, 100.0, 4.0])) < 0.4
