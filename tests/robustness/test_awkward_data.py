"""A quick part of campaign.py, and the right answers to what it has found."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dif_anchor as da
from dif_anchor.method.admission import MAX_SIZE
from dif_anchor.method.calibration import calibrate, tie_items
from dif_anchor.model.logistic import PartialCredit
from tests.ordered import chances
from tests.robustness.awkward import make_case
from tests.robustness.checks import EXTRAS, against_mirt, check_fits, check_maximum, compared, examine, reported
from tests.robustness.textbook import Textbook, rows_of
from tests.support import draw_scores, has_note

# What becomes of each case. A new kind of trouble needs seeds here: those below must keep their data.
ANALYSED = (1, 2, 4, 8, 9, 11, 13, 14, 15, 16, 17, 18, 19, 21, 22, 24, 43, 70, 371)
FAILED_FITS = {43: 1}
REFUSED = {
    0: r"q03 \(the slope runs to 0 .* only 2 usable items",
    3: r"q01 \(all who answered it in B gave the same answer\), .* only 2 usable items",
    6: "A cluster of 6 items cannot be tested",
    12: "A cluster of 5 items cannot be tested",
    **dict.fromkeys((5, 7, 10, 20, 23, 145, 2110), "the estimates diverge .* only 2 usable items"),
}


@pytest.mark.parametrize("seed", ANALYSED)
def test_awkward_data_is_analysed_and_each_fit_is_a_maximum(seed, tmp_path):
    counts = examine(make_case(seed), tmp_path)
    assert counts["analysed"], counts
    assert counts["fits verified"] >= 4
    assert counts["fits failed, with a note"] == FAILED_FITS.get(seed, 0)


@pytest.mark.parametrize("seed", REFUSED)
def test_hopeless_data_is_refused_by_its_cause(seed):
    case = make_case(seed)
    with pytest.raises(da.DifAnchorError, match=REFUSED[seed]):
        da.analyze(case.read(), **case.settings)


@pytest.mark.parametrize("check", EXTRAS, ids=lambda check: check.__name__)
def test_awkward_data_passes_each_further_check(check, tmp_path):
    # The rival methods take only binary items in two groups, and a report takes a second.
    for seed in (21,) if check in (compared, reported) else (1, 19, 21):
        case = make_case(seed)
        responses = case.read()
        check(case, responses, da.analyze(responses, **case.settings), np.random.default_rng(seed), tmp_path)


@pytest.mark.r
@pytest.mark.parametrize("seed", [1, 9])
def test_mirt_finds_no_higher_point(seed):
    assert against_mirt(make_case(seed)).total() == 2


def test_the_check_notices_a_point_beside_the_maximum(responses, result):
    book, fit = Textbook(responses, result.record.data, "2pl"), result.record.models[0]
    moved = replace(fit, slopes=fit.slopes * 1.01)
    with pytest.raises(AssertionError, match="is really"):
        check_maximum(book, "moved", moved, book.slots())
    honest = replace(moved, log_likelihood=book.evaluate(rows_of(moved), book.slots())[0])
    with pytest.raises(AssertionError, match="not at a maximum"):
        check_maximum(book, "moved", honest, book.slots())


def two_traits(seed):
    rng = np.random.default_rng(seed)
    scores = np.hstack([draw_scores(rng, np.full(size, a), np.zeros(size), 400) for size, a in ((3, 2.2), (5, 1.2))])
    return da.read_responses(np.vstack([scores, scores]), np.repeat(["A", "B"], 400))


@pytest.mark.parametrize("seed", range(6))
def test_of_two_traits_the_fit_takes_the_more_likely(seed):
    responses = two_traits(seed)
    found = da.analyze(responses).record
    book, peaks = Textbook(responses, found.data, "2pl"), []
    for trait in (np.arange(8) < 3, np.arange(8) >= 3):
        start = np.tile(np.r_[1.5 * trait, np.zeros(9), 1], (2, 1))
        peaks.append(book.climb(start, book.slots(), 60)[1])
    assert found.models[0].log_likelihood > max(peaks) - 0.01


def test_an_item_whose_slope_changes_sign_along_a_covariate_is_removed_alone():
    rng, age = np.random.default_rng(0), np.repeat([0, 1], 300)
    scores = np.vstack([draw_scores(rng, np.r_[last, np.full(5, 1.5)], np.zeros(6), 300) for last in (1.5, -1)])
    responses = da.read_responses(pd.DataFrame(scores, columns=list("abcdef")), covariate=age, origin=0, step=1)
    result = da.analyze(responses, slope_threshold=1, intercept_threshold=1)
    assert result.record.data.calibrated == tuple("bcdef")
    assert has_note(result, "Removed a ", "runs to 0")
    assert check_fits(responses, result).keys() == {"fits verified"}


def test_one_extreme_value_of_a_covariate_costs_no_item():
    rng, income = np.random.default_rng(0), np.r_[np.repeat([0, 1], 200), 6]
    parts = (draw_scores(rng, np.ones(6), np.zeros(6), size, sd=sd) for size, sd in ((200, 1), (200, 1.4), (1, 100)))
    responses = da.read_responses(np.vstack(list(parts)), covariate=income, origin=0, step=1)
    found = da.analyze(responses, n_slope_clusters=1, n_intercept_clusters=1).record
    slopes, book = found.models[0].slopes, Textbook(responses, found.data, "2pl")
    assert len(found.data.calibrated) == 6
    assert (slopes[0] * (slopes[1] / slopes[0]) ** 6).max() > 60
    check_maximum(book, "configural", found.models[0], book.slots())


def test_a_group_without_a_common_trait_is_named():
    rng = np.random.default_rng(0)
    scores = np.vstack([draw_scores(rng, np.array([1, 1, sign, sign]), np.zeros(4), 500) for sign in (1, -1)])
    with pytest.raises(da.DifAnchorError, match=r"estimated as 0 for B: .*reverse="):
        da.analyze(da.read_responses(scores, np.repeat(["A", "B"], 500)), model="rasch")


@pytest.mark.parametrize("place", [0, 9, -20])
def test_the_grid_allows_for_an_ordered_item_wherever_it_lies(place):
    intercepts, scores = 2 * place + np.array([0.5, -0.3, 0.2, 1.0]), np.arange(5)
    table = chances("gpcm", 2, intercepts, place + np.linspace(-3, 3, 601))
    information = 2**2 * (table @ scores**2 - (table @ scores) ** 2).max()
    sharpness = PartialCredit(np.zeros(4, dtype=int)).sharpness(np.array([np.full(4, 2.0), -intercepts]))
    assert sharpness.sum() / 4 == pytest.approx(information, rel=0.01)


def test_a_resample_of_one_sampling_unit_is_refused_by_name(frame):
    responses = da.read_responses(frame.assign(school=np.arange(len(frame)) % 2), "group", unit="school")
    alone = replace(responses, samples=tuple(sample.take(sample.units == 0) for sample in responses.samples))
    with pytest.raises(da.DifAnchorError, match="one sampling unit"):
        calibrate(alone, "2pl", "native")


def test_a_model_too_large_for_memory_is_refused_by_its_limit():
    scores = np.random.default_rng(0).integers(20, size=(400, 100))
    with pytest.raises(da.DifAnchorError, match=f"at most {int((MAX_SIZE / 2) ** 0.5):,} category boundaries"):
        da.analyze(da.read_responses(scores, np.repeat(["A", "B"], 200)), model="gpcm")


def test_large_covariances_do_not_pile_up(responses, monkeypatch):
    monkeypatch.setattr("dif_anchor.method.calibration._SMALL_COVARIANCE", 0)
    calibration, one, two = calibrate(responses, "2pl", "native"), tie_items([0, 1]), tie_items([2, 3])
    first = calibration.fit(one, errors=True)
    calibration.fit(two, errors=True)
    assert calibration.fit(one, errors=False).covariance is None
    assert np.array_equal(calibration.fit(one, errors=True).covariance, first.covariance)
