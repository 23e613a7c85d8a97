from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import rdata

import dif_anchor as da
from tests.support import has_note, same_scores


def relabelled(frame, first, second):
    return frame.assign(group=frame["group"].map({"A": first, "B": second}))


@pytest.mark.parametrize(
    ("labels", "order"),
    [
        ((10, 2), ("2", "10")),
        (("10", "2"), ("2", "10")),
        ((2.0, 1.0), ("1", "2")),
        (("ref", "Focal"), ("Focal", "ref")),
        ((True, False), ("False", "True")),
    ],
)
def test_the_first_group_in_sorted_order_is_the_reference(frame, labels, order):
    assert da.read_responses(relabelled(frame, *labels), "group").groups == order


@pytest.mark.parametrize("chosen", [[2, 1], ["2", "1"], [2.0, "1.0"]])
def test_numbers_and_text_both_choose_a_group(frame, chosen):
    assert da.read_responses(relabelled(frame, 1, 2), "group", groups=chosen).persons == {"2": 700, "1": 900}


def test_dropped_rows_are_counted_by_reason(frame):
    frame = frame.astype(object)
    frame.loc[:2, "group"] = [None, " ", np.nan]
    frame.loc[3:4, "group"] = "C"
    frame.iloc[5, 1:] = np.nan
    read = da.read_responses(frame, "group", groups=["A", "B"])
    assert read.persons == {"A": 894, "B": 700}
    assert read.notes == (
        "Dropped 3 rows without a group.",
        "Dropped 2 rows of other groups.",
        "Dropped 1 row with no response.",
    )


def test_spellings_of_one_label_are_one_group_with_a_note(frame, responses):
    frame.loc[:5, "group"] = " a"
    read = da.read_responses(frame, "group")
    assert read.groups == ("A", "B")
    assert same_scores(read, responses)
    assert has_note(read, "'A' and 'a'", "one group")


def test_both_ways_of_storing_an_accent_are_one_label(frame):
    frame = relabelled(frame, "Qu\u00e9bec", "Ontario")
    frame.loc[0, "group"] = "Que\u0301bec"
    assert da.read_responses(frame, "group").persons == {"Ontario": 700, "Qu\u00e9bec": 900}


def test_two_groups_that_differ_only_in_case_stay_two(frame):
    assert da.read_responses(relabelled(frame, "A", "a"), "group").groups == ("A", "a")


def test_a_missing_code_in_the_group_column_is_no_group_unless_it_must_be_one(frame):
    assert da.read_responses(relabelled(frame, 9, 10), "group", missing=9).groups == ("9", "10")
    frame = relabelled(frame, 1, 2)
    frame.loc[:49, "group"] = 9
    assert has_note(da.read_responses(frame, "group", missing=9), "'9'", "no group")
    assert da.read_responses(frame, "group", groups=[9, 2], missing=9).persons == {"9": 50, "2": 700}


def test_labels_per_row_work_with_frames_and_arrays(frame, responses):
    assert same_scores(da.read_responses(frame, frame["group"]), responses)
    read = da.read_responses(frame.iloc[:, 1:].to_numpy(), list(frame["group"]))
    assert read.items[:2] == ("item1", "item2")
    assert np.array_equal(read.samples[1].scores, responses.samples[1].scores)


def test_masked_cells_are_no_response(frame):
    masked = np.ma.array(frame.iloc[:, 1:].to_numpy())
    masked[0, 1] = np.ma.masked
    assert da.read_responses(masked, frame["group"]).samples[0].scores[0, 1] == -1


def test_wrong_groups_are_refused(frame):
    cases = [
        ({}, "Name the group column"),
        ({"groups": ["A", "B"]}, "Name the group column"),
        ({"group": "grop"}, "Did you mean 'group'"),
        ({"group": "group", "groups": ["A", "C"]}, "No row belongs to the group 'C'"),
        ({"group": "group", "groups": ["A", "a"]}, "twice"),
        ({"group": ["A", "B"]}, "2 labels for 1,600 rows"),
        ({"group": range(1600), "items": "item*"}, "1,600 groups"),
        ({"group": frame["group"][::-1]}, "another order"),
    ]
    for keywords, message in cases:
        with pytest.raises(da.DifAnchorError, match=message):
            da.read_responses(frame, **keywords)


