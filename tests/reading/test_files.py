import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from tests.support import has_note, same_scores

WAYS_TO_SAVE = {
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";"),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t"),
    "decimal commas": lambda frame: frame.astype({"item01": float}).to_csv(index=False, sep=";", decimal=","),
    "byte-order mark and CRLF": lambda frame: "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n"),
    "a title": lambda frame: "Maths test, wave 1\n\n" + frame.to_csv(index=False),
    "a padded title": lambda frame: "Maths test" + "," * 12 + "\n" + "," * 12 + "\n" + frame.to_csv(index=False),
    "Excel's separator line": lambda frame: "sep=;\n" + frame.to_csv(index=False, sep=";"),
    "empty rows": lambda frame: frame.to_csv(index=False).replace("\nB", "\n\n,,,,,,,,,,,,\nB", 1) + "\n\n",
    "a footer": lambda frame: frame.to_csv(index=False) + "\nAll data from wave 1\n",
    "spaces after commas": lambda frame: frame.to_csv(index=False).replace(",", ", "),
    "closing separators": lambda frame: frame.to_csv(index=False).replace("\n", ",\n"),
    "write.csv": lambda frame: frame.to_csv(quoting=2),
    "write.table": lambda frame: frame.to_csv(sep=" ", quoting=2, index_label=False),
    "a capitalised group column": lambda frame: frame.rename(columns={"group": "GROUP "}).to_csv(index=False),
    "the group column last": lambda frame: frame.iloc[:, [*range(1, 13), 0]].to_csv(index=False),
}


def written(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "data.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_ordinary_ways_of_saving_give_the_same_scores(frame, responses, tmp_path, way):
    read = da.read_responses(written(tmp_path, WAYS_TO_SAVE[way](frame)), "group")
    assert read.groups == ("A", "B")
    assert same_scores(read, responses)


@pytest.mark.parametrize("items", ["item*", "item0*"])
def test_blank_lines_are_no_rows(frame, tmp_path, items):
    text = frame.to_csv(index=False).replace("\nB", "\n\nB", 1) + "\n\n"
    read = da.read_responses(written(tmp_path, text), "group", items=items)
    assert read.exclusions == ()
    np.testing.assert_array_equal(read.samples[1].rows, np.flatnonzero(frame["group"] == "B"))


def test_a_line_break_within_quotes_loses_no_row(frame, responses, tmp_path):
    remarks = ["left early\n\n" + "," * 8 + "\ncame back", *[""] * (len(frame) - 1)]
    path = written(tmp_path, frame.assign(remark=remarks).to_csv(index=False))
    assert same_scores(da.read_responses(path, "group", items="item*"), responses)


def test_a_group_without_responses_is_left_out_unless_it_was_asked_for(frame, responses):
    data = pd.concat([frame, pd.DataFrame({"group": ["AA"] * 3})])
    read = da.read_responses(data, "group")
    assert read.digest() == responses.digest()
    assert read.exclusions == (("with no response", 3),)
    assert has_note(read, "Left 'AA' out of the groups")
    with pytest.raises(da.DifAnchorError, match="Nobody in AA answered"):
        da.read_responses(data, "group", groups=["A", "AA", "B"])


def test_labels_stay_as_typed(frame, tmp_path):
    text = frame.assign(group=frame["group"].map({"A": "None", "B": "036"})).to_csv(index=False)
    assert da.read_responses(written(tmp_path, text), "group").groups == ("036", "None")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A,9,0,0,0,0,0,0,0,0,0,0,0", "first in line 8"),
        ("A" + ",70" * 12, "line 8.*totals or a second header"),
        ("A,1,0,0,0,0,0,0,0,0,0,0", "Line 8 .* 12 cells"),
        ("A,1,0,0,0,0,0,0,0,0,0,0,0,1", "line 8 has 14 cells"),
        ('"A,1,0,0,0,0,0,0,0,0,0,0,0', "quotation mark"),
    ],
)
@pytest.mark.parametrize("items", [None, "item0[1-4]"])
def test_a_damaged_line_is_named(frame, tmp_path, line, message, items):
    lines = ["A title", "", *frame.to_csv(index=False).splitlines()]
    lines[7] = line
    with pytest.raises(da.DifAnchorError, match=message):
        da.read_responses(written(tmp_path, "\n".join(lines)), "group", items=items)


def test_another_encoding_is_refused_until_it_is_named(frame, tmp_path):
    path = written(tmp_path, frame.replace({"A": "\u00d6sterreich"}).to_csv(index=False), "cp1252")
    with pytest.raises(da.DifAnchorError, match="encoding="):
        da.read_responses(path, "group")
    assert "\u00d6sterreich" in da.read_responses(path, "group", encoding="cp1252").groups


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("\n\n", "no table"),
        ("group,a,b,c\n", "no rows"),
        ("group,a,a,b\nA,1,0,1\nB,0,1,0\n", "named 'a'"),
    ],
)
def test_a_file_without_a_usable_table_is_refused(tmp_path, text, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.read_responses(written(tmp_path, text), "group")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", "Cannot read"),
        (".", "Cannot read"),
        ("a.xlsx", "Check the path"),
        ("a.csv.gz", "Unpack"),
        (5, "must be a path"),
    ],
)
def test_a_wrong_source_is_refused(source, message):
    with pytest.raises(da.DifAnchorError, match=message):
        da.read_responses(source, "group")


def test_one_file_per_group_is_matched_by_name(frame, responses, tmp_path):
    first, second = (part.drop(columns="group") for _, part in frame.groupby("group"))
    first.to_csv(tmp_path / "a.csv", index=False)
    second.iloc[:, :0:-1].rename(columns=str.upper).to_csv(tmp_path / "b.csv", index=False, sep=";")
    read = da.read_responses({"A": tmp_path / "a.csv", "B": tmp_path / "b.csv"})
    assert read.items == responses.items
    assert np.array_equal(read.samples[1].scores[:, 1:], responses.samples[1].scores[:, 1:])
    assert has_note(da.analyze(read), "item01", "nobody in B")
