"""Groups from the sets of items answered."""

import numpy as np
import pytest
from click.testing import CliRunner

import dif_anchor as da
from dif_anchor.cli import main
from dif_anchor.simulation.forms import Forms
from tests.support import has_note


@pytest.fixture(scope="module")
def frame():
    return Forms(n_forms=3, block=6, persons=300).draw(np.random.default_rng(1))


def test_the_booklets_are_the_forms_in_any_order_of_rows_and_columns(frame):
    shuffled = frame.drop(columns="form").sample(frac=1, random_state=0).iloc[:, ::-1]
    read = da.read_responses(shuffled, booklets=True)
    assert read.persons == {"B1": 300, "B2": 300, "B3": 300}
    for sample, form in zip(read.samples, ("F1", "F2", "F3"), strict=True):
        assert set(frame["form"][shuffled.index[sample.rows]]) == {form}
    assert has_note(read, "Formed 3 booklets", "B2 (12 items, b2_1 to b3_6)")
    assert da.read_responses(shuffled, booklets=True, groups=["B3", "B2"]).groups == ("B3", "B2")


def test_omitted_items_make_no_booklet_and_unclear_persons_are_counted(frame):
    items = frame.drop(columns="form").astype(float)
    first = frame.index[frame["form"] == "F1"]
    items.loc[first[:50], "b1_1"] = np.nan
    # Only the block that the first two forms share is left.
    items.loc[first[50:53], items.columns.str.startswith("b1")] = np.nan
    read = da.read_responses(items, booklets=True)
    assert read.persons == {"B1": 297, "B2": 300, "B3": 300}
    assert has_note(read, "Dropped 3 rows without a clear booklet")
    items.loc[first[50:200], items.columns.str.startswith("b1")] = np.nan
    with pytest.raises(da.DifAnchorError, match="150 persons fit none or several"):
        da.read_responses(items, booklets=True)


def test_booklets_need_different_items_and_no_other_groups(frame):
    with pytest.raises(da.DifAnchorError, match="found 1"):
        da.read_responses(frame.drop(columns="form").fillna(0), booklets=True)
    with pytest.raises(da.DifAnchorError, match="forms the groups itself"):
        da.read_responses(frame, "form", booklets=True)


def test_one_command_links_them(frame, tmp_path):
    frame.drop(columns="form").to_csv(tmp_path / "forms.csv", index=False)
    run = CliRunner().invoke(main, ["link", str(tmp_path / "forms.csv"), "--booklets"])
    assert run.exit_code == 0
    assert "chain of 2 links" in " ".join(run.stdout.split())
