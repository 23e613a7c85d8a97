import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from tests.support import has_note, same_scores

REPLICATES = {"weights": "w", "replicate_weights": "w*", "replicate_multiplier": 0.05}
JACKKNIFE = {"weights": "w", "jackknife": ("zone", "half")}


@pytest.fixture
def survey(frame):
    rng, row = np.random.default_rng(2), np.arange(len(frame))
    weights = {name: rng.uniform(5, 50, len(frame)) for name in ("w", "w1", "w2", "w3")}
    return frame.assign(school=row // 20, zone=row // 40 % 10, half=row // 20 % 2, **weights)


def read(survey, **keywords):
    return da.read_responses(survey, "group", items="item*", **keywords)


def test_design_columns_are_no_items_and_weights_have_mean_one_per_group(survey, responses):
    got = da.read_responses(survey.drop(columns=["zone", "half"]), "group", unit="school", missing=9, **REPLICATES)
    assert same_scores(got, responses)
    own = survey.loc[900:, ["w", "w1", "w2", "w3"]]
    sample = got.samples[1]
    np.testing.assert_allclose(np.column_stack([sample.weights, sample.replicate_weights]), own / own.mean())
    assert sample.units.tolist() == survey["school"][900:].tolist()
    assert (got.replication.multiplier, got.replication.degrees_of_freedom) == (0.05, 3)


def test_weights_and_units_may_be_given_per_row(survey):
    given = read(survey, weights=survey["w"].to_numpy(), unit=[f"s{school}" for school in survey["school"]])
    assert given.digest() == read(survey, weights="w", unit="school").digest()


def test_zero_weights_are_dropped_and_counted_before_their_codes_are_judged(survey):
    survey.loc[:2, ["w", "item01"]] = 0, 7
    got = read(survey, weights="w")
    assert got.persons == {"A": 897, "B": 700}
    assert got.exclusions == (("with a weight of 0", 3),)
    assert has_note(got, "Dropped 3 rows with a weight of 0")


@pytest.mark.parametrize("column", ["w", "w2"])
@pytest.mark.parametrize("cell", [-1, None, "heavy", np.inf, "1,023.5"])
def test_a_bad_weight_is_refused_with_its_row(survey, column, cell):
    survey = survey.astype({column: object})
    survey.loc[17, column] = cell
    with pytest.raises(da.DifAnchorError, match=rf"'{column}' .* in row 17"):
        read(survey, **REPLICATES)


@pytest.mark.parametrize("cells", [["1,234", "987"], ["1,234", "987.5"], ["1.234", "987,5"]])
def test_a_mark_that_may_separate_thousands_is_refused(survey, cells):
    with pytest.raises(da.DifAnchorError, match="decimals or thousands"):
        read(survey.assign(w=cells * 800), weights="w")


def test_rows_that_are_dropped_anyway_need_no_design(survey):
    survey = survey.astype(object)
    survey.loc[0, ["group", "w", "school"]] = None
    survey.iloc[1, 1:] = None
    got = read(survey, weights="w", unit="school")
    assert got.exclusions == (("without a group", 1), ("with no response", 1))


def test_units_are_matched_across_groups_with_a_note(survey):
    assert not read(survey, unit="school").notes
    got = read(survey.assign(school=survey["school"] % 45), unit="school")
    assert has_note(got, "35 of 45 sampling units are shared")
    assert got.design_df == 44


@pytest.mark.parametrize("lowest", [0, 1])
def test_the_jackknife_uses_each_zone_both_ways(survey, lowest):
    got = read(survey.assign(half=survey["half"] + lowest), **JACKKNIFE)
    own = survey[:900]
    factors = [np.where(own.zone == zone, 2 * (own.half == half), 1) for zone in range(10) for half in (0, 1)]
    expected = np.column_stack(factors) * own[["w"]].to_numpy()
    np.testing.assert_allclose(got.samples[0].replicate_weights, expected / expected.mean(axis=0))
    assert (got.replication.multiplier, got.replication.degrees_of_freedom) == (0.5, 10)
    assert has_note(got, "20 replicates", "several groups (10)")


@pytest.mark.parametrize(
    ("columns", "keywords", "message"),
    [
        ({}, REPLICATES | {"weights": None}, "weights="),
        ({}, JACKKNIFE | {"weights": None}, "weights="),
        ({}, REPLICATES | {"replicate_multiplier": None}, "need replicate_multiplier="),
        ({}, REPLICATES | {"replicate_multiplier": -1}, "positive number"),
        ({}, REPLICATES | {"replicate_weights": "w1"}, "1 replicate"),
        ({}, REPLICATES | JACKKNIFE, "not both"),
        ({}, {"replicate_multiplier": 1}, "no effect"),
        ({}, JACKKNIFE | {"jackknife": "zone"}, "two columns"),
        ({}, JACKKNIFE | {"jackknife": ("half", "zone")}, "zone first"),
        ({"half": 1}, JACKKNIFE, "both halves"),
        ({"zone": range(1600)}, JACKKNIFE, "the limit is 1,000"),
        ({"w2": [1] * 900 + [0] * 700}, REPLICATES, "'w2' gives everybody in B the weight 0"),
        ({"w": 0}, {"weights": "w"}, "Nobody in A has a weight above 0"),
        ({}, {"unit": "group"}, "at least two per group"),
        ({"school": ["a", " "] * 800}, {"unit": "school"}, "'school' is empty in row 1"),
        ({}, {"weights": [1, 2]}, "2 values for 1,600 rows"),
    ],
)
def test_an_unusable_design_is_refused(survey, columns, keywords, message):
    with pytest.raises(da.DifAnchorError, match=message):
        read(survey.assign(**columns), **keywords)


def test_a_weight_that_outweighs_its_group_gets_a_note(frame):
    weights = np.r_[9999, np.ones(len(frame) - 1)]
    assert has_note(da.read_responses(frame, "group", weights=weights), "900 persons count as about 1.")
    assert da.read_responses(frame, "group", weights=1 + np.arange(len(frame)) % 30).notes == ()


def test_several_columns_name_a_unit_together(frame):
    data = frame.assign(school=np.arange(len(frame)) % 30)
    shared, apart = (da.read_responses(data, "group", unit=unit) for unit in ("school", ["group", "school"]))
    assert (shared.design_df, apart.design_df) == (29, 58)
    assert has_note(shared, "30 of 30 sampling units are shared", "name the group column too")
    assert apart.notes == ()


def test_dependent_replicates_give_fewer_degrees_of_freedom(frame):
    row = np.arange(len(frame))
    data = frame.assign(w=np.random.default_rng(1).uniform(1, 9, len(row)), zone=row // 2 % 9, half=row % 2)
    built = da.read_responses(data, "group", weights="w", jackknife=("zone", "half"))
    factors = {f"r{at}": np.where(data["zone"] == at // 2, 2 * (data["half"] == at % 2), 1) for at in range(18)}
    data = data.join(pd.DataFrame(factors).mul(data["w"], axis=0)).round(3)
    design = {"items": "item*", "weights": "w", "replicate_weights": "r*", "replicate_multiplier": 0.5}
    shipped = da.read_responses(data, "group", **design)
    assert shipped.design_df == built.design_df == 9
    assert has_note(shipped, "18 replicates vary in only 9 independent ways")
    with pytest.raises(da.DifAnchorError, match="replicates equal the weights"):
        da.read_responses(data.assign(**dict.fromkeys(factors, data["w"])), "group", **design)