def test_three_groups_are_read(frame):
    frame.loc[:99, "group"] = "C"
    assert da.read_responses(frame, "group").persons == {"A": 800, "B": 700, "C": 100}


def test_a_factors_first_level_is_the_reference(frame, tmp_path):
    def with_levels(*levels, ordered=False):
        return relabelled(frame, "post", "pre").astype({"group": pd.CategoricalDtype(levels, ordered)})

    rdata.write_rds(tmp_path / "factor.rds", with_levels("unused", "pre", "post"))
    for source in (with_levels("pre", "post"), with_levels("pre", "post", ordered=True), tmp_path / "factor.rds"):
        read = da.read_responses(source, "group")
        assert list(read.persons.items()) == [("pre", 700), ("post", 900)]
        assert has_note(read, "reference group is pre", "first level")
        assert da.read_responses(source, "group", groups=["post", "pre"]).groups == ("post", "pre")
    assert not da.read_responses(with_levels("unused", "post", "pre"), "group").notes


def test_columns_are_crossed(frame):
    frame["sex"] = np.where(frame.index % 4, "m", "f")
    frame.loc[0, "sex"] = None
    by_hand = da.read_responses(frame, frame["sex"] + "/" + frame["group"], items="item*")
    for group in (["sex", "group"], "sex,group", "SEX, group"):
        crossed = da.read_responses(frame, group)
        assert crossed.groups == ("f/A", "f/B", "m/A", "m/B")
        assert same_scores(crossed, by_hand)
    assert da.read_responses(frame, "sex,group", groups=["m/B", "f/A"]).persons == {"m/B": 525, "f/A": 224}
    assert da.read_responses(frame.rename(columns={"group": "a,b"}), "a,b", items="item*").groups == ("A", "B")


def test_a_label_may_hold_a_comma(frame):
    frame = relabelled(frame, "Korea, Republic of", "Japan")
    assert da.read_responses(frame, "group", groups=["Korea", "Republic of", "Japan"]).groups[0] == "Korea, Republic of"


def test_a_stray_full_stop_makes_no_group(frame, responses):
    frame.loc[1500, "group"] = "B."
    read = da.read_responses(frame, "group")
    assert same_scores(read, responses)
    assert has_note(read, "'B' and 'B.'", "one group")


@pytest.mark.parametrize(
    "labels",
    ["1.5 15", "1.1 1.10", "1 1,000", "1 1.000", "10 1E1", "5 .5", "A+ A-", "A A'", "<5 >5", "5-6 56", "2 ²", "1 TRUE"],
)
def test_different_labels_are_never_merged(frame, labels):
    common, rare = labels.split()
    frame = relabelled(frame, common, "Z")
    frame.loc[:2, "group"] = rare
    read = da.read_responses(frame, "group")
    assert read.persons == {common: 897, "Z": 700}
    assert has_note(read, f"Set aside {rare!r}")


def test_a_full_stop_that_many_share_is_no_slip(frame):
    frame.loc[:19, "group"] = "B."
    assert da.read_responses(frame, "group").persons == {"A": 880, "B": 700}


def test_labels_per_row_keep_the_order_of_their_levels(frame):
    labels = relabelled(frame, "pre", "post")["group"].tolist()
    for group in (pd.Categorical(labels, ["pre", "post"]), pl.Series(labels, dtype=pl.Enum(["pre", "post"]))):
        assert da.read_responses(frame.iloc[:, 1:], group).groups == ("pre", "post")


@pytest.fixture
def diverging(frame):
    """A group of 80 in which one item follows from the others."""
    extra = frame[:80].assign(group="C")
    others = extra.filter(like="item").drop(columns="item02").sum(axis=1)
    return pd.concat([frame, extra.assign(item02=(others > others.median()).astype(int))], ignore_index=True)


def test_a_small_group_in_which_an_item_diverges_is_set_aside(diverging, responses):
    read = da.read_responses(diverging, "group")
    result, expected = da.analyze(read), da.analyze(responses)
    pd.testing.assert_frame_equal(result.estimates, expected.estimates)
    assert has_note(result, "Set aside 'C' (80 persons)", "item02")
    assert set(result.link().fit().estimates["group"]) == {"B"}
    assert da.bootstrap(read, n_resamples=2, seed=0).co_clustering.shape == (12, 12)


