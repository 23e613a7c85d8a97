import sys

import girth
import numpy as np
import pytest

import dif_anchor as da
from dif_anchor.backend import GroupData, get_backend
from dif_anchor.conformance import cases, checks_for
from dif_anchor.errors import BackendUnavailableError
from dif_anchor_girth.calibration import calibrate
from tests.support import draw_scores, partition, plain_log_likelihood


def group_with(slope, intercept):
    """Seven ordinary items, and an odd one."""
    slopes, intercepts = np.r_[np.full(7, 1.5), slope], np.r_[np.linspace(-1, 1, 7), intercept]
    return GroupData("A", (*"abcdefg", "odd"), draw_scores(np.random.default_rng(1), slopes, intercepts, 2000))


@pytest.mark.parametrize("check", checks_for("girth"), ids=str)
def test_girth_conforms(check):
    check()


def test_it_finds_the_native_clusters_and_says_that_it_is_approximate(responses, result):
    found = da.analyze(responses, backend="girth")
    assert partition(found) == partition(result)
    assert f"backend girth {get_backend('girth').version}, approximate" in " ".join(found.summary().split())


def test_the_estimates_are_girths_own():
    group = group_with(1.0, 0.0)
    found, own = calibrate(group), girth.twopl_mml(group.scores.T.astype(int))
    assert np.array_equal(found.slopes, own["Discrimination"])
    assert np.array_equal(found.intercepts, own["Discrimination"] * own["Difficulty"])
    assert found.log_likelihood == pytest.approx(plain_log_likelihood(group.scores, found.slopes, found.intercepts))


@pytest.mark.parametrize(
    ("slope", "intercept", "problem"),
    [(-1.0, 0.0, "negative"), (0.0, 0.0, "bound of 0.2"), (25.0, 0.0, "bound of 5"), (0.2, 3.0, "from the maximum")],
)
def test_what_girth_gets_wrong_is_refused_with_the_item_and_the_remedy(slope, intercept, problem):
    with pytest.raises(da.DifAnchorError, match=f"estimate odd in A: .*{problem}.*--items"):
        calibrate(group_with(slope, intercept))


def test_missing_responses_are_refused_because_girth_gets_them_wrong():
    responses = cases.case("2pl", cases.gaps).responses
    with pytest.raises(da.DifAnchorError, match="'girth' does not support missing responses"):
        da.analyze(responses, backend="girth")
    scores = responses.samples[1].scores.astype(int)
    own = girth.twopl_mml(np.where(scores < 0, girth.INVALID_RESPONSE, scores).T)
    best = da.analyze(responses).record.models[0]
    errors = np.sqrt(best.item_errors().covariances[1, :, 1, 1])
    assert (np.abs(own["Discrimination"] * own["Difficulty"] - best.intercepts[1]) / errors).max() > 4


def test_without_girth_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "girth", None)
    monkeypatch.delitem(sys.modules, "dif_anchor_girth.calibration")
    with pytest.raises(BackendUnavailableError, match="pip install girth"):
        get_backend("girth")
