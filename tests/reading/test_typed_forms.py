"""Other ways to write the same file, or the same option."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dif_anchor as da


def scores(responses):
    return [sample.scores.tolist() for sample in responses.samples]


@pytest.fixture
def numbered(frame):
    return frame.assign(group=frame["group"].map({"A": 1, "B": 2}))


@pytest.mark.parametrize(
    "line",
    [
        lambda cells, _: " ".join(cells) + " ",
        lambda cells, row: " ".join(cells) + " " * (row % 2),
        lambda cells, _: " ".join(cells[:3]) + "\t" + "\t".join(cells[3:]),
    ],
    ids=["closing blank", "ragged", "blanks and tabs"],
)
def test_any_white_space_separates_free_format(numbered, responses, tmp_path, line):
    path = tmp_path / "mplus.dat"
    path.write_text("\n".join(line(cells, row) for row, cells in enumerate(numbered.to_numpy().astype(str).tolist())))
    assert scores(da.read_responses(path, 1, header=False)) == scores(responses)


def test_an_empty_cell_between_blanks_is_refused_but_not_between_tabs(numbered, tmp_path):
    numbered = numbered.astype("Int64")
    numbered.loc[3, "item02"] = None
    numbered.to_csv(tmp_path / "a.txt", sep=" ", index=False)
    with pytest.raises(da.DifAnchorError, match=r"Line 5 .* Add NA"):
        da.read_responses(tmp_path / "a.txt", "group")
    numbered.assign(code="12 345").to_csv(tmp_path / "a.txt", sep="\t", index=False, header=False)
    read = da.read_responses(tmp_path / "a.txt", 1, items="2-13", header=False)
    assert scores(read) == scores(da.read_responses(numbered, "group"))


def test_a_wave_without_columns_is_refused(frame):
    with pytest.raises(da.DifAnchorError, match="waves="):
        da.read_responses(frame, waves={"pre": [], "post": []})


def test_column_numbers_may_be_floats(numbered, responses, tmp_path):
    numbered.to_csv(tmp_path / "a.csv", header=False, index=False)
    read = da.read_responses(tmp_path / "a.csv", 1.0, items=np.arange(2.0, 14), header=False)
    assert scores(read) == scores(responses)


def test_a_first_row_that_repeats_a_number_holds_no_names(tmp_path):
    (tmp_path / "a.csv").write_text("1,2,4,4,3\n2,1,3,2,2\n")
    with pytest.raises(da.DifAnchorError, match="header=False"):
        da.read_responses(tmp_path / "a.csv", 1)


@pytest.mark.parametrize("columns", ["q[1-9]_t{}", "q1_t{0}-q9_t{0}"])
def test_waves_match_their_items_in_any_order_of_columns(frame, columns):
    items = frame.iloc[:, 1:10].set_axis([f"q{number}" for number in range(1, 10)], axis=1)
    wide = pd.concat([items.add_suffix("_t1"), items.add_suffix("_t2").iloc[:, ::-1]], axis=1)
    pre, post = scores(da.read_responses(wide, waves={"pre": columns.format(1), "post": columns.format(2)}))
    assert pre == post


def test_a_pattern_may_hold_a_comma(frame, responses):
    frame.columns = ["group", *(f"Well, {name}" for name in frame.columns[1:])]
    assert scores(da.read_responses(frame, "group", items=["Well", "item*"])) == scores(responses)


def test_a_key_with_blanks_or_beside_numbers(frame, responses, tmp_path):
    key = "BDACCABDACAB"
    raw = frame.assign(
        **{item: np.where(frame[item], right, "E") for item, right in zip(responses.items, key, strict=True)}
    )
    (tmp_path / "key.csv").write_text("no,key\n" + "".join(f"{at},{right}\n" for at, right in enumerate(key, 1)))
    for given in (" ".join(key), "BDACC ABDAC AB", tmp_path / "key.csv"):
        assert scores(da.read_responses(raw, "group", key=given)) == scores(responses)
    (tmp_path / "key.csv").write_text("no,key\n" + "".join(f"{13 - at},{right}\n" for at, right in enumerate(key, 1)))
    with pytest.raises(da.DifAnchorError, match="neither names the items"):
        da.read_responses(raw, "group", key=tmp_path / "key.csv")


def test_value_labels_serve_in_the_key_and_in_the_cells(frame, responses, tmp_path):
    items = [f"MP710{number}" for number in range(10, 22)]
    raw = frame.set_axis(["group", *items], axis=1).replace({0: 3, 1: 2})
    raw.iloc[::2, 1:] = raw.iloc[::2, 1:].replace({3: 1})
    for name, right in (("plain", "B"), ("marked", "B*")):
        labels = {item: {1: "A", 2: right, 3: "C"} for item in items}
        pyreadstat.write_sav(raw, tmp_path / f"{name}.sav", variable_value_labels=labels)
    assert scores(da.read_responses(tmp_path / "plain.sav", "group", key="B" * 12)) == scores(responses)
    assert scores(da.read_responses(pd.read_spss(tmp_path / "marked.sav"), "group", study="timss")) == scores(responses)


def test_an_items_own_recode_overrides_a_patterns(frame):
    entries = [("item01", {0: 1, 1: 0}), ("item*", {0: 0, 1: 1})]
    expected = scores(da.read_responses(frame, "group", reverse="item01"))
    for recode in (dict(entries), dict(entries[::-1])):
        assert scores(da.read_responses(frame, "group", recode=recode)) == expected


def test_none_may_be_typed(frame):
    frame.loc[0, "item01"] = 9
    assert scores(da.read_responses(frame, "group", recode={"9": "None"}))[0][0][0] == -1


def test_half_points_are_not_called_missing_codes(frame):
    frame["item01"] = (frame["item01"] + frame["item02"]) / 2
    with pytest.raises(da.DifAnchorError, match=r"--recode item01=0=0,item01=0\.5=1,item01=1=2"):
        da.read_responses(frame, "group")


def test_the_counts_of_three_items_are_no_weights(frame):
    patterns = frame.iloc[:, :4].value_counts().reset_index(name="w")
    with pytest.raises(da.DifAnchorError, match="frequencies="):
        da.read_responses(patterns, "group", weights="w")


def test_patterns_are_not_read_without_their_total(frame):
    patterns = frame.iloc[:, :7].value_counts().reset_index(name="Total")
    with pytest.raises(da.DifAnchorError, match="--frequencies Total"):
        da.read_responses(patterns, "group", items="item*")
    assert da.read_responses(frame.assign(Total=3), "group", items="item*").persons == {"A": 900, "B": 700}


def test_an_undeclared_9999_is_no_school(frame):
    frame["school"] = frame.index // 20
    frame.loc[:19, "school"] = 9999
    assert da.read_responses(frame, "group", unit="school").sampling_units.degrees_of_freedom > 70
    frame.loc[:199, "school"] = 9999
    with pytest.raises(da.DifAnchorError, match="--missing 'school=9999'"):
        da.read_responses(frame, "group", unit="school")
