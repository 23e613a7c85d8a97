"""Faults that users met in other tools: one unusable item never stops the analysis of the rest."""

from dataclasses import replace

import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.method.admission import worst_item
from dif_anchor.method.calibration import calibrate
from dif_anchor.simulation.drawing import answer_in_groups, random_items
from tests.support import draw_scores, has_note, partition


def analyze(frame, **keywords):
    return da.analyze(da.read_responses(frame, "group", **keywords))


def assert_left_out(result, item, *words):
    assert all(item not in cluster for cluster in result.clusters.values())
    assert all(word in result.items.loc[item, "note"] for word in words)
    assert has_note(result, item, *words)
    assert result.estimates["mean_difference"].notna().all()


@pytest.mark.parametrize(("blind", "other"), ["AB", "BA"])
def test_an_item_that_one_group_never_saw_helps_to_calibrate_the_other(frame, result, blind, other):
    frame.loc[frame["group"] == blind, "item04"] = np.nan
    changed = analyze(frame)
    assert_left_out(changed, "item04", f"nobody in {blind}")
    assert set(changed.parameters.query("item == 'item04'")["group"]) == {other}
    query = f"fit == 'configural' and group == '{other}'"
    np.testing.assert_allclose(changed.parameters.query(query)["slope"], result.parameters.query(query)["slope"])
    assert changed.invariance["df"].tolist()[1:] == [10, 20]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda frame: frame["item01"].where(frame["group"] == "A", 1), "in B gave the same answer"),
        (lambda frame: 1, "same answer"),
        (lambda frame: np.nan, "nobody in A and B answered"),
        (lambda frame: frame["item01"], "duplicates item01"),
        (lambda frame: frame["item01"].where(frame["group"] == "B", frame["item02"]), "diverge"),
        (lambda frame: (frame.iloc[:, 1:13].sum(axis=1) > 6).astype(int), "diverge"),
    ],
    ids=["constant in a group", "constant", "empty", "duplicate", "duplicate within groups", "follows from the others"],
)
def test_an_unusable_item_is_removed_and_changes_nothing_else(frame, result, spoil, words):
    frame["new"] = spoil(frame)
    changed = analyze(frame)
    assert_left_out(changed, "new", words)
    assert "new" not in set(changed.parameters["item"])
    assert changed.estimates.equals(result.estimates)
    with pytest.raises(da.DifAnchorError, match="new cannot be an anchor"):
        da.fit_anchored(da.read_responses(frame, "group"), ["item02", "new"])


def test_a_reverse_keyed_item_is_named_and_reverse_repairs_it(frame, result):
    frame["item02"] = 1 - frame["item02"]
    assert_left_out(analyze(frame), "item02", "negative", "reverse=")
    assert analyze(frame, reverse=["item02"]).estimates.equals(result.estimates)


@pytest.mark.parametrize("n_reversed", [1, 3, 5])
def test_both_scales_point_the_same_way_whatever_is_reversed_in_one_group(frame, n_reversed):
    items = frame.columns[-n_reversed:]
    frame.loc[frame["group"] == "B", items] = 1 - frame[items]
    result = analyze(frame)
    assert set(result.items.index[result.items["cluster"].isna()]) == set(items)
    anchored = da.fit_anchored(da.read_responses(frame, "group"), "item0[123]").estimates
    assert anchored.loc[0, "mean_difference"] == pytest.approx(1, abs=3 * anchored.loc[0, "mean_difference_se"])


def booklets(frame, shared):
    odd = np.arange(len(frame)) % 2 == 1
    frame = frame.astype(dict.fromkeys(frame.columns[1:], float))
    frame.iloc[odd, 1:7] = frame.iloc[~odd, 7 + shared :] = np.nan
    return frame


def test_booklets_that_share_no_items_are_refused_naming_the_parts(frame):
    with pytest.raises(da.DifAnchorError, match=r"2 parts.*item01.*item07"):
        analyze(booklets(frame, 0))


