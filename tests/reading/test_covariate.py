import numpy as np
import pandas as pd
import pyreadstat
import pytest

import dif_anchor as da
from dif_anchor.data.screening import screen
from dif_anchor.reading.covariate import find_outliers
from tests.support import has_note


@pytest.fixture
def aged(frame):
    ages = np.random.default_rng(1).uniform(18, 80, len(frame)).round(1)
    return frame.drop(columns="group").assign(age=ages)


def read(data, **keywords):
    return da.read_responses(data, **{"covariate": "age", "items": "item*"} | keywords)


def with_ages(data, *ages):
    return data.assign(age=[*ages, *data["age"][len(ages) :]])


def test_one_sample_appears_as_two_groups(aged):
    responses = da.read_responses(aged, covariate="age", origin=40, step=10)
    assert responses.groups == ("age = 40", "age = 50")
    assert responses.persons == {"the sample": 1600}
    assert responses.seen.shape == (2, 12)
    np.testing.assert_allclose(responses.samples[0].covariate, (aged["age"] - 40) / 10)
    assert "The reference is age = 40." in repr(responses)


def test_origin_and_step_default_to_mean_and_standard_deviation(aged):
    covariate = read(aged).covariate
    assert (covariate.origin, covariate.step) == pytest.approx((aged["age"].mean(), aged["age"].std()))
    times = np.where(aged["age"] > 60, 4, 1)
    weighted, repeated = read(aged, weights=times).covariate, aged["age"].repeat(times)
    assert (weighted.origin, weighted.step) == pytest.approx((repeated.mean(), repeated.std()), rel=1e-3)


def test_the_labels_differ_however_large_the_origin(aged):
    assert read(aged.assign(age=aged["age"] + 2e7), origin=2e7, step=1).groups == ("age = 20000000", "age = 20000001")


def test_values_per_row_long_data_and_decimal_commas_agree(aged, tmp_path):
    aged.to_csv(tmp_path / "data.csv", sep=";", decimal=",", index=False)
    long = aged.reset_index().melt(["index", "age"])
    others = (
        read(tmp_path / "data.csv"),
        read(aged.drop(columns="age"), covariate=aged["age"], items=None),
        read(long, long=("index", "variable", "value")),
    )
    assert {(other.digest(), other.groups) for other in others} == {(read(aged).digest(), read(aged).groups)}
    long.loc[0, "age"] += 1
    with pytest.raises(da.DifAnchorError, match="'age' varies within the rows with index 0"):
        read(long, long=("index", "variable", "value"))


@pytest.mark.parametrize(
    ("cell", "missing"), [(None, None), ("NA", None), (999, 999), (-97, [9, -97]), (30.01, {"age": 30.01}), ("?", "?")]
)
def test_rows_without_a_value_are_dropped_and_counted(aged, cell, missing):
    responses = read(with_ages(aged, cell, cell), missing=missing)
    assert responses.exclusions == (("without a value of age", 2),)
    assert responses.digest() == read(aged[2:]).digest()


def test_a_file_declares_its_own_missing_codes(aged, tmp_path):
    pyreadstat.write_sav(with_ages(aged, 999), tmp_path / "data.sav", missing_ranges={"age": [999]})
    assert read(tmp_path / "data.sav").digest() == read(aged[1:]).digest()


def test_the_missing_code_of_the_items_can_be_an_age(aged):
    responses = read(aged.assign(age=7 + np.arange(1600) % 5), missing=9)
    assert responses.exclusions == ()
    assert has_note(responses, "Kept 9 (320 times) in age")
    from_nine = aged.assign(age=9 + np.arange(1600) % 5)
    with pytest.raises(da.DifAnchorError, match="could also be a value of 'age'"):
        read(from_nine, missing=9)
    assert read(from_nine, missing={"item*": 9}).covariate.lowest == 9
    assert read(from_nine, missing={"*": 9, "age": 9}).covariate.lowest == 10


@pytest.mark.parametrize("ages", [[999], [999] * 700, [-97, 999], [2005]])
def test_wild_values_are_refused(aged, ages):
    with pytest.raises(da.DifAnchorError, match=rf"holds '{ages[0]}' in row 0.*--missing 'age={ages[0]}'"):
        read(with_ages(aged, *ages))


def test_a_doubtful_value_gets_a_note(aged):
    assert has_note(read(with_ages(aged, -9)), "age holds 1 value far below the rest")
    assert has_note(read(aged, origin=0), "extrapolated")
    assert not has_note(read(aged), "extrapolated")


def test_ordinary_covariates_have_no_wild_values():
    rng = np.random.default_rng(2)
    for values in (rng.normal(size=900), rng.integers(1, 100, 900), rng.choice([0, 3, 9], 900), rng.random(900) < 0.02):
        assert not find_outliers(values.astype(float))[0].any()
    assert not any(find_outliers(rng.lognormal(size=900))[1].any() for _ in range(50))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"group": "item01"}, "takes the place of groups"),
        ({"groups": [1, 2]}, "takes the place of groups"),
        ({"covariate": None, "group": "item01", "step": 2}, "no effect without covariate"),
        ({"step": 0}, "must be a positive number"),
        ({"origin": -50}, "says nothing about a step from -50"),
        ({"step": 100}, "says nothing about a step"),
        ({"origin": np.nan}, "must be a number"),
        ({"covariate": "agee"}, "Did you mean 'age'"),
        ({"covariate": [7] * 1600}, "is 7 for everybody"),
        ({"covariate": [None] * 1600}, "No row has a value"),
        ({"covariate": ["old", "young"] * 800}, "holds 'old' in row 0.*group="),
        ({"covariate": [np.inf, 1] * 800}, "must be a number"),
        ({"covariate": pd.date_range("2020", periods=1600)}, "must be a number"),
    ],
)
def test_refusals(aged, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        read(aged, **keywords)


def test_screening_removes_items_without_a_finite_trend(aged):
    data = aged.assign(age=np.arange(1600) % 2).astype(float)
    data.loc[data["age"] == 1, ["item01", "item02"]] = [np.nan, 1]
    data.loc[0, "item03":"item12"] = np.nan
    screened = screen(read(data), {})
    assert screened.removed == {
        "item01": "all who answered it have the same value of age",
        "item02": "its answers vary at no more than one value of age",
    }
    np.testing.assert_array_equal(screened.responses.samples[0].covariate, read(data).samples[0].covariate[1:])
