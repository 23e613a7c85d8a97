import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dif_anchor as da
from tests.support import has_note, same_scores


def recoded(frame, wrong, right):
    return frame.assign(**{item: frame[item].map({0: wrong, 1: right}) for item in frame.columns[1:]})


@pytest.mark.parametrize("codes", [(1, 2), (False, True), ("FALSE", "true"), (0.0, 1.0), (" 0", "1,0"), (-1, 0)])
def test_other_spellings_of_wrong_and_right_give_the_same_scores(frame, responses, codes):
    assert same_scores(da.read_responses(recoded(frame, *codes), "group"), responses)


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "category", "object", "string", "uint8"])
def test_the_columns_type_does_not_matter(frame, responses, dtype):
    typed = frame.astype(dict.fromkeys(frame.columns[3:], dtype))
    assert same_scores(da.read_responses(typed, "group"), responses)


def test_a_shift_of_codes_is_noted(frame):
    assert has_note(da.read_responses(recoded(frame, 1, 2), "group"), "1 and 2 as 0 and 1", "all items")


@pytest.mark.parametrize("code", [9, -97, 0.5, "x", np.inf])
def test_a_stray_code_is_refused_with_column_count_row_and_remedy(frame, code):
    frame = frame.astype(object)
    frame.loc[[4, 8], "item05"] = code
    with pytest.raises(da.DifAnchorError) as caught:
        da.read_responses(frame, "group")
    for part in ("'item05'", f"{code!r} (2 times)", "row 4", "missing=", "recode="):
        assert part in str(caught.value)
    read = da.read_responses(frame, "group", missing=[code])
    assert read.samples[0].scores[[4, 8], 4].tolist() == [-1, -1]
    assert has_note(read, "no response (2 times)")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", np.arange(1600)),
        ("age", 12 + np.arange(1600) % 4),
        ("sex", 1 + np.arange(1600) % 2),
        ("school", np.arange(1600) % 40),
    ],
)
def test_a_column_that_is_no_item_is_refused_by_name(frame, responses, name, values):
    frame[name] = values
    with pytest.raises(da.DifAnchorError, match=rf"'{name}'.*items="):
        da.read_responses(frame, "group")
    assert same_scores(da.read_responses(frame, "group", items="item*"), responses)


def test_a_binary_model_refuses_ordered_items_and_names_the_models_for_them(frame):
    frame.loc[:9, "item02"] = 2
    with pytest.raises(da.DifAnchorError, match=r"'item02'.*2 \(10 times\).*'pcm', 'gpcm', 'grm'"):
        da.analyze(da.read_responses(frame, "group"))


def test_an_items_unused_category_is_mapped_alike_in_all_groups_and_reported(frame, responses):
    frame["item03"] += 1
    read = da.read_responses(frame, "group", items="item*")
    assert same_scores(read, responses)
    assert da.analyze(read).items.loc["item03", "codes"] == "1, 2"
    assert has_note(read, "1 and 2 as 0 and 1", "item03")


def test_missing_comes_before_recode_and_recode_before_reverse():
    table = pd.DataFrame({"g": list("aabb"), "x": [1, 7, 0, 7], "y": [7, 1, 1, 7], "z": [1, 7, 1, 0]})
    read = da.read_responses(table, "g", missing=[0], recode={7: 0}, reverse="y")
    assert np.vstack([sample.scores for sample in read.samples]).tolist() == [
        [1, 1, 1],
        [0, 0, 0],
        [-1, 0, 1],
        [0, 1, -1],
    ]
    assert has_note(read, "code 7 as 0 (5 times)")
    assert has_note(read, "Reversed", "y")


def test_recode_takes_text_swaps_and_none(frame, responses):
    assert same_scores(da.read_responses(recoded(frame, "No", "YES"), "group", recode={"no": 0, "yes": 1}), responses)
    assert same_scores(da.read_responses(recoded(frame, 1, 0), "group", recode={0: 1, 1: 0}), responses)
    frame.loc[0, "item01"] = 8
    assert da.read_responses(frame, "group", recode={8: None}).samples[0].scores[0, 0] == -1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"recode": {1: "yes"}}, "whole numbers"),
        ({"recode": [1, 0]}, "mapping"),
        ({"reverse": ["item1"]}, "Did you mean"),
        ({"items": "Q*"}, "No item column matches"),
        ({"items": ["item01", "item02"]}, "2 items"),
        ({"missing": [0, 1]}, "Nobody in A"),
    ],
)
def test_wrong_options_are_refused(frame, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.read_responses(frame, "group", **keywords)


@given(st.lists(st.lists(st.sampled_from([0, 1, 9, None]), min_size=4, max_size=4), max_size=30), st.integers(-3, 3))
def test_every_answer_arrives_in_its_place(rows, shift):
    rows = [[0] * 4, [1] * 4, *rows]
    labels = np.resize(["a", "b"], len(rows))
    cells = [[cell + shift if cell in (0, 1) else cell for cell in row] for row in rows]
    read = da.read_responses(cells, labels, missing=9)
    for sample in read.samples:
        own = [
            [cell if cell in (0, 1) else -1 for cell in row]
            for row, label in zip(rows, labels, strict=True)
            if label == sample.label
        ]
        assert sample.scores.tolist() == [row for row in own if max(row) >= 0]


def test_responses_cannot_be_changed_and_do_not_follow_their_source(frame):
    read = da.read_responses(frame, "group")
    before = read.digest()
    frame.iloc[:, 1] = 0
    assert read.digest() == before
    with pytest.raises(ValueError, match="read-only"):
        read.samples[0].scores[0, 0] = 1


def test_binary_and_ordered_items_mix(frame):
    frame["item01"] += frame["item02"]
    frame["item03"] = 1 + np.arange(1600) % 5
    read = da.read_responses(frame, "group", items="item*")
    assert read.categories[:3] == ((0, 1, 2), (0, 1), (1, 2, 3, 4, 5))


def test_a_column_that_was_not_named_never_passes_silently_as_an_ordered_item(frame):
    assert has_note(da.read_responses(frame.assign(books=np.arange(1600) % 4), "group"), "books (0 to 3)", "items=")
    with pytest.raises(da.DifAnchorError, match=r"'total' holds 13 codes.*items="):
        da.read_responses(frame.assign(total=np.arange(1600) % 13), "group")


def test_sizes_beyond_the_limits_are_refused(frame):
    with pytest.raises(da.DifAnchorError, match="1,001 items"):
        da.read_responses(np.zeros((2, 1001)), ["a", "b"])
    with pytest.raises(da.DifAnchorError, match="the limit for an item is 20"):
        da.read_responses(frame.assign(item01=np.arange(1600) % 21), "group", items="item*")
    with pytest.raises(da.DifAnchorError, match="101 groups"):
        da.read_responses({label: f"{label}.sav" for label in range(101)})
