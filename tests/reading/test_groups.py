import numpy as np
import pandas as pd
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
        ({"group": "grop"}, "Did you mean 'group'"),
        ({"group": "group", "groups": ["A", "C"]}, "No row belongs to the group 'C'"),
        ({"group": "group", "groups": ["A", "a"]}, "twice"),
        ({"group": "group", "groups": ["A"]}, "two groups"),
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
