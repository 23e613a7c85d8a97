"""Calibrations carried over wrongly from another program are refused by their cause, and right ones never are."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dif_anchor as da
from dif_anchor.backend import GroupData, GroupEstimates, SeparateBackend, from_calibrations
from dif_anchor.backend.mix_ups import mix_up
from dif_anchor.simulation import Design, generate
from tests.backend.calibrations import exact
from tests.needs_r import rscript
from tests.support import draw_scores, partition

N_ITEMS = 8
BY_ITEM = np.arange(2 * N_ITEMS).reshape(2, -1).T.ravel()
SIGNS = np.outer(*[np.repeat([1, -1], N_ITEMS)] * 2)


def interleaved(covariance):
    return covariance[np.ix_(BY_ITEM, BY_ITEM)]


@pytest.fixture(scope="module")
def data():
    return generate(Design(set_sizes=(2, 2, 2, 2), persons=(900, 700), missing_rate=0.1), seed=3)


@pytest.fixture(scope="module")
def right(data):
    return {group.label: replace(exact(group), items=group.items) for group in GroupData.each_of(data.responses)}


MISTAKES = {
    "B has intercepts of the wrong sign, like mirt's d": lambda a, b, v: GroupEstimates(a, -b, v * SIGNS),
    "B has difficulties in place of intercepts": lambda a, b, v: GroupEstimates(a, b / a, v),
    "B has intercepts in place of difficulties": GroupEstimates.from_difficulties,
    "B has mirt's d in place of difficulties": lambda a, b, v: GroupEstimates.from_difficulties(a, -b, v),
    "B is on the normal-ogive scale": lambda a, b, v: GroupEstimates(a / 1.7, b / 1.7, v / 1.7**2),
    "B has a covariance that runs item by item .* intercepts.$": lambda a, b, v: GroupEstimates(a, b, interleaved(v)),
    "B has a covariance of slopes and minus intercepts": lambda a, b, v: GroupEstimates(a, b, v * SIGNS),
    "B has a covariance that runs item .* also": lambda a, b, v: GroupEstimates(a, b, interleaved(v * SIGNS)),
    "B does not fit that group's responses": lambda a, b, v: GroupEstimates(np.roll(a, 1), np.roll(b, 1), v),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_refused_by_its_cause(data, right, cause):
    own = right["B"]
    wrong = replace(MISTAKES[cause](own.slopes, own.intercepts, own.covariance), items=own.items)
    with pytest.raises(da.DifAnchorError, match=cause):
        da.analyze(data.responses, backend=from_calibrations(right | {"B": wrong}))


def test_the_order_of_a_covariance_of_difficulties_is_checked(data, right):
    a, b = right["B"].slopes, right["B"].intercepts
    jacobian = np.block([[np.eye(N_ITEMS), np.zeros((N_ITEMS, N_ITEMS))], [np.diag(-b / a**2), np.diag(1 / a)]])
    covariance = interleaved(jacobian @ right["B"].covariance @ jacobian.T)
    wrong = GroupEstimates.from_difficulties(a, b / a, covariance, items=data.responses.items)
    with pytest.raises(da.DifAnchorError, match=r"runs item by item .* all difficulties"):
        da.analyze(data.responses, backend=from_calibrations(right | {"B": wrong}))


def test_exchanged_groups_are_refused(data, right):
    with pytest.raises(da.DifAnchorError, match="Check the groups' labels"):
        da.analyze(data.responses, backend=from_calibrations({"A": right["B"], "B": right["A"]}))


def test_the_order_of_a_covariance_is_checked_when_an_item_is_left_out(data, right):
    wrong = replace(right["B"], covariance=interleaved(right["B"].covariance))
    with pytest.raises(da.DifAnchorError, match="runs item by item"):
        da.analyze(data.responses.without(["item2"]), backend=from_calibrations(right | {"B": wrong}))


def test_a_function_that_calibrates_is_checked_alike(data, right):
    def calibrate(group):
        return replace(right[group.label], intercepts=-right[group.label].intercepts)

    with pytest.raises(da.DifAnchorError, match="wrong sign"):
        da.analyze(data.responses, backend=SeparateBackend(calibrate, name="own", version="1", missing_responses=True))


@given(st.integers(0, 10_000), st.sampled_from([300, 3000]), st.sampled_from([0.01, 1]), st.sampled_from([0, 0.3]))
def test_right_estimates_pass_though_rounded_shrunk_or_near_zero(seed, persons, intercept_sd, missing):
    rng, columns = np.random.default_rng(seed), list(range(N_ITEMS))
    scores = draw_scores(
        rng, rng.uniform(0.8, 1.8, N_ITEMS), rng.normal(0, intercept_sd, N_ITEMS), persons, 0, 1, missing
    )
    found = exact(GroupData("A", tuple("abcdefgh"), scores))
    a, b, covariance = found.slopes, found.intercepts, found.covariance
    assert mix_up(scores, a.round(1), b.round(1), covariance.round(5), columns) is None
    assert mix_up(scores, 0.95 * a + 0.05, 0.95 * b, np.diag(covariance.diagonal()), columns) is None
    assert mix_up(scores[:, 2:], a, b, covariance, columns[2:]) is None


@pytest.mark.r
def test_mirts_output_is_refused_as_it_comes_and_taken_once_converted(data, tmp_path):
    data.frame().to_csv(tmp_path / "data.csv", index=False)
    code = """
    x <- read.csv(commandArgs(TRUE))
    fits <- lapply(split(x[-1], x$group), mirt::mirt, SE = TRUE, verbose = FALSE)
    parts <- function(fit) list(mirt::coef(fit, simplify = TRUE)$items[, 1:2], mirt::vcov(fit))
    cat(jsonlite::toJSON(lapply(fits, parts), digits = 6))
    """
    (tmp_path / "fit.R").write_text(code)
    fits = json.loads(rscript(tmp_path / "fit.R", tmp_path / "data.csv"))

    def analyze(convert):
        parts = {label: convert(*np.transpose(table), np.array(vcov)) for label, (table, vcov) in fits.items()}
        estimates = {label: GroupEstimates(*own, items=data.responses.items) for label, own in parts.items()}
        return da.analyze(data.responses, backend=from_calibrations(estimates))

    with pytest.raises(da.DifAnchorError, match="like mirt's d"):
        analyze(lambda a1, d, vcov: (a1, d, vcov))
    with pytest.raises(da.DifAnchorError, match="like mirt's vcov"):
        analyze(lambda a1, d, vcov: (a1, -d, vcov))
    order = BY_ITEM.argsort()
    converted = analyze(lambda a1, d, vcov: (a1, -d, vcov[np.ix_(order, order)] * SIGNS))
    assert partition(converted) == partition(da.analyze(data.responses))
