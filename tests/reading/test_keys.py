import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from tests.support import has_note

KEY = {"x": "b", "y": 6}


@pytest.fixture
def raw():
    columns = {"x": ["A", "B", " b", "C", 9, None], "y": [6, 5, 4, 6, 9, 3], "z": [0, 1, 2, 6, 1, 0]}
    return pd.DataFrame({"g": list("aaabbb"), **columns})


def scores(raw, **keywords):
    read = da.read_responses(raw, "g", **{"missing": {"*": 9, "z": 6}, "key": KEY} | keywords)
    return np.vstack([sample.scores for sample in read.samples]).T.tolist()


def test_keyed_items_are_scored_and_others_left_as_they_are(raw):
    assert scores(raw) == [[0, 1, 1, 0, -1, -1], [1, 0, 0, 1, -1, 0], [0, 1, 2, -1, 1, 0]]


def test_the_order_is_missing_recode_key_reverse(raw):
    got = scores(raw, missing={"z": 6}, recode={9: 0, 5: 6}, reverse="y")
    assert got[:2] == [[0, 1, 1, 0, 0, -1], [0, 0, 1, 0, 1, 1]]


def test_several_answers_may_be_right(raw):
    assert scores(raw, key=KEY | {"x": ["a", "c"]})[0] == [1, 0, 0, 1, -1, -1]


def test_a_key_that_nobody_chose_is_noted(raw):
    read = da.read_responses(raw, "g", missing={"*": 9, "z": 6}, key=KEY | {"x": "D"})
    assert has_note(read, "Nobody gave the keyed answer 'd' to x")
    assert has_note(read, "Scored 2 items by the key", "taken as scored: z")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"missing": [6, 9]}, "key of 'y' is 6, but missing="),
        ({"missing": 9, "recode": {6: 0}}, "key of 'y' is 6"),
        ({"missing": {"z": 6, "y": 9}}, r"'x' holds 9 \(1 time\), first in row 4"),
        ({"missing": {"z": 6, "x": 9}}, r"'y' holds 9 \(1 time\)"),
        ({"key": {"x": 2, "y": "b"}}, "does not fit 2 items"),
        ({"key": None}, "key="),
        ({"key": {"xx": 1}}, "Did you mean 'x'"),
        ({"key": {"x": ""}}, "no answer"),
        ({"key": "AB"}, "mapping"),
        ({"domains": {"*": "all", "x": "one"}}, "two different values"),
    ],
)
def test_what_would_be_scored_wrongly_is_refused(raw, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        scores(raw, **keywords)


def test_domains_take_patterns_and_may_name_items_that_were_not_chosen(frame):
    read = da.read_responses(frame, "group", items="item1*", domains={"item1[01]": "algebra", "item01": "data"})
    assert read.domains == (("item10", "algebra"), ("item11", "algebra"))
