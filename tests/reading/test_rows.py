import numpy as np
import pandas as pd
import pytest

import dif_anchor as da


@pytest.fixture
def messy(frame):
    """Shuffled, with a row without a group, one without a weight and one without a response."""
    data = frame.sample(200, random_state=1).assign(w=1.0).astype({name: float for name in frame if name != "group"})
    data.index = pd.Index([f"p{number}" for number in data.index], name="id")
    data.loc[data.index[3], "group"] = None
    data.loc[data.index[5], "w"] = 0
    data.loc[data.index[8], data.filter(like="item").columns] = np.nan
    return data


def put_back(responses):
    scores = np.full((len(responses.index), len(responses.items)), np.nan)
    for sample in responses.samples:
        scores[sample.rows] = sample.scores
    return pd.DataFrame(scores, responses.index, responses.items)


def kept(messy):
    return messy.filter(like="item").where(messy["group"].notna() & (messy["w"] > 0), axis=0)


def test_a_frame_keeps_its_index(messy):
    responses = da.read_responses(messy, "group", weights="w")
    pd.testing.assert_frame_equal(put_back(responses), kept(messy))
    pd.testing.assert_frame_equal(put_back(responses.without(["item01"])), kept(messy).drop(columns="item01"))


def test_a_file_is_counted_from_zero(messy, tmp_path):
    messy.to_csv(tmp_path / "data.csv", index=False)
    responses = da.read_responses(tmp_path / "data.csv", "group", weights="w")
    pd.testing.assert_frame_equal(put_back(responses), kept(messy).reset_index(drop=True))


def test_sources_are_counted_through_in_the_order_given(messy):
    parts = {label: messy[messy["group"] == label] for label in "BA"}
    responses = da.read_responses(parts, items="item*", weights="w")
    expected = pd.concat({label: kept(part) for label, part in parts.items()}, names=["source", "row"])
    pd.testing.assert_frame_equal(put_back(responses), expected)


def test_long_data_is_indexed_by_person(messy):
    long = messy.reset_index().melt(["id", "group", "w"])
    responses = da.read_responses(long, "group", long=("id", "variable", "value"), weights="w")
    pd.testing.assert_frame_equal(put_back(responses), kept(messy)[messy["group"].notna()])


def test_persons_measured_twice_are_indexed_by_person_and_wave(frame):
    wide = frame.groupby("group").head(50).assign(id=np.tile(np.arange(50), 2))
    responses = da.read_responses(wide.melt(["id", "group"]), "group", long=("id", "variable", "value"), unit="id")
    pd.testing.assert_frame_equal(put_back(responses), wide.set_index(["id", "group"]).astype(float))
