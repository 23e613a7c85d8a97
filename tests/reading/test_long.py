import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from tests.support import has_note, same_scores

LONG = ("id", "item", "resp")


@pytest.fixture
def wide(frame):
    return frame.iloc[::8].assign(id=np.arange(200) + 500, w=1 + np.arange(200) % 3)


@pytest.fixture
def long(wide):
    return wide.melt(["group", "id", "w"], var_name="item", value_name="resp")


def test_a_long_file_gives_the_same_responses(wide, long, tmp_path):
    long.drop(index=300).to_csv(tmp_path / "long.csv", index=False)
    wide["item02"] = wide["item02"].mask(wide["id"] == 600)
    read = da.read_responses(tmp_path / "long.csv", "group", long=LONG, weights="w", unit="id")
    assert read.digest() == da.read_responses(wide, "group", weights="w", unit="id").digest()


def test_items_are_chosen_among_the_values_of_the_item_column(wide, long):
    files = {label: part.drop(columns="group") for label, part in long.groupby("group")}
    assert same_scores(
        da.read_responses(files, long=LONG, items="item1*"), da.read_responses(wide, "group", items="item1*")
    )


def test_a_repeated_id_and_item_needs_a_group_that_separates_them(long):
    waves = pd.concat([long.assign(wave=1), long.assign(wave=2)], ignore_index=True)
    with pytest.raises(da.DifAnchorError, match=r"'item01' occurs twice .* id 500: row 0 and row 2400.*group="):
        da.read_responses(waves, "group", long=LONG)
    assert has_note(da.read_responses(waves, "wave", long=LONG), "200 values of id", "unit='id'")
    paired = da.read_responses(waves, "wave", long=LONG, unit="id")
    assert paired.samples[0].units.tolist() == paired.samples[1].units.tolist() == list(range(200))


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("w", 7, "'w' varies within the rows with id 505: it holds '3' in row 5 and holds '7' in row 205"),
        ("id", None, "'id' is empty in row 205"),
        ("item", "", "'item' is empty in row 205"),
        ("resp", 9, "'item02' holds 9 .* id 505"),
    ],
)
def test_a_bad_cell_is_refused_with_its_place(long, column, cell, message):
    long = long.astype(object)
    long.loc[205, column] = cell
    with pytest.raises(da.DifAnchorError, match=message):
        da.read_responses(long, "group", long=LONG, weights="w")


def test_wrong_long_columns_are_refused(long):
    with pytest.raises(da.DifAnchorError, match="three columns"):
        da.read_responses(long, "group", long=("id", "item"))
    with pytest.raises(da.DifAnchorError, match="2,400 items"):
        da.read_responses(long.assign(item=long.index), "group", long=LONG)
