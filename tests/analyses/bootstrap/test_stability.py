"""The summaries of resamples, against their definitions written out with sets."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dif_anchor.analyses.bootstrap.summary import co_clustering, stabilities

LABELS = arrays(np.intp, (7, 6), elements=st.integers(0, 3))
CLUSTERS = [[0, 2, 5], [1, 3], [4]]


def as_sets(row):
    return [set(np.flatnonzero(row == label)) for label in (1, 2, 3)]


@given(LABELS)
def test_co_clustering_counts_pairs_but_not_those_in_no_cluster(labels):
    shares = co_clustering(labels)
    for pair in combinations(range(6), 2):
        expected = np.mean([any(set(pair) <= each for each in as_sets(row)) for row in labels])
        assert shares[pair] == shares[pair[::-1]] == pytest.approx(expected)


@given(LABELS)
def test_stability_is_the_mean_of_the_best_overlap(labels):
    for items, found in zip(map(set, CLUSTERS), stabilities(labels, CLUSTERS), strict=True):
        best = [max(len(items & each) / len(items | each) for each in as_sets(row)) for row in labels]
        assert (found.stability, found.recovered) == pytest.approx((np.mean(best), np.mean(np.equal(best, 1))))
        pairs = [co_clustering(labels)[pair] for pair in combinations(items, 2)]
        assert found.together == pytest.approx(np.mean(pairs or np.nan), nan_ok=True)


def test_each_resample_votes_for_the_cluster_most_like_its_largest():
    labels = np.array([[1, 2, 1, 2], [2, 1, 3, 1], [1, 1, 2, 3], [1, 2, 1, 3]])
    assert [own.largest for own in stabilities(labels, [[0, 2], [1, 3]])] == [2.5 / 4, 1.5 / 4]
