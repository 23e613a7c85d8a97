import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dif_anchor as da
from tests.support import has_note

LABELS = {"land": {1: "West", 2: "East", -97: "refused"}, "x": {0: "wrong", 1: "right", -97: "omitted"}}


@pytest.fixture
def table():
    columns = {"land": [1, 1, 2, 2, -97], "x": [1, -97, 0, -94, 1], "y": [0, 1, 6, 1, 0], "z": [1, 0, 0, 1, 1]}
    return pd.DataFrame(columns, dtype=float)


@pytest.fixture
def spss(table, tmp_path):
    ranges = {"land": [-97], "x": [{"lo": -99, "hi": -90}], "y": [6]}
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=LABELS, missing_ranges=ranges)
    return tmp_path / "a.sav"


def scores(read):
    return np.vstack([sample.scores for sample in read.samples]).T.tolist()


def test_value_labels_name_the_groups_and_declared_codes_are_missing(spss):
    read = da.read_responses(spss, "land")
    assert read.groups == ("East", "West")
    assert scores(read) == [[0, -1, 1, -1], [-1, 1, 0, 1], [0, 1, 1, 0]]
    assert read.exclusions == (("without a group", 1),)
    assert has_note(read, "declared missing", "-97 (1 time)", "-94 (1 time)", "recode=")
    assert has_note(read, "'refused'", "no group")


@pytest.mark.parametrize("groups", [["West", "east"], [1, 2], ["1", "East"]])
def test_groups_are_chosen_by_label_or_code(spss, groups):
    assert da.read_responses(spss, "land", groups=groups).groups == ("West", "East")


def test_recode_reaches_only_the_declared_codes_that_it_names(spss):
    assert scores(da.read_responses(spss, "land", recode={-97: 0}))[0] == [0, -1, 1, 0]
    assert scores(da.read_responses(spss, "land", recode={None: 0}))[0] == [0, -1, 1, -1]


def test_a_code_is_missing_only_in_the_columns_that_declare_it(table, tmp_path):
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(table.assign(x=1, z=[6, 5, 5, 6, 6]).iloc[:4], path, missing_ranges={"y": [6]})
    assert scores(da.read_responses(path, "land", key={"z": 6}))[1:] == [[0, 1, -1, 1], [1, 0, 0, 1]]


def test_a_declared_code_is_no_weight(spss, table):
    pyreadstat.write_sav(table.clip(0, 2).assign(w=[1, 999, 1, 1, 1]), spss, missing_ranges={"w": [999]})
    with pytest.raises(da.DifAnchorError, match="'w' holds the missing code 999 in row 2"):
        da.read_responses(spss, "land", groups=[1, 2], missing=2, weights="w")


def test_codes_that_share_a_label_stay_apart(table, tmp_path):
    labels = {"land": {1: "Other", 2: "Other"}}
    pyreadstat.write_sav(table.iloc[:4], tmp_path / "a.sav", variable_value_labels=labels)
    assert da.read_responses(tmp_path / "a.sav", "land", missing=[-97, -94, 6]).groups == ("Other (1)", "Other (2)")


def test_statas_tagged_missing_values(table, tmp_path):
    path, tagged = (
        tmp_path / "a.dta",
        table.astype(object).mask(table == -97, "a").mask(table == -94, "b").mask(table == 6),
    )
    labels = {"land": {1: "West", 2: "East"}}
    pyreadstat.write_dta(
        tagged, path, variable_value_labels=labels, missing_user_values={"x": ["a", "b"], "land": ["a"]}
    )
    read = da.read_responses(path, "land", recode={".a": 0})
    assert read.groups == ("East", "West")
    assert scores(read)[0] == [0, -1, 1, 0]
    assert has_note(read, "declared missing", "'.b'")


def test_a_categorical_holds_its_values_and_not_their_positions(frame, responses):
    frame["item01"] = pd.Categorical(frame["item01"].mask(frame.index == 0), categories=[1, 0], ordered=True)
    expected = [-1, *responses.samples[0].scores[1:, 0].tolist()]
    assert da.read_responses(frame, "group").samples[0].scores[:, 0].tolist() == expected
    frame["item01"] = frame["item01"].cat.rename_categories(["right", "wrong"]).cat.as_unordered()
    with pytest.raises(da.DifAnchorError, match=r"'right'.*recode="):
        da.read_responses(frame, "group")