def test_groups_that_share_no_items_are_refused(frame):
    frame.loc[frame["group"] == "A", frame.columns[1:7]] = frame.loc[frame["group"] == "B", frame.columns[7:]] = np.nan
    with pytest.raises(da.DifAnchorError, match="share no usable item"):
        analyze(frame)


def test_a_thin_link_is_noted_with_its_overlap(frame):
    assert has_note(analyze(booklets(frame, 1)), "thin link", "1 item (item07)")
    assert not has_note(analyze(booklets(frame, 4)), "thin link")
    linked = booklets(frame, 0)
    linked.iloc[[0, 1, -1]] = frame.iloc[[0, 1, -1]]
    assert has_note(analyze(linked), "In A", "thin link", "2 persons")


def test_an_item_answered_only_by_itself_is_removed(frame):
    frame["new"] = np.nan
    frame.iloc[:10, 1:] = np.nan
    frame.loc[:9, "new"] = [0, 1] * 5
    result = analyze(frame)
    assert_left_out(result, "new", "nobody in A answered both")
    assert has_note(result, "Dropped 10 persons in A")


def test_nothing_is_deleted_listwise(frame):
    frame = frame.mask(np.arange(13) == 1 + np.arange(len(frame))[:, None] % 12)
    result = analyze(frame)
    assert not len(frame.dropna())
    assert result.record.data.persons == (900, 700)
    assert result.items["cluster"].notna().all()


def test_too_few_usable_items_are_refused_with_their_causes(frame):
    with pytest.raises(da.DifAnchorError, match=r"item03 .*same answer.*only 2 usable items"):
        analyze(frame.iloc[:, :4].assign(item03=1))


def extreme_responses(seed, n_items, persons, missing):
    rng = np.random.default_rng(seed)
    slopes, intercepts = rng.lognormal(0, 0.6, n_items), rng.normal(0, 1.5, n_items)
    scores = np.vstack([draw_scores(rng, slopes, intercepts, persons, mean, missing=missing) for mean in (0, 1.5)])
    return da.read_responses(scores, np.repeat([1, 2], persons), missing=-1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n_items", "persons", "missing"), [(10, 200, 0), (10, 200, 0.4), (25, 40, 0), (25, 200, 0.4)])
def test_extreme_items_and_small_groups_end_in_a_whole_result(seed, n_items, persons, missing):
    result = da.analyze(extreme_responses(seed, n_items, persons, missing))
    assert (result.items["cluster"].isna() == (result.items["note"] != "")).all()
    assert sum(map(len, partition(result))) == result.items["cluster"].count() > 0
    assert result.parameters.query("fit == 'configural'")["slope"].abs().max() <= 10.001
    assert "nan" not in result.summary()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_items", [4, 25])
def test_extreme_items_with_gaps_in_small_groups_are_refused(seed, n_items):
    with pytest.raises(da.DifAnchorError, match="usable item"):
        da.analyze(extreme_responses(seed, n_items, 40, 0.4))


@pytest.mark.parametrize(("intercept", "removed"), [(27.0, True), (12.0, False)])
def test_a_search_that_stalls_just_short_of_the_limits_costs_only_that_item(intercept, removed):
    rng = np.random.default_rng(4)
    items = random_items(rng, [2] * 6)
    responses = da.read_responses(answer_in_groups(rng, {g: (items, rng.normal(size=300)) for g in "AB"}), "group")
    calibration = calibrate(responses, "2pl", "native")
    intercepts = calibration.configural.intercepts.copy()
    intercepts[1, 2] = intercept
    fit = replace(calibration.configural, intercepts=intercepts)
    assert not worst_item(fit, calibration.layout, responses)
    worst = worst_item(replace(fit, converged=False), calibration.layout, responses)
    assert list(worst) == [responses.items[2]] * removed
    assert all("diverge in B (they are extreme and reach no maximum)" in reason for reason in worst.values())
