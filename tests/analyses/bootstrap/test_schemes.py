"""A resampled mean must vary as much as the design's textbook formula says."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard

import dif_anchor as da
from dif_anchor.analyses.bootstrap.resampling import scheme_for
from dif_anchor.errors import FitError

DRAWS = 1500


@pytest.fixture
def schools():
    """Sixteen unlike schools of twenty, each with both groups, in eight zones."""
    rng, school = np.random.default_rng(0), np.repeat(np.arange(16), 20)
    chances = rng.uniform(0.1, 0.9, 16)[school, None]
    frame = pd.DataFrame((rng.random((320, 4)) < chances).astype(int), columns=list("abcd"))
    design = {"school": school, "zone": school // 2, "half": school % 2, "w": rng.uniform(0.5, 2, 320)}
    return frame.assign(group=np.tile(["A", "B"], 160), **design)


def read(frame, **design):
    return da.read_responses(frame, group="group", items=list("abcd"), **design)


def resampled_means(responses):
    scheme, rng = scheme_for(responses), np.random.default_rng(1)
    draws = (scheme.draw(rng).samples for _ in range(DRAWS))
    return np.array([[np.average(own.scores[:, 0], weights=own.weights) for own in each] for each in draws])


def influences(frame, by):
    """Units x groups: each unit's linearised share in the error of the groups' weighted means."""
    own = frame.groupby("group")
    mean = (frame["a"] * frame["w"]).groupby(frame["group"]).transform("sum") / own["w"].transform("sum")
    share = frame["w"] * (frame["a"] - mean) / own["w"].transform("sum")
    return share.groupby([by, frame["group"]]).sum().unstack(fill_value=0).to_numpy()


def test_persons_keep_their_weights(schools):
    expected = (influences(schools, schools.index) ** 2).sum(axis=0)
    assert resampled_means(read(schools, weights="w")).var(axis=0) == pytest.approx(expected, rel=0.1)


def test_units_are_drawn_whole_and_across_groups(schools):
    totals = influences(schools, schools["school"])
    found = np.cov(resampled_means(read(schools, weights="w", unit="school")).T)
    assert found == pytest.approx(totals.T @ totals * 16 / 15, rel=0.12)


def test_a_jackknife_draws_one_half_of_each_zone(schools):
    totals = influences(schools, schools["school"])
    gaps = totals[::2] - totals[1::2]
    found = np.cov(resampled_means(read(schools, weights="w", jackknife=("zone", "half"))).T)
    assert found == pytest.approx(gaps.T @ gaps, rel=0.12)


def test_groups_with_units_of_their_own_are_drawn_apart_and_copies_become_units(schools):
    responses = read(schools.assign(group=np.where(schools["school"] < 3, "A", "B")), unit="school")
    for seed in range(20):
        first, second = (own.units for own in scheme_for(responses).draw(np.random.default_rng(seed)).samples)
        assert (len(set(first)), len(set(second)), len({*first, *second})) == (2, 12, 14)
        assert set(np.unique(second, return_counts=True)[1]) == {20}


def test_a_draw_that_misses_a_group_fails(schools):
    rare = schools.assign(group=np.where((schools["school"] < 2) & (schools["group"] == "B"), "B", "A"))
    scheme, rng = scheme_for(read(rare, unit="school")), np.random.default_rng(0)
    with pytest.raises(FitError, match="nobody in B"):
        [scheme.draw(rng) for _ in range(100)]


def test_replicate_weights_need_the_units(schools):
    frame = schools.assign(**{f"r{at}": schools["w"] * (0.5 + schools["school"] // 2**at % 2) for at in range(4)})
    design = {"weights": "w", "replicate_weights": "r?", "replicate_multiplier": 1}
    with pytest.raises(da.DifAnchorError, match=r"replicate weights alone.*unit="):
        da.bootstrap(read(frame, **design))
    scheme = scheme_for(read(frame, unit="school", **design))
    assert "did not use the replicate weights" in scheme.notes[0]
    assert scheme.draw(np.random.default_rng(0)).design_df == 14


def test_twice_as_many_replicates_as_zones_are_not_taken_for_a_jackknife(schools):
    factors = 1 + 0.5 * hadamard(16)[1 + schools["zone"]] * (2 * schools[["half"]].to_numpy() - 1)
    frame = schools.join(pd.DataFrame(schools[["w"]].to_numpy() * factors).add_prefix("r"))
    responses = read(frame, weights="w", unit="school", replicate_weights="r*", replicate_multiplier=0.25)
    assert responses.design_df == 8
    totals = influences(schools, schools["school"])
    assert np.cov(resampled_means(responses).T) == pytest.approx(totals.T @ totals * 16 / 15, rel=0.12)