def test_such_a_group_stays_if_it_is_named_or_can_lose_the_item_alone(diverging):
    named = da.analyze(da.read_responses(diverging, "group", groups=["A", "B", "C"]))
    assert "diverge in C" in named.items.loc["item02", "note"]
    linked = da.link(da.read_responses(diverging, "group"), model="2pl", trait="normal")
    assert has_note(linked, "item02 out in C alone")
    assert set(linked.fit().estimates["group"]) == {"B", "C"}


@pytest.mark.parametrize(("label", "size"), [("Bb", 1), ("0", 9), ("C", 45), ("C", 65)])
def test_a_group_too_small_to_calibrate_is_set_aside_with_its_codes(frame, responses, label, size):
    extra = frame[:size].assign(group=label)
    extra.loc[0, "item01"] = 2
    read = da.read_responses(pd.concat([frame, extra]), "group")
    assert read.digest() == responses.digest()
    assert read.categories == responses.categories
    assert has_note(read, f"Set aside {label!r} ({size} person")
    assert read.exclusions == (("of other groups", size),)


def test_a_modest_group_stays_unless_it_would_cost_an_item(frame):
    extra = frame[:80].assign(group="C")
    assert da.read_responses(pd.concat([frame, extra]), "group").groups == ("A", "B", "C")
    assert da.read_responses(pd.concat([frame, extra.assign(item02=1)]), "group").groups == ("A", "B")


def test_a_tiny_group_that_was_asked_for_is_named(frame):
    frame.loc[:2, "group"] = "C"
    for groups in (["A", "B", "C"], ["A", "C"]):
        with pytest.raises(da.DifAnchorError, match=r"C \(3 persons\)|C has 3 persons"):
            da.analyze(da.read_responses(frame, "group", groups=groups))


def test_rs_integer_na_is_no_value(frame):
    na = np.int32(-(2**31))
    numbered = relabelled(frame, 1, 2).astype(np.int32).assign(age=np.arange(1600, dtype=np.int32) % 50)
    numbered.loc[:199, ["group", "age"]] = na
    numbered.loc[300, "item01"] = na
    read = da.read_responses(numbered, "group", items="item*")
    assert read.persons == {"1": 700, "2": 700}
    assert read.samples[0].answered[0] == 699
    assert da.read_responses(numbered, numbered["group"].to_numpy(), items="item*").persons == read.persons
    assert sum(da.read_responses(numbered, covariate="age", items="item*").persons.values()) == 1400
    with pytest.raises(da.DifAnchorError, match="'age' is empty"):
        da.read_responses(numbered, frame["group"], items="item*", unit="age")


@pytest.mark.parametrize("call", [da.analyze, da.analyze_pairs, da.sweep, da.bootstrap, da.compare_anchors, da.link])
def test_one_group_is_read_but_not_compared(frame, call):
    alone = da.read_responses(frame, items="item*"), da.read_responses(frame, "group", groups=["B"])
    assert [own.persons for own in alone] == [{"all": 1600}, {"B": 700}]
    for own in alone:
        with pytest.raises(da.DifAnchorError, match="two groups"):
            call(own)


def test_one_new_person_gets_the_score_that_they_had_among_all(frame):
    frame = frame.assign(item01=frame["item01"] * 5, item02=frame["item02"].map({0: "A", 1: "B"}), name=frame.index + 7)
    read = partial(da.read_responses, group="group", id="name", key={"item02": "B"}, reverse=["item03"])
    fit = da.fit_anchored(read(frame), anchor=["item01", "item02"])
    everybody = fit.scores(read(frame))["eap"]
    assert everybody.index.name == "name"
    for row in (0, 1, 2, 1500):
        assert fit.scores(read(frame.iloc[[row]]))["eap"].to_dict() == {row + 7: pytest.approx(everybody[row + 7])}


def test_identifiers_reach_no_saved_result(frame):
    frame["name"] = [f"pupil-{number}" for number in frame.index]
    assert "pupil" not in da.analyze(da.read_responses(frame, "group", id="name")).to_json()
